"""Samples from a sensor, each with the label that the teaching inputs gave it."""

from amaranth.hdl import Module, Mux, Signal

from fmnn_hdl.gateware.parts.counters import cycle, strobe_at
from fmnn_hdl.gateware.parts.ports import forward
from fmnn_hdl.gateware.sensors.fifo import SampleFifo
from fmnn_hdl.gateware.sensors.reader import Health
from fmnn_hdl.gateware.standalone.layout import INTERVAL_BITS
from fmnn_hdl.gateware.standalone.source import Source
from fmnn_hdl.gateware.standalone.teaching import Teaching


class SensorSource(Source):
    """Once a host has sent RECORD, the samples wait for it.

    Where some are missing, or the sensor does not work, RECORD gets a void one with `status.gap`.
    Its pads are the reader's pins, and the inputs of `teaching` as `buttons` or `pins`.
    """

    framed = True

    def __init__(self, fifo: SampleFifo, teaching: Teaching, *, interval_clocks: float) -> None:
        self._fifo, self._teaching, self._interval_clocks = fifo, teaching, interval_clocks
        self._inputs = "buttons" if teaching.buttons else "pins"
        super().__init__({**fifo.reader.pins, self._inputs: teaching.signature.members["inputs"]})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.fifo, m.submodules.teaching = fifo, teaching = self._fifo, self._teaching
        forward(m, self, fifo, "dropped", *fifo.reader.pins)
        words, stored, status = self.words, fifo.words, self.status

        # After its channels, each sample has a tag in the FIFO.
        void, awaited, taken = Signal(), Signal(), Signal()
        offered = stored.valid | void
        channel, at_tag = cycle(m, fifo.reader.channels + 1, offered & taken, name="channel")
        with m.If(offered & at_tag):
            m.d.sync += [void.eq(0), status.gap.eq(void)]

        faulty = fifo.health.matches(Health.MISSING, Health.STALLED)
        voiding = awaited & ~offered & (fifo.gap | faulty)
        m.d.sync += [
            awaited.eq(self.request | awaited & ~offered),
            self.keeps.eq(self.request | self.keeps & self.hosted),
        ]
        with m.If(voiding):
            m.d.sync += void.eq(1)
        with m.If(~self.keeps):
            m.d.sync += status.gap.eq(0)
        m.d.comb += [
            words.valid.eq(offered & ~at_tag),
            words.payload.eq(stored.payload),
            taken.eq(words.ready | at_tag),
            stored.ready.eq(taken & ~void),
            fifo.resume.eq(voiding | self.listening & ~self.keeps),
            self.first.eq(channel == 0),
            self.gap.eq(fifo.gap),
            self.identity.eq(fifo.reader.identity),
            teaching.inputs.eq(getattr(self, self._inputs)),
            fifo.tag.eq(teaching.tag),
            teaching.sample_tag.eq(stored.payload),
            teaching.sample.eq(stored.valid & at_tag & ~void),
            self.taught.eq(teaching.taught),
            self.save.eq(teaching.save),
            status.health.eq(fifo.health),
            status.teaching.eq(teaching.teaching),
            status.label.eq(Mux(self.keeps, teaching.label, teaching.lesson)),  # recorded or taught
        ]

        beats, rate = Signal(INTERVAL_BITS + 1), (1 << INTERVAL_BITS) / self._interval_clocks
        m.d.comb += [self.beat.eq(strobe_at(m, rate, name="beat")), self.tick.eq(beats[-1])]
        m.d.comb += self.phase.eq(beats)
        m.d.sync += beats.eq(beats[:-1] + self.beat)
        return m
