"""From a core's answers to pulse trains and levels."""

from collections.abc import Sequence
from typing import NamedTuple

from amaranth.hdl import Cat, Module, Mux, Shape, Signal
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.parts.memory import loadable_memory
from fmnn_hdl.gateware.parts.ports import Block
from fmnn_hdl.gateware.pulse import delayed
from fmnn_hdl.gateware.standalone.layout import PinLayout
from fmnn_hdl.gateware.standalone.meter import INTERVAL_BITS

INDEX_BITS = 9


class OutputTable(NamedTuple):
    """How answers become the readings that the output pins show.

    An answer loses `shift` low bits, is clipped to `INDEX_BITS` and is looked up in its target's
    part of `table`. With several `class_scores`, the place of the first largest is looked up.
    """

    shape: Shape
    table: Sequence[int]
    shift: int = 0
    class_scores: int = 1


class Outputs(Block):
    """Shows each answer until the next. The pins are low until the first."""

    def __init__(self, layout: PinLayout, output_table: OutputTable) -> None:
        self._layout, self._output_table = layout, output_table
        super().__init__(
            answer=In(output_table.shape),
            valid=In(1),  # class scores must come two clocks apart or more, and stay for as long
            beat=In(1),  # from a `Source`
            pins=Out(layout.output_pins),
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        layout, output_table, answer = self._layout, self._output_table, self.answer
        column, per_row = layout.target, max(layout.targets, output_table.class_scores)
        m.submodules.table = table = loadable_memory(
            column.bits, len(output_table.table), output_table.table
        )
        read = table.read_port()

        arrived, place = delayed(m, self.valid, name="arrived"), Signal(range(per_row))
        last = place == per_row - 1
        with m.If(arrived):
            m.d.sync += place.eq(Mux(last, 0, place + 1))
        index = Signal(INDEX_BITS, reset_less=True)
        if output_table.class_scores > 1:
            best, better = Signal.like(answer, reset_less=True), Signal(reset_less=True)
            m.d.sync += better.eq((answer > best) | (place == 0))
            with m.If(arrived & better):
                m.d.sync += [best.eq(answer), index.eq(place)]
            m.d.comb += read.addr.eq(index)
            found = [delayed(m, arrived & last, 2, name="found")]
        else:
            coarse = answer.shift_right(output_table.shift)
            clipped = Mux(coarse[INDEX_BITS:].any(), (1 << INDEX_BITS) - 1, coarse)
            m.d.sync += index.eq(Mux(answer < 0, 0, clipped))
            m.d.comb += read.addr.eq(Cat(index, place))
            found = [delayed(m, arrived & (place == n), name=f"found_{n}") for n in range(per_row)]

        for number, strobe in enumerate(found):
            shown = Signal(column.bits, name=f"shown_{number}")
            with m.If(strobe):
                m.d.sync += shown.eq(read.data)
            if column.pulsed:
                phase = Signal(INTERVAL_BITS, name=f"phase_{number}")
                with m.If(self.beat):
                    m.d.sync += phase.eq(phase + shown)
                shown = phase[-1]
            m.d.comb += self.pins.word_select(number, column.pins).eq(shown)
        return m
