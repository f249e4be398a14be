"""Between a sensor that cannot wait and a network that is sometimes busy."""

from amaranth.hdl import Module, Mux, Signal, Value, signed
from amaranth.lib import stream
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.parts.adders import reached, stepped_or_loaded
from fmnn_hdl.gateware.parts.counters import count
from fmnn_hdl.gateware.parts.memory import read, scratch_memory, write
from fmnn_hdl.gateware.parts.ports import Block, forward
from fmnn_hdl.gateware.parts.spram import Spram
from fmnn_hdl.gateware.pulse import delayed
from fmnn_hdl.gateware.sensors.reader import SAMPLE_BITS, Health, Reader

DROPPED_BITS = 16
TAG_BITS = 8


class SampleFifo(Block):
    """Gives only whole samples that their reader has confirmed, and says where some are missing.

    After a fault or an overflow it takes nothing in until all that came before has been read, and
    the gap acknowledged.
    `depth` is a power of two, from 64 words up to what one `spram` holds.
    """

    def __init__(self, reader: Reader, *, depth: int, spram: type[Spram] | None = None) -> None:
        self.reader, self._depth, self._spram = reader, depth, spram
        super().__init__(
            **reader.pins,
            health=Out(Health),
            tag=In(TAG_BITS),  # kept with each sample, as it was when that came
            # A value for each channel, and then the tag. One comes in three clocks at most.
            words=Out(stream.Signature(signed(SAMPLE_BITS))),
            gap=Out(1),  # until `resume`: the next sample will not follow on from the last one
            resume=In(1),
            dropped=Out(DROPPED_BITS),  # of a working sensor's samples; it counts round
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.reader = reader = self.reader
        forward(m, self, reader, "health", *reader.pins)
        head, confirmed, tail = (
            Signal(range(self._depth), name=name) for name in ("head", "confirmed", "tail")
        )
        channel, tagging = Signal(range(reader.channels)), Signal()
        last, writing = reached(channel, reader.channels - 1), reader.valid | tagging
        m.d.sync += tagging.eq(reader.valid & last)
        count(m, channel, reader.valid, clear=reader.retry | tagging)
        word = Mux(tagging, self.tag, reader.value)
        stored = self._memory(m, Mux(writing, head, tail), writing, word)

        # The place at `head` is always free: a sample that comes near `tail` is lost.
        broken, skipping = Signal(), Signal()
        room = delayed(m, (tail - head - 1)[: len(head)], name="room")
        full = delayed(m, writing & ~skipping & (room[2:] == 0), name="full")
        m.d.sync += head.eq(stepped_or_loaded(head, writing, skipping, confirmed))
        with m.If(reader.confirm & ~skipping):
            m.d.sync += confirmed.eq(head)
        with m.If(reader.confirm & skipping & (reader.health == Health.WORKING)):
            m.d.sync += self.dropped.eq(self.dropped + 1)

        with m.If(self.gap & self.resume):
            m.d.sync += broken.eq(0)
        with m.If(reader.confirm & ~broken):
            m.d.sync += skipping.eq(0)
        with m.If(full | reader.retry):
            m.d.sync += [broken.eq(1), skipping.eq(1)]

        # The memory has one port, and a write takes it.
        words, filled, fetched = self.words, tail != confirmed, Signal()
        m.d.sync += fetched.eq(filled & ~writing & ~fetched & ~words.valid)
        with m.If(words.ready):
            m.d.sync += words.valid.eq(0)
        with m.If(fetched):
            m.d.sync += [words.payload.eq(stored), words.valid.eq(1), tail.eq(tail + 1)]
        m.d.sync += self.gap.eq(broken & ~filled & ~words.valid & ~(self.gap & self.resume))
        return m

    def _memory(self, m: Module, address: Value, writing: Value, word: Value) -> Value:
        if self._spram:
            m.submodules.memory = ram = self._spram()
            m.d.comb += [ram.address.eq(address), ram.write.eq(writing), ram.write_data.eq(word)]
            return ram.read_data
        m.submodules.memory = memory = scratch_memory(SAMPLE_BITS, self._depth)
        write(m, memory, address, word, writing)
        return read(m, memory, address)
