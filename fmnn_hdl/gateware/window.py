"""The smoothing window."""

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.parts.adders import negated, reached
from fmnn_hdl.gateware.parts.checks import check_at_least
from fmnn_hdl.gateware.parts.counters import count
from fmnn_hdl.gateware.parts.memory import read, scratch_memory, write
from fmnn_hdl.gateware.parts.ports import Block
from fmnn_hdl.gateware.parts.tally import tally_shape
from fmnn_hdl.gateware.pulse import delayed

_FLIP_FLOP_BITS = 20  # a longer delay line than this is cheaper in a block RAM


class Window(Block):
    """The sum of each channel's last `length` counts since `clear`, two clocks later.

    The sum gains each count as it enters and loses it as it leaves a delay line. A layer's neurons
    are channels of one window, so that they share that line's block RAM.

    Parameters
    ----------
    length : int
    most : int
        Counts lie within `-most` to `most`.
    channels : int

    Members
    -------
    counts : In(ArrayLayout(range(-most, most + 1), channels))
    clear : In(1)
    sums : Out(ArrayLayout(range(-most * length, most * length + 1), channels))
    """

    LATENCY = 2

    def __init__(self, *, length: int, most: int, channels: int = 1) -> None:
        check_at_least("a window's length", length, 1)
        check_at_least("a window's largest count", most, 1)
        check_at_least("a window's channels", channels, 1)
        self._length, self._most = length, most
        counts, sums = (data.ArrayLayout(tally_shape(n), channels) for n in (most, most * length))
        super().__init__(counts=In(counts), clear=In(1), sums=Out(sums))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        leaving = self._delay_line(m)
        for channel, entering in enumerate(self.counts):
            change = Signal(tally_shape(2 * self._most), reset_less=True, name=f"change_{channel}")
            total = Signal(self.sums[channel].shape(), reset_less=True, name=f"sum_{channel}")
            loss = delayed(m, negated(leaving[channel]), clear=self.clear, name=f"loss_{channel}")
            m.d.sync += [change.eq(entering + loss), total.eq(total + change)]
            with m.If(self.clear):
                m.d.sync += [change.eq(0), total.eq(0)]
            m.d.comb += self.sums[channel].eq(total)
        return m

    def _delay_line(self, m: Module) -> data.View:
        """The counts that leave on the next clock."""
        layout, clocks = self.counts.shape(), self._length - 1
        if clocks < 2 or clocks * layout.size <= _FLIP_FLOP_BITS:
            return delayed(m, self.counts, clocks, clear=self.clear, name="line")

        depth = 1 << (clocks - 1).bit_length()
        m.submodules.line = line = scratch_memory(layout, depth)
        age = Signal(range(depth), reset_less=True)
        oldest = Signal(range(depth), init=(1 - clocks) % depth, reset_less=True)
        full = Signal(reset_less=True)
        count(m, age, 1, clear=self.clear)
        count(m, oldest, 1, clear=self.clear)
        m.d.sync += full.eq(Mux(self.clear, 0, full | reached(age, clocks - 1)))
        write(m, line, age, self.counts, 1)
        return layout(Mux(full, read(m, line, oldest).as_value(), 0))
