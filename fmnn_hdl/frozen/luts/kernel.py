"""The compiled loops that improve one LUT at a time.

A signal is a byte for each row, 0 or 255, so that the processor's vectors take many rows at once.
The features come first among the signals, and then a result for each LUT.
"""

from typing import NamedTuple

import numpy as np

from fmnn_hdl.model.compiling import compiled

BLOCK = 2048  # rows whose signals stay in the cache
# The terms of 2 atanh(x) / x. The first stands for the rest.
LOG_SERIES = 0.3, 2 / 9, 2 / 7, 2 / 5, 2 / 3, 2.0
MOST_GAIN, PART = np.float32(127), 256  # the sum of so many such gains fits 16 bits
fast = compiled(fastmath=True, nogil=True, error_model="numpy")
inner = compiled(fastmath=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)


class Luts(NamedTuple):
    """LUTs in the order of their layers."""

    sources: np.ndarray  # the signals that each reads: [luts, inputs]
    tables: np.ndarray
    classes: np.ndarray  # the class that each votes for, or -1 if it is hidden
    reach: np.ndarray  # how many signals come before its layer


class Batch(NamedTuple):
    """The rows of one sweep."""

    signals: np.ndarray  # [signals, rows]
    by_row: np.ndarray  # those that a LUT may read, as [rows + 1, signals]
    classes: np.ndarray
    weights: np.ndarray
    odds: np.ndarray  # the softmax's numerators: [classes, rows]
    totals: np.ndarray  # their sums
    worth: float  # the log odds that a vote adds
    dither: np.ndarray  # twice as many random fractions as there are rows


@inner
def _find_cases(signals: np.ndarray, sources: np.ndarray, cases: np.ndarray) -> None:
    cases[:] = 0
    for slot in range(len(sources)):
        signal, bit = signals[sources[slot]], np.uint8(1 << slot)
        for row in range(len(cases)):
            cases[row] |= signal[row] & bit


@inner
def _look_up(luts: Luts, lut: int, signals: np.ndarray, cases: np.ndarray, out: np.ndarray) -> None:
    _find_cases(signals, luts.sources[lut], cases)
    low, high = np.uint32(luts.tables[lut]), np.uint32(luts.tables[lut] >> np.uint64(32))
    for row in range(len(cases)):
        half = high if cases[row] & 32 else low
        out[row] = 255 if half >> np.uint32(cases[row] & 31) & 1 else 0


