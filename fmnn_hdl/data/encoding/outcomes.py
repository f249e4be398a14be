"""Each row's outcome, which tells the scaling what the target depends on."""

from functools import cached_property

import numpy as np

BINS = 8  # equal parts of a regressed target's range
FEWEST_ROWS = 10  # a smaller outcome counts for less than the others


class Outcomes:
    """For each row, its class, or the part of each target's range that it lies in.

    `truth` is class numbers [rows], or values [rows, targets].
    """

    def __init__(self, truth: np.ndarray) -> None:
        if truth.ndim == 1:
            self.numbers = truth[:, None] - truth.min()
        else:
            low, width = truth.min(axis=0), np.ptp(truth, axis=0)
            shares = (truth - low) / np.where(width > 0, width, 1)
            self.numbers = (shares * BINS).astype(np.intp).clip(0, BINS - 1)

    @cached_property
    def weights(self) -> np.ndarray:
        """Weights of the rows under which a rare outcome counts as much as a common one."""
        counts = [np.bincount(column)[column] for column in self.numbers.T]
        return np.mean(1 / np.maximum(counts, FEWEST_ROWS), axis=0)

    def differ(self, rows: np.ndarray, others: np.ndarray, by: float = 0.25) -> bool:
        """True if some outcome's share in two sets of rows differs `by` that much, past chance."""
        rows, others = (np.flatnonzero(x) if x.dtype == bool else x for x in (rows, others))
        if not (len(rows) and len(others)):
            return False
        for column in self.numbers.T:
            size = int(column.max()) + 1
            first, second = (np.bincount(column[each], minlength=size) for each in (rows, others))
            pooled = (first + second) / (len(rows) + len(others))
            error = np.sqrt(pooled * (1 - pooled) * (1 / len(rows) + 1 / len(others)))
            if (np.abs(first / len(rows) - second / len(others)) > np.maximum(3 * error, by)).any():
                return True
        return False

    def follow(self, values: np.ndarray, by: float = 0.15) -> bool:
        """True if outcomes differ between a column's two ends, or between its ends and middle."""
        first, last = np.nanquantile(values, [0.25, 0.75])
        low, high = values <= first, values >= last
        return self.differ(low, high, by) or self.differ(low | high, ~(low | high), by)
