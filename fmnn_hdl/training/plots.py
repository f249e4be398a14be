"""The picture of a training run: its learning curve, and what it learned."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from fmnn_hdl.data.table import Table
from fmnn_hdl.errors import UserError
from fmnn_hdl.files import replacing
from fmnn_hdl.training.run import Trained
from fmnn_hdl.training.stream_plot import draw_stream

_GRID = 96
_MOST_POINTS = 2000


def require_format(path: Path) -> None:
    if path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise UserError(
            f"{path}: a plot's name must end in its format, such as .png, .svg or .pdf."
        )


@contextmanager
def drawing(path: Path, inches: tuple[float, float]) -> Iterator[Figure]:
    """Yield a figure, and then save it."""
    require_format(path)
    # A dollar sign in a column's name is not the start of a formula.
    with matplotlib.rc_context({"text.parse_math": False}):
        figure = Figure(figsize=inches, layout="constrained")
        yield figure
        with replacing(path) as scratch:
            figure.savefig(scratch, dpi=110)


def plot_training(trained: Trained, table: Table, path: Path, *, test: Table | None = None) -> None:
    """Draw the curve beside decision regions, a confusion matrix, a fitted curve or a scatter.

    For a network of frames, the stream of `test` or else of `table` is drawn below them.
    """
    encoding = trained.network.encoding
    plain = not (encoding.frames or any(each.categories for each in encoding.features))
    numbers = encoding.n_inputs if plain else 0
    if encoding.classifies:
        result = _regions if numbers == 2 else _confusion
    else:
        result = _fitted_curve if numbers == 1 else _scatter
    with drawing(path, (10, 9 if encoding.frames else 4.4)) as figure:
        if encoding.frames:
            halves: Any = figure.subfigures(2, 1)
            left, right = halves[0].subplots(1, 2)
            draw_stream(halves[1], trained.network, table if test is None else test)
        else:
            left, right = figure.subplots(1, 2)
        _learning_curve(left, trained)
        result(right, trained, table)
        figure.suptitle(trained.score.headline, wrap=True)


def _learning_curve(axes: Any, trained: Trained) -> None:
    fit = trained.fit
    for start in range(fit.curve[-1].start + 1):
        points = [(each.presentations, each.loss) for each in fit.curve if each.start == start]
        kept = start == fit.chosen.start
        style = {"color": "C0", "label": "the start that was kept"} if kept else {"color": "0.8"}
        axes.plot(*zip(*points, strict=True), marker="o", zorder=2 + kept, **style)
    rows = "watched" if fit.watched else "training"
    axes.set(xlabel="presentations", ylabel=f"mean squared error on {rows} rows")
    axes.set(xlim=(0, None), ylim=(0, None))
    axes.locator_params(axis="x", nbins=5)
    axes.legend()


def _confusion(axes: Any, trained: Trained, table: Table) -> None:
    score, labels = trained.score, trained.network.encoding.labels
    counts, known = np.zeros((len(labels),) * 2, int), score.truth >= 0
    np.add.at(counts, (score.truth[known], score.predicted[known]), 1)
    axes.imshow(counts, cmap="Blues")
    axes.set(xlabel="predicted", ylabel="true", title=score.scored)
    if len(labels) <= 20:
        axes.set_xticks(range(len(labels)), labels, rotation=30, ha="right")
        axes.set_yticks(range(len(labels)), labels)
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if count > counts.max() / 2 else "black"
            axes.text(column, row, count, ha="center", va="center", color=colour)


def _across(trained: Trained, table: Table) -> tuple[list[Any], list[Any], np.ndarray]:
    """Each column's values, a grid over their ranges, and the network's answers on that grid."""
    network = trained.network
    names = [feature.column for feature in network.encoding.features]
    values = [table.numbers(name) for name in names]
    grid = np.meshgrid(*(np.linspace(np.nanmin(v), np.nanmax(v), _GRID) for v in values))
    points = Table.from_arrays({name: axis.ravel() for name, axis in zip(names, grid, strict=True)})
    return values, list(grid), network.predict(points)


def _some_rows(table: Table) -> slice:
    return slice(None, None, -(-len(table) // _MOST_POINTS))


def _regions(axes: Any, trained: Trained, table: Table) -> None:
    encoding, rows = trained.network.encoding, _some_rows(table)
    (x, y), grid, classes = _across(trained, table)
    colours = {"cmap": "tab10", "vmin": -0.5, "vmax": 9.5}
    axes.pcolormesh(*grid, classes.reshape(_GRID, _GRID) % 10, alpha=0.25, **colours)
    dots = axes.scatter(x[rows], y[rows], c=encoding.truth(table)[rows] % 10, s=12, **colours)
    if len(encoding.labels) <= 10:
        handles = [
            axes.plot([], "o", color=dots.to_rgba(n))[0] for n in range(len(encoding.labels))
        ]
        axes.legend(handles, encoding.labels, title=encoding.target_names[0])
    axes.set(xlabel=encoding.features[0].column, ylabel=encoding.features[1].column)


def _fitted_curve(axes: Any, trained: Trained, table: Table) -> None:
    encoding, rows = trained.network.encoding, _some_rows(table)
    (x,), (grid,), fitted = _across(trained, table)
    axes.plot(x[rows], encoding.truth(table)[rows], ".", color="0.6")
    axes.plot(grid, fitted)
    axes.set(xlabel=encoding.features[0].column, ylabel=", ".join(encoding.target_names))


def _scatter(axes: Any, trained: Trained, table: Table) -> None:
    score, names = trained.score, trained.network.encoding.target_names
    dots = axes.plot(score.truth, score.predicted, ".")
    axes.axline((score.truth.mean(),) * 2, slope=1, color="0.6")
    axes.set(xlabel="true", ylabel="predicted", title=score.scored)
    axes.legend(dots, names)
