"""Each bus's Verilog under cocotb's driver for that bus, called from the header's C."""

import json
import re
import struct
from binascii import crc_hqx
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from fmnn_hdl import PulseNetwork, export, open_engine
from fmnn_hdl.design.bus import BUSES
from fmnn_hdl.engines.adapting import adapt
from fmnn_hdl.gateware import Op, command
from fmnn_hdl.gateware.buses import register_map as regs
from fmnn_hdl.gateware.interface.state import Region
from fmnn_hdl.model.features import frame_features
from fmnn_hdl.spec import Schedule
from tests.export.compiled import BAD_ARGUMENT, BAD_COMMAND, BAD_ROW, NO_ANSWER, OK, shared_library
from tests.export.networks import KINDS, random_export, seed_for, with_modes

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Python runners")]

# Made in Verilog, a clock costs the test no Python.
CLOCK = "module clock; reg clk = 0; always #5 clk = !clk; assign fmnn.clk = clk; endmodule"


def call(name, *arguments, gives=b"", error=OK, interrupted=False, irq=None):
    """With `interrupted`, the call is first made with a reset at a random time."""
    given = [each.tobytes().hex() if isinstance(each, np.ndarray) else each for each in arguments]
    options = {"error": error, "interrupted": interrupted, "irq": irq}
    return {"name": name, "arguments": given, "output": bytes(gives).hex()} | options


def result_bytes(label, trust, distance):
    return struct.pack("BBBH", label, trust & 0xFF, trust >> 8, distance)


def questions(network, rows):
    for row, words in zip(rows, network.answers(rows), strict=True):
        yield call("predict", row, gives=words.astype(np.int16), interrupted=True)
    if network.encoding.classifies:
        for row, words in zip(rows, network.decisions(rows, distance=True), strict=True):
            yield call("classify", row, gives=result_bytes(*words), interrupted=True)
    elif network.modes:
        for row, words in zip(rows, network.decisions(rows, distance=True), strict=True):
            yield call(
                "regress", row, words[:-2].astype(np.int16), gives=result_bytes(0, *words[-2:])
            )


def mistakes():
    yield call("command", command(Op.PREDICT), error=BAD_ROW, irq=0)
    yield call("answer", gives=[0, 0], error=NO_ANSWER)
    yield call("command", command(Op.JUDGE), error=BAD_COMMAND)
    yield call("enable_interrupt", 1, error=None, irq=1)
    yield call("write_register", regs.ROW.offset, 0x01020304, error=None)  # and left unfinished


def random_targets(network, random):
    """As the driver takes them: a class number, or an array of levels."""
    if classes := len(network.encoding.labels):
        return int(random.integers(classes))
    return random.integers(256, size=network.shape[-1], dtype=np.uint8)


def lessons(network, rows, random):
    """New weights, and some rows to learn. Returns the network that results."""
    spec = network.spec
    weights = random.permutation(network.weights)
    yield call("write_weights", weights, interrupted=True)
    model = open_engine(spec)
    model.load(weights)
    for row in rows:
        seed, rate = random.integers([4096, 3]).tolist()
        targets = random_targets(network, random)
        model.begin(np.append(row.view(np.uint8), np.uint8(targets))[None], seed)
        model.learn(Schedule(2, rate=rate))
        yield call("seed", seed)
        yield from [call("learn", row, targets, rate)] * 2
    assert (model.read() != weights).any()
    yield call("read_weights", gives=model.read().astype(np.int16), interrupted=True)
    return PulseNetwork.of(spec, model.read())


def recording(network, random):
    """Samples, with a prediction for each frame that they complete."""
    frames = network.encoding.frames
    samples = random.integers(-3000, 3000, (frames.frame + frames.hop, frames.channels), np.int16)
    answers = list(network.answers(frame_features(frames, samples)).astype(np.int16))
    yield call("feed", samples[-1], gives=[0, 0])
    yield call("restart")
    for count, row in enumerate(samples, 1):
        complete = count in (frames.frame, len(samples))
        yield call("feed", row, gives=[complete, 0])
        if complete:
            yield call("predict", None, gives=answers.pop(0))


