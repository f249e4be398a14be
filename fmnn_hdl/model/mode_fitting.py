"""Finding each class's modes in its rows, and the limits that give a rate of false alarms."""

import math
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from fmnn_hdl.model.averages import FEWEST_AVERAGED, different_rows
from fmnn_hdl.model.modes import Mode, Modes

FALSE_ALARMS = 0.01
MOST_ROWS = 6000  # that are looked at
ROWS_PER_MODE = 25  # at least, on average
SPARE = 4  # one of a class's modes in so many is left free, for what is taught later
REACH = 2  # mean deviations from a mode's centre to its edges
PRIOR_ROWS = 10  # a mode's deviations start from those of its class, with this weight
FOLDS = 3
STRETCHES = 24  # of time, into which a class's rows are cut to be dealt to the folds
WIDENING = 3  # of a limit, at most, for how much recordings differ


class Rows(NamedTuple):
    """Training rows in time order: signed bytes, and for each its class, answer and recording."""

    inputs: np.ndarray
    classes: np.ndarray
    answers: np.ndarray
    recordings: np.ndarray

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(*(each[rows] for each in self))


def rows_to_fit(inputs: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The numbers of up to `MOST_ROWS` different rows, from all over each class."""
    members = _members(classes)
    spread = (own[:: -(-len(own) * len(members) // MOST_ROWS)] for own in members)
    return np.concatenate([own[different_rows(inputs[own])] for own in spread])


def fit_modes(blank: Modes, rows: Rows, false_alarms: float = FALSE_ALARMS) -> Modes:
    """Fit free modes to the rows, with limits that this share of new rows will exceed.

    New rows come from other recordings, so whole ones are held out to find the limits. But where
    each recording is another mode, such as one speed of a machine, that would let anything pass.
    So the limits stay within `WIDENING` times of those that stretches of time give.
    """
    stretches, recordings = np.empty((2, len(rows.inputs)), int)
    for own in _members(rows.classes):
        stretches[own] = np.arange(len(own)) * min(STRETCHES, len(own)) // len(own)
        ranks = np.unique(rows.recordings[own], return_inverse=True)[1]
        recordings[own] = ranks if ranks.max() + 1 >= FOLDS else stretches[own]
    limits = _limits(blank, rows, stretches % FOLDS, false_alarms)
    if (recordings != stretches).any():
        wider = _limits(blank, rows, recordings % FOLDS, false_alarms)
        limits = wider.clip(limits, WIDENING * limits)

    boxes, limit_for = _boxes(blank, rows), blank.layout.limit_for
    # Two rows of one mode differ by about a third of its widths, and should not seem strange.
    widths = [np.subtract(mode.high, mode.low).sum() for mode in boxes if mode.rows]
    first_limit = limit_for(np.median(widths) / 4)
    limited = (replace(x, limit=limit_for(limits[x.owner]), first_limit=first_limit) for x in boxes)
    return replace(blank, boxes=tuple(limited))


def _members(numbers: np.ndarray) -> list[np.ndarray]:
    return [np.flatnonzero(numbers == number) for number in np.unique(numbers)]


def _limits(blank: Modes, rows: Rows, folds: np.ndarray, false_alarms: float) -> np.ndarray:
    """For each class, from each fold's excess over the modes that the other folds give."""
    excess = np.full(len(folds), np.inf)
    for held in (folds == fold for fold in range(FOLDS)):
        for mode in (mode for mode in _boxes(blank, rows.take(~held)) if mode.rows):
            own = held & (rows.answers == mode.owner)
            excess[own] = np.minimum(excess[own], mode.excess(rows.inputs[own]))
    measured, count = np.isfinite(excess), max(mode.owner for mode in blank.boxes) + 1
    if measured.sum() < FEWEST_AVERAGED:
        return np.full(count, 256.0)  # one width
    # A class has too few rows to show its own tail, so all share one, each at its own scale.
    excess, answers = excess[measured], rows.answers[measured]
    usual = np.minimum(excess, np.quantile(excess, 0.95)) + 16
    sums = np.bincount(answers, usual, count) + ROWS_PER_MODE * usual.mean()
    scales = sums / (np.bincount(answers, minlength=count) + ROWS_PER_MODE)
    return scales * max(_exceeded_by(false_alarms, excess / scales[answers]), 1)


def _exceeded_by(share: float, values: np.ndarray) -> float:
    """What this share of further values will exceed. Past the largest, the tail is exponential."""
    falling, rank = np.sort(values)[::-1], share * (len(values) + 1)
    tail = falling[: len(values) // 10 + 2]
    beyond = max(-math.log(rank), 0) * (tail - tail[-1]).mean()
    return float(np.interp(rank - 1, np.arange(len(values)), falling) + beyond)


def _boxes(blank: Modes, rows: Rows) -> list[Mode]:
    """The modes with their boxes, none of which is made from fewer than five rows."""
    boxes, inputs = list(blank.boxes), rows.inputs
    for own in _members(rows.classes):
        places = [n for n, mode in enumerate(boxes) if mode.owner == rows.classes[own[0]]]
        if len(inputs) < FEWEST_AVERAGED:
            boxes[places[0]] = boxes[places[0]].around(*np.outer([-128, 127], [1] * blank.inputs))
            continue
        if len(own) < FEWEST_AVERAGED:  # a box of its own would show its rows, so it borrows some
            gaps = np.abs(inputs - inputs[own].mean(axis=0)).sum(axis=1)
            gaps[own] = -1
            own = gaps.argsort()[:FEWEST_AVERAGED]
        count = min(len(places) - len(places) // SPARE, len(own) // ROWS_PER_MODE)
        clusters, mode = _clusters(inputs[own].astype(np.float32), count), boxes[places[0]]
        if blank.layout.has_references and len(own) >= ROWS_PER_MODE:
            mode = replace(mode, references=_references(_residuals(inputs[own], clusters)))
        values = mode.values(inputs[own])
        deviations = np.abs(_residuals(values, clusters))
        prior = PRIOR_ROWS * deviations.mean(axis=0)
        for place, members in zip(places, _members(clusters), strict=False):
            reach = REACH * (deviations[members].sum(axis=0) + prior) / (len(members) + PRIOR_ROWS)
            edges = values[members].mean(axis=0) + np.outer([-1, 1], reach)
            boxes[place] = mode.around(*np.rint(edges).clip(-128, 127).astype(int))
    return boxes


def _centres(values: np.ndarray, clusters: np.ndarray, fewest: int = 1) -> np.ndarray:
    """The mean of each cluster that has at least so many rows."""
    sizes = np.bincount(clusters)
    kept = np.flatnonzero(sizes >= fewest)[:, None]
    return (clusters == kept).astype(np.float32) @ values / sizes[kept].astype(np.float32)


def _residuals(values: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    return values - _centres(values, clusters)[clusters]


def _references(residuals: np.ndarray) -> tuple[int, ...]:
    """For each input, another whose subtraction leaves little variance, if any helps.

    A box alone cannot see that two inputs go together, as a sound's bands do with its loudness.
    The references form a minimum spanning tree (by Prim), since a circle would lose their level.
    """
    products = residuals.T @ residuals / len(residuals)
    variances = np.diag(products)
    left = variances[:, None] + variances - 2 * products
    least, references, waiting = variances - 1, np.zeros(len(left), int), np.ones(len(left), bool)
    while waiting.any():
        waiting[joined := np.where(waiting, least, np.inf).argmin()] = False
        better = waiting & (left[joined] < least)
        least[better], references[better] = left[joined, better], joined + 1
    return tuple(references.tolist()) if references.any() else ()


def _clusters(rows: np.ndarray, count: int) -> np.ndarray:
    """Number the rows by k-means, which gets each further centre by halving its widest cluster.

    scikit-learn's would take longer to import than most networks take to train.
    """
    clusters = np.zeros(len(rows), np.intp)
    for _ in range(count - 1):
        residuals = _residuals(rows, clusters)
        squares = np.einsum("ij,ij->i", residuals, residuals)
        widest = clusters == np.bincount(clusters, squares).argmax()
        own = residuals[widest]
        axis = own[squares[widest].argmax()]
        for _ in range(3):  # turn it towards the principal axis
            axis = own.T @ (own @ axis) / (squares.sum() + 1)
        trial = np.where(widest & (residuals @ axis > 0), clusters.max() + 1, clusters)
        for _ in range(4):
            centres = _centres(rows, trial, 2 * FEWEST_AVERAGED)
            trial = (np.square(centres).sum(axis=1) / 2 - rows @ centres.T).argmin(axis=1)
        if np.bincount(trial).min() >= FEWEST_AVERAGED:
            clusters = trial
    return clusters
