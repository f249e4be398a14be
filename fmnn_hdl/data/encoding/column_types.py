"""What kind of thing each column of a table holds, and whether a network should learn from it."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from fmnn_hdl.data.encoding import clocks
from fmnn_hdl.data.encoding.categories import tally
from fmnn_hdl.data.encoding.clocks import is_date, name_words, restarts, rises
from fmnn_hdl.data.reading import cells
from fmnn_hdl.data.reading.cells import listed, natural_order, quoted
from fmnn_hdl.data.table import Table
from fmnn_hdl.errors import UserError

MAX_CATEGORIES = 32
FEWEST_GROUPS = 4
FEW = 8
"""Up to this many distinct texts such as 1st or 4G are categories, not numbers with a unit."""

IDENTIFIER_NAME = re.compile(
    r" id$|(^| )(uid|uuid|guid)$|^id |^unnamed 0$|^(row ?names?|row ?num(ber)?)$"
    r"|^(row|serial|record|case|sample|order|account|customer|patient|invoice|phone|s|sr)"
    r"( code)? (no|nr|num|number)$"
)
GROUP_NAME = re.compile(
    r"(subject|patient|participant|person|user|speaker|wearer|recording|take)( (name|no|number))?"
)
RUN_NAME = re.compile(
    r"(^| )(rec|rep|repetition|run|trial|session|capture|clip|window|segment|sample|file|id)\b"
)
KEY_NAMES = ("id", "index", "idx", "key")
"""Names that mark an identifier unless the values recur unevenly all over it, as readings do."""
COUNTER_NAME = re.compile(
    r"(^| )(row|index|idx|no|nr|num|seq|sequence|unnamed( \d+)?)$"
    r"|^(id|rowid|sno|number|line|record|serial)?$"
)
"""Names that mark an identifier only if the column counts the rows. "#" has no words."""
IDENTIFIER = "taken for an identifier (--keep overrides this)"
DATE = "taken for a date or a time (--keep overrides this)"
CLOCK = "taken for a clock, since it rises from row to row (--keep overrides this)"
CONSTANT = "the same in every row"
SORTED = "rises, so it may be an input that was swept or sorted by, or only a clock"
COUNTS = "counts the rows, so it may be an input that was swept or only a row number"


class ColumnType(NamedTuple):
    """A column's categories (none for numbers), or the reason to leave it out."""

    categories: tuple[str, ...] = ()
    others: bool = False  # whether it has more categories than these
    left_out: str = ""
    counts_rows: bool = False  # as 1, 2, 3, ... do, which may be row numbers or a swept input
    rises: bool = False
    note: str = ""


def notes_on(types: dict[str, ColumnType]) -> tuple[str, ...]:
    """Return what the user should know of these columns, one sentence each."""
    notes = [f"Column {quoted(n)}: {found.note}." for n, found in types.items() if found.note]
    for reason in sorted({found.left_out for found in types.values()} - {""}):
        names = [name for name, found in types.items() if found.left_out == reason]
        notes.append(f"Left out {listed(names)}: {reason}.")
    return tuple(notes)


def names_groups(words: str) -> bool:
    """True of a name under which long runs of one value are recordings, people or machines."""
    return bool(GROUP_NAME.match(words) or RUN_NAME.search(words) or IDENTIFIER_NAME.search(words))


def feature_types(
    table: Table,
    skipped: Collection[str],
    keep: Collection[str],
    categorical: Collection[str],
    truth: np.ndarray | None,
) -> dict[str, ColumnType]:
    """Decide how to read each column.

    `keep` and `categorical` are the columns that those options name. `truth` holds the class
    numbers or the regressed values, unless the rows are samples in time.
    """
    keep, categorical = set(map(table.find, keep)), set(map(table.find, categorical))
    names = (name for name in table.names if name not in skipped)
    types = {x: _feature_type(table, x, x in keep, x in categorical) for x in names}
    used = [name for name, found in types.items() if not found.left_out]
    reasons, doubts = {}, {}
    classes = truth if truth is not None and truth.ndim == 1 else None
    for name in (name for name in used if types[name].rises or types[name].counts_rows):
        words, values = name_words(table, name), table.numbers(name)
        counts = types[name].counts_rows
        # Time that starts again and again is an input, as in a set of growth curves.
        swept = (classes is None and restarts(values)) or (counts and len(words) == 1)
        is_key = words in KEY_NAMES and clocks.rises_evenly(values)
        if is_key or (counts and COUNTER_NAME.search(words)):
            reasons[name] = IDENTIFIER
        elif not swept and clocks.is_clock(table, name):
            if truth is not None and clocks.may_be_duration(table, name, truth):
                doubts[name] = SORTED
            else:
                reasons[name] = CLOCK
        elif counts:
            doubts[name] = COUNTS
        elif classes is not None and clocks.tells_runs_apart(values, classes):
            doubts[name] = SORTED
    if len(reasons) == len(used):  # one of them must be the input
        reasons = {name: reasons[name] for name in used[:-1]}
    for name in doubts if len(used) - len(reasons) > 1 else ():
        raise UserError(
            f"{table.source}: column {quoted(name)} {doubts[name]}. Name it with --keep to learn "
            "from it, or with --ignore to leave it out."
        )
    return types | {name: ColumnType(left_out=reason) for name, reason in reasons.items()}


