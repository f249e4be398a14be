"""Matching a model's inputs and outputs to the columns and labels of a table."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np
from msgspec.structs import replace

from fmnn_hdl.data.encoding import Encoding, fit_encoding
from fmnn_hdl.data.encoding.categories import positions
from fmnn_hdl.data.encoding.choices import ColumnChoices
from fmnn_hdl.data.encoding.scaling import FULL_SCALE, Scale
from fmnn_hdl.data.reading.cells import any_number
from fmnn_hdl.data.table import Table
from fmnn_hdl.errors import UserError
from fmnn_hdl.frozen.importing.dense import DenseModel

SPREAD = 3.0


def encoding_for(
    model: DenseModel, table: Table, targets: Sequence[str], choices: ColumnChoices
) -> Encoding:
    """Read the columns that the model names, or else all but the targets, in the table's order."""
    task, group = choices.task, choices.group and table.find(choices.group)
    skipped = {group, *map(table.find, (*targets, *choices.ignore))}
    columns = _named_columns(model, table) or [x for x in table.names if x not in skipped]
    if task == "regress" and model.classifies:
        raise UserError("The model is a classifier. Leave out --task regress.")
    if task is None and model.classifies is not None:
        task = "classify" if model.classifies else "regress"
    if task is None and len(targets) == 1 < model.n_outputs:
        task = "classify"
    unused = [name for name in table.names if name not in columns]
    # With a column too many, let the usual rules leave out identifiers.
    keep = columns if len(columns) <= model.n_inputs else []
    fit = partial(
        fit_encoding,
        table,
        targets,
        ignore=unused,
        keep=keep,
        categorical=choices.categorical,
        spread=SPREAD,
        linear=True,
    )
    encoding = fit(task=task)
    # One output cannot choose among three classes, but it can estimate their numbers.
    many = model.n_outputs == 1 and len(encoding.labels) > 2
    if many and task is None and None not in map(any_number, encoding.labels):
        encoding = fit(task="regress")
    frame, rest = divmod(model.n_inputs, encoding.n_inputs)
    if frame > 1 and not rest:
        raise UserError(
            f"The model takes {model.n_inputs} inputs, and {table.source} gives "
            f"{encoding.n_inputs}: perhaps it reads {frame} rows at a time. {window_advice(frame)}"
        )
    if encoding.n_inputs != model.n_inputs:
        raise UserError(
            f"The model takes {model.n_inputs} inputs, but {table.source} gives "
            f"{encoding.n_inputs}. Give it the columns that it was trained on, in that order, and "
            "leave others out with --ignore."
        )
    features = sorted(encoding.features, key=lambda feature: columns.index(feature.column))
    return replace(encoding, features=tuple(features), group=group)


def _named_columns(model: DenseModel, table: Table) -> list[str]:
    """The model's columns in the table. Exporters write `_` for spaces and signs in a name."""
    spelled = {re.sub(r"\W", "_", name): name for name in table.names}
    names = [name if table.has(name) else spelled.get(name, name) for name in model.columns]
    return [*map(table.find, names)] if any(map(table.has, names)) else []


def window_advice(frame: int | None) -> str:
    return (
        "The chip turns a frame into features, which such a model has not learned. "
        f"To train on these recordings, leave out --from and give --frame {frame or 'N'}. "
        "To keep the model's weights, give a table with a whole window and its class in each row, "
        "and no --frame."
    )


def label_orders(model: DenseModel, encoding: Encoding, table: Table) -> list[tuple[str, ...]]:
    """What the model's outputs may stand for, in the table's spelling; nothing for regression.

    That is the names in the model, or the table's labels in order. If the table lacks a class, it
    is the numbers from 0 or from 1.
    """
    labels, size = encoding.labels, max(2, model.n_outputs)
    if not labels and model.n_outputs == len(encoding.target_names):
        return []

    def respelled(names: tuple[str, ...]) -> list[tuple[str, ...]]:
        spelling = dict(zip(positions(labels, names).tolist(), labels, strict=True))
        complete = len(names) == size and -1 not in spelling and len(spelling) == len(labels) > 0
        return [tuple(spelling.get(k, name) for k, name in enumerate(names))] * complete

    numbered = (tuple(map(str, range(first, first + size))) for first in (0, 1))
    if orders := (
        respelled(model.labels)
        or [labels] * (len(labels) == size)
        or [order for names in numbered for order in respelled(names)]
    ):
        return orders
    wanted = f"{len(labels)} classes" if labels else f"{len(encoding.target_names)} targets"
    raise UserError(
        f"The model has {model.n_outputs} outputs, but {table.source} has {wanted}. Check --target "
        "and --task. Give rows of every class, or label the classes with their outputs' numbers."
    )


def rescaled(
    encoding: Encoding, gaps: np.ndarray, spanned: np.ndarray | None = None, room: int = 1
) -> Encoding:
    """The encoding that reads missing values as `gaps`, and spans `room` times the given rows."""
    scales = encoding.scales
    if spanned is not None:
        centres, reaches = (spanned.max(0) + spanned.min(0)) / 2, room * np.ptp(spanned, axis=0) / 2
        ends = zip(scales, centres.tolist(), reaches.tolist(), strict=True)
        scales = [Scale(at, FULL_SCALE / reach) if x.gain else x for x, at, reach in ends]
    pairs = zip(scales, gaps[:, None], strict=True)
    rest = (replace(x, gap=x.quantize(gap, -FULL_SCALE).item()) for x, gap in pairs)
    features = (replace(x, scales=tuple(next(rest) for _ in x.scales)) for x in encoding.features)
    return replace(encoding, features=tuple(features))
