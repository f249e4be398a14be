"""`fmnn verilog` exports all that a board gets."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from fmnn_hdl import load_network
from fmnn_hdl.board import sensor_recorder
from fmnn_hdl.board.emulator import VirtualBoard
from fmnn_hdl.build.boot_training import plan_boot_training
from fmnn_hdl.data.table import read_table
from fmnn_hdl.engines.serial import pull
from fmnn_hdl.export import Export
from fmnn_hdl.export.testbench import replay
from fmnn_hdl.gateware import Op, command
from fmnn_hdl.toolchain.tools import run_tool
from tests.conftest import IRIS
from tests.gestures import gesture_network

BOARD = "--sensor mpu6050 --sample-rate 100 --buttons --with-flash --with-link --lanes 2"


def exported(fmnn, options):
    """The Verilog of net.json, linted and read back as RTLIL."""
    rates = "--clock", 12, "--baud", 3_000_000
    fmnn("verilog", "net.json", "--name", "top", *options.split(), *rates, "-o", "top.v")
    subprocess.run(["verilator", "--lint-only", "top.v"], check=True)
    script = "read_verilog top.v; proc -norom; memory_collect; write_rtlil top.il"
    run_tool("yosys", ["-q", "-p", script], Path.cwd())
    return Path("top.il").read_text()


@pytest.mark.slow
def test_the_verilog_of_a_whole_board_answers_a_host_and_saves_to_flash(fmnn, monkeypatch):
    monkeypatch.setattr(sensor_recorder, "PATIENCE_SECONDS", 60)  # 12 MHz is not kept in real time
    (network := gesture_network(["ax", "ay"])).save("net.json")
    design = exported(fmnn, BOARD)
    scene = np.random.default_rng(0).integers(-999, 999, (50, 7)) * ([1] * 6 + [0])  # no button
    flash = Path("flash.bin").open("w+b")  # noqa: SIM115 (the board closes it)
    devices = {"flash": flash, "scene": scene, "clock_hz": 12_000_000}
    with VirtualBoard(design, 4, **devices) as board:
        fmnn("check", "net.json", "--on", board.port)
        fmnn("save", "--on", board.port)
        assert pull(network, board.port).layers == network.layers
    assert set(Path("flash.bin").read_bytes()) != {0xFF}


@pytest.mark.slow
def test_a_module_learns_its_table_at_power_on_as_the_model_does(fmnn):
    Path("and.csv").write_text("a,b,y\n0,0,0\n0,1,0\n1,0,0\n1,1,1\n")
    fmnn("train", "and.csv", "--target", "y", "-o", "net.json")
    options = "--learn and.csv --presentations 400 --seed 3"
    fmnn("verilog", "net.json", *options.split(), "-o", "net.v")
    assert "After each reset it learns the table once more." in Path("net.v").read_text()
    network = load_network("net.json")
    boot = plan_boot_training(network, read_table(Path("and.csv")), seed=3, presentations=400)
    assert boot.last_weights.tolist() != network.weights.tolist()
    commands = [command(Op.REWIND), *[command(Op.READ)] * network.synapses]
    Path("tb.v").write_text(replay(Export(network=network), commands, boot.last_weights, 200_000))
    subprocess.run(["iverilog", "-o", "tb", "tb.v", "net.v"], check=True)
    subprocess.run(["vvp", "tb"], check=True)


@pytest.mark.slow
def test_long_rows_cross_the_link_packed_as_on_a_large_board(fmnn):
    fmnn("new", "--shape", "300,2", "-o", "net.json")
    with VirtualBoard(exported(fmnn, "--with-link"), 4) as board:
        fmnn("check", "net.json", "--on", board.port)
    assert "F7xx PACKED" in Path("top.v").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--with-link", "give the clock"),
        ("--with-link --clock 10 --baud 3000000", "cannot make 3,000,000 baud"),
        ("--buttons", "does nothing without --sensor"),
        ("--balance", "does nothing without --learn"),
        ("--decide --interface bare", "no further stages"),
        ("--learn {iris} --inference-only", "can learn at power-on"),
        ("--learn {iris} --presentations 400 --testbench tb.v", "without --learn"),
    ],
)
def test_a_module_that_could_not_work_is_refused(fmnn, iris_json, options, message):
    words = [word.format(iris=IRIS) for word in options.split()]
    fmnn("verilog", iris_json, *words, "-o", "net.v", fails=message)
