"""From a CSV file's text to its columns. Polars splits the cells."""

import re
from functools import partial
from itertools import repeat
from pathlib import Path

import numpy as np
import polars as pl

from fmnn_hdl.data.reading.cells import decimal_marks, quoted, unguarded
from fmnn_hdl.data.reading.columns import Words
from fmnn_hdl.data.reading.layout import BLANKS, Layout, find_layout, find_separator, head
from fmnn_hdl.data.reading.serial_text import as_csv, row_lines
from fmnn_hdl.data.reading.table import Table
from fmnn_hdl.data.reading.text_file import MAX_CELLS, MAX_COLUMNS, MAX_ROWS, check_limit, read_text
from fmnn_hdl.errors import UserError

TOTALS = ("total", "totals", "grand total")
_BATCH_CELLS = 4_000_000
# Within a quoted cell these control characters stand in, so that every row is one plain line.
_SEPARATOR, _LINE_END, _QUOTE = "\x1f", "\x1e", "\x1d"
_MONITOR_TIME = re.compile(r"^\d\d:\d\d:\d\d\.\d{3} -> ", re.MULTILINE)


def read_csv(path: Path, *, header: bool, encoding: str) -> Table:
    """Read the table in a file, whatever stands around it."""
    text = read_text(path, encoding)
    if _MONITOR_TIME.match(text):  # Arduino's serial monitor stamps every line.
        text = _MONITOR_TIME.sub("", text)
    top = [line for _, line in head(text[:3_000_000].split("\n"))]
    strays: tuple[str, ...] = ()
    if named := row_lines(top):
        by_line, strays = as_csv(text, named)
        text, header = "\n".join(by_line.values()), True
    separator = "," if named else find_separator(top)
    if separator != ";" and 2 * sum(line.endswith(";") for line in top) > len(top):
        text = re.sub(r"(?m);$", "", text)  # it ends the row
    last_line = text.rstrip().count("\n") + 1  # which may hold only "", an empty cell
    has_quotes, text = '"' in text, _unquoted(path, text, separator)
    if separator == BLANKS:
        text = re.sub(r"[ \t]+", BLANKS, re.sub(r"(?m)^[ \t]+|[ \t]+$", "", text))
    lines = text.split("\n")
    del text
    numbers = np.array([*by_line]) if named else np.arange(1, len(lines) + 1)
    if has_quotes:
        numbers[1:] += np.cumsum(_counts(lines, _LINE_END))[:-1]

    firsts = {}
    for index, line in head(lines):
        check_limit(path, line.count(separator), MAX_COLUMNS, "columns")
        firsts[int(numbers[index])] = [cell.strip() for cell in line.split(separator)]
    layout = find_layout(path, firsts, header=header)
    check_limit(path, len(layout.names), MAX_COLUMNS, "columns")
    check_limit(path, len(layout.names) * (len(lines) - 2), MAX_CELLS, "cells")
    below = [row for line, row in firsts.items() if line >= layout.first_line]
    # Semicolons hint at a decimal comma, so that 1.234 is in doubt.
    marks = decimal_marks({cell for row in below for cell in row[:200]})
    marks = marks or set(".," if separator == ";" else "")

    rows, empty, recordings, notes = _rows(path, lines, numbers, last_line, layout, separator)
    notes += strays
    if any(layout.units):
        notes += (f"Line {layout.first_line - 1} is taken for the columns' units.",)
    frame = _frame([lines[row] for row in rows.tolist()], separator, layout, below)
    columns, units, typed = {}, {}, {_SEPARATOR: separator, _LINE_END: "\n", _QUOTE: '"'}
    for position, (name, cells) in enumerate(zip(layout.names, frame, strict=True)):
        if has_quotes and not cells.dtype.is_integer():
            cells = cells.str.replace_many(typed)
        if (not name or position >= layout.fewest_cells) and Words.of(cells).texts == [""]:
            continue
        name = unguarded(name.translate(str.maketrans(typed)).strip())
        if (name := name or f"Unnamed: {position}") in columns:  # as pandas names it
            raise UserError(f"{path} has two columns named {quoted(name)}. Rename one.")
        columns[name], units[name] = cells, layout.units[position]
    last = lines[rows[-1]].split(separator)[0].strip()
    if last.casefold().rstrip(":") in TOTALS and np.bincount(Words.of(frame[:, 0]).codes)[-1] == 1:
        place = f"{path}, line {numbers[rows[-1]]}"
        raise UserError(f"{place}: {quoted(last)} is not a sample. Delete the row.")
    return Table.of(
        path,
        columns,
        numbers[rows],
        recordings=recordings,
        marks=frozenset(marks),
        units=units,
        empty_lines=tuple(numbers[empty].tolist()),
        has_header=header,
        notes=notes,
    )


