"""Columns that tell when a row was taken. A network that learned them would fail on later rows."""

import re

import numpy as np

from fmnn_hdl.data.encoding.outcomes import Outcomes
from fmnn_hdl.data.reading import cells
from fmnn_hdl.data.table import Table

_TIMES = (
    r"time\w*|stamp|ts|t|s|secs?|seconds?|ms|msec|millis|milliseconds?|us|micros|ns|min|minutes?"
    r"|hours?|datetime|elapsed|uptime|clock|ticks?|epoch|zeit|temps|tiempo|tempo|tijd|tid|czas"
    r"|aika|zaman|время|时间|時間|시간"
)
TIME_NAME = re.compile(rf"(^| )({_TIMES})( |$)")
CLOCK_NAME = re.compile(rf"(^| )({_TIMES}|days?|date|sample|frame|seq|sequence)( |$)")
DURATION_NAME = re.compile(r"(^| )(minutes|hours|days|duration)( |$)")
DATE_NAME = re.compile(
    r"(^| )(date|day|dob|born|birthday|due|created|updated|modified|joined)( |$)"
)
MOMENT_NAME = re.compile(r"(^| )(datetime|timestamp|time|at|on|since|until|start|end)$")
SPREADSHEET_DAYS = (10_000, 60_000)
UNIX_TIMES = ((3e8, 4e9), (3e11, 4e12), (1e13, 4e18))  # seconds, milliseconds and finer
FEWEST_STEPS = 10


def name_words(table: Table, name: str) -> str:
    """A column's name and unit as plain words: PassengerId and passenger_id are "passenger id"."""
    spaced = re.sub(
        r"(?<=[a-z])(?=[A-Z][a-z]|ID|[MU]S$)", " ", f"{name} {table.units.get(name, '')}"
    )
    return " ".join(re.findall(r"[^\W_]+(?:/[^\W_]+)?", spaced)).lower()


def is_date(words: str, values: np.ndarray) -> bool:
    """True for numbers such as 20240105, or for spreadsheet or Unix dates under a fitting name."""
    low, high = values.min(), values.max()
    spans = [SPREADSHEET_DAYS, *UNIX_TIMES] if DATE_NAME.search(words) else []
    spans += UNIX_TIMES if MOMENT_NAME.search(words) else []
    if any(start < low and high < end for start, end in spans):
        return True
    if not (low >= 1900_01_01 and high <= 2100_12_31) or (values % 1).any():
        return False
    month, day = values // 100 % 100, values % 100
    return bool(((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all())


def rises(values: np.ndarray) -> bool:
    """True if the values rise from row to row, but for a few restarts. The newest may be first."""
    later, earlier = values[1:], values[:-1]
    downs, ups = sorted([np.count_nonzero(later < earlier), np.count_nonzero(later > earlier)])
    return bool(ups >= FEWEST_STEPS and downs <= ups / 20)


def restarts(values: np.ndarray) -> int:
    return int(np.count_nonzero(_steps(values) < 0))


def _steps(values: np.ndarray) -> np.ndarray:
    """From each row to the next, in the order in which most of them rise."""
    steps = np.diff(values)
    return steps if np.nansum(np.sign(steps)) >= 0 else -steps[::-1]


def are_even(steps: np.ndarray) -> bool:
    low, high = np.quantile(steps, [0.1, 0.9])
    return bool(high < 3 * low)


def rises_evenly(values: np.ndarray) -> bool:
    """True of a clock or a swept input, and not of a column that the table was sorted by."""
    return rises(values) and are_even(_steps(values))


def _thins_out(values: np.ndarray) -> bool:
    """True of durations that the table was sorted by: the longest lie far apart, and unevenly."""
    steps = _steps(values)
    ups = steps[steps > 0]
    last = ups[-max(len(ups) // 10, FEWEST_STEPS) :]
    return bool(np.median(last) > 2.5 * np.median(ups)) and not are_even(last)


def is_clock(table: Table, name: str) -> bool:
    """True for rising dates, and for rising numbers under a name such as "Time (s)" or "millis"."""
    values, strays = table.parse(name)
    if len(strays):
        texts, codes = table.words(name)
        return bool(cells.DATE.match(texts[0])) and rises(np.argsort(np.argsort(texts))[codes])
    if not rises(values := values[~np.isnan(values)]):
        return False
    words = name_words(table, name)
    return is_date(words, values) or bool(CLOCK_NAME.search(words) and not _thins_out(values))


def may_be_duration(table: Table, name: str, truth: np.ndarray) -> bool:
    """True of a seeming clock that may as well be an input by which the table was sorted."""
    values, words = table.parse(name)[0], name_words(table, name)
    if np.isnan(values).any() or is_date(words, values):
        return False
    if truth.ndim == 1:
        return bool(DURATION_NAME.search(words)) and Outcomes(truth).follow(values)
    return any(np.ptp(each) and abs(np.corrcoef(values, each)[0, 1]) > 0.5 for each in truth.T)


def tells_runs_apart(values: np.ndarray, classes: np.ndarray) -> bool:
    """True if the classes come in long runs, which these values tell apart as a clock would."""
    changes = np.count_nonzero(np.diff(classes))
    # What falls is more often a battery, and what rises in stairs a grid.
    rising = np.mean(np.diff(values) > 0) > 0.9 and not _thins_out(values)
    return bool(rising and 2 * restarts(values) < changes <= len(classes) / 10)
