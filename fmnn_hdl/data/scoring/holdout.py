"""Which rows to hold out, so that their score is what fresh rows would get."""

from typing import NamedTuple

import numpy as np

from fmnn_hdl.data.encoding import Encoding
from fmnn_hdl.data.encoding.clocks import is_clock
from fmnn_hdl.data.encoding.frames.stream import FrameTable
from fmnn_hdl.data.reading.cells import quoted
from fmnn_hdl.data.scoring.near_copies import near_copies
from fmnn_hdl.data.table import Table
from fmnn_hdl.errors import UserError

SMALLEST_SPLIT = 20  # rows; a smaller table is scored on itself
HELD_OUT = 0.25
FEW_GROUPS = 100  # a quarter of fewer gives a score that is mostly luck
SMOOTH = 0.8  # the correlation of a column with its next row, from which it is a signal in time
ALIKE = 0.3  # the same, where each class comes in several long runs, as recordings do
FEWEST_VALUES = 12  # of a column that is taken for such a signal


class Holdout(NamedTuple):
    """Rows to learn and rows to score, and a sentence on how they were chosen, if not at random.

    Each of `further` is to be held out and scored in its turn.
    """

    learned: np.ndarray
    held: np.ndarray
    how: str = ""
    further: tuple[np.ndarray, ...] = ()


def hold_out(table: Table, encoding: Encoding, seed: int) -> Holdout:
    """Hold out a quarter of the rows, of which none is a near copy of a row that is learned."""
    truth, framed = encoding.truth(table), isinstance(table, FrameTable)
    group, classes = encoding.group, _classes(truth)
    units = {f"groups of {quoted(group)}": table.words(group).codes} if group else {}
    if framed or len(table.sources) >= 1 / HELD_OUT:
        units["recordings"] = table.recordings if framed else table.files
    for name, numbers in units.items():
        learned, held = split_rows(truth, seed, groups=numbers)
        if len(held) and (np.isin(classes, classes[held]).all() or (group and not framed)):
            how = f"The held-out {'frames' if framed else 'rows'} are whole {name}."
            whole = Holdout(learned, held, how)
            return whole if framed else _in_turn(whole, truth, numbers, seed)
        if group and not framed:
            raise UserError(
                f"{table.source}: no group of {quoted(group)} can be held out, since each is the "
                "only one of its class. Add groups, or score on another table with --test."
            )
    if isinstance(table, FrameTable):
        return _last_frames(table, truth)
    if len(table) < SMALLEST_SPLIT:
        return Holdout(np.arange(len(table)), np.arange(0))
    inputs = encoding.inputs(table)
    used = {*encoding.target_names, *(feature.column for feature in encoding.features)}
    has_clock = any(is_clock(table, name) for name in table.names if name not in used)
    sizes = [len(each.scales) for each in encoding.features] + [1] * len(encoding.differences)
    copies = near_copies(inputs, classes, sizes)
    if has_clock or _in_time_order(inputs, truth):
        held = last_rows(truth, table.files)
        held &= ~np.isin(copies, copies[~held])
        if held.sum() >= SMALLEST_SPLIT * HELD_OUT:
            how = "The rows are in time order, so the last ones were held out."
            return Holdout(np.flatnonzero(~held), np.flatnonzero(held), how)
    learned, held = split_rows(truth, seed, groups=copies)
    if (repeats := len(copies) - len(np.unique(copies))) <= len(copies) / 5:
        return Holdout(learned, held)
    how = f"{repeats:,} rows nearly repeat others, and stayed with them."
    return _in_turn(Holdout(learned, held, how), truth, copies, seed)


def _in_turn(first: Holdout, truth: np.ndarray, groups: np.ndarray, seed: int) -> Holdout:
    """With few groups, hold out the other quarters too, where every class is still learned."""
    if not len(first.held) or len(np.unique(groups)) >= FEW_GROUPS:
        return first
    rest, classes = first.learned, _classes(truth)
    quarters: list[np.ndarray] = []
    for share in (1 / 3, 1 / 2):
        kept, held = split_rows(truth[rest], seed, share, groups[rest])
        rest, quarters = rest[kept], [*quarters, rest[held]]
    quarters = [*filter(len, [*quarters, rest])]
    further = tuple(held for held in quarters if np.isin(classes, np.delete(classes, held)).all())
    how = f"{first.how} With so few, {1 + len(further)} sets were held out in turn."
    return first._replace(how=how, further=further) if further else first


def _classes(truth: np.ndarray) -> np.ndarray:
    return truth if truth.ndim == 1 else np.zeros(len(truth), np.intp)


