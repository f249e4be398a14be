import json
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from skl2onnx import to_onnx
from sklearn import datasets, preprocessing
from sklearn.decomposition import PCA
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline

from fmnn_hdl.data.table import Table
from fmnn_hdl.errors import UserError
from fmnn_hdl.frozen.controls import Controls
from fmnn_hdl.frozen.importing.conversion import Import
from fmnn_hdl.frozen.importing.from_onnx import read_onnx
from fmnn_hdl.frozen.importing.from_sklearn import read_sklearn

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
MODELS = Path(__file__).with_name("models")
EVEN, ODD = slice(0, None, 2), slice(1, None, 2)


@cache
def load(name):
    return getattr(datasets, f"load_{name}")(return_X_y=True)


def table_of(values, target):
    return Table.from_arrays({f"x{k}": column for k, column in enumerate(values.T)} | {"y": target})


def frozen_answers(imported, table):
    return imported.freeze(Controls()).predict(table)


def before_and_after(model, name):
    """Answers for the odd rows from the float model, and from it frozen on the even rows."""
    values, target = load(name)
    imported = Import(model, table_of(values[EVEN], target[EVEN]), ["y"])
    test = table_of(values[ODD], target[ODD])
    after = frozen_answers(imported, test)
    return imported.predict(test).ravel(), after.ravel()


def assert_keeps_accuracy(model, name, own):
    (before, after), truth = before_and_after(model, name), load(name)[1][ODD]
    assert before == pytest.approx(own, abs=2e-3)
    if name == "diabetes":
        assert np.std(after - truth) < np.std(own - truth) + 0.01 * truth.std()
        assert abs(np.mean(after - own)) < 0.01 * truth.std()
    else:
        assert np.mean(own == truth) > 0.85
        assert np.mean(after == truth) >= np.mean(own == truth) - 0.01


def fitted(name, activation="relu", scaler=preprocessing.StandardScaler):
    kind = MLPRegressor if name == "diabetes" else MLPClassifier
    mlp = kind(
        hidden_layer_sizes=(8, 5),
        activation=activation,
        solver="lbfgs",
        max_iter=40,
        random_state=0,
    )
    values, target = load(name)
    return make_pipeline(scaler(), mlp).fit(values[EVEN], target[EVEN])


def saved(model, folder):
    onnx.save(model, folder / "net.onnx")
    return folder / "net.onnx"


@pytest.mark.parametrize("exporter", ["torchscript", "dynamo"])
@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "diabetes"])
def test_pytorch_exports_keep_their_accuracy(name, exporter):
    own = np.array(json.loads((MODELS / "torch.json").read_text())[name])
    assert_keeps_accuracy(read_onnx(MODELS / f"{name}_{exporter}.onnx"), name, own)


def test_a_keras_export_keeps_its_accuracy():
    own = np.array(json.loads((MODELS / "keras.json").read_text()))
    assert_keeps_accuracy(read_onnx(MODELS / "wine_keras.onnx"), "wine", own)


@pytest.mark.parametrize(
    ("name", "activation"),
    [("iris", "relu"), ("wine", "logistic"), ("breast_cancer", "tanh"), ("diabetes", "relu")],
)
def test_skl2onnx_exports_keep_their_accuracy(name, activation, tmp_path):
    pipeline, values = fitted(name, activation), load(name)[0]
    model = read_onnx(saved(to_onnx(pipeline, np.float32(values[:1])), tmp_path))
    assert_keeps_accuracy(model, name, pipeline.predict(values[ODD]))


@pytest.mark.parametrize(
    ("scaler", "activation"),
    [
        (preprocessing.StandardScaler, "identity"),
        (preprocessing.MinMaxScaler, "tanh"),
        (preprocessing.MaxAbsScaler, "relu"),
        (preprocessing.RobustScaler, "logistic"),
    ],
)
def test_a_pipeline_is_read_as_scikit_learn_computes_it(scaler, activation):
    pipeline, values = fitted("diabetes", activation, scaler), load("diabetes")[0]
    assert read_sklearn(pipeline).outputs(values)[:, 0] == pytest.approx(pipeline.predict(values))