def repeated_identifier(table: Table, types: dict[str, ColumnType], classes: int) -> str | None:
    """The identifier with the most rows for each value, if it makes groups to hold out."""
    counts = {n: len(table.words(n).texts) for n, x in types.items() if x.left_out == IDENTIFIER}
    usable = (n for n in counts if max(FEWEST_GROUPS - 1, classes) < counts[n] < 0.9 * len(table))
    return min(usable, key=counts.__getitem__, default=None)


def _feature_type(table: Table, name: str, keep: bool, categorical: bool) -> ColumnType:
    if categorical:
        return _categories(tally(table.words(name), cells.WORD_GAPS), len(table), keep=True)
    advice = ", leave the column out with --ignore, or read it as categories with --categorical"
    (values, strays), words = table.parse(name), "" if keep else name_words(table, name)
    if GROUP_NAME.fullmatch(words) and len(table.words(name).texts) > FEWEST_GROUPS:
        return ColumnType(left_out=IDENTIFIER)
    if not len(strays):
        values = table.numbers(name)  # which refuses an infinite one
        return ColumnType() if keep else _number_type(words, values[~np.isnan(values)])

    counts = tally(table.words(name), cells.WORD_GAPS)
    if not keep:
        if _mostly(counts, cells.DATE.match):
            return ColumnType(left_out=DATE)
        if IDENTIFIER_NAME.search(words) or words in KEY_NAMES[:-1]:
            return ColumnType(left_out=IDENTIFIER)
    if meant_as_numbers(counts, values, strays):
        table.numbers(name, advice)  # which names the first fault
    return _categories(counts, len(table), keep=keep)


def _mostly(texts: Collection[str], test: Callable[[str], object]) -> bool:
    return 2 * sum(bool(test(text)) for text in texts) > len(texts)


def meant_as_numbers(texts: Collection[str], values: np.ndarray, strays: np.ndarray) -> bool:
    """Tell a number column with faults in it from a text column."""
    mostly_plain = bool(np.count_nonzero(~np.isnan(values)) >= len(strays))
    return mostly_plain or (len(texts) > FEW and _mostly(texts, cells.QUANTITY.fullmatch))


def _number_type(words: str, values: np.ndarray) -> ColumnType:
    if not len(values):
        return ColumnType(left_out="empty")
    low, high, count = values.min(), values.max(), len(values)
    if low == high:
        return ColumnType(left_out=CONSTANT)
    if is_date(words, values):
        return ColumnType(left_out=DATE)
    plain = ColumnType(rises=rises(values))
    if (values != np.rint(values)).any():
        return plain
    if IDENTIFIER_NAME.search(words):
        return ColumnType(left_out=IDENTIFIER)
    if words in KEY_NAMES:
        counts = np.unique_counts(values).counts
        in_runs = np.count_nonzero(np.diff(values)) < 1.1 * len(counts)
        if in_runs or (words == "id" and low >= 0 and clocks.are_even(counts)):
            return ColumnType(left_out=IDENTIFIER)
    if count < 5 or high - low < count - 1 or len(np.unique(values)) < count:
        return plain
    steps = np.diff(values)
    # Measurements packed this densely would repeat a value.
    if (steps == 1).all() or (count >= 20 and high - low < 2 * count):
        note = "it looks like a row number, but there is nothing else to learn from"
        return plain._replace(counts_rows=True, note=note)
    if count >= 20 and ((steps > 0).all() or (low >= 10_000 and high < 10 * low)):
        return plain._replace(
            note="no value repeats; if it is an identifier or a date, use --ignore"
        )
    return plain


def _categories(counts: dict[str, int], rows: int, *, keep: bool) -> ColumnType:
    filled = sum(counts.values())
    if len(counts) == 1 and filled < rows:
        return ColumnType(("", *counts))
    if not keep:
        if len(counts) == 1:
            return ColumnType(left_out=CONSTANT)
        if len(counts) == filled > 4 or len(counts) > max(MAX_CATEGORIES, filled / 2):
            return ColumnType(left_out=IDENTIFIER)
    categories = tuple(sorted(list(counts)[:MAX_CATEGORIES], key=natural_order))
    notes = case_notes(categories)
    if others := len(counts) > MAX_CATEGORIES:
        notes.append(
            f"only the {MAX_CATEGORIES} commonest of {len(counts):,} categories are inputs"
        )
    if not keep and _mostly(counts, cells.QUANTITY.fullmatch):
        notes.append(f"{listed(categories)} are read as categories, not as numbers")
    return ColumnType(categories, others, note="; ".join(notes))


def case_notes(texts: Collection[str]) -> list[str]:
    spellings = Counter(map(cells.fold, texts))
    twins = sorted(text for text in texts if spellings[cells.fold(text)] > 1)
    return [f"{listed(twins)} differ only in letter case, and are kept apart"] if twins else []
