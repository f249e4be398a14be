"""Counters: of events, and for a rate that need not divide the clock's."""

import math

from amaranth.hdl import Module, Signal, Value, ValueLike

_STEP_BITS = 11  # keeps the rate within 0.05%


def count(m: Module, counter: Signal, step: ValueLike, clear: ValueLike, by: ValueLike = 1) -> None:
    """Advance on `step`, and start again on `clear`.

    Where several states assign a counter, synthesis spends a further cell on each of its bits.
    """
    with m.If(clear):
        m.d.sync += counter.eq(counter.init)
    with m.Elif(step):
        m.d.sync += counter.eq(counter + by)


def strobe_at(m: Module, per_clock: float, *, name: str) -> Value:
    """High on that share of the clocks, as evenly as can be."""
    bits = _STEP_BITS - math.ceil(math.log2(per_clock))
    phase = Signal(bits + 1, reset_less=True, name=f"{name}_phase")
    m.d.sync += phase.eq(phase[:-1] + round(per_clock * (1 << bits)))
    return phase[-1]
