"""How a network is cut into passes and rows."""

from collections.abc import Sequence
from typing import NamedTuple

from amaranth.hdl import Module, Mux, Signal, Value

from fmnn_hdl.spec import FORWARD_DELAY, NetworkSpec

AHEAD = FORWARD_DELAY - 1  # the ticks by which a layer works ahead of the one below
MANY_LANES = 8  # from here on, a design spends cells for speed

# Clocks, beyond one for each neuron or input.
_TURN_GAP = 7  # between one pass's turns and the next's
_LONE_GAP = 11  # the same, if there is only one layer
_LIST_GAP = 6  # between one scan of the inputs and the next
_SPRAM_GAP = 7  # more for each pass, whose rows take longer to read and to write back


class Pass(NamedTuple):
    """Up to one neuron a lane, all of one layer. A row is their synapses from one source.

    Every counter runs down, so a layer's neurons and its inputs are numbered from the last. The
    bias has the pass's first row in the synapse memory, and the sources follow it by number.
    """

    layer: int
    first_neuron: int  # lane 0's, among all neurons
    last_lane: int
    first_row: int
    rows: int
    opening: bool  # the first pass of its layer
    closing: bool  # the last


def passes(spec: NetworkSpec, lanes: int) -> list[Pass]:
    found, row = [], 0
    for layer, (fan_in, neurons) in enumerate(spec.layers):
        for left in range(neurons, 0, -lanes):
            first, last = lowest_neurons(spec)[layer] + left - 1, min(lanes, left) - 1
            found.append(Pass(layer, first, last, row, fan_in, left == neurons, left <= lanes))
            row += fan_in
    return found


def lowest_neurons(spec: NetworkSpec) -> list[int]:
    """The lowest number of a neuron in each layer, among all neurons."""
    return [sum(spec.shape[1 : layer + 1]) for layer in range(len(spec.layers))]


def turnless_ticks(spec: NetworkSpec) -> int:
    """The top layer's first ticks, for which it runs alone. They leave its windows in time."""
    return AHEAD if len(spec.layers) > 1 else 0


def synapse_rows(spec: NetworkSpec, lanes: int) -> int:
    return sum(fan_in * -(-neurons // lanes) for fan_in, neurons in spec.layers)


def queues_turns(spec: NetworkSpec, lanes: int) -> bool:
    """Whether a pass may end while the neurons of the pass before still take their turns.

    That costs a second register for each lane's count. It pays on many lanes, where the outputs'
    pass is shorter than the turns before it. Other shapes would need more interlocks.
    """
    return len(spec.layers) == 2 and max(MANY_LANES, spec.outputs) <= lanes < spec.shape[1]


def clocks_per_tick(spec: NetworkSpec, lanes: int, *, spram: bool = False) -> int:
    """The most clocks that a tick can take, which is when every source fires."""
    clocks, every, lone = 0, passes(spec, lanes), len(spec.layers) == 1
    gap = (_LONE_GAP if lone else _TURN_GAP) + (lanes >= MANY_LANES)
    for before, each in zip([every[-1], *every], every, strict=False):
        visits, turns = each.rows * (1 + spram), before.last_lane + 1 + gap
        clocks += visits + turns if lone and each.opening else max(visits, turns)
        clocks += _SPRAM_GAP * spram
    return max(clocks, sum(spec.shape[:-1]) + _LIST_GAP)


def flags(names: str, *, reset_less: bool = False) -> list[Signal]:
    return [Signal(name=name, reset_less=reset_less) for name in names.split()]


def looked_up(m: Module, index: Value, table: Sequence[NamedTuple], field: str) -> Signal:
    """That field of `table[index]`, one clock later."""
    values = [int(getattr(each, field)) for each in table]
    entry = Signal(range(max(values) + 1), reset_less=True, name=field)
    m.d.sync += entry.eq(chosen(index, values))
    return entry


def chosen(index: Value, options: Sequence[Value | int]) -> Value:
    """`options[index]` as a tree of multiplexers, which spends no logic on indices past the end."""
    if len(options) == 1:
        return Value.cast(options[0])
    bit = (len(options) - 1).bit_length() - 1
    return Mux(index[bit], chosen(index, options[1 << bit :]), chosen(index, options[: 1 << bit]))
