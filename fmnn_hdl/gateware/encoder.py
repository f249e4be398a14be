"""From a number to a pulse rate."""

from amaranth.hdl import Module, signed
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.parts.checks import check_at_least
from fmnn_hdl.gateware.parts.ports import Block
from fmnn_hdl.gateware.pulse import Pulse
from fmnn_hdl.gateware.synapse import Synapse
from fmnn_hdl.spec import INPUT_BITS


class Encoder(Block):
    """Evenly spaced pulses at the rate `value / 2**(width - 1)`: a synapse that is always fed.

    Parameters
    ----------
    width : int
        Bits of the value.

    Members
    -------
    value : In(signed(width))
    clear : In(1)
    output : Out(Pulse)
    """

    def __init__(self, *, width: int = INPUT_BITS) -> None:
        check_at_least("an encoder's width", width, 2)
        super().__init__(value=In(signed(width)), clear=In(1), output=Out(Pulse))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.ddfs = ddfs = Synapse(width=len(self.value))
        m.d.comb += [
            ddfs.input.fire.eq(1),
            ddfs.weight.eq(self.value),
            ddfs.clear.eq(self.clear),
            self.output.eq(ddfs.output),
        ]
        return m
