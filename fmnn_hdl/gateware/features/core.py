"""A front end that lets any core take raw samples."""

import numpy as np
from amaranth.hdl import Cat, Module, Signal

from fmnn_hdl.frame_spec import FrameSpec
from fmnn_hdl.gateware.commands import EXTENDED_DATA_BITS, Core, ExtendedOp, Op
from fmnn_hdl.gateware.features.frame_features import FrameFeatures
from fmnn_hdl.gateware.interface.forwarder import Forwarder
from fmnn_hdl.gateware.parts.counters import cycle
from fmnn_hdl.gateware.parts.memory import read, scratch_memory, write
from fmnn_hdl.gateware.parts.states import OneHotStates
from fmnn_hdl.spec import INPUT_BITS

COMMANDS = (
    ExtendedOp.SAMPLE_HIGH,
    ExtendedOp.SAMPLE_LOW,
    ExtendedOp.RESTART,
    ExtendedOp.FRAME_READY,
    ExtendedOp.FRAME,
)


def sample_commands(samples: np.ndarray) -> np.ndarray:
    """The words that give a `FramedCore` these rows of 16-bit samples: two for each."""
    high, low = np.divmod(np.ravel(samples).astype(np.uint16), 1 << EXTENDED_DATA_BITS)
    high |= ExtendedOp.SAMPLE_HIGH.word
    low |= ExtendedOp.SAMPLE_LOW.word
    return np.column_stack([high, low]).ravel()


class FramedCore(Core):
    """Computes the features of a stream, and hands a frame to a core as the inputs of a row.

    SAMPLE_HIGH and SAMPLE_LOW give a sample, the channels in turn, and RESTART begins a recording.
    No command is taken until the sample, and the frame that it may complete, have been dealt with.
    FRAME hands over the newest complete frame, as often as it is asked to; PREDICT then ends the
    row, or the targets and LEARN do. FRAME_READY answers whether that frame is yet to be handed
    over. Every other command is the inner core's, and leaves the stream alone.

    Parameters
    ----------
    inner : Core
        Its inputs are `frames.features`.
    frames : FrameSpec
    """

    def __init__(self, inner: Core, frames: FrameSpec) -> None:
        self.inner, self.frames = inner, frames
        super().__init__()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.front = front = FrameFeatures(self.frames)
        forwarder = Forwarder(m, self, self.inner, keeps=COMMANDS)
        sampled = forwarder.taken(ExtendedOp.SAMPLE_LOW, hold=True)
        framed = forwarder.taken(ExtendedOp.FRAME, hold=True)
        asked = forwarder.taken(ExtendedOp.FRAME_READY, hold=True)

        byte, high = forwarder.word.data[:EXTENDED_DATA_BITS], Signal(EXTENDED_DATA_BITS)
        with m.If(forwarder.taken(ExtendedOp.SAMPLE_HIGH)):
            m.d.sync += high.eq(byte)
        m.d.comb += [
            front.samples.payload.eq(Cat(byte, high)),
            front.restart.eq(forwarder.taken(ExtendedOp.RESTART)),
        ]

        # Each frame is stored. A feature is read in time, since sending takes two clocks or more.
        columns, features = len(self.frames.features), front.features
        fresh, sent = Signal(), Signal()
        m.submodules.row = row = scratch_memory(INPUT_BITS, columns)
        column, last = cycle(m, columns, features.valid | sent, name="column")
        write(m, row, column, features.payload, features.valid)
        feature = read(m, row, column)
        m.d.comb += [features.ready.eq(1), forwarder.reply_word.eq(fresh)]
        with m.If(features.valid):
            m.d.sync += fresh.eq(1)
        with m.Elif(framed | front.restart):
            m.d.sync += fresh.eq(0)

        states = OneHotStates(m)
        with states.during("LISTEN"):
            states.go("SAMPLE", when=sampled)
            states.go("FRAME", when=framed)
            states.go("REPLY", when=asked)
        with states.during("SAMPLE"):
            m.d.comb += front.samples.valid.eq(1)
            states.go("RELEASE", when=front.samples.ready)
        with states.during("FRAME"), m.If(forwarder.send(Op.VALUE, feature)):
            m.d.comb += sent.eq(1)
            states.go("RELEASE", when=last)
        with states.during("REPLY"), m.If(forwarder.reply()):
            states.go("RELEASE")
        with states.during("RELEASE"), m.If(front.idle), m.If(forwarder.release()):
            states.go("LISTEN")
        return m
