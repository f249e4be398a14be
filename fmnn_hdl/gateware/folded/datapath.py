"""The folded datapath's block diagram."""

from collections.abc import Iterable
from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring

from fmnn_hdl.gateware.folded.encoders import Encoders
from fmnn_hdl.gateware.folded.hidden_errors import HiddenErrors
from fmnn_hdl.gateware.folded.neurons import Neurons
from fmnn_hdl.gateware.folded.passes import chosen, flags, passes
from fmnn_hdl.gateware.folded.rounds import Rounds
from fmnn_hdl.gateware.folded.synapse_memory import BlockMemory, SpramMemory, SynapseMemory
from fmnn_hdl.gateware.folded.synapses import Synapses
from fmnn_hdl.gateware.folded.turns import Turns
from fmnn_hdl.gateware.folded.visits import Visits
from fmnn_hdl.gateware.folded.windows import Windows
from fmnn_hdl.gateware.offset import RandomPulses
from fmnn_hdl.gateware.parts.adders import reached, stepped
from fmnn_hdl.gateware.parts.datapath import DatapathSignature
from fmnn_hdl.gateware.parts.memory import read, scratch_memory
from fmnn_hdl.gateware.parts.ports import forward
from fmnn_hdl.gateware.parts.spram import Spram
from fmnn_hdl.gateware.pulse import delayed, kept
from fmnn_hdl.spec import NetworkSpec, check_range

MOST_PASSES_IN_LOGIC = 10  # more would keep their error pulses in block RAM


