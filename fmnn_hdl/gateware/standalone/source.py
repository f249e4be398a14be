"""What the sequencer takes its samples from."""

from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.parts.ports import Block, wires_in, wires_out
from fmnn_hdl.gateware.sensors.layout import SensorStatus
from fmnn_hdl.gateware.standalone.layout import INTERVAL_BITS


class Source(Block):
    """Gives one sample after another, a word for each column or channel, and keeps the time."""

    framed: bool  # whether its samples go through a front end, or are rows themselves

    def __init__(self, pads: dict[str, wiring.Member]) -> None:
        self.pads = pads
        super().__init__(
            **pads,
            words=Out(stream.Signature(16)),  # as RECORD answers them
            value=Out(8),  # the core's byte for the word on offer, unless it is `framed`
            first=Out(1),  # the next word begins a sample
            gap=Out(1),  # samples are missing before the next; it lasts until `listening`
            listening=In(1),
            **wires_in("hosted", "request"),  # a host has the core, and a strobe for its RECORD
            keeps=Out(1),  # the samples wait for the next RECORD
            status=Out(SensorStatus),  # its health, and the teaching inputs of the last sample
            taught=Out(1),  # the row that this sample completed is to be taught `status.label`
            save=Out(1),
            dropped=Out(16),  # as a `SampleFifo` has it
            identity=Out(8),  # as a `Reader` has it
            phase=Out(INTERVAL_BITS),
            **wires_out("beat", "tick"),  # strobes for each step of `phase`, and each interval
        )
