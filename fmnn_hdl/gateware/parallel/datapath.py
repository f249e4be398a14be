"""The parallel datapath: a circuit for every synapse, and a tick on every clock."""

from collections.abc import Iterable

from amaranth.hdl import Array, Cat, Module, Signal, Value
from amaranth.lib import wiring

from fmnn_hdl.gateware.encoder import Encoder
from fmnn_hdl.gateware.parallel.network import Network
from fmnn_hdl.gateware.parts.datapath import DatapathSignature
from fmnn_hdl.gateware.pulse import Pulse, delayed
from fmnn_hdl.spec import INPUT_BITS, LEVEL_BITS, NetworkSpec


class _EncodedNetwork(Network):
    """Encoders keep their signs throughout a sample, which allows a faster clock."""

    _STEADY_SIGNS = True


class ParallelDatapath(wiring.Component):
    """A `Network` with an encoder on each input and a counter on each output.

    The parameters are those of `Network`, and the members those of `DatapathSignature`.
    """

    def __init__(
        self, spec: NetworkSpec, *, weights: Iterable[int] | None = None, learns: bool = True
    ) -> None:
        self._spec, self.network = spec, _EncodedNetwork(spec, weights=weights, learns=learns)
        super().__init__(DatapathSignature(spec))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        spec, tick = self._spec, self.ticks.payload
        m.submodules.network = network = self.network
        wiring.connect(m, wiring.flipped(self.access), network.access)

        def column(number: int, width: int = 8) -> Value:
            value = Signal(width, reset_less=True, name=f"column_{number}")
            with m.If(self.load & (self.column == number)):
                m.d.sync += value.eq(self.value)
            return value

        def encoded(number: int, width: int) -> Pulse:
            m.submodules[f"encoder_{number}"] = encoder = Encoder(width=width)
            m.d.comb += [encoder.value.eq(column(number)), encoder.clear.eq(tick.clear)]
            return encoder.output

        if spec.classifies:
            label = column(spec.inputs, spec.class_bits)
            wanted = Cat(label == spec.first_class + output for output in range(spec.outputs))
            teach = delayed(m, wanted, name="teach")
        else:
            teach = Cat(encoded(n, LEVEL_BITS + 1).fire for n in range(spec.inputs, spec.columns))
        m.d.comb += [
            self.ticks.ready.eq(1),
            network.inputs.eq(Cat(encoded(number, INPUT_BITS) for number in range(spec.inputs))),
            network.teach.eq(teach),
            network.clear.eq(tick.clear),
            network.learning.eq(tick.learning),
            network.rate.eq(self.rate),
            network.seed.eq(self.seed),
            network.reseed.eq(self.reseed),
        ]

        m.d.sync += self.erred.eq(tick.learning & (self.erred | network.erring))

        counts = []
        for output, fired in enumerate(network.outputs):
            counts.append(count := Signal.like(self.count, reset_less=True, name=f"count_{output}"))
            with m.If(~(tick.counting | tick.clear)):
                m.d.sync += count.eq(0)
            with m.Elif(tick.counting & fired):
                m.d.sync += count.eq(count + 1)
        m.d.comb += self.count.eq(Array(counts)[self.output])
        return m
