"""Filters and totals for every frame of a stream, computed one step at a time."""

from functools import reduce
from operator import or_
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, ResetInserter, Signal, Value, signed
from amaranth.lib import stream
from amaranth.lib.wiring import In, Out

from fmnn_hdl.frame_spec import (
    FRACTION_BITS,
    FULL_SCALE,
    MANTISSA_BITS,
    SAMPLE_BITS,
    STATISTICS,
    WORD_BITS,
    FrameSpec,
)
from fmnn_hdl.gateware.features.accumulator import Accumulator
from fmnn_hdl.gateware.features.onsets import OnsetDetector
from fmnn_hdl.gateware.features.open_frames import OpenFrames
from fmnn_hdl.gateware.features.program import Program
from fmnn_hdl.gateware.features.records import BAND, LOW, TOTALS, Records
from fmnn_hdl.gateware.parts.ports import Block, wires_out
from fmnn_hdl.gateware.parts.states import OneHotStates, raised
from fmnn_hdl.spec import INPUT_BITS

_MEAN, _LEVEL, _PEAK, _TROUGH = map(STATISTICS.index, ("mean", "level", "peak", "trough"))
_OPERANDS = "sample low band total fetched output exponent offset block loudest".split()


class FrameFeatures(Block):
    """Turns a stream of samples into the features of each frame, with no multiplier.

    The samples are not stored: each goes through its channel's filters at once, and their outputs
    are added to the totals of every open frame. One adder does this, steered by a program in one
    block RAM, so the logic hardly grows with channels or features.

    A row takes at most `spec.clocks_per_row` on average. After a frame's last row its features
    follow within `spec.clocks_per_frame`, and samples wait meanwhile. A stall changes no result.
    With `spec.onset`, it gives only the frames that events begin.

    Parameters
    ----------
    spec : FrameSpec

    Members
    -------
    samples : In(stream of signed(16))
        The channels in turn. A sample is taken when the work on it is done.
    features : Out(stream of signed(8))
        Each frame's features, in the order of `spec.features`.
    last : Out(1)
        The feature on offer is its frame's last.
    idle : Out(1)
        It waits for a sample, and has given out every feature that is due.
    restart : In(1)
        Drop the work in hand. The next sample is the first of a new recording.
    """

    def __init__(self, spec: FrameSpec) -> None:
        self.spec = spec
        super().__init__(
            samples=In(stream.Signature(signed(SAMPLE_BITS))),
            features=Out(stream.Signature(signed(INPUT_BITS))),
            **wires_out("last", "idle"),
            restart=In(1),
        )

    def elaborate(self, platform: object) -> Any:
        m = Module()
        m.submodules.program = self._program = Program(self.spec)
        m.submodules.records = self._records = Records(self.spec)
        self._frames, self._begins = OpenFrames(self.spec), Signal()
        m.submodules.frames = ResetInserter(self._begins)(self._frames)
        if self.spec.onset:
            m.submodules.onsets = self._onsets = OnsetDetector(self.spec)
        m.submodules.adder = self._adder = Accumulator()
        self._first_row = Signal(init=1)
        self._exponent = Signal(range(WORD_BITS), reset_less=True)
        self._connect(m)
        states = OneHotStates(m)
        self._dispatch(m, states)
        self._filter(m, states)
        self._update_totals(m, states)
        self._give_features(m, states)
        if self.spec.onset:
            self._judge_block(m, states)
        return ResetInserter(self.restart)(m)

    def _connect(self, m: Module) -> None:
        """The data path. States choose the adder's operand by name; with none it is zero."""
        spec, word, records = self.spec, self._program.word, self._records
        use = self._use = {name: Signal(name=f"use_{name}") for name in _OPERANDS}
        # What has not been stored yet has its first value instead.
        first_row, begins = self._first_row, self._frames.begins_part
        stored = (use["low"] | use["band"]) & ~first_row | use["total"] & ~begins
        first_low = use["low"] & first_row & (word.damping.statistic != _MEAN)
        sums = word.damping.statistic.matches(_MEAN, _LEVEL)
        operands = [
            (use["sample"] | first_low, self.samples.payload.shift_left(FRACTION_BITS)),
            (use["fetched"] | stored | self._adder.wants_operand, records.fetched),
            (use["output"], records.fetched.shift_right(spec.output_shift)),
            (use["total"] & begins & sums, spec.first_total(sums=True)),
            (use["total"] & begins & ~sums, spec.first_total(sums=False)),
            (use["exponent"], self._exponent.shift_left(MANTISSA_BITS)),
            (use["offset"], word.offset),
        ]
        if spec.onset:
            operands += [(use["block"], self._onsets.total), (use["loudest"], self._onsets.loudest)]
        chosen = (Mux(used, value, 0) for used, value in operands)
        m.d.comb += [
            self._adder.operand.eq(reduce(or_, chosen)),
            self._adder.ratio.eq(word.ratio),
            records.stored.eq(self._adder.total),
            self.features.payload.eq(_clipped(self._adder.total, spec.lowest)),
        ]

    def _dispatch(self, m: Module, states: OneHotStates) -> None:
        program, records, adder = self._program, self._records, self._adder
        word = program.word.tuning
        states.steps(START=[program.rewind], then="WAIT")
        with states.during("WAIT"):
            m.d.comb += self.samples.ready.eq(word.ends_channel)
            m.d.comb += self.idle.eq(~self.samples.valid)
            with m.If(self.samples.valid):
                m.d.comb += raised(program.step, self._use["sample"], adder.load, adder.set_ratio)
                m.d.comb += self._fetch(LOW)
                with m.If(~word.ends_channel):
                    states.go("SUBTRACT_LOW")
                if self.spec.onset:
                    with m.Elif(word.ends_row & self._onsets.ends_block):
                        states.go("LOAD_BLOCK")
                with m.Elif(word.ends_row & self._frames.completes):
                    m.d.comb += raised(records.rewind)
                    states.go("FETCH_TOTAL")
                with m.Elif(word.ends_row):
                    states.go("NEXT_ROW")
        with states.during("NEXT_ROW", then="WAIT"):
            m.d.comb += raised(self._frames.next_row, program.rewind, records.rewind)
            m.d.sync += self._first_row.eq(0)

    def _filter(self, m: Module, states: OneHotStates) -> None:
        """The four lines in `Measure`. Between rows, `band` is stored negated."""
        records, adder, use = self._records, self._adder, self._use
        states.steps(
            SUBTRACT_LOW=[use["low"], adder.subtract, *self._fetch(BAND)],
            ADD_BAND=[use["band"], adder.subtract],
            STORE_BAND=[records.store, adder.clear],
            FETCH_BAND=self._fetch(BAND),
            then="TUNE",
        )
        with states.during("TUNE"), m.If(self._multiply(m)):
            m.d.comb += self._fetch(LOW)
            states.go("ADD_LOW")
        states.steps(
            ADD_LOW=[use["low"], adder.set_ratio],
            STORE_LOW=[records.store, adder.clear, *self._fetch(BAND)],
            then="DAMP",
        )
        with states.during("DAMP"):
            states.go("STORE_OUTPUT", when=self._multiply(m))
        states.steps(
            STORE_OUTPUT=[records.store, records.spare, use["fetched"], adder.subtract],
            FETCH_OUTPUT=[records.fetch, records.spare],
            then="LOAD_OUTPUT",
        )

    def _update_totals(self, m: Module, states: OneHotStates) -> None:
        """For each open frame. A peak grows by as much as the output exceeds it."""
        records, adder, frames, use = self._records, self._adder, self._frames, self._use
        statistic = self._program.word.damping.statistic
        sums = statistic.matches(_MEAN, _LEVEL)
        with states.during("LOAD_OUTPUT", then="COMPARE"):
            m.d.comb += raised(records.store, use["output"], adder.load)  # `band`, or a total
            negative = records.fetched[-1]
            with m.If((statistic == _TROUGH) | (statistic == _LEVEL) & negative):
                m.d.comb += raised(adder.subtract)
            m.d.comb += self._fetch_total(frames.part)
            states.go("ADD_TOTAL", when=sums)
        states.steps(COMPARE=[use["total"], adder.subtract], then="ADD_TOTAL")
        with states.during("ADD_TOTAL", then="LOAD_OUTPUT"):
            m.d.comb += adder.load.eq(~sums & adder.total[-1])
            m.d.comb += raised(use["total"], records.fetch, records.spare, frames.next_frame)
            if self.spec.onset:
                undamped = self._program.word.damping.shift == 0
                m.d.comb += self._onsets.add.eq((statistic == _LEVEL) & undamped)
            states.go("STORE_TOTAL", when=frames.newest)
        states.steps(STORE_TOTAL=[records.store, records.step, self._program.step], then="WAIT")

    def _give_features(self, m: Module, states: OneHotStates) -> None:
        """Each feature of the oldest frame: its logarithm, its gain and its offset."""
        program, records, adder, use = self._program, self._records, self._adder, self._use
        word = program.word.gain
        with states.during("FETCH_TOTAL", then="LOAD_TOTAL"):
            m.d.comb += self._fetch_total(word.part)
            m.d.comb += [adder.set_ratio.eq(1), records.step.eq(word.ends_measure)]
            m.d.sync += self.last.eq(program.last_gain)
        then = "RELATE" if self.spec.onset else "STORE_VALUE"
        self._logarithm(m, states, "TOTAL", "fetched", word.linear, then)
        if self.spec.onset:
            states.steps(RELATE=[use["loudest"].eq(word.band), adder.subtract], then="STORE_VALUE")
        states.steps(
            STORE_VALUE=[records.store, records.spare, adder.clear, program.step],
            FETCH_VALUE=[records.fetch, records.spare],
            then="GAIN",
        )
        with states.during("GAIN"):
            states.go("OFFSET", when=self._multiply(m))
        states.steps(OFFSET=[use["offset"], adder.subtract, program.step], then="OFFER")
        with states.during("OFFER"):
            m.d.comb += raised(self.features.valid)
            states.go("FETCH_TOTAL", when=self.features.ready)
            states.go("NEXT_ROW", when=self.features.ready & self.last)

    def _judge_block(self, m: Module, states: OneHotStates) -> None:
        """Give the detector a block's loudness. It may begin the frame again, even its last row."""
        onsets, frames = self._onsets, self._frames
        m.d.comb += [
            onsets.magnitude.eq(self._adder.total),
            onsets.loudness.eq(self._adder.total),
            onsets.early.eq(frames.early),
            onsets.next_row.eq(frames.next_row),
            onsets.completes.eq(frames.completes),
            self._begins.eq(onsets.begins & frames.next_row),
        ]
        self._logarithm(m, states, "BLOCK", "block", Const(0), then="COMPARE_BLOCK")
        states.steps(COMPARE_BLOCK=[], JUDGE=[onsets.judge, self._records.rewind], then="JUDGED")
        with states.during("JUDGED", then="NEXT_ROW"):
            states.go("FETCH_TOTAL", when=frames.completes & ~onsets.begins)

    def _logarithm(
        self, m: Module, states: OneHotStates, name: str, operand: str, linear: Value, then: str
    ) -> None:
        """The states from LOAD_`name` on, which leave an operand's logarithm in the adder."""
        adder = self._adder
        with states.during(f"LOAD_{name}", then=f"HALVE_{name}"):
            m.d.comb += raised(self._use[operand], adder.load)
            m.d.sync += self._exponent.eq(0)
        with states.during(f"HALVE_{name}", then=f"ADD_EXPONENT_{name}"):
            with m.If(~linear & ~adder.total[-1] & adder.total[MANTISSA_BITS + 1 :].any()):
                m.d.comb += raised(adder.halve)
                m.d.sync += self._exponent.eq(self._exponent + 1)
                states.go(f"HALVE_{name}")
        with states.during(f"ADD_EXPONENT_{name}", then):
            m.d.comb += raised(self._use["exponent"])

    def _fetch(self, field: Value | int) -> list[Any]:
        return [self._records.fetch.eq(1), self._records.field.eq(field)]

    def _fetch_total(self, part: Value) -> list[Any]:
        part_bits = (self.spec.parts - 1).bit_length()
        return self._fetch(TOTALS + Cat(part[:part_bits], self._frames.bank))

    def _multiply(self, m: Module) -> Value:
        """Multiply the fetched word by the adder's ratio; returns whether that ends now."""
        m.d.comb += self._adder.multiply.eq(1)
        return self._adder.multiplied


def _clipped(total: Value, lowest: int) -> Value:
    """`total` within `lowest` to 127. Bit tests are much smaller than comparisons."""
    negative, above, within = total[-1], total[INPUT_BITS - 1 :], total[: INPUT_BITS - 1]
    too_low = ~above.all() | ~within.any() if lowest else 1
    return Mux(negative, Mux(too_low, lowest, total), Mux(above.any(), FULL_SCALE, total))
