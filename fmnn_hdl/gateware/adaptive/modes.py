"""How far a row is from what is usual, and learning what is usual."""

from collections.abc import Sequence

from amaranth.hdl import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.parts.adders import reached, stepped
from fmnn_hdl.gateware.parts.checks import check_at_least
from fmnn_hdl.gateware.parts.counters import count
from fmnn_hdl.gateware.parts.memory import loadable_memory, read, scratch_memory, write
from fmnn_hdl.gateware.parts.ports import Block, wires_in
from fmnn_hdl.gateware.parts.states import OneHotStates, raised
from fmnn_hdl.gateware.pulse import delayed
from fmnn_hdl.spec import (
    DISTANCE_BITS,
    DISTANCE_UNIT,
    ESTABLISHED,
    FARTHEST,
    SETTLED,
    STRANGE,
    UNIT_BITS,
    WIDTH_MARGIN,
    ModeLayout,
)


class ModeDistances(Block):
    """Measures a row against each mode of one class in turn, and can teach it to one of them.

    `fmnn_hdl.model.modes.Modes` is its model. One adder does all of the arithmetic. To divide by a
    box's width, it adds the distance outside once for each width that 256 holds. To divide by the
    limit, it counts how often that can be subtracted. All inputs but `byte` and `owner` are
    strobes, which may come while `busy` is low.
    """

    def __init__(self, layout: ModeLayout, *, init: Sequence[int] = ()) -> None:
        check_at_least("the number of inputs", layout.inputs, 1)
        check_at_least("the number of modes", layout.modes, 1)
        self._layout, self._init = layout, list(init)
        super().__init__(
            byte=In(8),
            load=In(1),  # `byte` is the row's next input; any past the last are ignored
            rewind=In(1),  # go back to the first input and the state's first byte; the row stays
            **wires_in("measure", "teach"),  # begin on the modes of a class
            owner=In(8),  # that class, which must be held
            busy=Out(1),
            distance=Out(DISTANCE_BITS),
            state=Out(8),  # each of its bytes in turn; they begin as `init`
            **wires_in("skip", "write"),  # go to the next; `write` first stores `byte`
        )

    def elaborate(self, platform: object) -> Module:
        m, layout = Module(), self._layout
        m.submodules.modes = modes = loadable_memory(8, layout.state_bytes, self._init)
        states, storing = OneHotStates(m), modes.write_port()
        first_state = "REFERENCE" if layout.has_references else "EDGE"

        # The modes' bytes are interleaved, so that finding a mode takes no multiplication.
        # `field` is the byte at `address` from the second clock after a step.
        mode, address = Signal(range(layout.modes)), Signal(range(layout.state_bytes))
        field, step, step_next = read(m, modes, address), Signal(), Signal()
        m.d.comb += step.eq(delayed(m, step_next, name="stepping"))  # to keep its logic shallow
        opening, closing, next_mode, next_column = Signal(), Signal(), Signal(), Signal()
        rewinding, stride = self.rewind | opening | closing, Mux(self.busy, layout.modes, 1)
        count(m, address, step | self.skip | self.write, clear=rewinding, by=stride)
        opened = stepped(mode, next_mode)
        with m.If(opening):
            m.d.sync += [mode.eq(opened), address[: len(mode)].eq(opened)]
        m.d.comb += [storing.addr.eq(address), self.state.eq(field)]
        m.d.comb += [storing.en.eq(self.write), storing.data.eq(self.byte)]
        column, is_low = Signal(range(layout.inputs + 2), init=1), Signal()
        full, referring, at_limit = reached(column, layout.inputs + 1), Signal(), Signal()
        count(m, column, self.load & ~full | next_column, clear=rewinding)
        inverse = self._inverse(m, column, field, referring) ^ is_low.replicate(8)

        # `room` is the edge less the value, and at last the limit. Adding `inverse` spares gates.
        room, width, widths, moved = (
            Signal(shape, reset_less=True, name=name)
            for shape, name in ((signed(9), "room"), (9, "width"), (8, "widths"), (8, "moved"))
        )
        outside, weighing, dividing = room[-1], Signal(), Signal()
        total = self._total(m, room, weighing, dividing)
        difference = (Cat(1, field) + Cat(1, inverse | at_limit.replicate(8), 1))[1:]
        quotient = Signal.like(self.distance, reset_less=True)
        free, established, settled, found, has_spare, spare_is_free = (
            Signal(name=name, reset_less=True)
            for name in ("free", "established", "settled", "found", "has_spare", "is_free")
        )
        nearest, spare = (Signal.like(mode, name=name) for name in ("nearest", "spare"))
        teaching, growing, starting = Signal(), Signal(), Signal()
        widening, next_input = Signal(), Signal()
        with m.If(opening | next_input):  # the stored edges add up to 255 too much
            m.d.sync += width.eq(Mux(opening, 1, WIDTH_MARGIN - 255))
            m.d.sync += is_low.eq(0)
        with m.Elif(widening):
            m.d.sync += width.eq(width + field)

        with states.during("IDLE"):
            m.d.sync += [mode.eq(0), growing.eq(0), starting.eq(0), teaching.eq(self.teach)]
            m.d.sync += Cat(found, has_spare, spare_is_free).eq(0)
            with m.If(self.measure | self.teach):
                m.d.sync += [self.busy.eq(1), self.distance.eq(FARTHEST)]
                states.go("OPEN")
        states.steps(OPEN=[opening, step_next], then="FIND")
        with states.during("FIND", then="OWNER"):
            m.d.sync += total.eq(-1)
        with states.during("OWNER", then="ROWS"):
            states.go("NEXT", when=(field != self.owner) & (teaching | layout.scaled))
        with states.during("ROWS", then="COUNT"):
            m.d.sync += [free.eq(field == 0), settled.eq(field == SETTLED)]
            m.d.sync += established.eq(_at_least(field, ESTABLISHED))
            m.d.comb += [widening.eq(~starting), step_next.eq(1)]
        with states.during("COUNT", then="NEXT"):
            m.d.comb += [storing.en.eq(growing & ~settled), storing.data.eq(width)]
            far, near_limit = (_at_least(self.distance, DISTANCE_UNIT >> n) for n in (0, 2))
            moves = ~established | far | near_limit & ~settled
            states.go("FETCH", when=Mux(growing, moves, established | teaching & ~free))
            with m.If(~established & (free | ~spare_is_free)):
                m.d.sync += [spare.eq(mode), has_spare.eq(1), spare_is_free.eq(free)]
        states.steps(FETCH=[next_input], then=first_state)

        # With nothing to store, the address runs ahead, and an input inside the box takes four
        # clocks. Whether it was outside shows only when the next input has begun.
        ahead = ~growing & layout.has_references
        with states.during("REFERENCE", then="SUBTRACT"):
            m.d.comb += raised(referring)
            with m.If(is_low & outside):
                states.go("MOVE")
            with m.Else():
                m.d.comb += [step.eq(1), step_next.eq(ahead)]
        states.steps(SUBTRACT=[step_next.eq(ahead), next_input], then="EDGE")

        # Each input's high edge, and then its low one. Weighing needs the width, and so both.
        with states.during("EDGE", then="MOVE"):
            m.d.comb += [widening.eq(1), step_next.eq(~ahead)]
            m.d.sync += widths.eq(0)
            m.d.sync += moved.eq(Mux(starting, ~inverse, (Cat(1, ~inverse) + Cat(1, field))[2:]))
            with m.If(~(is_low & outside & ~growing & layout.scaled)):
                m.d.sync += room.eq(difference)
            with m.If(ahead & ~is_low):
                m.d.comb += raised(next_column)
                m.d.sync += is_low.eq(1)
                states.go("EDGE")
            with m.Elif(ahead & ~full):
                states.go("REFERENCE")
        with states.during("MOVE", then="WEIGH"):
            m.d.comb += [storing.data.eq(moved), next_column.eq(is_low & ~ahead)]
            m.d.comb += storing.en.eq(growing & (outside | starting))
            m.d.sync += weighing.eq(outside & ~growing & (is_low | (not layout.scaled)))
        with states.during("WEIGH"):
            more = widths + width
            m.d.sync += widths.eq(more)
            m.d.sync += weighing.eq(weighing & established & layout.scaled & (more[8:] == 0))
            with m.If(~weighing):
                m.d.comb += next_input.eq(is_low)
                with m.If(~is_low):
                    m.d.sync += is_low.eq(1)
                    states.go("EDGE")
                with m.Elif(full):
                    states.go("LIMIT")
                    states.go("NEXT", when=growing)
                with m.Else():
                    states.go(first_state)

        # A mode that is not established comes back for its second limit.
        with states.during("LIMIT", then="SKIP"):
            m.d.comb += [step.eq(1), at_limit.eq(1)]
            m.d.sync += [room.eq(difference), is_low.eq(1), quotient.eq(0)]
            with m.If(established | is_low):
                m.d.sync += dividing.eq(1)
                states.go("FIRST")
        states.steps(SKIP=[], then="LIMIT")
        states.steps(FIRST=[], then="DIVIDE")
        with states.during("DIVIDE"):
            m.d.sync += quotient.eq(quotient + 1)
            no_nearer = quotient == self.distance
            with m.If(~total[-1] & ~no_nearer | ~found):
                m.d.sync += nearest.eq(mode)
            with m.If(~total[-1]):
                m.d.sync += self.distance.eq(quotient)
            with m.If(~total[-1] | no_nearer):
                m.d.sync += [found.eq(1), dividing.eq(0)]
                states.go("NEXT")
        with states.during("NEXT", then="FIND"):
            m.d.comb += raised(opening, next_mode, step_next)
            states.go("CHOOSE", when=growing | reached(mode, layout.modes - 1))
        with states.during("CHOOSE"):  # TEACH takes a second pass, over the mode that is to grow
            m.d.comb += raised(closing)
            strange = has_spare & _at_least(self.distance, STRANGE)
            with m.If(teaching & ~growing & (found | has_spare)):
                m.d.sync += [mode.eq(Mux(strange, spare, nearest)), starting.eq(strange)]
                m.d.sync += growing.eq(1)
                states.go("OPEN")
            with m.Else():
                m.d.sync += self.busy.eq(0)
                states.go("IDLE")
        return m

    def _inverse(self, m: Module, column: Signal, field: Value, referring: Value) -> Value:
        """Keep the row. Returns 127 less the value in `column`, which counts from 1."""
        m.submodules.row = row = scratch_memory(8, self._layout.inputs + 2)
        write(m, row, column, self.byte ^ 0x80, self.load)
        if not self._layout.has_references:
            return ~read(m, row, column)
        stored = read(m, row, Mux(referring, field, column))
        value, subtracting = Signal(8, reset_less=True), Signal()
        m.d.sync += subtracting.eq(0)
        with m.If(referring):
            m.d.sync += [value.eq(~stored), subtracting.eq(field != 0)]
        with m.If(subtracting):
            m.d.sync += value.eq((value + stored)[1:9])
        return value

    def _total(self, m: Module, room: Value, weighing: Value, dividing: Value) -> Signal:
        """The sum of what was weighed, below -1. Each clock of dividing adds the limit."""
        layout = self._layout
        dropped = min(UNIT_BITS, layout.limit_shift)  # low bits that both would leave 0
        weighed = Cat(room[:8], 1).as_signed() << UNIT_BITS - dropped
        limit = room[:8] << layout.limit_shift - dropped
        most = 255 * layout.inputs * (256 // WIDTH_MARGIN if layout.scaled else 1)
        total = Signal(signed((most << UNIT_BITS - dropped).bit_length() + 1), reset_less=True)
        with m.If(weighing | dividing):
            m.d.sync += total.eq(total + Mux(dividing, limit, weighed))
        return total


def _at_least(value: Value, power_of_two: int) -> Value:
    return value[power_of_two.bit_length() - 1 :].any()
