"""The latest answer: kept for a host, and shown on pins."""

from collections.abc import Sequence
from typing import NamedTuple

from amaranth.hdl import Cat, Const, Module, Mux, Shape, Signal, Value
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.parts.ports import Block, wires_in
from fmnn_hdl.gateware.pulse import delayed
from fmnn_hdl.gateware.sensors.layout import LatestAnswer
from fmnn_hdl.gateware.standalone.layout import COUNT_BITS, PinLayout
from fmnn_hdl.gateware.standalone.meter import INTERVAL_BITS
from fmnn_hdl.gateware.standalone.outputs import Outputs, OutputTable
from fmnn_hdl.spec import CONFIDENCE_BITS, DISTANCE_BITS, UNIT_BITS

FLAG_PINS = ("known", "confidence", "toggle", "distance")
_SETTLE_CLOCKS = 4  # for `Outputs` to show what it was given


class AnswerForm(NamedTuple):
    """The words with which a core answers a row.

    They begin with that many `values` of that `shape`, or with none, the class. If it `decides`,
    the confidence and the distance follow.
    """

    values: int
    shape: Shape
    decides: bool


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

        shown = label
        if self._output_table:
            m.submodules.outputs = outputs = Outputs(layout, self._output_table)
            m.d.comb += [outputs.answer.eq(self.answer), outputs.valid.eq(self.valid & is_leading)]
            m.d.comb += outputs.beat.eq(self.beat)
            shown = outputs.pins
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
        confident, distant = (
            delayed(m, level > self.phase[-len(level) :], name="duty")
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
        with m.If(self.finished):
            m.d.sync += place.eq(0)
        with m.Elif(self.valid):
            m.d.sync += place.eq(place + 1)
        for number, register in enumerate([*leading, *further]):
            with m.If(self.valid & (place == number)):
                m.d.sync += register.eq(self.answer)
        return place < len(leading) if further else Const(1)
