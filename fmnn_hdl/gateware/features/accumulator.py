"""The one adder that does all the arithmetic of `FrameFeatures`."""

from amaranth.hdl import Cat, Module, Mux, Signal, signed
from amaranth.lib.wiring import In, Out

from fmnn_hdl.frame_spec import WORD_BITS
from fmnn_hdl.gateware.features.program import WORD
from fmnn_hdl.gateware.parts.ports import Block, wires_in


class Accumulator(Block):
    """A register that adds, subtracts, halves, and multiplies by shifts and adds.

    Each operation takes one clock, and a product takes `Ratio.clocks`. With no strobe, the operand
    is added, so an operand of zero holds the total.
    """

    def __init__(self) -> None:
        super().__init__(
            operand=In(signed(WORD_BITS)),
            total=Out(signed(WORD_BITS)),
            subtract=In(1),
            # The result is the operand alone. With `subtract` it is inverted, one less than
            # negated, which lets this choice share the adder's cells.
            load=In(1),
            **wires_in("halve", "clear"),  # the result
            ratio=In(WORD["ratio"].shape),
            set_ratio=In(1),  # take it for the next product
            multiply=In(1),  # clear the total first, and then hold this high until `multiplied`
            wants_operand=Out(1),  # meanwhile the operand is the multiplicand, or else zero
            multiplied=Out(1),  # this clock is the product's last
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # Bits below the point go lowest first, each with a halving; then the units are counted off.
        left = Signal.like(self.ratio, reset_less=True)
        below_point, units = Signal(reset_less=True), left.factor[:2]
        m.d.comb += [
            self.wants_operand.eq(self.multiply & Mux(below_point, left.factor[0], units.any())),
            self.multiplied.eq(~below_point & ~units[1]),
        ]
        with m.If(self.set_ratio):
            m.d.sync += [left.eq(self.ratio), below_point.eq(self.ratio.shift.any())]
        with m.Elif(self.multiply & below_point):
            m.d.sync += [left.factor.eq(left.factor >> 1), left.shift.eq(left.shift - 1)]
            m.d.sync += below_point.eq(left.shift[1:].any())
        with m.Elif(self.multiply):
            m.d.sync += units.eq(units - 1)

        total = Signal(signed(WORD_BITS), reset_less=True)
        term = (self.operand ^ self.subtract.replicate(WORD_BITS)).as_signed()
        # The extra lowest bit carries in the one that completes a negation.
        added = (Cat(1, total).as_signed() + Cat(self.subtract, term).as_signed())[1:]
        result = Mux(self.load, term, added.as_signed())
        with m.If(self.clear):
            m.d.sync += total.eq(0)
        with m.Else():
            m.d.sync += total.eq(Mux(self.halve | self.multiply & below_point, result[1:], result))
        m.d.comb += self.total.eq(total)
        return m
