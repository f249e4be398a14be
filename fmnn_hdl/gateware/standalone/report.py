"""What a board answers to REPORT."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from fmnn_hdl.gateware.sensors.layout import LatestAnswer, SensorStatus
from fmnn_hdl.gateware.sensors.reader import Health
from fmnn_hdl.spec import CONFIDENCE_BITS

FIXED_WORDS = 4  # a `SensorStatus`, the dropped samples, a `LatestAnswer`, and two bytes


class Report(NamedTuple):
    """The state of a board's own work, between two samples."""

    health: Health
    dropped: int  # samples, modulo 65,536
    count: int  # type: ignore[assignment]  # of answers, modulo 256; it hides a tuple's method
    chip: int  # what the sensor's identity register last read
    teaching: int | None  # the class that the teaching inputs name
    answer: tuple[int, ...]  # the latest, if any: to DECIDE with its distance, or else to PREDICT

    @classmethod
    def from_words(cls, words: Sequence[int], *, decides: bool) -> Self:
        """From signed words, of a design that `decides` or not."""
        first, dropped, third, fourth = (int(word) & 0xFFFF for word in words[:FIXED_WORDS])
        status, latest = SensorStatus.from_bits(first), LatestAnswer.from_bits(third)
        answer = [int(word) for word in words[FIXED_WORDS:]]
        if decides:
            trust = latest.confidence | latest.known << CONFIDENCE_BITS
            answer = [*(answer[:-1] or [latest.label]), trust, answer[-1]]
        (chip, count), teaching = divmod(fourth, 256), status.label if status.teaching else None
        return cls(
            Health(status.health), dropped, count, chip, teaching, (*answer,) * status.answered
        )
