"""The order in which a trainer visits its rows."""

from amaranth.hdl import Cat, Module, Signal, Value
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.commands import DATA_BITS
from fmnn_hdl.gateware.parts.adders import signed_digits
from fmnn_hdl.gateware.parts.ports import Block
from fmnn_hdl.gateware.pulse import delayed
from fmnn_hdl.spec import ORDER_MULTIPLIER, SEED_BITS


def times(m: Module, value: Value, constant: int, width: int) -> tuple[Value, int]:
    """`value * constant` by shifts and additions, and its latency: a clock for each addition."""
    (top, _), *rest = reversed(signed_digits(constant))
    total = value.shift_left(top)
    for place, sign in rest:
        total = total + value.shift_left(place) if sign > 0 else total - value.shift_left(place)
        total = delayed(m, total[:width], name="product")
    return total[:width], len(rest)


class Shuffler(Block):
    """Visits every row once a pass, in an order that depends on the seed and row count alone.

    `row = 5 * row + 2 * seed + 1` runs through all numbers below any power of two. The smallest
    power that holds the rows is used, and numbers past the last row are skipped.
    """

    def __init__(self, *, capacity: int) -> None:
        super().__init__(
            data=In(DATA_BITS),
            set_rows=In(1),  # the strobe of ROWS
            restart=In(1),  # that of SEED, which must follow two clocks later or more
            row=Out(range(max(capacity, 2))),
            found=Out(1),  # it rises two clocks after the row is there
            next=In(1),
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        row, width = self.row, len(self.row)
        # Keeping how many numbers lie past the last row spares the comparison its inverters.
        spare, seed = Signal(width), Signal(min(SEED_BITS, width - 1))
        with m.If(self.set_rows):
            m.d.sync += spare.eq(Cat(~self.data, spare))
        exists, last = delayed(m, ~(row + spare)[-1], name="exists"), ~spare
        # `last` with all bits set below its highest. They spread by three bits a clock.
        mask = Signal(width, reset_less=True)
        m.d.sync += mask.eq(last | last >> 1 | last >> 2 | mask >> 3)
        scaled, _ = times(m, row, ORDER_MULTIPLIER, width)

        # One-hot: after a restart, any further clocks for the mask; scale, add, compare, decide.
        turn = Signal(4 + max((width - 7) // 3, 0), init=1)
        m.d.sync += turn.eq(turn << 1 | (turn[-1] & ~exists | self.next) << len(turn) - 4)
        with m.If(turn[-3]):
            m.d.sync += row.eq(scaled + Cat(1, seed) & mask)
        with m.If(turn[-1] | self.next):
            m.d.sync += self.found.eq(exists & ~self.next)
        with m.If(self.restart):
            m.d.sync += [seed.eq(self.data), row.eq(0), turn.eq(1), self.found.eq(0)]
        return m
