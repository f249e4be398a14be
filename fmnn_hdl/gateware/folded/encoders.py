"""The input encoders of a folded network."""

from amaranth.hdl import Module, Mux, Signal, signed
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.folded.firing import listing_layout
from fmnn_hdl.gateware.folded.passes import flags
from fmnn_hdl.gateware.folded.synapses import restartable_ddfs
from fmnn_hdl.gateware.parts.adders import below, reached, stepped, taken_from
from fmnn_hdl.gateware.parts.memory import read, scratch_memory, write
from fmnn_hdl.gateware.parts.ports import Block
from fmnn_hdl.gateware.pulse import delayed, pulse
from fmnn_hdl.presets import WIDE_INPUT
from fmnn_hdl.spec import INPUT_BITS, NetworkSpec

MOST_SKIPPING_PASSES = 4  # with more, the passes take longer than a scan of every input


def encoder_layout(spec: NetworkSpec, lanes: int) -> data.StructLayout:
    skips = spec.inputs >= WIDE_INPUT and lanes * MOST_SKIPPING_PASSES >= spec.shape[1]
    return data.StructLayout(
        {
            "value": signed(INPUT_BITS),
            "phase": INPUT_BITS - 1,
            "has_fired": 1,  # in this sample
            "above": range(spec.inputs * skips),  # the next input that is not zero, or the last
        }
    )


def encoder_rows(spec: NetworkSpec) -> int:
    """Three banks of 256 rows would put a slow multiplexer in front of the encoder's adder."""
    return spec.inputs if spec.inputs <= 512 else max(spec.inputs, 1024)


class Encoders(Block):
    """Scans the inputs, one a clock, moves each encoder on by a tick, and lists those that fire.

    Where that saves time, loading links the inputs that are not zero, and a scan follows the links.
    """

    def __init__(self, spec: NetworkSpec, *, lanes: int) -> None:
        self._spec, self._layout = spec, encoder_layout(spec, lanes)
        super().__init__(
            run=In(1),  # the first scan of a sample begins when this rises
            again=In(1),  # the list was taken, so begin the next scan
            pause=In(1),  # list nothing on the next clock
            firing=Out(listing_layout(spec)),
            load=In(1),  # store a column if it is an input, while `run` is low
            column=In(range(spec.columns)),
            value=In(INPUT_BITS),
        )

    def elaborate(self, platform: object) -> Module:
        m, inputs = Module(), self._spec.inputs
        m.submodules.encoders = encoders = scratch_memory(self._layout, encoder_rows(self._spec))
        index, address = Signal(range(inputs), reset_less=True), Signal(range(inputs))
        scanning, first, valid = flags("scanning first valid", reset_less=True)
        old, source = read(m, encoders, address), delayed(m, address, name="source")
        lowest = Signal.like(old.above, init=(inputs - 1) * bool(len(old.above)), reset_less=True)
        reading, last = scanning & ~self.pause, valid & reached(source, inputs - 1)
        m.d.comb += address.eq(Mux(valid, old.above, index) if len(lowest) else index)
        m.d.sync += [
            index.eq(address if len(lowest) else stepped(index, reading)),
            scanning.eq(scanning & ~last),
            valid.eq(self.run & reading & ~last),
        ]
        with m.If(self.again | ~self.run):
            m.d.sync += [index.eq(lowest), scanning.eq(1), first.eq(~self.run)]

        has_fired = old.has_fired & ~first
        phase, fired = restartable_ddfs(old.phase, old.value, pulse(valid), restart=first)
        m.d.comb += [
            self.firing.valid.eq(fired.fire),
            self.firing.last.eq(last),
            self.firing.entry.source.eq(source),
            self.firing.entry.marked.eq(fired.negative),
            self.firing.entry.fresh.eq(~has_fired),
        ]

        new = Signal(self._layout)
        loading = self.load & below(self.column, inputs)
        column = taken_from(inputs - 1, self.column)
        written = delayed(m, Mux(self.load, column, source), name="written")
        loaded = delayed(m, loading, name="loaded")
        with m.If(loaded & delayed(m, self.value.any() | (self.column == 0), name="linked")):
            m.d.sync += lowest.eq(written)
        m.d.comb += [
            new.value.eq(delayed(m, Mux(self.load, self.value, old.value), name="value")),
            new.phase.eq(delayed(m, phase, name="phase")),
            new.has_fired.eq(delayed(m, has_fired, name="had") | delayed(m, fired.fire)),
            new.above.eq(Mux(loaded, lowest, delayed(m, old.above, name="above"))),
        ]
        write(m, encoders, written, new, delayed(m, valid | loading, name="writing"))
        return m
