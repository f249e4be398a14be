"""Back-propagation that ends at step neurons with few-bit weights, most of them zero."""

from typing import NamedTuple

import numpy as np

from fmnn_hdl.frozen.controls import Controls
from fmnn_hdl.frozen.distillation import DistillationSet
from fmnn_hdl.frozen.integer_network import IntegerLayer, IntegerNetwork
from fmnn_hdl.frozen.reference import top_bits
from fmnn_hdl.frozen.steps.backprop import Adam, SigmoidNetwork

STAGES = 20
FLOAT_STAGES = 10  # then the forward pass sees rounded weights
BATCH = 128
SHRINK = 14  # times the thrift: the L1 penalty on hidden weights, which prunes useless ones
MOST_SHRINK = 0.2


class Design(NamedTuple):
    hidden: tuple[int, ...]
    input_bits: int
    weight_bits: int
    penalty: float = 1.0  # the share of the usual L1 penalty

    @property
    def limit(self) -> int:
        """The largest weight."""
        return (1 << self.weight_bits - 1) - 1

    def __str__(self) -> str:
        widths = f"{self.input_bits}-bit inputs and {self.weight_bits}-bit weights"
        return f"{','.join(map(str, self.hidden))} step neurons, {widths}"


def train_student(
    training: DistillationSet, design: Design, controls: Controls, rng: np.random.Generator
) -> IntegerNetwork:
    """Step layers under an output layer, which for regression is yet to be fitted."""
    half = 1 << design.input_bits - 1
    inputs = ((top_bits(training.inputs, design.input_bits) + 0.5) / half).astype(np.float32)
    shape = inputs.shape[1], *design.hidden, training.targets.shape[1]
    skip = [False] * len(design.hidden) + [not training.classifies]
    net = SigmoidNetwork(shape, classifies=training.classifies, skip=skip)
    net.parameters[:] = rng.uniform(-1, 1, len(net.parameters)) * controls.initial_range
    descent, limit = Adam(net.parameters), design.limit
    grid, rounds = np.ones_like(net.parameters), np.zeros(len(net.parameters), bool)
    pull = np.zeros_like(net.parameters)
    for layer in net.layers(pull)[:-1]:
        layer[:, :-1] = design.penalty * min(SHRINK * controls.thrift, MOST_SHRINK)

    def rounded() -> np.ndarray:
        return np.where(rounds, np.rint(net.parameters / grid) * grid, net.parameters)

    steps = int(np.clip(4 * len(net.parameters) ** 0.5, 25, 150))
    schedule = np.geomspace(controls.steepness, controls.final_steepness, STAGES).tolist()
    for stage, steepness in enumerate(schedule):
        net.steepness = steepness
        if stage <= FLOAT_STAGES:
            _standardize(net, inputs[:512], centre=stage == 0)
        if stage == FLOAT_STAGES:
            _choose_grid(net, limit, grid, rounds)
        rate = controls.learning_rate * min(2, 3 * (1 - stage / STAGES))
        reach, shrink = np.where(rounds, (limit + 0.49) * grid, np.inf), rate * pull
        for rows in rng.integers(len(inputs), size=(steps, BATCH)):
            batch = inputs[rows], training.targets[rows]
            descent.step(net.gradient(rounded(), *batch, controls.derivative_offset), rate)
            sizes = np.minimum(np.maximum(np.abs(net.parameters) - shrink, 0), reach)
            np.copysign(sizes, net.parameters, out=net.parameters)
    layers = _integer_layers(net.layers(rounded() / grid), half, training.classifies)
    input_bits = (design.input_bits,) * shape[0]
    return IntegerNetwork(input_bits=input_bits, layers=tuple(layers), classifies=True)


def _standardize(net: SigmoidNetwork, inputs: np.ndarray, *, centre: bool) -> None:
    """Scale each hidden sum to a deviation of 1, or shrinking weights would undo a rising λ."""
    for layer, sources in zip(net.layers(net.parameters)[:-1], net.sources, strict=False):
        sums = layer[:, :-1] @ net.signals(net.parameters, inputs)[sources]
        if centre:
            layer[:, -1] -= sums.mean(1)
        layer /= np.maximum(sums.std(1, keepdims=True), 0.1)
        reach = np.abs(layer[:, :-1]).sum(1) + 1  # a bias beyond this changes nothing
        layer[:, -1] = layer[:, -1].clip(-reach, reach)


def _choose_grid(net: SigmoidNetwork, limit: int, grid: np.ndarray, rounds: np.ndarray) -> None:
    """Fill in the step between whole weights: one for each step neuron, one for all classes."""
    parts = list(zip(*map(net.layers, (net.parameters, grid, rounds)), strict=True))
    for layer, steps, chosen in parts if net.classifies else parts[:-1]:
        is_output = layer is parts[-1][0]
        weights = np.abs(layer[:, :-1]).reshape(1 if is_output else len(layer), -1)
        largest = np.maximum(weights.max(1, keepdims=True), 1e-3)
        trials = np.linspace(0.4, 1, 13)[:, None, None] * largest / limit
        errors = np.square(np.rint(weights / trials).clip(0, limit) * trials - weights).sum(2)
        steps[:] = trials[errors.argmin(0), np.arange(len(weights))]
        chosen[:, :-1] = True
        layer[:, :-1] = layer[:, :-1].clip(-limit * steps[:, :-1], limit * steps[:, :-1])


def _integer_layers(layers: list[np.ndarray], half: int, classifies: bool) -> list[IntegerLayer]:
    # The first layer learned from (x + 0.5) / half.
    layers[0][:, -1] = layers[0][:, -1] * half + layers[0][:, :-1].sum(1) / 2
    *hidden, last = layers
    steps = [IntegerLayer.of(np.rint(x[:, :-1]), np.ceil(x[:, -1]), bits=1) for x in hidden]
    weights, biases = np.rint(last[:, :-1]), (np.ceil if len(last) == 1 else np.rint)(last[:, -1])
    if not classifies:  # a placeholder that reads every neuron, so that none is pruned as idle
        weights[:], biases[:] = 1, 0
    return [*steps, IntegerLayer.of(weights, biases, skip=not classifies)]
