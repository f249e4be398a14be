"""A saved frozen network."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

import numpy as np

from fmnn_hdl.errors import UserError
from fmnn_hdl.frozen import reference
from fmnn_hdl.frozen.integer_network import ANSWER_BITS, IntegerNetwork, LutLayer
from fmnn_hdl.networks.network import SavedNetwork
from fmnn_hdl.spec import CONFIDENCE_BITS, LEVEL_BITS

if TYPE_CHECKING:
    from fmnn_hdl.gateware.commands import Core

Circuit = Literal["parallel", "serial"]


class FrozenNetwork(SavedNetwork, tag="frozen", frozen=True, kw_only=True):
    """An integer network with fixed weights, and the circuit that it is built as."""

    circuit: Circuit = "parallel"
    units: int = 1
    pipeline: int = 0
    network: IntegerNetwork

    def __post_init__(self) -> None:
        self._require_encoding(self.network.n_inputs, self.network.classifies)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.network.shape

    @property
    def synapses(self) -> int:
        return self.network.synapses

    @property
    def answers_per_row(self) -> int:
        return self.network.n_answers

    @property
    def answer_range(self) -> range:
        half = 1 << ANSWER_BITS - 1
        return range(1 << LEVEL_BITS) if self.network.classifies else range(-half, half)

    @property
    def top_answer(self) -> int:
        return len(self.encoding.labels) or int((1 << LEVEL_BITS) / self.network.level_scale)

    def weight_matrices(self) -> list[np.ndarray]:
        """A LUT has a weight of 1 for each signal that it reads."""
        network, matrices = self.network, []
        signals = network.bit_places[:, 0]
        for layer, sources in zip(network.layers, network.sources, strict=True):
            if isinstance(layer, LutLayer):
                matrices.append(np.zeros((len(layer), len(sources) + 1), int))
                np.put_along_axis(matrices[-1], signals[np.array(layer.sources)], 1, axis=1)
            else:
                matrices.append(np.column_stack([layer.weights, layer.biases]))
        return matrices

    def answers(self, inputs: np.ndarray) -> np.ndarray:
        return reference.answers(self.network, inputs)

    def meaning(self, words: np.ndarray) -> np.ndarray:
        if self.network.classifies:
            return words[:, 0]
        return self.encoding.from_levels(self.network.levels(words))

    def _confidences(self, words: np.ndarray) -> np.ndarray:
        """The circuits answer a class alone."""
        return np.full(len(words), (1 << CONFIDENCE_BITS) - 1)

    def _evidence(self, inputs: np.ndarray, words: np.ndarray) -> np.ndarray:
        sums = reference.outputs(self.network, inputs).astype(float)
        return np.hstack([0 * sums, sums]) if sums.shape[1] == 1 else sums

    def describe_answers(self) -> Iterator[str]:
        what = "the class number" if self.network.classifies else "one signed word for each target"
        yield f"PREDICT answers {what}."

    def row_core(self, *, lanes: int | None = None, learns: bool = True) -> "Core":
        from fmnn_hdl.frozen.circuits.cores import ParallelCore
        from fmnn_hdl.frozen.circuits.serial import SerialCore

        if lanes is not None:
            raise UserError("A frozen network has no lanes. Choose its circuit with `fmnn freeze`.")
        if self.circuit == "serial":
            return SerialCore(self.network, units=self.units)
        return ParallelCore(self.network, pipeline=self.pipeline)

    def arrangement(self, lanes: int | None) -> str:
        return f"frozen, {self.circuit}"

    def fixed_size(self) -> tuple[int, list[tuple[int, int]]]:
        from fmnn_hdl.frozen.circuits.size import core_size

        return core_size(self.network, self.circuit, self.units)

    def most_clocks(self, lanes: int | None) -> int:
        network = self.network
        weights = sum(len(each) * len(each.weights[0]) for each in network.weighted_layers)
        return 1000 + 16 * weights + 20 * len(network.luts)

    def _fixed_contents(self) -> object:
        return self.network
