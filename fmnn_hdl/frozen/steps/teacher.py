"""The float networks whose mean answer a frozen network learns to imitate."""

import math
from typing import NamedTuple

import numpy as np

from fmnn_hdl.frozen.reference import winners
from fmnn_hdl.frozen.steps.backprop import Adam, SigmoidNetwork
from fmnn_hdl.frozen.trials import Fold, Problem

BATCH = 64
CHECKS = 20
MOST_WHITENED = 256  # columns
LEAST_VARIANCE = 0.01  # of the mean; this limits how far whitening amplifies a direction
RARITY = 3  # a class is rare if an even share of the rows is more than this many times its own


class Recipe(NamedTuple):
    noise: float  # added to the inputs, as a share of their full scale
    steepness: float
    length: int
    whitens: bool = False


# Noisy inputs give wide margins; steep neurons and long training follow intricate boundaries.
SMOOTH, PLAIN, INTRICATE = Recipe(0.3, 2, 1), Recipe(0, 2, 1), Recipe(0, 10, 2)
# Plain descent is very slow to find the small differences between correlated columns.
WHITENED = Recipe(0.15, 2, 1, whitens=True)


class Teacher(NamedTuple):
    """Float networks, with their mean squared error and wrong classes on held-out rows."""

    members: list[SigmoidNetwork]
    whitening: np.ndarray | None
    error: float = 0.0
    wrong: int = 0

    def seen(self, inputs: np.ndarray) -> np.ndarray:
        """Input bytes, as the members read them."""
        scaled = inputs.astype(np.float32) / 128
        return scaled if self.whitening is None else scaled @ self.whitening

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        seen = self.seen(inputs)
        return np.mean([member.predict(seen) for member in self.members], 0)


def train_teacher(problem: Problem, rng: np.random.Generator) -> Teacher:
    """Train by each recipe. Take the smooth one unless held-out rows reject it, or else the best.

    The targets are as in `DistillationSet`. Each fold gives a member, which keeps the weights that
    answered its held-out rows best.

    Input noise hides a rare class, yet adds too few wrong rows to be rejected. So a table with a
    rare class gets none, and its recipe is chosen by squared error, which also counts doubt.
    """
    inputs, targets, n_classes, _, _, folds = problem
    holds_out = len(folds[0].learned) < len(inputs)
    wanted = np.vstack([targets[fold.held_out] for fold in folds])

    def trained(recipe: Recipe) -> Teacher:
        blank = Teacher([], _whitening(inputs) if recipe.whitens else None)
        seen = blank.seen(inputs)
        members = [_member(problem._replace(inputs=seen), fold, recipe, rng) for fold in folds]
        found = np.vstack(
            [x.predict(seen[y.held_out]) for x, y in zip(members, folds, strict=True)]
        )
        wrong = np.count_nonzero(winners(found - 0.5) != winners(wanted - 0.5))
        return Teacher(
            members, blank.whitening, float(np.square(found - wanted).mean()), int(wrong)
        )

    _, sizes = np.unique(winners(targets - 0.5), return_counts=True)
    noiseless = not n_classes or RARITY * len(sizes) * sizes.min() < len(targets)
    recipes = [PLAIN, INTRICATE]
    if holds_out and 1 < inputs.shape[1] <= MOST_WHITENED:
        recipes.append(WHITENED._replace(noise=0) if noiseless else WHITENED)
    teachers = [*map(trained, recipes)]
    if holds_out and not noiseless:
        smooth, fewest = trained(SMOOTH), min(teacher.wrong for teacher in teachers)
        if smooth.wrong <= fewest + math.sqrt(fewest + 1):
            return smooth
    return min(teachers, key=lambda teacher: teacher.error)


def _whitening(inputs: np.ndarray) -> np.ndarray:
    """A matrix that decorrelates the columns, and keeps their mean variance."""
    variances, axes = np.linalg.eigh(np.cov(inputs.T))
    variances = variances.clip(1e-12) / variances.clip(1e-12).mean()
    gains = (variances + LEAST_VARIANCE) ** -0.5
    gains /= np.sqrt(np.mean(variances * gains**2))
    return ((axes * gains) @ axes.T).astype(np.float32)


def _member(
    problem: Problem, fold: Fold, recipe: Recipe, rng: np.random.Generator
) -> SigmoidNetwork:
    (inputs, targets, n_classes, controls, *_), (learned, held_out) = problem, fold
    shape = inputs.shape[1], 32 if targets.shape[1] < 5 else 64, targets.shape[1]
    net = SigmoidNetwork(shape, classifies=n_classes > 0, skip=[False, not n_classes])
    net.steepness = recipe.steepness
    net.parameters[:] = rng.uniform(-1, 1, len(net.parameters)) * controls.initial_range
    net.layers(net.parameters)[-1][:] *= 0.1
    steps = recipe.length * int(np.clip(len(learned) // CHECKS, 40, 300))
    descent, best, least = Adam(net.parameters), net.parameters.copy(), np.inf
    for check in range(CHECKS):
        for rows in rng.choice(learned, (steps, BATCH)):
            batch = inputs[rows]
            if recipe.noise:
                batch += recipe.noise * rng.standard_normal(batch.shape, np.float32)
            slopes = net.gradient(net.parameters, batch, targets[rows], controls.derivative_offset)
            descent.step(slopes, controls.learning_rate * (1 - check / CHECKS))
        error = np.square(net.predict(inputs[held_out]) - targets[held_out]).mean()
        if error < least:
            best, least = net.parameters.copy(), error
    net.parameters = best
    return net
