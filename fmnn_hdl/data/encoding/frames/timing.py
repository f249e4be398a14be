"""When a stream's rows were taken: each file's sample rate, and the jumps of its clock."""

import re
from collections.abc import Collection
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fmnn_hdl.data.encoding.clocks import TIME_NAME, are_even, name_words
from fmnn_hdl.data.reading.cells import any_number, counted, quoted
from fmnn_hdl.data.table import Table
from fmnn_hdl.errors import UserError

RATE_UNIT = re.compile(r"(\d+(?:\.\d+)?) ?Hz", re.IGNORECASE)  # as in "ax [100 Hz]"
UNIX_TIME = 1e9  # a rising column with such numbers needs no name
STEADY = 100  # ticks of a clock over which its pace is judged
BURST = 16  # rows over which late and early time stamps even out
_SECONDS = {
    r"ns|nanos\w*": 1e-9,
    r"[uµμ]s(ec)?|micros\w*": 1e-6,
    r"ms(ec)?|millis\w*": 1e-3,
    r"s|secs?|seconds?": 1,
    r"min|minutes?": 60,
    r"hours?": 3600,
}
_GUESSES = {"s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}  # the first that gives over 1 Hz
_TIME_OF_DAY = r"(\d+):(\d\d):(\d\d(?:\.\d+)?)"
_WITH_UNIT = re.compile(r"([-+]?\d[\d.,]*)\s*([^\W\d]+)")


class Timing(NamedTuple):
    """Each file's rate in Hz or NaN, the rows that follow a jump, and what the user should know."""

    rates: np.ndarray
    jumps: np.ndarray
    notes: tuple[str, ...] = ()


class Clock(NamedTuple):
    """A column's times, and the seconds in their unit if its name, unit or cells say it."""

    times: np.ndarray
    seconds: float | None


def read_clock(table: Table, name: str) -> Clock | None:
    """Read a column if it is a clock: it says so or has no name, and runs one way."""
    words, typed_unit = name_words(table, name), ""
    if re.search(_TIME_OF_DAY, table.cell(name, len(table) // 2)):
        import polars as pl

        texts, codes = table.words(name)
        parts = pl.Series(texts).str.extract_groups(_TIME_OF_DAY).struct.unnest().cast(pl.Float64)
        times, words = (parts.to_numpy() @ [3600, 60, 1])[codes], "seconds"
    else:
        times, strays = table.parse(name)
        if len(strays) and (typed := _WITH_UNIT.fullmatch(table.cell(name, strays[0]))):
            typed_unit, (texts, codes) = typed[2].lower(), table.words(name)
            unit = _seconds(words) or _seconds(typed_unit)
            times[strays] = np.array([_in_unit(text, unit) for text in texts])[codes[strays]]
    named = TIME_NAME.search(words) or times[0] > UNIX_TIME
    hinted = re.fullmatch(r"c\d+", name) or _seconds(typed_unit)
    if not (named or (hinted and keeps_rising(table, times))):
        return None
    steps = np.diff(times)[np.diff(table.recordings) == 0]
    ups, downs = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    forwards = ups > 2 * downs and downs < len(steps) / 20
    seconds = _seconds(words) or _seconds(typed_unit)
    return Clock(times, seconds) if forwards or keeps_rising(table, -times) else None


@lru_cache
def _seconds(words: str) -> float | None:
    return next((x for unit, x in _SECONDS.items() if re.search(rf"\b({unit})\b", words)), None)


def _in_unit(text: str, seconds: float | None) -> float:
    """A time such as "10 ms", in units of so many seconds; NaN for any other text."""
    if not (typed := _WITH_UNIT.fullmatch(text)) or (value := any_number(typed[1])) is None:
        return np.nan
    own = _seconds(typed[2].lower())
    return value * (own / seconds) if own and seconds else value


def keeps_rising(table: Table, values: np.ndarray) -> bool:
    """True of a clock or a total: it rises on nine rows in ten of each recording."""
    steps = np.diff(values)[np.diff(table.recordings) == 0]
    return bool(np.count_nonzero(steps > 0) > 0.9 * len(steps))


def read_timing(table: Table, signals: Collection[str], others: Collection[str]) -> Timing:
    """Take a rate from the file, or else a clock with a unit, --sample-rate, or any other clock.

    The names of the `signals` may hold the rate. Neither they nor the `others` are the clock.
    """
    named = [float(hz[1]) for name in signals if (hz := RATE_UNIT.fullmatch(table.unit(name)))]
    stated = np.array([table.rates.get(n, [*named, np.nan][0]) for n in range(len(table.sources))])
    rates, unknown = np.nan_to_num(stated, nan=table.given_rate or np.nan), np.isnan(stated)
    skipped = {table.find(name) for name in (*signals, *others) if table.has(name)}
    names = [name for name in table.names if name not in skipped and unknown.any()]
    if not (clocks := {name: read for name in names if (read := read_clock(table, name))}):
        return Timing(rates, np.arange(0))

    name = max(
        clocks, key=lambda x: (keeps_rising(table, clocks[x].times), bool(clocks[x].seconds))
    )
    (times, unit), clock, notes = clocks[name], f"clock {quoted(name)}", []
    if keeps_rising(table, -times):
        raise UserError(f"{table.source}: the {clock} runs backwards. Put the oldest row first.")
    edges = np.searchsorted(table.files, np.arange(len(table.sources) + 1))
    found = [
        _period_and_jumps(times[first:end], source)
        for source, (first, end) in zip(table.sources, pairwise(edges), strict=True)
    ]
    periods = np.array([period for period, _ in found])
    usual = np.median(periods[periods > 0]) if (periods > 0).any() else 1
    if not (unit or table.given_rate) and usual != 1 and usual < 1e9:  # steps of 1 count the rows
        word, unit = next((word, x) for word, x in _GUESSES.items() if usual * x < 1)
        notes.append(f"The {clock} is taken to be in {word}. If not, give --sample-rate.")
    if unit:
        timed = unknown & (periods > 0)
        rates[timed] = [float(f"{1 / (period * unit):.3g}") for period in periods[timed]]
    jumps = np.concatenate([first + own for first, (_, own) in zip(edges, found, strict=False)])
    if len(jumps := jumps[table.recordings[jumps] == table.recordings[jumps - 1]]):
        when = f"{counted(len(jumps), 'time')}, first on {table.place(jumps[0])}"
        notes.append(f"{table.source}: the {clock} jumps {when}. No frame spans a jump.")
    return Timing(rates, jumps, tuple(notes))


def _period_and_jumps(times: np.ndarray, source: str) -> tuple[float, np.ndarray]:
    """The time from row to row, or NaN, and the rows before which samples are missing.

    Lost samples only lengthen steps, but jitter shortens them too, which tells how large it is.
    """
    steps, span = np.diff(times), min(BURST, len(times) - 1)
    pace = np.median(np.nan_to_num(times[span:] - times[: len(times) - span])) / max(span, 1)
    moves = np.flatnonzero(np.abs(steps) > max(pace / 4, 0))  # a burst of rows shares one time
    if not len(ticks := steps[moves][steps[moves] > 0]):
        return np.nan, np.arange(0)
    short, usual = np.quantile(ticks, [0.05, 0.5])
    jitter = 2 * (usual - short)
    jumped = (steps[moves] > 1.5 * usual + jitter) | (steps[moves] < -jitter)
    doubles = np.flatnonzero(jumped & np.isclose(steps[moves], 2 * usual, rtol=0.01, atol=0))
    if len(doubles) > 3 and are_even(np.diff(doubles)):
        jumped[doubles] = False  # the clock has too few digits, as for 750 Hz in milliseconds
    whole = ~jumped[1:] & ~jumped[:-1]
    seconds, rows = np.diff(times[moves + 1])[whole], np.diff(moves)[whole]
    if len(blocks := np.arange(0, len(rows) - STEADY, STEADY)):
        paces = np.add.reduceat(seconds, blocks) / np.add.reduceat(rows, blocks)
        if np.quantile(paces, 0.9) > 1.4 * np.quantile(paces, 0.1) > 0:
            raise UserError(f"{source}: its clock changes pace. Save each sample rate as a file.")
    period = seconds.sum() / rows.sum() if seconds.sum() > 0 else np.nan
    return period, moves[jumped] + 1