def test_every_unsupported_operator_is_named():
    with pytest.raises(UserError, match="unsupported operators: Elu, LayerNormalization"):
        read_onnx(MODELS / "unsupported_dynamo.onnx")


@pytest.mark.parametrize("content", [None, b"", b"not a model", b"\x08\x07:\xff"])
def test_a_missing_or_broken_file_is_a_user_error(content, tmp_path):
    if content is not None:
        (tmp_path / "net.onnx").write_bytes(content)
    with pytest.raises(UserError, match=r"net\.onnx"):
        read_onnx(tmp_path / "net.onnx")


@pytest.mark.parametrize(
    ("estimator", "message"),
    [(MLPClassifier(), "not fitted"), (make_pipeline(PCA(), MLPClassifier()), "import PCA")],
)
def test_an_estimator_that_cannot_be_read_is_named(estimator, message):
    with pytest.raises(UserError, match=message):
        read_sklearn(estimator)


def test_columns_and_labels_are_matched_by_name():
    values, classes = load("iris")
    names = np.array(["setosa", "versicolor", "virginica"])[classes]
    frame = pd.DataFrame(values, columns=list("abcd"))
    mlp = MLPClassifier((4,), solver="lbfgs", activation="tanh", random_state=0).fit(frame, names)
    shuffled = {name: frame[name].to_numpy()[50:] for name in "dbca"}  # and no setosa
    table = Table.from_arrays({"y": names[50:], "note": values[50:, 0] ** 2} | shuffled)
    imported = Import(read_sklearn(mlp), table, ["y"])
    found = imported.encoding.columns(imported.predict(table))["y"]
    assert found == mlp.predict(frame[50:]).tolist()


SCALERS = {
    "standard": preprocessing.scale,
    "minmax": preprocessing.minmax_scale,
    "symmetric": lambda x: preprocessing.minmax_scale(x, (-1, 1)),
    "maxabs": preprocessing.maxabs_scale,
    "robust": preprocessing.robust_scale,
    "standard-all": lambda x: (x - x.mean()) / x.std(),
    "1/255": lambda x: x / 255,
}


@cache
def trained_on_scaled(scaling):
    """Readings, their classes (which are bands, so that scale matters), and a model of them."""
    values = np.random.default_rng(0).gamma(6, 1, (400, 3)) * [9, 4, 14] + [20, 120, 0]
    level = preprocessing.scale(values).sum(1)
    classes = np.digitize(level, [-0.8, 0.8])
    mlp = MLPClassifier((6,), activation="tanh", solver="lbfgs", max_iter=150, random_state=0)
    return values, classes, mlp.fit(SCALERS[scaling](values), classes)


@pytest.mark.parametrize("scaling", SCALERS)
def test_a_scaling_that_the_file_does_not_record_is_given_or_found(scaling):
    values, classes, mlp = trained_on_scaled(scaling)
    table, own = table_of(values, classes), mlp.predict(SCALERS[scaling](values))
    assert np.mean(own == classes) > 0.95
    given = Import(read_sklearn(mlp), table, ["y"], input_scale=scaling)
    assert given.predict(table).tolist() == own.tolist() and not given.encoding.notes
    found = Import(read_sklearn(mlp), table, ["y"])
    assert found.predict(table).tolist() == own.tolist()
    assert f"--input-scale {scaling} " in found.encoding.notes[-1]


def test_a_wrong_scaling_is_refused_for_the_right_one_but_none_at_all_is_obeyed():
    values, classes, mlp = trained_on_scaled("minmax")
    table = table_of(values, classes)
    with pytest.raises(UserError, match="Give --input-scale minmax if"):
        Import(read_sklearn(mlp), table, ["y"], input_scale="standard")
    unscaled = Import(read_sklearn(mlp), table, ["y"], input_scale=1)
    assert unscaled.predict(table).tolist() == mlp.predict(values).tolist()
    assert "--input-scale minmax" in unscaled.encoding.notes[0]


def test_a_scaling_that_is_better_but_not_plainly_right_is_left_to_the_user():
    values, classes, mlp = trained_on_scaled("standard")
    noisy = np.where(np.arange(400) % 5 < 2, (classes + 1) % 3, classes)
    with pytest.raises(UserError, match="Give --input-scale standard if"):
        Import(read_sklearn(mlp), table_of(values, noisy), ["y"])


