"""Calibrating a network's probabilities."""

from bisect import bisect

import numpy as np

SHARPNESSES = 2 ** np.arange(-12, 12.1, 0.25)


def probabilities(evidence: np.ndarray, sharpness: float) -> np.ndarray:
    """The softmax of each row of `evidence`, times `sharpness`."""
    odds = np.exp(sharpness * (evidence - evidence.max(axis=1, keepdims=True)))
    return odds / odds.sum(axis=1, keepdims=True)


def fit_sharpness(evidence: np.ndarray, classes: np.ndarray, most: float = np.inf) -> float:
    """The sharpness under which `classes` are likeliest.

    A network is surer of the rows that it has learned than it should be of new ones, so the fit
    assumes that a few of them might have gone the other way.
    """
    rows, count = evidence.shape
    doubt = min(1 / (rows + 2) + 0.005, 0.5)
    wanted = np.where(np.arange(count) == classes[:, None], 1 - doubt, doubt / (count - 1))
    allowed = SHARPNESSES[most >= SHARPNESSES]

    def slope(sharpness: float) -> float:
        """Of the cross-entropy, which is convex: so it rises, and is zero at the best."""
        return np.sum((probabilities(evidence, sharpness) - wanted) * evidence)

    between = np.sqrt(allowed[:-1] * allowed[1:])
    return float(allowed[bisect(between, 0.0, key=slope)])
