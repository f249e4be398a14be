"""How one column becomes network inputs."""

import msgspec
import numpy as np
from msgspec.structs import replace

from fmnn_hdl.data.encoding.categories import positions
from fmnn_hdl.data.encoding.column_types import ColumnType
from fmnn_hdl.data.encoding.outcomes import Outcomes
from fmnn_hdl.data.encoding.scaling import FULL_SCALE, RAW, Scale, Scaling, fit_scale
from fmnn_hdl.data.reading.cells import THOUSANDS, WORD_GAPS, quoted
from fmnn_hdl.data.table import Table

FEWEST_PIXELS = 48

Selection = slice | np.ndarray  # of a table's rows


class Feature(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A column that the network reads.

    Parameters
    ----------
    column
        Its name.
    scales
        One for each of its inputs.
    categories
        Empty for a number column. Two share one input, which is 1 for the second; more have an
        input each. The category "" stands for a gap, in a column that is either ticked or empty.
    others
        Whether it had more categories than these. Any other is then 0 on every input.
    unit
        What its numbers measure, if the table said so.
    """

    column: str
    scales: tuple[Scale, ...]
    categories: tuple[str, ...] = ()
    others: bool = False
    unit: str = ""

    def __post_init__(self) -> None:
        if len(set(self.categories)) != len(self.categories):
            raise ValueError(f"column {quoted(self.column)} repeats a category")
        if len(self.scales) != (needed := len(input_categories(self.categories))):
            raise ValueError(f"column {quoted(self.column)} needs {needed} scales")

    @classmethod
    def unscaled(cls, column: str, found: ColumnType) -> "Feature":
        scales = (RAW,) * len(input_categories(found.categories))
        return cls(column, scales, found.categories, found.others)

    def values(self, table: Table) -> list[np.ndarray]:
        """Return each input's values before scaling, with NaN for a gap or an unseen category."""
        if self.categories:
            return self._indicators(table)
        values = table.numbers(self.column, ", or leave the cell empty")
        if "." not in table.marks:  # 3.500 is in doubt if only 3,500 would be in range
            low, high = self.scales[0].span()
            doubtful = (values < low) & (low <= 1000 * values) & (1000 * values <= high)
            for row in np.flatnonzero(doubtful)[:1]:
                if THOUSANDS.fullmatch(table.cell(self.column, row)):
                    raise table.doubt_thousands(self.column, row)
        return [values]

    def _indicators(self, table: Table) -> list[np.ndarray]:
        texts, codes = table.words(self.column)
        texts = ["" if text.casefold() in WORD_GAPS else text for text in texts]
        found, count = positions(texts, self.categories), len(self.categories)
        gaps = (found < 0) & np.array([not (text and self.others) for text in texts], bool)
        own = range(count - len(self.scales), count)
        return [np.where(gaps, np.nan, found == index)[codes] for index in own]


def input_categories(categories: tuple[str, ...]) -> tuple[str | None, ...]:
    """Return the category that each input of a column stands for; None for a number."""
    return categories[1:] if len(categories) == 2 else categories or (None,)


def fit_features(
    table: Table, unscaled: list[Feature], rows: Selection, outcomes: Outcomes, how: Scaling
) -> tuple[tuple[Feature, ...], list[str]]:
    """Scale each column by these rows. Also returns a note on each sentinel."""
    features, notes = [], []
    numbers = [each.column for each in unscaled if not each.categories]
    shared = _pixel_scale(table, numbers) if how.bipolar and not how.linear else None
    for each in unscaled:
        if shared and not each.categories:
            features.append(replace(each, scales=(shared,)))
            continue
        fits = (fit_scale(values[rows], outcomes, how) for values in each.values(table))
        scales, sentinels = zip(*fits, strict=True)
        features.append(replace(each, scales=scales, unit=table.unit(each.column)))
        for value in sentinels[0]:
            fate = "taken as missing" if value in scales[0].missing else "given an input of its own"
            place = f"Column {quoted(each.column)}"
            notes.append(f"{place}: {value:g} repeats far from the rest, and is {fate}.")
    return tuple(features), notes


def _pixel_scale(table: Table, names: list[str]) -> Scale | None:
    """One scale that keeps 0 at 0, if many columns are often 0 and reach about as high.

    An input of 0 gives no pulses, and so costs a network no time.
    """
    if len(names) < FEWEST_PIXELS:
        return None
    tops, zeros = [], 0
    for values in map(table.numbers, names):
        if not values.min() >= 0:
            return None
        tops.append(float(values.max()))
        zeros += len(values) - int(np.count_nonzero(values))
    alike, sparse = np.median(tops) >= max(tops) / 2 > 0, 3 * zeros >= len(names) * len(table)
    return Scale(0.0, FULL_SCALE / max(tops)) if alike and sparse else None
