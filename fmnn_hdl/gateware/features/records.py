"""The block RAM that holds the filters' state and the open frames' totals."""

from amaranth.hdl import Module, Mux, Signal, signed
from amaranth.lib.wiring import In, Out

from fmnn_hdl.frame_spec import WORD_BITS, FrameSpec
from fmnn_hdl.gateware.parts.counters import count
from fmnn_hdl.gateware.parts.memory import read, scratch_memory, write
from fmnn_hdl.gateware.parts.ports import Block, wires_in

BAND, LOW, TOTALS = range(3)  # a record's fields; the totals are by bank and then by part


def record_words(spec: FrameSpec) -> int:
    return TOTALS + (spec.open_frames << (spec.parts - 1).bit_length())


class Records(Block):
    """A record of words for each measure, and one spare word."""

    def __init__(self, spec: FrameSpec) -> None:
        self._size = record_words(spec)
        self._depth = 1 + self._size * len(spec.measures)
        super().__init__(
            **wires_in("step", "rewind"),  # move to the next record, or to the first
            field=In(range(self._size)),
            fetch=In(1),
            fetched=Out(signed(WORD_BITS)),  # the word at `field`, from a clock after `fetch`
            store=In(1),  # write the word of a record that was fetched last; do not also fetch it
            stored=In(signed(WORD_BITS)),
            spare=In(1),  # fetch or store the spare word instead
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.memory = memory = scratch_memory(signed(WORD_BITS), self._depth)
        record = Signal(range(self._depth), init=1)  # word 0 is the spare
        address = Signal.like(record, reset_less=True)
        count(m, record, self.step, clear=self.rewind, by=self._size)
        wanted = Mux(self.spare, 0, record + self.field)[: len(record)]
        with m.If(self.fetch & ~self.spare):
            m.d.sync += address.eq(wanted)
        m.d.comb += self.fetched.eq(read(m, memory, wanted, self.fetch))
        write(m, memory, Mux(self.spare, 0, address), self.stored, self.store)
        return m
