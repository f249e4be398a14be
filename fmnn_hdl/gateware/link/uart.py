"""A UART (8N1) that hands over one bit at a time, and so needs no byte registers.

The first bit of each byte tells a mark (1) from seven bits of a frame (0).
"""

from amaranth import Const, Module, Mux, Signal, Value
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.parts.adders import stepped
from fmnn_hdl.gateware.parts.ports import Block, wires_out
from fmnn_hdl.gateware.pulse import delayed

# The ten slots of a byte are numbered so that bit 3 is set in those of its eight data bits.
START_SLOT, MARK_SLOT, STOP_SLOT = 7, 8, 0


def _bit_clock(m: Module, divisor: int, idle: Value) -> Signal:
    """A strobe every `divisor` clocks. The first comes half a bit after `idle` falls."""
    timer, tick = Signal(range(divisor), reset_less=True), Signal(reset_less=True)
    # A `Mux` would set some bits and clear others. An iCE40's tile can do only one of the two,
    # so the carry chain of a slow baud rate would be cut into pieces, and set the clock rate.
    half, held = divisor - divisor // 2, idle.replicate(len(timer))
    m.d.sync += timer.eq(Mux(tick, 0, half & held | stepped(timer) & ~held))
    m.d.sync += tick.eq((timer == divisor - 2) & ~idle)
    return tick


class Receiver(Block):
    """Samples each bit in its middle, two clocks late. Framing errors are left to the CRC."""

    def __init__(self, divisor: int) -> None:
        self.divisor = divisor
        super().__init__(
            rx=In(1, init=1),  # the pin, which need not be synchronous
            mark=Out(1),  # a strobe: an odd byte has arrived
            **wires_out("valid", "bit"),  # a strobe for each upper bit of an even byte
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.synchronizer = FFSynchronizer(self.rx, self.bit, init=1)
        busy = Signal()
        tick = _bit_clock(m, self.divisor, idle=~busy)
        slot = Signal(4, reset_less=True)
        carrying, at_mark = Signal(), delayed(m, slot == MARK_SLOT, name="at_mark")

        m.d.comb += [
            self.mark.eq(tick & at_mark & self.bit),
            self.valid.eq(tick & carrying),
        ]
        with m.If(~busy):
            m.d.sync += [busy.eq(~self.bit), slot.eq(START_SLOT)]
        with m.Elif(tick):
            m.d.sync += [slot.eq(stepped(slot)), busy.eq(slot != STOP_SLOT)]
            with m.If(at_mark):
                m.d.sync += carrying.eq(~self.bit)
            with m.If(slot.all()):
                m.d.sync += carrying.eq(0)
        return m


class Transmitter(Block):
    """Sends a run of bits as even bytes, the last one padded with zeros, and `END` marks."""

    def __init__(self, divisor: int) -> None:
        self.divisor = divisor
        super().__init__(
            tx=Out(1, init=1),  # the pin, from a register
            valid=In(1),  # from the first bit of a run until the last has been taken
            bit=In(1),  # due `divisor` clocks after the one before was taken
            taken=Out(1),
            end=In(1),  # asks for an `END` mark after the byte in hand
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        tick = _bit_clock(m, self.divisor, idle=Const(0))
        slot = Signal(4, init=START_SLOT)
        owed, marking, carrying = Signal(), Signal(), Signal()

        m.d.comb += self.taken.eq(tick & carrying & self.valid)
        with m.If(tick):
            m.d.sync += slot.eq(stepped(slot))
            with m.If(slot[3]):
                m.d.sync += [
                    self.tx.eq(Mux(carrying, self.valid & self.bit, marking & (slot == MARK_SLOT))),
                    carrying.eq(~marking & ~slot.all()),
                ]
            with m.Elif(slot[0] & (owed | self.valid)):
                m.d.sync += [self.tx.eq(0), marking.eq(owed), owed.eq(0)]
            with m.Else():
                m.d.sync += [self.tx.eq(1), slot.eq(START_SLOT)]
        with m.If(self.end):
            m.d.sync += owed.eq(1)
        return m
