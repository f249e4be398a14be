"""Building for a sensor, and recording from one."""

import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from amaranth.back import rtlil
from msgspec.structs import replace

from boards import keywords
from fmnn_hdl.board import sensor_recorder
from fmnn_hdl.board.catalog import find_board
from fmnn_hdl.board.channel import BoardChannel
from fmnn_hdl.board.emulator import VirtualBoard
from fmnn_hdl.build import PinOptions, Plan, SensorOptions, build, virtual_board
from fmnn_hdl.build.choice import blank_network, candidates, keeping_up
from fmnn_hdl.build.virtual import UNCONNECTED
from fmnn_hdl.data.table import Table, read_table
from fmnn_hdl.design import SensorStage
from fmnn_hdl.engines.adapting import adapt
from fmnn_hdl.engines.serial import pull
from fmnn_hdl.errors import UserError
from fmnn_hdl.training.run import TrainingOptions
from tests.build.field import UNLABELLED, run_in_the_field
from tests.designs import on_up5k
from tests.gestures import CHANNELS, FRAME, HOP, gesture_network, gestures, renamed


@pytest.fixture(scope="module")
def network():
    return gesture_network(["ax", "az"])


def sensor_stage(network, name="mpu6050", rate_hz=None, trained_at=100.0):
    network = replace(network, encoding=replace(network.encoding, sample_rate=trained_at))
    return on_up5k(Plan(network=network, sensor=SensorOptions(name, rate_hz))).find(SensorStage)


def test_columns_choose_the_channels_and_the_network_gives_the_rate(network):
    stage = sensor_stage(renamed(network, ["Accel Y", "gyro_z"]), trained_at=249.8)
    assert (stage.layout.channels, stage.layout.rate_hz) == (["ay", "gz"], 250)
    assert "ay feeds 'Accel Y', gz feeds 'gyro_z'" in stage.notes()[0]
    assert sensor_stage(network, rate_hz=50, trained_at=None).layout.rate_hz == 50


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        (["az", "ax"], {}, "in that order"),
        (["left", "right"], {}, "as many under other names"),
        (["ax", "az"], {"name": "i2s"}, "gives 'pcm'"),
        (["ax", "az"], {"trained_at": 250.0, "rate_hz": 100}, "trained at 250 Hz"),
        (["ax", "az"], {"trained_at": 300.0}, "nearest is 250"),
        (["ax", "az"], {"trained_at": None}, "Give it with --sample-rate"),
        (["ax", "az"], {"name": "bmi160"}, "one of mpu6050, i2s"),
    ],
)
def test_a_network_that_would_misread_the_sensor_is_refused(network, names, options, message):
    with pytest.raises(UserError, match=message):
        sensor_stage(renamed(network, names), **options)


def test_only_frames_of_whole_counts_suit_a_sensor(network, iris_network):
    with pytest.raises(UserError, match="needs a network of frames"):
        on_up5k(Plan(network=iris_network, sensor=SensorOptions("mpu6050")))
    with pytest.raises(UserError, match="not in the whole counts"):
        sensor_stage(gesture_network(["ax"], scale=0.001))
    with pytest.raises(UserError, match="Use --sensor"):
        on_up5k(Plan(network=network, pins=PinOptions()))


def test_the_slowest_clock_that_keeps_up_is_chosen(network):
    board = find_board("icebreaker")
    slow, fast = (
        candidates(Plan(network=network, sensor=SensorOptions("mpu6050", hz)), board)
        for hz in (10, 1000)
    )
    plan, mhz = keeping_up(slow, board, None)[0]
    assert (plan.lanes, plan.remembers, mhz) == (1, True, 12)
    with pytest.raises(UserError, match="cannot keep up with 1,000"):
        keeping_up(fast, board, 3)


@pytest.mark.parametrize(("growth", "mhz"), [(2, 12), (1.05, 18)])
def test_a_slower_clock_is_not_bought_with_many_more_cells(monkeypatch, growth, mhz):
    """At 12 MHz this network needs six lanes, and a tenth more cells than on one."""
    monkeypatch.setattr("fmnn_hdl.build.choice.MOST_GROWTH", growth)
    words, board = keywords.blank_network().encoding, find_board("icebreaker")
    network = blank_network(TrainingOptions(hidden=(16,)).spec(words, rows=1000), words)
    plans = candidates(Plan(network=network, sensor=SensorOptions("i2s")), board)
    assert keeping_up(plans, board, None)[0][1] == mhz


def test_weights_that_outgrow_block_ram_share_spram_with_the_samples_and_the_examples():
    words, board = keywords.blank_network().encoding, find_board("icebreaker")
    network = blank_network(TrainingOptions().spec(words, rows=1000), words)
    plans = candidates(Plan(network=network, sensor=SensorOptions("i2s")), board)
    plan, mhz = keeping_up(plans, board, None)[0]
    assert (plan.arrangement, plan.remembers) == ("folded onto 2 lanes in SPRAM", True)
    assert mhz <= 18 and on_up5k(plan).usage.sprams == 4


