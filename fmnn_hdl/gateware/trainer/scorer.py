"""Scoring on the chip."""

from amaranth.hdl import Array, Cat, Module, Signal, Value
from amaranth.lib.wiring import Out

from fmnn_hdl.gateware.commands import DATA_BITS, Core, Op
from fmnn_hdl.gateware.interface.forwarder import predict_on
from fmnn_hdl.gateware.pulse import delayed
from fmnn_hdl.spec import LEVEL_BITS, LEVEL_TOLERANCE


class Scorer(Core):
    """A `PulseCore` that counts its own mistakes. It carries out ALLOW and JUDGE.

    A row is wrong if its class is, or a regression target is off by more than `LEVEL_TOLERANCE`.
    """

    def __init__(self, core: Core) -> None:
        self.spec, self._core = core.spec, core
        super().__init__(passing=Out(1))  # a self-test has begun, and allows the mistakes so far

    def elaborate(self, platform: object) -> Module:
        m = Module()
        core, spec, given = self._core, self.spec, self.commands.payload
        with m.If(scoring := predict_on(m, self, core, Op.JUDGE)):
            m.d.comb += [self.answers.valid.eq(0), core.answers.ready.eq(1)]

        def taken(op: Op) -> Value:
            accepted = self.commands.valid & self.commands.ready & (given.op == op)
            return delayed(m, accepted, name=op.name.lower())

        data = delayed(m, given.data, name="data")
        targets = Signal((spec.columns - spec.inputs) * 8, reset_less=True)
        with m.If(taken(Op.VALUE)):
            m.d.sync += targets.eq(Cat(targets[8:], data[:8]))

        # Answers come several clocks apart, and each stays on show until the next.
        count = core.answers.payload[: spec.predict_ticks.bit_length()]
        answered = delayed(m, core.answers.valid & scoring, name="answered")
        output, wrong = Signal(range(spec.outputs)), Signal()
        best = Signal.like(count)
        if not spec.classifies:
            level = Array(targets.word_select(n, 8) for n in range(spec.outputs))[output]
            measured = (count << LEVEL_BITS)[len(count) - 1 :]
            miss = delayed(m, measured - level, name="miss")
            with m.If(answered & ((miss > LEVEL_TOLERANCE) | (miss < -LEVEL_TOLERANCE))):
                m.d.sync += wrong.eq(1)
        elif spec.outputs == 1:
            m.d.sync += wrong.eq((count > spec.predict_ticks // 2) != targets[0])
        else:
            with m.If(answered & (delayed(m, count > best, name="better") | (output == 0))):
                m.d.sync += [best.eq(count), wrong.eq(output != targets[: spec.class_bits])]
        with m.If(answered):
            m.d.sync += output.eq(output + 1)

        allowed = Signal(DATA_BITS + 1, init=1 << DATA_BITS)  # negative once failed
        classes = spec.first_class + spec.outputs  # only a class's low bits were compared above
        no_class = delayed(m, targets >= classes, name="no_class") if spec.classifies else 0
        scored = delayed(m, answered & (output == spec.outputs - 1), name="scored")
        with m.If(scored):
            m.d.sync += [output.eq(0), wrong.eq(0)]
        with m.If(scored & (wrong | no_class) & self.passing):
            m.d.sync += allowed.eq(allowed - 1)
        with m.If(taken(Op.ALLOW)):
            m.d.sync += allowed.eq(data)
        m.d.comb += self.passing.eq(~allowed[-1])
        return m