class FoldedDatapath(wiring.Component):
    """Gives the bits of `ParallelDatapath`, and does only the work that pulses cause.

    Three things go on at once. The encoders list the inputs that fire on the next tick. The lanes
    make a pass over the listed sources, one a clock, each lane for one neuron. And the neurons of
    the pass before take turns in a single circuit, which lists those that fire for the layer above.

    The parameters are those of `PulseCore`, and the members those of `DatapathSignature`.
    """

    def __init__(
        self,
        spec: NetworkSpec,
        *,
        lanes: int,
        weights: Iterable[int] | None = None,
        learns: bool = True,
        spram: type[Spram] | None = None,
    ) -> None:
        check_range("the number of lanes", lanes, 1, max(spec.shape[1:]))
        self._spec, self._lanes, self._learns = spec, lanes, learns
        self.memory: SynapseMemory
        if spram is None:
            self.memory = BlockMemory(spec, lanes=lanes, weights=spec.checked_weights(weights))
        elif weights is None and learns:
            self.memory = SpramMemory(spec, lanes=lanes, block=spram)
        else:
            raise ValueError(
                "SPRAM gets its weights by WRITE alone, so it needs learns=True and no `weights`"
            )
        super().__init__(DatapathSignature(spec))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        spec, lanes, learns, memory = self._spec, self._lanes, self._learns, self.memory
        m.submodules.rounds = rounds = Rounds(spec, latency=memory.latency)
        m.submodules.encoders = encoders = Encoders(spec, lanes=lanes)
        m.submodules.visits = visits = Visits(spec, write_lag=memory.write_lag, lanes=lanes)
        m.submodules.memory = memory
        m.submodules.synapses = synapses = Synapses(spec, lanes=lanes, learns=learns)
        m.submodules.turns = turns = Turns(spec, lanes=lanes)
        m.submodules.windows = windows = Windows(spec, lanes=lanes)
        m.submodules.neurons = neurons = Neurons(spec, learns=learns, lanes=lanes)
        forward(m, self, rounds, "ticks", "erred")
        forward(m, self, encoders, "load", "column", "value")
        forward(m, self, neurons, "load", "column", "value", "output", "count")
        m.d.comb += [
            part.run.eq(rounds.run) for part in (encoders, visits, turns, windows, neurons)
        ]

        coming = delayed(m, visits.row, memory.latency, name="coming")
        row = delayed(m, coming, name="row")  # the one that the lanes have
        lists, stages = visits.lists, turns.stages
        replacing = self._connect_access(m, visits, synapses) if learns else 0
        m.d.sync += memory.write.eq(row.pulse.fire | replacing)
        m.d.comb += [
            encoders.again.eq(lists.take),
            encoders.pause.eq(neurons.listing & lists.shared),
            lists.inputs.eq(encoders.firing),
            lists.neurons.eq(neurons.firing),
            lists.neurons_layer.eq(stages[5].layer),
            visits.turn_over.eq(turns.over),
            memory.address.eq(visits.address),
            memory.new.eq(synapses.new),
            synapses.old.eq(memory.old),
            synapses.source.eq(row.pulse),
            synapses.fresh.eq(row.fresh),
            synapses.restart.eq(delayed(m, row.bias | ~rounds.run, 2, name="restart")),
            turns.row.eq(coming),
            turns.counts.eq(synapses.counts),
            windows.stages.eq(stages),
            windows.against.eq(turns.against),
            neurons.stages.eq(stages),
            neurons.tick.eq(self.ticks.payload),
            neurons.fires.eq(windows.fires),
            neurons.in_band.eq(windows.in_band),
            rounds.ending.eq(stages[4].closing & stages[4].is_output | visits.lone_round),
        ]
        if learns:
            self._connect_errors(m, rounds, neurons)
            self._connect_deltas(m, neurons, synapses, coming)
            resting = (coming.layer == len(spec.layers) - 1) & ~rounds.outputs_move
            resting &= bool(spec.output_slowdown)
            m.d.sync += synapses.learning.eq(coming.pulse.fire & coming.fed & ~resting)
        if learns and len(spec.layers) > 1:
            m.submodules.hidden_errors = hidden_errors = HiddenErrors(spec, lanes=lanes)
            m.d.comb += [
                hidden_errors.row.eq(row),
                hidden_errors.errors.eq(synapses.errors_below),
                hidden_errors.round_ended.eq(rounds.ended),
                hidden_errors.stages.eq(stages),
                neurons.hidden_error.eq(hidden_errors.vote),
            ]
        return m

    def _connect_errors(self, m: Module, rounds: Rounds, neurons: Neurons) -> None:
        spec = self._spec
        m.submodules.random = random = RandomPulses.of(spec)
        m.d.comb += [
            random.seed.eq(self.seed),
            random.restart.eq(self.reseed),
            random.rate.eq(self.rate),
            random.tick.eq(self.ticks.ready),
            random.step.eq(self.ticks.payload.learning),
            rounds.offset.eq(random.hidden),
            rounds.updating.eq(random.updating),
            rounds.mismatched.eq(neurons.mismatched),
            rounds.erring.eq(neurons.erring),
            neurons.output_offset.eq(random.output),
            neurons.passing.eq(random.passing),
            neurons.offsets.eq(rounds.offsets),
            neurons.may_err.eq(rounds.may_err),
            neurons.errors_arrive.eq(rounds.errors_arrive),
        ]

    def _connect_deltas(self, m: Module, neurons: Neurons, synapses: Synapses, coming: Any) -> None:
        """Keep each neuron's error pulse until its next pass. A lane with no neuron has none."""
        every, (*_, before, stage) = passes(self._spec, self._lanes), neurons.stages
        if len(every) > MOST_PASSES_IN_LOGIC:
            m.submodules.deltas = deltas = scratch_memory(synapses.deltas.shape(), len(every))
            write = deltas.write_port(granularity=1)
            m.d.comb += [
                write.addr.eq(stage.number),
                write.data.eq(neurons.delta.as_value().replicate(self._lanes)),
                write.en.eq(stage.valid << stage.lane),
                synapses.deltas.eq(read(m, deltas, coming.number)),
            ]
            return
        lines = []  # The turns come in the order of the lanes, so each pass has a shift register.
        for number, each in enumerate(every):
            lines.append(line := Signal(2 * (each.last_lane + 1), reset_less=True, name="deltas"))
            with m.If(delayed(m, before.valid & (before.number == number), name="shifting")):
                m.d.sync += line.eq(Cat(line[2:], neurons.delta))
        wanted = Signal.like(synapses.deltas, reset_less=True, name="wanted")
        m.d.sync += wanted.eq(chosen(coming.number, lines))
        m.d.comb += synapses.deltas.eq(wanted)

    def _connect_access(self, m: Module, visits: Visits, synapses: Synapses) -> Value:
        """Between samples the lanes show the row of the next weight. Returns when to write it.

        The row is rotated once through the first lane, which spares a multiplexer over all of them.
        A reset clears every register that could cause a write, so it leaves each weight whole.
        """
        # A single port must first write back the last visits of the sample before.
        access, waiting = self.access, Signal(3 + 2 * self.memory.latency)  # one-hot
        counting, finishing, advancing, done = flags("counting finishing advancing done")
        lane = Signal(range(self._lanes), reset_less=True)
        last = counting & reached(lane, self._lanes - 1)
        m.d.sync += [
            waiting.eq(Cat(access.write | access.read, waiting)),
            counting.eq(waiting[-1] | counting & ~last),
            lane.eq(Mux(counting, stepped(lane), 0)),
            Cat(finishing, advancing, done).eq(Cat(last, finishing, advancing)),
            access.found.eq(counting & (lane == visits.lane)),
        ]
        replaced = access.found if self._lanes > 1 else 1  # only a WRITE stores the row
        m.d.comb += [
            synapses.rotate.eq(delayed(m, counting, name="rotating")),
            synapses.entering.eq(Mux(replaced, access.data, synapses.leaving)),
            access.value.eq(synapses.leaving),
            access.done.eq(done),
            visits.advance.eq(advancing),
            visits.rewind.eq(access.rewind),
        ]
        return finishing & kept(m, access.write, access.write | access.read, name="writing")
