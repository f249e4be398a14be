"""Training both kinds of neuron, and choosing the network that is worth its logic."""

import math
from typing import NamedTuple

import numpy as np

from fmnn_hdl.errors import UserError
from fmnn_hdl.frozen.circuits.size import estimated_cells
from fmnn_hdl.frozen.controls import THRIFT, USUAL_CELLS, Controls
from fmnn_hdl.frozen.integer_network import IntegerLayer, IntegerNetwork
from fmnn_hdl.frozen.luts.search import LutSearch
from fmnn_hdl.frozen.steps.search import StepSearch
from fmnn_hdl.frozen.trials import Fits, Problem, Teach, Trial, choice, folds

MARGIN = 1.04  # synthesis may give this many times the estimated cells
ENOUGH_HELD_OUT = 3000  # rows over all folds, to tell classifiers apart


class Search(NamedTuple):
    """The network that was chosen, and all that were tried. Its own trial is the first."""

    network: IntegerNetwork
    trials: list[Trial]


def train_network(
    inputs: np.ndarray,
    targets: np.ndarray,
    *,
    n_classes: int,
    controls: Controls,
    teacher: Teach | None = None,
    groups: np.ndarray | None = None,
    places: np.ndarray | None = None,
    fits: Fits = lambda _: True,
) -> Search:
    """Train on rows of input bytes, as in `Problem`. Their order changes nothing.

    Parameters
    ----------
    groups
        A number for each row; rows that share one are held out together. By default, equal rows.
    places
        If the inputs may be pixels, their columns' numbers in the table.
    fits
        Whether a network may be chosen.
    """
    if n_classes and not np.ptp(targets):  # the modes of an anomaly detector do all of its work
        biases = np.arange(max(2, n_classes)) == targets[0]
        layers = (IntegerLayer.of(np.zeros((len(biases), inputs.shape[1])), biases),)
        blank = IntegerNetwork(input_bits=(1,) * inputs.shape[1], layers=layers, classifies=True)
        return Search(blank, [Trial(blank, 0, 0.0)])
    texts = np.ascontiguousarray(inputs).view(f"V{inputs.shape[1]}")[:, 0]
    equals = np.unique(texts, return_inverse=True)[1]
    order = np.lexsort([*np.atleast_2d(targets.T), equals])
    inputs, targets, groups = inputs[order], targets[order], equals if groups is None else groups
    splits = folds(groups[order], controls.held_out, np.random.default_rng(controls.seed))
    if n_classes:
        splits = splits[: math.ceil(ENOUGH_HELD_OUT / len(splits[0].held_out))]
    problem = Problem(inputs, targets, n_classes, controls, teacher, splits)

    def allowed(network: IntegerNetwork) -> bool:
        usual = USUAL_CELLS if network.luts and controls.thrift >= THRIFT else math.inf
        cells = estimated_cells(network, controls.lut_inputs)
        return MARGIN * cells <= (controls.max_cells or usual) and fits(network)

    # Held-out rows are all that shows whether LUTs have learned a rule, or only the rows.
    checkable = len(splits[0].learned) < len(inputs) or not controls.held_out
    trials = []
    if n_classes and controls.tries_luts and checkable:
        luts = LutSearch(problem, allowed, places)
        trials = luts.trials()
    steps = StepSearch(problem, rival=choice(trials, controls.thrift) if trials else None)
    trials += [trial for trial in steps.trials() if allowed(trial.network)]
    if not trials:
        raise UserError("No network is small enough. Give a larger --board or --max-cells.")
    best = choice(trials, controls.thrift)
    trials.sort(key=lambda trial: trial is not best)
    return Search(luts.finished(best) if best.network.luts else best.network, trials)
