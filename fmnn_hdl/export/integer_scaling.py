"""The host's floating-point scaling as integer lines that give the same byte for every value.

A value is a whole number of some decimal unit. The host's rule rises or falls in steps, so the
steps' edges are found by bisection, and then covered by as few lines as pass through them all.
"""

import math
from collections.abc import Callable, Sequence
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from fmnn_hdl.data.encoding import Encoding
from fmnn_hdl.data.encoding.scaling import Scale
from fmnn_hdl.data.reading.cells import quoted
from fmnn_hdl.data.table import LARGEST
from fmnn_hdl.errors import UserError

FRACTION_BITS = 56  # of a line; the byte stands above them, in a 64-bit word
INPUT_BIAS = 128  # added to a signed input, so that every line gives an unsigned byte
MOST_UNITS = 10**17
MOST_DIGITS = 9  # that an int32_t always holds
# In one step, at least. Ten times more, over 255 steps, is the most that one line's slope resolves.
UNITS_PER_STEP = 30_000

Rule = Callable[[np.ndarray], np.ndarray]


class Line(NamedTuple):
    """From `first` up, the byte for n is `offset + slope * (n - first) >> FRACTION_BITS`."""

    first: int
    offset: int
    slope: int


class IntegerScale(NamedTuple):
    """Lines for values in units of 10**-decimals, clipped to `lines[0].first` and `last`."""

    decimals: int
    lines: list[Line]
    last: int


def input_scale(column: str, scale: Scale, lowest: int) -> IntegerScale:
    """What equals `scale.quantize` plus `INPUT_BIAS`."""

    def rule(chosen: Scale) -> Rule:
        return lambda values: chosen.quantize(values, lowest).astype(int) + INPUT_BIAS

    steps = [(b - a) / (high - low) for (a, low), (b, high) in pairwise(scale.points) if high > low]
    step = min(steps, default=1 / abs(scale.gain) if scale.gain else 0)
    decimals = _decimals(column, step, scale.span(lowest), scale.missing)
    edges = _edges(rule(msgspec.structs.replace(scale, missing=())), decimals)
    for sentinel in scale.missing:
        units = int(Decimal(repr(sentinel)).scaleb(decimals))
        edges |= {units, units + 1}
    return _cover(rule(scale), decimals, edges)


def target_scale(encoding: Encoding, target: int) -> IntegerScale:
    """What equals the level that `encoding.targets` gives for one regressed target."""

    def rule(values: np.ndarray) -> np.ndarray:
        return encoding.level_bytes(values.clip(-LARGEST, LARGEST)[:, None])[:, target].astype(int)

    low, high = (encoding.from_levels(np.array([[level]]))[0, target] for level in (0, 256))
    decimals = _decimals(encoding.target_names[target], (high - low) / 256, (low, high))
    return _cover(rule, decimals, _edges(rule, decimals))


def _decimals(column: str, step: float, span: Sequence[float], exact: Sequence[float] = ()) -> int:
    """The decimal places of a unit that resolves `step`, and in which `exact` values are whole."""
    written = [Decimal(repr(value)).normalize().as_tuple() for value in exact]
    places = [-int(each.exponent) for each in written if len(each.digits) <= MOST_DIGITS]
    if step:
        places.append(math.ceil(math.log10(UNITS_PER_STEP) - math.log10(step)))
    farthest = max(map(abs, [*span, *exact])) or 1
    room = math.floor(math.log10(MOST_UNITS / 2) - math.log10(farthest))
    decimals = min(max(places, default=0), room)
    if step and math.log10(step) + decimals < 1:
        raise UserError(
            f"Column {quoted(column)} is read in steps of {step:g} but reaches {farthest:g}, which "
            "the header's integers cannot span. Empty the cells with such far values, or subtract "
            "the column's offset, and train again."
        )
    return decimals


def _values(units: Sequence[int], decimals: int) -> np.ndarray:
    """The floats that the host reads from such decimal text: both round correctly."""
    up, down = 10 ** max(-decimals, 0), 10 ** max(decimals, 0)
    return np.array([each * up / down for each in units])


def _edges(rule: Rule, decimals: int) -> set[int]:
    """The first value of each step of a monotone rule."""
    start, end = rule(_values([-MOST_UNITS, MOST_UNITS], decimals))
    distances = np.arange(1, abs(end - start) + 1)
    below, above = np.full((2, len(distances)), [[-MOST_UNITS], [MOST_UNITS]])
    while (above - below > 1).any():
        middle = (below + above) // 2
        reached = abs(rule(_values(middle.tolist(), decimals)) - start) >= distances
        below, above = np.where(reached, below, middle), np.where(reached, middle, above)
    return set(above.tolist())


def _cover(rule: Rule, decimals: int, edges: set[int]) -> IntegerScale:
    """The longest lines that are right at both ends of each step, and so throughout it."""
    ends = sorted({end for edge in edges for end in (edge - 1, edge)}) or [0]
    points = list(zip(ends, rule(_values(ends, decimals)).tolist(), strict=True))
    lines, start = [], 0
    while start < len(points):
        first, byte = points[start]
        line, end = Line(first, byte << FRACTION_BITS, 0), start + 1
        while end < len(points) and (longer := _extended(line, points[start : end + 1])):
            line, end = longer, end + 1
        lines.append(line)
        # A line that stops inside a step would go on rising, so the next begins where it stopped.
        inside = end < len(points) and points[end][0] - points[end - 1][0] > 1
        start = end - inside
    return IntegerScale(decimals, lines, ends[-1])


def _extended(line: Line, points: list[tuple[int, int]]) -> Line | None:
    """A line through all the points, if there is one. `line` passes through all but the last."""
    value, byte = points[-1]
    if line.offset + line.slope * (value - line.first) >> FRACTION_BITS == byte:
        return line
    one = 1 << FRACTION_BITS
    least, most = -256 * one, 256 * one
    while least <= most:
        slope = (least + most) // 2
        # Each point allows the offsets from its floor up to one above that.
        floors = [(byte * one - slope * (value - line.first), value) for value, byte in points]
        (highest, at_highest), (lowest, at_lowest) = max(floors), min(floors)
        excess = highest - lowest - (one - 1)
        if excess <= 0:
            return Line(line.first, highest - excess // 2, slope)
        change = -(-excess // abs(at_highest - at_lowest))
        least, most = (slope + change, most) if at_highest > at_lowest else (least, slope - change)
    return None
