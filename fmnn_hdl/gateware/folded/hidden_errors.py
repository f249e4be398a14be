"""The errors that come back to a folded network's hidden neurons."""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.error import majority
from fmnn_hdl.gateware.folded.passes import chosen, lowest_neurons
from fmnn_hdl.gateware.folded.rounds import LAYER_LAG
from fmnn_hdl.gateware.folded.turns import stages_layout
from fmnn_hdl.gateware.folded.visits import row_layout
from fmnn_hdl.gateware.parts.adders import stepped
from fmnn_hdl.gateware.parts.memory import read, scratch_memory, write
from fmnn_hdl.gateware.parts.ports import Block
from fmnn_hdl.gateware.parts.tally import Tally, tally_shape
from fmnn_hdl.gateware.pulse import Pulse, delayed
from fmnn_hdl.spec import NetworkSpec

_AGE = LAYER_LAG - 2  # errors come back a round after their listing, and vote a round before use
ROUNDS_KEPT = 1 << _AGE.bit_length()


class HiddenErrors(Block):
    """Adds up each hidden neuron's errors over the passes above it, and keeps them until due."""

    def __init__(self, spec: NetworkSpec, *, lanes: int) -> None:
        self._spec = spec
        super().__init__(
            row=In(row_layout(spec, lanes)),
            errors=In(data.ArrayLayout(Pulse, lanes)),  # one clock after their row
            round_ended=In(1),
            stages=In(stages_layout(spec, lanes)),
            vote=Out(Pulse),  # in stage 4, of a round in which `Rounds.may_err`
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        spec, row, asked = self._spec, self.row, self.stages[3]
        errors = self.errors[: max(spec.shape[2:])]
        m.submodules.tally = tally = Tally(inputs=len(errors), max_latency=5)
        m.d.comb += tally.inputs.eq(errors)

        hidden, shape = sum(spec.shape[1:-1]), tally_shape(max(spec.shape[2:]))
        m.submodules.sums = sums = scratch_memory(shape, hidden * ROUNDS_KEPT)
        now = Signal(range(ROUNDS_KEPT), reset_less=True)
        m.d.sync += now.eq(stepped(now, self.round_ended))
        neuron = Signal(range(hidden))
        m.d.comb += neuron.eq(chosen(row.layer, [0, *lowest_neurons(spec)[:-1]]) + row.source)
        neuron = delayed(m, neuron, tally.latency, name="neuron")
        adding, opening = delayed(m, Cat(row.hidden, row.opening), tally.latency + 1, name="row")

        total, due = tally.total, Cat((now - _AGE)[: len(now)], asked.neuron)
        if max(spec.shape[2:]) == len(errors):  # each layer above takes one pass
            answer = read(m, sums, due)
        elif len(spec.layers) == 2:  # no hidden neuron has its turn while the later passes add
            answer = read(m, sums, Mux(asked.valid & ~asked.is_output, due, Cat(now, neuron)))
            total = Mux(opening, total, total + answer)
        else:
            answer = read(m, sums, due)
            total = Mux(opening, total, total + read(m, sums, Cat(now, neuron)))
        write(m, sums, Cat(now, delayed(m, neuron, name="written")), total, adding)
        m.d.comb += self.vote.eq(majority(answer))
        return m
