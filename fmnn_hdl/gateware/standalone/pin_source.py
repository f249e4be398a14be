"""Rows from pins."""

from collections.abc import Sequence

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib.wiring import In

from fmnn_hdl.gateware.commands import Op, Opcode
from fmnn_hdl.gateware.parts.memory import loadable_memory
from fmnn_hdl.gateware.pulse import delayed
from fmnn_hdl.gateware.sensors.reader import Health
from fmnn_hdl.gateware.standalone.layout import COUNT_BITS, PinLayout
from fmnn_hdl.gateware.standalone.meter import Meter
from fmnn_hdl.gateware.standalone.source import Source


class PinSource(Source):
    """Reads the pins for one interval, offers each column, and starts again.

    A row is taught if the last pin was low, and no level changed. RECORD starts a new interval.
    `values` are the core's byte for every reading of every column.
    """

    framed = False

    def __init__(self, layout: PinLayout, values: Sequence[int], *, clock_hz: int) -> None:
        self._layout, self._meter = layout, Meter(layout, clock_hz=clock_hz)
        self._table = loadable_memory(8, len(values), values)
        self._value = self._table.read_port()
        super().__init__({"pins": In(layout.input_pins)})

    def commands(self) -> list[tuple[Opcode, Value]]:
        return [(Op.VALUE, self._value.data)]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.meter, m.submodules.values = meter, _ = self._meter, self._table
        layout, words, status = self._layout, self.words, self.status
        column = Signal(range(len(layout.columns)))
        reading = delayed(m, meter.readings[column], name="reading")
        taken, last = words.valid & words.ready, column == len(layout.columns) - 1

        # A column's byte is there two clocks after its number.
        settling, stands = Signal(), meter.done & ~meter.start & ~taken & ~self.request
        m.d.sync += [
            meter.start.eq(taken & last | self.request),
            settling.eq(stands),
            words.valid.eq(settling & stands),
        ]
        with m.If(taken):
            m.d.sync += column.eq(Mux(last, 0, column + 1))
        m.d.comb += [
            meter.pins.eq(self.pins),
            self._value.addr.eq(Cat(reading, column)),
            words.payload.eq(reading | meter.unsteady << COUNT_BITS),
            self.first.eq(column == 0),
            self.beat.eq(meter.beat),
            self.tick.eq(meter.start),
            self.taught.eq(status.teaching),
            status.health.eq(Health.WORKING),
        ]

        if layout.taught:
            label = self._value.data[: max(layout.classes - 1, 0).bit_length()]
            named = label < layout.classes if layout.classes else 1
            with m.If(words.valid):  # the last column is the class
                m.d.sync += status.teaching.eq(meter.learn & ~meter.unsteady & named)
                m.d.sync += status.label.eq(label)
        return m
