"""Text as boards print it, in which each value has its name: "x:1,y:2" or "AcX = 1 | AcY = 2"."""

import re
from collections import Counter, defaultdict

from fmnn_hdl.data.reading.cells import any_number

_NAME = r"\b([^\W\d][\w ]{0,40}?(?:[\[(][^][()]*[\])])?)"
_NUMBER = r"[-+]?[\d.]++(?:e[-+]?\d+|x[\da-f]+)?(?::[\d.]+)*"
_WORDS = r'[^\s,;|:="][^\t,;|:="]*+(?![:="])|[^\s,;|:="]++(?![:=])'  # several, if no name follows
_PAIR = re.compile(rf"{_NAME} *[:=][ \t]*({_NUMBER}|{_WORDS})([^\s,;|]*)", re.IGNORECASE)
_BARE_NUMBER = re.compile(r'(^|[\s,;|])"?[-+]?\.?\d')

Names = tuple[str, ...]


def row_lines(head: list[str]) -> list[Names]:
    """The names on each of the lines that make a row, if most of these lines are of that kind."""
    found: Counter[Names] = Counter()
    for line in (line[:4096] for line in head):
        pairs, rest = _PAIR.findall(line), _PAIR.sub("", line)
        if any(any_number(value) is not None for _, value, _ in pairs):
            found[tuple(name for name, *_ in pairs)] += not _BARE_NUMBER.search(rest)
    usual = [names for names, count in found.items() if 2 * count > max(found.values())]
    return usual if 2 * sum(found[names] for names in usual) > len(head) else []


def as_csv(text: str, lines: list[Names]) -> tuple[dict[int, str], tuple[str, ...]]:
    """A header and rows by line number, and notes. A line of any other kind becomes an empty row.

    What follows a number is its unit, and is dropped, if it is the same on every such line.
    """
    every = [name for names in lines for name in names]
    header = (f"{x} {every[:n].count(x) + 1}" if x in every[:n] else x for n, x in enumerate(every))
    endings, strays = defaultdict[str, set[str]](set), []
    rows, row = {0: ",".join(header)}, list[str]()
    for number, line in enumerate(text.split("\n"), 1):
        pairs = _PAIR.findall(line)
        if (names := tuple(name for name, *_ in pairs)) in lines:
            row = [] if names == lines[0] else row
            for name, value, ending in pairs:
                if ending not in endings[name] and any_number(value) is not None:
                    endings[name].add(ending)
                # Whether the ending is a unit shows only after the last line, so it is marked.
                row.append(f"{value}\0{name}\0{ending}" if ending else value)
            if names == lines[-1]:
                rows[number], row = ",".join(row) if len(row) == len(every) else ",", []
        elif line.strip() or len(lines) == 1:  # a blank line may close each row of several lines
            rows[number] = "," * bool(line.strip())
            strays += [number] * bool(set(names) & set(every))
    alike = "|".join(re.escape(name) for name in every if len(endings[name]) < 2)
    dropped = re.compile(rf"\0(?:{alike})\0[^,]*|\0.*?\0")
    notes = (f"Left out {len(strays):,} lines with other names, from line {n}." for n in strays[:1])
    return {number: dropped.sub("", row) for number, row in rows.items()}, tuple(notes)
