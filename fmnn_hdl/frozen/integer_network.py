"""A network of small whole numbers: what a frozen circuit computes, and what its file stores."""

from typing import Any, ClassVar

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from fmnn_hdl.errors import UserError
from fmnn_hdl.spec import check_range

MAX_WIDTH = 4096
MAX_LAYERS = 8
MAX_WEIGHT = 2**15 - 1
MAX_BIAS = 2**31 - 1
MAX_SHIFT = 31
BYTE_BITS = 8
ANSWER_BITS = 16
LUT_INPUTS, MAX_LUT_INPUTS = 4, 6

Range = tuple[int, int]  # least and greatest value, both included


class _Layer(msgspec.Struct, frozen=True, tag_field="kind", forbid_unknown_fields=True):
    pass


class IntegerLayer(_Layer, tag="weights", frozen=True, kw_only=True):
    """Neurons that each compute `(bias + sum of weight * source) >> shift`.

    Attributes
    ----------
    weights
        A row for each neuron, with a weight for each source.
    biases
        One for each neuron.
    shift
        How many low bits of the sum are dropped.
    bits
        A hidden layer clips its results to 0 .. 2**bits - 1. One bit with no shift makes step
        neurons, which fire when the sum is above 0; more bits make a ReLU. None in the last layer.
    skip
        The sources are the inputs and then every earlier layer, not just the layer before.
    """

    weights: tuple[tuple[int, ...], ...]
    biases: tuple[int, ...]
    shift: int = 0
    bits: int | None = None
    skip: bool = False

    def __post_init__(self) -> None:
        check_range("the number of neurons in a layer", len(self.weights), 1, MAX_WIDTH)
        if len(self.biases) != len(self.weights):
            raise UserError(
                f"a layer with {len(self.weights)} rows of weights needs as many biases, "
                f"not {len(self.biases)}"
            )
        for row, bias in zip(self.weights, self.biases, strict=True):
            check_range("a weight", max(row, key=abs, default=0), -MAX_WEIGHT, MAX_WEIGHT)
            check_range("a bias", bias, -MAX_BIAS, MAX_BIAS)
        check_range("a layer's shift", self.shift, 0, MAX_SHIFT)
        if self.bits is not None:
            check_range("a layer's bits", self.bits, 1, BYTE_BITS)

    def __len__(self) -> int:
        return len(self.biases)

    @classmethod
    def of(cls, weights: ArrayLike, biases: ArrayLike, **options: Any) -> "IntegerLayer":
        """A layer from arrays of whole numbers."""
        rows = tuple(map(tuple, np.asarray(weights, np.int64).tolist()))
        return cls(weights=rows, biases=tuple(np.asarray(biases, np.int64).tolist()), **options)


class LutLayer(_Layer, tag="luts", frozen=True, kw_only=True):
    """Neurons that each look a few bits up in a truth table, and so are one LUT.

    Attributes
    ----------
    sources
        For each neuron, the bits that it reads. The bits of the inputs and then of all earlier
        neurons are numbered in one row, each signal's lowest first.
    tables
        For each neuron, a number whose bit `k` is the result if its sources, the first lowest,
        spell `k`.
    """

    sources: tuple[tuple[int, ...], ...]
    tables: tuple[int, ...]

    bits: ClassVar[int] = 1
    skip: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_range("the number of neurons in a layer", len(self.sources), 1, MAX_WIDTH)
        if len(self.tables) != len(self.sources):
            raise UserError(f"{len(self.sources)} rows of sources need as many truth tables")
        for row, table in zip(self.sources, self.tables, strict=True):
            check_range("the number of a LUT's sources", len(row), 2, MAX_LUT_INPUTS)
            check_range("a truth table", table, 0, 2**2 ** len(row) - 1)

    def __len__(self) -> int:
        return len(self.tables)


Layer = IntegerLayer | LutLayer