def calls(network, seed):
    random = np.random.default_rng(seed)
    lowest = network.encoding.lowest
    rows = random.integers(lowest, 128, (3, network.shape[0]), np.int8)
    yield call("begin")
    yield from mistakes()
    if network.learner:
        network = yield from lessons(network, rows, random)
    yield from questions(network, rows[:2])
    if network.encoding.frames:
        yield from recording(network, random)


def run_calls(chosen, listed, folder, monkeypatch, seed=0):
    from cocotb.runner import get_runner

    plan = {
        "interface": chosen.interface,
        "library": shared_library(export.c_header(chosen), folder),
    }
    (folder / "plan.json").write_text(json.dumps(plan | {"calls": list(listed)}))
    source = folder / "net.v"
    source.write_text(f"`timescale 1ns / 1ps\n{export.verilog(chosen)}{CLOCK}")
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    monkeypatch.setenv("COCOTB_LOG_LEVEL", "WARNING")
    runner = get_runner("icarus")
    # The runner asks for SystemVerilog, and the last such option holds.
    options = ["-s", "clock", "-g2005"]
    runner.build(sources=[source], hdl_toplevel="fmnn", build_dir=folder, build_args=options)
    runner.test("tests.export.cocotb_host", "fmnn", seed=seed, test_dir=folder)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("bus", BUSES)
def test_a_random_network_gives_the_models_answers_and_weights(bus, kind, tmp_path, monkeypatch):
    """Each bus and each kind meets both tasks, with frames and without."""
    row, column = list(BUSES).index(bus), KINDS.index(kind)
    seed = seed_for(kind, ["classify", "regress"][(row + column) // 2 % 2], 100 * row + 10 * column)
    chosen = random_export(kind, seed, interface=bus, frames=(row + column) % 2)
    run_calls(chosen, calls(chosen.network, seed), tmp_path, monkeypatch, seed)


def backup_of(chosen):
    """Each region's words, high byte first, and then their CRC."""
    state = b"".join(
        np.array(words).astype(">i2" if region == Region.WEIGHTS else "u1").tobytes()
        for region, words in chosen.design.first_state.items()
    )
    key = re.search(r"crc = (0x\w{4})u", export.c_header(chosen))[1]
    return np.frombuffer(state + crc_hqx(state, int(key, 16)).to_bytes(2), np.uint8)


def test_a_frozen_networks_modes_are_backed_up(tmp_path, monkeypatch):
    chosen = random_export("frozen", seed_for("frozen", "classify"), interface="wishbone")
    chosen = replace(chosen, network=with_modes(chosen.network))
    run_calls(chosen, [call("backup", gives=backup_of(chosen))], tmp_path, monkeypatch)


@pytest.mark.parametrize("task", ["classify", "regress"])
def test_teaching_gives_the_state_of_adapt_and_a_backup_undoes_it(task, tmp_path, monkeypatch):
    chosen = random_export("folded", seed_for("folded", task), interface="wishbone", adapts=True)
    network = with_modes(chosen.network)
    chosen, random = replace(chosen, network=network), np.random.default_rng(0)
    rows = random.integers(network.encoding.lowest, 128, (2, network.shape[0]), np.int8)
    targets = [random_targets(network, random) for _ in rows]
    samples = np.column_stack([rows.view(np.uint8), np.uint8(targets)])
    adapted = adapt(network, samples, keep_examples=True)
    before, after = (backup_of(replace(chosen, network=each)) for each in (network, adapted))
    listed = [
        *(call("teach", *example) for example in zip(rows, targets, strict=True)),
        call("backup", gives=after),
        *questions(adapted, rows),
        call("restore", np.zeros_like(before), error=BAD_ARGUMENT),
        call("restore", before),
        call("backup", gives=before),
    ]
    run_calls(chosen, listed, tmp_path, monkeypatch)


def test_a_wrong_answer_fails_the_run(tmp_path, monkeypatch):
    chosen = random_export("frozen", 1, interface="wishbone")
    row = np.zeros(chosen.network.shape[0], np.int8)
    wrong = chosen.network.answers(row[None]).astype(np.int16) ^ 1
    with pytest.raises(SystemExit, match="Failed 1 of 1"):
        run_calls(chosen, [call("predict", row, gives=wrong)], tmp_path, monkeypatch)
