"""The voting neuron, and a linear one for outputs that are numbers."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.parts.adders import reached
from fmnn_hdl.gateware.parts.checks import check_at_least
from fmnn_hdl.gateware.parts.ports import Block
from fmnn_hdl.gateware.parts.tally import Tally
from fmnn_hdl.gateware.pulse import Pulse, delayed, opposite
from fmnn_hdl.gateware.window import Window
from fmnn_hdl.spec import FORWARD_DELAY, INTEGRATOR_BITS, check_band


def in_band(against: Value, band: int) -> Value:
    """Whether `-band <= against < band`: the bits from `band` up are all the sign."""
    high = against.shift_right(band.bit_length() - 1)
    return high.all() | ~high.any()


def dithered_vote(against: Value, tick: Value) -> Value:
    """The vote against a threshold that sweeps the band. `tick` counts up to twice the band."""
    low = Cat(against, against[-1].replicate(len(tick)))[: len(tick)].as_signed()
    close_vote = (low + tick[::-1].as_signed())[-1]
    return Mux(in_band(against, 1 << len(tick) - 1), close_vote, against[-1])


def integrated(against: Value, count: Value, *, linear: Value | int = 1) -> Value:
    """A linear neuron's next sum. It fires while that is negative, and each pulse takes one off.

    While `linear` is low this is a plain sum, for an adder that voting neurons share.
    """
    carry = (against[-1] & linear)[0]
    total = Cat(1, against).as_signed() + Cat(carry, count).as_signed()
    return total[1 : 1 + len(against)].as_signed()


class Neurons(Block):
    """The ports that every kind of neuron has, so that one fits in another's place."""

    def __init__(self, *, fan_in: int, neurons: int = 1, **more: wiring.Member) -> None:
        check_at_least("a neuron's fan-in", fan_in, 1)
        check_at_least("the number of neurons", neurons, 1)
        inputs = data.ArrayLayout(data.ArrayLayout(Pulse, fan_in), neurons)
        super().__init__(inputs=In(inputs), clear=In(1), outputs=Out(neurons), **more)

    def _tallies(self, m: Module, max_latency: int) -> list[Tally]:
        """Each neuron's votes against, which make "strictly more in favour" a mere sign bit."""
        tallies = [Tally(inputs=len(pulses), max_latency=max_latency) for pulses in self.inputs]
        for neuron, (tally, pulses) in enumerate(zip(tallies, self.inputs, strict=True)):
            m.submodules[f"tally_{neuron}"] = tally
            m.d.comb += [tally.inputs.eq(Cat(map(opposite, pulses))), tally.clear.eq(self.clear)]
        return tallies


class VotingNeurons(Neurons):
    """Neurons that fire while their window holds more excitatory than inhibitory pulses.

    The latency is `LATENCY` clocks at any fan-in: with its synapses, a layer's `FORWARD_DELAY`.

    Parameters
    ----------
    fan_in : int
        Synapses of each neuron.
    window : int
        S, the ticks that are summed. 1 is no smoothing.
    neurons : int
    band : int, optional
        1, 2, 4 or 8. It adds the member `in_band`.
    dither : bool
        Sweep the threshold over the band, as `NetworkSpec.thresholds` says. Tick 0 is the inputs
        of the second clock after `clear`, when synapses first give any.

    Members
    -------
    inputs : In(ArrayLayout(ArrayLayout(Pulse, fan_in), neurons))
    clear : In(1)
    outputs : Out(neurons)
    in_band : Out(neurons)
        The sum behind each output was above `-band` and at most `band`.
    """

    LATENCY = FORWARD_DELAY - 1

    def __init__(
        self,
        *,
        fan_in: int,
        window: int = 1,
        neurons: int = 1,
        band: int | None = None,
        dither: bool = False,
    ) -> None:
        check_at_least("a neuron's window", window, 1)
        check_band(band, dither)
        self._fan_in, self._window, self._band, self._dither = fan_in, window, band, dither
        more = {"in_band": Out(neurons)} if band else {}
        super().__init__(fan_in=fan_in, neurons=neurons, **more)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.window = window = Window(
            length=self._window, most=self._fan_in, channels=len(self.outputs)
        )
        tallies = self._tallies(m, self.LATENCY - Window.LATENCY)
        m.d.comb += [window.clear.eq(self.clear), window.counts.eq(Cat(t.total for t in tallies))]
        latency = tallies[0].latency + Window.LATENCY
        spare = self.LATENCY - latency

        votes = Cat(against[-1] for against in window.sums)
        if self._band and self._dither:
            tick = Signal(range(2 * self._band), reset_less=True)
            begun = delayed(m, Const(1), 1 + latency, clear=self.clear, name="begun")
            m.d.sync += tick.eq(Mux(self.clear, 0, tick + begun))
            votes = Cat(dithered_vote(against, tick) for against in window.sums)
        m.d.comb += self.outputs.eq(delayed(m, votes, spare, clear=self.clear, name="votes"))
        if self._band:
            close = Cat(in_band(against, self._band) for against in window.sums)
            m.d.comb += self.in_band.eq(delayed(m, close, spare, name="close"))
        return m


class LinearNeurons(Neurons):
    """Neurons that fire once for each excitatory pulse that no inhibitory one cancels.

    So the rate is the weighted sum of the inputs' rates, if that lies from 0 to 1. Beyond that
    range a backlog builds up, until `clear`. The latency and members are those of `VotingNeurons`.

    Parameters
    ----------
    fan_in : int
    neurons : int
    ignored_ticks : int
        How many ticks after `clear` are left out of the sum, while the layers below settle.
    """

    LATENCY = VotingNeurons.LATENCY

    def __init__(self, *, fan_in: int, neurons: int = 1, ignored_ticks: int = 0) -> None:
        check_at_least("a neuron's ignored ticks", ignored_ticks, 0)
        self._ignored_ticks = ignored_ticks
        super().__init__(fan_in=fan_in, neurons=neurons)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        tallies = self._tallies(m, self.LATENCY - 2)
        last_ignored = self._ignored_ticks + tallies[0].latency
        age, summing = Signal(range(last_ignored + 1), reset_less=True), Signal(reset_less=True)
        m.d.sync += [age.eq(age + 1), summing.eq(summing | reached(age, last_ignored))]
        with m.If(self.clear):
            m.d.sync += [age.eq(0), summing.eq(0)]

        votes = []
        for neuron, tally in enumerate(tallies):
            against = Signal(signed(INTEGRATOR_BITS), reset_less=True, name=f"sum_{neuron}")
            m.d.sync += against.eq(Mux(self.clear | ~summing, 0, integrated(against, tally.total)))
            votes.append(against[-1])
        spare = self.LATENCY - 1 - tallies[0].latency
        m.d.comb += self.outputs.eq(delayed(m, Cat(votes), spare, clear=self.clear, name="votes"))
        return m