@pytest.mark.slow
def test_a_recorder_saves_samples_and_labels_and_says_what_it_lost(fmnn, monkeypatch, tmp_path):
    built = fmnn("build", "--sensor", "mpu6050", "--sample-rate", 500, "--buttons", "-o", "b")
    assert "sensor SCL" in built.err and "ax, ay, az, gx, gy, gz at 500 Hz" in built.err
    folder, table = Path("b"), gestures(100)
    columns = {name: table.numbers(name) for name in CHANNELS}
    labels = np.repeat(["", "0", "2"], 100)
    scene = Table.from_arrays(columns | {"ax": np.arange(300), "label": labels})

    with virtual_board(folder, samples=scene, teach="label") as board:
        assert "mpu6050 works" in fmnn("doctor", "--on", board.port).out
        said = fmnn("record", "--on", board.port, "-o", "a.csv", "--rows", 300, "--labels", "x,y,z")
        assert "No sample was dropped" in said.err
        with closing(BoardChannel(board.port)) as channel:
            recorder = sensor_recorder.SensorRecorder(channel)
            exchange, calls = channel.exchange, []

            def stall_once(*arguments):
                calls.append(answers := exchange(*arguments))
                while len(calls) == 2 and not recorder_has_lost(exchange):
                    time.sleep(0.05)
                return answers

            monkeypatch.setattr(channel, "exchange", stall_once)
            recorder.save(tmp_path / "b.csv", 2600)  # more than the FIFO holds

    saved = read_table(Path("a.csv"))
    rows = saved.numbers("ax").astype(int)
    assert saved.names == (*(f"{name} [500 Hz]" for name in CHANNELS), "label")
    assert (np.diff(rows) % 300 == 1).all()
    assert all((saved.numbers(name) == columns[name][rows]).all() for name in CHANNELS[1:])
    assert [saved.cell("label", n) for n in range(300)] == [["", "x", "z"][n // 100] for n in rows]

    lines = (tmp_path / "b.csv").read_text().splitlines()[1:]
    steps = np.diff([int(line.split(",")[0]) for line in lines if line != ",,,,,,"]) % 300
    assert np.flatnonzero(steps != 1).tolist() == [lines.index(",,,,,,") - 1]
    assert (recorder.gaps, recorder.dropped % 300) == (1, (steps - 1).sum() % 300)
    assert f"{recorder.dropped:,} samples were dropped" in recorder.losses

    monkeypatch.setattr(sensor_recorder, "PATIENCE_SECONDS", 0.3)
    with virtual_board(folder) as board:
        assert "mpu6050 is missing" in fmnn("doctor", "--on", board.port, fails="").out
        fmnn("record", "--on", board.port, "-o", "c.csv", fails="is missing")
    assert not Path("c.csv").exists()
    with virtual_board(folder, samples=scene, repeats=False) as board:
        fmnn("record", "--on", board.port, "-o", "d.csv", fails="is stalled")
    assert read_table(Path("d.csv")).numbers("ax")[-1] == 299


@pytest.mark.slow
def test_a_bitstream_answers_learns_and_remembers_as_the_host_does(tmp_path):
    network, table = gesture_network(), gestures(FRAME + HOP, seed=1)
    plan = Plan(network=network, sensor=SensorOptions("mpu6050", 1000))
    built = build(plan, find_board("icebreaker"), tmp_path)
    samples = np.column_stack([table.numbers(name) for name in CHANNELS]).astype(int)
    labels = np.repeat([UNLABELLED, 2, 0], FRAME + HOP)  # not those that it was trained with
    assert "8 answers" in run_in_the_field(built.plan, tmp_path, samples, labels)


@pytest.mark.slow
def test_adapting_over_the_port_leaves_the_examples_on_the_board(network):
    plan = Plan(network=network, lanes=2, sensor=SensorOptions("mpu6050", 10))
    design = on_up5k(plan, 2_000_000).component()
    samples = np.random.default_rng(0).integers(0, 3, (3, network.spec.columns), np.uint8)
    with VirtualBoard(rtlil.convert(design, emit_src=False), 4, pins=UNCONNECTED) as board:
        assert pull(network, board.port).examples == network.examples
        adapted = adapt(network, samples, board.port, keep_examples=True)
        assert pull(network, board.port) == adapted == adapt(network, samples, keep_examples=True)
    assert adapted.examples != network.examples and adapted.modes != network.modes


def recorder_has_lost(exchange):
    words = exchange([sensor_recorder.REPORT_AND_HOLD], [sensor_recorder.REPORT_WORDS])
    return words[1]  # the samples that were dropped
