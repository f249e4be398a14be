"""What each ONNX operator does to a tensor that depends on the input row."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator

from fmnn_hdl.errors import UserError
from fmnn_hdl.frozen.importing.dense import INPUTS, RELU, Activation, Affine, Clip, FloatLayer
from fmnn_hdl.frozen.integer_network import MAX_WIDTH

CURVES: dict[str, Activation] = {"Relu": RELU, "Sigmoid": "sigmoid", "Tanh": "tanh"}
ACTIVATIONS = {*CURVES, "LeakyRelu", "PRelu", "Clip"}
ARITHMETIC = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}
RESCALING = {"BatchNormalization", "Scaler"}
QUANTIZING = {"QuantizeLinear", "DequantizeLinear"}
UNCHANGING = {"Identity", "Cast", "Dropout"}
RESHAPING = {"Flatten", "Reshape", "Squeeze", "Unsqueeze"}
LINEAR = {"Gemm", "MatMul", "Neg", "Concat", "Gather", "Slice", "Transpose", *RESHAPING}
CLASSIFYING = {"Softmax", "LogSoftmax", "ArgMax"}
LABELLING = {"ArrayFeatureExtractor", "ZipMap"}
KEEP_THE_WINNER = UNCHANGING | RESHAPING | QUANTIZING | CLASSIFYING | LABELLING
SUPPORTED = {*ACTIVATIONS, *ARITHMETIC, *RESCALING, *LINEAR, *KEEP_THE_WINNER, "Imputer"}
PROBE = 2.0**40  # so large that the weight which it shows is not rounded away beside an offset
MIXES_ROWS = "it must act along each row, and treat all rows alike"


class Tensor(NamedTuple):
    """A batch of rows, one after another in memory, each with the values of `affine`."""

    affine: Affine
    shape: tuple[int, ...]
    decided: bool = False  # past a softmax or an argmax, after which only the winner matters


class Operators:
    """Applies operators to tensors, and collects a hidden layer for each activation."""

    def __init__(self, opset: int, batch: int) -> None:
        self.opset, self.batch = opset, batch  # the operators' version, and the rows of a tensor
        self.hidden: dict[int, FloatLayer] = {}
        self.gaps: dict[int, float] = {}  # what an Imputer puts in place of each input
        # The step and the zero point with which the inputs themselves are dequantized.
        self.input_quantizer: tuple[float, float] | None = None
        # The values of each QuantizeLinear, and what they stand for.
        self.quantized: list[tuple[Affine, Affine]] = []

    def evaluator(self, node: Any) -> Callable[..., np.ndarray]:
        """The node's first output as a function of its operands, by ONNX's own definition."""
        # The evaluator's quantizers begin at 19, which only added number formats.
        opset = max(self.opset, 19) if node.op_type in QUANTIZING else self.opset
        names = [name and f"in{k}" for k, name in enumerate(node.input)]
        alone = helper.make_node(node.op_type, names, ["out"])
        alone.attribute.extend(node.attribute)
        ends = (
            [helper.make_empty_tensor_value_info(x) for x in xs if x] for xs in (names, ["out"])
        )
        graph = helper.make_graph([alone], "node", next(ends), next(ends))
        run: Any = ReferenceEvaluator(graph, opsets={"": opset}).run
        return lambda *operands: np.asarray(run(None, dict(zip(names, operands, strict=True)))[0])

    def apply(self, node: Any, operands: list[Any]) -> Tensor:
        """`operands` are tensors, constant arrays, and None for one that is left out."""
        operator = node.op_type
        options = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        x, *others = [each for each in operands if isinstance(each, Tensor)]
        if any(each.decided for each in (x, *others)):
            if operator not in KEEP_THE_WINNER:
                raise UserError("it follows a softmax or an argmax, which must come last")
            return x
        if operator == "ZipMap":
            return x._replace(decided=True)
        if (operator == "Mul" and others) or (
            operator == "Div" and isinstance(operands[1], Tensor)
        ):
            raise UserError("it may only multiply or divide the row by constants")
        if operator in ARITHMETIC:
            return self._linear(ARITHMETIC[operator], operands)
        if operator != "Concat" and (others or x is not operands[0] or options.get("transA")):
            raise UserError("the row must be its first operand and no other, not transposed")
        if operator in LINEAR:
            return self._linear(self.evaluator(node), operands)
        if operator == "ArrayFeatureExtractor":
            return self._linear(lambda rows, picked: rows[..., picked.ravel()], operands)
        if operator == "Imputer":
            return self._imputed(x, options)
        if operator in CLASSIFYING:
            return self._decided(operator, x, options)
        if operator == "Cast" and helper.tensor_dtype_to_np_dtype(options["to"]).kind in "iub":
            raise UserError("it turns the values into whole numbers")
        if operator in UNCHANGING:
            return x
        method = self._activation if operator in ACTIVATIONS else self._rescaled
        return x._replace(affine=method(operator, x, operands[1:], options))

    def _linear(self, function: Callable[..., np.ndarray], operands: list[Any]) -> Tensor:
        """Find the matrix of a linear `function` by giving it each of a row's values in turn."""
        tensors = {k: x for k, x in enumerate(operands) if isinstance(x, Tensor)}
        *starts, width = np.cumsum([x.affine.size for x in tensors.values()])
        floats = [isinstance(x, np.ndarray) and x.dtype.kind not in "iu" for x in operands]
        given = [x.astype(float) if wide else x for x, wide in zip(operands, floats, strict=True)]

        def result(rows: np.ndarray) -> np.ndarray:
            for (k, x), part in zip(tensors.items(), np.hsplit(rows, starts), strict=True):
                given[k] = part.reshape(x.shape)
            return function(*given)

        offset = self._row(blank := result(np.zeros((self.batch, width))))
        if not 1 <= len(offset) <= MAX_WIDTH:
            raise UserError(f"it must give 1 to {MAX_WIDTH} values a row")
        probes = (PROBE * np.eye(self.batch, width, k) for k in range(0, width, self.batch))
        matrix = np.vstack([(result(x) - blank).reshape(self.batch, -1) for x in probes]) / PROBE
        matrix, rows = matrix[:width], np.random.default_rng(0).random((self.batch, width))
        found = result(rows).reshape(self.batch, -1)
        if (abs(rows @ matrix + offset - found) > 1e-6 * (1 + abs(found))).any():
            raise UserError(MIXES_ROWS)
        first, *others = (x.affine for x in tensors.values())
        if not (others or offset.any()) and np.array_equal(matrix, np.eye(width)):
            return Tensor(first, blank.shape)
        parts = map(Affine.times, [first, *others], np.vsplit(matrix, starts))
        return Tensor(reduce(Affine.plus, parts, Affine({}, offset)), blank.shape)

    def _row(self, batch: np.ndarray) -> np.ndarray:
        """The values that every row of the batch has."""
        if batch.size % self.batch == 0:
            rows = batch.reshape(self.batch, -1)
            if np.array_equal(rows, rows[:1].repeat(self.batch, 0), equal_nan=True):
                return rows[0]
        raise UserError(MIXES_ROWS)

    def _spread(self, constant: Any, x: Tensor, axis: int = -1) -> np.ndarray:
        """A constant for each of a row's values. A vector lies along `axis`."""
        values = np.asarray(constant, np.float64)
        if values.ndim == 1:
            values = values.reshape(-1, *[1] * (len(x.shape) - 1 - axis % max(len(x.shape), 1)))
        return self._row(np.broadcast_to(values, x.shape))

    def _imputed(self, x: Tensor, options: dict[str, Any]) -> Tensor:
        """Note which input gives each filled value. The encoding then fills the gaps."""
        matrix = x.affine.matrices.get(INPUTS, np.zeros((1, 1)))
        if len(x.affine.matrices) > 1 or (np.count_nonzero(matrix, axis=0) != 1).any():
            raise UserError("it must fill in the model's inputs, not sums of them")
        if not math.isnan(options.get("replaced_value_float", 0)):
            raise UserError("it may only fill in NaN. Empty those cells, and fit it again")
        fills = self._spread(options["imputed_value_floats"], x) - x.affine.offset
        self.gaps |= {int(k): fills[j] / matrix[k, j] for k, j in np.argwhere(matrix)}
        return x

    def _decided(self, operator: str, x: Tensor, options: dict[str, Any]) -> Tensor:
        # Before version 13, a softmax took its axis and all later ones as one.
        flattens = operator != "ArgMax" and self.opset < 13
        axis = options.get("axis", 0 if operator == "ArgMax" else 1 if flattens else -1)
        compared = math.prod(x.shape[axis:]) if flattens else x.shape[axis]
        if math.prod(x.shape[:axis]) != self.batch or compared != x.affine.size:
            raise UserError("it must act along each row, on all of its values")
        return x._replace(decided=True)

    def _layer(self, sums: Affine, activation: Activation) -> Affine:
        number = len(self.hidden) + 1
        self.hidden[number] = FloatLayer(sums, activation)
        return Affine.of_layer(number, sums.size)

    def _activation(
        self, operator: str, x: Tensor, constants: list[Any], options: dict[str, Any]
    ) -> Affine:
        if operator in CURVES:
            return self._layer(x.affine, CURVES[operator])
        if operator == "Clip":  # the bounds were attributes before version 11
            given = zip(("min", "max"), constants, strict=False)
            bounds = options | {name: x.item() for name, x in given if x is not None}
            clip = Clip(bounds.get("min", -np.inf), bounds.get("max", np.inf))
            return self._layer(x.affine, clip)
        # A leaky ReLU is a mix of a ReLU and its own sum.
        slope = self._spread(constants[0] if constants else options.get("alpha", 0.01), x)
        return self._layer(x.affine, RELU).scaled(1 - slope).plus(x.affine.scaled(slope))

    def _rescaled(
        self, operator: str, x: Tensor, constants: list[Any], options: dict[str, Any]
    ) -> Affine:
        if operator == "Scaler":
            gain, centre = (self._spread(options[name], x) for name in ("scale", "offset"))
            return x.affine.scaled(gain, -centre * gain)
        axis = options.get("axis", 1)
        if operator == "BatchNormalization":
            if options.get("training_mode"):
                raise UserError("it is in training mode. Export the model in evaluation mode")
            gain, shift, mean, variance = (self._spread(each, x, axis) for each in constants)
            gain = gain / np.sqrt(variance + options.get("epsilon", 1e-5))
            return x.affine.scaled(gain, shift - mean * gain)
        kind = helper.tensor_dtype_to_np_dtype(options.get("output_dtype") or TensorProto.UINT8)
        point = constants[1] if constants[1:] and constants[1] is not None else np.zeros((), kind)
        if point.dtype.kind not in "iu" or options.get("block_size"):
            raise UserError("activations must be quantized to 8 or 16-bit integers, not in blocks")
        step, zero = self._spread(constants[0], x, axis), self._spread(point, x, axis)
        if operator == "DequantizeLinear":
            if list(x.affine.matrices) == [INPUTS] and np.ptp(step) == np.ptp(zero) == 0:
                self.input_quantizer = step[0], zero[0]
            return x.affine.scaled(step, -zero * step)
        # The clipping matters: quantizers drop a ReLU that it makes unnecessary.
        limits = np.iinfo(point.dtype)
        clip = Clip(limits.min - zero, limits.max - zero, rounds=True)
        steps = self._layer(x.affine.scaled(1 / step), clip)
        self.quantized.append((whole := steps.scaled(1, zero), steps.scaled(step)))
        return whole
