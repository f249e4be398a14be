"""Many more rows than a table has, answered by a teacher, for a small network to imitate.

A few dozen held-out rows cannot tell two good networks apart, and a search over bit widths soon
fits their noise. Thousands of rows near the real ones, answered by a float network, can.
"""

from typing import NamedTuple

import numpy as np

from fmnn_hdl.frozen.reference import winners

JITTER = 0.5  # of a class's own spread
REGRESSION_JITTER = 0.2  # of the whole table's spread


def nearby_rows(
    inputs: np.ndarray, classes: np.ndarray | None, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Rows of input bytes, each moved by part of the difference between two others of its class.

    Such moves follow the correlations between columns. Two-valued columns stay as they are.
    A rare class gets about half an even share of the rows, or pruning would drop it.
    """
    groups = np.zeros(len(inputs), int) if classes is None else classes
    order, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)
    turns = np.ceil(len(inputs) / (2 * np.count_nonzero(sizes) * sizes[groups])).astype(int)
    chosen = np.resize(rng.permutation(np.repeat(np.arange(len(inputs)), turns)), count)
    own = groups[chosen]
    first, second = order[
        (np.cumsum(sizes) - sizes)[own] + rng.integers(sizes[own], size=(2, count))
    ]
    varied = ((inputs != inputs.min(0)) & (inputs != inputs.max(0))).any(0)
    jitter = (REGRESSION_JITTER if classes is None else JITTER) * varied / np.sqrt(2)
    moved = inputs[chosen] + jitter * (inputs[first].astype(np.float32) - inputs[second])
    return np.rint(moved).clip(inputs.min(0), inputs.max(0)).astype(np.int8)


class DistillationSet(NamedTuple):
    """Input bytes with the teacher's answers."""

    inputs: np.ndarray
    targets: np.ndarray  # class probabilities (of two, the second's), or standardized values
    classifies: bool
    teacher_error: float  # its own share of wrong classes, or its RMSE

    def losses(self, outputs: np.ndarray) -> np.ndarray:
        """For each row, the squared error, or the probability of the best class less ours."""
        if not self.classifies:
            return np.square(outputs - self.targets).mean(1)
        if self.targets.shape[1] == 1:
            lead = 2 * self.targets[:, 0] - 1
            return np.maximum(np.where(winners(outputs), -lead, lead), 0)
        return self.targets.max(1) - self.targets[np.arange(len(outputs)), winners(outputs)]

    def loss(self, outputs: np.ndarray) -> float:
        """The expected loss of accuracy against the teacher, or the expected rise in RMSE."""
        mean, own = float(self.losses(outputs).mean()), self.teacher_error
        return mean if self.classifies else (mean + own**2) ** 0.5 - own
