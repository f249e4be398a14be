"""What a board with a sensor tells its host."""

from typing import NamedTuple

from amaranth.lib import data

from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware.commands import ExtendedOp, extended_command
from fmnn_hdl.gateware.sensors.catalog import SENSORS, Sensor
from fmnn_hdl.gateware.sensors.reader import Health, Reader

# RECORD answers a sample's values and a `SensorStatus`. A report is a `SensorStatus`, the count of
# dropped samples and a `LatestAnswer`.
REPORT_AND_HOLD = extended_command(ExtendedOp.RECORD, 2)
REPORT_WORDS = 3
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
        return self.sensor.reader(rate_hz=self.rate_hz, clock_hz=clock_hz, channels=self.channels)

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
