"""A class and a confidence for each row, from as few flip-flops as can be."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value

from fmnn_hdl.gateware.commands import Core, ExtendedOp
from fmnn_hdl.gateware.interface.forwarder import predict_on
from fmnn_hdl.spec import CONFIDENCE_BITS, NetworkSpec

FULL_CONFIDENCE = Const((1 << CONFIDENCE_BITS) - 1)


def confidence_of(lead: Value, spec: NetworkSpec) -> Value:
    """The winner's lead as a share of the ticks. A lone output can lead by only half of them."""
    share = (lead << CONFIDENCE_BITS + (spec.outputs == 1))[spec.predict_ticks.bit_length() - 1 :]
    return share[:CONFIDENCE_BITS] | share[CONFIDENCE_BITS].replicate(CONFIDENCE_BITS)


class Picker(Core):
    """Carries out DECIDE for a classifier without modes: every row is known, and has no distance.

    Unlike a `Decider` it registers neither stream, which suits silicon and is slow on an FPGA. The
    core holds its last answer until the class and the confidence, made from it, have been taken.
    With no `spec`, the core answers a class number, with full confidence.
    """

    def __init__(self, core: Core, *, spec: NetworkSpec | None = None) -> None:
        self.inner, self._spec = core, spec
        super().__init__()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        answers, class_told = self.inner.answers, Signal()
        winner, confidence, last = self._pick(m)
        with m.If(predict_on(m, self, self.inner, ExtendedOp.DECIDE)):
            m.d.comb += [
                self.answers.valid.eq(answers.valid & last),
                self.answers.payload.eq(Mux(class_told, Cat(confidence, 1), winner)),
                answers.ready.eq(~last | class_told & self.answers.ready),
            ]
            with m.If(self.answers.valid & self.answers.ready):
                m.d.sync += class_told.eq(~class_told)
        return m

    def _pick(self, m: Module) -> tuple[Value, Value, Value]:
        """The class and confidence up to the answer on offer, and whether that is the last."""
        spec, answers = self._spec, self.inner.answers
        if spec is None:
            return answers.payload, FULL_CONFIDENCE, Const(1)

        # A lone output competes with half of the ticks.
        count = answers.payload[: spec.predict_ticks.bit_length()]
        best = Signal(len(count), init=(spec.outputs == 1) * spec.predict_ticks // 2)
        second, winner = Signal(len(count)), Signal(spec.class_bits)
        output = Signal(spec.class_bits, init=spec.first_class)
        wins, last = count > best, output == spec.first_class + spec.outputs - 1
        new_best, new_winner = Mux(wins, count, best), Mux(wins, output, winner)
        new_second = Mux(wins, best, Mux(count > second, count, second))
        if spec.outputs > 1:
            with m.If(self.commands.ready):
                m.d.sync += Cat(best, second, winner, output).eq(0)
            with m.Elif(answers.valid & ~last):
                m.d.sync += [best.eq(new_best), second.eq(new_second), winner.eq(new_winner)]
                m.d.sync += output.eq(output + 1)
        return new_winner, confidence_of((new_best - new_second)[: len(count)], spec), last
