"""From a table, and perhaps a network that was trained before, to a frozen network."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from fmnn_hdl.data.encoding import Encoding
from fmnn_hdl.data.encoding.frames.copies import with_copies
from fmnn_hdl.data.scoring.scores import Score, ScoredOn, best_guess, fit_and_score, score_of
from fmnn_hdl.data.table import Table
from fmnn_hdl.errors import UserError
from fmnn_hdl.frozen.circuits.size import estimated_cells
from fmnn_hdl.frozen.importing.conversion import Import
from fmnn_hdl.frozen.importing.dense import DenseModel
from fmnn_hdl.frozen.importing.matching import window_advice
from fmnn_hdl.frozen.network import FrozenNetwork
from fmnn_hdl.frozen.search import train_network
from fmnn_hdl.frozen.settings import Settings
from fmnn_hdl.frozen.trials import Trial
from fmnn_hdl.model.threads import one_blas_thread
from fmnn_hdl.networks.network import SavedNetwork
from fmnn_hdl.networks.pulse import PulseNetwork

MOST_LOSS = 0.03  # of the rows, or of the target's standard deviation, that converting may cost
FEWEST_GROUPS, RUN_FRAMES = 20, 16


class Frozen(NamedTuple):
    """A frozen network and its score; for a conversion, also the original's on the same rows.

    `trials` are the networks that training tried, the chosen one first.
    """

    network: FrozenNetwork
    score: Score
    before: Score | None = None
    trials: Sequence[Trial] = ()

    def as_json(self) -> dict[str, Any]:
        network = self.network.network
        figures = self.score.as_json() | {
            "task": "classify" if network.classifies else "regress",
            "shape": network.shape,
            "synapses": network.synapses,
            "input_bits": max(network.input_bits),
            "weight_bits": network.weight_bits,
            "luts": len(network.luts),
            "estimated_cells": estimated_cells(network),
            "circuit": self.network.circuit,
        }
        if self.before is not None:
            figures["before_accuracy" if network.classifies else "before_rmse"] = self.before.value
        return figures


@one_blas_thread
def freeze(
    table: Table,
    targets: Sequence[str],
    settings: Settings | None = None,
    *,
    test: Table | None = None,
) -> Frozen:
    """Train on every row of `table`, and score on `test` or on held-out rows."""
    settings = settings or Settings()
    table, encoding = _prepared(table, targets, settings)
    encode, fit = partial(settings.rescaled, encoding, table), partial(_learn, settings)
    seed = settings.controls.seed
    (network, trials), score = fit_and_score(table, encoding, test, seed, encode=encode, fit=fit)
    return Frozen(network, score, trials=trials)


@one_blas_thread
def fit_frozen(table: Table, targets: Sequence[str], settings: Settings) -> FrozenNetwork:
    """Train on every row of `table`, with no score."""
    return _learn(settings, *_prepared(table, targets, settings), settings.controls.seed)[0]


def _prepared(table: Table, targets: Sequence[str], settings: Settings) -> tuple[Table, Encoding]:
    encoding = settings.encoding(table, targets, seed=settings.controls.seed)
    return encoding.without_outliers(table), encoding


def _learn(
    settings: Settings,
    rows: Table,
    encoding: Encoding,
    seed: int,
    teacher: SavedNetwork | None = None,
) -> tuple[FrozenNetwork, list[Trial]]:
    if settings.controls.activation_bits not in (None, 1):
        raise UserError("Trained neurons have one bit. --activation-bits is for imported networks.")
    copies = with_copies(rows, encoding)
    samples = encoding.samples(copies)  # refuses a label that a teacher's encoding lacks
    as_targets = np.asarray if encoding.classifies else encoding.to_levels
    network, trials = train_network(
        samples[:, : encoding.n_inputs].view(np.int8),
        as_targets(encoding.truth(copies)),
        n_classes=len(encoding.labels),
        controls=replace(settings.controls, seed=seed),
        teacher=(lambda x: as_targets(teacher.meaning(teacher.answers(x)))) if teacher else None,
        groups=_groups(rows, encoding, len(samples)),
        places=_pixel_places(rows, encoding),
        fits=lambda network: not settings.fits or bool(settings.saved(network, encoding)),
    )
    saved = settings.saved(network, encoding)
    assert saved, "the search takes only networks that fit"
    return saved.calibrated(rows, samples[: len(rows)], false_alarms=settings.false_alarms), trials


def _groups(rows: Table, encoding: Encoding, count: int) -> np.ndarray | None:
    """What is held out together, for `count` copies of the rows: recordings, or runs of frames."""
    if not (encoding.frames or encoding.group):
        return None
    groups = np.unique(encoding.recordings(rows), return_inverse=True)[1]
    if groups.max() < FEWEST_GROUPS:
        groups = np.arange(len(groups)) // (RUN_FRAMES if encoding.frames else 1)
    return np.resize(groups, count)


def _pixel_places(table: Table, encoding: Encoding) -> np.ndarray | None:
    """Where each input's column stands in the table, if all have one scale, as pixels do."""
    scales = {(x.centre, x.gain) for x in encoding.scales}
    if encoding.frames or len(scales) > 1 or len(encoding.features) != encoding.n_inputs:
        return None
    return np.array([table.names.index(table.find(x.column)) for x in encoding.features])


