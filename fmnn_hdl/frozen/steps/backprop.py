"""Gradient back-propagation through layers of sigmoid neurons."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.special import expit, softmax

MOMENTUM, MEMORY = 0.9, 0.99  # Adam's two decay rates


class SigmoidNetwork:
    """Hidden neurons `1 / (1 + exp(-steepness * sum))`, under outputs that are plain sums.

    A classifier's loss is the cross-entropy, and a regression's is half the squared error.

    Parameters
    ----------
    shape
        Inputs, hidden layers, outputs.
    skip
        For each layer, whether it reads the inputs and all earlier layers.

    Attributes
    ----------
    parameters
        Every weight and bias in one vector, which `layers` unpacks.
    """

    steepness = 1.0

    def __init__(self, shape: Sequence[int], *, classifies: bool, skip: Sequence[bool]) -> None:
        self.classifies = classifies
        starts = np.cumsum([0, *shape]).tolist()
        self.neurons = [slice(*ends) for ends in pairwise(starts[1:])]
        self.sources = [
            slice(0 if skips else starts[number], starts[number + 1])
            for number, skips in enumerate(skip)
        ]
        self._shapes = [
            (size, sources.stop - sources.start + 1)
            for size, sources in zip(shape[1:], self.sources, strict=True)
        ]
        ends = np.cumsum([0] + [rows * columns for rows, columns in self._shapes]).tolist()
        self._spans = [slice(*span) for span in pairwise(ends)]
        self.parameters = np.zeros(ends[-1], np.float32)

    def layers(self, vector: np.ndarray) -> list[np.ndarray]:
        """Views of `vector`: for each layer, a row for each neuron, with the bias last."""
        return [
            vector[s].reshape(shape) for s, shape in zip(self._spans, self._shapes, strict=True)
        ]

    def signals(self, parameters: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """The inputs, every hidden neuron and the outputs, as [signals, rows]."""
        signals = np.empty((self.neurons[-1].stop, len(inputs)), parameters.dtype)
        signals[: inputs.shape[1]] = inputs.T
        layers = zip(self.layers(parameters), self.sources, self.neurons, strict=True)
        for layer, sources, neurons in layers:
            sums = layer[:, :-1] @ signals[sources] + layer[:, -1:]
            hidden = neurons is not self.neurons[-1]
            signals[neurons] = 0.5 + 0.5 * np.tanh(sums * (self.steepness / 2)) if hidden else sums
        return signals

    def answers(self, outputs: np.ndarray) -> np.ndarray:
        """Class probabilities (of class 1, for a lone output) or values, as [rows, outputs]."""
        if not self.classifies:
            return outputs.T
        return expit(outputs.T) if len(outputs) == 1 else softmax(outputs.T, axis=1)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return self.answers(self.signals(self.parameters, inputs)[self.neurons[-1]])

    def gradient(
        self, parameters: np.ndarray, inputs: np.ndarray, targets: np.ndarray, offset: float
    ) -> np.ndarray:
        """The slope of the mean loss. A derivative `offset` keeps saturated neurons learning."""
        signals = self.signals(parameters, inputs)
        errors, gradient = np.zeros_like(signals), np.empty_like(parameters)
        outputs = self.neurons[-1]
        errors[outputs] = (self.answers(signals[outputs]) - targets).T / len(inputs)
        parts = self.layers(parameters), self.layers(gradient), self.sources, self.neurons
        for layer, slopes, sources, neurons in reversed(list(zip(*parts, strict=True))):
            error, fired = errors[neurons], signals[neurons]
            if neurons is not outputs:
                error *= self.steepness * (fired * (1 - fired) + offset)
            slopes[:, :-1], slopes[:, -1] = error @ signals[sources].T, error.sum(1)
            if neurons is not self.neurons[0]:
                errors[sources] += layer[:, :-1].T @ error
        return gradient


class Adam:
    """Gradient descent with momentum, and a step for each weight that suits its gradient's size."""

    def __init__(self, parameters: np.ndarray) -> None:
        self.parameters, self.steps = parameters, 0
        self.mean, self.power = np.zeros_like(parameters), np.zeros_like(parameters)

    def step(self, gradient: np.ndarray, rate: float) -> None:
        self.steps += 1
        self.mean += (1 - MOMENTUM) * (gradient - self.mean)
        self.power += (1 - MEMORY) * (gradient * gradient - self.power)
        unbiased = (1 - MEMORY**self.steps) ** 0.5 / (1 - MOMENTUM**self.steps)
        self.parameters -= rate * unbiased * self.mean / (np.sqrt(self.power) + 1e-8)
