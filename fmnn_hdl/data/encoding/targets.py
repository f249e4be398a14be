"""What a network predicts: a target's classes, or the range of it that the outputs span."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from fmnn_hdl.data.encoding.categories import positions, tally
from fmnn_hdl.data.encoding.column_types import ColumnType, case_notes, meant_as_numbers
from fmnn_hdl.data.encoding.scaling import SENTINEL_DISTANCE, find_sentinels
from fmnn_hdl.data.reading.cells import WORD_GAPS, listed, natural_order, quoted
from fmnn_hdl.data.table import Table
from fmnn_hdl.errors import UserError

Range = tuple[float, float]

MAX_CLASSES = 256
MAX_NUMBERED_CLASSES = 20
NO_LABEL = ("", "?")
JUMP = 10
"""Outliers lie past an empty stretch this many times as wide as the values before it."""
NINES = [
    sign * (10**digits - last) for sign in (-1, 1) for digits in range(1, 10) for last in (1, 0.1)
]
"""Codes for a missing target. Any other repeated value, such as 0 or a cap, may be a true one."""


def read_targets(
    table: Table, names: Sequence[str], task: str | None, reserve: Sequence[str] | None
) -> tuple[ColumnType, np.ndarray]:
    """Return the first target's type, and class numbers [rows] or values [rows, targets]."""
    target = target_type(table, names[0], "regress" if names[1:] else task, reserve)
    if target.categories:
        texts, codes = table.words(names[0])
        return target, positions(texts, target.categories)[codes]
    if reserve:
        raise UserError("--reserve names classes, but this target is regressed.")
    for name in names:
        values, strays = table.parse(name)
        # Numbers with a few faults get an error about the cell instead.
        if len(strays) and not meant_as_numbers(table.words(name).texts, values, strays):
            raise UserError(
                f"{table.source}: column {quoted(name)} is text, such as "
                f"{quoted(table.cell(name, strays[0]))}, so it can only be classified, and alone. "
                "Make it the only target, without --task regress."
            )
    return target, np.column_stack([target_numbers(table, name) for name in names])


def target_type(
    table: Table, name: str, task: str | None, reserve: Sequence[str] | None
) -> ColumnType:
    """Return a target's labels as categories, or none if it is to be regressed."""
    if task == "regress":
        return ColumnType()
    task = "classify" if name == table.path_column else task
    values, strays = table.parse(name)
    numbers = np.unique(values[~np.isnan(values)])
    measured = len(numbers) > MAX_NUMBERED_CLASSES or (numbers != np.rint(numbers)).any()
    # Values that hardly repeat are no classes, unless they number them, as 0 to 9 do.
    unrepeated = len(numbers) > max(2, 2 * len(table) / 3) and (np.diff(numbers) != 1).any()
    if not len(strays):
        table.numbers(name)  # which refuses an infinite one
        if task is None and (measured or unrepeated):
            return ColumnType()
    words, further = table.words(name), dict.fromkeys(reserve or ())
    counts = tally(words, NO_LABEL)
    if len(counts) == 1 and "" in words.texts and "?" not in words.texts:
        return ColumnType(("", *counts, *further), note="its empty cells are taken as a class")
    if task is None:
        if len(strays):
            many = measured or len(counts) > MAX_NUMBERED_CLASSES
            numeric = many and meant_as_numbers(counts, values, strays)
        else:  # Among labels such as 01, NA is one more label; among plain numbers it is a gap.
            numeric = len(numbers) > 1 and not any(re.match(r"0\d", label) for label in counts)
        if numeric:
            target_numbers(table, name, ", or take every cell as a label with --task classify")
    if gaps := [text for text in words.texts if text in NO_LABEL]:
        raise no_target(table, name, words.first_row(gaps[0]))
    place = f"{table.source}: column {quoted(name)} holds"
    if len(counts) == 1 and reserve is None:
        raise UserError(f"{place} only one class, {quoted(min(counts))}. Add rows of another.")
    reserved = [label for label in further if positions([label], [*counts]) < 0]
    if len(counts) + len(reserved) > MAX_CLASSES:
        raise UserError(
            f"{place} {len(counts):,} classes, and the limit is {MAX_CLASSES}. "
            "Merge some, or choose another target."
        )
    notes = case_notes(counts)
    if gaps := [label for label in counts if label.casefold() in WORD_GAPS]:
        notes.append(f"{listed(gaps)} is taken as a label, not as a gap")
    if len(table) >= 20 and (rare := [label for label, count in counts.items() if count == 1]):
        notes.append(f"only one row has the label {listed(rare)}, which may be a slip")
    if len(counts) == 1:
        notes.append("it has one class, so `predict` answers that class or 'anomaly'")
        reserved = reserved or ["not anomaly" if "anomaly" in counts else "anomaly"]
    return ColumnType(tuple(sorted([*counts, *reserved], key=natural_order)), note="; ".join(notes))


