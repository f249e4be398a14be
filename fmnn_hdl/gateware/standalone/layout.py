"""What the pins carry, as the gateware and the host both need to know it."""

from typing import NamedTuple

import numpy as np

from fmnn_hdl.gateware.commands import ExtendedOp

FULL_COUNT = 250  # full-scale pulses in one interval, which leaves a byte 2% of headroom
COUNT_BITS = 8
INTERVAL_BITS = COUNT_BITS + 1  # an interval has two beats for each pulse that a byte can count
FEWEST_CLOCKS = 8  # in one period at full scale
UNSTEADY = 1 << COUNT_BITS  # in an answer to RECORD: a level changed during the interval

RECORD = ExtendedOp.RECORD.word  # on pins, it answers each column's reading over one interval


class Column(NamedTuple):
    """One pin whose pulses are counted, or the pins that hold a binary number, lowest bit first."""

    pulsed: bool
    pins: int = 1

    @property
    def bits(self) -> int:
        """The width of a reading."""
        return COUNT_BITS if self.pulsed else self.pins

    @property
    def full(self) -> int:
        """The reading that stands for a value of 1."""
        return FULL_COUNT if self.pulsed else 1


class PinLayout(NamedTuple):
    """The columns on the pins. The outputs take the same form as the teaching signals."""

    inputs: int
    targets: int
    classes: int  # 0 for regression
    pulsed_inputs: bool
    pulsed_targets: bool
    taught: bool  # whether there are teaching pins, and a pin that turns learning on
    full_scale_hz: int

    @property
    def input(self) -> Column:
        return Column(self.pulsed_inputs)

    @property
    def target(self) -> Column:
        binary = self.classes and not self.pulsed_targets
        return Column(self.pulsed_targets, (self.classes - 1).bit_length() if binary else 1)

    @property
    def columns(self) -> list[Column]:
        """The inputs, and then the teaching signals if there are any."""
        return [self.input] * self.inputs + [self.target] * self.targets * self.taught

    @property
    def reading_bits(self) -> int:
        return max(column.bits for column in self.columns)

    @property
    def input_pins(self) -> int:
        return sum(column.pins for column in self.columns) + self.taught

    @property
    def output_pins(self) -> int:
        return self.targets * self.target.pins

    @property
    def interval_seconds(self) -> float:
        return FULL_COUNT / self.full_scale_hz

    @property
    def beat_hz(self) -> float:
        return (1 << INTERVAL_BITS) / self.interval_seconds

    @property
    def class_step(self) -> float:
        """From one class's reading to the next. As pulses, classes share the scale evenly."""
        return FULL_COUNT / (self.classes - 1) if self.pulsed_targets else 1

    def class_of(self, readings: np.ndarray) -> np.ndarray:
        """The nearest class. Levels can also spell a number past the last."""
        counts = np.minimum(readings, FULL_COUNT) if self.pulsed_targets else readings
        return np.rint(counts / self.class_step).astype(int)

    def __str__(self) -> str:
        interval = f"{self.interval_seconds * 1e3:g} ms"
        return f"Full scale is {self.full_scale_hz:,} Hz, and a row is read for {interval}."
