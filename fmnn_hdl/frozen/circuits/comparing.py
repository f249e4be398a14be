"""Thresholds and the choice of a class, as chains of LUTs.

A comparison on the carry chain needs a cell and an inverter for each bit, and one more cell to
leave the chain. A LUT compares a bit of two numbers, or three bits of one with a constant.
"""

from functools import partial
from itertools import zip_longest

from amaranth import Mux, Value

from fmnn_hdl.frozen.circuits.netlist import LUT_NS, ONE, ZERO, Bit, Bits, Netlist


def at_least(net: Netlist, bits: Bits, level: int, flip: int) -> Bit:
    """Whether the unsigned number `bits ^ flip` is at least `level`."""
    if not 0 < level < 1 << len(bits):
        return ONE if level <= 0 else ZERO

    def reaches(below: list[Bit], start: int, stop: int) -> list[Bit]:
        """Whether the bits up to `stop` reach the level's, given whether those below `start` do."""
        flipped, wanted = ((x >> start) % (1 << stop - start) for x in (flip, level))
        tie = len(below)  # so the answer from below is the lowest bit, and decides a tie
        operands = [*below, *bits[start:stop]]
        return net.table("above", operands, lambda x: x ^ flipped << tie >= (wanted << tie) + tie)

    start = (level & -level).bit_length() - 1  # the bits below the level's lowest 1 cannot matter
    result: list[Bit] = []
    while start < len(bits):
        stop = min(len(bits), start + 4 - len(result))
        result, start = reaches(result, start, stop), stop
    return result[0]


def tournament(net: Netlist, scores: list[list[Bit]]) -> Bits:
    """The number of the greatest unsigned score; the first of equals wins."""
    width = len(scores[0])

    def match(left: list[Bit], right: list[Bit] | None) -> list[Bit]:
        """Each is a score, and then its number so far."""
        if right is None:
            return [*left, ZERO]
        beaten = _greater(net, right[:width], left[:width])
        choose = partial(net.logic, "best", Mux, [beaten], width=1, delay=LUT_NS)
        return [*(choose([b], [a])[0] for a, b in zip(left, right, strict=True)), beaten]

    while len(scores) > 1:
        scores = [match(*pair) for pair in zip_longest(scores[::2], scores[1::2])]
    return scores[0][width:]


def _greater(net: Netlist, first: Bits, second: Bits) -> Bit:
    result = [ZERO]
    for place, (own, other) in enumerate(zip(first, second, strict=True)):
        delay = LUT_NS * (place > 0)  # the two lowest places share a LUT
        result = net.logic("greater", _borrow, result, [own], [other], width=1, delay=delay)
    return result[0]


def _borrow(below: Value, first: Value, second: Value) -> Value:
    return Mux(first ^ second, first, below)
