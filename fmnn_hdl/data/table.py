"""Reading files and folders as one table, and writing CSV."""

import csv
import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fmnn_hdl.data.reading.cells import runs_as_formula
from fmnn_hdl.data.reading.table import LARGEST, Rows, Table
from fmnn_hdl.data.reading.text_file import MAX_CELLS, check_limit
from fmnn_hdl.errors import UserError

__all__ = ["LARGEST", "Rows", "Table", "read_table", "write_csv"]


def read_table(
    *paths: str | os.PathLike[str],
    header: bool = True,
    encoding: str = "UTF-8",
    sample_rate: float | None = None,
) -> Table:
    """Read files, or folders of them, that have the same columns as one table.

    Parameters
    ----------
    header
        If false, the columns of CSV files are named c1, c2, ...
    encoding
        The name of the text's encoding, as `open` takes it.
    sample_rate
        Rows in a second, for files that do not say it.
    """
    # These load Polars. Estimators work on arrays, and need not wait for it.
    from fmnn_hdl.data.reading.formats import joined, read_file
    from fmnn_hdl.data.reading.paths import data_files

    if sample_rate is not None and not 0 < sample_rate < 1e12:
        raise UserError(f"The sample rate must be above 0 Hz and finite, not {sample_rate}.")
    tables, cells = [], 0
    for path in data_files(paths):
        tables.append(table := read_file(path, header=header, encoding=encoding))
        cells += len(table) * len(table.names)
        check_limit(path, cells, MAX_CELLS, "cells, counting any files before it")
    if not tables:
        raise UserError("Name at least one file or folder to read.")
    return replace(tables[0] if len(tables) == 1 else joined(tables), given_rate=sample_rate)


def write_csv(columns: Mapping[str, Sequence[Any] | np.ndarray], *, header: bool = True) -> str:
    """Return CSV text. What a spreadsheet would run as a formula gets a leading apostrophe."""

    def guarded(column: Sequence[Any] | np.ndarray) -> list[str]:
        texts = list(map(str, column))
        formulas = {text for text in set(texts) if runs_as_formula(text)}
        return ["'" + text if text in formulas else text for text in texts]

    names, body = guarded(list(columns)), [guarded(column) for column in columns.values()]
    # Some spreadsheets split at a semicolon or a tab, and a formula could follow one.
    splits = any(mark in "".join(texts) for texts in (names, *body) for mark in ";\t|\r")
    output = io.StringIO()
    quoting: Any = csv.QUOTE_ALL if splits else csv.QUOTE_MINIMAL
    writer = csv.writer(output, lineterminator="\n", quoting=quoting)
    writer.writerows([names] if header else [])
    writer.writerows(zip(*body, strict=True))
    return output.getvalue()
