"""Components under the plain port names that a Verilog module should have."""

from typing import Any

from amaranth.hdl import Cat, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from fmnn_hdl.frozen.circuits.parallel import ParallelCircuit
from fmnn_hdl.gateware import Network
from fmnn_hdl.spec import INPUT_BITS


class Ports(wiring.Component):
    """The submodule `name`, with a plain vector for each of `ports`: a flow, and a value inside."""

    def __init__(self, name: str, inner: Any, ports: dict[str, tuple[wiring.Flow, Any]]) -> None:
        self._name, self._inner = name, inner
        self._ports = {port: (flow, Value.cast(value)) for port, (flow, value) in ports.items()}
        super().__init__({port: flow(len(value)) for port, (flow, value) in self._ports.items()})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules[self._name] = self._inner
        for port, (flow, inner) in self._ports.items():
            outer = getattr(self, port)
            m.d.comb += inner.eq(outer) if flow is In else outer.eq(inner)
        return m


def stream_ports(core: Any) -> Ports:
    """A core's streams under plain names, and its pads as they are."""
    ports: dict[str, tuple[wiring.Flow, Any]] = {}
    for name, stream, flow in (("command", core.commands, In), ("answer", core.answers, Out)):
        ports |= {name: (flow, stream.payload), f"{name}_valid": (flow, stream.valid)}
        ports[f"{name}_ready"] = flow.flip(), stream.ready
    pads = {
        name: (pad.flow, getattr(core, name)) for name, pad in getattr(core, "pads", {}).items()
    }
    return Ports("core", core, ports | pads)


def bare_circuit(circuit: ParallelCircuit) -> Ports:
    """A frozen network's circuit, with a row's bytes side by side, the first one lowest."""
    columns = (circuit.columns[name] for name, _ in circuit.columns.shape())
    inputs = Cat(Cat(Signal(INPUT_BITS - len(top), name="unread"), top) for top in columns)
    return Ports("circuit", circuit, {"inputs": (In, inputs), "answers": (Out, circuit.answers)})


def bare_network(network: Network, *, learns: bool) -> Ports:
    """A `Network` with each of its members as one vector; without learning, only three."""
    ports = {
        "_".join(map(str, path)): (member.flow, value)
        for path, member, value in network.signature.flatten(network)
        if learns or path[0] in ("inputs", "outputs", "clear")
    }
    return Ports("network", network, ports)
