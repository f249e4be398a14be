"""Reading a dense network from an ONNX file."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from fmnn_hdl.errors import UserError
from fmnn_hdl.frozen.importing.dense import INPUTS, Affine, DenseModel
from fmnn_hdl.frozen.integer_network import MAX_WIDTH

try:
    import onnx
    from google.protobuf.message import DecodeError
    from onnx import numpy_helper
    from onnx.checker import ValidationError

    from fmnn_hdl.frozen.importing.onnx_operators import SUPPORTED, Operators, Tensor
except ImportError as error:
    raise UserError("Reading ONNX needs the onnx package: run `pip install onnx`.") from error

# What exporters leave to be computed from constants and shapes alone.
FOLDED = {"Constant", "Shape", "Sqrt", "Reciprocal", "Pow", "Max", "Min", *SUPPORTED}
DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
MALFORMED = (DecodeError, ValidationError, ValueError, LookupError, TypeError, RuntimeError)
TF2ONNX = "run `python -m tf2onnx.convert {} {{}} --output model.onnx`"
KERAS = 'in Python, run `keras.saving.load_model("{}").export("model.onnx", format="onnx")`'
# Files that people take for ONNX: their suffixes, a mark in their first bytes, and how to convert.
OTHER_FORMATS = {
    "a TFLite model": ((".tflite", ".lite"), b"TFL3", TF2ONNX.format("--tflite")),
    "a Keras model": ((".keras", ".h5", ".hdf5"), b"\x89HDF", KERAS),
    "a PyTorch model": ((".pt", ".pth"), None, "load it, and call `torch.onnx.export`"),
    "a pickle": ((".pkl", ".pickle", ".joblib"), None, "load it, and call `skl2onnx.to_onnx`"),
}


def read_onnx(path: Path) -> DenseModel:
    """The file's function from its input columns to its outputs, before any softmax."""
    try:
        _refuse_other_format(path)
        with np.errstate(all="ignore"):
            return _read(_load(path))
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    except OSError as error:
        raise UserError(f"Cannot read {error.filename or path}: {error.strerror}.") from None
    except MALFORMED as error:
        raise UserError(f"{path} is not a valid ONNX model ({error}). Export it again.") from None


def _refuse_other_format(path: Path) -> None:
    if (path / "saved_model.pb").exists():
        advice = TF2ONNX.format("--saved-model").format(path)
        raise UserError(f"this is a TensorFlow model. To convert it to ONNX, {advice}.")
    with path.open("rb") as file:
        start = file.read(8)
    for kind, (suffixes, mark, advice) in OTHER_FORMATS.items():
        if path.suffix.lower() in suffixes or (mark and mark in start):
            raise UserError(f"this is {kind}. To convert it to ONNX, {advice.format(path)}.")


def _load(path: Path) -> Any:
    model = onnx.load(path, format="protobuf", load_external_data=False)
    for entry in (entry for tensor in model.graph.initializer for entry in tensor.external_data):
        if entry.key == "location" and not (path.parent / entry.value).exists():
            raise UserError(
                f"its weights are in a separate file, {entry.value!r}, which is missing. "
                "Copy that file into the same folder as the model."
            )
    onnx.load_external_data_for_model(model, str(path.parent))
    return model