def _counts(lines: list[str], character: str) -> np.ndarray:
    return np.fromiter(map(str.count, lines, repeat(character)), np.intp, len(lines))


def _unquoted(path: Path, text: str, separator: str) -> str:
    """Take the quotes off cells. Polars would trip on `a, "b"` and on a bare `5" disk`."""
    if '"' not in text:
        return text
    opening = rf'(?<![^{separator}\n]) *"'
    parts = re.split(rf'{opening}((?:[^"]++|"")*+)"', text)
    inside = "\0".join(parts[1::2]).replace('""', _QUOTE).replace("\n", _LINE_END)
    parts[1::2] = inside.replace(separator, _SEPARATOR).split("\0")[: len(parts) // 2]
    text = "".join(parts)
    if stray := re.search(opening, text):
        line = 1 + sum(text.count(end, 0, stray.start()) for end in ("\n", _LINE_END))
        raise UserError(f'{path}, line {line}: a quote (") is never closed.')
    return text


def _rows(
    path: Path,
    lines: list[str],
    numbers: np.ndarray,
    last_line: int,
    layout: Layout,
    separator: str,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, tuple[str, ...]]:
    """Pick the lines that are rows, and give each one cell a column.

    Returns their indices, those of the rows with no values, their recordings, and any note.
    """
    width, notes = len(layout.names), []
    start = int(np.searchsorted(numbers, layout.first_line))
    cells = _counts(lines, separator) + 1
    stripped = map(str.strip, lines, repeat(separator + " \t"))
    filled = np.fromiter(map(bool, stripped), bool, len(lines))
    in_table = np.arange(len(lines)) >= start
    if layout.repeats:  # as joined files do
        heading = set(lines[int(np.searchsorted(numbers, layout.header_line)) : start]) - {""}
        in_table &= ~np.fromiter(map(heading.__contains__, lines), bool, len(lines))
    rows = np.flatnonzero(filled & in_table)
    if not len(rows):
        raise UserError(f"{path} has a header on line {layout.header_line}, but no rows below it.")
    check_limit(path, len(rows), MAX_ROWS, "rows")
    # A blank line is no row, unless one cell is all that a row has.
    empty = in_table & ~filled & ((cells > 1) | (width == 1) & (numbers <= last_line))

    if filled[-1] and len(rows) > 1 and cells[-1] < layout.fewest_cells <= cells[rows[-2]]:
        notes.append(f"{path}, line {numbers[-1]}: the last line is cut short, and is left out.")
        rows, empty[-1] = rows[:-1], True
    for index in rows[cells[rows] != width].tolist():
        row = lines[index].split(separator)
        if separator == "\t" and len(aligned := list(filter(str.strip, row))) == width:
            row = aligned
        if len(row) < layout.fewest_cells or "".join(row[width:]).strip():
            raise UserError(
                f"{path}, line {numbers[index]}: {len(row)} cell{'s' * (len(row) > 1)} in "
                f"{quoted(lines[index])}, but the table has {width} columns. Delete the line if "
                "it is no row. Otherwise give it one cell a column, with quotes around any that "
                "holds the separator."
            )
        lines[index] = separator.join((row + [""] * width)[:width])
    blanks_before = np.cumsum(~filled & (cells == 1))[rows]  # a row of empty cells is only a gap
    recordings = np.cumsum(np.diff(blanks_before, prepend=blanks_before[0]) > 0)
    return rows, np.flatnonzero(empty), recordings, tuple(notes)


def _frame(
    rows: list[str], separator: str, layout: Layout, firsts: list[list[str]]
) -> pl.DataFrame:
    """Cells stay text, but plain whole numbers are kept as such, in far less memory."""
    width, batches = len(layout.names), []
    as_text = dict.fromkeys(map(str, range(width)), pl.String)
    compact = as_text | {
        str(index): pl.Int32
        for index in range(width)
        if all(row[index].lstrip("-").isdecimal() for row in firsts if index < len(row))
    }
    step = max(_BATCH_CELLS // width, 1)
    for start in range(0, len(rows), step):
        text = "\n".join([separator.join(as_text), *rows[start : start + step], ""])
        padded = pl.Series([text]).str.contains(rf"[{separator}\n ](\+|0[0-9]|-0[^.,])").item()
        read = partial(pl.read_csv, text.encode(), separator=separator, quote_char=None)
        try:
            batch = read(schema=as_text if padded else compact)
        except pl.exceptions.ComputeError:
            batch = read(schema=as_text)
        batches.append(pl.DataFrame([column.shrink_dtype() for column in batch]))
    return pl.concat(batches, how="vertical_relaxed", rechunk=False)
