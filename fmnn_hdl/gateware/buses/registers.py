"""The registers, which every bus shares."""

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.buses import register_map as regs
from fmnn_hdl.gateware.buses.profile import CoreProfile, judge
from fmnn_hdl.gateware.commands import Command, Core, ExtendedOp, Op, command, is_command
from fmnn_hdl.gateware.parts.adders import stepped
from fmnn_hdl.gateware.parts.ports import Block
from fmnn_hdl.gateware.pulse import delayed

WORD_BITS = 8 * regs.WORD_BYTES
BYTE_WRITE = data.StructLayout(
    {"byte": 8, "place": range(regs.WORD_BYTES), "index": regs.INDEX_BITS}
)


class Registers(Block):
    """A core behind the register map. Writes come a byte at a time, and reads change nothing.

    It holds one command for the core, and takes three clocks over each. Answers that are still
    unread when a command is written are dropped, so no order of accesses can hang a bus.
    A command or an input waits while the one before it does.
    """

    def __init__(self, core: Core, profile: CoreProfile) -> None:
        self._core, self._profile = core, profile
        super().__init__(
            # A `byte`, for that `place` in the register of that `index`. The low byte comes first.
            writes=In(stream.Signature(BYTE_WRITE)),
            overrun=In(1),  # a strobe: a bus that cannot wait has lost a byte
            # What each index reads as. STATUS shows a write two clocks after it was taken.
            reads=Out(data.ArrayLayout(WORD_BITS, 1 << regs.INDEX_BITS)),
            irq=Out(1),
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.core = core = self._core
        status, control = Signal(regs.STATUS.layout), self._written(regs.CONTROL)
        failed = Cat(status[name] for name in regs.ERRORS).any()
        pending = self._send_commands(m, status, failed)
        with m.If(self.overrun):
            m.d.sync += status.overrun.eq(1)
        with m.If(self._writes(regs.CONTROL) & control.clear):
            m.d.sync += [status[name].eq(0) for name in regs.ERRORS]

        result, awaits_class = self._keep_result(m)
        dropping = delayed(m, self._writes(regs.CONTROL) & control.next, name="dropping")
        moving_on = pending | awaits_class | dropping
        m.d.comb += core.answers.ready.eq(core.commands.valid | awaits_class | dropping)
        m.d.sync += [
            status.ready.eq(~moving_on & (core.commands.ready | core.answers.valid)),
            status.answered.eq(~moving_on & core.answers.valid),
        ]

        enabled = Signal()
        with m.If(self._writes(regs.INTERRUPT)):
            m.d.sync += enabled.eq(self._written(regs.INTERRUPT).enable)
        m.d.comb += self.irq.eq(enabled & status.ready)

        m.d.comb += [
            self.reads[regs.ID.index].eq(self._profile.fingerprint),
            self.reads[regs.STATUS.index].eq(status),
            self.reads[regs.ANSWER.index].eq(core.answers.payload),
            self.reads[regs.RESULT.index].eq(result),
        ]
        return m

    def _writes(self, register: regs.Register) -> Value:
        """Whether the low byte of a register that never waits is being written."""
        write = self.writes.payload
        return self.writes.valid & (write.index == register.index) & (write.place == 0)

    def _written(self, register: regs.Register) -> data.View:
        return register.layout(Cat(self.writes.payload.byte, [0] * (WORD_BITS - 8)))

    def _send_commands(self, m: Module, status: data.View, failed: Value) -> Value:
        """Gather a command, check it, and offer it to the core. Returns whether one is in hand."""
        commands, write = self._core.commands, self.writes.payload
        is_input = write.index == regs.ROW.index
        is_word = (write.index == regs.COMMAND.index) & (write.place < 2)
        word, got_input, got_command = Signal(Command, reset_less=True), Signal(), Signal()
        has_inputs, unknown, misplaced = judge(
            m, self._profile, word, commands.valid & commands.ready
        )
        padding = has_inputs & (write.place != 0)

        # Bytes enter the word at its top. An input then moves down, and VALUE follows it.
        pending = got_input | got_command | commands.valid
        taken = self.writes.valid & ~pending
        with m.If(taken | got_input):
            top = Mux(got_input, command(Op.VALUE) >> 8, write.byte)
            m.d.sync += word.eq(Cat(word.as_value()[8:], top))
        m.d.sync += [
            got_input.eq(taken & is_input & ~padding),
            got_command.eq(taken & is_word & write.place[0]),
        ]

        bad_row = got_input & has_inputs | got_command & misplaced
        bad_command = got_command & unknown
        with m.If(~failed):
            m.d.sync += [status.bad_row.eq(bad_row), status.bad_command.eq(bad_command)]
        accepted = (got_input | got_command) & ~(failed | bad_row | bad_command)
        m.d.sync += commands.valid.eq(accepted | commands.valid & ~commands.ready)
        m.d.comb += self.writes.ready.eq(~(pending & (is_input | is_word)))
        m.d.comb += commands.payload.eq(word)
        return pending

    def _keep_result(self, m: Module) -> tuple[data.View, Value]:
        """Take DECIDE's first word, and leave the second with the core, which holds it steady.

        Returns RESULT, and whether that first word is awaited.
        """
        commands, answers = self._core.commands, self._core.answers
        result, awaits_class = Signal(regs.RESULT.layout), Signal()
        if self._profile.classes:
            label = Signal(range(self._profile.classes), reset_less=True)
            with m.If(awaits_class & answers.valid):
                m.d.sync += [label.eq(answers.payload), awaits_class.eq(0)]
            with m.If(commands.valid & commands.ready):
                m.d.sync += awaits_class.eq(is_command(commands.payload, ExtendedOp.DECIDE))
            # That word has the confidence and `known` where RESULT has them.
            m.d.comb += [result.eq(answers.payload), result.label.eq(label)]
        return result, awaits_class


def write_word(
    m: Module, registers: Registers, *, valid: Value, index: Value, word: Value, select: Value
) -> Value:
    """Write the bytes of `word` that `select` marks, for a bus that holds them meanwhile.

    Returns a strobe for the clock on which the last is taken.
    """
    writes, place = registers.writes, Signal(range(regs.WORD_BYTES))
    selected = select.bit_select(place, 1)
    steps = valid & (writes.ready | ~selected)
    m.d.comb += [
        writes.valid.eq(valid & selected),
        writes.payload.byte.eq(word.word_select(place, 8)),
        writes.payload.place.eq(place),
        writes.payload.index.eq(index),
    ]
    m.d.sync += place.eq(Mux(valid, stepped(place, steps), 0))
    return steps & place.all()
