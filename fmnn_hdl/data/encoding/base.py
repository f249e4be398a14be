"""What the encodings of tables and of streams share: the columns that are read, and the targets."""

import math
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple, Self

import msgspec
import numpy as np
from msgspec.structs import replace

from fmnn_hdl.data.encoding.categories import positions, unseen
from fmnn_hdl.data.encoding.differences import Difference
from fmnn_hdl.data.encoding.features import Feature, input_categories
from fmnn_hdl.data.encoding.frames.stream import FrameTable
from fmnn_hdl.data.encoding.scaling import FULL_SCALE, Scale
from fmnn_hdl.data.encoding.targets import (
    MAX_CLASSES,
    far_out,
    fit_range,
    no_target,
    target_numbers,
)
from fmnn_hdl.data.reading.cells import NUMBER_GAPS, quoted, unit_in
from fmnn_hdl.data.table import LARGEST, Table
from fmnn_hdl.errors import UserError
from fmnn_hdl.frame_spec import FrameSpec
from fmnn_hdl.spec import MAX_INPUTS

Answers = dict[str, list[str]]


class Input(NamedTuple):
    """One network input: `round((value - centre) * gain)`, clipped, or `gap` for a gap.

    With a category, the value is 1 in rows of that category and 0 in the others. Where the input's
    `Scale` has points, they take the place of this line.
    """

    column: str
    category: str | None
    centre: float
    gain: float
    gap: int


