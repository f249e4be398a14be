"""The weight: an up-down counter."""

from amaranth.hdl import Cat, Module, Signal, Value, signed
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.parts.adders import counted
from fmnn_hdl.gateware.parts.checks import check_at_least
from fmnn_hdl.gateware.parts.ports import Block
from fmnn_hdl.gateware.pulse import Pulse
from fmnn_hdl.spec import check_range

_FAR_OUT = (0b011, 0b100)  # the top three bits


def moves(value: Value, step: Pulse, far_out: Value | None = None) -> Value:
    """Whether a weight follows `step`: not outwards from 7/8 of its range.

    `far_out` may be `is_far_out` of the weight as it was one step ago.
    """
    far_out = is_far_out(value) if far_out is None else far_out
    at_limit = far_out & Cat(value[-4:-2], step.negative).matches("011", "100")
    return step.fire & ~at_limit


def is_far_out(value: Value) -> Value:
    """Whether a weight is past 3/4 of its range."""
    return value[-3:].matches(*_FAR_OUT)


class WeightCounter(Block):
    """Counts error pulses up and down, and stops short of overflow.

    Parameters
    ----------
    width : int
    init : int
        The value at power-on. A reset does not undo what has been learned.

    Members
    -------
    step : In(Pulse)
    spin : In(1)
        Count on past the limits and wrap around, in the direction of `step.negative`. This is how
        weights are read and written without a multiplexer on each bit.
    awake : In(1), high if left alone
        It must be high with each step or spin. A signal that many counters share spares each of
        them the cell that would start its carry chain.
    value : Out(signed(width))
    """

    def __init__(self, *, width: int, init: int = 0) -> None:
        check_at_least("a weight counter's width", width, 4)
        check_range("a weight counter's first value", init, -1 << width - 1, (1 << width - 1) - 1)
        value = Out(signed(width), init=init)
        super().__init__(step=In(Pulse), spin=In(1), awake=In(1, init=1), value=value)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        weight = Signal.like(self.value, reset_less=True, name="weight")
        # Testing the top three bits a clock ahead shortens the path to the enable.
        top_bits = weight.init >> len(weight) - 3 & 0b111
        far_out = Signal(init=top_bits in _FAR_OUT, reset_less=True)
        m.d.sync += far_out.eq(is_far_out(weight))
        with m.If(moves(weight, self.step, far_out) | self.spin):
            m.d.sync += weight.eq(counted(weight, self.step.negative, self.awake))
        m.d.comb += self.value.eq(weight)
        return m
