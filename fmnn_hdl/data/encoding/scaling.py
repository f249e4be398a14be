"""How a column's numbers become input bytes: a straight line, bent only where it must be."""

import math
from typing import NamedTuple

import msgspec
import numpy as np

from fmnn_hdl.data.encoding.outcomes import Outcomes

FULL_SCALE = 127
MAX_POINTS = 32
TAIL = 0.05  # the share of the rows, at each end, that does not count towards the bulk's width
BELL_BULK = 1.5  # deviations from a bell's mean to each end of its bulk, at least; normally 1.64
KNEE = 112  # the input at which a tail leaves the line
TAIL_INPUTS = {0.5: 118, 0.9: 123, 1.0: FULL_SCALE}  # by the share of the tail that lies below
CROWDED = 16  # a quarter of the rows on fewer inputs than this has lost its resolution
SENTINEL_DISTANCE = 1.5  # from the other values, in units of their range
ANOMALY_HEADROOM = 3  # with one class, an input must show how far from it a row lies
FEWEST_VALUES = 8  # a column with fewer different values is a list of codes, with no sentinel
_EIGHTHS = np.linspace(0, 1, 9)
_SHARES = np.append(_EIGHTHS, [TAIL, 1 - TAIL])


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
        values, inputs = zip(*self.points, strict=True) if self.points else ((), ())
        if not all(map(math.isfinite, (self.centre, self.gain, *self.missing, *values))):
            raise ValueError("a scale's numbers must be finite")
        if max(map(abs, (self.gap, *inputs))) > FULL_SCALE:
            raise ValueError(f"the gap and the points' inputs must be within ±{FULL_SCALE}")
        rising = [*values] == sorted({*values}) and [*inputs] == sorted(inputs)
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


RAW = Scale(0.0, 1.0)


class Scaling(NamedTuple):
    """How scales are fitted.

    A bell-shaped column may get a larger spread. Its tails are ordinary values that should stay on
    the line. A skewed or long-tailed column would only lose resolution by it.
    """

    spread: float  # standard deviations from the centre to full scale
    stretch: float  # the line is lengthened by up to this factor, if it then spans every value
    bipolar: bool  # if false, the line runs from the minimum, as 0, to the maximum
    linear: bool  # never bend the line, and take no value for a gap
    headroom: float = 1  # the line is this many times as long as the values need
    bell_spread: float = 0


class _Sorted:
    """Some rows of a column, in the order of their values, with rare outcomes weighted up."""

    def __init__(self, values: np.ndarray, rows: np.ndarray, outcomes: Outcomes) -> None:
        self.rows, self.values, self.weights = rows, values, outcomes.weights[rows]
        self.weights /= self.weights.sum()
        quantiles = values[self.weights[:-1].cumsum().searchsorted(_SHARES)].tolist()
        self.eighths: list[float] = quantiles[:-2]
        self.bulk: list[float] = quantiles[-2:]

    def between(self, low: float, high: float) -> np.ndarray:
        """The rows above `low`, up to and including `high`."""
        return self.rows[slice(*self.values.searchsorted([low, high], "right"))]


def fit_scale(column: np.ndarray, outcomes: Outcomes, how: Scaling) -> tuple[Scale, list[float]]:
    """Return a scale for `column`, in which NaN is a gap, and the sentinels that were found.

    The bulk lies on a line, and the tails keep their order in the last inputs at each end. Where
    that crowds rows which the target tells apart, they are spread out.
    """
    rows = column.argsort()[: np.count_nonzero(~np.isnan(column))]
    values = column[rows]
    if not len(rows) or values[-1] - values[0] < 1e-100:
        return Scale(float(values[0]) if len(rows) else 0.0, 0.0), []
    sentinels = [] if how.linear else find_sentinels(values)
    usual = ~np.isin(values, sentinels) if sentinels else slice(None)
    ordinary = _Sorted(values[usual], rows[usual], outcomes)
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
        informative = outcomes.differ(own, ordinary.rows)  # about the target
        if not informative and outcomes.differ(own, nearest, by=0.1):
            missing.append(value)  # its rows are like any, and unlike those at that end
        else:
            end, kept = FULL_SCALE if above else lowest, 0.75 if informative else 0.95
            other_end = FULL_SCALE + lowest - end
            inner = {x: at for x, at in points.items() if (x < value if above else x > value)}
            points = {x: other_end + (at - other_end) * kept for x, at in inner.items()}
            points[value] = end
    bent = () if points == straight else tuple((x, round(points[x])) for x in sorted(points))
    scale = Scale(line.centre, line.gain, 0, bent, tuple(missing))
    gap = scale.quantize(np.array([typical]), lowest).item()
    return (msgspec.structs.replace(scale, gap=gap) if gap else scale), sentinels


