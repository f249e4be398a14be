"""Counters: of events, and for a rate that need not divide the clock's."""

import math

from amaranth.hdl import Module, Mux, Signal, Value, ValueLike

from fmnn_hdl.gateware.parts.adders import reached

_STEP_BITS = 11  # keeps the rate within 0.05%


def count(m: Module, counter: Signal, step: ValueLike, clear: ValueLike, by: ValueLike = 1) -> None:
    """Advance on `step`, and start again on `clear`.

    Where several states assign a counter, synthesis spends a further cell on each of its bits.
    """
    with m.If(clear):
        m.d.sync += counter.eq(counter.init)
    with m.Elif(step):
        m.d.sync += counter.eq(counter + by)


def cycle(m: Module, length: int, step: ValueLike, *, name: str) -> tuple[Signal, Value]:
    """A count of steps that wraps after `length` of them, and whether it is at its last."""
    place = Signal(range(length), name=name)
    last = reached(place, length - 1)
    with m.If(step):
        m.d.sync += place.eq(Mux(last, 0, place + 1))
    return place, last


def strobe_at(m: Module, per_clock: float, *, name: str) -> Value:
    """High on that share of the clocks, as evenly as can be."""
    bits = _STEP_BITS - math.ceil(math.log2(per_clock))
    phase = Signal(bits + 1, reset_less=True, name=f"{name}_phase")
    m.d.sync += phase.eq(phase[:-1] + round(per_clock * (1 << bits)))
    return phase[-1]
