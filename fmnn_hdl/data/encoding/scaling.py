"""How a column's numbers become input bytes: a straight line, bent only where it must be."""

import math
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from fmnn_hdl.data.encoding.outcomes import Outcomes

FULL_SCALE = 127
MAX_POINTS = 32
TAIL = 0.05  # the share of the rows, at each end, that does not count towards the bulk's width
BELL_QUARTILES = 1.25  # deviations between a bell-shaped column's quartiles, at least
KNEE = 112  # the input at which a tail leaves the line
TAIL_INPUTS = {0.5: 118, 0.9: 123, 1.0: FULL_SCALE}  # by the share of the tail that lies below
CROWDED = 16  # a quarter of the rows on fewer inputs than this has lost its resolution
SENTINEL_DISTANCE = 1.5  # from the other values, in units of their range
ANOMALY_HEADROOM = 3  # with one class, an input must show how far from it a row lies
FEWEST_VALUES = 8  # a column with fewer different values is a list of codes, with no sentinel


class Scale(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The rule that turns a number into one network input, from -127 or 0 to 127.

    Parameters
    ----------
    centre, gain
        Without `points`, the input is `round((value - centre) * gain)`, clipped.
    gap
        The input for a missing value.
    points
        Pairs of a value and its input, both rising. If there are any, the input is interpolated
        between them and rounded, and stays level past both ends.
    missing
        Values that stand for a missing one, such as -999.
    """

    centre: float
    gain: float
    gap: int = 0
    points: tuple[tuple[float, int], ...] = ()
    missing: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        values = [self.centre, self.gain, *self.missing, *(value for value, _ in self.points)]
        if not all(map(math.isfinite, values)):
            raise ValueError("a scale's numbers must be finite")
        if any(abs(each) > FULL_SCALE for each in (self.gap, *(at for _, at in self.points))):
            raise ValueError(f"the gap and the points' inputs must be within ±{FULL_SCALE}")
        rising = all(a < b and low <= high for (a, low), (b, high) in pairwise(self.points))
        if not rising or len(self.points) > MAX_POINTS:
            raise ValueError(f"there may be {MAX_POINTS} points, and they must rise")

    def span(self, lowest: int = -FULL_SCALE) -> tuple[float, float]:
        """The values past which the input changes no more. `lowest` is the lowest input."""
        if self.points:
            return self.points[0][0], self.points[-1][0]
        ends = [self.centre + (end / self.gain if self.gain else 0) for end in (lowest, FULL_SCALE)]
        return min(ends), max(ends)

    def offsets(self, values: np.ndarray, lowest: int) -> np.ndarray:
        """Where values lie, with the ends of the span at -1 and 1; NaN for a gap."""
        low, high = self.span(lowest)
        with np.errstate(all="ignore"):
            offsets = 2 * (values - low) / (high - low) - 1
        return np.where(np.isin(values, self.missing), np.nan, offsets)

    def quantize(self, values: np.ndarray, lowest: int) -> np.ndarray:
        """Return the inputs for `values`, in which NaN is a gap."""
        with np.errstate(over="ignore", invalid="ignore"):
            if self.points:
                inputs = np.interp(values, *np.array(self.points).T)
            else:
                inputs = (values - self.centre) * self.gain
        np.rint(inputs, out=inputs).clip(lowest, FULL_SCALE, out=inputs)
        inputs[np.isnan(inputs)] = self.gap
        for sentinel in self.missing:
            inputs[values == sentinel] = self.gap
        return inputs.astype(np.int8)


class Scaling(NamedTuple):
    """How scales are fitted.

    Attributes
    ----------
    spread
        Standard deviations from the centre to full scale.
    stretch
        The line is lengthened by up to this factor, if it then spans every value.
    bipolar
        If false, the line runs from the minimum, as 0, to the maximum.
    linear
        Never bend the line, and take no value for a gap.
    headroom
        The line is this many times as long as the values need.
    bell_spread
        A larger spread, for a bell-shaped column. Its tails are ordinary values that should stay
        on the line, whereas a long tail inflates the deviation and would crowd the bulk.
    """

    spread: float
    stretch: float
    bipolar: bool
    linear: bool
    headroom: float = 1
    bell_spread: float = 0


class _Sorted:
    """Some rows of a column, in the order of their values, with rare outcomes weighted up."""

    def __init__(self, column: np.ndarray, rows: np.ndarray, outcomes: Outcomes) -> None:
        self.rows, self.values, self.weights = rows, column[rows], outcomes.weights[rows]
        self.weights /= self.weights.sum()
        self._shares = np.cumsum(self.weights)

    def quantiles(self, shares: np.ndarray | list[float]) -> np.ndarray:
        return self.values[np.searchsorted(self._shares[:-1], shares)]

    def between(self, low: float, high: float) -> np.ndarray:
        """The rows above `low`, up to and including `high`."""
        return self.rows[slice(*np.searchsorted(self.values, [low, high], "right"))]


def fit_scale(column: np.ndarray, outcomes: Outcomes, how: Scaling) -> tuple[Scale, list[float]]:
    """Return a scale for `column`, in which NaN is a gap, and the sentinels that were found.

    The bulk lies on a line, and the tails keep their order in the last inputs at each end. Where
    that crowds rows which the target tells apart, they are spread out.
    """
    rows = np.argsort(column)[: np.count_nonzero(~np.isnan(column))]
    if not len(rows) or column[rows[-1]] - column[rows[0]] < 1e-100:
        return Scale(float(column[rows[0]]) if len(rows) else 0.0, 0.0), []
    sentinels = [] if how.linear else find_sentinels(column[rows])
    ordinary = _Sorted(
        column, rows[~np.isin(column[rows], sentinels)] if sentinels else rows, outcomes
    )
    line, typical = _line(ordinary, how)
    if how.linear:
        return line, []

    lowest = -FULL_SCALE if how.bipolar else 0
    straight: dict[float, float] = dict(zip(line.span(lowest), (lowest, FULL_SCALE), strict=True))
    points = _with_tails(line, ordinary, straight) if how.bipolar else straight
    points = _spread_out(points, ordinary, outcomes, lowest)
    missing = []
    for value in sentinels:
        own, above = np.flatnonzero(column == value), value > typical
        tenth = len(ordinary.rows) // 10 + 1
        nearest = ordinary.rows[-tenth:] if above else ordinary.rows[:tenth]
        telling = outcomes.differ(own, ordinary.rows)
        if not telling and outcomes.differ(own, nearest, by=0.1):
            missing.append(value)  # its rows are like any, and unlike those at that end
        else:
            end, kept = FULL_SCALE if above else lowest, 0.75 if telling else 0.95
            other_end = FULL_SCALE + lowest - end
            inner = {x: at for x, at in points.items() if (x < value if above else x > value)}
            points = {x: other_end + (at - other_end) * kept for x, at in inner.items()}
            points[value] = end
    bent = () if points == straight else tuple((x, round(points[x])) for x in sorted(points))
    scale = Scale(line.centre, line.gain, 0, bent, tuple(missing))
    gap = int(scale.quantize(np.array([typical]), lowest)[0])
    return msgspec.structs.replace(scale, gap=gap), sentinels


def find_sentinels(ordered: np.ndarray) -> list[float]:
    """The two lowest and two highest values, where they repeat and lie far from all the others."""
    firsts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    distinct, counts = ordered[firsts], np.diff(firsts, append=len(ordered))
    if len(distinct) < FEWEST_VALUES + 2:
        return []

    def distances(others: np.ndarray) -> np.ndarray:
        return np.maximum(others[0] - distinct, distinct - others[-1]) / (others[-1] - others[0])

    outer = 2 if len(distinct) >= 2 * FEWEST_VALUES else 1
    with np.errstate(over="ignore"):
        rough = distances(distinct[outer:-outer])
        # Of the outer values, those that are near count among the others.
        far = distances(distinct[rough <= SENTINEL_DISTANCE])
    found = np.flatnonzero((counts > 1) & (far > SENTINEL_DISTANCE))
    return distinct[found[np.argsort(far[found])]].tolist()  # the nearest first


def _line(column: _Sorted, how: Scaling) -> tuple[Scale, float]:
    """The line through the bulk, and the bulk's mean."""
    values, (low, lower, upper, high) = (
        column.values,
        column.quantiles([TAIL, 0.25, 0.75, 1 - TAIL]),
    )
    # With no width, the rare values are all that the column has to say.
    bulk = values.clip(2 * low - high, 2 * high - low) if high > low else values
    mean = float(bulk @ column.weights)
    if not how.bipolar:
        return Scale(float(values[0]), FULL_SCALE / float(values[-1] - values[0])), mean
    deviation = math.sqrt(np.square(bulk - mean) @ column.weights)
    as_bell = how.bell_spread * min(deviation, (upper - lower) / BELL_QUARTILES)
    reach = max(how.spread * deviation, as_bell)
    reach = min(reach, max(mean - bulk[0], bulk[-1] - mean))
    farthest = max(mean - values[0], values[-1] - mean)
    two_valued = values[-len(column.between(values[0], np.inf))] == values[-1]
    if two_valued or farthest <= how.stretch * reach or reach < 1e-200:
        reach = farthest
    return Scale(mean, FULL_SCALE / float(reach * how.headroom)), mean


def _with_tails(line: Scale, column: _Sorted, straight: dict[float, float]) -> dict[float, float]:
    """Bend each end of the line that would clip some values, so that they keep their order."""
    points: dict[float, float] = {}
    for sign, end in ((-1, min(straight)), (1, max(straight))):
        outwards, knee = sign * column.values[::sign], line.centre + sign * KNEE / line.gain
        tail = outwards[np.searchsorted(outwards, sign * knee, "right") :]
        if not len(tail) or (tail[-1] - sign * end) * line.gain < 0.5:
            points[end] = sign * FULL_SCALE
            continue
        points[knee] = sign * KNEE
        for share, at in TAIL_INPUTS.items():
            # No part of a tail is steeper than the line.
            value = max(tail[int(share * (len(tail) - 1))], sign * line.centre + at / line.gain)
            points[float(sign * value)] = sign * at
    return points


def _spread_out(
    points: dict[float, float], column: _Sorted, outcomes: Outcomes, lowest: int
) -> dict[float, float]:
    """If the target changes among crowded rows, go halfway to giving all rows equal room."""
    shares = np.linspace(0, 1, 9)
    eighths, corners = column.quantiles(shares), sorted(points)
    heights = [points[x] for x in corners]
    inputs = np.interp(eighths, corners, heights)
    narrow = CROWDED * (FULL_SCALE - lowest) / (2 * FULL_SCALE)
    crowded = np.flatnonzero((inputs[2:] - inputs[:-2] < narrow) & (eighths[2:] > eighths[:-2]))
    if not any(
        outcomes.differ(
            column.between(*eighths[n : n + 2]), column.between(*eighths[n + 1 : n + 3])
        )
        for n in crowded
    ):
        return points
    distinct, where = np.unique(eighths, return_inverse=True)
    even = lowest + (FULL_SCALE - lowest) * np.bincount(where, shares) / np.bincount(where)
    values = np.union1d(distinct, corners)
    halfway = (np.interp(values, corners, heights) + np.interp(values, distinct, even)) / 2
    return dict(zip(values.tolist(), halfway.tolist(), strict=True))
