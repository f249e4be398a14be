"""The stochastic weight and neuron: the older designs that the paper measures itself against."""

from amaranth.hdl import Cat, Module, Signal
from amaranth.lib import wiring

from fmnn_hdl.gateware.neuron import Neurons
from fmnn_hdl.gateware.pulse import delayed, product, pulse
from fmnn_hdl.gateware.synapse import synapse_ports
from fmnn_hdl.spec import DDFS_BITS, check_range

_LFSR_BITS = 8
_LFSR_TAPS = (7, 5, 4, 3)  # x^8 + x^6 + x^5 + x^4 + 1, which visits 1 to 255


class StochasticSynapse(wiring.Component):
    """Passes each pulse with probability `|weight| / 255`, with a latency of one clock.

    The input is ANDed with random pulses from an 8-bit LFSR that steps on every clock. The members
    are those of a `Synapse` of 9 bits, so either fits in the other's place.

    Parameters
    ----------
    seed : int
        The LFSR's state after `clear`, 1 to 255. Synapses with the same seed fire together.
    """

    def __init__(self, *, seed: int = 1) -> None:
        check_range("the seed of a stochastic synapse", seed, 1, (1 << _LFSR_BITS) - 1)
        self._seed = int(seed)
        super().__init__(synapse_ports(DDFS_BITS))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        lfsr = Signal(_LFSR_BITS, init=self._seed)
        m.d.sync += lfsr.eq(Cat(Cat(lfsr[tap] for tap in _LFSR_TAPS).xor(), lfsr))
        with m.If(self.clear):
            m.d.sync += lfsr.eq(self._seed)
        weighted = product(self.input, pulse(lfsr <= abs(self.weight), self.weight[-1]))
        m.d.comb += self.output.eq(delayed(m, weighted, clear=self.clear, name="pulse"))
        return m


class StochasticNeurons(Neurons):
    """Neurons that fire on any excitatory pulse, unless an inhibitory one comes with it.

    The latency is one clock. The members are those of `VotingNeurons`.

    Parameters
    ----------
    fan_in : int
        Synapses of each neuron.
    neurons : int
    """

    LATENCY = 1

    def elaborate(self, platform: object) -> Module:
        m = Module()
        fired = []
        for pulses in self.inputs:
            excited = Cat(each.fire & ~each.negative for each in pulses).any()
            inhibited = Cat(each.fire & each.negative for each in pulses).any()
            fired.append(excited & ~inhibited)
        m.d.comb += self.outputs.eq(delayed(m, Cat(fired), clear=self.clear, name="fired"))
        return m
