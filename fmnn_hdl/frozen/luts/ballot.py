"""A network of LUTs while it learns: hidden layers, and as many votes for each class."""

from typing import NamedTuple

import numpy as np

from fmnn_hdl.frozen.integer_network import BYTE_BITS, IntegerLayer, IntegerNetwork, Layer, LutLayer
from fmnn_hdl.frozen.luts import kernel
from fmnn_hdl.frozen.luts.features import Feature, step_layer

HIDDEN_LAYERS = 2
SPARE_LUTS = 4  # a hidden layer has this many more LUTs than there are votes; unread ones are free
MARGIN = 3.0  # over the root of the votes: the most log odds that a vote is worth
EASY_SHARE = 0.1  # of a batch, is drawn without regard to doubt
SWEEPS = 2  # over all LUTs, on each batch


class Rows(NamedTuple):
    """Rows as the values of the features, [features, rows], with their classes."""

    features: np.ndarray
    classes: np.ndarray

    @classmethod
    def of(cls, features: list[Feature], inputs: np.ndarray, classes: np.ndarray) -> "Rows":
        columns = np.ascontiguousarray(inputs.T)
        values = np.empty((len(features), len(inputs)), np.uint8)
        for row, feature in zip(values, features, strict=True):
            row[:] = feature.of(columns) * np.uint8(255)
        return cls(values, classes.astype(np.int32))


class Ballot:
    """LUTs over `features`. With two classes, only the second gets votes, and needs over half."""

    def __init__(self, features: list[Feature], n_classes: int, lut_inputs: int) -> None:
        self.features, self.n_classes, self.votes, self.worth = features, n_classes, 0, 1.0
        self._voted = np.arange(n_classes == 2, n_classes)
        self._layers = none = np.zeros(0, np.int64)
        self.luts = kernel.Luts(none.reshape(0, lut_inputs), none.astype(np.uint64), none, none)

    def grow(self, votes: int, rng: np.random.Generator) -> None:
        """Add LUTs that are always 0, up to `votes` for each class."""
        first, old = len(self.features), self.luts
        added = np.tile(self._voted, votes - self.votes)
        hidden = np.repeat(np.arange(HIDDEN_LAYERS), len(added) + SPARE_LUTS * (not self.votes))
        layers = np.concatenate([self._layers, hidden, np.full(len(added), HIDDEN_LAYERS)])
        classes = np.concatenate([old.classes, np.full(len(hidden), -1), added])
        cells = np.array([feature.cells for feature in self.features])
        shape = len(hidden) + len(added), old.sources.shape[1]
        sources = np.vstack([old.sources, rng.choice(np.flatnonzero(cells == cells.min()), shape)])
        tables = np.append(old.tables, np.zeros(shape[0], np.uint64))
        order = np.lexsort([classes, layers])
        renumbered = np.append(np.arange(first), first + np.argsort(order))
        self.votes, self._layers = votes, layers[order]
        reach = first + np.searchsorted(self._layers, self._layers)
        self.luts = kernel.Luts(renumbered[sources[order]], tables[order], classes[order], reach)

    def scores(self, rows: Rows) -> np.ndarray:
        """The votes as [classes, rows], each less a fraction by which the first of equals wins."""
        counts = kernel.count_votes(self.luts, rows.features, self.n_classes)
        counts[0] += self.votes // 2 * (self.n_classes == 2)
        scores = counts - np.linspace(0, 0.5, self.n_classes, dtype=np.float32)[:, None]
        return scores - scores.max(0)

    def mistakes(self, rows: Rows) -> np.ndarray:
        return self.scores(rows).argmax(0) != rows.classes

    def learn(self, rows: Rows, size: int, price: float, rng: np.random.Generator) -> None:
        """Improve every LUT on about `size` rows, drawn by how much the votes doubt or miss them.

        `price` is the cross-entropy that a feature or a hidden LUT must save for each cell.
        """
        scores = self.scores(rows)
        self._fit_worth(scores[:, :size], rows.classes[:size])
        odds = np.exp(np.float32(self.worth) * scores)
        shares = odds / odds.sum(0)
        doubt = 3 - 2 * shares[rows.classes, np.arange(len(rows.classes))] - (shares**2).sum(0)
        chances = doubt + EASY_SHARE * doubt.mean() + 1e-6
        for _ in range(2):  # again, for the rows that were cut to 1
            chances = np.minimum(1, chances * size / chances.sum())
        drawn = np.flatnonzero(rng.random(len(chances)) < chances)
        signals, by_row = kernel.signals_of(self.luts, rows.features, drawn)
        odds, classes = odds.take(drawn, axis=1).clip(1e-20), rows.classes[drawn]
        weights = (1 / (chances[drawn] * len(chances))).astype(np.float32)
        softmax, dither = (odds, odds.sum(0), self.worth), rng.random(2 * len(drawn), np.float32)
        batch = kernel.Batch(signals, by_row, classes, weights, *softmax, dither)
        cells = np.array([feature.cells for feature in self.features] + [1] * len(self._layers))
        order = np.concatenate([rng.permutation(len(self._layers)) for _ in range(SWEEPS)])
        kernel.sweep(self.luts, batch, order, price * cells, size // 6)

    def _fit_worth(self, scores: np.ndarray, classes: np.ndarray) -> None:
        """Take the likeliest worth near the last. A limit keeps the margins wide."""
        worths = np.minimum(self.worth * np.array([0.75, 1, 1.33]), MARGIN / self.votes**0.5)
        right = scores[classes, np.arange(len(classes))].mean()
        losses = [np.log(np.exp(np.float32(x) * scores).sum(0)).mean() - x * right for x in worths]
        self.worth = float(worths.clip(0.5 / self.votes**0.5, 2)[np.argmin(losses)])

    def network(self, n_inputs: int) -> IntegerNetwork:
        """The LUTs and the features that the votes need."""
        first, used = len(self.features), np.flatnonzero(kernel.users(self.luts))
        features = {k: self.features[k] for k in used[used < first]}
        steps = {k: feature for k, feature in features.items() if feature.cells}
        bits, luts = max(x.bits for x in features.values()), used[used >= first] - first
        numbers = np.zeros(first + len(self._layers), int)
        for k, feature in features.items():
            numbers[k] = (feature.column + 1) * bits - BYTE_BITS + feature.place
        neurons = [*steps, *first + luts]
        numbers[neurons] = n_inputs * bits + np.arange(len(neurons))
        layers: list[Layer] = [step_layer([*steps.values()], n_inputs, bits)] if steps else []
        for layer in np.unique(self._layers[luts]):
            own = luts[self._layers[luts] == layer]
            sources = tuple(map(tuple, numbers[self.luts.sources[own]].tolist()))
            layers.append(LutLayer(sources=sources, tables=tuple(self.luts.tables[own].tolist())))
        biases = np.full(len(self._voted), -(self.votes // 2) * (self.n_classes == 2))
        layers.append(IntegerLayer.of(self._voted[:, None] == self.luts.classes[own], biases))
        return IntegerNetwork(input_bits=(bits,) * n_inputs, layers=tuple(layers), classifies=True)
