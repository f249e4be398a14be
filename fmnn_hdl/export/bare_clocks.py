"""What a module with no commands is given, and what it must show, clock by clock."""

from typing import Any

import numpy as np
from amaranth.lib import wiring

from fmnn_hdl.frozen.network import FrozenNetwork
from fmnn_hdl.gateware.testing import pulse_at, simulate
from fmnn_hdl.spec import INPUT_BITS, NetworkSpec

Clock = dict[str, int]  # the ports' values


def _packed(values: Any, width: int) -> int:
    return sum((int(value) & (1 << width) - 1) << width * n for n, value in enumerate(values))


def circuit_clocks(module: Any, network: FrozenNetwork, inputs: np.ndarray) -> list[Clock]:
    """A new row on every clock, and the model's answers."""
    latency, width = network.pipeline, len(module.answers) // network.answers_per_row
    clocks = [{"inputs": _packed(row, INPUT_BITS)} for row in inputs]
    clocks += [{} for _ in range(latency)]
    for ports, words in zip(clocks[latency:], network.answers(inputs), strict=True):
        ports["answers"] = _packed(words, width)
    return clocks


def network_clocks(module: wiring.Component, spec: NetworkSpec, inputs: np.ndarray) -> list[Clock]:
    """Each row settles, and is then taught to fire every other output, in Amaranth's simulator."""
    members, settle = module.signature.members, spec.settle_ticks

    async def record(ctx: Any) -> list[Clock]:
        clocks = []
        for number, row in enumerate(inputs):
            for tick in range(2 * settle):
                pulses = (pulse_at(value / (1 << INPUT_BITS - 1), tick) for value in row)
                given = {
                    "inputs": _packed(pulses, 2),  # -1 has both bits set
                    "clear": tick == 0,
                    "learning": tick >= settle,
                    "teach": _packed(np.arange(spec.outputs) + number, 1),
                }
                for name in given.keys() & members.keys():
                    ctx.set(getattr(module, name), given[name])
                clocks.append({name: ctx.get(getattr(module, name)) for name in members})
                await ctx.tick()
        return clocks

    return simulate(module, record)
