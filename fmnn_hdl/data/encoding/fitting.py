"""Deciding how a network reads a table."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from fmnn_hdl.data.encoding.column_types import feature_types, notes_on, repeated_identifier
from fmnn_hdl.data.encoding.differences import MOST_DIFFERENCES, fit_differences
from fmnn_hdl.data.encoding.features import Feature, fit_features
from fmnn_hdl.data.encoding.outcomes import Outcomes
from fmnn_hdl.data.encoding.scaling import ANOMALY_HEADROOM, Scaling
from fmnn_hdl.data.encoding.tables import TableEncoding, check_size
from fmnn_hdl.data.encoding.targets import fit_range, outlier_notes, read_targets
from fmnn_hdl.data.reading.cells import quoted
from fmnn_hdl.data.table import Rows, Table
from fmnn_hdl.errors import UserError
from fmnn_hdl.spec import Task


def fit_encoding(
    table: Table,
    targets: Sequence[str],
    *,
    task: Task | None = None,
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
    categorical: Sequence[str] = (),
    group: str | None = None,
    reserve: Sequence[str] | None = None,
    rows: Rows | None = None,
    spread: float = 2.0,
    bell_spread: float = 0,
    bipolar: bool = True,
    levels: tuple[int, int] = (32, 224),
    linear: bool = False,
    differences: bool = False,
) -> TableEncoding:
    """Decide how a network reads `table`.

    Parameters
    ----------
    targets
        The columns to predict.
    task
        By default one target of text or of at most 20 whole numbers that repeat is classified.
    ignore
        Columns to leave out.
    keep
        Columns to use even if they look like identifiers or dates, or never vary.
    categorical
        Columns to read as categories even if they hold numbers.
    group
        The column that names each row's recording, person or machine. It is no feature.
    reserve
        Labels for classes that have no rows yet. Unless this is None, one class is enough.
    rows
        The rows that set centres, gains and target ranges; by default all. Columns, categories
        and labels always come from the whole table, so the network's shape does not depend on it.
    spread, bell_spread
        How many standard deviations from its centre an input reaches full scale; and how many for
        a bell-shaped column, if that is more.
    bipolar
        If false, inputs span 0 to 127 from each column's minimum to its maximum.
    levels
        The output levels that the ends of a regressed target's range become.
    linear
        Keep every input a straight line of its column, as a model trained elsewhere needs.
    differences
        Give almost equal columns a further input for their difference, where the target needs it.
    """
    names = table.find_all([targets] if isinstance(targets, str) else targets)
    if not names or (task == "classify" and len(names) > 1):
        raise UserError("Name one target column to classify, or one or more to regress.")
    if task not in (None, "classify", "regress"):
        raise UserError(f"The task must be 'classify' or 'regress', not {task!r}.")
    if not spread > 0:
        raise UserError(f"The spread must be above 0, not {spread}.")
    fitted = slice(None) if rows is None else np.asarray(rows)
    if len(table) < 2 or (rows is not None and not len(rows)):
        raise UserError(f"{table.source}: cannot learn from one row (1 sample) or none. Add rows.")

    target, truth = read_targets(table, names, task, reserve)
    labels, group = target.categories, table.find(group) if group else None
    skipped = {*names, *map(table.find, ignore), *filter(None, [group])}
    types = feature_types(table, skipped, keep, categorical, truth)
    notes = [*table.notes, *notes_on({names[0]: target} | types)]
    if not group and (group := repeated_identifier(table, types, len(labels))):
        notes.append(f"Column {quoted(group)} repeats, so it is the group: see --group.")
    used = [Feature.unscaled(name, found) for name, found in types.items() if not found.left_out]
    if not used:
        raise UserError(" ".join([f"{table.source} has no column to learn from.", *notes]))
    check_size(table, sum(len(each.scales) for each in used))

    ranges: tuple[tuple[float, float], ...] = ()
    if labels:
        headroom = 1 if np.ptp(truth) else ANOMALY_HEADROOM
        how = Scaling(spread, 1.15, bipolar, linear, headroom, bell_spread)
    else:  # A regressed target often follows its inputs in a line, which a bend would spoil.
        how = Scaling(max(spread, 3), 1.4, bipolar, linear, bell_spread=bell_spread)
        ranges = tuple(
            fit_range(wanted, (values[fitted] for each in used for values in each.values(table)))
            for wanted in truth[fitted].T
        )
        notes += outlier_notes(table, names, truth, ranges)
        truth = truth.clip(*np.array(ranges).T)
    outcomes = Outcomes(truth[fitted])
    features, sentinels = fit_features(table, used, fitted, outcomes, how)
    pairs = fit_differences(table, features, fitted, outcomes, how.spread)
    return TableEncoding(
        features,
        names,
        labels,
        ranges,
        levels,
        bipolar,
        (*notes, *sentinels),
        group,
        table.has_header,
        () if labels else tuple(map(table.unit, names)),
        differences=tuple(islice(pairs, MOST_DIFFERENCES if differences and bipolar else 0)),
    )