@fast
def signals_of(luts: Luts, features: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A batch's `signals` and `by_row`, for some rows of the features."""
    signals = np.empty((len(features) + len(luts.tables), len(rows)), np.uint8)
    cases = np.empty(len(rows), np.uint8)
    for number in range(len(features)):
        feature, signal = features[number], signals[number]
        for row in range(len(rows)):
            signal[row] = feature[rows[row]]
    for lut in range(len(luts.tables)):
        _look_up(luts, lut, signals, cases, signals[len(features) + lut])
    by_row = np.empty((len(rows) + 1, luts.reach[-1]), np.int8)
    for start in range(0, len(rows), 64):
        for number in range(by_row.shape[1]):
            for row in range(start, min(start + 64, len(rows))):
                by_row[np.uint32(row), number] = signals[number, np.uint32(row)]
    return signals, by_row


@fast
def count_votes(luts: Luts, features: np.ndarray, n_classes: int) -> np.ndarray:
    """The votes for each class: [classes, rows]."""
    counts, used = np.zeros((n_classes, features.shape[1]), np.int16), users(luts)
    signals, cases = np.zeros((len(used), BLOCK), np.uint8), np.empty(BLOCK, np.uint8)
    for start in range(0, features.shape[1], BLOCK):
        for number in range(len(used)):
            signal, lut = signals[number], number - len(features)
            if not used[number]:
                continue
            if lut < 0:
                for row, value in enumerate(features[number, start : start + BLOCK]):
                    signal[row] = value
                continue
            _look_up(luts, lut, signals, cases, signal)
            if luts.classes[lut] >= 0:
                count = counts[luts.classes[lut], start : start + BLOCK]
                for row in range(len(count)):
                    count[row] += signal[row] & 1
    return counts


@fast
def users(luts: Luts) -> np.ndarray:
    """For each signal, how many of the votes and of the LUTs that they need read it."""
    first = luts.reach[0]
    counts = np.zeros(first + len(luts.tables), np.int32)
    for lut in range(len(luts.tables) - 1, -1, -1):
        counts[first + lut] += luts.classes[lut] >= 0
        if counts[first + lut]:
            for slot in range(luts.sources.shape[1]):
                counts[luts.sources[lut, slot]] += 1
    return counts


@inner
def _flip(
    luts: Luts,
    lut: int,
    voted: int,
    batch: Batch,
    before: np.ndarray,
    odds: np.ndarray,
    gains: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Invert a LUT that votes for `voted`, in every row. Return which signals and classes follow.

    Their old values go to `before`, their new odds to `odds`, and the rise in the true class's
    log odds to `gains`.
    """
    first, cases = luts.reach[0], np.empty(len(gains), np.uint8)
    changed, swayed = np.zeros(len(batch.signals), np.uint8), np.zeros(len(odds), np.uint8)
    worth = np.float32(batch.worth)
    up, down, same = np.exp(worth), np.exp(-worth), np.float32(1)
    gains[:] = 0
    for later in range(lut, len(luts.tables)):
        follows = later == lut
        for slot in range(luts.sources.shape[1]):
            follows |= changed[luts.sources[later, slot]] > 0
        if not follows:
            continue
        changed[first + later], new, old = True, batch.signals[first + later], before[later]
        for row in range(len(new)):
            old[row], new[row] = new[row], ~new[row]
        if later > lut:
            _look_up(luts, later, batch.signals, cases, new)
            voted = luts.classes[later]
        if voted >= 0:
            own = odds[voted]
            if not swayed[voted]:
                swayed[voted], present = True, batch.odds[voted]
                for row in range(len(own)):
                    own[row] = present[row]
            classes = batch.classes
            for row in range(len(own)):
                change = np.float32(np.int32(new[row] & 1) - np.int32(old[row] & 1))
                own[row] *= up if change > 0 else down if change < 0 else same
                gains[row] += change * worth * np.float32(classes[row] == voted)
    return changed, swayed


@inner
def _gains_of_firing(
    gains: np.ndarray, fired: np.ndarray, old: np.ndarray, new: np.ndarray, weights: np.ndarray
) -> float:
    """Finish `gains` as each row's fall in cross-entropy if the LUT is 1. Return their total size.

    `old` and `new` are the softmax's denominators. Their log ratio is a series, which vectorizes.
    """
    total = np.float32(0)
    for row in range(len(gains)):
        ratio, series = (new[row] - old[row]) / (new[row] + old[row]), np.float32(0)
        for term in LOG_SERIES:
            series = series * ratio * ratio + np.float32(term)
        gain = (gains[row] - ratio * series) * weights[row]
        gains[row] = -gain if fired[row] else gain
        total += abs(gain)
    return float(total)


@inner
def _histogram(
    by_row: np.ndarray, cases: np.ndarray, gains: np.ndarray, lists: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """Sum whole `gains` for each case: over all rows, and over those where each signal is 1.

    Rows are added four at a time. The last gain is 0, and fills up a case's last four.
    """
    sizes, totals = np.zeros(len(lists), np.uint32), np.zeros(len(lists), np.float32)
    sums, part = np.zeros((len(lists), width), np.float32), np.empty(width, np.int16)
    for row in range(len(cases)):
        lists[cases[row], sizes[cases[row]]] = row
        sizes[cases[row]] += gains[row] != 0
    for case in range(len(lists)):
        rows, size, own = lists[case], int(sizes[case]), sums[case]
        rows[size : size + 4] = len(cases)
        for start in range(0, size, PART):
            part[:] = 0
            for at in range(start, min(start + PART, size), 4):
                a, b, c, d = rows[at], rows[at + 1], rows[at + 2], rows[at + 3]
                w, x, y, z = by_row[a], by_row[b], by_row[c], by_row[d]
                p, q, r, s = gains[a], gains[b], gains[c], gains[d]
                totals[case] += p + q + r + s
                for k in range(width):
                    part[k] += np.int16((w[k] & p) + (x[k] & q) + (y[k] & r) + (z[k] & s))
            for k in range(width):
                own[k] += part[k]
    return totals, sums


@inner
def _best_swap(
    totals: np.ndarray, sums: np.ndarray, sources: np.ndarray, costs: np.ndarray, scale: float
) -> tuple[int, int]:
    """The slot and the other signal for it that gain the most, with the best truth table.

    `costs` is what each signal costs to take, and then what each slot's own does to keep.
    """
    best, choice, worth = -np.inf, (0, 0), np.empty(sums.shape[1], np.float32)
    for slot in range(len(sources)):
        for k in range(len(worth)):
            worth[k] = scale * (costs[len(worth) + slot] - costs[k])
        for case in range(len(sums)):
            if not case >> slot & 1:
                other = case | 1 << slot
                first, second, total = sums[case], sums[other], totals[case] + totals[other]
                for k in range(len(worth)):
                    ones = first[k] + second[k]
                    worth[k] += max(ones, np.float32(0)) + max(total - ones, np.float32(0))
        for k in range(len(worth)):
            if worth[k] > best and k != sources[slot]:
                best, choice = worth[k], (slot, k)
    return choice


@inner
def _best_tables(
    cases: np.ndarray, signal: np.ndarray, gains: np.ndarray, inputs: int, slot: int
) -> tuple[np.ndarray, np.ndarray]:
    """The best truth table and its gain: as the sources are, and with `signal` in `slot`."""
    sums, tables, worth = np.zeros((2, 1 << inputs)), np.zeros(2, np.uint64), np.zeros(2)
    for row in range(len(cases)):
        sums[signal[row] & 1, cases[row]] += gains[row]
    for case in range(1 << inputs):
        swapped = sums[case >> slot & 1]
        for k, gain in enumerate(
            (sums[0, case] + sums[1, case], swapped[case] + swapped[case ^ 1 << slot])
        ):
            tables[k] |= np.uint64(gain > 0) << np.uint64(case)
            worth[k] += max(gain, 0)
    return tables, worth


@fast
def sweep(luts: Luts, batch: Batch, order: np.ndarray, prices: np.ndarray, samples: int) -> None:
    """Give each LUT of `order` its best truth table, and perhaps one other source.

    One histogram tries every signal in every slot. It sums gains that are rounded at random, so
    that only about `samples` rows take part; the swap that it finds is then checked on all rows.
    `prices` is the loss that each signal must save, if nothing else reads it. A LUT that nothing
    reads learns as a vote for some class, and so may become worth reading.
    """
    signals, first, rows = batch.signals, luts.reach[0], len(batch.classes)
    before, odds = np.empty((len(luts.tables), rows), np.uint8), np.empty_like(batch.odds)
    cases, kept = np.empty(rows, np.uint8), np.empty(rows, np.uint8)
    gains, totals = np.empty(rows, np.float32), np.empty(rows, np.float32)
    rounded, costs = np.zeros(rows + 1, np.int16), np.empty(len(signals) + 8, np.float32)
    lists = np.empty((1 << luts.sources.shape[1], rows + 4), np.uint32)
    for turn, lut in enumerate(order):
        used, sources, width = users(luts), luts.sources[lut], luts.reach[lut]
        is_read, dither = used[first + lut] > 0, batch.dither[turn * 61 % rows :]
        voted = luts.classes[lut] if is_read else turn % len(odds)
        changed, swayed = _flip(luts, lut, voted, batch, before, odds, gains)
        _total_odds(batch, odds, swayed, totals)
        size = _gains_of_firing(gains, before[lut], batch.totals, totals, batch.weights)
        scale = np.float32(samples / (size + 1e-9))
        for row in range(rows):
            whole = np.floor(gains[row] * scale + dither[row])
            rounded[row] = min(max(whole, -MOST_GAIN), MOST_GAIN)
        for k in range(width):
            costs[k] = prices[k] * (used[k] == 0)
        for slot, k in enumerate(sources):
            costs[width + slot] = prices[k] * (used[k] == is_read)

        _find_cases(signals, sources, cases)
        sums = _histogram(batch.by_row, cases, rounded, lists, width)
        slot, signal = _best_swap(*sums, sources, costs, scale)
        tables, worth = _best_tables(cases, signals[signal], gains, len(sources), slot)
        swaps = worth[1] - costs[signal] > worth[0] - costs[width + slot]
        luts.tables[lut], sources[slot] = tables[int(swaps)], signal if swaps else sources[slot]

        _look_up(luts, lut, signals, cases, kept)
        _settle(batch, before, changed, lut, kept)
        if is_read:
            _keep(kept, totals, batch.totals)
            for number in range(len(odds)):
                if swayed[number]:
                    _keep(kept, odds[number], batch.odds[number])


@inner
def _total_odds(batch: Batch, odds: np.ndarray, swayed: np.ndarray, totals: np.ndarray) -> None:
    for row, total in enumerate(batch.totals):
        totals[row] = total
    for number in range(len(odds)):
        new, old = odds[number], batch.odds[number]
        for row in range(len(totals) * swayed[number]):
            totals[row] += new[row] - old[row]


@inner
def _settle(
    batch: Batch, before: np.ndarray, changed: np.ndarray, lut: int, kept: np.ndarray
) -> None:
    """Turn `kept` from the LUT's new results into the rows where they differ. Undo other flips."""
    first, by_row = len(changed) - len(before), batch.by_row
    for row, value in enumerate(before[lut]):
        kept[row] ^= value
    for number in range(first + lut, len(changed)):
        new, old = batch.signals[number], before[number - first]
        for row in range(len(kept) * changed[number]):
            new[row] = new[row] if kept[row] else old[row]
        for row in range(len(kept) * changed[number] * (number < by_row.shape[1])):
            if new[row] != old[row]:
                by_row[row, number] = new[row]


@inner
def _keep(rows: np.ndarray, new: np.ndarray, old: np.ndarray) -> None:
    for row in range(len(rows)):
        old[row] = new[row] if rows[row] else old[row]
