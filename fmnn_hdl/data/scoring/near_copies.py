"""Finding rows that are copies of one another, or nearly."""

import numpy as np

CLOSER = 2.5  # a lone copy is this many times closer than any other row
NEARER = 1.5  # and this many times closer than chance would put the nearest
WIDEST = 3  # times that distance of chance; a wider cluster is a category, and no set of copies
MOST_COPIES = 200  # of one row
DIRECTIONS = 24  # wider rows are projected onto this many
SAMPLED = 200  # rows that show whether a class has copies at all
FEWEST = 0.05  # the share of those that must repeat an earlier row; fewer do so by chance
LIKELIER = 2  # and it must be this many times their share after a shuffle


def near_copies(inputs: np.ndarray, classes: np.ndarray, sizes: list[int]) -> np.ndarray:
    """Return a number for each row of bytes, which it shares with its near copies.

    `sizes` are the numbers of inputs that the columns give. Each class is judged by itself, since
    one may lie far closer together than another.
    """
    numbers = np.arange(len(inputs))
    for rows in (np.flatnonzero(classes == number) for number in np.unique(classes)):
        numbers[rows] = rows[_clusters(inputs[rows], sizes)]
    return numbers


def _clusters(inputs: np.ndarray, sizes: list[int]) -> np.ndarray:
    """Number the small clusters that stand well apart from the other rows.

    Chance is judged by shuffling each column. If even that makes equal rows, as it does in a truth
    table, fresh rows will equal learned ones too, and none counts as a copy.
    """
    from scipy.spatial import KDTree

    (count, width), random = inputs.shape, np.random.default_rng(0)
    view = random.normal(size=(width, DIRECTIONS)) if width > DIRECTIONS else np.eye(width)
    view = view.astype(np.float32)
    columns = np.split(inputs, np.cumsum(sizes)[:-1], axis=1)
    points, shuffled = inputs @ view, np.hstack([*map(random.permutation, columns)]) @ view
    some, most = random.permutation(count)[:SAMPLED], min(MOST_COPIES, count // 4)
    chance = KDTree(shuffled, leafsize=512, balanced_tree=False)  # quick to build, for few queries
    limit = np.median(chance.query(shuffled[some], [2])[0]) / NEARER
    if not (most > 1 and limit > 0):
        return np.arange(count)
    tree = KDTree(points)

    def first_copies(tree: KDTree, rows: np.ndarray) -> np.ndarray:
        """For each row, the first of its neighbours before the widest gap in their distances."""
        distances, neighbours = tree.query(tree.data[rows], most + 1, eps=0.5, workers=-1)
        gaps = distances[:, 2:] / np.maximum(distances[:, 1:-1], limit / 8)
        gaps **= np.arange(1, most).clip(max=16) ** 0.5  # chance seldom leaves one behind many rows
        gaps *= distances[:, 1:-1] < WIDEST * NEARER * limit
        found = (distances[:, 1] < limit) & (gaps.max(axis=1) > CLOSER)
        inside = np.arange(most + 1) <= (found * (gaps.argmax(axis=1) + 1))[:, None]
        return np.where(found, np.where(inside, neighbours, count).min(axis=1), rows)

    share = np.mean(first_copies(tree, some) != some)
    if share < FEWEST or share < LIKELIER * np.mean(first_copies(chance, some) != some):
        return np.arange(count)
    from scipy.sparse import coo_array, csgraph  # slow to load, and seldom needed

    batches = np.array_split(np.arange(count), count // 4096 + 1)
    firsts = np.concatenate([first_copies(tree, rows) for rows in batches])
    links = coo_array((np.ones(count), (np.arange(count), firsts)), (count, count))
    return csgraph.connected_components(links, directed=False)[1]
