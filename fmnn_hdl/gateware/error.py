"""Back-propagation in pulses."""

from amaranth.hdl import Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.parts.adders import counted
from fmnn_hdl.gateware.parts.checks import check_at_least
from fmnn_hdl.gateware.parts.ports import Block
from fmnn_hdl.gateware.parts.tally import Tally, tally_shape
from fmnn_hdl.gateware.pulse import Pulse, delayed, pulse
from fmnn_hdl.spec import BACKWARD_DELAY


def mismatch(taught: Value, fired: Value, lead: Value, slack: int) -> tuple[Pulse, Value]:
    """An output's error pulse, and how many pulses its teacher is now ahead.

    Two trains of one rate rarely fire on the same ticks. Up to `slack` pulses either way are only
    remembered in `lead`, where they cancel.
    """
    differ = taught ^ fired
    if not slack:
        return pulse(differ, fired), lead
    exhausted = Mux(fired, lead == -slack, lead == slack)
    return pulse(differ & exhausted, fired), Mux(differ & ~exhausted, counted(lead, fired), lead)


def through_weight(error: Pulse, weight: Value) -> Pulse:
    """An error on its way down: only the sign of the weight counts."""
    return pulse(error.fire, error.negative ^ weight[-1])


def majority(total: Value) -> Pulse:
    return pulse(total.any(), total[-1])


def times_slope(error: Pulse, edge: Value, offset: Value, learning: Value) -> Pulse:
    """The pulse that moves a neuron's weights: its error, AND its derivative OR the offset."""
    return pulse(error.fire & (edge | offset) & learning, error.negative)


class OutputError(Block):
    """Compares an output with its teacher, with no latency.

    Parameters
    ----------
    slack : int
        Pulses that either may run ahead without an error.

    Members
    -------
    taught, fired : In(1)
    learning : In(1)
        While low, the lead is forgotten.
    error : Out(Pulse)
    """

    def __init__(self, *, slack: int = 0) -> None:
        check_at_least("the slack", slack, 0)
        self._slack = slack
        super().__init__(taught=In(1), fired=In(1), learning=In(1), error=Out(Pulse))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        lead = Signal(tally_shape(self._slack), reset_less=True)
        error, new_lead = mismatch(self.taught, self.fired, lead, self._slack)
        m.d.comb += self.error.eq(error)
        if self._slack:
            m.d.sync += lead.eq(Mux(self.learning, new_lead, 0))
        return m


class HiddenError(Block):
    """A hidden neuron's error: the vote of the errors above it, `BACKWARD_DELAY` clocks later.

    Parameters
    ----------
    fan_out : int

    Members
    -------
    above : In(ArrayLayout(Pulse, fan_out))
    error : Out(Pulse)
    """

    def __init__(self, *, fan_out: int) -> None:
        check_at_least("a neuron's fan-out", fan_out, 1)
        super().__init__(above=In(data.ArrayLayout(Pulse, fan_out)), error=Out(Pulse))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        if len(self.above) == 1:
            vote, latency = self.above[0], 0
        else:
            m.submodules.tally = tally = Tally(
                inputs=len(self.above), max_latency=BACKWARD_DELAY - 1
            )
            spare = BACKWARD_DELAY - 1 - tally.latency
            m.d.comb += tally.inputs.eq(delayed(m, self.above, spare, name="above"))
            vote, latency = majority(tally.total), spare + tally.latency
        m.d.comb += self.error.eq(delayed(m, vote, BACKWARD_DELAY - latency, name="vote"))
        return m
