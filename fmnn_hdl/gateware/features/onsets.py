"""Finding where events begin, against a background that is followed."""

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from fmnn_hdl.frame_spec import BACKGROUND_FALL, BACKGROUND_RISE, JUMP, LOGARITHM_BITS, FrameSpec
from fmnn_hdl.gateware.parts.adders import reached
from fmnn_hdl.gateware.parts.counters import count, cycle
from fmnn_hdl.gateware.parts.ports import Block, wires_in
from fmnn_hdl.gateware.pulse import delayed, kept


class OnsetDetector(Block):
    """Sums each block's magnitudes, and judges its loudness by the rules in `Onset`."""

    def __init__(self, spec: FrameSpec) -> None:
        assert spec.onset
        self._onset, self._pause = spec.onset, spec.pause_blocks
        super().__init__(
            add=In(1),
            magnitude=In(spec.magnitude_bits),
            total=Out(range(spec.largest_block_total + 1), init=spec.onset.floor),  # of the block
            ends_block=Out(1),  # this row is a block's last
            judge=In(1),  # a strobe after such a row
            loudness=In(LOGARITHM_BITS),  # the logarithm of `total`, from a clock before `judge`
            begins=Out(1),  # until `next_row`: drop the frame in hand; the next row begins one
            loudest=Out(LOGARITHM_BITS),  # of the blocks that have ended in this frame
            **wires_in("next_row", "early", "completes"),  # as in `OpenFrames`
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        onset, loudness = self._onset, self.loudness
        _, last_row = cycle(m, onset.block, self.next_row, name="row")
        m.d.comb += self.ends_block.eq(last_row)
        count(m, self.total, self.add, clear=self.judge, by=self.magnitude)

        background = Signal(LOGARITHM_BITS)
        opening = kept(m, self.loudest, self.early, name="opening")
        quiet = Signal(range(self._pause + 1), init=self._pause)
        first, active = Signal(init=1), Signal()
        excess, paused = loudness - background, reached(quiet, self._pause)
        rising = delayed(m, excess > 0, name="rising")
        loud = delayed(m, (excess > onset.rise) & ~first, name="loud")
        louder = delayed(m, loudness > self.loudest, name="louder")
        jumps = delayed(m, loudness - opening > JUMP, name="jumps")

        with m.If(self.judge):
            m.d.sync += [first.eq(0), quiet.eq(Mux(loud, 0, quiet + ~paused))]
            with m.If(louder):
                m.d.sync += self.loudest.eq(loudness)
            with m.If(active):
                m.d.sync += self.begins.eq(jumps & ~self.early)
            with m.Elif(loud & paused):
                m.d.sync += active.eq(1)
            with m.Else():
                step = Mux(rising, BACKGROUND_RISE, -BACKGROUND_FALL)
                m.d.sync += [
                    self.begins.eq(1),
                    background.eq(Mux(first, loudness, background + step)),
                ]
        with m.If(self.next_row):
            m.d.sync += self.begins.eq(0)
            with m.If(self.begins | self.completes):
                m.d.sync += [self.loudest.eq(0), active.eq(active & self.begins)]
        return m
