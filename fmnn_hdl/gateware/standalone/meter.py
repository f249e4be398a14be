"""Reading pulse rates and logic levels from pins."""

from amaranth.hdl import Cat, Module, Signal, Value
from amaranth.lib import data
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware.parts.counters import count, strobe_at
from fmnn_hdl.gateware.parts.ports import Block
from fmnn_hdl.gateware.pulse import delayed
from fmnn_hdl.gateware.standalone.layout import COUNT_BITS, PinLayout

INTERVAL_BITS = COUNT_BITS + 1  # an interval has two beats for each pulse that a byte can count
FEWEST_CLOCKS = 8  # in one period at full scale


class Meter(Block):
    """Counts rising edges and watches levels for one interval, then holds what it found."""

    def __init__(self, layout: PinLayout, *, clock_hz: int) -> None:
        if layout.full_scale_hz * FEWEST_CLOCKS > clock_hz:
            raise UserError(
                f"A full scale of {layout.full_scale_hz:,} Hz is too high for a clock of "
                f"{clock_hz / 1e6:g} MHz, since a period needs {FEWEST_CLOCKS} clocks. "
                f"Use --full-scale {clock_hz // FEWEST_CLOCKS} or less."
            )
        self._layout = layout
        self._beats_per_clock = (1 << INTERVAL_BITS) / (layout.interval_seconds * clock_hz)
        super().__init__(
            pins=In(layout.input_pins),  # unsynchronized; the last is low to learn
            start=In(1),  # drop the readings, and open an interval on the next beat
            done=Out(1),  # from the end of the interval until the clock after `start`
            readings=Out(data.ArrayLayout(layout.reading_bits, len(layout.columns))),  # saturating
            learn=Out(1),
            unsteady=Out(1),  # a level changed during the interval
            beat=Out(1),  # a strobe that never stops, 2**INTERVAL_BITS times in an interval
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pins = Signal.like(self.pins, name="synchronized")
        m.submodules.synchronizer = FFSynchronizer(self.pins, pins)

        m.d.comb += self.beat.eq(strobe_at(m, self._beats_per_clock, name="beat"))

        opened, beats = Signal(), Signal(INTERVAL_BITS + 1)
        m.d.comb += self.done.eq(beats[-1])
        with m.If(self.start):
            m.d.sync += [opened.eq(0), beats.eq(0)]
        with m.Elif(self.beat & ~self.done):
            m.d.sync += [opened.eq(1), beats.eq(beats + opened)]
        counting = opened & ~self.done

        changes = []

        def held(levels: Value, name: str) -> Signal:
            before = Signal(len(levels), name=name, reset_less=True)
            with m.If(~self.done):
                m.d.sync += before.eq(levels)
            changes.append(before != levels)
            return before

        def counted(pin: Value, name: str) -> Signal:
            pulses = Signal(COUNT_BITS, name=name, reset_less=True)
            rose = pin & ~delayed(m, pin, name=f"{name}_pin")
            # Two edges are two clocks apart or more, so the count has settled by the next.
            step = delayed(m, rose & counting & ~pulses.all(), name=f"{name}_step")
            count(m, pulses, step, clear=~opened)
            return pulses

        first = 0
        for number, column in enumerate(self._layout.columns):
            read = counted if column.pulsed else held
            own = pins[first : first + column.pins]
            m.d.comb += self.readings[number].eq(read(own, f"column_{number}"))
            first += column.pins
        if self._layout.taught:
            m.d.comb += self.learn.eq(~held(pins[-1], "resting"))
        with m.If(~self.done):
            m.d.sync += self.unsteady.eq(opened & (self.unsteady | Cat(changes).any()))
        return m
