"""An answer, a confidence, `known` and a distance for each row."""

from collections.abc import Sequence

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.utils import ceil_log2

from fmnn_hdl.gateware.adaptive.modes import ModeDistances
from fmnn_hdl.gateware.adaptive.picker import FULL_CONFIDENCE, confidence_of
from fmnn_hdl.gateware.commands import Core, ExtendedOp, Op
from fmnn_hdl.gateware.interface.forwarder import Forwarder
from fmnn_hdl.gateware.interface.state import Region, StatePort
from fmnn_hdl.gateware.parts.states import OneHotStates
from fmnn_hdl.gateware.pulse import delayed, kept
from fmnn_hdl.spec import UNIT_BITS, ModeLayout, NetworkSpec


def leader(m: Module, spec: NetworkSpec, answer: Value, step: Value, start: Value) -> list[Value]:
    """The class with the most pulses since `start`, and its lead over the next.

    Each `step` takes one output's `answer`, which must have stood for a clock.
    """
    count = answer[: spec.predict_ticks.bit_length()]
    best, second = (Signal(len(count), reset_less=True, name=n) for n in ("best", "second"))
    winner, output = (
        Signal(spec.class_bits, reset_less=True, name=n) for n in ("winner", "output")
    )
    wins, places = (delayed(m, (rival - count)[-1], name="above") for rival in (best, second))
    with m.If(step):
        m.d.sync += output.eq(output + 1)
        with m.If(wins):
            m.d.sync += [best.eq(count), second.eq(best), winner.eq(output)]
        with m.Elif(places):
            m.d.sync += second.eq(count)
    with m.If(start):  # a lone output competes with half of the ticks
        m.d.sync += [best.eq((spec.outputs == 1) * spec.predict_ticks // 2), second.eq(0)]
        m.d.sync += [winner.eq(0), output.eq(spec.first_class)]
    return [winner, delayed(m, (best - second)[: len(count)], name="lead")]


class Decider(Core):
    """Carries out DECIDE, teaches its modes on TEACH, and keeps them as a region of the state.

    DECIDE answers the class, or a regressor's words. Then it answers the confidence in bits 0 to 7
    with `known` in bit 8, and if its data is 1, the distance. A row is known if it lies near a mode
    of that class. The confidence is the winning output's lead over the next, as a share of the
    ticks, and is 0 for an unknown row.

    `classes` is 0 for a regressor. `spec` is that of a pulse core; without it, the core answers a
    class number, with full confidence. `init` is the modes at power-on, as `Modes.state` gives
    them. Unless `writable`, they are constants, and can be neither taught, read nor written.
    """

    def __init__(
        self,
        core: Core,
        *,
        classes: int,
        spec: NetworkSpec | None = None,
        layout: ModeLayout,
        init: Sequence[int] = (),
        writable: bool = True,
    ) -> None:
        self.inner, self._classes, self._spec, self._writable = core, classes, spec, writable
        self._modes = ModeDistances(layout, init=init)
        super().__init__()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.modes = modes = self._modes
        forwarder = Forwarder(m, self, self.inner)
        forwarder.rename(ExtendedOp.DECIDE, Op.PREDICT)
        deciding, data = forwarder.taken(ExtendedOp.DECIDE, hold=True), forwarder.word.data
        winner, confidence = self._pick(m, forwarder, deciding)
        teaching, reading = Signal(), Signal()
        m.d.comb += [
            forwarder.relaying.eq(not self._classes),
            modes.byte.eq(data),
            modes.owner.eq(Mux(teaching, data, winner)),
            modes.load.eq(forwarder.taken(Op.VALUE)),
            modes.rewind.eq(forwarder.taken(Op.REWIND, Op.PREDICT, Op.LEARN, Op.JUDGE)),
        ]
        if self._writable:
            port = StatePort(m, forwarder, Region.MODES)
            m.d.comb += [reading.eq(port.read), modes.write.eq(port.write)]
            m.d.comb += modes.teach.eq(forwarder.taken(ExtendedOp.TEACH, hold=True))
        known = delayed(m, modes.distance[UNIT_BITS:] == 0, name="known")
        states, word = OneHotStates(m), Const(0)

        def replying(answer: Value) -> Value:
            nonlocal word
            word |= Mux(states.open, answer, 0)
            return forwarder.reply()

        with states.during("LISTEN"):
            m.d.sync += teaching.eq(modes.teach)
            states.go("PREDICT", when=deciding)
            states.go("RELEASE", when=modes.teach)
            states.go("READ", when=reading)
        with states.during("PREDICT"):
            states.go("MEASURE", when=forwarder.idle)
        states.steps(MEASURE=[modes.measure], then="CLASS" if self._classes else "MEASURING")
        with states.during("CLASS"):
            states.go("MEASURING", when=replying(winner))
        with states.during("MEASURING"):
            states.go("TRUST", when=~modes.busy)
        with states.during("TRUST"), m.If(replying(Mux(known, Cat(confidence, 1), 0))):
            states.go("RELEASE")
            states.go("DISTANCE", when=data[0])
        with states.during("DISTANCE"):
            states.go("RELEASE", when=replying(modes.distance))
        with states.during("READ"):
            states.go("SKIP", when=replying(modes.state))
        states.steps(SKIP=[modes.skip], then="RELEASE")
        with states.during("RELEASE"), m.If(~modes.busy):
            states.go("LISTEN", when=forwarder.release())
        m.d.sync += forwarder.reply_word.eq(word)
        return m

    def _pick(self, m: Module, forwarder: Forwarder, start: Value) -> tuple[Value, Value]:
        """Take the core's answers. Returns the class and the confidence."""
        spec, answer, answered = self._spec, forwarder.answer, forwarder.answered
        bits = ceil_log2(self._classes)
        if not (spec and self._classes):
            return kept(m, answer[:bits], answered, name="winner"), FULL_CONFIDENCE
        # An answer is compared on one clock, and taken on the next.
        m.d.sync += forwarder.accepting.eq(self.inner.answers.valid & ~forwarder.accepting)
        winner, lead = leader(m, spec, answer, answered, start)
        return winner[:bits], confidence_of(lead, spec)
