"""Working out from a table what a model's file leaves unsaid.

That is how its inputs and targets were scaled, which class each output stands for, and where a
lone output changes class. The table picks among a few conventions; no number is fitted to it.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import expit

from fmnn_hdl.data.reading.cells import any_number, quoted
from fmnn_hdl.errors import UserError
from fmnn_hdl.frozen.importing.dense import Activation, Affine, DenseModel
from fmnn_hdl.frozen.importing.scaling import COMMON, QUANTIZED, UNSCALED, describe, gain_and_shift
from fmnn_hdl.frozen.reference import winners

MOST_ROWS = 8192
TARGET_SCALINGS = ("standard", "minmax", "symmetric", "maxabs")
# Shares of the error that remain under a scaling that is better, and one that is plainly right.
BETTER, PLAINLY_BETTER = 0.8, 0.5
USEFUL = 0.9  # the share of a guess's error above which a model has shown nothing
SIGNIFICANT = 3  # standard errors


class Interpretation(NamedTuple):
    """A model that answers in the table's terms, its class labels, and notes for the user."""

    model: DenseModel
    labels: tuple[str, ...]
    notes: tuple[str, ...]
    errors: np.ndarray  # by row: 1 for a wrong class, or the absolute error over that of the mean


def interpret(
    model: DenseModel,
    values: np.ndarray,
    truth: np.ndarray,
    label_orders: list[tuple[str, ...]],
    scaling: float | str | None,
) -> Interpretation:
    """Adopt an input scaling that is plainly right, and refuse to go on where it is in doubt.

    Parameters
    ----------
    values, truth
        The table's columns, and its labels [rows] or its targets [rows, targets].
    label_orders
        What the outputs may stand for, the likeliest first. Empty for regression.
    scaling
        The scaling that the user gave, if any.
    """
    rows = np.random.default_rng(0).permutation(len(values))[:MOST_ROWS]
    weights, chance = np.ones(len(rows)), 1.0
    if label_orders:  # Classes count equally, or always answering the commonest would look good.
        _, classes, sizes = np.unique(truth[rows], return_inverse=True, return_counts=True)
        weights, chance = len(rows) / (len(sizes) * sizes[classes]), 1 - 1 / len(sizes)

    def under(name: str) -> Interpretation:
        own = model.quantized if name == QUANTIZED else None
        scaled = model.with_scaled_inputs(*(own or gain_and_shift(name, values)))
        if label_orders:
            return _as_classifier(scaled, values[rows], truth[rows], label_orders)
        return _as_regressor(scaled, values[rows], truth, rows)

    def loss(found: Interpretation) -> float:
        return float(np.mean(weights * found.errors))

    def is_better(other: Interpretation, share: float) -> bool:
        gains = weights * (given.errors - other.errors)
        certain = gains.mean() > SIGNIFICANT * gains.std() / len(rows) ** 0.5
        return bool(certain and loss(other) < min(share * loss(given), USEFUL * chance))

    given = under(UNSCALED if scaling is None else str(scaling))
    # More wrong rows are no gain, unless the given model finds no rare class and this one does.
    enough = PLAINLY_BETTER * chance if loss(given) > USEFUL * chance else 0
    rivals = [
        (name, other)
        for name in (UNSCALED, *[QUANTIZED] * bool(model.quantized), *COMMON)
        if _mean_error(other := under(name)) <= _mean_error(given) or loss(other) < enough
    ]
    name, best = min(rivals, key=lambda rival: loss(rival[1]), default=("", given))
    if not is_better(best, BETTER):
        return given
    plain = is_better(best, PLAINLY_BETTER) and _mean_error(best) < _mean_error(given)
    option = f"--input-scale {name}"
    finding = f"The model does {'far ' * plain}better with {option} ({describe(name)}): its " + (
        f"accuracy is {1 - _mean_error(best):.3f}, not {1 - _mean_error(given):.3f}."
        if label_orders
        else f"mean error is {loss(best) / loss(given):.2g} times as large."
    )
    if scaling is None and plain:
        return best._replace(notes=(f"{finding} That scaling is used.", *best.notes))
    if scaling is not None and (not plain or any_number(str(scaling)) == 1):
        return given._replace(notes=(finding, *given.notes))
    raise UserError(
        f"{finding} Give {option} if it was trained so, or --input-scale 1 if it takes the columns "
        "as they are, or put its scaler in front of it."
    )


