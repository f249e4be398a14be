"""`fmnn check` and `doctor --on`, against virtual boards with each fault put in."""

import shutil
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from fmnn_hdl.board import sensor_recorder
from fmnn_hdl.board.channel import BoardChannel
from fmnn_hdl.board.emulator import DeviceFaults
from fmnn_hdl.build import virtual_board
from fmnn_hdl.build.saved_state import VIRTUAL_FLASH
from fmnn_hdl.data.table import Table
from fmnn_hdl.design import PinOptions, Plan, SensorOptions
from fmnn_hdl.engines import check
from fmnn_hdl.formats.file import load_network
from fmnn_hdl.gateware.commands import ExtendedOp, command
from fmnn_hdl.gateware.interface.state import Region
from fmnn_hdl.training.run import TrainingOptions, train
from tests.board.faults import Faults
from tests.board.saboteur import Fault, sabotage, switch_on
from tests.board.unrouted import unrouted_build
from tests.gestures import CHANNELS, gesture_network, gestures

pytestmark = pytest.mark.slow

STORED = Path(__file__).parents[1] / "data" / "stored"
MOVING = gestures(100, seed=1)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder, network = tmp_path_factory.mktemp("built"), gesture_network()
    sensor = SensorOptions("mpu6050", 100)
    with pytest.MonkeyPatch.context() as patch:
        sabotage(patch)
        unrouted_build(Plan(network=network, sensor=sensor, lanes=1, remembers=True), folder)
    network.save(folder / "net.json")
    return folder


@pytest.fixture
def board(built, tmp_path):
    """Switches a sensor design on, with a fresh flash."""
    shutil.copytree(built, tmp_path, dirs_exist_ok=True)
    return partial(virtual_board, tmp_path, samples=MOVING)


def findings(result):
    """Each line's mark, by its name."""
    lines = (line for line in result.out.splitlines() if line[:8].strip() and ":" in line)
    return {line[8:].partition(":")[0]: line[:8].strip() for line in lines}


def faults(result):
    return {name: mark for name, mark in findings(result).items() if mark != "ok"}


def state_of(port):
    with closing(BoardChannel(port)) as channel:
        return [channel.read(region).tolist() for region in Region]


def test_a_sound_board_passes_and_keeps_what_it_learned_and_saved(fmnn, board, tmp_path):
    with board() as running:
        with closing(BoardChannel(running.port)) as channel:
            while not sensor_recorder.report(channel).answer:
                time.sleep(0.05)
            channel.exchange([command(ExtendedOp.TEACH, 2)], [0])
            channel.save()
            channel.write(Region.WEIGHTS, np.arange(channel.design.regions[0]) % 7)
        before = state_of(running.port), (tmp_path / VIRTUAL_FLASH).read_bytes()
        result = fmnn("check", "net.json", "--on", running.port)
        time.sleep(7)  # a board that had learned would save by now
        assert (state_of(running.port), (tmp_path / VIRTUAL_FLASH).read_bytes()) == before
    names = "host design sensor flash link samples memory predictions features decisions learning"
    assert findings(result) == dict.fromkeys([*names.split(), "teaching", "state"], "ok")
    assert not any(word in result.out for word in ("net.json", "shake", str(tmp_path)))


@pytest.mark.parametrize(
    ("fault", "line", "says"),
    [
        (Fault.STUCK_BIT, "memory", "in bits 0x0004"),
        (Fault.WRONG_INPUT, "predictions", "in the network"),
        (Fault.WRONG_SAMPLE, "features", "in the front end"),
        (Fault.WRONG_DECISION, "decisions", "in the confidence or the modes"),
        (Fault.WRONG_RATE, "learning", "in the learning logic"),
        (Fault.WRONG_CLASS, "teaching", "in the example memory"),
        (Fault.MISSED_TIMING, "predictions", "the clock is too fast"),
    ],
)
def test_each_fault_in_the_logic_is_placed(fmnn, board, fault, line, says):
    with board() as running:
        before = state_of(running.port)
        switch_on(running.port, fault)
        result = fmnn("check", "net.json", "--on", running.port, fails="")
        switch_on(running.port, Fault.NONE)
        assert fault == Fault.STUCK_BIT or state_of(running.port) == before
    assert faults(result) == {line: "FAILED"}
    assert says in result.out


