"""An I²C controller that plays a table of steps."""

import math
from typing import Any

from amaranth.hdl import Array, Cat, Module, Mux, Signal, Value
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware.parts.adders import reached, stepped_or_loaded
from fmnn_hdl.gateware.parts.memory import loadable_memory, read
from fmnn_hdl.gateware.pulse import delayed, kept
from fmnn_hdl.gateware.sensors.i2c_program import Action, I2cSensor, Step, program
from fmnn_hdl.gateware.sensors.reader import Health, Reader

QUARTER_SECONDS = 0.65e-6  # fast mode: SCL is low for 1.3 µs, and a START is held for 0.6 µs
STALL_SECONDS = 0.1
_FEWEST_CLOCKS = 4  # in a quarter; the next step takes that long to fetch
_RISE_SECONDS, _RISE_CLOCKS = 0.3e-6, 3  # until SCL is seen high


def _quarter_clocks(clock_hz: int) -> int:
    return max(_FEWEST_CLOCKS, math.ceil(QUARTER_SECONDS * clock_hz))


def fastest_rate(sensor: I2cSensor, clock_hz: int) -> float:
    """A sample that just misses a poll waits for another, and must be read before the next."""
    _, loop = program(sensor)
    poll = 1 + [step["action"] for step in loop].index(Action.POLL_UNLESS_READY)
    step_seconds = (4 * _quarter_clocks(clock_hz) + _RISE_CLOCKS) / clock_hz + _RISE_SECONDS
    return 1 / ((len(loop) + poll) * step_seconds)


class I2cReader(Reader):
    """Finds a sensor, wakes it, sets it up, and reads each sample once, at up to 400 kHz.

    After any fault it frees the bus and starts again, so a sensor can be plugged in at any time.
    It waits for a sensor that stretches the clock. Its other members are those of `Reader`.

    Parameters
    ----------
    sensor : I2cSensor
    rate_hz : float
        The rate that `sensor.setup` sets.
    clock_hz : int

    Members
    -------
    scl, sda : In(1)
        The lines, unsynchronized.
    scl_low, sda_low : Out(1)
        Pull a line low. Nothing ever drives one high.
    """

    def __init__(self, sensor: I2cSensor, *, rate_hz: float, clock_hz: int) -> None:
        self._setup, self._loop = program(sensor)
        self._swapped = sensor.byte_order == "little"
        self._quarter = _quarter_clocks(clock_hz)
        self._identities = sensor.identity[1:]
        self._wake_bits = math.ceil(sensor.wake_seconds * clock_hz).bit_length()
        first_sample = (1 << self._wake_bits) + 2 * clock_hz / rate_hz
        self._patience_bits = int(max(STALL_SECONDS * clock_hz, first_sample)).bit_length()
        if (fastest := fastest_rate(sensor, clock_hz)) < rate_hz:
            raise UserError(
                f"With a clock of {clock_hz / 1e6:g} MHz, I²C carries {fastest:.0f} samples a "
                f"second, and not {rate_hz:g}. Use a faster clock or a lower sample rate."
            )
        lines = {"scl": In(1, init=1), "sda": In(1, init=1), "scl_low": Out(1), "sda_low": Out(1)}
        super().__init__(channels=len(sensor.channels), **lines)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        scl, sda = lines = Signal(2, name="lines")
        m.submodules.synchronizer = FFSynchronizer(Cat(self.scl, self.sda), lines)
        position = Signal(range(len(self._setup + self._loop)))
        step = self._step_at(m, position)

        # SCL is low for quarters 0 and 1. Quarter 2 starts again until SCL is seen high.
        timer, quarter = Signal(range(self._quarter)), Signal(4, init=1)
        over, stretched = Signal(), quarter[2] & ~scl
        m.d.sync += [
            timer.eq(Mux(over | stretched, 0, timer + 1)),
            over.eq(reached(timer, self._quarter - 2) & ~over & ~stretched),
        ]
        with m.If(over):
            m.d.sync += quarter.eq(quarter.rotate_left(1))
            with m.If(quarter[0]):
                m.d.sync += self.sda_low.eq(~step.sda)
            with m.If(quarter[1]):
                m.d.sync += self.scl_low.eq(0)
            with m.If(quarter[2]):
                m.d.sync += self.sda_low.eq(~step.sda_after)
            with m.If(quarter[3]):
                m.d.sync += self.scl_low.eq(step.clocked)

        # A step acts as quarter 2 ends, which leaves quarter 3 to fetch the next.
        acting = over & quarter[2]
        does = {a: delayed(m, acting & (step.action == a), name=a.name.lower()) for a in Action}
        bit, shifted = delayed(m, sda, name="bit"), Signal(16, reset_less=True)
        ready = kept(m, bit, does[Action.NOTE_READY], name="ready")
        with m.If(does[Action.SHIFT]):
            m.d.sync += shifted.eq(Cat(bit, shifted))
        m.d.comb += [
            self.value.eq(shifted.rotate_left(8 * self._swapped)),
            self.valid.eq(does[Action.DELIVER]),
            self.confirm.eq(does[Action.CONFIRM_AND_POLL]),
        ]

        silence = Signal(self._patience_bits + 1)
        m.d.sync += silence.eq(Mux(self.confirm | self.retry, 0, silence + 1))
        wrong = does[Action.EXPECT_LOW] & bit | does[Action.EXPECT_HIGH] & ~bit
        wrong |= does[Action.IDENTIFY] & ~shifted[:8].matches(*self._identities)
        self._keep_identity(m, does[Action.IDENTIFY], shifted[:8])
        m.d.sync += self.retry.eq(wrong | silence[-1] & ~self.retry)
        with m.If(self.confirm):
            m.d.sync += self.health.eq(Health.WORKING)
        with m.If(wrong | silence[-1]):
            m.d.sync += self.health.eq(Mux(wrong, Health.MISSING, Health.STALLED))

        polling = self.confirm | does[Action.POLL_UNLESS_READY] & ~ready
        waiting = (step.action == Action.WAIT) & ~silence[self._wake_bits]
        acted = delayed(m, acting & ~waiting, name="acted")
        m.d.sync += position.eq(stepped_or_loaded(position, acted, polling, len(self._setup)))
        with m.If(self.retry):
            m.d.sync += position.eq(0)
        return m

    def _step_at(self, m: Module, position: Value) -> Any:
        """Few steps differ, so the table holds their numbers, and fits one block RAM."""
        steps = [Step.const(step).as_bits() for step in self._setup + self._loop]
        kinds = sorted(set(steps))
        table = loadable_memory(range(len(kinds)), len(steps), map(kinds.index, steps))
        m.submodules.steps, step = table, Signal(Step)
        m.d.comb += step.eq(Array(kinds)[read(m, table, position)])
        return step

    def _keep_identity(self, m: Module, identifying: Value, byte: Value) -> None:
        """An attempt that fails before it has read the identity clears it."""
        answered = Signal()
        with m.If(identifying):
            m.d.sync += [self.identity.eq(byte), answered.eq(1)]
        with m.If(self.retry):
            m.d.sync += [self.identity.eq(Mux(answered, self.identity, 0)), answered.eq(0)]