class BaseEncoding(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="kind"):
    """The link between a table's columns and a network.

    Parameters
    ----------
    features
        The columns that are read, in the order of the network's inputs.
    target_names
        The columns that are predicted.
    labels
        The classes, by class number. Empty for regression.
    ranges
        For regression, each target's minimum and maximum, far outliers aside.
    levels
        The output levels, out of 256, that stand for the ends of each range.
    bipolar
        Whether inputs span -127 to 127, rather than 0 to 127.
    notes
        What the user should know about how the table was read, one sentence each.
    group
        The column that names each row's recording, person or machine, if there is one.
    has_header
        False if the table had none, so that its columns are c1, c2, ...
    target_units
        The unit of each regressed target, where the table gave one.
    """

    features: tuple[Feature, ...]
    target_names: tuple[str, ...]
    labels: tuple[str, ...] = ()
    ranges: tuple[tuple[float, float], ...] = ()
    levels: tuple[int, int] = (32, 224)
    bipolar: bool = True
    notes: tuple[str, ...] = ()
    group: str | None = None
    has_header: bool = True
    target_units: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        names = [feature.column for feature in self.features] + list(self.target_names)
        if not 1 <= self.n_inputs <= MAX_INPUTS:
            raise ValueError(f"there must be 1 to {MAX_INPUTS} inputs, not {self.n_inputs}")
        if len(set(names)) != len(names):
            raise ValueError("a column is named twice")
        if self.labels:
            if not 2 <= len(set(self.labels)) == len(self.labels) <= MAX_CLASSES:
                raise ValueError(f"there must be 2 to {MAX_CLASSES} labels, all different")
            if len(self.target_names) != 1 or self.ranges:
                raise ValueError("labels go with one target and no ranges")
        elif not 1 <= len(self.target_names) == len(self.ranges):
            raise ValueError("there must be labels, or a range for each of one or more targets")
        if not all(-LARGEST <= low <= high <= LARGEST for low, high in self.ranges):
            raise ValueError(f"a range must run from low to high, within ±{LARGEST:g}")
        if not 0 <= self.levels[0] < self.levels[1] <= 255:
            raise ValueError(f"levels must rise within 0 to 255, not {self.levels}")
        if not self.bipolar and any(each.gap < 0 for each in self.describe_inputs()):
            raise ValueError("gap must not be negative unless inputs are bipolar")

    @property
    def classifies(self) -> bool:
        return bool(self.labels)

    @property
    def frames(self) -> FrameSpec | None:
        """The front end that makes the inputs, if the rows are samples in time."""
        return None

    @property
    def differences(self) -> tuple[Difference, ...]:
        """Further inputs, after those of the columns."""
        return ()

    @property
    def n_inputs(self) -> int:
        return len(self.scales) + len(self.differences)

    @property
    def lowest(self) -> int:
        """The lowest input."""
        return -FULL_SCALE if self.bipolar else 0

    @property
    def scales(self) -> list[Scale]:
        """One for each input that a column gives."""
        return [scale for feature in self.features for scale in feature.scales]

    def describe_inputs(self) -> list[Input]:
        """Return what each input that a column gives stands for. Any `differences` follow them."""
        return [
            Input(each.column, category, scale.centre, scale.gain, scale.gap)
            for each in self.features
            for category, scale in zip(input_categories(each.categories), each.scales, strict=True)
        ]

    def inputs(self, table: Table) -> np.ndarray:
        """Return int8[rows or frames, n_inputs]. A category that training never saw is a gap."""
        raise NotImplementedError

    def _input_cautions(self, table: Table) -> Iterator[str]:
        raise NotImplementedError

    def frames_of(self, table: Table) -> FrameTable:
        """Return a table with a row for each frame of `table`, unless it is one already."""
        raise UserError("This network reads single rows, and not frames.")

    def presented(self, table: Table) -> Table:
        """Return what the network answers one at a time: the table's rows, or its frames."""
        return table

    def labelled(self, table: Table) -> Table:
        """Return the table itself or, of a stream, the frames that can be learned and scored."""
        return table

    def recordings(self, table: Table) -> np.ndarray:
        """Return the number of each row's or frame's group or, with no group, of its recording."""
        table = self.presented(table)
        if self.group and table.has(self.group):
            return table.words(self.group).codes
        return table.recordings

    def without_outliers(self, table: Table) -> Table:
        """Return the rows to learn: all but those whose regressed target is far out of range."""
        table = self.labelled(table)
        if self.classifies:
            return table
        return table.where(~far_out(self.truth(table), self.ranges).any(axis=1))

    def renamed_as(self, table: Table) -> Self:
        """Return this encoding with any [unit] that `table` adds to its columns' names."""

        def named(name: str) -> str:
            own = table.find(name)
            return own if own.endswith("]") and not name.endswith("]") else name

        features = tuple(replace(each, column=named(each.column)) for each in self.features)
        return replace(self, features=features, target_names=tuple(map(named, self.target_names)))

    def truth(self, table: Table) -> np.ndarray:
        """Return class numbers [rows], -1 for an unseen label, or float64[rows, n_targets]."""
        table = self.presented(table)
        if not self.classifies:
            for name, unit in zip_longest(self.target_names, self.target_units, fillvalue=""):
                table.require_unit(name, unit or unit_in(name))
            return np.column_stack([target_numbers(table, name) for name in self.target_names])
        name = self.target_names[0]
        words = table.words(name)
        found = positions(words.texts, self.labels)
        for index in np.flatnonzero(found < 0):
            if words.texts[index].casefold() in NUMBER_GAPS:
                raise no_target(table, name, words.first_row(words.texts[index]))
        return found[words.codes]

    def targets(self, table: Table) -> np.ndarray:
        """Return what the network learns: uint8[rows, 1] classes or [rows, n_targets] levels."""
        table = self.presented(table)
        truth = self.truth(table)
        if not self.classifies:
            return self.level_bytes(truth)
        if (truth < 0).any():
            name, row = self.target_names[0], int(truth.argmin())
            problem = f"the network has no output for {quoted(table.cell(name, row))}."
            raise table.fault(name, row, f"{problem} Correct it, or train again with --reserve.")
        return truth.astype(np.uint8)[:, None]

    def level_bytes(self, values: np.ndarray) -> np.ndarray:
        """Return `to_levels` as a network learns them: rounded, and clipped to bytes."""
        return np.rint(self.to_levels(values)).clip(0, 255).astype(np.uint8)

    def samples(self, table: Table) -> np.ndarray:
        """Return a table as a network learns it: uint8 rows of the inputs and then the targets."""
        table = self.labelled(table)
        return np.hstack([self.inputs(table).view(np.uint8), self.targets(table)])

    def cautions(self, table: Table) -> list[str]:
        """Return what the user should know of a table given to a trained network, as sentences."""
        found = [*table.notes, *self._input_cautions(table)]
        if self.classifies and table.has(name := self.target_names[0]):
            what, effect = "training never saw the label", "no answer there can match"
            found += unseen(self.presented(table), name, self.labels, what, effect)
        return found

    def require_target_ranges(self, table: Table) -> None:
        """Refuse to learn regressed targets that the network's outputs cannot reach."""
        if self.classifies:
            return
        ends, truth = self.from_levels(np.array([[0], [255]])).T, self.truth(table).T
        for name, values, (low, high) in zip(self.target_names, truth, ends, strict=True):
            least, most = fit_range(values)
            if max(low - least, most - high) > 0.05 * (high - low):
                raise out_of_range(table, name, values, low, high)

    def to_levels(self, values: np.ndarray) -> np.ndarray:
        """Turn values [rows, n_targets] in the targets' own units into unrounded output levels."""
        low, step = self._low_and_step()
        with np.errstate(over="ignore"):
            return self.levels[0] + (values - low) / np.where(step > 0, step, np.inf)

    def from_levels(self, levels: np.ndarray) -> np.ndarray:
        """Turn output levels [rows, n_targets] into the targets' own units."""
        low, step = self._low_and_step()
        return low + (np.asarray(levels, dtype=np.float64) - self.levels[0]) * step

    def columns(self, predicted: np.ndarray) -> dict[str, list[str]]:
        """Turn class numbers, or values in the targets' own units, into columns of text."""
        if self.classifies:
            return {self.target_names[0]: [self.labels[i] for i in np.ravel(predicted).tolist()]}
        values = np.reshape(predicted, (-1, len(self.target_names))).T.tolist()
        columns = {}
        for name, (low, high), column in zip(self.target_names, self.ranges, values, strict=True):
            # Six digits of the range, however far from zero it lies.
            places = 5 - math.floor(math.log10(high - low)) if high > low else 300
            columns[name] = [f"{round(value, places) + 0.0:.15g}" for value in column]
        return columns

    def _low_and_step(self) -> tuple[np.ndarray, np.ndarray]:
        low, high = np.array(self.ranges).T
        return low, (high - low) / (self.levels[1] - self.levels[0])


def out_of_range(table: Table, name: str, values: np.ndarray, low: float, high: float) -> UserError:
    return UserError(
        f"{table.source}: column {quoted(name)} runs from {np.nanmin(values):.4g} to "
        f"{np.nanmax(values):.4g}, but the network's scaling ends at {low:.4g} and {high:.4g}, "
        "and its weights hold only for that. Check the units, or train a new network."
    )
