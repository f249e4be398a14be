"""The registers on Wishbone."""

from amaranth.hdl import Module, Signal
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.buses.profile import CoreProfile
from fmnn_hdl.gateware.buses.register_map import INDEX_BITS, WORD_BYTES
from fmnn_hdl.gateware.buses.registers import WORD_BITS, Registers, write_word
from fmnn_hdl.gateware.commands import Core
from fmnn_hdl.gateware.parts.ports import Block, wires_in, wires_out
from fmnn_hdl.gateware.pulse import delayed


class WishboneTarget(Block):
    """A core as a Wishbone B4 target: classic cycles, 32 bits wide, with byte granularity.

    A read is acknowledged after one clock. A write takes four, or ten for four inputs, and longer
    while the command before it waits for the core. `wb_ack` falls with `wb_cyc` or `wb_stb`
    (rules 3.30, 3.35 and 3.50), so an abandoned cycle cannot acknowledge another target's.

    Members
    -------
    wb_cyc, wb_stb, wb_we : In(1)
    wb_adr : In(2)
        It counts words: a register's offset over four.
    wb_sel : In(4), wb_dat_w : In(32)
    wb_dat_r : Out(32), wb_ack : Out(1)
    irq : Out(1)
    """

    def __init__(self, core: Core, profile: CoreProfile) -> None:
        self._registers = Registers(core, profile)
        super().__init__(
            **wires_in("wb_cyc", "wb_stb", "wb_we"),
            wb_adr=In(INDEX_BITS),
            wb_sel=In(WORD_BYTES),
            wb_dat_w=In(WORD_BITS),
            wb_dat_r=Out(WORD_BITS),
            **wires_out("wb_ack", "irq"),
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.registers = registers = self._registers
        strobed, done = self.wb_cyc & self.wb_stb, Signal()
        asked = strobed & ~done
        written = write_word(
            m,
            registers,
            valid=asked & self.wb_we,
            index=self.wb_adr,
            word=self.wb_dat_w,
            select=self.wb_sel,
        )
        m.d.sync += done.eq(written | asked & ~self.wb_we)
        m.d.comb += [
            self.wb_ack.eq(done & strobed),
            self.wb_dat_r.eq(delayed(m, registers.reads[self.wb_adr], name="read_data")),
            self.irq.eq(registers.irq),
        ]
        return m
