"""Rows from pins, which carry pulse rates or logic levels."""

from collections.abc import Sequence

from amaranth.hdl import Array, Cat, Module, Signal, Value
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In

from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware.parts.counters import count, cycle, strobe_at
from fmnn_hdl.gateware.parts.memory import loadable_memory, read
from fmnn_hdl.gateware.pulse import delayed, kept
from fmnn_hdl.gateware.sensors.reader import Health
from fmnn_hdl.gateware.standalone.layout import COUNT_BITS, FEWEST_CLOCKS, INTERVAL_BITS, PinLayout
from fmnn_hdl.gateware.standalone.source import Source


class PinSource(Source):
    """Counts edges and watches levels for one interval, offers each column, and starts again.

    A row is taught if the last pin was low, and no level changed. RECORD starts a new interval.
    `values` are the core's byte for every reading of every column. `pins` is unsynchronized.
    """

    framed = False

    def __init__(self, layout: PinLayout, values: Sequence[int], *, clock_hz: int) -> None:
        if layout.full_scale_hz * FEWEST_CLOCKS > clock_hz:
            raise UserError(
                f"A full scale of {layout.full_scale_hz:,} Hz is too high for a clock of "
                f"{clock_hz / 1e6:g} MHz, since a period needs {FEWEST_CLOCKS} clocks. "
                f"Use --full-scale {clock_hz // FEWEST_CLOCKS} or less."
            )
        self._layout, self._values, self._clock_hz = layout, values, clock_hz
        super().__init__({"pins": In(layout.input_pins)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        layout, words, status = self._layout, self.words, self.status
        m.submodules.values = values = loadable_memory(8, len(self._values), self._values)

        # After each `tick`, an interval opens on the next beat.
        opened, beats = Signal(), Signal(INTERVAL_BITS + 1)
        done = beats[-1]
        with m.If(self.tick):
            m.d.sync += [opened.eq(0), beats.eq(0)]
        with m.Elif(self.beat & ~done):
            m.d.sync += [opened.eq(1), beats.eq(beats + opened)]
        readings, resting, unsteady = self._measure(m, opened, done)

        # A column's byte is there two clocks after its number.
        taken = words.valid & words.ready
        column, last = cycle(m, len(readings), taken, name="column")
        reading = delayed(m, Array(readings)[column], name="reading")
        settling, stands = Signal(), done & ~self.tick & ~taken & ~self.request
        m.d.sync += [
            self.tick.eq(taken & last | self.request),
            settling.eq(stands),
            words.valid.eq(settling & stands),
        ]
        m.d.comb += [
            self.value.eq(read(m, values, Cat(reading, column))),
            words.payload.eq(reading | unsteady << COUNT_BITS),
            self.first.eq(column == 0),
            self.beat.eq(strobe_at(m, layout.beat_hz / self._clock_hz, name="beat")),
            self.taught.eq(status.teaching),
            status.health.eq(Health.WORKING),
        ]

        if layout.taught:
            label = self.value[: max(layout.classes - 1, 0).bit_length()]
            named = label < layout.classes if layout.classes else 1
            with m.If(words.valid):  # the last column is the class
                m.d.sync += status.teaching.eq(~resting & ~unsteady & named)
                m.d.sync += status.label.eq(label)
        return m

    def _measure(self, m: Module, opened: Value, done: Value) -> tuple[list[Value], Value, Value]:
        """The readings, the last pin, and whether a level changed. All hold while `done`."""
        pins, unsteady, changes = Signal.like(self.pins, name="synchronized"), Signal(), []
        m.submodules.synchronizer = FFSynchronizer(self.pins, pins)

        def held(levels: Value, name: str) -> Signal:
            before = kept(m, levels, ~done, name=name)
            changes.append(before != levels)
            return before

        def counted(pin: Value, name: str) -> Signal:
            pulses = Signal(COUNT_BITS, name=name, reset_less=True)
            rose = pin & ~delayed(m, pin, name=f"{name}_pin")
            # It saturates. Two edges are two clocks apart or more, so it has settled by the next.
            step = delayed(m, rose & opened & ~done & ~pulses.all(), name=f"{name}_step")
            count(m, pulses, step, clear=~opened)
            return pulses

        readings, first = [], 0
        for number, column in enumerate(self._layout.columns):
            own = pins[first : first + column.pins]
            readings.append((counted if column.pulsed else held)(own, f"column_{number}"))
            first += column.pins
        resting = held(pins[-1], "resting") if self._layout.taught else pins[-1]
        with m.If(~done):
            m.d.sync += unsteady.eq(opened & (unsteady | Cat(changes).any()))
        return readings, resting, unsteady
