"""Counting the answers to a labelled stream of events."""

from typing import NamedTuple

import numpy as np

from fmnn_hdl.data.encoding import StreamEncoding
from fmnn_hdl.data.encoding.categories import positions
from fmnn_hdl.data.encoding.frames.samples import LONGEST_CLIP
from fmnn_hdl.data.encoding.frames.stream import FrameTable

UNANSWERED = -2  # as a class number, which no truth equals


class EventCounts(NamedTuple):
    """`hits` were answered once and rightly, and `false_events` are all answers beyond one each."""

    hits: int
    wrong: int
    misses: int
    false_events: int

    def __str__(self) -> str:
        text = "Hits: {:,}. Wrong or repeated: {:,}. Misses: {:,}. False events: {:,}."
        return text.format(*self)


def count_events(
    frames: FrameTable, encoding: StreamEncoding, answers: np.ndarray
) -> tuple[np.ndarray, np.ndarray, EventCounts]:
    """Each true event's class, its answer if it got just one, and the counts.

    A run of rows with one of the network's labels is one true event. A run that is too long for
    that, such as a file of many takes, holds as many as were found in it.
    """
    stream, table = frames.stream, frames.stream.table
    texts, codes = table.words(encoding.target_names[0])
    firsts, runs = stream.runs(encoding.target_names)
    classes = positions(texts, encoding.labels)[codes[firsts]]
    found = np.bincount(runs, minlength=len(firsts))
    rows_in_frame = np.max(stream.rows(stream.ends) - stream.rows(stream.starts), initial=0)
    many = (np.diff(firsts, append=len(table)) >= LONGEST_CLIP * rows_in_frame) & (found > 2)
    answered = (classes[runs] >= 0) & ((found[runs] == 1) | many[runs])
    others = (classes >= 0) & (found != 1) & ~many
    truth = np.append(classes[runs[answered]], classes[others])
    given = np.append(answers[answered], np.full(others.sum(), UNANSWERED))
    hits, misses = int((truth == given).sum()), int((others & (found == 0)).sum())
    extra = len(answers) - (len(truth) - misses)
    return truth, given, EventCounts(hits, len(truth) - hits - misses, misses, extra)
