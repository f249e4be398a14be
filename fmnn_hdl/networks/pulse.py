"""A saved pulse network."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, ClassVar, Self

import msgspec
import numpy as np
from msgspec.structs import replace

from fmnn_hdl.data.encoding import Encoding, TableEncoding
from fmnn_hdl.data.encoding.features import Feature
from fmnn_hdl.data.encoding.scaling import FULL_SCALE, Scale
from fmnn_hdl.errors import UserError
from fmnn_hdl.model.examples import Examples
from fmnn_hdl.model.modes import Modes
from fmnn_hdl.networks import readout
from fmnn_hdl.networks.network import SavedNetwork
from fmnn_hdl.spec import NetworkSpec

if TYPE_CHECKING:
    from fmnn_hdl.gateware import PulseCore


def outputs_for(encoding: Encoding) -> int:
    """The outputs of a pulse network: one for each class or target, but one for two classes."""
    classes = len(encoding.labels)
    return len(encoding.target_names) if not classes else 1 if classes == 2 else classes


class PulseNetwork(SavedNetwork, tag="pulse", frozen=True, kw_only=True):
    """A network of pulse synapses and voting neurons, which can go on learning on the chip.

    Attributes
    ----------
    trained
        False while the weights are still random.
    spec
        Its structure and arithmetic.
    layers
        The weight counters by layer, neuron and input, with each neuron's bias last.
    examples
        What is replayed when it adapts.
    """

    trained: bool = True
    spec: NetworkSpec
    layers: list[list[list[int]]] = msgspec.field(name="weights")
    examples: Examples | None = None

    _MOST_SHARPNESS: ClassVar[float] = 1.5  # outputs saturate, so rates are seldom too cautious

    def __post_init__(self) -> None:
        spec, encoding = self.spec, self.encoding
        self._require_encoding(spec.inputs, spec.classifies)
        if spec.outputs not in (outputs_for(encoding), len(encoding.labels)):
            raise UserError(f"{spec.outputs} outputs do not suit the labels or targets")
        if spec.bipolar != encoding.bipolar:
            raise UserError("the spec and the encoding disagree on whether inputs are bipolar")
        wanted = [[fan_in] * neurons for fan_in, neurons in spec.layers]
        if [list(map(len, layer)) for layer in self.layers] != wanted:
            raise UserError("the weights must be one list a neuron: its inputs, then its bias")
        spec.checked_weights(chain.from_iterable(chain.from_iterable(self.layers)))
        if self.examples:
            self.examples.check(spec)

    @classmethod
    def of(
        cls,
        spec: NetworkSpec,
        weights: np.ndarray,
        encoding: Encoding | None = None,
        *,
        trained: bool = True,
    ) -> Self:
        """From flat weights. With no encoding, the columns are x0, x1, ... and y or y0, y1, ..."""
        ends = np.cumsum([fan_in * neurons for fan_in, neurons in spec.layers])[:-1]
        layers = [
            part.reshape(-1, fan_in).tolist()
            for part, (fan_in, _) in zip(np.split(weights, ends), spec.layers, strict=True)
        ]
        encoding = encoding or _plain_encoding(spec)
        return cls(spec=spec, encoding=encoding, layers=layers, trained=trained)

    def with_weights(self, weights: np.ndarray) -> Self:
        """This network, trained, with other flat weights."""
        layers = self.of(self.spec, weights, self.encoding).layers
        return replace(self, layers=layers, trained=True, score="")

    @property
    def class_modes(self) -> Modes:
        blank = not (self.trained or self.modes)
        return self.with_blank_modes().class_modes if blank else super().class_modes

    @property
    def example_memory(self) -> Examples:
        """`examples`, or an empty memory if the file has none."""
        return self.examples or Examples.empty(self.spec, trained=self.trained)

    def region_words(self, region: int) -> list[int]:
        examples = partial(self.example_memory.state, self.spec)
        return (self.weights.tolist, self.class_modes.state, examples)[region]()

    def with_normal(self, normal: int | None) -> Self:
        """A detector must answer its class whatever the row, since that chooses the modes."""
        network, spec = super().with_normal(normal), self.spec
        if normal is None:
            return network
        biases = (1 if n + spec.first_class == normal else -1 for n in range(spec.outputs))
        outputs = [[0] * spec.shape[-2] + [sign * spec.unit_weight // 2] for sign in biases]
        return replace(network, layers=[*self.layers[:-1], outputs])

    def remembering(
        self, samples: np.ndarray, class_weights: np.ndarray | None = None, *, rows: bool = False
    ) -> Self:
        """This network with examples of its training samples: means of them, or else their `rows`.

        Each class gets the share of the slots that it had of the training. A class with no rows
        keeps the examples that it has.
        """
        spec, old = self.spec, self.example_memory
        classes = samples[:, -1] * spec.classifies
        shares = np.bincount(classes, minlength=old.layout(spec).classes)
        shares = shares if class_weights is None else shares * class_weights
        examples = Examples.empty(spec, shares, trained=True)
        examples = examples.filled(spec, samples, averaged=not rows)
        earlier = old.samples(spec)
        earlier = earlier[~np.isin(earlier[:, -1] * spec.classifies, classes)]
        examples = examples.filled(spec, earlier, averaged=not (rows or old.averaged))
        return replace(self, examples=replace(examples.repeated(), averaged=not rows))

    def without_rows(self, since: "PulseNetwork", taught: np.ndarray | None = None) -> Self:
        """This network, changed so that no row that it learned after `since` can be read back.

        Give those samples as `taught`, if they are at hand, to get more and better examples.
        """
        taught = np.empty((0, self.spec.columns), np.uint8) if taught is None else taught
        earlier = since.example_memory
        examples = self.examples and self.examples.without_rows(self.spec, earlier, taught)
        return replace(self, examples=examples, modes=self.modes and self.modes.without_rows())

    def _confidences(self, words: np.ndarray) -> np.ndarray:
        return readout.confidences(self.spec, words)

    def _evidence(self, inputs: np.ndarray, words: np.ndarray) -> np.ndarray:
        return np.log(readout.class_shares(self.spec, words))

    @property
    def weights(self) -> np.ndarray:
        """The counters in one row, as engines and cores take them."""
        return np.concatenate([np.array(layer, np.int16).ravel() for layer in self.layers])

    @property
    def learner(self) -> Self:
        return self

    @property
    def shape(self) -> tuple[int, ...]:
        return self.spec.shape

    @property
    def synapses(self) -> int:
        return self.spec.synapses

    @property
    def answers_per_row(self) -> int:
        return self.spec.outputs

    @property
    def answer_range(self) -> range:
        return range(self.spec.predict_ticks + 1)

    @property
    def top_answer(self) -> int:
        return self.spec.predict_ticks

    def weight_matrices(self) -> list[np.ndarray]:
        return [np.array(layer) / self.spec.unit_weight for layer in self.layers]

    def answers(self, inputs: np.ndarray) -> np.ndarray:
        from fmnn_hdl.model.network import Model

        model = Model(self.spec)
        model.weights = self.weights
        return model.predict(inputs)

    def meaning(self, words: np.ndarray) -> np.ndarray:
        if self.spec.classifies:
            return readout.classes(self.spec, words)
        return self.encoding.from_levels(readout.levels(self.spec, words))

    def describe_answers(self) -> Iterator[str]:
        ticks = self.spec.predict_ticks
        yield f"PREDICT answers one word for each output: its pulses in {ticks} ticks."
        if not self.spec.classifies:
            yield f"A target is taught as the byte round(answer * 256 / {ticks})."
        elif self.spec.outputs == 1:
            yield f"The class is 1 if that is above {ticks // 2}."
        else:
            yield "The class is the first largest."

    def row_core(self, *, lanes: int | None = None, learns: bool = True) -> "PulseCore":
        from fmnn_hdl.gateware import PulseCore

        return PulseCore(self.spec, weights=self.weights, lanes=lanes, learns=learns)

    def arrangement(self, lanes: int | None) -> str:
        return f"folded onto {lanes} lane{'s' * (lanes > 1)}" if lanes else "parallel"

    def most_clocks(self, lanes: int | None) -> int:
        from fmnn_hdl.gateware.folded import clocks_per_tick

        spec = self.spec
        ticks = spec.settle_ticks + max(spec.predict_ticks, spec.learn_ticks)
        return 2 * ticks * (clocks_per_tick(spec, lanes) if lanes else 1)

    def _fixed_contents(self) -> object:
        return (*self.spec.signature, self.layers)


def _plain_encoding(spec: NetworkSpec) -> Encoding:
    """Inputs are rates, from -1 or 0 to 1; so are regression targets, from 0 to 1."""
    features = tuple(Feature(f"x{n}", (Scale(0.0, FULL_SCALE),)) for n in range(spec.inputs))
    if spec.classifies:
        labels = tuple(map(str, range(max(spec.outputs, 2))))
        return TableEncoding(features, ("y",), labels, bipolar=spec.bipolar)
    names = ("y",) if spec.outputs == 1 else tuple(f"y{n}" for n in range(spec.outputs))
    return TableEncoding(features, names, ranges=((0.0, 1.0),) * spec.outputs, bipolar=spec.bipolar)
