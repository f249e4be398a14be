"""What the blocks pass to one another."""

from typing import Any

from amaranth.hdl import Cat, Module, Signal, Value
from amaranth.lib import data


class Pulse(data.Struct):
    """A pulse line and a sign line: +1, -1 or nothing on each tick."""

    fire: 1  # type: ignore[valid-type]
    negative: 1  # type: ignore[valid-type]


def pulse(fire: Any, negative: Any = 0) -> Pulse:
    """A `Pulse` made of two one-bit values."""
    return Pulse(Cat(fire, negative))


def opposite(given: Pulse) -> Pulse:
    return pulse(given.fire, ~given.negative)


def addend(step: Pulse) -> Value:
    """`step` as a number: -1, 0 or 1."""
    return Cat(step.fire, step.fire & step.negative).as_signed()


def product(left: Pulse, right: Pulse) -> Pulse:
    """The stochastic product: an AND of the pulses, and an XOR of their signs."""
    return pulse(left.fire & right.fire, left.negative ^ right.negative)


def delayed(m: Module, value: Any, clocks: int = 1, *, clear: Any = 0, name: str = "late") -> Any:
    """`value` after that many registers, which `clear` empties and the reset leaves alone.

    Call it outside any `m.If`, or the registers would only run under that condition.
    """
    for stage in range(clocks):
        register = Signal(value.shape(), reset_less=True, name=f"{name}_{stage + 1}")
        m.d.sync += register.eq(value)
        if not isinstance(clear, int):
            with m.If(clear):
                m.d.sync += register.eq(0)
        value = register
    return value


def kept(m: Module, value: Any, enable: Value, *, name: str = "kept") -> Any:
    """`value` as it was on the last clock of `enable`. The reset leaves it alone."""
    register = Signal(value.shape(), reset_less=True, name=name)
    with m.If(enable):
        m.d.sync += register.eq(value)
    return register