def _last_frames(frames: FrameTable, truth: np.ndarray) -> Holdout:
    last = last_rows(truth, frames.recordings)
    learned, held = np.flatnonzero(~last), np.flatnonzero(last)
    # The first learned frame that does not end before a held one must also start after it.
    following = np.searchsorted(frames.ends[learned], frames.starts[held])
    apart = np.append(frames.starts[learned], np.inf)[following] > frames.ends[held]
    how = "Too few recordings to hold out whole, so the last frames were; new ones may score lower."
    return Holdout(learned, held[apart], how)


def split_rows(
    truth: np.ndarray, seed: int, share: float = HELD_OUT, groups: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Rows to learn and rows to hold out: that share of each class, and some but not all.

    `truth` is class numbers [rows] or values [rows, targets]. Rows with the same number in
    `groups` stay together. scikit-learn's `StratifiedGroupKFold` may hold out a class's only row,
    and loads for longer than a small table trains.
    """
    random, classes = np.random.default_rng(seed), _classes(truth)
    numbers = np.arange(len(truth)) if groups is None else groups
    _, first, groups, sizes = np.unique(numbers, True, True, True)
    mixed = np.mean(classes != classes[first][groups]) > 0.25
    strata = np.zeros(len(sizes), np.intp) if mixed else classes[first]
    order, taken = random.permutation(len(sizes)), np.zeros(len(sizes), bool)
    for own in (order[strata[order] == stratum] for stratum in np.unique(strata)):
        quota, middles = int(sizes[own].sum() * share + random.random()), np.cumsum(sizes[own])
        count = max(np.count_nonzero(middles - sizes[own] / 2 < quota), quota > 0)
        taken[own[: min(count, len(own) - 1)]] = True
    for lost in np.setdiff1d(classes, classes[~taken[groups]]):
        taken[groups[np.argmax(classes == lost)]] = False
    for unscored in np.setdiff1d(classes, classes[taken[groups]]):
        for spare in np.unique(groups[classes == unscored]):
            if np.isin(classes, classes[~taken[groups] & (groups != spare)]).all():
                taken[spare] = True
                break
    return np.flatnonzero(~taken[groups]), np.flatnonzero(taken[groups])


def last_rows(truth: np.ndarray, recordings: np.ndarray) -> np.ndarray:
    """Mark each class's last quarter: in whole runs of a label and a recording, if it can."""
    classes, held = _classes(truth), np.zeros(len(truth), bool)
    runs = np.cumsum(np.diff([classes, recordings], prepend=-1).any(axis=0))
    for number in np.unique(classes):
        rows = np.flatnonzero(classes == number)
        cut, starts = round(len(rows) * (1 - HELD_OUT)), np.flatnonzero(np.diff(runs[rows])) + 1
        if len(starts := starts[starts >= len(rows) / 3]):
            cut = starts[np.abs(starts - cut).argmin()]
        held[rows[cut:]] = True
    return held


def _in_time_order(inputs: np.ndarray, truth: np.ndarray) -> bool:
    """True if the target and some input both change slowly, and not because of a sort or sweep."""
    least = SMOOTH
    if truth.ndim == 1:
        chance = 1 - np.square(np.bincount(truth) / len(truth)).sum()
        if (changes := np.count_nonzero(np.diff(truth))) > chance / 2 * len(truth):
            return False
        if 3 * len(np.unique(truth)) <= changes + 1 <= len(truth) / 10:
            least = ALIKE
    elif not any(map(_is_smooth, truth.T)) or any(map(_is_sorted, truth.T)):
        return False
    signals = [
        column.astype(float)
        for column in inputs[:, :: -(-inputs.shape[1] // 64)].T
        if np.count_nonzero(np.bincount(column.view(np.uint8))) >= FEWEST_VALUES
    ]
    within = signals
    if truth.ndim == 1:  # a table that is sorted by class is smooth only between classes
        sizes = np.maximum(np.bincount(truth), 1)
        within = [each - (np.bincount(truth, each) / sizes)[truth] for each in signals]
    return any(_is_smooth(each, least) for each in within) and not any(map(_is_sorted, signals))


def _is_smooth(values: np.ndarray, least: float = SMOOTH) -> bool:
    return bool(np.square(np.diff(values)).mean() < 2 * (1 - least) * values.var())


def _is_sorted(values: np.ndarray) -> bool:
    signs = np.sign(np.diff(values))
    return bool(abs(signs.sum()) > 0.8 * np.count_nonzero(signs))