@pytest.mark.parametrize("command", [("check", "net.json"), ("doctor",)], ids=lambda each: each[0])
@pytest.mark.parametrize(
    ("options", "line", "says"),
    [
        ({"samples": None}, "sensor", "Nothing answers"),
        ({"faults": DeviceFaults(sensor_identity=0x42)}, "sensor", "identity 0x42"),
        ({"faults": DeviceFaults(sensor_ignores_writes=True)}, "sensor", "does not read back"),
        ({"faults": DeviceFaults(flash_is_missing=True)}, "flash", "does not answer"),
    ],
    ids=["no sensor", "other sensor", "deaf sensor", "no flash"],
)
def test_each_fault_of_a_chip_is_named(fmnn, board, command, options, line, says):
    with board(**options) as running:
        result = fmnn(*command, "--on", running.port, fails="")
    assert faults(result) == {line: "FAILED"}
    assert says in result.out


def test_a_flash_that_takes_no_save_or_loses_one_is_named(fmnn, board, tmp_path):
    with board(faults=DeviceFaults(flash_is_protected=True)) as running:
        fmnn("save", "--on", running.port, fails="did not keep")
        assert "write-protected" in fmnn("doctor", "--on", running.port, fails="").out
    with board() as running, (tmp_path / VIRTUAL_FLASH).open("r+b", buffering=0) as flash:
        assert "holds a saved state" in fmnn("doctor", "--on", running.port).out
        flash.write(bytes(64))
        assert "no longer reads back" in fmnn("doctor", "--on", running.port, fails="").out


def test_a_noisy_link_and_a_dead_channel_are_warnings(fmnn, board, monkeypatch):
    columns = {name: MOVING.numbers(name) * (name != "gy") for name in CHANNELS}
    noise, link = Faults(0, rate=0), check._link

    def noisy_link(channel):
        noise.rate = 0.08
        found, noise.rate = link(channel), 0
        return found

    monkeypatch.setattr(check, "BoardChannel", partial(BoardChannel, opener=noise.open))
    monkeypatch.setattr(check, "_link", noisy_link)
    with board(samples=Table.from_arrays(columns)) as running:
        result = fmnn("check", "net.json", "--on", running.port)
    assert faults(result) == {"link": "warning", "samples": "warning"}
    assert "poor cable" in result.out and "gy spans 0" in result.out


def test_another_network_and_an_absent_board_are_reported(fmnn, board, iris_json):
    with board() as running:
        result = fmnn("check", iris_json, "--on", running.port, fails="")
    assert faults(result) == {"network": "FAILED"}
    result = fmnn("check", iris_json, "--on", "no-such-port", fails="")
    assert faults(result) == {"link": "FAILED"} and "plug the board in" in result.out


def knocks():
    random, takes = np.random.default_rng(0), np.arange(12)
    tones = np.sin(np.arange(96) * (0.4 + takes[:, None] % 2)) * 3000
    sound = np.pad(tones, ((0, 0), (160, 128))) + random.normal(0, 5, (12, 384))
    labels = np.repeat(["low", "high"] * 6, 384)
    table = Table.from_arrays(
        {"x": sound.ravel().round(), "label": labels, "take": takes.repeat(384)}
    )
    choices = {"frame": 128, "events": True, "group": "take", "hidden": (4,), "presentations": 500}
    return train(table, ["label"], TrainingOptions(**choices)).network


def hum():
    return train(
        gestures(400).take(range(400)), ["label"], TrainingOptions(frame=32, reserve=())
    ).network


def rates():
    x = np.linspace(0.1, 0.9, 40)
    table = Table.from_arrays({"x": x, "y": x**2})
    return train(table, ["y"], TrainingOptions(hidden=(2,), presentations=500)).network


@pytest.mark.parametrize(
    ("name", "options", "lines"),
    [
        ("format2-frozen", {"decides": True}, "predictions decisions teaching state"),
        ("format2-frames", {"learns": False, "lanes": 1}, "predictions features"),
        ("regressor", {"pins": PinOptions()}, "memory learning teaching state"),
        ("events", {"lanes": 1}, "features learning"),
        (
            "detector",
            {"lanes": 1, "sensor": SensorOptions("mpu6050", 100, normal_seconds=1)},
            "teaching",
        ),
    ],
)
def test_every_kind_of_network_passes(fmnn, tmp_path, name, options, lines):
    made = {"events": knocks, "regressor": rates, "detector": hum}
    network = made[name]() if name in made else load_network(STORED / f"{name}.json")
    network.save("net.json")
    unrouted_build(Plan(network=network, **options), tmp_path)
    with virtual_board(tmp_path, samples=MOVING if "sensor" in options else None) as running:
        result = fmnn("check", "net.json", "--on", running.port)
    assert faults(result) == {} and set(lines.split()) <= set(findings(result))
    assert name != "events" or "3 events" in result.out
