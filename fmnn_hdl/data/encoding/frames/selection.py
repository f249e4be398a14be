"""Choosing a set of features, dropping those that do not lower the loss, and scaling the rest.

Thousands of subsets cannot each train a network, so ridge regression stands in for one. A linear
fit ranks the features. A fit with random hidden neurons, which also sees what no line can, then
says how many of them are needed, on stretches of time that neither fit has seen.

scikit-learn's `RFECV` refits for each feature that it drops, where one update of an inverse serves,
and importing it takes about as long as training a small stream.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
from msgspec.structs import replace

from fmnn_hdl.data.encoding.frames.feature_sets import MOST_WITHOUT_LABELS
from fmnn_hdl.data.encoding.outcomes import Outcomes
from fmnn_hdl.data.encoding.scaling import ANOMALY_HEADROOM, Scale, Scaling, fit_scale
from fmnn_hdl.frame_spec import FULL_SCALE, OCTAVE, OFFSET_BITS, FrameSpec, Measure, Ratio
from fmnn_hdl.model.features import feature_values
from fmnn_hdl.model.threads import one_blas_thread

SIZES = (60, 48, 32, 24, 16)  # features; 60 leave the front end three block RAMs, at half overlap
FOLDS = 3
# Each class's frames are cut into stretches of time, which are dealt to the folds in turn. Long
# ones show what carries over to other conditions, and short ones what can be learned at all.
STRETCHES = (3, 15)
MARGIN = 1.1  # another set, or fewer features, must divide the loss by this much
SET_MARGIN = 0.03  # a set must also cut the cross-entropy by this: about one mistake in a hundred
NEGLIGIBLE = 0.001  # features are dropped while the loss stays below this
STILL = 0.05  # a mean's deviation, over that of its channel
RIDGE = 0.01  # for each row, on features of unit variance; as much again as five rows would add
HIDDEN = 64  # random neurons
HIDDEN_GAIN = 0.3  # below 1, so that a line is preferred where it does as well
STEEPNESSES = np.geomspace(1, 16, 9)
MOST_FRAMES = 1500  # that are looked at
MOST_SAMPLES = 2_500_000
FEWEST_FRAMES = 300
ANOMALY_GAIN = 32 / OCTAVE
ANOMALY_ROOM = 1.5 * OCTAVE  # on each side of what is normal


@one_blas_thread
def choose_features(
    sets: list[FrameSpec], samples: np.ndarray, starts: np.ndarray, truth: np.ndarray | None
) -> FrameSpec:
    """The set that best predicts `truth` from the frames at `starts`, with its useful features.

    `truth` is class numbers [frames] or values [frames, targets]. With none, it takes the first.
    """
    if truth is None:
        return _thinned(sets[0], SIZES[0])
    frame, channels = sets[0].frame, sets[0].channels
    most = min(max(MOST_SAMPLES // (frame * channels), FEWEST_FRAMES), MOST_FRAMES)
    seen, folds = _sample(truth, most)
    cuts = samples[starts[seen, None] + np.arange(frame)].reshape(-1, channels)
    firsts, truth = np.arange(len(seen)) * frame, truth[seen]

    sets = [_without_offsets(spec, cuts) for spec in sets]
    if len(truth) < FOLDS or (truth == truth[0]).all():
        return _thinned(sets[0], MOST_WITHOUT_LABELS)
    values = [_standardized(feature_values(spec, cuts, firsts, firsts)) for spec in sets]
    losses = [_losses(each, truth, folds) for each in values]
    whole, best = [each[max(each)] for each in losses], 0
    for index, loss in enumerate(whole):  # a later set is a more special one
        if MARGIN * loss + (SET_MARGIN if truth.ndim == 1 else 0) < whole[best]:
            best = index
    enough = max(min(whole[best] / MARGIN, *losses[best].values()), NEGLIGIBLE)
    size = min((n for n, loss in losses[best].items() if loss <= enough), default=max(losses[best]))
    return _keeping(sets[best], dict(_shrinking(values[best], _targets(truth)))[size])


def fit_scales(
    spec: FrameSpec,
    values: np.ndarray,
    truth: np.ndarray | None,
    *,
    spread: float = 2.0,
    bipolar: bool = True,
) -> FrameSpec:
    """`spec` with the gains and offsets that spread `values` over the network's inputs."""
    outcomes = Outcomes(np.zeros(len(values), int) if truth is None else truth)
    headroom = 1 if truth is None or np.ptp(truth) else ANOMALY_HEADROOM
    how = Scaling(spread, stretch=1.15, bipolar=bipolar, linear=True, headroom=headroom)
    features, largest = [], (1 << OFFSET_BITS - 1) - 1
    for feature, column in zip(spec.features, values.T, strict=True):
        scale, _ = fit_scale(column.astype(np.float64), outcomes, how)
        if headroom > 1 and feature.measure.statistic != "mean":
            scale = _anomaly_scale(column, bipolar)
        gain = Ratio.near(min(scale.gain, 0.98 * largest / max(abs(scale.centre), 1)))
        offset = round(scale.centre * float(gain))
        features.append(replace(feature, gain=gain, offset=offset))
    return replace(spec, features=tuple(features), bipolar=bipolar)