def _as_regressor(
    model: DenseModel, values: np.ndarray, truth: np.ndarray, rows: np.ndarray
) -> Interpretation:
    outputs, deviation = model.outputs(values), np.abs(truth - truth.mean(0)).mean(0)

    def under(name: str) -> Interpretation:
        gain, shift = gain_and_shift(name, truth)
        errors = np.abs((outputs - shift) / gain - truth[rows]) / np.where(deviation, deviation, 1)
        note = f"The model learned scaled targets ({describe(name)}). The scaling is undone."
        unscaled = model.with_scaled_outputs(1 / gain, -shift / gain)
        return Interpretation(unscaled, (), (note,) * (name != UNSCALED), errors.mean(1))

    given, best = under(UNSCALED), min(map(under, TARGET_SCALINGS), key=_mean_error)
    return best if _mean_error(best) < min(1, PLAINLY_BETTER * _mean_error(given)) else given


def _as_classifier(
    model: DenseModel, values: np.ndarray, truth: np.ndarray, label_orders: list[tuple[str, ...]]
) -> Interpretation:
    notes: tuple[str, ...] = ()
    if model.n_outputs == 1 and _last_activation(model) != "sigmoid":
        labels = label_orders[0]
        if cut := _threshold(model.outputs(values)[:, 0], truth == labels[1], labels):
            model = model.with_scaled_outputs(1.0, -cut)
            notes = (f"The model learned two values, not a logit. The class changes at {cut:g}.",)
    if _last_activation(model) in ("sigmoid", "tanh"):  # It changes no winner.
        last = max(model.hidden)
        model = model._replace(output=Affine.of_layer(last, model.hidden[last].sums.size))
        model = model.without_activation(last)
    found = winners(model.outputs(values))

    def labelled(labels: tuple[str, ...], *more: str) -> Interpretation:
        return Interpretation(model, labels, notes + more, 1.0 * (np.array(labels)[found] != truth))

    given = min(map(labelled, label_orders), key=_mean_error)
    size = len(given.labels)
    confusion = [np.bincount(found[truth == label], minlength=size) for label in given.labels]
    order = [given.labels[k] for k in linear_sum_assignment(np.transpose(confusion), True)[1]]
    note = f"The model's classes are in the order {', '.join(map(quoted, order))}."
    best = labelled(tuple(order), note)
    return best if _mean_error(best) < PLAINLY_BETTER * _mean_error(given) - 0.05 else given


def _mean_error(found: Interpretation) -> float:
    return float(found.errors.mean())


def _last_activation(model: DenseModel) -> Activation | None:
    """The activation whose values are the outputs, if any; two classes may get 1 - y and y."""
    (number, matrix), *others = model.output.matrices.items()
    offset = model.output.offset.tolist()
    if others or number != max(model.hidden, default=None):
        return None
    both_classes = matrix.tolist() == [[-1, 1]] and offset == [1, 0]
    unchanged = np.array_equal(matrix, np.eye(len(matrix))) and not any(offset)
    return model.hidden[number].activation if both_classes or unchanged else None


def _threshold(outputs: np.ndarray, is_second: np.ndarray, labels: tuple[str, ...]) -> float:
    """Where a lone output changes class: 0 for a logit, or between the two values that it learned.

    Each convention makes a probability of the output, and the best probability decides.
    """
    ends = [(-1.0, 1.0), (0.0, 1.0)]
    low, high = map(any_number, labels)
    if low is not None and high is not None and low != high:
        ends.append((low, high))
    conventions = [(0.0, expit(outputs))]
    conventions += [((a + b) / 2, (outputs - a) / (b - a)) for a, b in ends]

    def error(probability: np.ndarray) -> float:  # in either order of the classes
        return min(np.square(probability.clip(0, 1) - y).mean() for y in (is_second, ~is_second))

    return min(conventions, key=lambda convention: error(convention[1]))[0]
