"""The input encoders of a folded network."""

from amaranth.hdl import Module, Mux, Signal, signed
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.folded.firing import listing_layout
from fmnn_hdl.gateware.folded.passes import flags
from fmnn_hdl.gateware.folded.synapses import restartable_ddfs
from fmnn_hdl.gateware.parts.adders import reached
from fmnn_hdl.gateware.parts.memory import read, scratch_memory, write
from fmnn_hdl.gateware.parts.ports import Block
from fmnn_hdl.gateware.pulse import delayed, kept, pulse
from fmnn_hdl.presets import WIDE_INPUT
from fmnn_hdl.spec import INPUT_BITS, NetworkSpec

MOST_SKIPPING_PASSES = 4  # with more, the passes take longer than a scan of every input


def encoder_layout(spec: NetworkSpec, lanes: int, unsaved_ticks: int) -> data.StructLayout:
    skips = spec.inputs >= WIDE_INPUT and lanes * MOST_SKIPPING_PASSES >= spec.shape[1]
    return data.StructLayout(
        {
            "value": signed(INPUT_BITS),
            "phase": INPUT_BITS - 1,
            "saved": 1,  # whether its synapses have phases of this sample
            "unsaved": range(unsaved_ticks + 1),  # and until then, its pulses
            "below": range(spec.inputs * skips),  # the next lower input that is not zero
        }
    )


def encoder_rows(spec: NetworkSpec) -> int:
    """Three banks of 256 rows would put a slow multiplexer in front of the encoder's adder."""
    return spec.inputs if spec.inputs <= 512 else max(spec.inputs, 1024)


class Encoders(Block):
    """Scans the inputs, one a clock, moves each encoder on by a tick, and lists those that fire.

    A sample's first scan goes up through all inputs, and links those that are not zero. The later
    scans follow these links down. For the first `unsaved_ticks`, it counts each input's pulses.
    """

    def __init__(self, spec: NetworkSpec, *, lanes: int, unsaved_ticks: int) -> None:
        self._spec, self._unsaved_ticks = spec, unsaved_ticks
        self._layout = encoder_layout(spec, lanes, unsaved_ticks)
        super().__init__(
            run=In(1),  # the first scan of a sample begins when this rises
            again=In(1),  # the list was taken, so begin the next scan
            pause=In(1),  # list nothing on the next clock
            firing=Out(listing_layout(spec, unsaved_ticks)),
            saving=Out(1),  # the list that was taken is past the unsaved ticks
            load=In(1),  # store a column if it is an input, while `run` is low
            column=In(range(spec.columns)),
            value=In(INPUT_BITS),
        )

    def elaborate(self, platform: object) -> Module:
        m, inputs = Module(), self._spec.inputs
        m.submodules.encoders = encoders = scratch_memory(self._layout, encoder_rows(self._spec))
        index, address = Signal(range(inputs), reset_less=True), Signal(range(inputs))
        scanning, first = flags("scanning first", reset_less=True)
        reading = self.run & scanning & ~self.pause
        old, valid = read(m, encoders, address), delayed(m, reading, name="valid")
        highest = Signal.like(old.below, reset_less=True, name="highest")  # not zero, so far
        scans = Signal.like(old.unsaved, reset_less=True, name="scans")
        linked, saving = ~first & (len(highest) > 0), scans == self._unsaved_ticks
        last = reading & Mux(linked, address == 0, reached(index, inputs - 1))
        source = delayed(m, address, name="source")
        m.d.comb += address.eq(Mux(linked & valid, old.below, index))
        m.d.sync += [
            index.eq(Mux(linked, address, Mux(reading, index + 1, index))),
            scanning.eq(scanning & ~last),
        ]
        with m.If(first & valid & old.value.any()):
            m.d.sync += highest.eq(source)
        with m.If(self.again):
            m.d.sync += [index.eq(highest), scanning.eq(1), first.eq(0), scans.eq(scans + ~saving)]
        with m.If(~self.run):
            m.d.sync += [index.eq(0), scanning.eq(1), first.eq(1), highest.eq(0), scans.eq(0)]

        saved, unsaved = old.saved & ~first, Mux(first, 0, old.unsaved)
        phase, fired = restartable_ddfs(old.phase, old.value, pulse(valid), restart=first)
        m.d.comb += [
            self.saving.eq(kept(m, saving, self.again) if self._unsaved_ticks else 1),
            self.firing.valid.eq(fired.fire),
            self.firing.last.eq(delayed(m, last, name="last")),
            self.firing.entry.source.eq(source),
            self.firing.entry.marked.eq(fired.negative),
            self.firing.entry.fresh.eq(~saved),
            self.firing.entry.unsaved.eq(unsaved),
        ]

        new, has_fired = Signal(self._layout), delayed(m, fired.fire, name="fired")
        m.d.comb += [
            new.value.eq(delayed(m, Mux(self.load, self.value, old.value), name="value")),
            new.phase.eq(delayed(m, phase, name="phase")),
            new.saved.eq(delayed(m, saved, name="saved") | has_fired & saving),
            new.unsaved.eq(delayed(m, unsaved, name="unsaved") + has_fired),
            new.below.eq(delayed(m, Mux(first, highest, old.below), name="below")),
        ]
        loading, loaded = self.load & (self.column < inputs), inputs - 1 - self.column
        written = delayed(m, Mux(self.load, loaded, source), name="written")
        write(m, encoders, written, new, delayed(m, valid | loading, name="writing"))
        return m
