"""The layout of a CSV file, from its first lines: the separator, the header and the units."""

import re
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from fmnn_hdl.data.reading.cells import NUMBER_GAPS, WORD_GAPS, any_number
from fmnn_hdl.errors import UserError

SEPARATORS = "\t;,|"
BLANKS = " "  # as a separator, any run of spaces and tabs
HEAD_LINES = 60
_UNIT = re.compile(r"-|(?:1/)?\D*(?:[^\W\d]|[%‰°$€£¥]).*")
_QUOTED_CELL = re.compile(rf'(?<![^{SEPARATORS} \n])"(?:[^"]++|"")*+"')


class Layout(NamedTuple):
    """Where a table stands in its file. A column with no name or no unit has "" for it."""

    names: list[str]
    units: list[str]
    header_line: int
    first_line: int  # the first that can be a row
    fewest_cells: int  # a row may leave out the columns after these
    repeats: bool = False  # whether a later line that equals the header is no row


def head(lines: list[str]) -> list[tuple[int, str]]:
    """The lines that decide the layout, with their indices."""
    filled = (each for each in enumerate(lines) if each[1].strip(SEPARATORS + " "))
    return list(islice(filled, HEAD_LINES))


def find_separator(top: list[str]) -> str:
    """Choose the separator that splits the most lines into the same number of cells."""
    first, *rest = [line.strip(" ").casefold() for line in top] or [""]
    if not set(first) & set(SEPARATORS) and all(
        line in NUMBER_GAPS or any_number(line) is not None for line in rest
    ):
        return "\t"  # One column, in which a comma is part of a number.
    lines = _QUOTED_CELL.sub("x", "\n".join(top)).split("\n")
    lines = [line.removesuffix(";") if line.count(";") == 1 else line for line in lines]

    def agreement(widths: list[int]) -> tuple[int, int]:
        found = Counter(width for width in widths if width > 1)
        return max(((count, width) for width, count in found.items()), default=(0, 0))

    votes = {mark: agreement([line.count(mark) + 1 for line in lines]) for mark in SEPARATORS}
    best = max(votes, key=lambda mark: votes[mark][0])
    words = [line.split() for line in lines if not re.search(r"[;,|] |[;|]", line)]
    count, width = agreement(list(map(len, words)))
    has_numbers = any(any_number(word) is not None for line in words for word in line)
    better = count > max(votes[best][0], len(lines) / 2) and width >= votes[best][1]
    return BLANKS if better and (has_numbers or width > 2) else best


def find_layout(path: Path, rows: dict[int, list[str]], *, header: bool) -> Layout:
    """`rows` holds the cells of the first lines that have any, by line number."""
    if not rows:
        raise UserError(f"{path} is empty. It needs a header that names the columns, then rows.")
    top = _top_line(rows, header)
    names, below = rows[top], {line: row for line, row in rows.items() if line > top}
    if not header:
        numbered = [f"c{number}" for number in range(1, len(names) + 1)]
        has_them = [name.casefold() for name in names] == numbered
        return Layout(numbered, [""] * len(names), top, top + has_them, _span(names))
    if _is_data(names, list(below.values())):
        raise UserError(
            f"{path}, line {top}: these are values, not column names. Add a header, or give "
            "--no-header, which names the columns c1, c2, ..."
        )
    if _has_row_names(names, list(below.values())):
        names = ["", *names]
    units, first, fewest = [""] * len(names), top + 1, _span(names)
    for line in list(below)[:3]:
        row = below.pop(line)
        if not _is_units(row, list(below.values())):
            break
        units = [f"{old} {new}".strip() for old, new in zip(units, row + units, strict=False)]
        # An oscilloscope puts its settings in columns that have no rows.
        first, fewest = line + 1, min(fewest, max(map(_span, below.values())))
    # A header of numbers, or a short one above words, could be a true row.
    numeric = any(_holds_numbers(_column([*below.values()], n)) for n in range(min(len(names), 2)))
    repeats = any_number(names[0]) is None and (len(names) > 2 or numeric)
    return Layout(names, units, top, first, fewest, repeats)


def _span(row: list[str]) -> int:
    """The cells up to the last one that is not empty."""
    return max((number for number, cell in enumerate(row, 1) if cell), default=0)


def _has_number(row: list[str]) -> bool:
    return any(any_number(cell) is not None for cell in row)


def _column(rows: list[list[str]], index: int) -> list[str]:
    return [row[index] for row in rows if index < len(row)]


def _holds_numbers(column: list[str]) -> bool:
    filled = [cell for cell in column if cell.casefold() not in NUMBER_GAPS]
    return 2 * sum(any_number(cell) is not None for cell in filled) > len(filled)


def _top_line(rows: dict[int, list[str]], header: bool) -> int:
    """Skip titles, messages and cut rows: lines at the top that are not as wide as the table."""
    lines, cells = list(rows), list(rows.values())
    width = sorted(map(_span, cells))[(3 * len(cells) - 1) // 4]
    starts = (
        number
        for number, (row, after) in enumerate(zip(cells, [*cells[1:], cells[-1]], strict=True))
        if _span(row) >= width and (len(after) >= width or _has_number(after) or len(cells) < 8)
    )
    full = next(starts, 0)
    # A full line with a number in it may be data, under a header that leaves a column unnamed.
    if full and _has_number(cells[full]) and 2 * _span(cells[full - 1]) > width:
        return lines[full - 1 if header or len(cells[full - 1]) >= width else full]
    return lines[full]


def _is_data(top: list[str], rows: list[list[str]]) -> bool:
    """Tell a row of values from a header, which may name columns 0, 1, 2 or by year."""
    numbers = [cell for cell in top if any_number(cell) is not None]
    if len(numbers) == len(top):
        return top != [str(index) for index in range(len(top))]
    rows = [row for row in rows if row != top]
    words = [
        (cell, _column(rows, index))
        for index, cell in enumerate(top)
        if cell.casefold() not in NUMBER_GAPS and any_number(cell) is None
    ]
    if any(_holds_numbers(column) for _, column in words):
        return False  # A word above numbers is a name.
    repeated = sum(word in column for word, column in words)
    if numbers:
        return bool(repeated) or not all(cell.lstrip("+-").isdigit() for cell in numbers)
    return 2 * repeated > len(words) > 1


def _has_row_names(names: list[str], rows: list[list[str]]) -> bool:
    """R writes no name above the first column, which holds a different name for each row."""
    first = _column(rows, 0)
    if len(set(first)) < max(len(first), 2) or any(len(row) != len(names) + 1 for row in rows):
        return False
    counting = all(map(str.isdecimal, first)) and first == sorted(first, key=int)
    return any(row[-1] for row in rows) and (counting or not _has_number(first))


def _is_units(row: list[str], below: list[list[str]]) -> bool:
    """True if `row` has only words above the numbers, and nothing that later rows repeat."""
    cells = [
        (cell, _column(below, index))
        for index, cell in enumerate(row)
        if cell.casefold() not in WORD_GAPS
    ]
    above_numbers = [cell for cell, column in cells if _holds_numbers(column)]
    return (
        bool(above_numbers)
        and all(_UNIT.fullmatch(cell) and any_number(cell) is None for cell in above_numbers)
        and not any(cell in column for cell, column in cells if not _holds_numbers(column))
        and not (len(row) == 1 and row[0].casefold() in NUMBER_GAPS)
    )
