"""The interface between a core and its network, parallel or folded."""

from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.parts.access import AccessSignature
from fmnn_hdl.gateware.parts.sequencer import Tick
from fmnn_hdl.spec import SEED_BITS, SLOWEST_RATE, NetworkSpec


class DatapathSignature(wiring.Signature):
    """A network with its encoders and output counters. Strobes come only between samples.

    Members
    -------
    load : In(1), column : In(range(spec.columns)), value : In(8)
        Store one column of the sample.
    ticks : In(stream of Tick)
        The payload is held for as long as the tick takes.
    erred : Out(1)
        As for `TickSequencer`.
    rate, seed, reseed
        As for `Network`.
    access : AccessSignature
    output : In(range(spec.outputs)), count : Out(range(spec.predict_ticks + 1))
        After a sample, that output's pulses. They may take a clock to follow it.
    """

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__(
            {
                "load": In(1),
                "column": In(range(spec.columns)),
                "value": In(8),
                "ticks": In(stream.Signature(Tick)),
                "erred": Out(1),
                "rate": In(range(SLOWEST_RATE + 1)),
                "seed": In(SEED_BITS),
                "reseed": In(1),
                "access": Out(AccessSignature(spec.weight_bits)),
                "output": In(range(spec.outputs)),
                "count": Out(range(spec.predict_ticks + 1)),
            }
        )
