"""`fmnn watch`, on a virtual board."""

import os
import select
import shutil
import subprocess
import sys
import time
from contextlib import closing

import pytest

from fmnn_hdl.board.channel import BoardChannel
from fmnn_hdl.board.sensor_recorder import report
from fmnn_hdl.build import virtual_board
from fmnn_hdl.build.saved_state import VIRTUAL_FLASH
from fmnn_hdl.cli.watch import _class_keys
from fmnn_hdl.data.table import write_csv
from fmnn_hdl.design import Plan, SensorOptions
from fmnn_hdl.engines.adapting import adapt
from fmnn_hdl.formats.file import load_network
from fmnn_hdl.gateware.flash.layout import saved_states
from fmnn_hdl.gateware.interface.state import Region
from tests.board.unrouted import unrouted_build
from tests.gestures import CHANNELS, HOP, gesture_network, gestures

SCENE = gestures(8 * HOP, seed=1)  # so each round of it gives the same frames


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder, network = tmp_path_factory.mktemp("built"), gesture_network()
    sensor = SensorOptions("mpu6050", 50)
    unrouted_build(Plan(network=network, sensor=sensor, lanes=1, remembers=True), folder)
    network.save(folder / "net.json")
    return folder


@pytest.fixture
def folder(built, tmp_path):
    return shutil.copytree(built, tmp_path, dirs_exist_ok=True)


def test_classes_that_are_keys_are_taught_by_them():
    assert _class_keys({0: "0", 1: "1", 2: "7"}) == {"0": 0, "1": 1, "7": 2}
    assert _class_keys({0: "1", 1: "q"}) == {"1": 0, "2": 1}


@pytest.mark.slow
def test_the_answers_are_those_of_predict_and_nothing_disturbs_the_board(fmnn, folder):
    columns = {name: [f"{x:g}" for x in SCENE.numbers(name)] * 3 for name in CHANNELS}
    (folder / "scene.csv").write_text(write_csv(columns))
    predicted = fmnn("predict", "net.json", "scene.csv", "--scores").out.splitlines()
    header, *expected = (",".join(line.split(",")[1:5]) for line in predicted)
    with virtual_board(folder, samples=SCENE) as board:
        fmnn("watch", "net.json", "--on", board.port, "--count", 1)
        fmnn("doctor", "--on", board.port)
        with closing(BoardChannel(board.port)) as channel:
            assert report(channel).answer
        result = fmnn("watch", "net.json", "--on", board.port, "--count", 20, "--csv")
    first, *answers = result.out.splitlines()
    assert first == header == "label,confidence,known,distance"
    assert len(answers) == 20 and "0 samples were dropped" in result.err
    remaining = iter(expected)  # a busy computer may miss an answer, and then says so
    assert all(answer in remaining for answer in answers)
    assert "too quickly" in result.err or "\n".join(answers) in "\n".join(expected)


@pytest.mark.slow
def test_keys_teach_and_save(folder):
    network, (terminal, its_side) = load_network(folder / "net.json"), os.openpty()

    def await_text(text):
        seen, deadline = b"", time.monotonic() + 120
        while text not in seen:
            assert select.select([terminal], [], [], max(deadline - time.monotonic(), 0))[0], seen
            seen += os.read(terminal, 4096)

    with virtual_board(folder, samples=SCENE) as board:
        command = [
            sys.executable,
            "-m",
            "fmnn_hdl",
            "watch",
            folder / "net.json",
            "--on",
            board.port,
        ]
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], its_side)
        with subprocess.Popen(command, **streams) as watching:
            try:
                for text, key in (
                    (b"confidence", b"\x1b[2~"),  # Insert, which must teach nothing
                    (b"confidence", b"3"),
                    (b"Taught as 'wave'", b"s"),
                    (b"Saved", b"q"),
                ):
                    await_text(text)
                    os.write(terminal, key)
                assert watching.wait(60) == 0
            finally:
                watching.kill()
    saved = saved_states((folder / VIRTUAL_FLASH).read_bytes())[0].words
    twice = SCENE.take([*range(len(SCENE))] * 2)
    lessons = ([[*row, 2]] for row in network.encoding.inputs(twice).tolist())
    taught = (adapt(network, lesson, keep_examples=True) for lesson in lessons)
    assert saved in ([word for x in Region for word in each.region_words(x)] for each in taught)


@pytest.mark.slow
def test_a_missing_sensor_and_another_network_are_named(fmnn, folder, iris_json):
    with virtual_board(folder) as board:
        fmnn("watch", "net.json", "--on", board.port, "--count", 1, fails="mpu6050 is missing")
        fmnn("watch", iris_json, "--on", board.port, fails="Build and flash this network")
