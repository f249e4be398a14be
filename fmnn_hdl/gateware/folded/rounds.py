"""How a folded network's rounds follow the ticks of a sample."""

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.folded.passes import AHEAD
from fmnn_hdl.gateware.parts.ports import Block
from fmnn_hdl.gateware.parts.sequencer import Tick
from fmnn_hdl.gateware.pulse import delayed
from fmnn_hdl.spec import BACKWARD_DELAY, FORWARD_DELAY, NetworkSpec

# In rounds: from the working out of an output's error until it moves that neuron's weights, and
# from the listing of hidden neurons for an error above them until that error moves their weights.
OUTPUT_LAG = FORWARD_DELAY + 1
LAYER_LAG = FORWARD_DELAY + BACKWARD_DELAY + 1


class Rounds(Block):
    """Starts and stops the rounds, and tells each layer what held on the tick that it is at.

    A round is one tick of each layer, from the bottom up. The forward delay is there for the
    parallel network's pipelines; here each layer instead works `AHEAD` ticks ahead of the one
    below, and takes the pulses that this gave in the round before. So no pass waits for another,
    and a round ends with the outputs of one tick of the sequencer. After the last tick, rounds go
    on only while an error is still on its way to the weights.
    """

    def __init__(self, spec: NetworkSpec, *, latency: int) -> None:
        layers, self._rest = len(spec.layers), max(latency, 3)
        super().__init__(
            ticks=In(stream.Signature(Tick)),
            run=Out(1),
            ending=In(1),  # the round ends on the next clock
            ended=Out(1),
            mismatched=In(1),  # a strobe, up to `ending`: an output has an error
            erring=In(1),  # and that error will move weights
            erred=Out(1),  # as in `Datapath`
            offset=In(1),  # random pulses of the sequencer's tick: the hidden offset,
            updating=In(1),  # and the outputs' slowdown
            outputs_move=Out(1),  # the output layer's weights follow their errors in this round
            offsets=Out(layers),  # of the tick for which each layer's neurons vote in this round
            may_err=Out(layers),  # each layer can have errors in the next round
            errors_arrive=Out(layers),  # and gets errors from the one above in the next round
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        ticks, tick, top = self.ticks, self.ticks.payload, len(self.may_err) - 1

        def past(value: Value, rounds: int, name: str) -> Signal:
            """`value` in each of the last rounds, latest first."""
            line = Signal(rounds, name=name)
            with m.If(self.ended):
                m.d.sync += line.eq(Cat(value, line))
            return line

        learned = past(tick.learning, top * AHEAD, "learned")
        offsets = past(self.offset, top * AHEAD, "offsets")
        m.d.comb += self.outputs_move.eq(past(self.updating, OUTPUT_LAG, "updated")[-1])

        mismatched = Signal()
        erring = Signal()
        m.d.sync += [
            mismatched.eq(self.mismatched | mismatched & self.run),
            erring.eq(self.erring | erring & self.run & ~self.ended),
            self.erred.eq(Mux(self.ended, mismatched, self.erred & self.run)),
        ]
        errors = [past(erring, OUTPUT_LAG, "output_errors")]
        for depth, layer in enumerate(reversed(range(top)), 1):
            learning = learned[depth * AHEAD - BACKWARD_DELAY - 1]
            m.d.comb += [
                self.errors_arrive[layer].eq(errors[0][-2] & learning),
                self.offsets[layer].eq(offsets[depth * AHEAD - 1]),
            ]
            errors.insert(0, past(self.errors_arrive[layer], LAYER_LAG, f"errors_{layer}"))
        m.d.comb += self.may_err.eq(Cat(line[-2] for line in errors))

        earlier = delayed(m, Cat(line[:-1] for line in errors).any(), name="earlier")
        under_way = past(
            erring | earlier, 1, "under_way"
        )  # whether any of those lines has an error

        # No output can fire on the first ticks, so those pass one a clock.
        opening = Signal(FORWARD_DELAY)
        passing = ticks.valid & ~opening[-1] | self.ending
        over = ticks.valid & ~ticks.ready & ~under_way
        m.d.sync += [
            opening.eq(Cat(ticks.valid, opening)),
            ticks.ready.eq(tick.clear & over | ~tick.clear & passing),
            self.ended.eq(self.ending),
        ]
        with m.If(ticks.ready & tick.clear):
            m.d.sync += opening.eq(0)
        m.d.comb += self.run.eq(opening[self._rest])  # the last sample has left every pipeline
        return m
