"""More rows for the LUTs, since a truth table knows nothing of cases that it has not seen."""

from typing import NamedTuple

import numpy as np

NEIGHBOURS = 8
MOST_COMPARED = 2500  # rows, among which a row's neighbours are sought
PROBES = 500
CAUTION = 5  # the power of the classes' purity that scales a move
WIDTHS = range(6, 65)  # of an image
SURVEYED_ROWS = 2000
ALIKE = 0.2  # the correlation that makes two pixels neighbours
REACH = 0.05  # of the width: the longest shift, up to one pixel


class Image(NamedTuple):
    """`beside` holds each input's neighbours, or else the input itself: [axes, sides, inputs]."""

    width: int
    beside: np.ndarray

    def shifted(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each row of floats, moved by a fraction of a pixel along both axes."""
        for before, after in self.beside:
            shift = min(1, REACH * self.width) * (2 * rng.random((len(rows), 1), np.float32) - 1)
            rows = rows + abs(shift) * (np.where(shift < 0, rows[:, before], rows[:, after]) - rows)
        return rows


def find_image(inputs: np.ndarray, places: np.ndarray) -> Image | None:
    """The image that the inputs form, if any. `places` are their columns' numbers in the table.

    A pixel is like the next one, and like the one a width away, but unlike those halfway there.
    A smooth curve, such as a spectrum, fails the last test.
    """
    with np.errstate(all="ignore"):
        surveyed = inputs[:: -(-len(inputs) // SURVEYED_ROWS)]
        alike = np.nan_to_num(np.atleast_2d(np.corrcoef(surveyed.T)))
    apart = places - places[:, None]
    means = np.bincount(abs(apart).ravel(), alike.ravel(), WIDTHS.stop) / len(places) / 2
    width = max(WIDTHS, key=lambda width: means[width] - means[width // 2])
    if min(means[1], means[width]) < means[width // 2] + ALIKE:
        return None
    pairs = np.array([[(apart == k) & (alike > ALIKE) for k in (-n, n)] for n in (1, width)])
    return Image(width, np.where(pairs.any(3), pairs.argmax(3), np.arange(len(places))))


def _nearest(rows: np.ndarray, count: int) -> np.ndarray:
    """The nearest other rows to each of the first `count`. A lone row is its own."""
    values, most = rows.astype(np.float32), max(1, min(NEIGHBOURS, len(rows) - 1))
    distances = np.square(values).sum(1) - 2 * values[:count] @ values.T
    np.fill_diagonal(distances, np.inf)
    return np.argpartition(distances, most - 1)[:, np.arange(NEIGHBOURS) % most]


def moved_rows(
    inputs: np.ndarray,
    classes: np.ndarray,
    chosen: np.ndarray,
    image: Image | None,
    rng: np.random.Generator,
) -> np.ndarray:
    """The `chosen` rows, each moved by the difference of two near rows of its class.

    Moved rows keep their classes, so moves are short where near rows are often of another class.
    An `image` is shifted too.
    """
    order = rng.permutation(len(inputs))
    some = order[: 8 * MOST_COMPARED]
    purity = np.mean(classes[some[_nearest(inputs[some], PROBES)]] == classes[some[:PROBES], None])
    near = np.empty((len(inputs), NEIGHBOURS), np.intp)
    for number in np.unique(classes):
        members = order[classes[order] == number]
        for part in np.array_split(members, -(-len(members) // MOST_COMPARED)):
            near[part] = part[_nearest(inputs[part], len(part))]
    least, most = inputs.min(0), inputs.max(0)
    reach = np.float32(purity**CAUTION) * ((inputs != least) & (inputs != most)).any(0)

    def moved(rows: np.ndarray) -> np.ndarray:
        first, second = inputs[near[rows, rng.integers(NEIGHBOURS, size=(2, len(rows)))]]
        values = inputs[rows] + reach * (first.astype(np.float32) - second)
        values = image.shifted(values, rng) if image else values
        return np.rint(values).clip(least, most).astype(np.int8)

    return np.vstack([moved(x) for x in np.array_split(chosen, len(chosen) // MOST_COMPARED + 1)])
