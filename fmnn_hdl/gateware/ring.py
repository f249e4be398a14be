"""The ring datapath: the fewest flip-flops and gates, for silicon, which has no block RAM."""

import math
import operator
from collections.abc import Iterable
from functools import reduce
from typing import Any

from amaranth.hdl import Array, Cat, Module, Mux, ShapeLike, Signal, Value, ValueLike, signed
from amaranth.lib import data, wiring

from fmnn_hdl.gateware.counter import moves
from fmnn_hdl.gateware.error import majority, mismatch, through_weight, times_slope
from fmnn_hdl.gateware.neuron import dithered_vote, in_band, integrated
from fmnn_hdl.gateware.offset import RandomPulses
from fmnn_hdl.gateware.parts.adders import counted
from fmnn_hdl.gateware.parts.datapath import DatapathSignature
from fmnn_hdl.gateware.parts.tally import tally_shape
from fmnn_hdl.gateware.pulse import Pulse, addend, kept, opposite, product, pulse
from fmnn_hdl.gateware.synapse import ddfs, half_turn
from fmnn_hdl.spec import (
    BACKWARD_DELAY,
    FORWARD_DELAY,
    INPUT_BITS,
    INTEGRATOR_BITS,
    LEVEL_BITS,
    NetworkSpec,
)


def _chosen(selects: Iterable[Value], values: Iterable[Any]) -> Value:
    """The value whose select is high. If none is, the result does not matter."""
    first, *others = zip(selects, values, strict=True)
    if not others:
        return Value.cast(first[1])
    return reduce(operator.or_, (Mux(select, value, 0) for select, value in (first, *others)))


def _shifted(line: data.View, entering: Value) -> Value:
    """A shift register's next state. Its first word leaves."""
    return Cat(*list(line)[1:], entering)


class _Delays:
    """A delay line for each neuron of a layer. `old` is what `new` was on its turn, `laps` ago.

    A line whose length shares no factor with a lap's clocks can circulate on every clock, and each
    word still comes round on the right turn. That spares a multiplexer for every bit. So a line
    is made of such parts; one of a single word is a plain register.
    """

    def __init__(
        self, m: Module, turns: list[Value], lap: int, name: str, shape: ShapeLike, laps: int
    ) -> None:
        self.new, self.old = Signal(shape, name=f"new_{name}"), Signal(shape, name=f"old_{name}")
        self.oldest = []  # of each neuron
        for turn in turns:
            word, left = self.new, laps
            while left:
                length = max(n for n in range(1, left + 1) if math.gcd(n, lap) == 1)
                part = Signal(data.ArrayLayout(shape, length), reset_less=True, name=name)
                m.d.sync += part.eq(_shifted(part, Mux(turn, word, part[0])))
                word, left = part[0], left - length
            self.oldest.append(word)
        m.d.comb += self.old.eq(_chosen(turns, self.oldest))


