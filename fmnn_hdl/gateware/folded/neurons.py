"""The neurons of a folded network."""

from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.error import mismatch, times_slope
from fmnn_hdl.gateware.folded.firing import listing_layout
from fmnn_hdl.gateware.folded.passes import chosen, lowest_neurons, turnless_ticks
from fmnn_hdl.gateware.folded.turns import stages_layout
from fmnn_hdl.gateware.parts.adders import taken_from
from fmnn_hdl.gateware.parts.memory import read, scratch_memory, write
from fmnn_hdl.gateware.parts.ports import Block
from fmnn_hdl.gateware.parts.sequencer import Tick
from fmnn_hdl.gateware.parts.tally import tally_shape
from fmnn_hdl.gateware.pulse import Pulse, delayed, kept, product, pulse
from fmnn_hdl.gateware.synapse import ddfs, half_turn
from fmnn_hdl.spec import FORWARD_DELAY, LEVEL_BITS, NetworkSpec


def neuron_layout(spec: NetworkSpec, *, learns: bool) -> data.StructLayout:
    """What a neuron keeps from one tick to the next."""
    # A sample is either counted or learned. An output's errors, and a hidden neuron's slopes, are
    # known `FORWARD_DELAY` ticks before its synapses get there.
    pending = data.ArrayLayout(Pulse, FORWARD_DELAY * learns)
    either = data.UnionLayout({"count": range(spec.predict_ticks + 1), "pending": pending})
    fields = {"has_fired": 1, "kept": either}
    if learns:
        fields |= {"fired": 1, "lead": tally_shape(spec.slack)}
    if learns and not spec.classifies:
        fields |= {"phase": LEVEL_BITS, "taught": 1}
    return data.StructLayout(fields)


class Neurons(Block):
    """One circuit that serves every neuron in turn: vote, error and output count."""

    def __init__(self, spec: NetworkSpec, *, lanes: int, learns: bool) -> None:
        self._spec, self._learns = spec, learns
        super().__init__(
            run=In(1),
            stages=In(stages_layout(spec, lanes)),
            tick=In(Tick),  # the one for which the outputs vote, and its random pulses:
            output_offset=In(1),
            passing=In(1),
            offsets=In(len(spec.layers)),  # these three are as in `Rounds`
            may_err=In(len(spec.layers)),
            errors_arrive=In(len(spec.layers)),
            fires=In(1),  # stage 3
            in_band=In(1),  # stage 4
            hidden_error=In(Pulse),  # stage 4: the vote of the errors above
            listing=Out(1),  # stage 4: a hidden neuron fires, or errors will come back to it
            firing=Out(listing_layout(spec)),  # stage 5
            delta=Out(Pulse),  # stage 5: what moves the neuron's weights on its next tick
            mismatched=Out(1),  # stage 4: an output has an error while it learns
            erring=Out(1),  # and that error will move weights
            output=In(range(spec.outputs)),  # while `run` is low
            count=Out(range(spec.predict_ticks + 1)),  # its pulses, one clock later
            load=In(1),  # store a column if it is a target
            column=In(range(spec.columns)),
            value=In(8),
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        spec, stages = self._spec, self.stages
        new = Signal(neuron_layout(spec, learns=self._learns))
        m.submodules.words = words = scratch_memory(new.shape(), sum(spec.shape[1:]))
        asked = Mux(self.run, stages[3].neuron, taken_from(sum(spec.shape[1:]) - 1, self.output))
        old, fired = read(m, words, asked), delayed(m, self.fires, name="fired")
        write(m, words, stages[5].neuron, delayed(m, new, name="word"), stages[5].valid)
        has_fired = old.has_fired & ~stages[4].first
        m.d.comb += [new.has_fired.eq(has_fired | fired), self.count.eq(old.kept.count)]
        if self._learns:
            self._learn(m, fired, old, new)
        with m.If(self.tick.counting):
            m.d.comb += new.kept.count.eq(old.kept.count + fired)
        with m.Elif(stages[4].first):
            m.d.comb += new.kept.count.eq(0)

        if len(spec.layers) > 1:
            arriving = chosen(stages[3].layer, self.errors_arrive[:-1])
            lists = stages[3].valid & ~stages[3].is_output & (self.fires | arriving)
            entry, lowest = self.firing.entry, chosen(stages[5].layer, lowest_neurons(spec)[:-1])
            m.d.comb += [
                self.listing.eq(delayed(m, lists, name="listing")),
                self.firing.valid.eq(delayed(m, self.listing, name="listed")),
                self.firing.last.eq(stages[5].closing & ~stages[5].is_output),
                entry.source.eq(stages[5].neuron - lowest),
                entry.marked.eq(delayed(m, ~fired, name="silent")),
                entry.fresh.eq(delayed(m, ~has_fired, name="fresh")),
            ]
        return m

    def _learn(self, m: Module, fired: Value, old: Any, new: Any) -> None:
        layer, stage, learning = self.stages[3].layer, self.stages[4], self.tick.learning
        error, lead = mismatch(self._teacher(m, old, new), fired, old.lead, self._spec.slack)
        edge = fired ^ old.fired
        output = times_slope(error, edge, self.output_offset, learning & self.passing)
        output = pulse(output.fire, output.negative & learning)  # else the count would not be zero
        offset = delayed(m, chosen(layer, self.offsets), name="offset")
        slope = times_slope(pulse(1), self.in_band if self._spec.band else edge, offset, Const(1))
        # The newest is slow to work out, so it enters at the top, past the count's multiplexer.
        due, waiting = old.kept.pending[0], Mux(stage.first, 0, old.kept.pending[1:].as_value())
        delta = Pulse(Mux(stage.is_output, due, product(due, self.hidden_error)))
        may_err = delayed(m, chosen(layer, self.may_err), name="may_err")
        at_output = stage.valid & stage.is_output
        m.d.comb += [
            new.fired.eq(fired),
            new.lead.eq(Mux(learning, lead, 0)),
            new.kept.pending.eq(Cat(waiting, Mux(stage.is_output, output, slope))),
            self.delta.eq(delayed(m, pulse(delta.fire & may_err, delta.negative), name="delta")),
            self.mismatched.eq(at_output & error.fire & learning),
            self.erring.eq(at_output & output.fire),
        ]

    def _teacher(self, m: Module, old: Any, new: Any) -> Value:
        """In stage 4, an output's teaching pulse."""
        spec, stages, lowest = self._spec, self.stages, lowest_neurons(self._spec)[-1]
        value = self.value[: spec.class_bits if spec.classifies else LEVEL_BITS]
        targets = [
            kept(m, value, self.load & (self.column == column), name=f"column_{column}")
            for column in range(spec.inputs, spec.columns)
        ]
        if spec.classifies:
            taught = taken_from(lowest + spec.outputs - 1 + spec.first_class, targets[0])
            return delayed(m, delayed(m, taught) == stages[3].neuron, name="is_taught")

        level = delayed(m, chosen(stages[2].neuron - lowest, targets[::-1]), name="level")
        # By the outputs' first turn, the teacher has come this far.
        start, ticks = Signal(LEVEL_BITS, reset_less=True), FORWARD_DELAY + turnless_ticks(spec)
        skipped = (level << bit for bit in range(LEVEL_BITS) if ticks >> bit & 1)
        m.d.sync += start.eq(sum(skipped, half_turn(start)))
        gain = Cat(delayed(m, level, name="gain"), Const(0, 1))
        phase, taught = ddfs(Mux(stages[4].first, start, old.phase), gain, pulse(1))
        m.d.comb += [new.phase.eq(phase), new.taught.eq(taught.fire)]
        return old.taught
