"""Named columns of equal length, whose cells stay as they were typed."""

import difflib
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fmnn_hdl.data.reading import cells
from fmnn_hdl.data.reading.cells import fold, listed, quoted
from fmnn_hdl.data.reading.columns import Column, Words, plain_numbers
from fmnn_hdl.errors import UserError

LARGEST = 1e100
"""The largest magnitude of a number, so that sums of squares stay finite."""
LINE_BITS = 32
_MOST_KEPT = 10_000_000  # cells; a larger table reads a column anew for each caller

_UNIT = re.compile(r" ?\[[^][]*\]$")

Rows = Sequence[int] | np.ndarray


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns of equal length, whose cells stay as they were typed.

    Parameters
    ----------
    columns
        Each column's cells, by name.
    lines
        Each row's line in its file or, for arrays, its index. Messages call it `line_word`.
    sources, files
        The files' names, for messages, and each row's index among them.
    recordings
        A number for each row, which rises after a blank line and with each file.
    marks
        The decimal marks that the file may use; empty if it gives no sign of either.
    units
        What the file says of each column, apart from its name.
    rates, given_rate
        The sample rates that files state, by their index, and the user's rate for the others.
    empty_lines
        The `positions` of the rows that are left out because they have no values.
    has_header
        False if the columns were named c1, c2, ...
    path_column
        The column of classes that the paths gave, if any.
    notes
        What the user should know about how the files were read.
    """

    columns: Mapping[str, Column]
    lines: np.ndarray
    sources: tuple[str, ...]
    files: np.ndarray
    recordings: np.ndarray
    marks: frozenset[str] = frozenset(".")
    units: Mapping[str, str] = field(default_factory=dict)
    rates: Mapping[int, float] = field(default_factory=dict)
    given_rate: float | None = None
    empty_lines: tuple[int, ...] = ()
    has_header: bool = True
    path_column: str | None = None
    line_word: str = "line"
    notes: tuple[str, ...] = ()
    _read: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, source: object, columns: Mapping[str, Column], lines: Any, **facts: Any) -> Self:
        """The table of one file, by default with one recording."""
        facts.setdefault("recordings", zeros := np.zeros(len(lines), np.int8))
        return cls(columns, lines, (str(source),), zeros, **facts)

    @classmethod
    def from_arrays(cls, columns: Mapping[str, np.ndarray], source: str = "X") -> "Table":
        """Wrap arrays of numbers, text or objects. NaN and None are gaps."""
        arrays = {name: np.asarray(column) for name, column in columns.items()}
        shapes = {array.shape for array in arrays.values()}
        if len(shapes) != 1 or len(shape := shapes.pop()) != 1:
            raise UserError(f"{source}: columns must be one-dimensional and of equal length")
        return cls.of(source, arrays, np.arange(shape[0]), line_word="row")

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.columns)

    @property
    def source(self) -> str:
        """The name of the file or the files, for messages."""
        first, *others = self.sources
        return f"{first} and {len(others):,} more" if others[1:] else ", ".join(self.sources)

    def take(self, row_indices: Rows) -> Self:
        """Return those rows as a table. They keep their line numbers."""
        rows = np.asarray(row_indices if len(row_indices) else np.arange(0))
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        arrays: Any = {name: x[rows] for name, x in vars(self).items() if isinstance(x, np.ndarray)}
        columns = {name: column[rows] for name, column in self.columns.items()}
        return replace(self, columns=columns, empty_lines=(), **arrays)

    def where(self, kept: Any) -> Self:
        """Return the rows that are marked; this very table if all are."""
        return self if kept.all() else self.take(kept)

    def positions(self, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Each row's file and line as one rising number."""
        return self.files[rows].astype(np.int64) << LINE_BITS | self.lines[rows]

    def file_column(self, files: np.ndarray, taken: Collection[str]) -> dict[str, list[str]]:
        """A column with the names of these files, if the table has several."""
        name = "source file" if "file" in taken else "file"
        return {name: [self.sources[n] for n in files.tolist()]} if self.sources[1:] else {}

    @cached_property
    def _folded(self) -> dict[str, list[str]]:
        folded: dict[str, list[str]] = {}
        for name in self.columns:
            folded.setdefault(fold(name), []).append(name)
        return folded

    def _matches(self, name: str) -> list[str]:
        """Letter case and spacing do not count. Nor does a [unit], which `require_unit` checks."""
        bare = fold(_UNIT.sub("", name))
        return (
            self._folded.get(fold(name))
            or self._folded.get(bare)
            or [own for own in self.columns if fold(_UNIT.sub("", own)) == bare]
        )

    def has(self, name: str) -> bool:
        """Tell whether `find` would find the column."""
        return bool(self._matches(name))

    def find(self, name: str) -> str:
        """Return this table's spelling of a column's name, ignoring case and stray spaces."""
        if name in self.columns:
            return name
        if len(matches := self._matches(name)) == 1:
            return matches[0]
        near = difflib.get_close_matches(fold(name), self._folded)
        if matches := matches or [self._folded[key][0] for key in near]:
            hint = f"Did you mean {' or '.join(map(quoted, matches))}?"
        else:
            hint = f"Its columns are {listed(self.names, 12)}."
        raise UserError(f"{self.source} has no column {quoted(name)}. {hint}")

    def find_all(self, names: Sequence[str]) -> tuple[str, ...]:
        """Find each name's own column."""
        found: dict[str, str] = {}
        for name in names:
            if (column := self.find(name)) in found:
                raise UserError(
                    f"{self.source}: {quoted(found[column])} and {quoted(name)} must be two "
                    f"columns, but both match {quoted(column)}."
                )
            found[column] = name
        return tuple(found)

    def unit(self, name: str) -> str:
        """Return a column's unit, from its name or its file; empty if neither has one."""
        return cells.unit_in(name := self.find(name)) or self.units.get(name, "").strip("[]()-")

    def require_unit(self, name: str, unit: str, whose: str = "the network learned") -> None:
        """Refuse a column that is known to be in another unit."""
        own = self.unit(name)
        if own and unit and cells.plain_unit(own) != cells.plain_unit(unit):
            raise UserError(
                f"{self.source}: column {quoted(self.find(name))} is in {quoted(own)}, but "
                f"{whose} it in {quoted(unit)}. Convert the values, or correct the unit."
            )

    def place(self, row: int) -> str:
        """Return where a row is, such as "line 7"."""
        file = f" of {self.sources[self.files[row]]}" if len(self.sources) > 1 else ""
        return f"{self.line_word} {self.lines[row]}{file}"

    def fault(self, name: str, row: int, problem: str) -> UserError:
        """Return an error about one cell."""
        place = f"{self.sources[self.files[row]]}, {self.line_word} {self.lines[row]}"
        return UserError(f"{place}, column {quoted(name)}: {problem}")

    def cell(self, name: str, row: int) -> str:
        """Return one cell as typed, without the spaces around it."""
        return Words.of(self.columns[self.find(name)][np.array([row])]).texts[0]

    def words(self, name: str) -> Words:
        """Return a column as text."""
        name = self.find(name)
        return self._once(("words", name), lambda: Words.of(self.columns[name]))

    def _once(self, key: object, read: Callable[[], Any]) -> Any:
        if (found := self._read.get(key)) is None:
            found = read()
            if len(self) * len(self.columns) <= _MOST_KEPT:
                self._read[key] = found
        return found

    def numbers(self, name: str, advice: str = "") -> np.ndarray:
        """Return a column as finite numbers, with NaN for a gap. Anything else is an error."""
        values, strays = self.parse(name)
        if len(strays):
            problem = f"{quoted(self.cell(name, strays[0]))} is not a plain number."
            raise self.fault(name, strays[0], f"{problem} Correct it{advice}.")
        for row in (np.abs(values) > LARGEST).nonzero()[0].tolist():
            problem = f"{quoted(self.cell(name, row))} is infinite or beyond ±{LARGEST:g}."
            raise self.fault(name, row, f"{problem} Correct it, or leave the cell empty.")
        return values

    def signal(self, name: str) -> np.ndarray:
        """Return a column as `numbers` does, but whole numbers as compactly as they are kept."""
        column = self.columns[self.find(name)]
        whole = not isinstance(column, np.ndarray) and column.dtype.is_integer()
        return np.asarray(column) if whole else self.numbers(name)

    def doubt_thousands(self, name: str, row: int) -> UserError:
        """Return the error for a number such as 3.500, which can be read in two ways."""
        problem = (
            "may be a fraction or thousands. Write numbers without thousands separators, and "
            "give a fraction one more 0 at its end."
        )
        return self.fault(name, row, f"{quoted(self.cell(name, row))} {problem}")

    def parse(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Return a column as numbers or NaN, and the rows that hold neither number nor gap."""
        values, strays = self._once(("numbers", self.find(name)), lambda: self._parse(name))
        return values.copy(), strays

    def _parse(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        column = self.columns[self.find(name)]
        mark = "," if self.marks == {","} else "."
        values, rows = plain_numbers(column, mark)
        if not self.marks and values.max(initial=0) < 1000 and (values > np.floor(values)).any():
            texts = (words := self.words(name)).texts
            dotted = [text for text in texts if "." in text]
            padded = any(text.endswith("0") for text in dotted)  # 1.200 beside 950, not 950.000
            if padded and len(dotted) < len(texts) and all(map(cells.THOUSANDS.fullmatch, dotted)):
                raise self.doubt_thousands(name, words.first_row(dotted[0]))
        if not len(rows) and len(self.marks) < 2:
            return values, rows
        words = Words.of(column[rows]) if len(rows) < len(self) else self.words(name)
        unusual = any(cells.any_number(text) is not None for text in words.texts)
        if unusual or (len(self.marks) == 2 and (values > np.floor(values)).any()):
            # The quick reading may have taken a thousands separator for a decimal mark.
            rows, words = np.arange(len(self)), self.words(name)
            mark = self._decimal_mark(name, words)
        parsed = [cells.number(text, mark) for text in words.texts]
        values[rows] = np.array(parsed, dtype=np.float64)[words.codes]
        is_stray = [
            value is None and text.casefold() not in cells.NUMBER_GAPS
            for value, text in zip(parsed, words.texts, strict=True)
        ]
        return values, rows[np.array(is_stray, dtype=bool)[words.codes]]

    def _decimal_mark(self, name: str, words: Words) -> str:
        """Take the mark that the column proves or, failing that, the rest of the file."""
        proved = cells.decimal_marks(words.texts)
        if len(marks := proved or self.marks) == 1:
            return min(marks)
        for text in words.texts:
            if cells.number(text, ".") != cells.number(text, ",") and (
                "," in text or (self.marks and not proved)
            ):
                if not proved:
                    raise self.doubt_thousands(name, words.first_row(text))
                problem = "has a decimal comma, but other cells have a decimal point."
                raise self.fault(
                    name, words.first_row(text), f"{quoted(text)} {problem} Use one of them."
                )
        return "."
