import json
import re
from pathlib import Path

import msgspec
import numpy as np
import pytest
from sklearn.datasets import load_digits, load_iris

from fmnn_hdl.cli import main
from fmnn_hdl.cli.freeze import Search
from fmnn_hdl.data.table import write_csv
from fmnn_hdl.formats.file import load_network
from fmnn_hdl.frozen.circuits.size import estimated_cells
from fmnn_hdl.frozen.controls import Controls

MODELS = Path(__file__).parents[1] / "frozen" / "models"
IRIS = load_iris()
SPECIES = IRIS.target_names[IRIS.target]
FREEZE = "freeze iris.csv --target species -o net.json"
QUICK = "--hidden 3 --input-bits 5 --weight-bits 3"


@pytest.fixture
def fmnn(tmp_path, monkeypatch, capsys):
    """Runs a command beside iris.csv and iris.onnx; gives its exit status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    columns = dict(zip("abcd", IRIS.data.T, strict=True)) | {"species": SPECIES}
    Path("iris.csv").write_text(write_csv(columns))
    Path("iris.onnx").write_bytes((MODELS / "iris_dynamo.onnx").read_bytes())
    Path("odd.onnx").write_bytes((MODELS / "unsupported_dynamo.onnx").read_bytes())

    def run(line):
        with pytest.raises(SystemExit) as ended:
            main(line.split())
        return ended.value.code, *capsys.readouterr()

    return run


def test_the_reported_accuracy_is_that_of_the_saved_network(fmnn):
    status, out, _ = fmnn(f"{FREEZE} {QUICK} --test iris.csv --circuit serial --units 2 --json")
    figures, saved = json.loads(out), load_network("net.json")
    header, *found = fmnn("predict net.json iris.csv")[1].split()
    assert (status, header) == (0, "species")
    assert figures["test_accuracy"] == np.mean(found == SPECIES) > 0.9
    weights = [np.array(layer.weights) for layer in saved.network.layers]
    assert figures["synapses"] == sum(map(np.count_nonzero, weights))
    assert (saved.circuit, saved.units, saved.network.input_bits) == ("serial", 2, (5,) * 4)


def test_an_import_prints_the_accuracy_before_and_after(fmnn):
    status, out, err = fmnn(f"{FREEZE} --from iris.onnx --json")
    figures = json.loads(out)
    assert status == 0 and figures["test_accuracy"] > figures["before_accuracy"] - 0.01 > 0.9
    assert re.search(rf"Before: .*{figures['before_accuracy']:.3f}.*\nAfter: ", err)


@pytest.mark.parametrize("option", ["", "--input-scale 0.1", "--input-scale 1/10"])
def test_a_model_of_centimetres_answers_a_table_of_millimetres(fmnn, option):
    columns = dict(zip("abcd", 10 * IRIS.data.T, strict=True)) | {"species": SPECIES}
    Path("iris.csv").write_text(write_csv(columns))
    status, _, err = fmnn(f"{FREEZE} --from iris.onnx {option}")
    assert status == 0 and ("--input-scale 1/10" in err) == (not option)
    assert np.mean(fmnn("predict net.json iris.csv")[1].split()[1:] == SPECIES) > 0.94


def test_a_pulse_network_is_frozen_for_its_own_target(fmnn):
    fmnn("train iris.csv --target species --test iris.csv -o pulses.json")
    command = f"freeze iris.csv --from pulses.json -o net.json {QUICK} --json"
    assert "predicts species" in fmnn(f"{command} --target a")[0]
    figures = json.loads(fmnn(command)[1])
    assert figures["test_accuracy"] > figures["before_accuracy"] - 0.03 > 0.85
    assert "frozen already" in fmnn("freeze iris.csv --from net.json -o again.json")[0]


def test_a_limit_on_the_cells_is_kept_and_the_search_is_drawn(fmnn):
    values = np.random.default_rng(0).integers(2, size=(8, 600))
    columns = dict(zip("abcdefgh", values, strict=True)) | {"y": values[:3].sum(0) % 2}
    Path("odd.csv").write_text(write_csv(columns))
    options = "--test odd.csv --max-cells 12 --lut-inputs 6 --plot sizes.svg --json"
    figures = json.loads(fmnn(f"freeze odd.csv --target y -o net.json {options}")[1])
    network = load_network("net.json").network
    assert network.lut_inputs == 6 and estimated_cells(network, 6) <= 12
    assert figures["test_accuracy"] == 1
    picture = Path("sizes.svg").read_text()
    assert "Chosen" in picture and "mathdefault" not in picture


def test_one_class_alone_makes_an_anomaly_detector(fmnn):
    columns = dict(zip("abcd", IRIS.data[:50].T, strict=True)) | {"species": SPECIES[:50]}
    Path("setosa.csv").write_text(write_csv(columns))
    assert "anomalies" in fmnn("freeze setosa.csv --target species -o net.json")[2]
    found = fmnn("predict net.json iris.csv")[1].split()[1:]
    assert found[:50].count("setosa") >= 48 and set(found[50:]) == {"anomaly"}
    assert fmnn("predict net.json iris.csv --on sim")[1].split()[1:] == found


def test_an_import_that_does_not_fit_teaches_a_smaller_network(fmnn):
    _, out, err = fmnn(f"{FREEZE} --from iris.onnx --max-cells 40 --json")
    figures = json.loads(out)
    assert "a smaller network was trained" in err and figures["estimated_cells"] <= 40
    assert figures["test_accuracy"] > figures["before_accuracy"] - 0.03


@pytest.mark.parametrize(("board", "circuit"), [("icestick", "serial"), ("icebreaker", "parallel")])
@pytest.mark.slow
def test_a_board_gets_the_parallel_circuit_wherever_it_fits(fmnn, board, circuit):
    Path("digits.csv").write_text(load_digits(as_frame=True).frame[:300].to_csv(index=False))
    sizes = "--hidden 8 --input-bits 3 --weight-bits 3 --test digits.csv"
    out = fmnn(f"freeze digits.csv --target target -o net.json {sizes} --board {board} --json")[1]
    assert json.loads(out)["circuit"] == circuit


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("freeze iris.csv -o net.json", "--target"),
        ("freeze iris.csv --target species -o iris.onnx --from iris.onnx", "overwrite"),
        (f"{FREEZE} --from odd.onnx", "Elu, LayerNormalization"),
        (f"{FREEZE} --from missing.onnx", "missing.onnx"),
        (f"{FREEZE} --from iris.onnx --hidden 4", "--hidden"),
        (f"{FREEZE} --standardized", "--from"),
        (f"{FREEZE} --input-scale 2", "--from"),
        (f"{FREEZE} --from iris.onnx --input-scale 0", "factor other than 0"),
        (f"{FREEZE} --from iris.onnx --input-scale 1/0", "minmax"),
        (f"{FREEZE} --from iris.onnx --input-scale 2 --standardized", "not both"),
        (f"{FREEZE} --activation-bits 4", "imported networks"),
        (f"{FREEZE} --weight-bits 1", "from 2 to 8"),
        (f"{FREEZE} --units 2 --pipeline 1", "Choose one"),
        (f"{FREEZE} --lut-inputs 3", "from 4 to 6"),
        (f"{FREEZE} --board breadboard", "breadboard"),
        (f"{FREEZE} {QUICK} --test iris.csv --max-cells 1", "No network is small enough"),
        (f"{FREEZE} --from iris.onnx --plot sizes.png", "--plot"),
    ],
)
def test_a_mistake_gets_a_message_and_writes_nothing(fmnn, line, message):
    status, out, _ = fmnn(line)
    assert message in status and not out
    assert not Path("net.json").exists()


def test_the_help_states_the_true_defaults():
    defaults = msgspec.structs.asdict(Controls())
    numbers = {name: value for name, value in defaults.items() if isinstance(value, float)}
    assert len(numbers) == 7
    for name, value in numbers.items():
        assert getattr(Search, name).help.endswith(f"[default: {value}]")