def find_sentinels(ordered: np.ndarray) -> list[float]:
    """The two lowest and two highest values, where they repeat and lie far from all the others."""
    distinct = ordered[np.concatenate([[True], ordered[1:] != ordered[:-1]])]
    if len(distinct) < FEWEST_VALUES + 2:
        return []
    outer = 2 if len(distinct) >= 2 * FEWEST_VALUES else 1
    ends = distinct[: outer + 1].tolist() + distinct[-outer - 1 :].tolist()

    def distances(low: float, high: float) -> dict[float, float]:
        return {x: max(low - x, x - high) / (high - low) for x in ends}

    # Of the outer values, those that are near count among the others.
    rough = distances(ends[outer], ends[-outer - 1])
    near = [x for x in ends if rough[x] <= SENTINEL_DISTANCE]
    far = distances(near[0], near[-1])
    found = (x for x in ends if far[x] > SENTINEL_DISTANCE and np.sum(ordered == x) > 1)
    return sorted(found, key=far.__getitem__)  # the nearest first


def _line(column: _Sorted, how: Scaling) -> tuple[Scale, float]:
    """The line through the bulk, and the bulk's mean."""
    values, (low, high) = column.values, column.bulk
    least, most = float(values[0]), float(values[-1])
    # With no width, the rare values are all that the column has to say.
    bulk = values.clip(2 * low - high, 2 * high - low) if high > low else values
    mean = float(bulk @ column.weights)
    if not how.bipolar:
        return Scale(least, FULL_SCALE / (most - least)), mean
    deviation = math.sqrt(np.square(bulk - mean) @ column.weights)
    bell_shaped = min(mean - low, high - mean) >= BELL_BULK * deviation
    spread = max(how.spread, how.bell_spread * bell_shaped)
    reach = min(spread * deviation, max(mean - bulk[0], bulk[-1] - mean))
    farthest = max(mean - least, most - mean)
    two_valued = values[values.searchsorted(least, "right")] == most
    if two_valued or farthest <= how.stretch * reach or reach < 1e-200:
        reach = farthest
    return Scale(mean, FULL_SCALE / float(reach * how.headroom)), mean


def _with_tails(line: Scale, column: _Sorted, straight: dict[float, float]) -> dict[float, float]:
    """Bend each end of the line that would clip some values, so that they keep their order."""
    points: dict[float, float] = {}
    for sign, end in ((-1, min(straight)), (1, max(straight))):
        outwards, knee = sign * column.values[::sign], line.centre + sign * KNEE / line.gain
        tail = outwards[outwards.searchsorted(sign * knee, "right") :]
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
    eighths, corners = column.eighths, sorted(points)
    heights = [points[x] for x in corners]
    inputs = np.interp(eighths, corners, heights).tolist()
    narrow = CROWDED * (FULL_SCALE - lowest) / (2 * FULL_SCALE)
    crowded = (eighths[n : n + 3] for n in range(7) if inputs[n + 2] - inputs[n] < narrow)
    if not any(
        outcomes.differ(column.between(low, middle), column.between(middle, high))
        for low, middle, high in crowded
        if low < middle < high
    ):
        return points
    distinct, where = np.unique(eighths, return_inverse=True)
    even = lowest + (FULL_SCALE - lowest) * np.bincount(where, _EIGHTHS) / np.bincount(where)
    values = np.union1d(distinct, corners)
    halfway = (np.interp(values, corners, heights) + np.interp(values, distinct, even)) / 2
    return dict(zip(values.tolist(), halfway.tolist(), strict=True))
