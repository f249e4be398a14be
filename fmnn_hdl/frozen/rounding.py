"""Fitting a layer of integer weights to given sums, by least squares."""

import numpy as np
from msgspec.structs import replace

from fmnn_hdl.frozen.integer_network import ANSWER_BITS, IntegerLayer, IntegerNetwork

DAMPING = 1e-4


class LinearFit:
    """Least-squares weights from `sources` to `wanted` sums, each with a row for each example.

    Attributes
    ----------
    weights
        As [neurons, sources].
    """

    def __init__(self, sources: np.ndarray, wanted: np.ndarray) -> None:
        self._source_means, self._wanted_means = sources.mean(0), wanted.mean(0)
        centred = sources - self._source_means
        covariance = centred.T @ centred / len(sources)
        damping = DAMPING * np.diag(covariance) + 1e-6
        self._inverse = np.linalg.inv(covariance + np.diag(damping))
        self.weights = (wanted - self._wanted_means).T @ centred / len(sources) @ self._inverse

    def rounded(self, scales: np.ndarray | float, limit: int) -> tuple[np.ndarray, np.ndarray]:
        """Whole weights within `limit`, and real biases, for each neuron's sum times its scale.

        Sources are rounded one after another, and those that remain make up for each error.
        """
        weights = self.weights * np.reshape(scales, (-1, 1))
        for source, row in enumerate(np.linalg.cholesky(self._inverse).T):
            error = weights[:, source] - np.rint(weights[:, source]).clip(-limit, limit)
            weights[:, source:] -= np.outer(error, row[source:] / row[source])
        weights = np.rint(weights)
        return weights, self._wanted_means * scales - weights @ self._source_means

    def output_layer(self, bits: int, *, skip: bool = False) -> tuple[IntegerLayer, float]:
        """An output layer with weights of `bits`, and what one count of its sums stands for."""
        limit = (1 << bits - 1) - 1
        # Sums that hardly vary must not be scaled until their biases overflow.
        unit = max(
            np.abs(self.weights).max() / limit, np.abs(self._wanted_means).max() / 2**28, 1e-6
        )
        weights, biases = self.rounded(1 / unit, limit)
        return IntegerLayer.of(weights, np.rint(biases), skip=skip), float(unit)


def regression(
    network: IntegerNetwork, unit: float, centre: np.ndarray | float = 0.0
) -> IntegerNetwork:
    """Turn a network into a regression, whose target levels are `centre + unit * output`.

    It drops as few low bits as keep every input from overflowing an answer.
    """
    *hidden, last = network.weighted_layers
    biases = np.rint(np.add(last.biases, centre / unit))
    last = IntegerLayer.of(last.weights, biases, skip=last.skip)
    ranges = replace(network, layers=(*hidden, last)).sum_ranges[-1]
    shift = max(0, max(max(~low, high) for low, high in ranges).bit_length() + 1 - ANSWER_BITS)
    layers = (*hidden, replace(last, shift=shift))
    return replace(network, layers=layers, classifies=False, level_scale=unit * 2**shift)
