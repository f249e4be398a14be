"""The synapse circuits of a folded network."""

from amaranth.hdl import Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.counter import moves
from fmnn_hdl.gateware.error import through_weight
from fmnn_hdl.gateware.folded.passes import MANY_LANES
from fmnn_hdl.gateware.folded.synapse_memory import synapse_layout
from fmnn_hdl.gateware.folded.turns import count_shape
from fmnn_hdl.gateware.parts.ports import Block
from fmnn_hdl.gateware.pulse import Pulse, addend, delayed, opposite, product, pulse
from fmnn_hdl.gateware.synapse import ddfs, half_turn
from fmnn_hdl.spec import NetworkSpec


def restartable_ddfs(
    phase: Value, weight: Value, arriving: Pulse, *, restart: Value
) -> tuple[Value, Pulse]:
    """`ddfs`, from a sample's first phase if `restart`. Choosing after the adder costs no cell."""
    first = Const(half_turn(phase), len(phase))
    anew, onward = (ddfs(start, weight, arriving) for start in (first, phase))
    return Mux(restart, anew[0], onward[0]), Pulse(Mux(restart, anew[1], onward[1]))


class Synapses(Block):
    """Gives a row of synapses their source's pulse, and counts the pulses that come out.

    A lane serves one neuron throughout a pass. Clocks are counted from the row's arrival.
    """

    def __init__(self, spec: NetworkSpec, *, lanes: int, learns: bool) -> None:
        self._spec, self._learns = spec, learns
        weight, row = signed(spec.weight_bits), data.ArrayLayout(synapse_layout(spec), lanes)
        super().__init__(
            old=In(row),  # clock 0, as are the next six
            source=In(Pulse),
            fresh=In(1),  # the phases must start anew
            deltas=In(data.ArrayLayout(Pulse, lanes)),  # each lane's error pulse
            learning=In(1),  # the source fires, and those pulses move the weights
            rotate=In(1),  # in place of `old`, each lane takes the weight of the next one
            entering=In(weight),  # and the last lane takes this
            new=Out(row),  # clock 1, as are the next two
            leaving=Out(weight),  # the first lane's
            errors_below=Out(data.ArrayLayout(Pulse, lanes)),
            restart=In(1),  # clock 2 of a pass's last row: `counts` are complete, and begin anew
            counts=Out(data.ArrayLayout(count_shape(spec), lanes)),
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        weights = [
            Signal.like(self.leaving, reset_less=True, name=f"weight_{lane}")
            for lane in range(len(self.old))
        ]
        m.d.comb += self.leaving.eq(weights[0])
        silent = ~self.source.fire
        for lane, (old, new) in enumerate(zip(self.old, self.new, strict=True)):
            gain = old.weight[self._spec.fraction_bits :]
            # A block RAM and an adder leave no time for more logic, so the registers' shared reset
            # stands in for the AND with the source's pulse.
            arriving = pulse(1, self.source.negative)
            phase, fired = restartable_ddfs(old.phase, gain, arriving, restart=self.fresh)
            if len(self.old) >= MANY_LANES:  # the counts lie far off, with no time for a gate
                vote = delayed(m, addend(opposite(fired)), clear=silent, name=f"vote_{lane}")
            else:
                vote = addend(delayed(m, opposite(fired), clear=silent, name=f"against_{lane}"))
            count = Signal(count_shape(self._spec), reset_less=True, name=f"count_{lane}")
            m.d.sync += count.eq(Mux(self.restart, vote, count + vote))

            weight, following = [*weights, self.entering][lane : lane + 2]
            m.d.sync += weight.eq(Mux(self.rotate, following, old.weight))
            change = self._learn(m, lane, old.weight) if self._learns else 0
            m.d.comb += [
                new.phase.eq(delayed(m, phase, clear=silent, name=f"phase_{lane}")),
                new.weight.eq(weight + change),
                self.counts[lane].eq(count),
            ]
        return m

    def _learn(self, m: Module, lane: int, weight: Value) -> Value:
        """Send a lane's error down; returns what its weight gains, on clock 1."""
        delta = self.deltas[lane]
        error = delayed(m, through_weight(delta, weight), name=f"error_{lane}")
        m.d.comb += self.errors_below[lane].eq(error)
        step = product(delta, pulse(self.learning, self.source.negative))
        return delayed(m, addend(pulse(moves(weight, step), step.negative)), name=f"change_{lane}")
