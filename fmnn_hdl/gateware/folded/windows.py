"""The windows and votes of a folded network's neurons."""

from amaranth.hdl import Cat, Module, Mux, Shape, Signal, Value, signed
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.folded.passes import chosen, turnless_ticks
from fmnn_hdl.gateware.folded.turns import count_shape, stages_layout
from fmnn_hdl.gateware.neuron import dithered_vote, in_band, integrated
from fmnn_hdl.gateware.parts.adders import reached, stepped
from fmnn_hdl.gateware.parts.memory import read, scratch_memory, write
from fmnn_hdl.gateware.parts.ports import Block
from fmnn_hdl.gateware.parts.tally import tally_shape
from fmnn_hdl.gateware.pulse import delayed
from fmnn_hdl.spec import INTEGRATOR_BITS, NetworkSpec


def sum_shape(spec: NetworkSpec) -> Shape:
    if spec.linear_output:
        return signed(INTEGRATOR_BITS)
    pairs = zip(spec.layers, spec.windows, strict=True)
    return tally_shape(max(fan_in * window for (fan_in, _), window in pairs))


def window_slots(spec: NetworkSpec) -> int:
    """The counts that there is room for in each neuron's window. A linear output has none."""
    windows = spec.windows[:-1] if spec.linear_output else spec.windows
    return 1 << (max(windows, default=1) - 1).bit_length()


class Windows(Block):
    """For each neuron in turn, sums its counts over its window, and votes."""

    def __init__(self, spec: NetworkSpec, *, lanes: int) -> None:
        self._spec = spec
        super().__init__(
            run=In(1),
            stages=In(stages_layout(spec, lanes)),
            against=In(count_shape(spec)),  # stage 1
            fires=Out(1),  # stage 3
            in_band=Out(1),  # stage 4
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        spec, stages, neurons = self._spec, self.stages, sum(self._spec.shape[1:])
        slot, full = self._slot(m)
        linear = [stage.is_output & spec.linear_output for stage in stages]

        # A new count takes the slot of the one that leaves. None leaves until the window is full.
        m.submodules.counts = counts = scratch_memory(count_shape(spec), neurons << len(slot))
        leaving = read(m, counts, Cat(slot, stages[0].neuron))
        entering = Cat(delayed(m, slot, name="slot"), stages[1].neuron)
        write(m, counts, entering, self.against, stages[1].valid)
        losing = delayed(m, full & ~linear[0], name="losing")
        change = delayed(m, self.against - Mux(losing, leaving, 0), name="change")

        m.submodules.sums = sums = scratch_memory(sum_shape(spec), neurons)
        total = Signal(sum_shape(spec), reset_less=True)
        onward = integrated(read(m, sums, stages[1].neuron), change, linear=linear[2])
        m.d.sync += total.eq(Mux(stages[2].first, change, onward))
        with m.If(delayed(m, linear[0] & ~full, 2, name="resting")):
            m.d.sync += total.eq(0)
        write(m, sums, stages[3].neuron, total, stages[3].valid)

        fires = dithered_vote(total, self._dither_tick(m)) if spec.dither else total[-1]
        m.d.comb += self.fires.eq(fires)
        if spec.band:
            m.d.comb += self.in_band.eq(delayed(m, in_band(total, spec.band), name="in_band"))
        return m

    def _counted_ticks(self, m: Module, layer: int, ticks: Signal) -> Value:
        """Count a layer's ticks; returns a strobe for the end of each."""
        ended = self.stages[3].closing & (self.stages[3].layer == layer)
        m.d.sync += ticks.eq(Mux(self.run, stepped(ticks, ended), 0))
        return ended

    def _slot(self, m: Module) -> tuple[Value, Value]:
        """In stage 0, this tick's slot, and whether the window is full or a linear sum begun."""
        spec, slots, fulls = self._spec, [], []
        lengths = spec.windows
        if spec.linear_output:
            lengths[-1] = spec.hidden_settle_ticks - turnless_ticks(spec)
        for layer, length in enumerate(lengths):
            slot = Signal(range(max(length, 1)), reset_less=True, name=f"slot_{layer}")
            slots.append(slot)
            fulls.append(full := Signal(reset_less=True, name=f"full_{layer}"))
            with m.If(self._counted_ticks(m, layer, slot) & reached(slot, max(length - 1, 0))):
                m.d.sync += [slot.eq(0), full.eq(1)]
            with m.If(~self.run):
                m.d.sync += full.eq(length == 0)
        slot = Signal(range(window_slots(spec)))
        m.d.comb += slot.eq(chosen(self.stages[0].layer, slots))
        return slot, chosen(self.stages[0].layer, fulls)

    def _dither_tick(self, m: Module) -> Value:
        """The low bits of a hidden layer's tick. Outputs get zero, which moves no threshold."""
        period = range(len(self._spec.thresholds))
        ticks = [Signal(period, reset_less=True, name="tick") for _ in self._spec.layers[:-1]]
        for layer, tick in enumerate(ticks):
            self._counted_ticks(m, layer, tick)
        tick = Signal(period, reset_less=True, name="dither_tick")
        m.d.sync += tick.eq(chosen(self.stages[2].layer, [*ticks, 0]))
        return tick
