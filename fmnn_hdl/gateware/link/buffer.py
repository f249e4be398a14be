"""A block RAM that is 16 bits wide on one side and 2 on the other, and so needs no shifter."""

from collections.abc import Sequence

from amaranth import Cat, Const, Module, Signal
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.parts.memory import BLOCK_ROWS
from fmnn_hdl.gateware.parts.ports import Block

CELL_BITS = 2  # an iCE40 block RAM's narrowest port


class Buffer(Block):
    """Words of 16 bits, lowest first, written or read in every clock. Latency: one clock."""

    def __init__(
        self, *, write_bits: int, read_bits: int, words: int = BLOCK_ROWS, init: Sequence[int] = ()
    ) -> None:
        bits = [word >> shift for word in init for shift in range(0, 16, CELL_BITS)]
        self._memory = Memory(
            shape=CELL_BITS,
            depth=words * 16 // CELL_BITS,
            init=[each % (1 << CELL_BITS) for each in bits],
            attrs={"fmnn_patch": 1} if init else {},  # as for a `loadable_memory`
        )
        super().__init__(
            # Low to write. If this is inverted on its way here, Yosys does not join a wide read
            # port, and spends a block RAM on every two bits.
            read=In(1),
            write_address=In(range(words * 16 // write_bits)),
            write_data=In(write_bits),
            read_address=In(range(words * 16 // read_bits)),
            read_data=Out(read_bits),
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.memory = memory = self._memory

        # Yosys joins ports at neighbouring addresses into one wide port.
        cells = range(len(self.write_data) // CELL_BITS)
        for n in cells:
            writer = memory.write_port()
            m.d.comb += [
                writer.addr.eq(Cat(Const(n, cells), self.write_address)),
                writer.data.eq(self.write_data.word_select(n, CELL_BITS)),
                writer.en.eq(~self.read),
            ]

        # It also moves this register into the RAM, and sees then that no read meets a write.
        # Around a synchronous read port it would build 40 cells of bypass logic.
        # Unused bits are kept, since ports with a gap between them take a block RAM each.
        held = Signal(len(self.read_data), reset_less=True, attrs={"keep": 1})
        cells = range(len(held) // CELL_BITS)
        readers = [memory.read_port(domain="comb") for _ in cells]
        for n, reader in enumerate(readers):
            m.d.comb += reader.addr.eq(Cat(Const(n, cells), self.read_address))
        with m.If(self.read):
            m.d.sync += held.eq(Cat(reader.data for reader in readers))
        m.d.comb += self.read_data.eq(held)
        return m
