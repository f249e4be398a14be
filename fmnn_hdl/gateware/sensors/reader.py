"""What every sensor's reader gives."""

import enum

from amaranth.hdl import signed
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from fmnn_hdl.frame_spec import SAMPLE_BITS
from fmnn_hdl.gateware.parts.ports import Block, wires_out


class Health(enum.IntEnum):
    STARTING = 0  # no sample has come since power-on
    WORKING = 1
    MISSING = 2  # nothing answers, or another chip, or one that does not keep its set-up
    STALLED = 3  # it gives no new samples, or holds the bus


class Reader(Block):
    """Reads a sensor, which cannot wait. A sample has one value for each channel.

    Members
    -------
    value : Out(signed(16)), valid : Out(1)
        A strobe for each channel in turn, four clocks apart or more.
    confirm : Out(1)
        A strobe between samples: those so far came from a sensor that was working.
    health : Out(Health)
        `WORKING` from the clock after `confirm`.
    retry : Out(1)
        A strobe: the values since the last `confirm` are void, and the next is of channel 0.
    identity : Out(8)
        What the chip's identity register last read. It is 0 if nothing answers, or it has none.
    """

    def __init__(self, *, channels: int, **pins: wiring.Member) -> None:
        self.channels, self.pins = channels, pins
        strobes, value = wires_out("valid", "confirm", "retry"), Out(signed(SAMPLE_BITS))
        super().__init__(value=value, health=Out(Health), identity=Out(8), **strobes, **pins)
