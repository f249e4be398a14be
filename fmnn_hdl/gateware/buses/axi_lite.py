"""The registers on AXI4-Lite."""

from amaranth.hdl import Module, Signal
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.buses.profile import CoreProfile
from fmnn_hdl.gateware.buses.register_map import INDEX_BITS, WORD_BYTES
from fmnn_hdl.gateware.buses.registers import WORD_BITS, Registers, write_word
from fmnn_hdl.gateware.commands import Core
from fmnn_hdl.gateware.parts.ports import Block

_ADDRESS_BITS = INDEX_BITS + 2
_CHANNELS = {
    "aw": {"addr": In(_ADDRESS_BITS), "valid": In(1), "ready": Out(1)},
    "w": {"data": In(WORD_BITS), "strb": In(WORD_BYTES), "valid": In(1), "ready": Out(1)},
    "b": {"resp": Out(2), "valid": Out(1), "ready": In(1)},
    "ar": {"addr": In(_ADDRESS_BITS), "valid": In(1), "ready": Out(1)},
    "r": {"data": Out(WORD_BITS), "resp": Out(2), "valid": Out(1), "ready": In(1)},
}


class AxiLiteTarget(Block):
    """A core as an AXI4-Lite subordinate, 32 bits wide. Every response is OKAY.

    A write's address and data are taken together, once its bytes have been used: after four
    clocks, or ten for four inputs, and longer while the command before it waits for the core.
    Reads go on meanwhile, and are answered after one clock.

    Members
    -------
    s_axi_awaddr, s_axi_araddr : In(4)
        They count bytes.
    s_axi_awvalid, s_axi_wdata, s_axi_wstrb, ...
        The other signals of the five channels, without AWPROT and ARPROT.
    irq : Out(1)
    """

    def __init__(self, core: Core, profile: CoreProfile) -> None:
        self._registers = Registers(core, profile)
        ports = {
            f"s_axi_{channel}{name}": member
            for channel, members in _CHANNELS.items()
            for name, member in members.items()
        }
        super().__init__(**ports, irq=Out(1))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.registers = registers = self._registers
        taking = Signal()
        written = write_word(
            m,
            registers,
            valid=self.s_axi_awvalid & self.s_axi_wvalid & ~taking & ~self.s_axi_bvalid,
            index=self.s_axi_awaddr[-INDEX_BITS:],
            word=self.s_axi_wdata,
            select=self.s_axi_wstrb,
        )
        m.d.sync += [
            taking.eq(written),
            self.s_axi_bvalid.eq(taking | self.s_axi_bvalid & ~self.s_axi_bready),
        ]

        read_data = Signal(WORD_BITS, reset_less=True)
        with m.If(self.s_axi_arready):
            m.d.sync += [
                read_data.eq(registers.reads[self.s_axi_araddr[-INDEX_BITS:]]),
                self.s_axi_rvalid.eq(self.s_axi_arvalid),
            ]
        with m.Elif(self.s_axi_rready):
            m.d.sync += self.s_axi_rvalid.eq(0)
        m.d.comb += [
            self.s_axi_awready.eq(taking),
            self.s_axi_wready.eq(taking),
            self.s_axi_arready.eq(~self.s_axi_rvalid),
            self.s_axi_rdata.eq(read_data),
            self.irq.eq(registers.irq),
        ]
        return m
