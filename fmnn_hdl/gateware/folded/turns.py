"""The order in which a folded network's neurons take their turns."""

from amaranth.hdl import Cat, Module, Mux, Shape, Signal
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.folded.passes import flags, looked_up, passes, queues_turns
from fmnn_hdl.gateware.folded.visits import row_layout
from fmnn_hdl.gateware.parts.adders import stepped
from fmnn_hdl.gateware.parts.ports import Block
from fmnn_hdl.gateware.parts.tally import tally_shape
from fmnn_hdl.gateware.pulse import delayed, kept
from fmnn_hdl.spec import NetworkSpec

STAGES = 6


def count_shape(spec: NetworkSpec) -> Shape:
    """Of one neuron's inhibitory less its excitatory pulses on one tick."""
    return tally_shape(max(fan_in for fan_in, _ in spec.layers))


def stages_layout(spec: NetworkSpec, lanes: int) -> data.ArrayLayout:
    """The neurons go through the stages of a pipeline, one neuron a clock."""
    of_neuron = {
        "valid": 1,
        "neuron": range(sum(spec.shape[1:])),
        "lane": range(lanes),
        "last": 1,  # of the pass
        "closing": 1,  # the last of the layer
    }
    of_pass = {
        "number": range(len(passes(spec, lanes))),
        "layer": range(len(spec.layers)),
        "is_output": 1,
        "first": 1,  # the neuron's first turn of the sample
    }
    return data.ArrayLayout(data.StructLayout(of_neuron | of_pass), STAGES)


class Turns(Block):
    """Gives the neurons of a pass their turns, while the lanes go on to the next pass."""

    def __init__(self, spec: NetworkSpec, *, lanes: int) -> None:
        self._spec, self._passes = spec, passes(spec, lanes)
        self._queues = queues_turns(spec, lanes)
        super().__init__(
            run=In(1),
            row=In(row_layout(spec, lanes)),
            counts=In(data.ArrayLayout(count_shape(spec), lanes)),  # three clocks after the bias
            over=Out(1),  # the next bias may come from the fourth clock after this
            stages=Out(stages_layout(spec, lanes)),
            against=Out(count_shape(spec)),  # in stage 1
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        row, stages, queues, top = self.row, self.stages, self._queues, len(self._spec.layers) - 1

        number, layer = kept(m, row.number, row.bias), kept(m, row.layer, row.bias)
        first = kept(m, Mux(row.layer == top, ~row.fed, row.first), row.bias)
        first_neuron, last_lane, closing = (
            looked_up(m, number, self._passes, field)
            for field in ("first_neuron", "last_lane", "closing")
        )
        valid, neuron, lane = (
            Signal.like(stages[0][name], reset_less=True, name=name)
            for name in ("valid", "neuron", "lane")
        )
        last, beginning = stages[0].last, delayed(m, row.bias & ~row.alone, 2, name="ended")
        counts, over = self.counts, stages[1 if top else -1].last  # a lone layer awaits its errors
        if queues:
            waiting, free = flags("waiting free", reset_less=True)
            ended, beginning = beginning, waiting & free
            counts, over = kept(m, counts, delayed(m, ended)), beginning
            # After the outputs, the next round's signals take two more clocks.
            pausing = Cat(stage.last & stage.is_output for stage in stages[:2]).any()
            m.d.sync += [
                waiting.eq(self.run & (ended | waiting & ~free)),
                free.eq((last | ~valid & ~beginning) & ~pausing),
            ]
            number, layer, first, last_lane, closing = (
                kept(m, each, beginning) for each in (number, layer, first, last_lane, closing)
            )
        m.d.comb += self.over.eq(over | row.bias & row.alone)

        last = valid & (lane == last_lane)
        m.d.sync += [valid.eq(valid & ~last), neuron.eq(neuron - 1), lane.eq(stepped(lane))]
        with m.If(beginning):
            m.d.sync += [valid.eq(1), neuron.eq(first_neuron), lane.eq(0)]
        with m.If(~self.run):
            m.d.sync += Cat(valid, neuron, lane).eq(0)

        # With no queue, only one pass at a time is in the pipeline.
        of_neuron = Cat(valid, neuron, lane, last, last & closing)
        of_pass = Cat(number, layer, layer == top, first)
        for stage in stages:
            m.d.comb += stage.eq(Cat(of_neuron, of_pass))
            of_neuron = delayed(m, of_neuron, name="stage")
            of_pass = delayed(m, of_pass, queues, name="stage")

        aside = Signal.like(self.counts, reset_less=True, name="aside")
        begun = delayed(m, beginning, name="begun")
        m.d.sync += aside.eq(Mux(begun, counts, Cat(aside[1:], aside[-1])))
        m.d.comb += self.against.eq(aside[0])
        return m