class RingDatapath(wiring.Component):
    """A network whose synapses circulate in a shift register, past the logic of one synapse.

    The ring never stops, so a bit of a weight costs a flip-flop and no gate. A tick takes one lap,
    which is a clock for each synapse. A neuron's turn is the clock on which its bias passes. A
    sample begins with a lap, after at least one idle lap that clears all state.

    The parameters are those of `Network`, and the members those of `DatapathSignature`. A row must
    give all of its inputs or none.
    """

    def __init__(
        self, spec: NetworkSpec, *, weights: Iterable[int] | None = None, learns: bool = True
    ) -> None:
        self._spec, self._weights, self._learns = spec, spec.checked_weights(weights), learns
        self._position = Signal(range(spec.synapses), reset_less=True, name="position")
        self._lap_ends = self._position == spec.synapses - 1
        self._idle = Signal(init=1, name="idle")
        # The sample's ticks so far. Its low bits wrap, for the dither, and its top bit stays set.
        longest = max(*spec.windows, FORWARD_DELAY, len(spec.thresholds))
        longest = max(longest, spec.linear_output * spec.hidden_settle_ticks)
        self._age = Signal((longest - 1).bit_length() + 1, name="age")
        super().__init__(DatapathSignature(spec))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        spec, tick, at = self._spec, self.ticks.payload, self._position.matches
        random, updating = self._count_laps(m)

        # What the synapse at the head of the ring is given, and the votes against its neuron.
        source, delta, stepping = Signal(Pulse), Signal(Pulse), Signal(init=1)
        weight, fired = self._synapses(m, source, pulse(delta.fire & stepping, delta.negative))
        earlier = Signal(tally_shape(max(spec.shape[:-1])), reset_less=True)
        count = earlier + addend(opposite(fired))
        m.d.sync += earlier.eq(count)

        end, blames, below = 0, list[Any](), list[Any]()
        for layer, (fan_in, neurons) in enumerate(spec.layers):
            places = range(end, end := end + fan_in * neurons)
            *from_each, from_bias = (at(*places[n::fan_in]) for n in range(fan_in))
            into_each = [at(*places[n * fan_in :][:fan_in]) for n in range(neurons)]
            turns = [at(place) for place in places[fan_in - 1 :: fan_in]]
            if layer == 0:
                passing = at(*places) & ~from_bias
                arriving = self._encoded(m, range(spec.inputs), INPUT_BITS, passing, into_each[-1])
            else:
                arriving = pulse(_chosen(from_each, below))
                for from_neuron, blame in zip(from_each, blames, strict=True):
                    with m.If(from_neuron):
                        m.d.sync += blame.eq(blame + addend(through_weight(delta, weight)))

            outputs, slope = self._neurons(m, layer, turns, count)
            if hidden := layer < len(spec.layers) - 1:
                blames, error = self._hidden_errors(m, layer, turns)
                offset, learning = random.hidden, tick.learning
            else:
                error = self._output_errors(m, turns, outputs.new)
                offset, learning = random.output, tick.learning & random.passing
            deltas = _Delays(m, turns, spec.synapses, f"delta_{layer}", Pulse, 1)
            m.d.comb += deltas.new.eq(times_slope(error, slope, offset, learning & self._learns))

            with m.If(at(*places)):
                m.d.comb += [
                    source.eq(Mux(from_bias, pulse(1), arriving)),
                    delta.eq(_chosen(into_each, deltas.oldest)),
                    stepping.eq(hidden | updating),
                ]
            with m.If(from_bias):
                m.d.sync += earlier.eq(0)
            below = outputs.oldest
        return m

    def _count_laps(self, m: Module) -> tuple[RandomPulses, Value]:
        """Returns the random pulses, and whether the output layer follows its errors."""
        position, idle, age, tick = self._position, self._idle, self._age, self.ticks.payload
        m.submodules.random = random = RandomPulses.of(self._spec)
        m.d.comb += [
            self.ticks.ready.eq(self._lap_ends & ~idle),
            random.seed.eq(self.seed),
            random.restart.eq(self.reseed),
            random.tick.eq(self._lap_ends),
            random.step.eq(tick.learning),
            random.rate.eq(self.rate),
        ]
        updating = Signal(init=1, reset_less=True)
        m.d.sync += position.eq(position + 1)
        with m.If(self._lap_ends):
            m.d.sync += [
                position.eq(0),
                idle.eq(Mux(idle, ~self.ticks.valid, tick.clear)),
                age.eq(Mux(idle, 0, age + 1 | age[-1] << len(age) - 1)),
                updating.eq(random.updating),
            ]
        return random, updating

    def _multiplied(self, phase: Value, weight: Value, source: Pulse) -> tuple[Value, Pulse]:
        """A phase after this tick, and its pulse."""
        advanced, fired = ddfs(phase, weight, source)
        return Mux(self._idle, half_turn(phase), Mux(source.fire, advanced, phase)), fired

    def _encoded(
        self, m: Module, columns: range, width: int, passing: Value, last_pass: ValueLike = 1
    ) -> Pulse:
        """The pulse of each of these columns in turn. They move on with each clock of `passing`."""
        values = Signal(data.ArrayLayout(8, len(columns)), reset_less=True)
        phases = Signal(data.ArrayLayout(width - 1, len(columns)), reset_less=True)
        value = Cat(values[0], 0)[:width].as_signed()
        phase, _ = self._multiplied(phases[0], value, pulse(self._age.any() & last_pass))
        loading = self.load & (self.column >= columns.start) & (self.column < columns.stop)
        with m.If(Mux(self._idle, loading, passing)):
            m.d.sync += values.eq(_shifted(values, Mux(self._idle, self.value, values[0])))
        with m.If(passing):
            m.d.sync += phases.eq(_shifted(phases, phase))
        return ddfs(phases[0], value, pulse(self._age.any()))[1]

    def _synapses(self, m: Module, source: Pulse, delta: Pulse) -> tuple[Value, Pulse]:
        """The ring, and access to it. Returns the weight at its head, and that synapse's pulse."""
        spec, access = self._spec, self.access
        layout = data.ArrayLayout(signed(spec.weight_bits), spec.synapses)
        weights = Signal(layout, init=self._weights, reset_less=True)
        phases = Signal(data.ArrayLayout(spec.ddfs_bits - 1, spec.synapses), reset_less=True)
        weight, step = weights[0], product(delta, source)

        address, waiting, writing = Signal(range(spec.synapses)), Signal(), Signal()
        m.d.comb += [
            access.found.eq(waiting & (address == self._position)),
            access.done.eq(access.found),
            access.value.eq(weight),
        ]
        m.d.sync += [
            waiting.eq(access.write | access.read | waiting & ~access.found),
            writing.eq(access.write | writing & ~access.found),
            address.eq(address + access.found),
        ]
        with m.If(access.rewind | access.found & self._lap_ends):
            m.d.sync += address.eq(0)

        moving = moves(weight, step)
        stepped = counted(weight, moving & step.negative, moving)
        phase, fired = self._multiplied(phases[0], weight[spec.fraction_bits :], source)
        m.d.sync += [
            weights.eq(_shifted(weights, Mux(access.found & writing, access.data, stepped))),
            phases.eq(_shifted(phases, phase)),
        ]
        return weight, fired

    def _neurons(
        self, m: Module, layer: int, turns: list[Value], count: Value
    ) -> tuple[_Delays, Value]:
        """Returns the outputs, and the slope of the one in turn; `count` is its votes against."""
        spec, hidden = self._spec, layer < len(self._spec.layers) - 1
        (fan_in, _), window = spec.layers[layer], spec.windows[layer]

        def delays(name: str, shape: ShapeLike, laps: int = 1) -> _Delays:
            return _Delays(m, turns, spec.synapses, f"{name}_{layer}", shape, laps)

        if spec.linear_output and not hidden:
            sums = delays("sum", signed(INTEGRATOR_BITS))
            summing = (self._age >= spec.hidden_settle_ticks) & ~self._idle
            m.d.comb += sums.new.eq(Mux(summing, integrated(sums.old, count), 0))
        else:
            sums = delays("sum", tally_shape(fan_in * window))
            counts = delays("count", tally_shape(fan_in), window)
            change = Signal(tally_shape(2 * fan_in))
            m.d.comb += [
                counts.new.eq(count),
                change.eq(counts.new - Mux(self._age >= window, counts.old, 0)),
                sums.new.eq(Mux(self._idle, 0, sums.old + change)),
            ]

        votes, outputs = delays("vote", 1, FORWARD_DELAY), delays("output", 1)
        sweep = self._age[: len(spec.thresholds).bit_length() - 1]
        m.d.comb += [
            votes.new.eq(dithered_vote(sums.new, sweep) if hidden and len(sweep) else sums.new[-1]),
            outputs.new.eq(votes.old & (self._age >= FORWARD_DELAY)),
        ]
        if not (hidden and spec.band):
            return outputs, outputs.new ^ outputs.old
        close = delays("close", 1, FORWARD_DELAY)
        m.d.comb += close.new.eq(in_band(sums.new, spec.band))
        return outputs, close.old

    def _hidden_errors(self, m: Module, layer: int, turns: list[Value]) -> tuple[list[Any], Pulse]:
        """Returns the sums to which the layer above adds its errors, and the error in turn."""
        spec = self._spec
        shape = tally_shape(spec.shape[layer + 2])
        blames = [Signal(shape, reset_less=True, name=f"blame_{layer}") for _ in turns]
        for turn, blame in zip(turns, blames, strict=True):
            with m.If(turn):
                m.d.sync += blame.eq(0)
        errors = _Delays(m, turns, spec.synapses, f"error_{layer}", Pulse, BACKWARD_DELAY - 1)
        m.d.comb += errors.new.eq(majority(_chosen(turns, blames)))
        return blames, errors.old

    def _output_errors(self, m: Module, turns: list[Value], fired: Value) -> Pulse:
        """Count the outputs' pulses, and compare them with the teacher's."""
        spec, tick = self._spec, self.ticks.payload
        any_turn = Cat(turns).any()
        if spec.classifies:
            loading = self.load & (self.column == spec.inputs)
            label = kept(m, self.value[: spec.class_bits], loading, name="label")
            taught = _chosen(turns, (label == spec.first_class + n for n in range(spec.outputs)))
        else:
            targets = range(spec.inputs, spec.columns)
            taught = self._encoded(m, targets, LEVEL_BITS + 1, any_turn).fire
        counts = _Delays(m, turns, spec.synapses, "pulses", len(self.count), 1)
        leads = _Delays(m, turns, spec.synapses, "lead", tally_shape(spec.slack), 1)
        error, lead = mismatch(taught, fired, leads.old, spec.slack)
        m.d.comb += [
            counts.new.eq(Mux(tick.counting | tick.clear, counts.old + (tick.counting & fired), 0)),
            leads.new.eq(Mux(tick.learning, lead, 0)),
            self.count.eq(Array(counts.oldest)[self.output]),
        ]
        erring = Signal(reset_less=True)  # unlike `erred`, it includes this tick
        m.d.sync += erring.eq(tick.learning & (erring | any_turn & error.fire))
        with m.If(self._lap_ends):
            m.d.sync += self.erred.eq(tick.learning & (erring | error.fire))
        return error
