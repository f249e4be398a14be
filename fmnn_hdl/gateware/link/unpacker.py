"""Rows that come over the link with two columns or more in a word."""

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib import data

from fmnn_hdl.gateware.commands import Core, ExtendedOp, Op, is_command
from fmnn_hdl.gateware.link.queue import countdown
from fmnn_hdl.gateware.parts.ports import forward
from fmnn_hdl.gateware.pulse import delayed

SMALL_BITS = 7
# `first` is a column, or with `run` a number of zero columns, less one. `second` is a column.
PAIR = data.StructLayout({"first": SMALL_BITS, "run": 1, "second": SMALL_BITS, "packed": 1})


class Unpacker(Core):
    """Carries out PACKED: of the words that it counts, each with its top bit set is a `PAIR`.

    The core gets a pair as VALUE or ZEROS, and then VALUE. It gets every other word as it is.
    """

    def __init__(self, core: Core) -> None:
        self._core = core
        super().__init__()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.core = core = self._core
        forward(m, self, core, "answers")
        given, sent, pair = self.commands, core.commands, PAIR(self.commands.payload.as_value())
        taken = given.valid & given.ready

        # A word is decoded on the clock after it was taken, since it comes from a block RAM.
        arrived, owing, second = Signal(), Signal(), Signal(SMALL_BITS, reset_less=True)
        opening = is_command(sent.payload, ExtendedOp.PACKED)
        counting = delayed(m, ~(arrived & opening), name="counting")
        packed = pair.packed & countdown(m, sent.payload.data, counting, step=arrived)
        m.d.sync += [
            arrived.eq(taken),
            given.ready.eq(~taken & ~arrived & ~sent.valid & sent.ready),
        ]
        with m.If(given.ready):
            first = Mux(pair.run, ExtendedOp.ZEROS.word, Op.VALUE.word) | pair.first
            m.d.sync += sent.payload.eq(Mux(packed, first, given.payload))
            m.d.sync += [owing.eq(packed), second.eq(pair.second)]
        with m.Elif(sent.valid & sent.ready):
            m.d.sync += [sent.payload.eq(Op.VALUE.word | second), sent.valid.eq(owing), owing.eq(0)]
        with m.If(arrived):
            m.d.sync += sent.valid.eq(~opening)
        return m