@pytest.mark.parametrize("seed", range(6))
def test_a_weak_model_of_raw_columns_is_left_as_it_is(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(1, 2, (40 * 2**seed, 4))
    classes = 1 * (values[:, 0] + rng.normal(0, 3, len(values)) > 1 + seed % 3 * 2)
    mlp = MLPClassifier((), solver="lbfgs").fit(values, classes)
    imported = Import(read_sklearn(mlp), table := table_of(values, classes), ["y"])
    assert imported.predict(table).tolist() == mlp.predict(values).tolist()


def test_a_regression_of_scaled_columns_and_targets_answers_in_the_table_s_units():
    values, target = load("diabetes")
    values = values * 1000 + 70
    mlp = MLPRegressor(hidden_layer_sizes=(), solver="lbfgs", random_state=0)
    mlp.fit(preprocessing.scale(values), preprocessing.scale(target))
    own = mlp.predict(preprocessing.scale(values)) * target.std() + target.mean()
    imported = Import(read_sklearn(mlp), table := table_of(values, target), ["y"])
    assert imported.predict(table)[:, 0] == pytest.approx(own)


@pytest.mark.parametrize(("low", "high"), [(0, 1), (-1, 1), (1, 2)])
def test_a_lone_output_changes_class_between_the_values_that_it_learned(low, high, tmp_path):
    values, classes = load("breast_cancer")
    mlp = MLPRegressor(hidden_layer_sizes=(), solver="lbfgs", max_iter=30, random_state=0)
    pipeline = make_pipeline(preprocessing.StandardScaler(), mlp)
    pipeline.fit(values, target := np.array([low, high])[classes])
    model = read_onnx(saved(to_onnx(pipeline, np.float32(values[:1])), tmp_path))
    imported = Import(model, table := table_of(values, target), ["y"])
    assert (imported.predict(table) == (pipeline.predict(values) > (low + high) / 2)).all()


@pytest.mark.parametrize(("first", "absent"), [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2)])
def test_numbered_classes_need_not_all_have_rows(first, absent):
    values, classes = load("iris")
    table = table_of(values[classes != absent], classes[classes != absent] + first)
    imported = Import(read_onnx(MODELS / "iris_dynamo.onnx"), table, ["y"])
    assert imported.encoding.labels == tuple(str(first + k) for k in range(3))
    whole = table_of(values, classes + first)
    found = frozen_answers(imported, whole)
    assert np.mean(found == imported.predict(whole)) > 0.98


def test_classes_that_were_not_numbered_in_sorted_order_are_matched_and_noted():
    values, classes = load("iris")
    names = np.array(["small", "medium", "large"])[(classes + 1) % 3]
    table = table_of(values, names)
    imported = Import(read_onnx(MODELS / "iris_dynamo.onnx"), table, ["y"])
    assert imported.encoding.labels == ("medium", "large", "small")
    assert "in the order" in imported.encoding.notes[-1]
    assert np.mean(imported.encoding.columns(imported.predict(table))["y"] == names) > 0.95


def test_a_long_tail_that_the_model_follows_is_not_clipped():
    values = np.random.default_rng(0).lognormal(0, 1.2, (200, 1))
    mlp = MLPRegressor(hidden_layer_sizes=(), solver="lbfgs", random_state=0).fit(
        values, 3 * values[:, 0]
    )
    table = table_of(values, 3 * values[:, 0])
    imported = Import(read_sklearn(mlp), table, ["y"])
    found = frozen_answers(imported, table)
    assert found == pytest.approx(3 * values, abs=0.03 * values.max())


def test_a_table_that_does_not_suit_the_model_is_refused():
    model, (values, classes) = read_onnx(MODELS / "iris_dynamo.onnx"), load("iris")
    with pytest.raises(UserError, match="takes 4 inputs, but X gives 3"):
        Import(model, table_of(values[:, :3], classes), ["y"])
    with pytest.raises(UserError, match="3 outputs, but X has 2 classes"):
        Import(model, table_of(values, np.array(["a", "b"])[classes % 2]), ["y"])
