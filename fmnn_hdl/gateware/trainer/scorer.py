"""Scoring on the chip."""

from amaranth.hdl import Cat, Module, Signal, Value
from amaranth.lib.wiring import Out

from fmnn_hdl.gateware.adaptive.decider import leader
from fmnn_hdl.gateware.commands import DATA_BITS, Core, Op
from fmnn_hdl.gateware.interface.forwarder import predict_on
from fmnn_hdl.gateware.parts.adders import stepped_or_loaded
from fmnn_hdl.gateware.parts.counters import count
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
        answer, output = core.answers.payload, Signal(range(spec.outputs))
        answered = delayed(m, core.answers.valid & scoring, name="answered")
        scored = delayed(m, answered & (output == spec.outputs - 1), name="scored")
        count(m, output, answered, clear=scored)
        if spec.classifies:
            wrong = leader(m, spec, answer, answered, start=taken(Op.JUDGE))[0] != targets
        else:
            bits, wrong = spec.predict_ticks.bit_length(), Signal()
            measured = (answer[:bits] << LEVEL_BITS)[bits - 1 :]
            miss = delayed(m, measured - targets.word_select(output, 8), name="miss")
            is_far = (miss > LEVEL_TOLERANCE) | (miss < -LEVEL_TOLERANCE)
            m.d.sync += wrong.eq(answered & is_far | wrong & ~scored)

        # Mistakes count up from the complement of those allowed, and one too many carries out.
        mistakes, allowing = Signal(DATA_BITS + 1, reset_less=True), taken(Op.ALLOW)
        mistaken = delayed(m, scored & wrong, name="mistaken")
        m.d.sync += [
            mistakes.eq(stepped_or_loaded(mistakes, mistaken, allowing, ~data)),
            self.passing.eq(allowing | self.passing & ~mistakes[-1]),
        ]
        return m
