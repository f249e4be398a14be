"""The encoding of a table in which each row is one example."""

from collections.abc import Callable, Iterator

import numpy as np

from fmnn_hdl.data.encoding.base import Answers, BaseEncoding, out_of_range
from fmnn_hdl.data.encoding.categories import unseen
from fmnn_hdl.data.encoding.differences import Difference
from fmnn_hdl.data.encoding.outcomes import Outcomes
from fmnn_hdl.data.encoding.scaling import TAIL
from fmnn_hdl.data.reading.cells import listed, quoted, unit_in
from fmnn_hdl.data.reading.table import LINE_BITS, Table
from fmnn_hdl.errors import UserError
from fmnn_hdl.spec import MAX_INPUTS

MAX_INPUT_VALUES = 500_000_000
OUTSIDE, FAR, WILD = 1.2, 2, 30
"""Distances from the middle of an input's span, in units of the distance to its ends."""
TAIL_SHARE = 0.1
"""An ordinary tail has at most this share of its column FAR away, and nothing WILD."""


class TableEncoding(BaseEncoding, frozen=True, tag="table"):
    """Each column gives one input or several, and `differences` between them may follow."""

    differences: tuple[Difference, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        numbers = {x for x, each in enumerate(self.describe_inputs()) if each.category is None}
        for each in self.differences:
            if not (self.bipolar and {each.first, each.second} <= numbers):
                raise ValueError("a difference takes the bipolar inputs of two number columns")

    def inputs(self, table: Table) -> np.ndarray:
        table.find_all([feature.column for feature in self.features])
        for feature in self.features:
            table.require_unit(feature.column, feature.unit or unit_in(feature.column))
        check_size(table, self.n_inputs)
        values = (column for feature in self.features for column in feature.values(table))
        columns, gaps = [], []
        for scale, column in zip(self.scales, values, strict=True):
            columns.append(scale.quantize(column, self.lowest))
            gaps += [np.isnan(column)] if self.differences else []
        columns += [difference.of(columns, gaps) for difference in self.differences]
        return np.ascontiguousarray(np.array(columns).T)

    def has_values(self, table: Table) -> np.ndarray:
        """Mark the rows in which at least one input is no gap."""
        found = np.zeros(len(table), bool)
        for feature in self.features:
            found |= ~np.isnan(feature.values(table)[0])
            if found.all():
                break
        return found

    def aligned(self, answers: Answers, table: Table) -> Answers:
        """Each row of the files gets a line, which is empty if the row has no values."""
        answered = self.has_values(table)
        if answered.all() and not table.empty_lines and len(table.sources) == 1:
            return answers
        every = np.sort(np.append(table.positions(), np.array(table.empty_lines, np.int64)))
        cells = np.full((len(answers), len(every)), "", object)
        own = np.searchsorted(every, table.positions(answered))
        cells[:, own] = np.array(list(answers.values()), object)[:, answered]
        answers = dict(zip(answers, cells.tolist(), strict=True))
        return table.file_column(every >> LINE_BITS, answers) | answers

    def require_ranges(self, table: Table, relies_on: Callable[[list[int]], bool] = bool) -> None:
        """Refuse to learn rows that the scaling would clip so far that accuracy would fall.

        A column may leave its span if the target does not follow it, unless the network `relies_on`
        the inputs of such columns, which it is given by their numbers.
        """
        self.require_target_ranges(table)
        outcomes, shifted = Outcomes(self.truth(table)), {}
        for number, (each, scale) in enumerate(
            zip(self.describe_inputs(), self.scales, strict=True)
        ):
            if each.category is not None or not scale.gain:
                continue
            values = table.numbers(each.column)
            offsets = scale.offsets(values, self.lowest)
            harmed = any(
                # Rows far outside get about the same input as those at the edge.
                outcomes.differ(outwards > FAR - 0.5, np.abs(outwards - 0.9) < 0.2, by=0.7)
                for outwards in (offsets, -offsets)
            )
            if harmed or np.mean(np.abs(offsets) > OUTSIDE) > 2 * TAIL_SHARE:
                shifted[number] = out_of_range(table, each.column, values, *scale.span(self.lowest))
                if harmed or outcomes.follow(values):
                    raise shifted[number]
        if shifted and relies_on(list(shifted)):
            raise shifted[min(shifted)]

    def _input_cautions(self, table: Table) -> Iterator[str]:
        rows, names, empty = np.zeros(len(table), dtype=bool), [], []
        for feature in self.features:
            name, values = feature.column, feature.values(table)[0]
            if feature.categories:
                what, known = f"in column {quoted(name)}, training never saw", feature.categories
                if not feature.others:
                    yield from unseen(table, name, known, what, "it is taken as missing")
            elif not len(filled := values[~np.isnan(values)]):
                empty.append(name)
            elif feature.scales[0].gain:
                distance = np.abs(feature.scales[0].offsets(values, self.lowest))
                if 0 < (far := distance > FAR).sum() <= TAIL_SHARE * len(filled):
                    # An ordinary tail is no news, nor is a rare value among equal ones.
                    low, high = np.quantile(filled, [TAIL, 1 - TAIL])
                    far &= low < high and (distance > WILD).any()
                rows |= far
                names += [name] * bool(far.any())
        if empty:
            yield f"{table.source} has no value in {listed(empty)}, so answers may be wrong."
        if count := int(rows.sum()):
            yield (
                f"{table.source}: {count:,} {'rows have' if count > 1 else 'row has'} a number in "
                f"{listed(names)} far beyond the range that the inputs span, the first on "
                f"{table.place(int(rows.argmax()))}. They are clipped, so answers may be wrong."
            )


def check_size(table: Table, inputs: int) -> None:
    if inputs > MAX_INPUTS or inputs * len(table) > MAX_INPUT_VALUES:
        raise UserError(
            f"{table.source} makes {len(table):,} rows of {inputs:,} network inputs, and the limit "
            f"is {MAX_INPUTS:,} inputs and {MAX_INPUT_VALUES:,} values. Use fewer rows or columns."
        )
