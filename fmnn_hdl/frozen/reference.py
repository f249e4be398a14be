"""The integer arithmetic that both frozen circuits match bit for bit."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fmnn_hdl.frozen.integer_network import BYTE_BITS, IntegerLayer, IntegerNetwork, LutLayer

Integers = NDArray[np.int64]
BATCH_ROWS = 1024


def top_bits(inputs: ArrayLike, bits: ArrayLike) -> Integers:
    """The signed number in the top `bits` of each input byte."""
    return np.asarray(inputs, np.int64) >> BYTE_BITS - np.asarray(bits, np.int64)


def layer_outputs(layer: IntegerLayer, sources: Integers) -> Integers:
    """What a layer gives for each row of its sources."""
    # Sums stay below 2**39, so the much faster floating-point product is exact.
    products = np.asarray(sources, np.float64) @ np.array(layer.weights, np.float64).T
    results = products.astype(np.int64) + layer.biases >> layer.shift
    return results if layer.bits is None else results.clip(0, (1 << layer.bits) - 1)


def lut_outputs(layer: LutLayer, signals: NDArray, places: NDArray) -> Integers:
    """What a layer of LUTs gives for each row of all earlier signals, given their `bit_places`."""
    cases = np.zeros((len(signals), len(layer)), np.uint8)
    for slot, (signal, place) in enumerate(places[np.array(layer.sources)].transpose(1, 2, 0)):
        cases |= (signals[:, signal] >> place & 1).astype(np.uint8) << slot
    return (np.array(layer.tables, np.uint64) >> cases & 1).astype(np.int64)


def winners(outputs: NDArray) -> Integers:
    """The class number for each row of outputs."""
    return (outputs[:, 0] > 0).astype(np.int64) if outputs.shape[1] == 1 else outputs.argmax(1)


def last_outputs(network: IntegerNetwork, signals: NDArray, first: int = 0) -> Integers:
    """What the last layer gives, from all the signals that come before layer `first`."""
    for layer in network.layers[first:]:
        if isinstance(layer, LutLayer):
            outputs = lut_outputs(layer, signals, network.bit_places)
        else:
            outputs = layer_outputs(layer, signals[:, -len(layer.weights[0]) :])
        if layer is not network.layers[-1]:
            signals = np.hstack([signals, outputs])
    return outputs


def outputs(network: IntegerNetwork, inputs: ArrayLike) -> Integers:
    """What the last layer gives for input bytes [rows, n_inputs]."""
    rows = np.asarray(inputs)
    batches = np.split(rows, range(BATCH_ROWS, len(rows), BATCH_ROWS))
    return np.vstack(
        [last_outputs(network, top_bits(batch, network.input_bits)) for batch in batches]
    )


def answers(network: IntegerNetwork, inputs: ArrayLike) -> Integers:
    """The words that a core answers, [rows, n_answers], for input bytes [rows, n_inputs]."""
    sums = outputs(network, inputs)
    return winners(sums)[:, None] if network.classifies else sums
