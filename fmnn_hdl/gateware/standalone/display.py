"""The latest answer: kept for a host, and shown on pins."""

from collections.abc import Sequence
from typing import NamedTuple

from amaranth.hdl import Cat, Const, Module, Mux, Shape, Signal, Value
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.parts.counters import count, cycle
from fmnn_hdl.gateware.parts.memory import loadable_memory, read
from fmnn_hdl.gateware.parts.ports import Block, wires_in
from fmnn_hdl.gateware.pulse import delayed
from fmnn_hdl.gateware.sensors.layout import LatestAnswer
from fmnn_hdl.gateware.standalone.layout import COUNT_BITS, INTERVAL_BITS, PinLayout
from fmnn_hdl.spec import CONFIDENCE_BITS, DISTANCE_BITS, UNIT_BITS

FLAG_PINS = ("known", "confidence", "toggle", "distance")
INDEX_BITS = 9
_SETTLE_CLOCKS = 4  # for an answer to be looked up and shown


class AnswerForm(NamedTuple):
    """The words with which a core answers a row.

    They begin with that many `values` of that `shape`, or with none, the class. If it `decides`,
    the confidence and the distance follow.
    """

    values: int
    shape: Shape
    decides: bool


class OutputTable(NamedTuple):
    """How answers become the readings that the output pins show.

    An answer loses `shift` low bits, is clipped to `INDEX_BITS` and is looked up in its target's
    part of `readings`. With several class scores, the place of the first largest is looked up.
    Those must come two clocks apart or more, and stay for as long.
    """

    readings: Sequence[int]
    shift: int


class Display(Block):
    """Keeps the words of each answer until the next, and shows them.

    With no `output_table`, it shows a class that DECIDE gave, in binary. `flags` adds `FLAG_PINS`
    after those of `layout`. All but the toggle are then low while there is no answer. The
    confidence pin is high for that share of each interval, and the distance pin for half of it at
    the limit of `known`.
    """

    def __init__(
        self, layout: PinLayout, form: AnswerForm, output_table: OutputTable | None, *, flags: bool
    ) -> None:
        self.layout, self.form, self._output_table, self._flags = layout, form, output_table, flags
        super().__init__(
            answer=In(16),
            **wires_in("valid", "finished"),  # strobes: for each answer, and after a row's last
            withdraw=In(1),
            beat=In(1),
            phase=In(INTERVAL_BITS),  # from a `Source`, as `beat` is
            pins=Out(layout.output_pins + flags * len(FLAG_PINS)),
            latest=Out(LatestAnswer),
            distance=Out(DISTANCE_BITS),
            values=Out(data.ArrayLayout(form.shape, form.values)),  # the words that are no class
            answered=Out(1),
            count=Out(COUNT_BITS),  # of the answers; it counts round
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        layout, form, latest = self.layout, self.form, self.latest
        label, trust = Signal(range(max(layout.classes, 1))), Signal(CONFIDENCE_BITS + 1)
        leading = [*self.values] or [label]
        is_leading = self._keep(m, leading, [trust, self.distance] * form.decides)

        table = self._output_table
        shown = self._look_up(m, table, self.valid & is_leading) if table else label
        m.d.comb += [
            latest.label.eq(label),
            latest.confidence.eq(trust),
            latest.known.eq(trust[-1] if form.decides else 1),
        ]

        # The count changes with the words, so that a host never sees one without the other.
        m.d.sync += self.count.eq(self.count + (self.finished & ~self.withdraw))
        m.d.sync += self.answered.eq((self.answered | self.finished) & ~self.withdraw)
        if not self._flags:
            m.d.comb += self.pins.eq(shown)
            return m

        limited = Mux(self.distance[UNIT_BITS + 1 :].any(), -1, self.distance)[: UNIT_BITS + 1]
        confident, distant = (  # a sum's carry needs no inverters, as a comparison would
            delayed(m, (level + self.phase[-len(level) :])[-1], name="duty")
            for level in (latest.confidence, limited)
        )
        toggle = delayed(m, self.count[0], _SETTLE_CLOCKS, name="toggle")
        answer = Cat(shown, latest.known, confident, 0, distant)
        m.d.sync += self.pins.eq(Mux(self.answered, answer, 0))
        m.d.sync += self.pins[-2].eq(toggle)
        return m

    def _keep(self, m: Module, leading: Sequence[Value], further: Sequence[Value]) -> Value:
        """Store each answer in its register. Returns whether the next is one of the leading."""
        place = Signal(range(len(leading) + len(further)))
        count(m, place, self.valid, clear=self.finished)
        for number, register in enumerate([*leading, *further]):
            with m.If(self.valid & (place == number)):
                m.d.sync += register.eq(self.answer)
        return place < len(leading) if further else Const(1)

    def _look_up(self, m: Module, table: OutputTable, valid: Value) -> Value:
        """Each target's pulse train or levels, which are low until its first answer."""
        column, per_row = self.layout.target, max(self.form.values, 1)
        answer = Signal(self.form.shape if self.form.values else range(self.layout.classes))
        arrived, index = delayed(m, valid, name="arrived"), Signal(INDEX_BITS, reset_less=True)
        place, last = cycle(m, per_row, arrived, name="place")
        m.d.comb += answer.eq(self.answer)
        if per_row > self.layout.targets:
            best, better = Signal.like(answer, reset_less=True), Signal(reset_less=True)
            m.d.sync += better.eq((answer > best) | (place == 0))
            with m.If(arrived & better):
                m.d.sync += [best.eq(answer), index.eq(place)]
            address, found = index, [delayed(m, arrived & last, 2, name="found")]
        else:
            coarse = answer.shift_right(table.shift)
            clipped = Mux(coarse[INDEX_BITS:].any(), (1 << INDEX_BITS) - 1, coarse)
            m.d.sync += index.eq(Mux(answer < 0, 0, clipped))
            address = Cat(index, place)
            found = [delayed(m, arrived & (place == n), name=f"found_{n}") for n in range(per_row)]

        memory = loadable_memory(column.bits, len(table.readings), table.readings)
        m.submodules.table = memory
        reading, pins = read(m, memory, address), []
        for number, strobe in enumerate(found):
            shown = Signal(column.bits, name=f"shown_{number}")
            with m.If(strobe):
                m.d.sync += shown.eq(reading)
            if column.pulsed:
                phase = Signal(INTERVAL_BITS, name=f"phase_{number}")
                with m.If(self.beat):
                    m.d.sync += phase.eq(phase + shown)
            pins.append(phase[-1] if column.pulsed else shown)
        return Cat(pins)
