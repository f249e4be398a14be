"""What a pulse network's counts mean."""

import numpy as np

from fmnn_hdl.spec import CONFIDENCE_BITS, LEVEL_BITS, LEVEL_TOLERANCE, NetworkSpec


def classes(spec: NetworkSpec, counts: np.ndarray) -> np.ndarray:
    """The first of the busiest outputs; a lone output says class 1 above half its top rate."""
    if spec.outputs == 1:
        return (counts[:, 0] > spec.predict_ticks // 2).astype(np.intp)
    return counts.argmax(axis=1)


def levels(spec: NetworkSpec, counts: np.ndarray) -> np.ndarray:
    return counts * ((1 << LEVEL_BITS) / spec.predict_ticks)


def mistakes(spec: NetworkSpec, counts: np.ndarray, targets: np.ndarray) -> int:
    """The rows that a `Scorer` counts as wrong."""
    if spec.classifies:
        return int(np.sum(classes(spec, counts) != targets[:, 0]))
    missed = np.abs(np.floor(levels(spec, counts)) - targets) > LEVEL_TOLERANCE
    return int(missed.any(axis=1).sum())


def teachers(spec: NetworkSpec, targets: np.ndarray) -> np.ndarray:
    """The rate that each output should have."""
    if spec.classifies:
        return targets == np.arange(spec.outputs) + spec.first_class
    return targets / (1 << LEVEL_BITS)


def loss(spec: NetworkSpec, counts: np.ndarray, targets: np.ndarray) -> float:
    """The mean squared distance between the outputs' rates and their teachers'."""
    return float(np.mean((counts / spec.predict_ticks - teachers(spec, targets)) ** 2))


def class_counts(spec: NetworkSpec, counts: np.ndarray) -> np.ndarray:
    """A count for each class. The ticks on which a lone output is silent count for class 0."""
    return np.hstack([spec.predict_ticks - counts, counts]) if spec.outputs == 1 else counts


def confidences(spec: NetworkSpec, counts: np.ndarray) -> np.ndarray:
    """The winning class's lead over the next, in 256ths of the ticks, and at most 255."""
    second, best = np.sort(class_counts(spec, counts.astype(np.intp)))[:, -2:].T
    lead = (best - second << CONFIDENCE_BITS) // spec.predict_ticks
    return np.minimum(lead, (1 << CONFIDENCE_BITS) - 1)


def class_shares(spec: NetworkSpec, counts: np.ndarray) -> np.ndarray:
    """Each class's rate. Unclaimed ticks are shared evenly, so that weak evidence stays weak."""
    claimed = class_counts(spec, counts) + 0.5
    unclaimed = np.maximum(spec.predict_ticks - claimed.sum(axis=1, keepdims=True), 0)
    shares = claimed + unclaimed / claimed.shape[1]
    return shares / shares.sum(axis=1, keepdims=True)
