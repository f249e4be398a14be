"""Learning in the field without forgetting."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value

from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware.commands import Core, ExtendedOp, Op
from fmnn_hdl.gateware.interface.forwarder import Forwarder
from fmnn_hdl.gateware.interface.state import Region, StatePort
from fmnn_hdl.gateware.parts.adders import reached
from fmnn_hdl.gateware.parts.checks import check_at_least
from fmnn_hdl.gateware.parts.counters import count
from fmnn_hdl.gateware.parts.states import OneHotStates, raised
from fmnn_hdl.gateware.pulse import delayed
from fmnn_hdl.gateware.trainer.store import READ_LATENCY, Store
from fmnn_hdl.spec import NEAR_BITS, ExampleLayout


class ExampleMemory(Core):
    """A core that keeps examples in a ring of slots, and replays some with each row it is taught.

    Rows that are learned as they arrive undo each other. TEACH learns the row in hand as the class
    that its data names, and then the ring's next `layout.replays` examples. On the way, the row
    takes an empty slot of its class, or one of its class's among the last replays. A row that is
    near the last one kept takes none, so a signal that dwells cannot flush the ring. A row whose
    bytes have an odd sum gets one replay fewer: with steps of one length, the replays could fall
    into step with the ring, and the same few slots would be the only ones ever replaced.

    For regression the row includes its targets, and the data is 0. The row stays in hand until the
    next VALUE, so TEACH can follow an answer. `fmnn_hdl.model.examples.Examples` is the model.

    `store` has at least `layout.store_bytes`, and begins as `Examples.state` gives it. If they are
    `readable`, the examples are a region of the state, which can be read and written. SEED then
    starts the replays again as at power-on, so that a host can repeat a lesson exactly.
    """

    def __init__(
        self, core: Core, *, layout: ExampleLayout, store: Store, readable: bool = True
    ) -> None:
        check_at_least("an example memory's slots", layout.slots, 1)
        check_at_least("an example memory's replays", layout.replays, 1)
        if store.size < layout.store_bytes:
            raise UserError(f"these examples need {layout.store_bytes} bytes, not {store.size}")
        self.inner, self._layout, self._store, self._readable = core, layout, store, readable
        super().__init__()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.store = store = self._store
        layout, forwarder = self._layout, Forwarder(m, self, self.inner)
        byte, data = store.read_data, forwarder.word.data[:8]
        teaching = forwarder.taken(ExtendedOp.TEACH, hold=True)
        reading, writing = Signal(), Signal()
        if self._readable:
            port = StatePort(m, forwarder, Region.EXAMPLES)
            m.d.comb += [reading.eq(port.read), writing.eq(port.write)]

        # `column` goes through a row, or through the state. Rows lie in two areas after the slots.
        column = Signal(range(1 + (layout.state_bytes if self._readable else layout.columns)))
        cursor = Signal(range(layout.state_bytes + 1))
        area, in_hand, at_cursor, browsing = Signal(), Signal(), Signal(), Signal()
        rows = Const(layout.store_bytes // layout.stride // 2 - 1)
        in_row = Cat(column[: layout.stride.bit_length() - 1], area, rows)
        m.d.comb += [
            store.addr.eq(Mux(at_cursor, cursor, Mux(browsing | writing, column, in_row))),
            store.write.eq(writing),
            store.write_data.eq(data),
            forwarder.reply_word.eq(byte),
        ]
        given, hand, kept, any_kept, differs = self._take_row(m, forwarder, column, area)
        with m.If(forwarder.held):
            m.d.comb += area.eq(hand)
        advancing, rewinding = Signal(), Signal()
        ended = forwarder.taken(Op.REWIND, Op.PREDICT, Op.LEARN, Op.JUDGE)
        count(m, column, given | writing | advancing, clear=ended | rewinding)

        wait = Signal(READ_LATENCY)  # shifts in ones while the address stands

        def once_read() -> Value:
            m.d.sync += wait.eq(Cat(1, wait))
            return wait[-1]

        label, done = Signal(range(max(layout.classes, 1))), Signal(range(layout.replays + 1))
        walking, filled, takes, last_slot = Signal(), Signal(), Signal(), Signal()
        last_column = delayed(m, reached(column, layout.columns - 1), name="last_column")
        replacing, odd, replayed = Signal(), Signal(), Signal()
        m.d.sync += replacing.eq(replacing | reached(done, layout.replays - layout.replacing))
        count(m, done, replayed, clear=teaching)
        no_such_class = delayed(m, data >= max(layout.classes, 1), name="no_such_class")
        skipping, stepping = Signal(), Signal()
        with m.If(seeded := self._readable & forwarder.taken(Op.SEED)):
            m.d.sync += any_kept.eq(0)
        wrapping, stride = rewinding & last_slot, Mux(skipping, 1 + layout.columns, 1)
        count(m, cursor, stepping, clear=seeded | wrapping, by=stride)
        m.d.sync += wait.eq(0)
        states = OneHotStates(m)
        with states.during("LISTEN"):
            m.d.sync += [label.eq(data), Cat(walking, replacing, odd).eq(0), in_hand.eq(1)]
            with m.If(reading):
                m.d.sync += browsing.eq(1)
                states.go("READ")
            states.go("BEGIN", when=teaching)
        with states.during("READ"), m.If(once_read()), m.If(forwarder.reply()):
            m.d.comb += raised(advancing)
            m.d.sync += browsing.eq(0)
            states.go("RELEASE")
        with states.during("BEGIN"), m.If(forwarder.send(Op.REWIND)):
            m.d.comb += raised(rewinding)
            states.go("FETCH")
            states.go("RELEASE", when=no_such_class)

        # Learn the row in hand, or a slot's. With both flags, the one is copied to the other.
        with states.during("FETCH"):
            m.d.comb += at_cursor.eq(~in_hand)
            is_label = in_hand & last_column & bool(layout.classes)
            with m.If(once_read()):
                states.go("COPY", when=forwarder.send(Op.VALUE, Mux(is_label, label, byte)))
        with states.during("COPY", then="FETCH"):
            m.d.comb += raised(at_cursor, advancing, stepping.eq(walking))
            m.d.comb += store.write.eq(in_hand & walking)
            m.d.sync += odd.eq(odd ^ data[0])
            states.go("LEARN", when=last_column)
        with states.during("LEARN"), m.If(forwarder.send(Op.LEARN, layout.rate)):
            m.d.comb += replayed.eq(odd & ~walking)
            states.go("NEXT")
        with states.during("NEXT", then="TAG"):
            m.d.comb += raised(rewinding)
            m.d.sync += [walking.eq(1), last_slot.eq(0)]
            states.go("RELEASE", when=reached(done, layout.replays))
        with states.during("TAG"):
            m.d.comb += at_cursor.eq(1)
            own, new = byte[1:][: len(label)] == label[:7], differs | ~any_kept
            m.d.sync += [filled.eq(byte[0]), takes.eq(new & own & (~byte[0] | replacing))]
            m.d.sync += last_slot.eq(reached(cursor, layout.state_bytes - 1 - layout.columns))
            states.go("CHOOSE", when=once_read())
        with states.during("CHOOSE", then="FETCH"):
            m.d.comb += [at_cursor.eq(1), stepping.eq(1), skipping.eq(~filled & ~takes)]
            tag_bits = max(1 + len(label), layout.rate.bit_length())  # LEARN has cleared the others
            m.d.comb += [store.write.eq(takes), store.write_data[:tag_bits].eq(Cat(1, label))]
            m.d.comb += kept.eq(takes)
            m.d.comb += replayed.eq(~skipping | last_slot)  # so that an empty ring ends too
            m.d.sync += in_hand.eq(takes)
            states.go("NEXT", when=skipping)
        with states.during("RELEASE"), m.If(forwarder.release()):
            states.go("LISTEN")
        return m

    def _take_row(
        self, m: Module, forwarder: Forwarder, column: Signal, area: Signal
    ) -> tuple[Value, ...]:
        """Write each VALUE to one area, and compare it with the last row kept, in the other.

        Returns the strobe of such a write, the area of the row in hand, the strobe that keeps that
        row, whether any row was kept, and whether this one differs from that.
        """
        store, data = self._store, forwarder.word.data[:8]
        hand, vacant, kept, any_kept, differs = Signal(), Signal(), Signal(), Signal(), Signal()
        full = delayed(m, reached(column, self._layout.given), name="full")
        given = forwarder.taken(Op.VALUE) & ~full
        m.d.comb += area.eq(vacant == given)
        gap = delayed(m, (data.as_signed() - store.read_data.as_signed())[NEAR_BITS:], name="gap")
        with m.If(given):
            m.d.comb += store.write.eq(1)
            m.d.sync += hand.eq(vacant)
            with m.If(column[: self._layout.given.bit_length()] == 0):
                m.d.sync += differs.eq(0)
        with m.If(delayed(m, given, name="compared") & gap.any() & ~gap.all()):
            m.d.sync += differs.eq(1)
        with m.If(kept):
            m.d.sync += [vacant.eq(~hand), any_kept.eq(1), differs.eq(0)]
        return given, hand, kept, any_kept, differs
