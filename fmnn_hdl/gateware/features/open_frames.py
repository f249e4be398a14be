"""Where a row lies in each of the frames that overlap it."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from fmnn_hdl.frame_spec import FrameSpec
from fmnn_hdl.gateware.parts.counters import cycle
from fmnn_hdl.gateware.parts.ports import Block


class OpenFrames(Block):
    """Counts rows, and visits the `spec.open_frames` frames in turn, from the oldest.

    Each frame has a bank of totals, which the next frame to begin takes over. Before the first
    frame of a bank and after each one's end, the bank gathers totals that nothing reads.
    """

    def __init__(self, spec: FrameSpec) -> None:
        self._spec = spec
        super().__init__(
            next_frame=In(1),  # visit the next; after the newest, the oldest again
            next_row=In(1),
            bank=Out(range(spec.open_frames)),  # of the visited frame
            part=Out(range(spec.parts)),  # of that frame, in which this row lies
            begins_part=Out(1),  # this row is that part's first; it comes a clock late
            early=Out(1),  # this row is in the first quarter of the newest frame
            newest=Out(1),  # the visited frame is the newest
            completes=Out(1),  # this row is the oldest frame's last
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        spec, last_bank = self._spec, self._spec.open_frames - 1
        oldest_age = last_bank * spec.hop
        row, last_row = cycle(m, spec.hop, self.next_row, name="row")  # in the newest frame
        age = Signal(range(oldest_age + 1), init=oldest_age)  # rows by which the visited one leads
        filled = Signal(init=last_bank == 0)  # the oldest frame began within this recording

        hops = self.next_row & last_row
        with m.If(self.next_frame):
            m.d.sync += age.eq(Mux(self.newest, oldest_age, age - spec.hop))
        with m.If(self.next_frame | hops):
            m.d.sync += self.bank.eq(Mux(self.bank == last_bank, 0, self.bank + 1))
        with m.If(hops & (self.bank == last_bank - 1)):
            m.d.sync += filled.eq(1)

        place = age + row
        for part, start in enumerate(spec.part_starts[1:], 1):
            with m.If(_at_least(place, start)):
                m.d.comb += self.part.eq(part)
        later_starts = Cat(place == start for start in spec.part_starts[1:])
        m.d.sync += self.begins_part.eq(self.newest & (row == 0) | later_starts.any())
        m.d.comb += [
            self.early.eq(~_at_least(row, spec.frame // 4)),
            self.newest.eq(age == 0),
            self.completes.eq(filled & (row == spec.frame - 1 - oldest_age)),
        ]
        return m


def _at_least(value: Value, bound: int) -> Value:
    """`value >= bound` in plain gates, which for a constant are far smaller than a subtractor."""
    result: Value = Const(1)
    for bit in range(len(value)):
        result = value[bit] & result if bound >> bit & 1 else value[bit] | result
    return result