def _read(model: Any) -> DenseModel:
    graph = model.graph
    known: dict[str, Any] = {x.name: numpy_helper.to_array(x) for x in graph.initializer}
    inputs = [each for each in graph.input if each.name not in known]
    _refuse_unsupported(graph, {each.name for each in inputs})
    batch, tensors = _input_tensors(inputs)
    known |= tensors
    opset = max(each.version for each in model.opset_import if each.domain in DOMAINS[:2])
    operators, labels = Operators(opset, batch), []
    for node in graph.node:
        operands = [known[name] if name else None for name in node.input]
        try:
            known[node.output[0]] = _result(node, operands, operators)
        except UserError as error:
            raise UserError(f"cannot import {node.op_type} {node.name!r}: {error}.") from None
        known.update(dict.fromkeys(node.output[1:], node.op_type))
        if node.op_type == "ArrayFeatureExtractor" and not isinstance(operands[0], Tensor):
            labels = known[node.input[0]].tolist()

    end, *others = ends = [known[output.name] for output in graph.output]
    if not all(isinstance(each, Tensor) for each in ends):
        raise UserError("an output does not depend on the input.")
    if any(other.affine is not end.affine for other in others):
        raise UserError("the model has several different outputs. Export it with one.")
    if len(end.shape) > 1 and end.shape[0] != batch:
        raise UserError("its output must have one row for each row of its input.")
    for affine in (end.affine, *(layer.sums for layer in operators.hidden.values())):
        if not all(np.isfinite(x).all() for x in (affine.offset, *affine.matrices.values())):
            raise UserError("some weights are not finite numbers. Train the model again.")
    width = sum(each.affine.size for each in tensors.values())
    model = DenseModel(
        width,
        operators.hidden,
        next((real for whole, real in operators.quantized if whole is end.affine), end.affine),
        classifies=any(x.decided for x in ends) or None,
        labels=tuple(map(str, labels)),
        columns=tuple(tensors) if len(tensors) == width > 1 else (),
        gaps=np.array([operators.gaps.get(number, np.nan) for number in range(width)]),
    )
    if operators.input_quantizer is None:
        return model
    step, zero = operators.input_quantizer  # the table holds what the whole numbers stand for
    return model.with_scaled_inputs(1 / step, zero)._replace(quantized=(step, -zero * step))


def _input_tensors(inputs: list[Any]) -> tuple[int, dict[str, Tensor]]:
    """The rows in a batch, and the inputs, which lie side by side in a row.

    An open batch gets two rows, to show if they are mixed.
    """
    shapes = [[size.dim_value for size in x.type.tensor_type.shape.dim] or [1] for x in inputs]
    batched = any(sizes[1:] or sizes[0] < 1 for sizes in shapes)
    batch = (shapes[0][0] if shapes[0][0] > 0 else 2) if batched else 1
    rows = [sizes[batched:] for sizes in shapes]
    ends = np.cumsum([0, *map(math.prod, rows)])
    if any(size < 1 for row in rows for size in row) or not 1 <= ends[-1] <= MAX_WIDTH:
        raise UserError(f"the input must have a fixed width of 1 to {MAX_WIDTH} values a row.")
    parts = [
        Affine({INPUTS: x}, np.zeros(x.shape[1])) for x in np.hsplit(np.eye(ends[-1]), ends[1:-1])
    ]
    tensors = map(Tensor, parts, ((*[batch] * batched, *row) for row in rows))
    return batch, {each.name: x for each, x in zip(inputs, tensors, strict=True)}


def _refuse_unsupported(graph: Any, sources: set[str]) -> None:
    """Name every operator that the row passes through and that is not supported."""
    reached, unsupported = set(sources), set()
    for node in graph.node:
        if node.op_type != "Shape" and reached.intersection(node.input):
            reached.update(node.output)
            if node.op_type not in SUPPORTED or node.domain not in DOMAINS:
                unsupported.add(node.op_type)
    if unsupported:
        raise UserError(
            f"unsupported operators: {', '.join(sorted(unsupported))}. "
            f"Use a dense network made of {', '.join(sorted(SUPPORTED))}."
        )


def _result(node: Any, operands: list[Any], operators: Operators) -> Tensor | np.ndarray | str:
    """A node's output: a tensor, a constant, or the name of an operator that cannot be folded."""
    if node.op_type == "Shape" and isinstance(operands[0], Tensor):
        operands = [np.empty(operands[0].shape)]
    unknown = next((each for each in operands if isinstance(each, str)), None)
    if any(isinstance(each, Tensor) for each in operands):
        if unknown:
            raise UserError(f"its constants come from {unknown}, which is not supported")
        return operators.apply(node, operands)
    if node.op_type not in FOLDED or node.domain not in DOMAINS[:2]:
        return node.op_type
    return unknown or operators.evaluator(node)(*operands)
