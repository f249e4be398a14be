"""The order in which a folded network visits its synapses."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.folded.firing import FiringLists
from fmnn_hdl.gateware.folded.passes import AHEAD, chosen, flags, looked_up, passes, synapse_rows
from fmnn_hdl.gateware.parts.adders import stepped
from fmnn_hdl.gateware.parts.ports import Block
from fmnn_hdl.gateware.pulse import Pulse, delayed
from fmnn_hdl.spec import NetworkSpec


def row_layout(spec: NetworkSpec, lanes: int) -> data.StructLayout:
    """A visit to one row of synapses."""
    return data.StructLayout(
        {
            "pulse": Pulse,  # of the source; only a row that has one is written back
            "fresh": 1,  # the row's phases must start anew
            "bias": 1,  # the pass's last visit
            "alone": 1,  # no layer below has begun, so the pass's counts do not matter
            "hidden": 1,  # a visit for a hidden neuron, whether it fires or not
            "source": range(max(spec.shape[:-1])),
            "layer": range(len(spec.layers)),
            "number": range(len(passes(spec, lanes))),  # of the pass
            "opening": 1,  # the first pass of its layer
            "fed": 1,  # pulses from below have reached the layer; until then it has no errors
            "first": 1,  # the layer's first tick of the sample
        }
    )


class Visits(Block):
    """For each pass in turn, visits the rows of the listed sources and then the bias.

    The top layer begins a sample alone, and each layer below joins `AHEAD` rounds after the one
    above it. Between samples, the same counters step through the weights in their public order.
    A memory with a single port writes a row back in place of the visit `write_lag` clocks later.
    """

    def __init__(self, spec: NetworkSpec, *, lanes: int, write_lag: int | None) -> None:
        self._spec, self._passes, self._write_lag = spec, passes(spec, lanes), write_lag
        self.lists = FiringLists(spec, lanes=lanes)
        super().__init__(
            run=In(1),
            turn_over=In(1),  # the last pass's counts have been taken, so another pass may end
            lone_round=Out(1),  # a round of the top layer alone ends
            row=Out(row_layout(spec, lanes)),
            address=Out(range(synapse_rows(spec, lanes))),  # one clock after `row`
            rewind=In(1),  # go to the first weight; `address` and `lane` show it six clocks later
            advance=In(1),  # go to the next, which takes seven
            lane=Out(range(lanes)),
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        spec, row, every, top = self._spec, self.row, self._passes, len(self._spec.layers) - 1
        m.submodules.lists = lists = self.lists
        number, layer = Signal(row.number.shape()), Signal(row.layer.shape())
        running = Signal(init=1)  # so that a reset is a stop
        m.d.sync += running.eq(self.run)
        on_last_pass = delayed(m, number == len(every) - 1, name="on_last_pass")
        closes = looked_up(m, number, every, "closing")

        # `index` runs down a list, and then rests for the bias. Every decision is taken a clock
        # ahead, since many registers hang on each. The four strobes end a pass, a layer, a round,
        # and a walk through a list. Starting, stopping and rewinding end a round too.
        index = Signal.like(lists.index, reset_less=True, name="index")
        on_zero, on_bias = flags("on_zero on_bias", reset_less=True)
        leaving, closing, wrapping, restarting = flags("leaving closing wrapping restarting")
        moving, may_leave, awaiting, busy = flags("moving may_leave awaiting busy")
        first, fed, alone = flags("first fed alone")
        jumps = self.rewind | (self.run != running)
        stepping = moving & ~on_bias
        leaves = may_leave & ~leaving & (on_bias | moving & on_zero)
        held = awaiting | leaving | wrapping | busy & ~self.turn_over | self._writing_in(m, 2)
        last_lane = looked_up(m, number, every, "last_lane")
        on_last_lane = delayed(m, self.lane == last_lane, name="on_last_lane")
        lowest, age = self._join_layers(m, wrapping)
        has_inputs = (lowest == 0) & (age != 0)  # in the next round; encoders rest on tick 0
        m.d.sync += [
            moving.eq(running & ~self._writing_in(m, 1) | self.advance),
            may_leave.eq(self.run & running & ~held | self.advance & on_bias & on_last_lane),
            leaving.eq(leaves),
            closing.eq(leaves & closes | jumps),
            wrapping.eq(leaves & on_last_pass | jumps),
            restarting.eq(leaves | jumps | self.advance & on_bias),
            awaiting.eq(self.run & (leaves & on_last_pass & has_inputs | awaiting & ~lists.take)),
            busy.eq(
                running & (leaving & ~(alone & (not self._write_lag)) | busy & ~self.turn_over)
            ),
        ]

        # Only the list of inputs can be late. A lone layer also waits for its own errors.
        length = Signal.like(lists.next_length, reset_less=True, name="length")
        with m.If(may_leave & closes | awaiting):
            inputs = on_last_pass | awaiting
            m.d.sync += length.eq(Mux(inputs, lists.input_length, lists.next_length))
        with m.If(~running):
            m.d.sync += length.eq(chosen(layer, spec.shape[:-1]))
        m.d.comb += [
            lists.run.eq(self.run),
            lists.take.eq(awaiting & lists.complete & ~((busy | leaving) & (top == 0))),
            lists.take_neurons.eq(closing & ~wrapping),
            lists.layer.eq(layer),
            lists.index.eq(index),
        ]

        feeding = Mux(awaiting, lists.take, Mux(closing, ~wrapping & ~first, fed)) | ~running
        reloading = delayed(m, restarting, name="restarted") & ~running  # once `length` is known
        loading = delayed(m, leaves | jumps | awaiting & ~lists.take | reloading, name="loading")
        m.d.sync += fed.eq(feeding)
        with m.If(loading | stepping):
            m.d.sync += [
                index.eq(Mux(loading, length, index) - 1),
                on_zero.eq(Mux(loading, length, index) == 1),
                on_bias.eq(Mux(loading, length == 0, on_zero) | ~feeding),
            ]
        with m.If(restarting):
            m.d.sync += self.lane.eq(stepped(self.lane))
        with m.If(leaving):
            m.d.sync += [number.eq(stepped(number)), self.lane.eq(0)]
        with m.If(closing):
            m.d.sync += [layer.eq(stepped(layer)), first.eq(0)]
        with m.If(wrapping):
            openings = [n for n, each in enumerate(every) if each.opening]
            m.d.sync += [
                number.eq(Mux(running, chosen(lowest, openings), 0)),
                layer.eq(Mux(running, lowest, 0)),
                self.lane.eq(0),
                first.eq(age == 0),
                alone.eq(running & (lowest == top) & (top > 0)),
            ]

        entry, visited = lists.entry, delayed(m, stepping & running, name="visited")
        m.d.comb += [
            self.lone_round.eq(wrapping & alone & self.run),
            row.bias.eq(delayed(m, leaving & running, name="bias")),
            row.hidden.eq(visited & (row.layer != 0)),
            row.pulse.fire.eq(row.bias | visited & ~(row.hidden & entry.marked)),
            row.pulse.negative.eq(visited & entry.marked),
            row.fresh.eq(Mux(visited, entry.fresh, row.first)),
            row.source.eq(entry.source),
            row.opening.eq(looked_up(m, number, every, "opening")),
            Cat(row.layer, row.number, row.fed, row.first, row.alone).eq(
                delayed(m, Cat(layer, number, fed, first, alone), name="place")
            ),
        ]
        was_on_bias = delayed(m, on_bias, name="on_bias")
        source = delayed(m, Mux(running, entry.source, index), clear=was_on_bias, name="source")
        first_row = looked_up(m, row.number, every, "first_row")
        past_bias = delayed(m, ~was_on_bias, name="past_bias")
        m.d.comb += self.address.eq((Cat(1, first_row) + Cat(past_bias, source))[1:])
        return m

    def _writing_in(self, m: Module, clocks: int) -> Value:
        """Whether a row that is written back takes the memory's port after this many clocks."""
        lag = self._write_lag
        return delayed(m, self.row.pulse.fire, lag - 1 - clocks, name="saved") if lag else Const(0)

    def _join_layers(self, m: Module, wrapping: Value) -> tuple[Signal, Signal]:
        """The lowest layer of the next round, and the rounds that it has had, up to `AHEAD`."""
        top = len(self._spec.layers) - 1
        lowest = Signal(range(top + 1), init=top, reset_less=True)
        age = Signal(range(AHEAD), reset_less=True)
        with m.If(~self.run):
            m.d.sync += [lowest.eq(top), age.eq(0)]
        with m.Elif(wrapping & (age != AHEAD - 1)):
            m.d.sync += age.eq(stepped(age))
        with m.Elif(wrapping & (lowest != 0)):
            m.d.sync += [lowest.eq(lowest - 1), age.eq(0)]
        return lowest, age
