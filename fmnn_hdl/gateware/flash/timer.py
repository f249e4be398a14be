"""When to save without being asked."""

import math
from typing import Any

from amaranth.hdl import Module, Signal
from amaranth.lib.wiring import In

from fmnn_hdl.gateware.parts.adders import counted, reached
from fmnn_hdl.gateware.parts.counters import count
from fmnn_hdl.gateware.parts.ports import Block, wires_out
from fmnn_hdl.gateware.pulse import delayed

QUIET_SECONDS = 5
REFILL_SECONDS = 1800
ALLOWANCE = 15


class SaveTimer(Block):
    """Asks for a save once learning has stopped for `QUIET_SECONDS`, and bounds the wear.

    Each such save spends one of an allowance, which is `ALLOWANCE` at power-on and regains one
    every `REFILL_SECONDS`. Learning that never stops is saved at those moments.
    """

    def __init__(self, *, tick_hz: float) -> None:
        self._quiet_ticks = math.ceil(QUIET_SECONDS * tick_hz)
        super().__init__(
            tick=In(1),  # a strobe, two clocks apart or more, which need not be even
            learned=In(1),  # a strobe: the state has changed
            request=In(1),  # as it rises, save any change at once, and outside the allowance
            **wires_out("due", "unsaved"),
            saved=In(1),  # a strobe that ends both
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()

        def every(steps: int, step: Any, name: str, restart: Any = 0) -> Signal:
            counter, strobe = Signal(range(steps + 1), name=f"{name}_count"), Signal(name=name)
            m.d.sync += strobe.eq(step & reached(counter, steps - 1) & ~restart)
            count(m, counter, step, clear=strobe | restart)
            return strobe

        # The wait is counted in eighths, and the first of them may be nearly over.
        eighth = every(math.ceil(self._quiet_ticks / 8), self.tick, "eighth")
        quiet = every(9, eighth, "quiet", restart=self.learned)
        refill = every(REFILL_SECONDS * 8 // QUIET_SECONDS, eighth, "refill")

        spent = Signal(range(ALLOWANCE + 1))
        wanted = self.unsaved & ~self.due
        spending = wanted & quiet & (spent != ALLOWANCE) & ~refill
        with m.If(spending | refill & ~wanted & spent.any()):
            m.d.sync += spent.eq(counted(spent, refill))
        pressed = self.request & ~delayed(m, self.request, name="request")
        with m.If(spending | wanted & (refill | pressed)):
            m.d.sync += self.due.eq(1)
        with m.If(self.learned):
            m.d.sync += self.unsaved.eq(1)
        with m.If(self.saved):
            m.d.sync += [self.due.eq(0), self.unsaved.eq(0)]
        return m
