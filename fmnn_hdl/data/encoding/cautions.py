"""Refusing to go on learning from rows that a trained network's scaling does not suit."""

from collections.abc import Callable

import numpy as np

from fmnn_hdl.data.encoding import Encoding, StreamEncoding
from fmnn_hdl.data.encoding.outcomes import Outcomes
from fmnn_hdl.data.encoding.ranges import fit_range
from fmnn_hdl.data.encoding.tables import FAR, TAIL_SHARE
from fmnn_hdl.data.reading.cells import quoted
from fmnn_hdl.data.table import Table
from fmnn_hdl.errors import UserError

OUTSIDE = 1.2  # from the middle of an input's span, in units of the distance to its ends


def _refusal(table: Table, name: str, values: np.ndarray, low: float, high: float) -> UserError:
    return UserError(
        f"{table.source}: column {quoted(name)} runs from {np.nanmin(values):.4g} to "
        f"{np.nanmax(values):.4g}, but the network's scaling ends at {low:.4g} and {high:.4g}, "
        "and its weights hold only for that. Check the units, or train a new network."
    )


def require_target_ranges(table: Table, encoding: Encoding) -> None:
    """Refuse to learn regressed targets that the network's outputs cannot reach."""
    if encoding.classifies:
        return
    ends, truth = encoding.from_levels(np.array([[0], [255]])).T, encoding.truth(table).T
    for name, values, (low, high) in zip(encoding.target_names, truth, ends, strict=True):
        least, most = fit_range(values)
        if max(low - least, most - high) > 0.05 * (high - low):
            raise _refusal(table, name, values, low, high)


def require_same_ranges(
    table: Table, encoding: Encoding, relies_on: Callable[[list[int]], bool] = bool
) -> None:
    """Refuse to learn rows whose inputs or targets the encoding would clip to their harm.

    A column may leave its span if the target does not follow it, unless the network `relies_on`
    the inputs of such columns, which it is given by their numbers.
    """
    table = encoding.labelled(table)
    require_target_ranges(table, encoding)
    if isinstance(encoding, StreamEncoding):
        for fault in encoding.scale_faults(table):
            advice = "The weights hold only for the old scaling. Train a new network."
            raise UserError(f"{fault} {advice}")
        return
    outcomes, shifted = Outcomes(encoding.truth(table)), {}
    inputs = [(each, scale) for each in encoding.features for scale in each.scales]
    for number, (each, scale) in enumerate(inputs):
        if each.categories or not scale.gain:
            continue
        values = table.numbers(each.column)
        offsets = scale.offsets(values, encoding.lowest)
        harmed = any(
            # Rows far outside get about the same input as those at the edge.
            outcomes.differ(outwards > FAR - 0.5, np.abs(outwards - 0.9) < 0.2, by=0.7)
            for outwards in (offsets, -offsets)
        )
        if harmed or np.mean(np.abs(offsets) > OUTSIDE) > 2 * TAIL_SHARE:
            shifted[number] = _refusal(table, each.column, values, *scale.span(encoding.lowest))
            if harmed or outcomes.follow(values):
                raise shifted[number]
    if shifted and relies_on(list(shifted)):
        raise shifted[min(shifted)]
