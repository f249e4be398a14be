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
from fmnn_hdl.gateware.pulse import delayed, kept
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

    `fmnn_hdl.model.modes.Modes` is its model. An input takes three clocks. One that lies outside
    the box is weighed while the next are compared: to divide by the box's width, its distance is
    added once for each width that 256 holds. To divide by the limit, it counts how often that can
    be subtracted. All inputs but `byte` and `owner` are strobes, for while `busy` is low.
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
        states, blocked = OneHotStates(m), Signal()

        # The modes' bytes are interleaved, so that finding a mode takes no multiplication.
        # `field` is the byte at `address` from the second clock after a step, and `edge` follows.
        mode, address = Signal(range(layout.modes)), Signal(range(layout.state_bytes))
        field, step, step_next = read(m, modes, address, ~blocked), Signal(), Signal()
        edge = delayed(m, field, name="edge")
        m.d.comb += step.eq(delayed(m, step_next, name="stepping"))  # to keep its logic shallow
        opening, closing, next_mode, next_input = Signal(), Signal(), Signal(), Signal()
        rewinding, stride = self.rewind | opening | closing, Mux(self.busy, layout.modes, 1)
        count(m, address, step | self.skip | self.write, clear=rewinding, by=stride)
        opened = stepped(mode, next_mode)
        with m.If(opening):
            m.d.sync += [mode.eq(opened), address[: len(mode)].eq(opened)]
        m.d.comb += self.state.eq(field)
        column = Signal(range(layout.inputs + 2), init=1)
        full, referring = reached(column, layout.inputs + 1), Signal()
        count(m, column, self.load & ~full | next_input, clear=rewinding)
        inverse = self._inverse(m, column, field, referring)

        quotient = Signal.like(self.distance, reset_less=True)
        free, established, settled, found, has_spare, spare_is_free = (
            Signal(name=name, reset_less=True)
            for name in ("free", "established", "settled", "found", "has_spare", "is_free")
        )
        nearest, spare = (Signal.like(mode, name=name) for name in ("nearest", "spare"))
        teaching, growing, starting = Signal(), Signal(), Signal()

        # An input's high edge is compared, and then its low one. `room` is the edge less the value.
        # Adding `inverse` spares gates.
        on_high, on_low, adding_rows, storing_rows = Signal(), Signal(), Signal(), Signal()
        m.d.sync += on_low.eq(on_high)
        inverse ^= on_low.replicate(8)
        room, width = Signal(signed(9), reset_less=True), Signal(9, reset_less=True)
        outside = room[-1]
        with m.If(on_high | on_low & ~(outside & ~growing & layout.scaled)):
            m.d.sync += room.eq((Cat(1, edge) + Cat(1, inverse, 1))[1:])
        with m.If(opening | next_input):  # the stored edges add up to 255 too much
            m.d.sync += width.eq(Mux(opening, 1, WIDTH_MARGIN - 255))
        with m.Elif(on_high | on_low | adding_rows):
            m.d.sync += width.eq(width + edge)

        # Weighing needs the width, and so both edges. All waits while two inputs are outside.
        compared, weighing, dividing = Signal(), Signal(), Signal()
        m.d.sync += compared.eq((on_low | on_high & (not layout.scaled)) & ~growing | blocked)
        m.d.comb += blocked.eq(compared & outside & weighing)
        weighed = self._weigh(m, weighing, compared & outside, room, width, established)
        total = self._total(m, weighed, edge, weighing, dividing)

        # By the time that an edge is moved, the address is one input further on.
        halfway = (Cat(1, ~inverse) + Cat(1, edge))[2:]
        moved = delayed(m, Mux(starting, ~inverse, halfway), name="moved")
        moving = Signal()
        m.d.sync += moving.eq((on_high | on_low) & growing)
        place = (address - Mux(moving, layout.input_bytes * layout.modes, 0))[: len(address)]
        byte = Mux(self.busy, Mux(moving, moved, width[:8]), self.byte)
        stores = self.write | storing_rows | moving & (outside | starting)
        write(m, modes, *(delayed(m, each, name="stored") for each in (place, byte, stores)))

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
        with states.during("ROWS", then="ADD"):
            m.d.sync += [free.eq(field == 0), settled.eq(field == SETTLED)]
            m.d.sync += established.eq(_at_least(field, ESTABLISHED))
        states.steps(ADD=[adding_rows.eq(~starting), step_next], then="COUNT")
        with states.during("COUNT", then="NEXT"):
            m.d.comb += storing_rows.eq(growing & ~settled)
            far, near_limit = (_at_least(self.distance, DISTANCE_UNIT >> n) for n in (0, 2))
            moves = ~established | far | near_limit & ~settled
            states.go("FETCH", when=Mux(growing, moves, established | teaching & ~free))
            with m.If(~established & (free | ~spare_is_free)):
                m.d.sync += [spare.eq(mode), has_spare.eq(1), spare_is_free.eq(free)]
        states.steps(FETCH=[step.eq(layout.has_references), step_next], then="REFERENCE")

        # These three are named for the byte in `field`. After the last input, the address rests on
        # the limit, or on the second limit of a mode that is not established.
        states.steps(REFERENCE=[referring], then="HIGH")
        with states.during("HIGH"), m.If(~blocked):
            m.d.comb += raised(step, next_input)
            onward = growing | ~reached(column, layout.inputs)
            m.d.comb += step_next.eq(onward & layout.has_references)
            states.go("LOW")
        with states.during("LOW", then="REFERENCE"):
            m.d.comb += [on_high.eq(1), step_next.eq(growing | ~full | ~established)]
            states.go("LAST_EDGE", when=full)
        states.steps(LAST_EDGE=[], then="LAST_INPUT")
        with states.during("LAST_INPUT"):
            states.go("WEIGH", when=~blocked)
            states.go("NEXT", when=growing)
        with states.during("WEIGH"), m.If(~weighing):
            m.d.sync += [dividing.eq(1), quotient.eq(0)]
            states.go("FIRST")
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
        refers = self._layout.has_references
        stored = read(m, row, Mux(referring & refers, field, column))
        value, subtracting = Signal(8, reset_less=True), Signal()
        m.d.sync += subtracting.eq(0)
        with m.If(referring):
            m.d.sync += [value.eq(~stored), subtracting.eq((field != 0) & refers)]
        with m.If(subtracting):
            m.d.sync += value.eq((value + stored)[1:9])
        return value

    def _weigh(
        self, m: Module, weighing: Signal, due: Value, room: Value, width: Value, established: Value
    ) -> Value:
        """Take over an input that is `due`, and raise `weighing` for a clock a width.

        Returns the low bits of its `room`.
        """
        weighed, unit = (kept(m, each, ~weighing, name="weighed") for each in (room[:8], width))
        widths = Signal(8, reset_less=True)
        more = widths + unit
        again = established & self._layout.scaled & (more[8:] == 0)
        m.d.sync += [widths.eq(Mux(weighing, more, 0)), weighing.eq(Mux(weighing, again, due))]
        return weighed

    def _total(
        self, m: Module, room: Value, limit: Value, weighing: Value, dividing: Value
    ) -> Signal:
        """The sum of what was weighed, below -1. Each clock of dividing adds the limit."""
        layout = self._layout
        dropped = min(UNIT_BITS, layout.limit_shift)  # low bits that both would leave 0
        weighed = Cat(room, 1).as_signed() << UNIT_BITS - dropped
        limit = limit << layout.limit_shift - dropped
        most = 255 * layout.inputs * (256 // WIDTH_MARGIN if layout.scaled else 1)
        total = Signal(signed((most << UNIT_BITS - dropped).bit_length() + 1), reset_less=True)
        with m.If(weighing | dividing):
            m.d.sync += total.eq(total + Mux(dividing, limit, weighed))
        return total


def _at_least(value: Value, power_of_two: int) -> Value:
    return value[power_of_two.bit_length() - 1 :].any()
