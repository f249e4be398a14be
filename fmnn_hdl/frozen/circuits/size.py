# amaranth: UnusedElaboratable=no
"""The size of a frozen circuit in logic cells, without running the tools."""

from functools import cache, lru_cache

import numpy as np
from amaranth import Shape

from fmnn_hdl.frozen.circuits.parallel import ParallelCircuit
from fmnn_hdl.frozen.circuits.serial import memories
from fmnn_hdl.frozen.integer_network import LUT_INPUTS, IntegerLayer, IntegerNetwork, LutLayer
from fmnn_hdl.gateware.parts.adders import signed_digits

PARALLEL_CELLS = 600  # with its registers, a larger circuit might not fit the smallest board
BIT_CELLS = 1.5  # for each bit that is added: a LUT, and the carries that have no LUT beside them
COPIED = 1.08  # synthesis copies some LUTs to shorten paths
NEURON_BITS = 2  # a neuron's bias and sign cost as much as adding this many bits
LOGIC_ROM_BITS, ROM_BITS_A_CELL = 1024, 12  # Yosys makes logic of a smaller read-only memory


@cache
def digit_counts(limit: int) -> np.ndarray:
    """How many terms a weight of each size up to `limit` adds."""
    return np.array([len(signed_digits(size)) for size in range(limit + 1)])


def threshold_cells(level: int, bits: int) -> int:
    """LUTs that compare a number of `bits` with `level`, whose low zeros need no logic."""
    compared = bits - ((level & -level).bit_length() - 1 if level else bits)
    return max(0, compared + 1) // 3


def estimated_cells(network: IntegerNetwork, lut_inputs: int = LUT_INPUTS) -> int:
    """Of the bare parallel circuit, on a chip whose LUTs have `lut_inputs` inputs."""
    widths, cells = np.array(network.signal_bits), 0.0
    for layer, sources in zip(network.layers, network.sources, strict=True):
        if isinstance(layer, LutLayer):  # each further input doubles the LUTs, and adds a mux
            cells += len(layer.tables) * max(1, int(1.5 * 2 ** (network.lut_inputs - lut_inputs)))
        elif layer.bits is None and network.votes:
            cells += len(layer) * _counting_cells(network.votes)
            cells += (len(layer) - 1) * 2 * network.votes.bit_length()  # matches between counts
        else:
            cells += _weighted_cells(layer, widths[sources.start : sources.stop])
    return round(cells * (COPIED if network.luts else 1))


def _weighted_cells(layer: IntegerLayer, widths: np.ndarray) -> float:
    """Sums that several neurons have in common are counted for each."""
    sizes = np.abs(layer.weights)
    terms = digit_counts(1 << int(sizes.max()).bit_length())[sizes]
    cells = BIT_CELLS * (terms @ widths + NEURON_BITS)
    for neuron in np.flatnonzero((sizes.sum(1) == 1) & (layer.bits == 1)):
        source = sizes[neuron].argmax()
        level = layer.biases[neuron] - (layer.weights[neuron][source] > 0)
        cells[neuron] = threshold_cells(level, int(widths[source]))
    return float(cells.sum())


def _counting_cells(votes: int) -> int:
    if votes <= 3:
        return 2 * (votes > 1)
    half = (1 << votes.bit_length() - 1) - 1
    return _counting_cells(half) + _counting_cells(votes - half - 1) + votes.bit_length() + 1


@lru_cache(maxsize=4)  # fitting a design to a board asks many times
def core_size(
    network: IntegerNetwork, circuit: str, units: int
) -> tuple[int, list[tuple[int, int]]]:
    """About the iCE40 logic cells of a core, and the width and depth of each block memory."""
    if circuit == "parallel":
        cells = 40 + len(ParallelCircuit(network).bits_read) + estimated_cells(network)
        blocks, roms = [], [(8, network.n_inputs)]  # a mask for each byte
    else:
        cells = 190 + 25 * units * network.weight_bits
        cells += 60 + 2 * 2**network.lut_inputs if network.luts else 0
        shapes = [(Shape.cast(x.shape).width, x.depth) for x in memories(network, units).values()]
        blocks, roms = shapes[:1], shapes[1:]
    small = [width * depth for width, depth in roms if width * depth < LOGIC_ROM_BITS]
    blocks += [(width, depth) for width, depth in roms if width * depth >= LOGIC_ROM_BITS]
    return cells + sum(small) // ROM_BITS_A_CELL, blocks
