"""The order in which a trainer visits its rows."""

from amaranth.hdl import Cat, Module, Signal, Value
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.parts.adders import signed_digits
from fmnn_hdl.gateware.parts.ports import Block
from fmnn_hdl.gateware.pulse import delayed
from fmnn_hdl.spec import ORDER_MULTIPLIER, SEED_BITS


def times(m: Module, value: Value, constant: int, width: int) -> tuple[Value, int]:
    """`value * constant` by shifts and additions, with a register between any two of those.

    Also returns how many clocks it takes to follow a change of `value`.
    """
    (top, _), *rest = reversed(signed_digits(constant))
    total = value.shift_left(top)
    for done, (place, sign) in enumerate(rest):
        total = delayed(m, total[:width], min(done, 1), name="partial")
        total = total + value.shift_left(place) if sign > 0 else total - value.shift_left(place)
    return total[:width], max(len(rest) - 1, 0)


class Shuffler(Block):
    """Visits every row once a pass, in an order that depends on the seed and row count alone.

    `row = 5 * row + 2 * seed + 1` runs through all numbers below any power of two. The smallest
    power that holds the rows is used, and numbers past the last row are skipped.
    """

    def __init__(self, *, capacity: int) -> None:
        index = range(max(capacity, 2))
        super().__init__(
            last=In(index),
            seed=In(SEED_BITS),
            restart=In(1),  # it must follow a change of `last`, a clock later or more
            row=Out(index),
            found=Out(1),
            next=In(1),
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        row, width = self.row, len(self.row)
        seed = Signal(min(SEED_BITS, width - 1))
        # `last` with all bits set below its highest. They spread by three bits a clock.
        mask = Signal(width, reset_less=True)
        m.d.sync += mask.eq(self.last | self.last >> 1 | self.last >> 2 | mask >> 3)
        scaled = delayed(m, times(m, row, ORDER_MULTIPLIER, width)[0], name="scaled")
        # The inverter lets the register share the carry chain's last cell.
        exists = ~delayed(m, ~(Cat(1, self.last) + Cat(1, ~row))[-1], name="missing")

        # One-hot: after a restart, any further clocks for the mask; scale, add, compare, decide.
        turn = Signal(4 + max((width - 7) // 3, 0), init=1)
        m.d.sync += turn.eq(turn << 1 | (turn[-1] & ~exists | self.next) << len(turn) - 4)
        with m.If(turn[-3]):
            m.d.sync += row.eq(scaled + Cat(1, seed) & mask)
        with m.If(turn[-1] | self.next):
            m.d.sync += self.found.eq(exists & ~self.next)
        with m.If(self.restart):
            m.d.sync += [seed.eq(self.seed), row.eq(0), turn.eq(1), self.found.eq(0)]
        return m
