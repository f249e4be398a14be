"""Every block refuses parameters that it cannot be built with."""

import gc

import pytest
from amaranth.hdl import Fragment

from fmnn_hdl import NetworkSpec, UserError
from fmnn_hdl import gateware as blocks
from fmnn_hdl.gateware.parts.tally import Tally

pytestmark = pytest.mark.filterwarnings("ignore::amaranth.hdl.UnusedElaboratable")
SPEC = NetworkSpec(shape=(4, 2))


def trainer(size):
    return blocks.Trainer(blocks.PulseCore(SPEC), store=blocks.BlockStore(size=size))


# How to build it, the parameter, a value at its limit, and values beyond.
LIMITS = [
    (blocks.Synapse, {}, "width", 2, [1, 2.5]),
    (blocks.Encoder, {}, "width", 2, [1]),
    (blocks.Window, {"most": 1}, "length", 1, [0, -1, "4"]),
    (blocks.Window, {"length": 4}, "most", 1, [0]),
    (blocks.Window, {"length": 4, "most": 1}, "channels", 1, [0]),
    (blocks.VotingNeurons, {}, "fan_in", 1, [0]),
    (blocks.VotingNeurons, {"fan_in": 2}, "window", 1, [0]),
    (blocks.VotingNeurons, {"fan_in": 2}, "neurons", 1, [0]),
    (blocks.StochasticNeurons, {}, "fan_in", 1, [0]),
    (blocks.StochasticNeurons, {"fan_in": 2}, "neurons", 1, [0]),
    (blocks.StochasticSynapse, {}, "seed", 255, [0, 256]),
    (blocks.RandomPulses, {}, "hidden_offset", 7, [-1, 8, 12]),
    (blocks.RandomPulses, {"hidden_offset": None}, "output_offset", 7, [-1, 8]),
    (blocks.OutputError, {}, "slack", 0, [-1]),
    (blocks.HiddenError, {}, "fan_out", 1, [0]),
    (blocks.WeightCounter, {}, "width", 4, [3]),
    (blocks.WeightCounter, {"width": 9}, "init", -256, [-257, 256]),
    (blocks.BlockStore, {}, "size", 1, [0]),
    (blocks.BlockStore, {"size": 2}, "init", [0, 255], [[1, 2, 3], [256], [-129]]),
    (blocks.PulseCore, {"spec": SPEC}, "lanes", 2, [0, 3]),
    (blocks.Network, {"spec": SPEC}, "weights", [896] * 10, [[0] * 9, [897] * 10]),
    (trainer, {}, "size", 5, [4]),
    (Tally, {"inputs": 4}, "max_latency", 2, [1]),
]


@pytest.mark.parametrize(
    ("block", "others", "name", "limit", "beyond"),
    LIMITS,
    ids=[f"{block.__name__}-{name}" for block, _, name, *_ in LIMITS],
)
def test_a_parameter_works_at_its_limit_and_is_refused_beyond(block, others, name, limit, beyond):
    Fragment.get(block(**others, **{name: limit}), None)
    for value in beyond:
        with pytest.raises(UserError, match=r"must|has \d+ weights"):
            block(**others, **{name: value})
    gc.collect()  # a half-built block warns as it goes, and must do so under the filter
