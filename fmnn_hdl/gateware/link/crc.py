"""zlib's CRC-32, one bit at a time."""

from amaranth import Cat, Module, Signal
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.parts.ports import Block, wires_in

REFLECTED_POLYNOMIAL = 0xEDB88320


class SerialCrc(Block):
    """A CRC that is read out by rotating it, and can go on from there. Latency: one clock."""

    def __init__(self) -> None:
        super().__init__(
            **wires_in("step", "bit"),  # take this bit into the CRC
            clear=In(1),  # a step starts again instead
            rotate=In(1),  # a step moves on to the CRC's next bit; 32 of them leave it as it was
            out=Out(1),  # the CRC's lowest bit
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        remainder = Signal(32, reset_less=True)
        feedback = remainder[0] ^ (self.bit & ~self.rotate)
        taps = (feedback & ~self.rotate).replicate(31) & REFLECTED_POLYNOMIAL
        m.d.comb += self.out.eq(~remainder[0])
        with m.If(self.step):
            m.d.sync += remainder.eq(Cat((remainder[1:] ^ taps)[:31], feedback))
            with m.If(self.clear):
                m.d.sync += remainder.eq(-1)
        return m
