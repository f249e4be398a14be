"""Adding many shifted words on the carry chain, at about one LUT for each bit removed.

Every bit goes on a heap, in the column of its place value. An adder takes two bits from each of a
run of columns and a third, its carry in, from the lowest, so no LUT is spent on a sign extension
or an empty place. The carry chain cannot invert its inputs, so bits that count against the sum are
added among themselves first, and only their total is inverted.
"""

from bisect import insort
from collections.abc import Iterable
from typing import NamedTuple

from amaranth import Cat, Value

from fmnn_hdl.frozen.circuits.netlist import CARRY_NS, LUT_NS, ONE, ZERO, Bit, Bits, Netlist

Heap = list[list[Bit]]


class Word(NamedTuple):
    """A number from `low` to `high`: `offset` plus its bits, in two's complement if `signed`."""

    bits: Bits
    low: int
    high: int
    signed: bool = False
    offset: int = 0

    def value(self, pattern: int) -> int:
        """The number that it stands for when its bits spell `pattern`."""
        sign = self.signed << len(self.bits) - 1
        return (pattern ^ sign) - sign + self.offset


class Addend(NamedTuple):
    """`sign * word << shift`."""

    word: Word
    shift: int
    sign: int


def bounds(addends: Iterable[Addend]) -> tuple[int, int]:
    """The least and greatest sum of the addends."""
    ends = [sorted((s * word.low << shift, s * word.high << shift)) for word, shift, s in addends]
    return sum(low for low, _ in ends), sum(high for _, high in ends)


def add(net: Netlist, addends: list[Addend], constant: int, width: int) -> list[Bit]:
    """The low `width` bits of `constant` plus the addends."""
    heap, offset = _bit_heap(net, addends, width)
    for place, column in enumerate(heap):
        if constant + offset >> place & 1:
            insort(column, ONE)
    return _total(net, heap)


def signed_sum(net: Netlist, addends: list[Addend], constant: int) -> list[Bit]:
    """All bits of `constant` plus the addends, in two's complement."""
    low, high = bounds(addends)
    return add(net, addends, constant, max(~(low + constant), high + constant).bit_length() + 1)


def is_positive(net: Netlist, addends: list[Addend], constant: int) -> Bit:
    """Whether `constant` plus the addends is above 0, from the sum or from its negative.

    The two differ in the bits to invert and in the ones of the constant, so both are tried.
    """
    negated = [addend._replace(sign=-addend.sign) for addend in addends]
    if _sign_luts(negated, -constant) < _sign_luts(addends, constant - 1):
        return signed_sum(net, negated, -constant)[-1]
    return net.inverted(signed_sum(net, addends, constant - 1)[-1:])[0]


def _sign_luts(addends: list[Addend], constant: int) -> int:
    """LUTs for the sign of a sum. The last adder needs none, nor does inverting a LUT's output."""
    trial = Netlist(first_node=1 + max(bit.node for word, _, _ in addends for bit in word.bits))
    signed_sum(trial, addends, constant)
    adders = {number: node for number, node in trial.nodes.items() if node.function is _adder}
    sums = {(number, k) for number, node in adders.items() for k in range(len(node.operands[0]))}
    inverted = [node.operands[0][0] for number, node in trial.nodes.items() if number not in adders]
    inverters = sum((bit.node, bit.position) not in sums for bit in inverted)
    return inverters + sum(number != max(adders) for number, _ in sums)


def add_to_word(net: Netlist, addends: list[Addend]) -> Word:
    """The sum of the addends; its constant part is left to whoever uses it."""
    low, high = bounds(addends)
    widest = sum(1 << len(word.bits) + shift for word, shift, _ in addends).bit_length()
    heap, offset = _bit_heap(net, addends, widest)
    return Word(_total(net, heap[: (high - offset).bit_length()]), low, high, offset=offset)


def count(net: Netlist, votes: list[Bit]) -> list[Bit]:
    """How many of the votes are 1. An adder of two counts takes one more vote as its carry in."""
    width = len(votes).bit_length()
    if len(votes) <= 3:
        return net.table("count", votes, int.bit_count, width=width) if width > 1 else votes
    half = (1 << width - 1) - 1  # the most votes whose count is a bit narrower
    return _sum(net, count(net, votes[:half]), count(net, votes[half:-1]), votes[-1], width)


def _bit_heap(net: Netlist, addends: list[Addend], width: int) -> tuple[Heap, int]:
    """A heap and an offset that together equal the addends, modulo `2**width`."""
    heaps: dict[int, Heap] = {sign: [[] for _ in range(width)] for sign in (1, -1)}
    offset = 0
    for word, shift, sign in addends:
        offset += sign * word.offset << shift
        for place, bit in enumerate(word.bits[: max(0, width - shift)]):
            is_sign_bit = word.signed and place == len(word.bits) - 1
            if bit != ZERO:
                insort(heaps[-sign if is_sign_bit else sign][place + shift], bit)
    _compress(net, heaps[-1])
    for place, column in enumerate(heaps[-1]):
        for bit in net.inverted(column):  # -b = ~b - 1
            insort(heaps[1][place], bit)
            offset -= 1 << place
    return heaps[1], offset


def _total(net: Netlist, heap: Heap) -> list[Bit]:
    _compress(net, heap, last_carry_in=True)
    crowded = [place for place, column in enumerate(heap) if len(column) > 1]
    if crowded:
        _ripple(net, heap, crowded[0], len(heap))
    return [column[0] if column else ZERO for column in heap]


def _compress(net: Netlist, heap: Heap, *, last_carry_in: bool = False) -> None:
    """Leave at most two bits in a column; one more may stay where a last adder would start."""
    for start, column in enumerate(heap):
        while len(column) > 2 + last_carry_in:
            stop = start + 1
            while stop < len(heap) and len(heap[stop]) >= 2:
                stop += 1
            _ripple(net, heap, start, stop)
        last_carry_in = last_carry_in and len(column) < 2


def _ripple(net: Netlist, heap: Heap, start: int, stop: int) -> None:
    """Replace the earliest bits of columns `start` to `stop - 1` by their sum."""

    def take(column: list[Bit]) -> Bit:
        return column.pop(0) if column else ZERO

    first, second = ([take(column) for column in heap[start:stop]] for _ in range(2))
    total = _sum(net, first, second, take(heap[start]), min(stop + 1, len(heap)) - start)
    for column, bit in zip(heap[start:], total, strict=False):
        insort(column, bit)


def _sum(net: Netlist, first: Bits, second: Bits, carry: Bit, width: int) -> list[Bit]:
    delay = 1.5 * LUT_NS + width * CARRY_NS
    return net.logic("sum", _adder, first, second, [carry], width=width, delay=delay)


def _adder(first: Value, second: Value, carry: Value) -> Value:
    # One addition, with the carry in a place of its own: Yosys would merge `first + second +
    # carry` with its neighbours into full adders of two LUTs each. The carry meets a 1, not
    # itself, since nextpnr's router can loop for ever on a cell with one signal at both inputs.
    return (Cat(carry, first) + Cat(1, second))[1:]
