"""Byte-wide memories, for a trainer's rows or for examples."""

from collections.abc import Iterable

from amaranth.hdl import Const, Module, Mux
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.parts.checks import check_at_least
from fmnn_hdl.gateware.parts.memory import loadable_memory, read, write
from fmnn_hdl.gateware.parts.ports import Block
from fmnn_hdl.gateware.parts.spram import SPRAM_BLOCKS, Spram
from fmnn_hdl.gateware.pulse import delayed
from fmnn_hdl.spec import check_range

READ_LATENCY = 2


class Store(Block):
    """`size` bytes behind one port. A byte is on `read_data` two clocks after its address."""

    def __init__(self, *, size: int, init: Iterable[int] = ()) -> None:
        check_at_least("a store's size", size, 1)
        self.size, self._init = size, list(init)
        check_range("the number of a store's first bytes", len(self._init), 0, size)
        for extreme in (min(self._init, default=0), max(self._init, default=0)):
            check_range("a stored byte", extreme, -128, 255)
        # No bytes are in place yet, and every address exists.
        self.takes_any_order = not self._init and size & size - 1 == 0
        super().__init__(addr=In(range(size)), write=In(1), write_data=In(8), read_data=Out(8))


class BlockStore(Store):
    """A `Store` of `size` bytes in block RAM, which begins with the bytes `init` at power-on."""

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.bytes = memory = loadable_memory(8, self.size, self._init)
        write(m, memory, self.addr, self.write_data, self.write)
        m.d.comb += self.read_data.eq(delayed(m, read(m, memory, self.addr), name="byte"))
        return m


class SpramStore(Store):
    """A `Store` of up to 131,072 bytes on SB_SPRAM256KA blocks. A bitstream cannot fill them.

    Two clocks after a write, and for a byte never written, `read_data` is undefined. Amaranth's
    simulator cannot run the blocks.
    """

    size = 1 << 17

    def __init__(self, size: int = size) -> None:
        check_range("an SPRAM store's size", size, 1, SpramStore.size)
        super().__init__(size=size)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        high_byte, row, block = self.addr[0], self.addr[1:15], self.addr[15:]
        was_high, byte = delayed(m, high_byte, name="was_high"), Const(0, 8)
        for index in range(-(-self.size * SPRAM_BLOCKS // SpramStore.size)):
            m.submodules[f"block_{index}"] = spram = Spram()
            m.d.comb += [
                spram.address.eq(row),
                spram.write_data.eq(self.write_data.replicate(2)),
                spram.nibbles.eq(Mux(high_byte, 0b1100, 0b0011)),
                spram.write.eq(self.write & (block == index)),
            ]
            # The blocks lie far apart, so each has a register. Clearing it spares a multiplexer.
            elsewhere = delayed(m, block != index, name="elsewhere")
            byte |= delayed(m, spram.read_data.word_select(was_high, 8), clear=elsewhere)
        m.d.comb += self.read_data.eq(byte)
        return m
