"""Rows that wait their turn, with runs of zeros kept short."""

from amaranth.hdl import Module, Mux, Signal, Value

from fmnn_hdl.gateware.commands import EXTENDED_DATA_BITS, Command, Core, ExtendedOp, Op, is_command
from fmnn_hdl.gateware.parts.memory import read, scratch_memory, write
from fmnn_hdl.gateware.parts.ports import forward
from fmnn_hdl.gateware.pulse import delayed

QUEUED_COMMANDS = 1024


def countdown(m: Module, word: Value, counting: Signal, step: Value) -> Signal:
    """Whether steps are left, of as many as the low byte of `word` said before `counting` rose."""
    start, left, any_left = word[:EXTENDED_DATA_BITS], Signal(EXTENDED_DATA_BITS), Signal()
    with m.If(step | ~counting):  # as the addend, `counting` needs no input of its own in a cell
        m.d.sync += left.eq(Mux(counting, left + counting.replicate(len(left)), start))
        m.d.sync += any_left.eq(Mux(counting, any_left & left[1:].any(), start.any()))
    return any_left


class RowQueue(Core):
    """Takes further rows while a core learns, so that a slow link and the core work at once.

    It also carries out ZEROS. Commands reach the core in order, and any that is not part of a row
    to learn is finished before the next is taken. A reset drops the rows that wait.
    """

    def __init__(self, core: Core, *, depth: int = QUEUED_COMMANDS) -> None:
        self._core, self._depth = core, depth  # a power of two
        super().__init__()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.core = core = self._core
        forward(m, self, core, "answers")
        given, sent = self.commands, core.commands

        # Amaranth's FIFO moves a word on every clock, which would make it the slowest path of a
        # board. These flags may lag a clock, since a command takes four to come and two to go.
        m.submodules.ring = ring = scratch_memory(Command, self._depth)
        front, back = Signal(range(2 * self._depth)), Signal(range(2 * self._depth))
        waiting, full, written, counted = Signal(), Signal(), Signal(), Signal()
        write(m, ring, back, given.payload, taken := given.valid & given.ready)
        m.d.sync += [
            written.eq(taken),
            counted.eq(written),
            back.eq(back + written),
            front.eq(front + (waiting & ~sent.valid)),
            waiting.eq(front != back),
            full.eq(front ^ back == self._depth),
        ]

        of_row = is_command(given.payload, Op.REWIND, Op.VALUE, Op.LEARN, ExtendedOp.ZEROS)
        finishing = Signal(init=1)  # also after a reset, for a core that takes a while to start
        idle = ~counted & ~waiting & ~sent.valid & sent.ready
        m.d.sync += [
            finishing.eq(Mux(written, ~delayed(m, of_row, name="of_row"), finishing & ~idle)),
            given.ready.eq(~(taken | written | counted | finishing | full)),
        ]

        head, in_run = read(m, ring, front), Signal()
        has_more = countdown(m, head.data, sent.valid, step=sent.ready)
        with m.If(~sent.valid):
            is_zeros = is_command(head, ExtendedOp.ZEROS)
            m.d.sync += [sent.valid.eq(waiting), in_run.eq(is_zeros)]
            m.d.sync += sent.payload.eq(Mux(is_zeros, Op.VALUE.word, head))
        with m.Elif(sent.ready):
            m.d.sync += sent.valid.eq(in_run & has_more)
        return m
