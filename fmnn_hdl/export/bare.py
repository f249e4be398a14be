"""Modules with no commands. Each describes its ports, and says what they show, clock by clock."""

from typing import Any

import numpy as np
from amaranth.hdl import Cat, Signal
from amaranth.lib.wiring import In, Out

from fmnn_hdl.export.ports import Ports
from fmnn_hdl.frozen.circuits.parallel import ParallelCircuit
from fmnn_hdl.frozen.network import FrozenNetwork
from fmnn_hdl.gateware import Network
from fmnn_hdl.gateware.testing import pulse_at, simulate
from fmnn_hdl.networks.pulse import PulseNetwork
from fmnn_hdl.spec import INPUT_BITS

Clock = dict[str, int]  # the ports' values

_SIMULATED_ROWS = 4
_CIRCUIT_PORTS = """\
Ports. The answers follow the inputs with a latency of {pipeline}; with 0, there is no clk or rst.
  inputs   in; a signed byte each, input 0 lowest
  answers  out; what PREDICT would answer, the first word lowest"""
_NETWORK_PORTS = """\
Ports: the members of fmnn_hdl.gateware.Network, one tick on each rising edge of clk.
  inputs   in; for input n, bit 2n is a pulse, and bit 2n + 1 makes it negative
           (an input of v is v / 128 pulses a tick)
  outputs  out; a pulse each. They follow the inputs after {settle} ticks
  clear    in; empties all phases and windows
A module that learns also has teach, learning, rate, seed, reseed, access_* and weights."""


def _packed(values: Any, width: int) -> int:
    return sum((int(value) & (1 << width) - 1) << width * n for n, value in enumerate(values))


class BareCircuit(Ports):
    """A frozen network's circuit, with a row's bytes side by side, the first one lowest."""

    def __init__(self, network: FrozenNetwork) -> None:
        self.network = network
        self.description = _CIRCUIT_PORTS.format(pipeline=network.pipeline)
        inner = ParallelCircuit(network.network, pipeline=network.pipeline)
        columns = (inner.columns[name] for name, _ in inner.columns.shape())
        inputs = Cat(Cat(Signal(INPUT_BITS - len(top), name="unread"), top) for top in columns)
        super().__init__("circuit", inner, inputs=(In, inputs), answers=(Out, inner.answers))

    def clocks(self, inputs: np.ndarray) -> list[Clock]:
        """A new row on every clock, and the model's answers."""
        network, latency = self.network, self.network.pipeline
        clocks = [{"inputs": _packed(row, INPUT_BITS)} for row in inputs]
        clocks += [{} for _ in range(latency)]
        for ports, words in zip(clocks[latency:], network.answers(inputs), strict=True):
            ports["answers"] = _packed(words, len(self.answers) // network.answers_per_row)
        return clocks


class BareNetwork(Ports):
    """A `Network` with each of its members as one vector; without learning, only three."""

    def __init__(self, network: PulseNetwork, *, learns: bool) -> None:
        self._spec = network.spec
        self.description = _NETWORK_PORTS.format(settle=network.spec.settle_ticks)
        inner = Network(network.spec, weights=network.weights, learns=learns)
        ports = {
            "_".join(map(str, path)): (member.flow, value)
            for path, member, value in inner.signature.flatten(inner)
            if learns or path[0] in ("inputs", "outputs", "clear")
        }
        super().__init__("network", inner, **ports)

    def clocks(self, inputs: np.ndarray) -> list[Clock]:
        """Rows settle, and are then taught to fire every other output, in Amaranth's simulator."""
        members, settle = self.signature.members, self._spec.settle_ticks

        async def record(ctx: Any) -> list[Clock]:
            clocks = []
            for number, row in enumerate(inputs[:_SIMULATED_ROWS]):
                for tick in range(2 * settle):
                    pulses = (pulse_at(value / (1 << INPUT_BITS - 1), tick) for value in row)
                    given = {
                        "inputs": _packed(pulses, 2),  # -1 has both bits set
                        "clear": tick == 0,
                        "learning": tick >= settle,
                        "teach": _packed(np.arange(self._spec.outputs) + number, 1),
                    }
                    for name in given.keys() & members.keys():
                        ctx.set(getattr(self, name), given[name])
                    clocks.append({name: ctx.get(getattr(self, name)) for name in members})
                    await ctx.tick()
            return clocks

        return simulate(self, record)


Bare = BareCircuit | BareNetwork