def freeze_onnx(
    path: Path | str,
    table: Table,
    targets: Sequence[str],
    settings: Settings | None = None,
    *,
    test: Table | None = None,
    input_scale: float | str | None = None,
    standardized: bool = False,
) -> Frozen:
    """Convert a dense ONNX model, whose inputs are the table's other columns in their order.

    It expects each column times `input_scale`, or scaled as that names, such as "minmax";
    `standardized` means "standard". By default, a scaling that the table plainly shows is used.
    """
    from fmnn_hdl.frozen.importing.from_onnx import read_onnx  # an optional dependency

    if standardized and input_scale is not None:
        raise UserError("Give either --standardized or --input-scale, not both.")
    scaling = "standard" if standardized else input_scale
    return _dense(read_onnx(Path(path)), table, targets, settings, test, scaling)


def freeze_sklearn(
    estimator: Any,
    table: Table,
    targets: Sequence[str],
    settings: Settings | None = None,
    *,
    test: Table | None = None,
) -> Frozen:
    """Convert a fitted scikit-learn MLP, alone or in a pipeline after scalers."""
    from fmnn_hdl.frozen.importing.from_sklearn import read_sklearn  # slow to load

    return _dense(read_sklearn(estimator), table, targets, settings, test, None)


@one_blas_thread
def freeze_pulses(
    pulse: PulseNetwork,
    table: Table,
    settings: Settings | None = None,
    *,
    test: Table | None = None,
) -> Frozen:
    """Train a network to answer as a pulse network does, on the table's rows and near them."""
    settings, encoding = settings or Settings(), pulse.encoding
    if not pulse.trained:
        raise UserError("This pulse network still has its random weights. Train it first.")
    if not settings.keeps_frames_of(encoding):
        raise UserError("A converted network keeps its own frames. Leave out --frame and --hop.")
    table = encoding.without_outliers(table)
    network, trials = _learn(settings, table, encoding, settings.controls.seed, pulse)
    return _compared(pulse.predict, network, table, test, settings)._replace(trials=trials)


@one_blas_thread
def _dense(
    model: DenseModel,
    table: Table,
    targets: Sequence[str],
    settings: Settings | None,
    test: Table | None,
    input_scale: float | str | None,
) -> Frozen:
    settings = settings or Settings()
    if settings.controls.hidden is not None:
        raise UserError("An imported network keeps its own layers. Leave out --hidden.")
    if settings.row_frames or settings.sensor or settings.events:
        raise UserError(
            "An imported network takes each row's columns as they are. "
            "Leave out --row-frames, --sensor and --events, or else --from."
        )
    if settings.frame or settings.hop or table.rates:
        raise UserError(f"An imported network reads single rows. {window_advice(settings.frame)}")
    imported = Import(model, table, targets, settings, input_scale)
    whole = imported.freeze(settings.controls)
    network, encoding = whole.network, whole.encoding
    if saved := settings.saved(network, encoding):
        saved = saved.calibrated(table, encoding.samples(table), false_alarms=settings.false_alarms)
    else:
        note = (
            f"The converted model, of about {estimated_cells(network):,} logic cells in parallel, "
            "does not fit. So a smaller network was trained to answer as it does."
        )
        encoding = replace(encoding, notes=(*encoding.notes, note))
        controls = replace(settings.controls, activation_bits=None)
        student = dataclasses.replace(settings, controls=controls)
        saved, _ = _learn(student, table, encoding, controls.seed, whole)
    return _compared(imported.predict, saved, table, test, settings)


def _compared(
    original: Callable[[Table], np.ndarray],
    saved: FrozenNetwork,
    table: Table,
    test: Table | None,
    settings: Settings,
) -> Frozen:
    """Score both on `test`, or on `table`. Refuse a large loss that the user did not ask for."""
    encoding = saved.encoding
    guess = best_guess(encoding.truth(table))

    def scores(rows: Table, on: ScoredOn) -> tuple[Score, Score]:
        before = score_of(original, encoding, rows, on, guess)
        return before, score_of(saved.predict, encoding, rows, on, guess)

    before, after = scores(table, "given rows")
    if encoding.classifies:
        loss = before.value - after.value - 1 / len(table)
    else:
        loss = (after.value - before.value) / max(before.baseline, before.value, 1e-12)
    if loss > MOST_LOSS and not (settings.controls.trades_accuracy or settings.fits):
        raise UserError(
            f"Freezing would spoil this network. Before: {before.headline} After: {after.headline} "
            "It may need finer inputs than bytes, or more neurons. Leave out --from to train "
            "afresh, or give --input-bits 8 to accept the loss."
        )
    if test is not None:
        before, after = scores(test, "test rows")
    return Frozen(saved, after, before)
