import re
from dataclasses import replace

import msgspec
import pytest

from fmnn_hdl import NetworkSpec, PulseNetwork, UserError, first_weights
from fmnn_hdl.board.catalog import find_board
from fmnn_hdl.board.measure import measure_size
from fmnn_hdl.build import Plan, builder, choice
from fmnn_hdl.build.choice import blank_network, candidates, fits, usual_plan
from fmnn_hdl.design import FlashStage
from fmnn_hdl.design.network import folded_usage
from fmnn_hdl.gateware import PulseCore
from fmnn_hdl.gateware.folded import clocks_per_tick
from fmnn_hdl.gateware.parts.spram import Spram
from fmnn_hdl.targets.chip import DoesNotFit, Usage
from fmnn_hdl.targets.ice40 import CHIPS
from tests.designs import on_up5k
from tests.gestures import gesture_network


def plan_for(*shape):
    spec = NetworkSpec(shape)
    return Plan(network=PulseNetwork.of(spec, first_weights(spec, 0)))


@pytest.mark.parametrize(
    ("shape", "board", "parallel"),
    [
        ((4, 4, 3), "icebreaker", True),
        ((4, 4, 3), "icestick", False),
        ((64, 32, 10), "icesugar", False),
    ],
)
def test_arrangements_are_tried_from_the_fastest_that_may_fit(shape, board, parallel):
    plans = candidates(replace(plan_for(*shape), remembers=False), find_board(board))
    plans = [each for each in plans if each.has_trainer]
    clocks = [clocks_per_tick(NetworkSpec(shape), p.lanes) if p.lanes else 1 for p in plans]
    assert clocks == sorted(clocks) and (plans[0].lanes is None) == parallel


@pytest.mark.parametrize(
    ("shape", "board", "other"),
    [
        ((64, 64, 10), "icestick", "icebreaker"),
        ((196, 64, 10), "ice40_hx8k_b_evn", "icebreaker"),
        ((784, 128, 10), "icebreaker", None),
    ],
)
def test_a_refusal_names_the_most_hidden_neurons_that_fit(shape, board, other):
    with pytest.raises(UserError, match="by estimate, it needs") as refusal:
        candidates(plan_for(*shape), find_board(board))
    most = int(re.search(r"--hidden (\d+)", str(refusal.value))[1])
    inputs, _, outputs = shape
    assert candidates(plan_for(inputs, most, outputs), find_board(board))
    assert not fits(NetworkSpec((inputs, most + 1, outputs)), find_board(board))
    assert (f"--board {other}" in str(refusal.value)) == bool(other)


def test_spram_is_chosen_when_block_ram_is_too_small_and_flash_can_fill_it():
    board, large = find_board("icebreaker"), plan_for(196, 64, 10)
    assert not candidates(plan_for(64, 32, 10), board)[0].in_spram
    (plan,) = candidates(large, board)
    assert plan.arrangement == "folded onto 3 lanes in SPRAM" and not plan.has_trainer
    assert on_up5k(plan).find(FlashStage).state.words == large.network.weights.tolist()
    assert candidates(large, board, lanes=3)[0].in_spram
    for change, cure in [({"remembers": False}, "no-remember"), ({"learns": False}, "inference")]:
        with pytest.raises(UserError, match=f"leaving out.* --{cure}"):
            candidates(replace(large, **change), board)


def test_a_small_chip_gives_up_its_trainer_before_it_refuses_a_network():
    stick = find_board("icestick")
    assert candidates(plan_for(4, 4, 3), stick)[0].has_trainer
    assert not candidates(plan_for(64, 16, 10), stick)[0].has_trainer


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "task", "lanes", "learns", "in_spram"),
    [
        ((5, 6, 2), "classify", 3, True, False),
        ((150, 20, 7), "classify", 3, True, False),
        ((12, 40, 9, 2), "regress", 6, True, False),
        ((40, 24, 5), "classify", 8, False, False),
        ((400, 50, 10), "classify", 3, True, True),
    ],
)
def test_the_estimate_of_a_folded_core_agrees_with_synthesis(shape, task, lanes, learns, in_spram):
    spec = NetworkSpec.preset("tuned", shape, task=task)
    core = PulseCore(spec, lanes=lanes, learns=learns, spram=Spram if in_spram else None)
    real, guess = (
        measure_size(core),
        folded_usage(spec, CHIPS["up5k"], lanes, learns=learns, in_spram=in_spram),
    )
    assert guess.brams == real.brams and guess.sprams >= real.sprams
    assert guess.logic_cells == pytest.approx(real.logic_cells, rel=0.08)


def test_parallel_digits_are_refused_without_a_build():
    with pytest.raises(UserError, match="leaving out --lanes"):
        candidates(plan_for(64, 32, 10), find_board("icebreaker"), lanes=0)


def test_a_larger_chip_gives_more_lanes_a_wider_parallel_network_and_block_ram_for_mnist():
    large = find_board("ulx3s_85f")
    assert candidates(plan_for(25, 16, 5), large)[0].lanes is None
    mnist = candidates(plan_for(784, 64, 10), large)[0]
    assert mnist.lanes > 32 and mnist.has_trainer and not mnist.in_spram
    assert candidates(plan_for(40, 30, 10), large)[0].lanes  # parallel, it would route for hours
    assert candidates(plan_for(40, 30, 10), large, lanes=0)[0].lanes is None


def test_a_state_too_large_for_a_slot_of_flash_is_not_saved():
    large, plan = find_board("ulx3s_85f"), plan_for(784, 170, 10)
    assert candidates(plan_for(784, 160, 10), large)[0].remembers
    assert not any(each.remembers for each in candidates(plan, large))
    with pytest.raises(UserError, match="state in flash must be from 1 to 131,063"):
        candidates(replace(plan, remembers=True), large)


def test_a_refusal_says_when_free_flash_would_let_it_fit():
    with pytest.raises(UserError, match="--free-flash"):
        candidates(plan_for(196, 64, 10), find_board("fomu_pvt"))


def test_a_network_for_a_sensor_must_fit_with_that_sensor():
    network, stick = gesture_network(), find_board("icestick")
    encoding = msgspec.structs.replace(network.encoding, sensor="mpu6050", sample_rate=100)
    assert fits(network.spec, find_board("upduino_v3"), encoding)
    assert usual_plan(blank_network(network.spec, encoding)).sensor
    assert not fits(network.spec, stick, encoding)


@pytest.mark.parametrize("tools_succeed", [True, False])
def test_train_asks_the_tools_only_where_the_estimate_is_too_close(monkeypatch, tools_succeed):
    board, asked = find_board("icestick"), []

    def tools(*_, **__):
        asked.append(True)
        if not tools_succeed:
            raise DoesNotFit(Usage(2000, 0), board.chip)

    monkeypatch.setattr(builder, "build_bitstream", tools)
    monkeypatch.setattr(builder, "save_virtual", lambda *_: None)
    monkeypatch.setattr(choice, "SURE_FILL", 0.1)
    room, small, large = builder.room_on(board), plan_for(4, 4, 3), plan_for(200, 64, 3)
    assert not room.builds(large.network.spec, large.network.encoding) and not asked
    assert room.builds(small.network.spec, small.network.encoding) == tools_succeed and asked
