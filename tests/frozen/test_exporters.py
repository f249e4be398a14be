"""What exporters put around a dense network: quantized ends, an input a column, and imputers."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from fmnn_hdl.data.table import Table
from fmnn_hdl.errors import UserError
from fmnn_hdl.frozen.freezing import freeze_onnx, freeze_sklearn
from fmnn_hdl.frozen.settings import Settings

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
NAMES = ["air temp (C)", "humidity", "gas"]
RNG = np.random.default_rng(0)
CLASSES = RNG.integers(3, size=300)
VALUES = 0.3 + 0.3 * np.eye(3)[CLASSES] + 0.06 * RNG.standard_normal((300, 3))
STEP, ZERO = 0.0037, -117


def table_of(values, targets=CLASSES, order=(0, 1, 2)):
    return Table.from_arrays({NAMES[k]: values[:, k] for k in order} | {"y": targets})


def mlp():
    return MLPClassifier((6,), learning_rate_init=0.03, max_iter=150, random_state=0)


def saved(model, folder):
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def int8_model(weights, biases):
    """A layer between int8 ends, as TFLite's converter leaves it."""
    constants = {"step": np.float32(STEP), "zero": np.int8(ZERO), "out": np.float32(0.05)}
    constants |= {"w": np.float32(weights), "b": np.float32(biases), "middle": np.int8(20)}
    nodes = [
        helper.make_node("DequantizeLinear", ["x", "step", "zero"], ["real"]),
        helper.make_node("Gemm", ["real", "w", "b"], ["sums"]),
        helper.make_node("QuantizeLinear", ["sums", "out", "middle"], ["y"]),
    ]
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.INT8, [None, size])]
        for name, size in (("x", 3), ("y", len(biases)))
    ]
    arrays = [numpy_helper.from_array(np.array(x), name) for name, x in constants.items()]
    graph = helper.make_graph(nodes, "int8", *ends, arrays)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])


@pytest.mark.parametrize("quantized", [False, True])
def test_an_int8_model_reads_and_answers_by_its_own_scales(quantized, tmp_path):
    weights = np.array([[3.0], [-2.0], [1.0]])
    targets = (VALUES @ weights)[:, 0] + 0.5
    table = table_of(np.rint(VALUES / STEP + ZERO) if quantized else VALUES, targets)
    frozen = freeze_onnx(saved(int8_model(weights, [0.5]), tmp_path), table, ["y"])
    assert frozen.score.value < 0.05 * targets.std()
    assert any("quantized" in note for note in frozen.network.encoding.notes) == quantized


@pytest.mark.parametrize("by_column", [False, True])
def test_inputs_are_found_by_name_behind_a_column_transformer(by_column, tmp_path):
    scalers = [("a", StandardScaler(), [2]), ("b", MinMaxScaler(), [0, 1])]
    pipeline = make_pipeline(ColumnTransformer(scalers), mlp()).fit(VALUES, CLASSES)
    types = [(name, FloatTensorType([None, 1])) for name in NAMES]
    model = to_onnx(
        pipeline, initial_types=types if by_column else [("x", FloatTensorType([None, 3]))]
    )
    table = table_of(VALUES, order=(2, 0, 1) if by_column else (0, 1, 2))
    found = freeze_onnx(saved(model, tmp_path), table, ["y"]).network.predict(table)
    assert np.mean(found == pipeline.predict(VALUES)) > 0.99


@pytest.mark.parametrize("route", ["onnx", "onnx, scaled first", "sklearn"])
@pytest.mark.parametrize("fill", [0.85, 3.5])
def test_a_gap_is_filled_as_the_imputer_fills_it(route, fill, tmp_path):
    fill = (fill - VALUES.mean()) / VALUES.std() if "first" in route else fill
    steps = [SimpleImputer(strategy="constant", fill_value=fill), StandardScaler()]
    pipeline = make_pipeline(*steps[:: -1 if "first" in route else 1], mlp()).fit(VALUES, CLASSES)
    if route == "sklearn":
        frozen = freeze_sklearn(pipeline, table_of(VALUES), ["y"])
    else:
        model = to_onnx(pipeline, VALUES[:1].astype(np.float32))
        frozen = freeze_onnx(saved(model, tmp_path), table_of(VALUES), ["y"])
    holed = np.where(np.arange(3) == (CLASSES[:, None] + 1) % 3, np.nan, VALUES)
    expected = pipeline.predict(holed)
    assert np.mean(expected != CLASSES) > 0.3, "the filled value must matter"
    assert np.mean(frozen.network.predict(table_of(holed)) == expected) > 0.9


def test_a_far_fill_is_kept_where_the_table_lacks_a_class():
    imputer = SimpleImputer(strategy="constant", fill_value=3.5)
    pipeline = make_pipeline(imputer, StandardScaler(), mlp()).fit(VALUES, CLASSES)
    table = table_of(VALUES[CLASSES > 0], CLASSES[CLASSES > 0])
    for scale in freeze_sklearn(pipeline, table, ["y"]).network.encoding.scales:
        assert scale.centre + scale.gap / scale.gain == pytest.approx(3.5, abs=0.05)


@pytest.mark.parametrize(
    ("name", "start", "advice"),
    [
        ("model.tflite", b"\x1c\0\0\0TFL3", "TFLite.*tf2onnx.convert --tflite .*model.tflite"),
        ("model.onnx", b"\x1c\0\0\0TFL3", "TFLite"),
        ("model.keras", b"PK\x03\x04", "Keras.*load_model.*model.keras.*export"),
        ("model.bin", b"\x89HDF\r\n\x1a\n", "Keras"),
        ("model.pt", b"PK\x03\x04", "PyTorch.*torch.onnx.export"),
        ("folder/saved_model.pb", b"", "TensorFlow.*--saved-model"),
    ],
)
def test_another_format_is_named_with_the_way_to_convert_it(name, start, advice, tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / name).write_bytes(start + bytes(20))
    with pytest.raises(UserError, match=advice):
        freeze_onnx(tmp_path / name.split("/")[0], table_of(VALUES), ["y"])


@pytest.mark.parametrize("frame", [None, 2])
def test_a_model_of_windows_gets_advice_that_works(frame, tmp_path):
    windows = np.hstack([VALUES, VALUES[::-1]]).astype(np.float32)
    path = saved(to_onnx(mlp().fit(windows, CLASSES), windows[:1]), tmp_path)
    with pytest.raises(UserError, match=r"leave out --from and give --frame 2\..*whole window"):
        freeze_onnx(path, table_of(VALUES), ["y"], Settings(frame=frame))
    rows = Table.from_arrays({f"s{k}": x for k, x in enumerate(windows.T)} | {"y": CLASSES})
    assert freeze_onnx(path, rows, ["y"]).score.value > 0.97
