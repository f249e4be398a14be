"""The range of a regressed target that the network's outputs span."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from fmnn_hdl.data.encoding.scaling import SENTINEL_DISTANCE, find_sentinels
from fmnn_hdl.data.reading.cells import quoted
from fmnn_hdl.data.table import Table

Range = tuple[float, float]

JUMP = 10
"""Outliers lie past an empty stretch this many times as wide as the values before it."""
NINES = [
    sign * (10**digits - last) for sign in (-1, 1) for digits in range(1, 10) for last in (1, 0.1)
]
"""Codes for a missing target. Any other repeated value, such as 0 or a cap, may be a true one."""


def far_out(truth: np.ndarray, ranges: Sequence[Range]) -> np.ndarray:
    """Mark the values [rows, targets] that are outliers."""
    low, high = np.array(ranges).T
    widths = np.where(np.isin(truth, NINES), SENTINEL_DISTANCE, JUMP / 2)
    return (np.maximum(low - truth, truth - high) > widths * (high - low)) & (high > low)


def outlier_notes(
    table: Table, names: Sequence[str], truth: np.ndarray, ranges: Sequence[Range]
) -> Iterator[str]:
    for name, (low, high), far in zip(names, ranges, far_out(truth, ranges).T, strict=True):
        for first in np.flatnonzero(far)[:1].tolist():
            others = f" and {far.sum() - 1:,} more are" if far.sum() > 1 else " is"
            yield (
                f"Column {quoted(name)}: {quoted(table.cell(name, first))} on {table.place(first)}"
                f"{others} far outside the other values, {low:g} to {high:g}. Such rows are "
                "neither learned nor scored. Check for a slip."
            )


def fit_range(values: np.ndarray, columns: Iterable[np.ndarray] = ()) -> Range:
    """Return a target's lowest and highest value, less far outliers that no column explains."""
    ordered = np.sort(values)
    real = ordered[~np.isin(ordered, np.intersect1d(find_sentinels(ordered), NINES))]
    low, high = -_top(-real[::-1]), _top(real)
    far = (values < low) | (values > high)
    if far.sum() >= 3 and any(_lie_together(far, column) for column in columns):
        return float(ordered[0]), float(ordered[-1])
    return low, high


def _top(ordered: np.ndarray) -> float:
    """Return the highest value that is no outlier. A long tail has no such jump in it."""
    few = len(ordered) // 10
    tail = ordered[-1 - few :]
    widths = tail[:-1] - ordered[few]
    jumps = np.flatnonzero((widths > 0) & (np.diff(tail) > JUMP * widths))
    return float(tail[jumps[0] if len(jumps) else -1])


def _lie_together(marked: np.ndarray, column: np.ndarray) -> bool:
    """True if, in the order of `column`, most marked rows are followed by another."""
    shuffled = np.random.default_rng(0).permutation(len(column))  # ties must not keep their order
    in_order = marked[shuffled[np.argsort(column[shuffled], kind="stable")]]
    return bool(np.count_nonzero(in_order[1:] & in_order[:-1]) > marked.sum() / 2)
