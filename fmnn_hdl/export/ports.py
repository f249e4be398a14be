"""Components under the plain port names that a Verilog module should have."""

from typing import Any

from amaranth.hdl import Module, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out


class Ports(wiring.Component):
    """The submodule `name`, with a plain vector for each of `ports`: a flow, and a value inside."""

    def __init__(self, name: str, inner: Any, /, **ports: tuple[wiring.Flow, Any]) -> None:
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
    for name, pad in getattr(core, "pads", {}).items():
        ports[name] = pad.flow, getattr(core, name)
    return Ports("core", core, **ports)
