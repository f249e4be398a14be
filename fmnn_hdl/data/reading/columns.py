"""A column's cells as text or as numbers. Files give Polars series, and programs NumPy arrays."""

from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from fmnn_hdl.data.reading.cells import unguarded

if TYPE_CHECKING:
    import polars as pl

Column: TypeAlias = "pl.Series | np.ndarray"


class Words(NamedTuple):
    """A column as its distinct texts, in order of first use, and each row's index among them."""

    texts: list[str]
    codes: np.ndarray

    @classmethod
    def of(cls, column: Column) -> "Words":
        repeats: int | np.ndarray = 1
        if not isinstance(column, np.ndarray):
            lengths, runs = column.rle().struct.unnest()  # a stream's labels come in long runs
            cells, repeats = runs.cast(str).to_list(), lengths.to_numpy()
        elif column.dtype == object:  # in which True and 1 would be one key
            cells = [x if type(x) is str else _text(x) for x in column.tolist()]
        else:
            cells = (column.astype(str) if column.dtype.kind in "SM" else column).tolist()
        texts: dict[str, int] = {}
        code = {x: texts.setdefault(_text(x), len(texts)) for x in dict.fromkeys(cells)}
        codes = np.fromiter(map(code.__getitem__, cells), np.int32, len(cells))
        return cls(list(texts), np.repeat(codes, repeats))

    def first_row(self, text: str) -> int:
        return int(np.argmax(self.codes == self.texts.index(text)))


def _text(cell: object) -> str:
    if isinstance(cell, float | np.floating):
        return "" if cell != cell else str(cell + 0).removesuffix(".0")
    return "" if cell is None else unguarded(str(cell).strip())


def plain_numbers(column: Column, mark: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the values that need no closer look, and the rows of all the others."""
    if isinstance(column, np.ndarray):
        if column.dtype.kind in "biuf":
            return column.astype(np.float64), np.arange(0)
        return np.full(len(column), np.nan), np.arange(len(column))
    if column.dtype.is_numeric():
        return column.cast(float).to_numpy(writable=True), np.arange(0)
    cells = column.cast(str)
    if mark == ",":
        cells = cells.str.replace(".", "_", literal=True).str.replace(",", ".", literal=True)
    values = cells.cast(float, strict=False)
    if values.null_count() > cells.null_count():
        values = cells.str.strip_chars().cast(float, strict=False)
    array = values.to_numpy(writable=True)
    return array, np.flatnonzero(np.isnan(array))
