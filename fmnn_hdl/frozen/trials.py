"""What both searches share: the problem that they are set, and the networks that they try."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fmnn_hdl.frozen.controls import THRIFT, Controls
from fmnn_hdl.frozen.integer_network import IntegerNetwork

SURROUNDING_CELLS = 24  # for the logic around any circuit; halving a tiny one saves little
MOST_FOLDS = 4
FEWEST_HELD_OUT, MOST_HELD_OUT = 8, 8192

Fits = Callable[[IntegerNetwork], bool]
Teach = Callable[[np.ndarray], np.ndarray]


class Trial(NamedTuple):
    """A trained network, with its estimated size and error."""

    network: IntegerNetwork
    cells: int
    error: float  # the share of wrong classes, or the RMSE over the targets' standard deviation
    doubt: float = 0.0  # the standard error of that estimate, which counts against the network

    def cost(self, thrift: float) -> float:
        """The error, plus the thrift for each doubling of the logic."""
        return self.error + self.doubt + thrift * math.log2(self.cells + SURROUNDING_CELLS)


def choice(trials: list[Trial], thrift: float) -> Trial:
    """The smallest trial whose cost is the least, give or take the noise of its estimate.

    Noise far below the usual thrift is ignored, and none counts for more than `thrift`.
    """
    best = min(trials, key=lambda trial: trial.cost(thrift))
    most = best.cost(thrift) + min(2 * best.doubt**2 / THRIFT, thrift)
    return min((x for x in trials if x.cost(thrift) <= most), key=lambda trial: trial.cells)


class Fold(NamedTuple):
    learned: np.ndarray
    held_out: np.ndarray


def folds(groups: np.ndarray, share: float, rng: np.random.Generator) -> list[Fold]:
    """Ways to hold out `share` of the rows, a group at a time. Of too few rows, all serve twice."""
    order = np.argsort(rng.permutation(groups.max() + 1)[groups], kind="stable")
    count = min(int(share * len(order)), MOST_HELD_OUT)
    turns = (np.roll(order, fold * len(order) // MOST_FOLDS) for fold in range(MOST_FOLDS))
    if count < FEWEST_HELD_OUT:
        return [Fold(rows, rows[:MOST_HELD_OUT]) for rows in turns]
    return [Fold(rows[count:], rows[:count]) for rows in turns]


class Problem(NamedTuple):
    """Rows of input bytes to learn, and how."""

    inputs: np.ndarray
    targets: np.ndarray  # class numbers [rows], or levels out of 256 [rows, targets]
    n_classes: int  # 0 for regression
    controls: Controls
    teacher: Teach | None  # a model to imitate, which answers input bytes in the form of `targets`
    folds: list[Fold]
