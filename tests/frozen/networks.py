"""Random integer networks, and the input rows that strain them most."""

import numpy as np

from fmnn_hdl.frozen.circuits.cores import ParallelCore
from fmnn_hdl.frozen.circuits.serial import SerialCore
from fmnn_hdl.frozen.integer_network import IntegerLayer, IntegerNetwork, LutLayer


def frozen_core(network, *, circuit="parallel", units=1, pipeline=0):
    if circuit == "serial":
        return SerialCore(network, units=units)
    return ParallelCore(network, pipeline=pipeline)


def random_network(seed, *, n_inputs=None, hidden=None):
    """Any mix of widths, step and ReLU layers, skips, shifts and sparsity."""
    rng = np.random.default_rng(seed)
    input_bits = rng.integers(1, rng.choice([3, 5, 9]), n_inputs or rng.integers(1, 7))
    hidden = rng.integers(1, 8, rng.integers(0, 3)).tolist() if hidden is None else hidden
    classifies = bool(rng.integers(3))
    limit = rng.choice([1, 3, 7, 127])
    signals, last, layers = np.ldexp(1.0, input_bits - 1), len(input_bits), []
    for number, size in enumerate([*hidden, rng.integers(1, 6)]):
        skip = bool(rng.integers(3) == 0)
        sources = signals if skip else signals[-last:]
        weights = rng.integers(-limit, limit + 1, (size, len(sources)))
        weights *= rng.random(weights.shape) < rng.choice([0.5, 1])
        reach = int((abs(weights) @ sources).max()) + 1
        biases = rng.integers(-reach // 4, reach // 4 + 1, size)
        if number < len(hidden):
            bits = int(rng.choice([1, 1, 3, 8]))
            shift = max(0, reach.bit_length() - bits - 2) * int(bits > 1 or rng.integers(2))
            biases -= weights[:, -last:] @ sources[-last:].astype(int) // 2 if number else 0
            signals, last = np.append(signals, [2.0**bits] * size), size
        else:
            bits, shift = None, max(reach.bit_length() - 14, int(rng.choice([0, 0, 2])))
        layers.append(IntegerLayer.of(weights, biases, shift=shift, bits=bits, skip=skip))
    return IntegerNetwork(
        input_bits=tuple(input_bits.tolist()), layers=tuple(layers), classifies=classifies
    )


def random_luts(seed, *, n_inputs=6):
    """LUTs over input bits, thresholds and other neurons, under votes or under any weights."""
    rng = np.random.default_rng(seed)
    input_bits, fan_in = rng.integers(1, 9, n_inputs), int(rng.choice([4, 4, 5, 6]))
    layers, bits = [], int(input_bits.sum())
    if seed % 4:
        weights = np.eye(n_inputs, dtype=int)[rng.integers(n_inputs, size=10)]
        weights *= rng.choice([1, 1, -1, 3, -5], (10, 1))
        weights[0] = rng.integers(-2, 3, n_inputs)
        reach = abs(weights) @ (1 << input_bits - 1)
        width = 3 if seed % 8 == 7 else 1
        layers.append(IntegerLayer.of(weights, rng.integers(-reach, reach + 2), bits=width))
        bits += 10 * width
    outputs, votes = (
        int(rng.choice([1, 2, 3, 5, 7])),
        int(rng.choice([1, 2, 3, 5, 7, 8, 11, 15, 20])),
    )
    for size in [*rng.integers(1, 9, rng.integers(3)), outputs * votes]:
        sources = tuple(map(tuple, rng.integers(bits, size=(size, fan_in)).tolist()))
        tables = tuple(rng.integers(2**2**fan_in, size=size, dtype=np.uint64).tolist())
        layers.append(LutLayer(sources=sources, tables=tables))
        bits += size
    weights = np.eye(outputs, dtype=int).repeat(votes, axis=1)
    if seed % 5 == 4:
        weights = rng.integers(-3, 4, weights.shape)
    biases = rng.integers(2, size=outputs) * (seed % 2) - weights.sum(1) // 2
    layers.append(IntegerLayer.of(weights, biases))
    return IntegerNetwork(
        input_bits=tuple(input_bits.tolist()), layers=tuple(layers), classifies=seed % 7 != 6
    )


def extreme_rows(network):
    """The rows that drive each sum over the inputs to its least and its greatest value."""
    rows = [np.full(network.n_inputs, 1)]
    for layer, sources in zip(network.layers, network.sources, strict=True):
        if sources.start == 0 and isinstance(layer, IntegerLayer):
            rows += [np.array(row[: network.n_inputs]) for row in layer.weights]
    rising = np.array(rows) > 0
    return np.vstack([np.where(rising, 127, -128), np.where(rising, -128, 127)]).astype(np.int8)


def straining_rows(network, count):
    random = np.random.default_rng(0).integers(-128, 128, (count, network.n_inputs), np.int8)
    return np.vstack([extreme_rows(network), random])