def _anomaly_scale(logarithms: np.ndarray, bipolar: bool) -> Scale:
    """A level's spread over a machine's speeds says little of how far a fault will move it."""
    low, high = np.quantile(logarithms, [0.001, 0.999])
    span = FULL_SCALE * (1 + bipolar)
    gain = min(ANOMALY_GAIN, span / (high - low + 2 * ANOMALY_ROOM))
    return Scale((low + high) / 2 - (not bipolar) * span / 2 / gain, gain)


def _without_offsets(spec: FrameSpec, cuts: np.ndarray) -> FrameSpec:
    """Drop a mean that hardly moves, as a microphone's: it tells only of the amplifier's drift."""
    parts = np.split(cuts.reshape(-1, spec.frame, spec.channels), spec.part_starts[1:], axis=1)
    means = np.vstack([part.mean(axis=1) for part in parts])
    return without_means(spec, np.flatnonzero(means.std(axis=0) < STILL * cuts.std(axis=0)))


def without_means(spec: FrameSpec, channels: Iterable[int]) -> FrameSpec:
    means = {Measure(channel, "mean") for channel in map(int, channels)}
    return replace(spec, features=tuple(x for x in spec.features if x.measure not in means))


def _thinned(spec: FrameSpec, most: int) -> FrameSpec:
    count = len(spec.features)
    return _keeping(spec, np.linspace(0, count - 1, min(count, most)).round().astype(int))


def _keeping(spec: FrameSpec, kept: np.ndarray) -> FrameSpec:
    """Onsets are found from every channel's loudness, so that keeps its first part."""
    needed = [n for n, x in enumerate(spec.features) if x.measure.is_loudness and not x.part]
    return replace(spec, features=tuple(spec.features[n] for n in sorted({*kept, *needed})))


def _sample(truth: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """About `most` frames, an equal share for each class, and their folds [frames, STRETCHES]."""
    classes = truth if truth.ndim == 1 else np.zeros(len(truth))
    names, seen, folds = np.unique(classes), [], []
    for turn, name in enumerate(names):
        own = np.flatnonzero(classes == name)
        count = min(len(own), max(most // len(names), FOLDS))
        seen.append(own[np.arange(count) * len(own) // count])
        stretches = np.outer(np.arange(count), np.minimum(STRETCHES, count)) // count
        folds.append((stretches + turn) % FOLDS)
    return np.concatenate(seen), np.concatenate(folds)


def _targets(truth: np.ndarray) -> np.ndarray:
    if truth.ndim == 1:
        return (truth[:, None] == np.unique(truth)).astype(np.float64)
    return _standardized(truth)


def _standardized(values: np.ndarray) -> np.ndarray:
    """Far values are clipped, as a network's inputs are."""
    deviations = values.std(axis=0)
    return ((values - values.mean(axis=0)) / np.where(deviations > 0, deviations, 1)).clip(-3, 3)


def _losses(values: np.ndarray, truth: np.ndarray, folds: np.ndarray) -> dict[int, float]:
    """The mean loss on held-out folds, for each number of features that is kept."""
    targets = _targets(truth)
    mixing = np.random.default_rng(0).normal(size=(values.shape[1] + 1, HIDDEN))
    losses: dict[int, float] = defaultdict(float)
    for dealt in folds.T:
        answers: dict[int, np.ndarray] = defaultdict(targets.copy)
        for held in (dealt == fold for fold in np.unique(dealt)):
            for size, kept in _shrinking(values[~held], targets[~held]):
                hidden = values[:, kept] @ mixing[kept] / np.sqrt(size) + mixing[-1] / 2
                inputs = np.hstack([values[:, kept], HIDDEN_GAIN * hidden.clip(0)])
                inputs -= inputs[~held].mean(axis=0)
                weights = np.linalg.solve(_gram(inputs[~held]), inputs[~held].T @ targets[~held])
                answers[size][held] = inputs[held] @ weights + targets[~held].mean(axis=0)
        for size, answer in answers.items():
            loss = _cross_entropy(answer, targets) if truth.ndim == 1 else (answer - targets) ** 2
            losses[size] += float(np.mean(loss)) / len(STRETCHES)
    return losses


def _cross_entropy(answers: np.ndarray, targets: np.ndarray) -> float:
    """Of a softmax, at the steepness that suits the answers best."""
    scores = STEEPNESSES[:, None, None] * (answers - answers.max(axis=1, keepdims=True))
    losses = np.log(np.exp(scores).sum(axis=2)) - (scores * targets).sum(axis=2)
    return float(losses.mean(axis=1).min())


def _gram(inputs: np.ndarray) -> np.ndarray:
    return inputs.T @ inputs + (RIDGE * len(inputs) + 5) * np.eye(inputs.shape[1])


def _shrinking(values: np.ndarray, targets: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Drop the feature that a linear fit misses least, again and again. Yields at each size."""
    values = values - values.mean(axis=0)
    inverse = np.linalg.inv(_gram(values))
    weights = inverse @ values.T @ targets
    kept = np.ones(values.shape[1], bool)
    for size in sorted({min(size, len(kept)) for size in SIZES}, reverse=True):
        while kept.sum() > size:
            left = np.flatnonzero(kept)
            worst = left[(np.square(weights[left]).sum(axis=1) / inverse[left, left]).argmin()]
            column = inverse[:, worst] / inverse[worst, worst]
            weights -= np.outer(column, weights[worst])
            inverse -= np.outer(column, inverse[worst])
            kept[worst] = False
        yield size, np.flatnonzero(kept)
