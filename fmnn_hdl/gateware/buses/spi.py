"""The registers on SPI."""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib.wiring import In

from fmnn_hdl.gateware.buses.profile import CoreProfile
from fmnn_hdl.gateware.buses.register_map import INDEX_BITS, WORD_BYTES
from fmnn_hdl.gateware.buses.registers import Registers
from fmnn_hdl.gateware.commands import Core
from fmnn_hdl.gateware.parts.adders import stepped
from fmnn_hdl.gateware.parts.ports import Block, wires_in, wires_out
from fmnn_hdl.gateware.pulse import delayed

WRITE_FLAG = 0x80  # in a transfer's first byte, beside the register's offset
CLOCKS_PER_BIT = 8  # at least


class SpiTarget(Block):
    """A core as an SPI peripheral, in mode 0 or 3, with each byte's top bit first.

    A transfer is a register's offset, plus 0x80 to write, and then its bytes, low byte first. It
    may stop after any byte, or go on with further words for the same register. SPI cannot wait,
    so a write that finds no room is lost, and sets `overrun` in STATUS.

    The pins are sampled: each half of `spi_sck`, and each pause on either side of an edge of
    `spi_cs_n`, must last four clocks or more. After a reset, the transfer under way is ignored.
    `lockable` adds the input `locked`, which sets `overrun` and so refuses all commands.

    Members
    -------
    spi_sck, spi_cs_n, spi_copi : In(1)
    spi_cipo : Out(1)
        It changes one to two clocks after `spi_sck` falls, so a controller may sample it late.
    spi_cipo_oe : Out(1)
        High while selected. It enables the pin's driver on a shared bus.
    irq : Out(1)
    """

    def __init__(self, core: Core, profile: CoreProfile, *, lockable: bool = False) -> None:
        self.registers, self._lockable = Registers(core, profile), lockable
        super().__init__(
            spi_sck=In(1),
            spi_cs_n=In(1, init=1),
            spi_copi=In(1),
            **wires_out("spi_cipo", "spi_cipo_oe", "irq"),
            **wires_in("locked") if lockable else {},
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.registers = registers = self.registers
        sampled_sck = delayed(m, self.spi_sck, name="sampled_sck")
        sck, idle = delayed(m, sampled_sck, name="sck"), delayed(m, self.spi_cs_n, 2, name="idle")
        rising = sck & ~delayed(m, sck, name="sck_before")
        copi = delayed(m, self.spi_copi, name="copi")  # it stands still around that edge

        in_step = Signal()  # no reset has come since the transfer began
        byte, bit = Signal(8, reset_less=True), Signal(3, reset_less=True)
        place = Signal(range(WORD_BYTES), reset_less=True)
        index = Signal(INDEX_BITS, reset_less=True)
        addressed, writing = Signal(reset_less=True), Signal(reset_less=True)
        complete = delayed(m, rising & bit.all() & in_step, name="complete")
        # One register shifts a byte in and another out. It is loaded once `place` has moved on.
        loading = delayed(m, complete, name="loading")
        with m.If(rising | loading):
            outgoing = registers.reads[index].word_select(place, 8)
            m.d.sync += byte.eq(Mux(loading, outgoing, Cat(copi, byte)))
        m.d.sync += [
            bit.eq(stepped(bit, rising)),
            place.eq(stepped(place, complete & addressed)),
            addressed.eq(addressed | complete),
        ]
        with m.If(~addressed):
            m.d.sync += [index.eq(byte[2:]), writing.eq((byte & WRITE_FLAG).any())]
        with m.If(idle):
            m.d.sync += [bit.eq(0), place.eq(0), addressed.eq(0), in_step.eq(1)]
        # CIPO is itself the second stage of a synchronizer. Waiting for `sck` would take a clock
        # from the controller's setup time.
        with m.If(~sampled_sck):
            m.d.sync += self.spi_cipo.eq(byte[-1])

        writes = registers.writes
        m.d.comb += [
            writes.valid.eq(complete & addressed & writing),
            writes.payload.byte.eq(byte),
            writes.payload.place.eq(place),
            writes.payload.index.eq(index),
            registers.overrun.eq(writes.valid & ~writes.ready),
            self.spi_cipo_oe.eq(~self.spi_cs_n),
            self.irq.eq(registers.irq),
        ]
        if self._lockable:
            with m.If(self.locked):
                m.d.comb += registers.overrun.eq(1)
        return m
