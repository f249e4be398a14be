"""What the text of one cell means: a number, a gap, a date or a word."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

# "None" is a gap among numbers, but among words it is usually an answer.
WORD_GAPS = frozenset({"", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "\\n"})
NUMBER_GAPS = WORD_GAPS | {"none", "missing", "-", "--", "–", "—", "."}
YES_NO = {
    **dict.fromkeys(["yes", "y", "true", "t", "on"], 1.0),
    **dict.fromkeys(["no", "n", "false", "f", "off"], 0.0),
}

PCM = "pcm"  # the unit of sound: counts of 16 bits, whatever the file's own depth

_GROUPING = " '’\u00a0\u202f"
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?:(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}{_GROUPING}]\d{{3}})+)(?:[{mark}]\d*)?"
        rf"|[{mark}]\d+)(?:e[-+]?\d+)?|inf|infinity)",
        re.IGNORECASE | re.ASCII,
    )
    for mark, other in (".,", ",.")
}
_HEXADECIMAL = re.compile(r"0x[0-9a-f]{1,8}", re.IGNORECASE)
_PLAIN = {mark: str.maketrans(mark, ".", other + _GROUPING) for mark, other in (".,", ",.")}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = re.compile(
    rf"(?:[a-z]{{3,9}},? )?(?:\d{{1,4}}([-/.])\d\d?\1\d{{1,4}}(?![\d.])|\d\d?:\d\d"
    rf"|\d{{4}}[-/](?:0\d|1[012])$|\d\d?/\d{{4}}$"
    rf"|\d\d?\.?[- ]{_MONTH}(?:[-, ]|$)|{_MONTH}[- ]\d)",
    re.IGNORECASE,
)
THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
"""A number whose point may set off thousands."""
QUANTITY = re.compile(r"[-+(<>~]?[$€£¥]? ?-?\d[\d.,' ]*(?:[^\d\s][^\d]{0,5})?")
"""A number with a unit, a currency sign or a bound: 12kg, $5, 40 %, <0.1."""


def number(text: str, mark: str = ".") -> float | None:
    """Read `text` with `mark` as its decimal mark; None if it is no number that way."""
    if _HEXADECIMAL.fullmatch(text):
        return float(int(text, 16))
    text = text.replace("−", "-")
    return float(text.translate(_PLAIN[mark])) if _NUMBER[mark].fullmatch(text) else None


def any_number(text: str) -> float | None:
    """Read `text` with a decimal point or, failing that, a decimal comma."""
    value = number(text)
    return number(text, ",") if value is None else value


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """Return the decimal marks that `texts` prove: 1,5 proves a comma; 1,500 proves nothing."""
    readings = ([mark for mark in ".," if number(text, mark) is not None] for text in texts)
    return {marks[0] for marks in readings if len(marks) == 1}


def fold(text: str) -> str:
    """Return what is left of a name or a word when letter case and spacing do not count."""
    return unicodedata.normalize("NFKC", " ".join(text.split())).casefold()


def unit_in(name: str) -> str:
    """Return the unit at the end of a name such as "speed [km/h]" or "Time (s)"."""
    return found[1].strip() if (found := re.search(r"[\[(]([^][()]*)[\])]$", name)) else ""


def plain_unit(unit: str) -> str:
    """Return a key under which m/s^2 and m/s², or °C and deg C, are the same."""
    return re.sub(r"[\s^*]|°|deg(rees?)?|(?<=s)ec(onds?)?", "", fold(unit))


def value_or_word(text: str) -> str | float:
    """Return a key under which 1, 01 and 1.0 are the same."""
    value = any_number(text)
    return fold(text) if value is None else value


def meaning(text: str) -> str | float:
    """Return a key under which Yes and TRUE are the same as 1, too."""
    return YES_NO.get(fold(text), value_or_word(text))


def natural_order(text: str) -> tuple[float, list[str], str]:
    """Sort key: numbers by value, then words with class_2 before class_10."""
    value = any_number(text)
    parts = re.split(r"(\d+)", fold(text))
    parts[1::2] = [digits.zfill(20) for digits in parts[1::2]]
    return (float("inf") if value is None else value), parts, text


def runs_as_formula(text: str) -> bool:
    """Tell whether a spreadsheet would evaluate `text`. It leaves -1, + and +/- alone."""
    text = text.lstrip()
    return text.startswith(tuple("=+-@")) and bool(text.strip("+-/")) and any_number(text) is None


def unguarded(text: str) -> str:
    """Remove the apostrophe that keeps a formula as text."""
    return text[1:] if text.startswith("'") and runs_as_formula(text[1:]) else text


def quoted(text: str) -> str:
    """Show a user's text in a message: short, and with control characters escaped."""
    return repr(text if len(text) <= 40 else text[:39] + "…")


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count > 1)}"


def listed(texts: Sequence[str], most: int = 8) -> str:
    """Show the first few of a user's texts in a message."""
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(map(quoted, texts[:most])) + more
