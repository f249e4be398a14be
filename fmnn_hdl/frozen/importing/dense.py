"""A dense float network that was trained elsewhere."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

INPUTS = 0  # the layer number of the input columns

Numbers = np.ndarray | float


class Clip(NamedTuple):
    """An activation that holds each sum between two bounds, after rounding it if `rounds`."""

    low: Numbers = -np.inf
    high: Numbers = np.inf
    rounds: bool = False


Activation = Clip | Literal["sigmoid", "tanh"]
RELU = Clip(low=0.0)


def activate(activation: Activation, sums: np.ndarray) -> np.ndarray:
    if isinstance(activation, Clip):
        return np.clip(np.rint(sums) if activation.rounds else sums, *activation[:2])
    return np.tanh(sums) if activation == "tanh" else 0.5 + 0.5 * np.tanh(sums / 2)


class Affine(NamedTuple):
    """`offset`, plus the values of some layers, each times its matrix."""

    matrices: dict[int, np.ndarray]  # by layer number
    offset: np.ndarray

    @classmethod
    def of_layer(cls, number: int, size: int) -> "Affine":
        """That layer's values, unchanged."""
        return cls({number: np.eye(size)}, np.zeros(size))

    @property
    def size(self) -> int:
        return len(self.offset)

    def __call__(self, values: Mapping[int, np.ndarray]) -> np.ndarray:
        start = np.broadcast_to(self.offset, (len(values[INPUTS]), self.size))
        return sum((values[number] @ matrix for number, matrix in self.matrices.items()), start)

    def times(self, matrix: np.ndarray) -> "Affine":
        return Affine({k: own @ matrix for k, own in self.matrices.items()}, self.offset @ matrix)

    def scaled(self, gain: Numbers, shift: Numbers = 0.0) -> "Affine":
        matrices = {k: own * gain for k, own in self.matrices.items()}
        return Affine(matrices, self.offset * gain + shift)

    def plus(self, other: "Affine") -> "Affine":
        sums = {k: own + self.matrices.get(k, 0) for k, own in other.matrices.items()}
        return Affine(self.matrices | sums, self.offset + other.offset)

    def substituting(self, number: int, values: "Affine") -> "Affine":
        """This map, reading `values` in place of that layer."""
        if number not in self.matrices:
            return self
        others = {k: own for k, own in self.matrices.items() if k != number}
        return Affine(others, self.offset).plus(values.times(self.matrices[number]))


class FloatLayer(NamedTuple):
    sums: Affine
    activation: Activation


class DenseModel(NamedTuple):
    """Layers of neurons, each of which may read the inputs and any earlier layer."""

    n_inputs: int
    hidden: dict[int, FloatLayer]  # by their numbers, which rise
    output: Affine
    classifies: bool | None = None  # if the model says which it is
    labels: tuple[str, ...] = ()  # the names of its classes, if it knows them
    columns: tuple[str, ...] = ()  # and those of its inputs
    gaps: Numbers = np.nan  # what it puts in place of each missing input, where it says
    # If its file takes whole numbers: the gain and the shift that give these inputs from them.
    quantized: tuple[Numbers, Numbers] | None = None

    @property
    def n_outputs(self) -> int:
        return self.output.size

    def sums(self, rows: np.ndarray) -> list[np.ndarray]:
        """Each layer's sums, before its activation; the last are the outputs."""
        values, sums = {INPUTS: rows}, []
        for number, layer in self.hidden.items():
            sums.append(layer.sums(values))
            values[number] = activate(layer.activation, sums[-1])
        return [*sums, self.output(values)]

    def outputs(self, rows: np.ndarray) -> np.ndarray:
        return self.sums(rows)[-1]

    def substituting(self, number: int, values: Affine) -> "DenseModel":
        """The model with `values` in place of a hidden layer, or of the inputs."""
        hidden = {
            k: layer._replace(sums=layer.sums.substituting(number, values))
            for k, layer in self.hidden.items()
            if k != number
        }
        return self._replace(hidden=hidden, output=self.output.substituting(number, values))

    def without_activation(self, number: int) -> "DenseModel":
        """The model with that layer's sums passed straight on, which makes one layer fewer."""
        return self.substituting(number, self.hidden[number].sums)

    def with_scaled_inputs(self, gain: Numbers, shift: Numbers) -> "DenseModel":
        inputs = Affine.of_layer(INPUTS, self.n_inputs).scaled(gain, shift)
        return self.substituting(INPUTS, inputs)._replace(gaps=(self.gaps - shift) / gain)

    def with_scaled_outputs(self, gain: Numbers, shift: Numbers) -> "DenseModel":
        return self._replace(output=self.output.scaled(gain, shift))
