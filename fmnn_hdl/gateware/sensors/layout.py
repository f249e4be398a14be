"""What a board with a sensor tells its host. One with pins gives the same `Report`."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from amaranth.lib import data

from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware.commands import ExtendedOp, extended_command
from fmnn_hdl.gateware.sensors.catalog import SENSORS, Sensor
from fmnn_hdl.gateware.sensors.reader import Health, Reader
from fmnn_hdl.spec import CONFIDENCE_BITS

FIXED_WORDS = 4  # of a report: a `SensorStatus`, the dropped samples, a `LatestAnswer`, two bytes
REPORT_WORDS = 3  # the first of those, which `REPORT_AND_HOLD` answers
REPORT_AND_HOLD = extended_command(ExtendedOp.RECORD, 2)
LABEL_BITS = 7


class SensorLayout(NamedTuple):
    """The sensor, as a board's identity has it."""

    name: str
    rate_hz: int
    classes: int  # that the teaching inputs can name
    unused: int = 0  # a bit for each of the sensor's channels that is left out

    @property
    def sensor(self) -> Sensor:
        if self.name not in SENSORS:
            raise UserError("The board has a sensor that this release does not know. Upgrade it.")
        return SENSORS[self.name]

    @property
    def channels(self) -> list[str]:
        return self.sensor.delivered(self.unused)

    def reader(self, clock_hz: int) -> Reader:
        return self.sensor.reader(rate_hz=self.rate_hz, clock_hz=clock_hz, unused=self.unused)

    def __str__(self) -> str:
        return f"The {self.name} sensor gives {', '.join(self.channels)} at {self.rate_hz:,} Hz."


class SensorStatus(data.Struct):
    label: LABEL_BITS  # type: ignore[valid-type]
    teaching: 1  # type: ignore[valid-type]  # the teaching inputs name `label`
    gap: 1  # type: ignore[valid-type]  # samples are missing here; the values before are void
    health: Health
    answered: 1  # type: ignore[valid-type]  # there is a latest answer
    toggle: 1  # type: ignore[valid-type]  # changes with each answer


class LatestAnswer(data.Struct):
    label: LABEL_BITS  # type: ignore[valid-type]
    known: 1  # type: ignore[valid-type]
    confidence: 8  # type: ignore[valid-type]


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
