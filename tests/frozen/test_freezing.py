from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.neural_network import MLPClassifier

from fmnn_hdl.data.encoding import fit_encoding
from fmnn_hdl.data.table import Table
from fmnn_hdl.errors import UserError
from fmnn_hdl.formats.file import load_network
from fmnn_hdl.frozen.controls import Controls
from fmnn_hdl.frozen.freezing import freeze, freeze_onnx, freeze_pulses, freeze_sklearn
from fmnn_hdl.frozen.integer_network import IntegerLayer, IntegerNetwork, LutLayer
from fmnn_hdl.frozen.settings import Settings
from fmnn_hdl.training import run as training

VALUES, CLASSES = load_iris(return_X_y=True)
IRIS = Table.from_arrays(dict(zip("abcd", VALUES.T, strict=True)) | {"species": CLASSES})
EVEN, ODD = IRIS.take(np.arange(0, 150, 2)), IRIS.take(np.arange(1, 150, 2))
QUICK = Settings(controls=Controls(hidden=(3,), input_bits=5, weight_bits=3))


@pytest.mark.slow
def test_the_score_is_from_held_out_rows_and_the_saved_network_from_all(tmp_path):
    frozen = freeze(IRIS, ["species"], QUICK)
    assert frozen.score.on == "held-out rows" and frozen.score.value > 0.85
    assert frozen.network == freeze(IRIS, ["species"], QUICK, test=ODD).network
    frozen.network.save(tmp_path / "net.json")
    assert load_network(tmp_path / "net.json") == frozen.network


def test_one_class_is_refused_unless_the_settings_reserve_room_for_others():
    setosa = IRIS.take(np.arange(50))
    with pytest.raises(UserError, match="only one class"):
        freeze(setosa, ["species"], test=setosa)
    assert freeze(setosa, ["species"], Settings(reserve=()), test=setosa).network.detects_anomalies


def test_a_regression_is_scored_and_answered_in_the_target_s_units():
    x = np.linspace(0, 1, 101)
    table = Table.from_arrays({"x": x, "y": 5000 + 1000 * x**2})
    settings = Settings(controls=Controls(hidden=(12,), input_bits=7, weight_bits=2))
    frozen = freeze(table, ["y"], settings, test=table)
    errors = frozen.network.predict(table)[:, 0] - (5000 + 1000 * x**2)
    assert frozen.score.value == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert frozen.score.value < 20  # the best line misses by 76


def test_an_import_is_scored_before_and_after_on_the_same_rows():
    path = Path(__file__).with_name("models") / "iris_dynamo.onnx"
    frozen = freeze_onnx(path, EVEN, ["species"], test=ODD)
    assert frozen.before.truth.tolist() == frozen.score.truth.tolist() == CLASSES[1::2].tolist()
    assert frozen.score.predicted.tolist() == frozen.network.predict(ODD).tolist()
    assert frozen.score.value >= frozen.before.value - 0.01 > 0.9


def test_a_conversion_that_would_spoil_a_network_is_refused_unless_asked_for():
    rng = np.random.default_rng(0)
    a, gap = rng.uniform(-1, 1, 200), rng.choice([-1e-4, 1e-4], 200)  # far finer than a byte
    table = Table.from_arrays({"a": a, "b": a + gap, "y": (gap > 0).astype(int)})
    mlp = MLPClassifier((), tol=1).fit(np.column_stack([a, a + gap]), (gap > 0).astype(int))
    mlp.coefs_, mlp.intercepts_ = [np.array([[-1.0], [1.0]])], [np.zeros(1)]
    with pytest.raises(UserError, match=r"spoil.*Before.*1\.000.*After"):
        freeze_sklearn(mlp, table, ["y"])
    accepted = freeze_sklearn(mlp, table, ["y"], Settings(controls=Controls(input_bits=8)))
    assert accepted.score.value < 0.7 and accepted.before.value == 1


def test_a_frozen_pulse_network_answers_as_the_pulses_did():
    trained = training.train(EVEN, ["species"], training.TrainingOptions(hidden=(4,)), test=ODD)
    frozen = freeze_pulses(trained.network, EVEN, QUICK, test=ODD)
    assert frozen.before.predicted.tolist() == trained.score.predicted.tolist()
    assert np.mean(frozen.score.predicted == frozen.before.predicted) > 0.94


@pytest.mark.parametrize(
    ("choices", "size", "expected"),
    [
        ({}, 1, ("parallel", 1)),
        ({}, 40, ("serial", 1)),
        ({"units": 4}, 1, ("serial", 4)),
        ({"pipeline": 0}, 40, ("parallel", 1)),
        ({"circuit": "serial"}, 1, ("serial", 1)),
    ],
)
def test_the_circuit_follows_the_choices_or_else_the_size(choices, size, expected):
    layers = (
        IntegerLayer.of(np.ones((size, 4)), [0] * size, bits=1),
        IntegerLayer.of(np.ones((3, size)), [0] * 3),
    )
    network = IntegerNetwork(input_bits=(4,) * 4, layers=layers, classifies=True)
    saved = Settings(**choices).saved(network, fit_encoding(IRIS, ["species"]))
    assert (saved.circuit, saved.units) == expected


@pytest.mark.parametrize(("count", "circuit"), [(400, "parallel"), (401, "serial")])
def test_more_luts_than_will_route_are_serial_on_a_board_with_room(count, circuit):
    luts = LutLayer(sources=((0, 1, 2, 3),) * count, tables=(0x6996,) * count)
    layers = luts, IntegerLayer.of(np.eye(3, count), [0] * 3)
    network = IntegerNetwork(input_bits=(4,) * 4, layers=layers, classifies=True)
    saved = Settings(fits=lambda _: True).saved(network, fit_encoding(IRIS, ["species"]))
    assert saved.circuit == circuit


@pytest.mark.parametrize(
    "choices",
    [{"units": 0}, {"pipeline": 65}, {"circuit": "folded"}, {"circuit": "parallel", "units": 2}],
)
def test_choices_of_circuit_that_cannot_be_met_are_refused_at_once(choices):
    with pytest.raises(UserError):
        Settings(**choices)