class IntegerNetwork(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Layers between signed input bytes and a class number or 16-bit answers.

    Attributes
    ----------
    input_bits
        For each column, how many top bits of its byte the network reads, as a signed number.
    layers
        The hidden layers, then the output layer, which has weights.
    classifies
        If so, the answer is the number of the greatest output (the first of equals); a lone
        output answers 1 when it is above 0, and else 0. If not, each output is an answer.
    level_scale
        For regression: an answer times this is the target's level, out of 256.
    """

    input_bits: tuple[int, ...]
    layers: tuple[Layer, ...]
    classifies: bool
    level_scale: float = 1.0

    def __post_init__(self) -> None:
        check_range("the number of inputs", self.n_inputs, 1, MAX_WIDTH)
        check_range("the number of layers", len(self.layers), 1, MAX_LAYERS)
        check_range("level_scale", self.level_scale, 1e-9, 1e9)
        for bits in self.input_bits:
            check_range("each of input_bits", bits, 1, BYTE_BITS)
        for number, (layer, sources) in enumerate(zip(self.layers, self.sources, strict=True), 1):
            if (layer.bits is None) != (number == len(self.layers)):
                raise UserError(f"layer {number}: every layer but the last must give its bits")
            if isinstance(layer, LutLayer):
                if any(len(row) != self.lut_inputs for row in layer.sources):
                    raise UserError(f"layer {number}: each LUT needs {self.lut_inputs} sources")
                last_bit = sum(self.signal_bits[: sources.stop]) - 1
                for end in (min, max):
                    check_range("a LUT's source", end(map(end, layer.sources)), 0, last_bit)
            elif any(len(row) != len(sources) for row in layer.weights):
                raise UserError(f"layer {number}: each row needs {len(sources)} weights")
        if not self.classifies:
            limit = 1 << ANSWER_BITS - 1 + self.output_layer.shift
            if any(low < -limit or high >= limit for low, high in self.sum_ranges[-1]):
                raise UserError(
                    f"an answer could overflow {ANSWER_BITS} bits; raise the last layer's shift"
                )

    @property
    def n_inputs(self) -> int:
        return len(self.input_bits)

    @property
    def weighted_layers(self) -> list[IntegerLayer]:
        return [layer for layer in self.layers if isinstance(layer, IntegerLayer)]

    @property
    def output_layer(self) -> IntegerLayer:
        return self.weighted_layers[-1]

    @property
    def luts(self) -> list[tuple[tuple[int, ...], int]]:
        """The sources and the truth table of every neuron that is a LUT."""
        layers = (layer for layer in self.layers if isinstance(layer, LutLayer))
        return [lut for each in layers for lut in zip(each.sources, each.tables, strict=True)]

    @property
    def lut_inputs(self) -> int:
        """How many bits each LUT reads; 0 if there are none."""
        return next((len(x.sources[0]) for x in self.layers if isinstance(x, LutLayer)), 0)

    @property
    def votes(self) -> int:
        """If each output only counts the same number of LUTs, that number, and otherwise 0."""
        if self.shape[2:] and isinstance(self.layers[-2], LutLayer) and not self.output_layer.skip:
            weights = np.array(self.output_layer.weights)
            if np.isin(weights, (0, 1)).all() and np.ptp(weights.sum(1)) == 0:
                return int(weights[0].sum())
        return 0

    @property
    def n_outputs(self) -> int:
        """Neurons in the last layer."""
        return len(self.layers[-1])

    @property
    def n_answers(self) -> int:
        """Words that a core answers for each row."""
        return 1 if self.classifies else self.n_outputs

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.n_inputs, *map(len, self.layers))

    @property
    def synapses(self) -> int:
        """Weights that are not zero, and the sources of LUTs."""
        rows = (row for layer in self.weighted_layers for row in layer.weights)
        return sum(len(row) - row.count(0) for row in rows) + self.lut_inputs * len(self.luts)

    @property
    def weight_bits(self) -> int:
        """Bits of the largest weight, with its sign."""
        rows = (row for layer in self.weighted_layers for row in layer.weights)
        return max(abs(weight) for row in rows for weight in row).bit_length() + 1

    @property
    def sources(self) -> list[range]:
        """What each layer reads, with the inputs and then all neurons numbered in one row."""
        starts = np.cumsum([0, *self.shape]).tolist()
        return [
            range(0 if layer.skip else starts[number], starts[number + 1])
            for number, layer in enumerate(self.layers)
        ]

    @property
    def signal_bits(self) -> list[int]:
        """The widths of the inputs and the hidden neurons, numbered as in `sources`."""
        return [(high - low).bit_length() for low, high in self.signal_ranges]

    @property
    def bit_places(self) -> NDArray[np.int64]:
        """For each bit that a LUT may read, its signal and its place there: [bits, 2]."""
        widths = enumerate(self.signal_bits)
        return np.array([(signal, place) for signal, bits in widths for place in range(bits)])

    @property
    def signal_ranges(self) -> list[Range]:
        """Bounds on the inputs and the hidden neurons, numbered as in `sources`."""
        ranges = [(-(1 << bits - 1), (1 << bits - 1) - 1) for bits in self.input_bits]
        for layer in self.layers:
            if layer.bits is not None:
                ranges += [(0, (1 << layer.bits) - 1)] * len(layer)
        return ranges

    @property
    def sum_ranges(self) -> list[list[Range]]:
        """Bounds on every sum of every layer that has weights, before the shift."""
        signals, found = np.array(self.signal_ranges), []
        for layer, sources in zip(self.layers, self.sources, strict=True):
            if isinstance(layer, IntegerLayer):
                ends = np.array(layer.weights)[:, :, None] * signals[sources]
                lows, highs = ends.min(2).sum(1) + layer.biases, ends.max(2).sum(1) + layer.biases
                found.append(list(zip(lows.tolist(), highs.tolist(), strict=True)))
        return found

    def levels(self, answers: ArrayLike) -> NDArray[np.float64]:
        """Regression answers as target levels out of 256."""
        return np.asarray(answers, np.float64) * self.level_scale
