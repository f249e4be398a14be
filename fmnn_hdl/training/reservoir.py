"""The rows that are kept of a stream, to be learned again beside later ones."""

from typing import NamedTuple

import numpy as np

from fmnn_hdl.data.encoding.features import Feature
from fmnn_hdl.data.table import Table
from fmnn_hdl.engines.adapting import remembered
from fmnn_hdl.networks.pulse import PulseNetwork

STREAM_ROWS = 4000
LATEST_ROWS = 256


class Reservoir(NamedTuple):
    """The `STREAM_ROWS` rows that drew the lowest random keys, and the latest, in their order.

    Attributes
    ----------
    seen
        The rows that have come.
    settled
        The rows that have come since the stream last brought something new.
    whole
        False if a network's few examples stand in for what it learned before.
    """

    columns: dict[str, np.ndarray]
    keys: np.ndarray
    seen: int = 0
    settled: int = 0
    whole: bool = True

    @classmethod
    def empty(cls) -> "Reservoir":
        return cls({}, np.empty(0))

    @classmethod
    def of_examples(cls, network: PulseNetwork) -> "Reservoir":
        """A network's examples, in its columns' own units. Classes are given by their numbers."""
        no_rows = np.empty((0, network.spec.columns), np.uint8)
        encoding, samples = network.encoding, remembered(network, no_rows)[1]
        inputs, targets = iter(samples.view(np.int8).T), samples[:, network.spec.inputs :]
        columns = {
            feature.column: _cells(feature, [next(inputs) for _ in feature.scales], encoding.lowest)
            for feature in encoding.features
        }
        targets = targets.astype(float) if encoding.classifies else encoding.from_levels(targets)
        columns |= dict(zip(encoding.target_names, targets.T, strict=True))
        keys = np.random.default_rng(0).random(len(samples))
        return cls(columns, keys, 0, STREAM_ROWS * network.trained, whole=not network.trained)

    @property
    def table(self) -> Table:
        return Table.from_arrays(self.columns)

    def after(self, batch: Table, seed: int) -> "Reservoir":
        """With every row of `batch` added."""
        keys = np.append(self.keys, np.random.default_rng([seed, self.seen]).random(len(batch)))
        new = {x: np.asarray(batch.columns[batch.find(x)]) for x in self.columns or batch.names}
        columns = {name: np.append(old, new[name]) for name, old in self.columns.items()} or new
        return Reservoir(
            columns, keys, self.seen + len(batch), self.settled + len(batch), self.whole
        )

    def thinned(self) -> "Reservoir":
        rows = np.arange(len(self.keys))
        return self._take(np.union1d(np.argsort(self.keys)[:STREAM_ROWS], rows[-LATEST_ROWS:]))

    def latest(self, count: int) -> "Reservoir":
        """With all but the last `count` rows forgotten."""
        return self._take(slice(-count, None))._replace(settled=count, whole=True)

    def _take(self, rows: np.ndarray | slice) -> "Reservoir":
        columns = {name: cells[rows] for name, cells in self.columns.items()}
        return self._replace(columns=columns, keys=self.keys[rows])


def _cells(feature: Feature, inputs: list[np.ndarray], lowest: int) -> np.ndarray:
    """Cells of a column that give about these inputs."""
    values = []
    for scale, column in zip(feature.scales, inputs, strict=True):
        ends, heights = (
            np.array(scale.points).T if scale.points else (scale.span(lowest), (lowest, 127))
        )
        values.append(np.interp(column, heights, ends))
    if not feature.categories:
        return values[0]
    first = [1 - values[0]] * (len(feature.categories) == 2)  # two categories share one input
    return np.array(feature.categories, object)[np.argmax(first + values, axis=0)]
