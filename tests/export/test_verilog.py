"""The emitted text, in two other simulators."""

import re
import subprocess
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pytest

from fmnn_hdl import (
    PulseNetwork,
    default_schedule,
    export,
    first_weights,
    load_network,
    open_engine,
)
from fmnn_hdl.data.table import read_table
from fmnn_hdl.engines.commands import CommandEngine
from fmnn_hdl.export.testbench import Transcript, replay
from tests.cases import random_case
from tests.conftest import IRIS

slow = pytest.mark.slow
simulators = pytest.mark.parametrize("simulator", ["icarus", "verilator"])


def run(simulator, folder, *texts, top="fmnn_tb"):
    files = [f"file{n}.v" for n in range(len(texts))]
    for name, text in zip(files, texts, strict=True):
        (folder / name).write_text(text)
    if simulator == "icarus":
        compile, program = ["iverilog", "-g2005", "-s", top, "-o", "tb"], ["vvp", "tb"]
    else:
        compile, program = ["verilator", "--binary", "--top-module", top], [f"obj_dir/V{top}"]
    subprocess.run([*compile, *files], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return subprocess.run(program, cwd=folder, capture_output=True, text=True)


def passes(result):
    return result.returncode == 0 and "PASS" in result.stdout


def random_export(seed, **options):
    case = random_case(seed)
    network = PulseNetwork.of(case.spec, case.weights)
    return export.Export(network=network, lanes=case.lanes * (seed % 2), **options)


def test_the_header_gives_the_scaling_and_keeps_names_inside_comments(iris_network):
    nasty = "a\n`include */ é\\"
    labels = (nasty, "verilator lint_off", "c")
    encoding = msgspec.structs.replace(iris_network.encoding, labels=labels)
    text = export.verilog(
        export.Export(network=msgspec.structs.replace(iris_network, encoding=encoding))
    )
    header, body = text.split("/* verilator lint_save */")
    assert text.isascii() and "`" not in header and "include" not in body
    assert all(line.startswith("//") for line in header.splitlines())
    for each in encoding.describe_inputs():
        assert f'"{each.column}", centre {each.centre!r}, gain {each.gain!r}' in header


def test_the_header_gives_a_bent_scale_and_its_codes_for_a_missing_value(iris_network):
    encoding, changed = iris_network.encoding, msgspec.structs.replace
    first, *others = encoding.features
    scale = changed(first.scales[0], gap=3, points=((0.5, -127), (9.0, 127)), missing=(-999.0,))
    encoding = changed(encoding, features=(changed(first, scales=(scale,)), *others))
    text = export.verilog(export.Export(network=changed(iris_network, encoding=encoding)))
    assert "points (0.5, -127) (9.0, 127), missing 3, x = -999.0 is missing\n" in text


@slow
@pytest.mark.parametrize("name", ["pulse-classify", "pulse-regress", "frozen"])
def test_every_export_is_clean_under_lint_alone_and_beside_a_timescale(name, tmp_path):
    network = load_network(Path(__file__).parents[1] / "data" / "stored" / f"format1-{name}.json")
    options = [{"learns": False}]
    if network.learner:
        options += [{}, {"rows": 4}, {"lanes": 2, "rows": 4}, {"lanes": 1, "learns": False}]
    (tmp_path / "other.v").write_text("`timescale 1ns / 1ps\nmodule other;\nendmodule\n")
    for each in options:
        chosen = export.Export(network=network, **each)
        (tmp_path / "net.v").write_text(export.verilog(chosen))
        (tmp_path / "tb.v").write_text(export.testbench(chosen))
        for arguments in ("net.v", "--timing --top-module fmnn_tb net.v tb.v other.v"):
            lint = ["verilator", "--lint-only", *arguments.split()]
            result = subprocess.run(lint, cwd=tmp_path, capture_output=True, text=True)
            assert (result.returncode, result.stderr) == (0, ""), each


@pytest.mark.parametrize("lanes", [0, 2])
def test_the_verilog_has_no_multiplier_and_no_vendor_cell(iris_network, lanes):
    text = export.verilog(export.Export(network=iris_network, rows=150, lanes=lanes))
    code = re.sub(r"//.*|/\*.*?\*/|\(\*.*?\*\)", "", text)
    assert "SB_" not in code and "*" not in code and "+" in code


@slow
@simulators
@pytest.mark.parametrize("seed", range(4))
def test_random_networks_pass_their_testbench(simulator, seed, tmp_path):
    chosen = random_export(seed, rows=16 if seed > 1 else None)
    assert passes(run(simulator, tmp_path, export.verilog(chosen), export.testbench(chosen)))


@slow
@pytest.mark.parametrize("lanes", [0, 3])
def test_an_inference_only_module_gives_the_models_answers(iris_network, lanes, tmp_path):
    chosen = export.Export(network=iris_network, learns=False, lanes=lanes)
    assert passes(run("icarus", tmp_path, export.verilog(chosen), export.testbench(chosen)))


@slow
@simulators
def test_one_weight_off_by_one_fails_the_testbench(simulator, iris_network, tmp_path):
    good, weights = export.Export(network=iris_network), iris_network.weights
    weights[17] += 1 if weights[17] < 0 else -1  # it may lie at a limit
    bad = replace(good, network=PulseNetwork.of(iris_network.spec, weights))
    result = run(simulator, tmp_path, export.verilog(bad), export.testbench(good))
    assert result.returncode != 0 and "FAIL: answer" in result.stdout


@slow
@simulators
def test_two_networks_live_in_one_design(simulator, tmp_path):
    both = [random_export(seed, name=name, rows=8) for seed, name in ((5, "one"), (6, "two"))]
    benches = [export.testbench(each).replace("$finish", "") for each in both]
    top = """module top; one_tb one(); two_tb two();
        always #10 if (one.step == one.COMMANDS && two.step == two.COMMANDS) #20 $finish;
    endmodule"""
    result = run(simulator, tmp_path, *map(export.verilog, both), *benches, top, top="top")
    assert passes(result) and len(set(re.findall("PASS.*", result.stdout))) == 2


@slow
@pytest.mark.parametrize(("simulator", "presentations"), [("icarus", 800), ("verilator", None)])
def test_iris_learned_from_random_weights_ends_with_the_models_bits(
    simulator, presentations, iris_network, tmp_path
):
    spec, samples = iris_network.spec, iris_network.encoding.samples(read_table(IRIS))
    transcript = Transcript()
    for engine in (CommandEngine(spec, transcript, capacity=150), open_engine(spec)):
        engine.load(first_weights(spec, 0))
        engine.begin(samples, seed=9)
        engine.learn(default_schedule(spec, 150, presentations))
        weights, counts = engine.read(), engine.predict(samples[:, :4])
    assert np.mean(counts.argmax(axis=1) == samples[:, 4]) > 0.8
    chosen = export.Export(network=iris_network, rows=150)
    bench = replay(chosen, transcript.commands, np.append(weights, counts), patience=2_000_000)
    assert passes(run(simulator, tmp_path, export.verilog(chosen), bench))
