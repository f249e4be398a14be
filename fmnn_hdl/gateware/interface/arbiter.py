"""Sharing a core between a host and the work that a board does by itself."""

import math
from collections.abc import Sequence

from amaranth.hdl import Module, Signal, Value, ValueLike

from fmnn_hdl.gateware.commands import Core, ExtendedOp, Opcode, command, is_command
from fmnn_hdl.gateware.interface.forwarder import Forwarder
from fmnn_hdl.gateware.parts.counters import count
from fmnn_hdl.gateware.pulse import delayed

HOLD_SECONDS = 10  # how long a board waits for a host that has fallen silent
RELEASE = command(ExtendedOp.RECORD, 1)


class Arbiter(Forwarder):
    """A `Forwarder` whose stage takes turns on the core, but never while a host has it.

    A host's first command waits for the turn to end. The host then has the core until it sends
    RECORD with odd data, or has been silent for `HOLD_SECONDS` or up to twice that.
    `guests` are commands that are carried out between two turns, and do not give it the core.
    `tick` is a strobe that keeps the time.
    """

    def __init__(
        self,
        m: Module,
        outer: Core,
        inner: Core,
        *,
        tick: ValueLike,
        tick_hz: float,
        guests: Sequence[Opcode] = (),
    ) -> None:
        super().__init__(m, outer, inner)
        self.hosted, given = Signal(), self.given
        self.timed_out = Signal()  # a strobe: a silent host has lost the core

        # The first tick may be nearly over, so it does not count.
        silence = Signal(math.ceil(HOLD_SECONDS * tick_hz).bit_length() + 1, reset_less=True)
        speaking = delayed(m, given.valid | ~given.ready | ~self.hosted, name="speaking")
        count(m, silence, tick, clear=speaking)

        m.d.sync += self.timed_out.eq(0)
        releases = is_command(given.payload, ExtendedOp.RECORD) & given.payload.data[0]
        with m.If(self.taking & ~is_command(given.payload, *guests)):
            m.d.sync += self.hosted.eq(~releases)
        with m.Elif(given.ready & self.hosted & silence[-1]):
            m.d.sync += [self.hosted.eq(0), self.timed_out.eq(1)]

    def seize(self) -> Value:
        """Start a turn, if no host has the core or is asking for it."""
        with self._m.If(~self.hosted):
            free = super().seize()
        return free & ~self.hosted
