"""A sensor, a front end and a network together, against the host."""

import numpy as np
import pytest

from fmnn_hdl.build import Plan, SensorOptions
from fmnn_hdl.design import Target, assemble
from fmnn_hdl.gateware.commands import Op, PlainOp, command
from fmnn_hdl.gateware.interface.arbiter import RELEASE
from fmnn_hdl.gateware.sensors.layout import Report
from fmnn_hdl.gateware.sensors.reader import Health
from fmnn_hdl.model.features import frame_features
from tests.gateware.compiled import CompiledBench
from tests.gestures import FRAME, HOP, gesture_network, gestures

pytestmark = pytest.mark.slow
CLOCK_HZ, RATE_HZ = 24_000_000, 8_000
PERIOD = CLOCK_HZ // RATE_HZ
SAMPLES = gestures(60, ["pcm"], seed=1).numbers("pcm").astype(int)[:, None]


@pytest.fixture(scope="module")
def network():
    return gesture_network(["pcm"])


@pytest.fixture(scope="module")
def compiled(network, tmp_path_factory):
    plan = Plan(network=network, learns=False, sensor=SensorOptions("i2s", RATE_HZ), link=False)
    return CompiledBench(
        assemble(plan, Target(clock_hz=CLOCK_HZ)).component(), tmp_path_factory.mktemp("sensor")
    )


@pytest.fixture
def bench(compiled):
    compiled.power_on(microphone={"plugged": 1, "wake_cycles": 128})
    compiled.sense(np.vstack([SAMPLES, [[0]]]), teaching=0b1111)
    return compiled


def classes(network, samples):
    return network.meaning(
        network.answers(frame_features(network.encoding.frames, samples))
    ).tolist()


def watch(bench, samples):
    """The class on the pins at each change of the toggle."""
    seen, toggle = [], bench["outputs"] >> 4 & 1
    for _ in range(samples):
        bench.run(clocks=PERIOD)
        if (pins := bench["outputs"]) >> 4 & 1 != toggle:
            seen, toggle = [*seen, pins & 0b11], pins >> 4 & 1
    return seen


def report(bench):
    return Report.from_words(bench.run([PlainOp.REPORT.word]), decides=True)


def test_each_frame_is_answered_as_on_the_host_while_a_host_looks_on(bench, network):
    seen = watch(bench, 101)
    decided = network.decisions(frame_features(network.encoding.frames, SAMPLES), distance=True)
    label, trust, _ = latest = tuple(decided[len(seen) - 1])
    assert report(bench) == (Health.WORKING, 0, len(seen), 0, None, latest)
    assert bench.run([0xF003])[2] & 0xFFFF == label | trust >> 8 << 7 | (trust & 255) << 8
    seen += watch(bench, 85)
    assert seen == classes(network, SAMPLES)
    assert set(seen) == {0, 1, 2}


def test_a_lost_sensor_withdraws_the_answer_and_its_return_starts_a_new_frame(bench):
    assert watch(bench, FRAME + 8)
    bench["microphone.plugged"] = 0
    assert watch(bench, 3 * FRAME) == []
    assert bench["outputs"] & 0b1111 == 0
    assert (report(bench).health, report(bench).answer) == (Health.MISSING, ())
    bench["microphone.plugged"] = 1
    assert watch(bench, FRAME + 2) == []
    assert len(watch(bench, HOP)) == 1


def test_a_host_holds_the_core_and_the_frames_start_again_after_it(bench, network):
    watch(bench, FRAME + 8)
    bench.run([command(Op.REWIND), command(Op.VALUE, 99)])
    assert watch(bench, 30) == []
    bench.run([RELEASE])
    first = bench["scene.next"] // 2  # a sample and its teaching inputs
    found = watch(bench, len(SAMPLES) - first + 4)
    assert found in (classes(network, SAMPLES[first - late :]) for late in (1, 2))