def target_numbers(table: Table, name: str, advice: str = "") -> np.ndarray:
    """Return a target column as numbers, with no gap."""
    values = table.numbers(name, advice)
    if (gaps := np.isnan(values)).any():
        raise no_target(table, name, int(gaps.argmax()), advice)
    return values


def no_target(table: Table, name: str, row: int, advice: str = "") -> UserError:
    """Return the error for a gap in a target."""
    text = table.cell(name, row)
    problem = f"the target is missing ({quoted(text)})" if text else "the target is missing"
    advice = advice if text not in NO_LABEL else ""
    return table.fault(name, row, f"{problem}. Fill it in or delete the row{advice}.")


def far_out(truth: np.ndarray, ranges: Sequence[Range]) -> np.ndarray:
    """Mark the values [rows, targets] that are outliers."""
    low, high = np.array(ranges).T
    widths = np.where(np.isin(truth, NINES), SENTINEL_DISTANCE, JUMP / 2)
    return (np.maximum(low - truth, truth - high) > widths * (high - low)) & (high > low)


def outlier_notes(
    table: Table, names: Sequence[str], truth: np.ndarray, ranges: Sequence[Range]
) -> Iterator[str]:
    for name, (low, high), far in zip(names, ranges, far_out(truth, ranges).T, strict=True):
        for first in np.flatnonzero(far)[:1].tolist():
            others = f" and {far.sum() - 1:,} more are" if far.sum() > 1 else " is"
            yield (
                f"Column {quoted(name)}: {quoted(table.cell(name, first))} on {table.place(first)}"
                f"{others} far outside the other values, {low:g} to {high:g}. Such rows are "
                "neither learned nor scored. Check for a slip."
            )


def fit_range(values: np.ndarray, columns: Iterable[np.ndarray] = ()) -> Range:
    """Return a target's lowest and highest value, less far outliers that no column explains."""
    ordered = np.sort(values)
    real = ordered[~np.isin(ordered, np.intersect1d(find_sentinels(ordered), NINES))]
    low, high = -_top(-real[::-1]), _top(real)
    far = (values < low) | (values > high)
    if far.sum() >= 3 and any(_lie_together(far, column) for column in columns):
        return float(ordered[0]), float(ordered[-1])
    return low, high


def _top(ordered: np.ndarray) -> float:
    """Return the highest value that is no outlier. A long tail has no such jump in it."""
    few = len(ordered) // 10
    tail = ordered[-1 - few :]
    widths = tail[:-1] - ordered[few]
    jumps = np.flatnonzero((widths > 0) & (np.diff(tail) > JUMP * widths))
    return float(tail[jumps[0] if len(jumps) else -1])


def _lie_together(marked: np.ndarray, column: np.ndarray) -> bool:
    """True if, in the order of `column`, most marked rows are followed by another."""
    shuffled = np.random.default_rng(0).permutation(len(column))  # ties must not keep their order
    in_order = marked[shuffled[np.argsort(column[shuffled], kind="stable")]]
    return bool(np.count_nonzero(in_order[1:] & in_order[:-1]) > marked.sum() / 2)
