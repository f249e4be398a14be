"""The categories of a text column, and the labels of a target."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from fmnn_hdl.data.reading import cells
from fmnn_hdl.data.reading.cells import any_number, fold, listed, meaning, value_or_word
from fmnn_hdl.data.reading.columns import Words
from fmnn_hdl.data.table import Table


def tally(words: Words, gaps: Collection[str]) -> dict[str, int]:
    """Count the rows of each category, under its commonest spelling; the commonest is first.

    Letter case and spacing do not count, nor does 1 against 1.0, nor yes against TRUE in a
    yes/no column. Codes of one or two letters keep their case, since a and A, or Aa and AA,
    are often different things.
    """
    rows = np.bincount(words.codes, minlength=len(words.texts)).tolist()
    counted = sorted(
        (-count, text)
        for text, count in zip(words.texts, rows, strict=True)
        if text.casefold() not in gaps
    )
    # T and F are not in this set: N, T and F may well be three classes.
    yes_no = {fold(text) for _, text in counted} <= {"yes", "y", "true", "no", "n", "false"}

    def key(text: str) -> str | float:
        if yes_no:
            return meaning(text)
        if text.endswith((".0", ",0", ".00", ",00")) and any_number(text) is not None:
            return text.rstrip("0")[:-1]
        return text if len(text) <= 2 and fold(text) not in ("no", "ok") else fold(text)

    spellings: dict[str | float, str] = {}
    totals: dict[str, int] = {}
    for negated, text in counted:
        spelling = spellings.setdefault(key(text), text)
        totals[spelling] = totals.get(spelling, 0) - negated
    return dict(sorted(totals.items(), key=lambda item: -item[1]))


def positions(texts: Sequence[str], known: Sequence[str]) -> np.ndarray:
    """Return each text's index in `known`, by the closest spelling that fits, or else -1."""
    exact = {text: index for index, text in enumerate(known)}
    found = [exact.get(text, -1) for text in texts]
    yes_no = len(known) <= 2 and set(map(meaning, known)) <= {"", 0, 1}
    for key in (fold, meaning if yes_no else value_or_word):
        if -1 not in found:
            break
        loose: dict[str | float, int] = {}
        for index, text in enumerate(known):
            loose[key(text)] = -1 if key(text) in loose else index
        found = [i if i >= 0 else loose.get(key(t), -1) for i, t in zip(found, texts, strict=True)]
    return np.array(found, dtype=np.intp)


def unseen(table: Table, name: str, known: Sequence[str], what: str, effect: str) -> Iterator[str]:
    """A sentence on the texts of a column that are neither `known` nor gaps, if it has any."""
    words = table.words(name)
    texts = [words.texts[index] for index in np.flatnonzero(positions(words.texts, known) < 0)]
    if texts := [text for text in texts if text.casefold() not in cells.NUMBER_GAPS]:
        place = table.place(words.first_row(texts[0]))
        yield f"{table.source}: {what} {listed(texts)}, the first on {place}, so {effect}."
