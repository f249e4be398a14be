"""From a table to a trained pulse network."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np

from fmnn_hdl.data.encoding import Encoding
from fmnn_hdl.data.encoding.frames.copies import jittered, with_copies
from fmnn_hdl.data.encoding.scaling import FULL_SCALE
from fmnn_hdl.data.scoring.scores import Score, fit_and_score
from fmnn_hdl.data.table import Table
from fmnn_hdl.engines import Engine, open_engine
from fmnn_hdl.errors import UserError
from fmnn_hdl.networks.network import SavedNetwork
from fmnn_hdl.networks.pulse import PulseNetwork
from fmnn_hdl.training import defaults
from fmnn_hdl.training.balance import class_weights
from fmnn_hdl.training.options import TrainingOptions
from fmnn_hdl.training.starts import Fit, fit

RELIANCE = 0.15  # the share of the answers, or of their variance


class Trained(NamedTuple):
    network: PulseNetwork
    score: Score
    fit: Fit


def _resumable(
    network: SavedNetwork, table: Table, targets: Sequence[str], options: TrainingOptions
) -> PulseNetwork:
    """`network`, unless something else that the user chose contradicts it."""
    network = network.require_learner("Resume from a pulse network.")
    spec, names = network.spec, network.encoding.target_names
    agreed = {
        "hidden layers": options.hidden in (None, spec.shape[1:-1]),
        "task": options.task in (None, spec.task),
        **options.arithmetic_agrees(spec),
        "preset": options.preset in (None, "tuned" if spec.bipolar else "paper"),
    }
    if not (network.trained or targets or table.has(network.encoding.features[0].column)):
        raise UserError("An untrained network has no columns yet. Name the target with --target.")
    if network.trained:
        agreed["columns"] = not (
            options.ignore or options.keep or options.categorical or options.reserve
        )
        agreed["frames"] = options.keeps_frames_of(network.encoding)
        agreed["target"] = not targets or [*map(table.find, targets)] == [*map(table.find, names)]
    for what, same in agreed.items():
        if not same:
            raise UserError(f"A resumed network keeps its own {what}. Leave that option out.")
    return network


def _relies_on(network: PulseNetwork, table: Table, numbers: list[int]) -> bool:
    """True if the answers to `table` change much when these inputs take other values."""
    encoding, random = network.encoding, np.random.default_rng(0)
    inputs, answers = encoding.inputs(table.take(random.integers(len(table), size=500))), []
    for _ in range(2):
        inputs[:, numbers] = random.integers(encoding.lowest, FULL_SCALE, (500, len(numbers)))
        answers.append(network.meaning(network.answers(inputs)))
    first, second = answers
    if encoding.classifies:
        return bool(np.mean(first != second) > RELIANCE)
    return bool((np.var(first - second, axis=0) > 2 * RELIANCE * np.var(first, axis=0)).any())


class _Run:
    """One table's training on one engine: what `train` and `fit_network` share."""

    def __init__(
        self,
        table: Table,
        targets: Sequence[str],
        options: TrainingOptions,
        resume: SavedNetwork | None,
    ) -> None:
        self.old = old = _resumable(resume, table, targets, options) if resume else None
        if old and not old.trained:  # its columns are placeholders, but its spec may be on a board
            options = replace(
                options, task=old.spec.task, preset="tuned" if old.spec.bipolar else "paper"
            )
        self.keeps_encoding = old is not None and (old.trained or not targets)
        if old and self.keeps_encoding:
            encoding = old.encoding.renamed_as(table)
            group = options.group or encoding.group
            group = table.find(group) if group and (options.group or table.has(group)) else None
            self.encoding = msgspec.structs.replace(encoding, group=group)
            self.encoding.require_ranges(table, partial(_relies_on, old, table))
        else:
            self.encoding = options.encoding(table, targets, seed=options.seed)
        self.table, self.options = self.encoding.without_outliers(table), options
        one_class = self.encoding.classifies and not np.ptp(self.encoding.truth(self.table))
        if one_class and not (options.hidden or options.reserve):  # its modes do all of the work
            options = replace(options, hidden=(4,))
        self.spec = old.spec if old else options.spec(self.encoding, len(self.table))
        if old and options.room and not options.room.builds(old.spec, self.encoding):
            raise UserError(f"The resumed network does not fit {options.room.board}.")
        # This refuses a table that does not suit the spec.
        PulseNetwork.of(self.spec, np.zeros(self.spec.synapses, int), self.encoding)

    def open_engine(self, on: str) -> Engine:
        return open_engine(
            self.spec, on, self.old, allows=None if self.old else self.options.allows
        )

    def encode(self, rows: np.ndarray) -> Encoding:
        if self.keeps_encoding:
            return self.encoding
        return self.options.rescaled(self.encoding, self.table, rows)

    def learn(
        self,
        engine: Engine,
        rows: Table,
        encoding: Encoding,
        seed: int,
        *,
        trace: bool = False,
        progress: Callable[[int, int], None] = lambda presented, planned: None,
    ) -> tuple[PulseNetwork, Fit]:
        weights = self.old.weights if self.old and self.old.trained else None
        copies = with_copies(rows, encoding)
        spec, options, samples = engine.spec, self.options, encoding.samples(copies)
        schedule = defaults.default_schedule(
            spec,
            len(copies),
            options.presentations,
            gentle=weights is not None,
            rate=options.rate,
            stages=options.stages,
        )
        frames = encoding.frames if copies is rows else None
        balance = class_weights(options.class_weight, spec, samples)
        found = fit(
            engine.twin() or engine,
            jittered(frames, samples, seed) if frames and spec.classifies else samples,
            schedule,
            seed=seed,
            resume=weights,
            class_weights=balance,
            flexible=options.presentations is None and options.stages is None,
            trace=trace,
            progress=lambda presented: progress(presented, schedule.presentations),
        )
        network = PulseNetwork.of(spec, found.weights, encoding)
        if self.old and self.old.trained:
            network = msgspec.structs.replace(
                network, modes=self.old.modes, examples=self.old.examples
            )
        samples = samples[: len(rows)]
        network = network.remembering(samples, balance, rows=options.keep_examples)
        return network.calibrated(rows, samples, false_alarms=options.false_alarms), found


def fit_network(
    table: Table,
    targets: Sequence[str],
    options: TrainingOptions,
    *,
    labels: tuple[str, ...] = (),
    resume: PulseNetwork | None = None,
    on: str = "model",
) -> tuple[PulseNetwork, Fit]:
    """Train a network on every row of `table`, on the engine that `on` names, with no score.

    `labels` renames the classes.
    """
    run = _Run(table, targets, options, resume)
    with run.open_engine(on) as engine:
        network, found = run.learn(engine, run.table, run.encoding, options.seed)
        network = network.with_labels(labels) if labels else network
        engine.remember_columns(network)
    return network, found


def train(
    table: Table,
    targets: Sequence[str],
    options: TrainingOptions | None = None,
    *,
    test: Table | None = None,
    resume: SavedNetwork | None = None,
    on: str = "model",
    trace: bool = False,
    progress: Callable[[int, int], None] = lambda presented, planned: None,
) -> Trained:
    """Train a network on `table`, and score it on `test` or on held-out rows.

    `resume` keeps a network's spec, scaling and weights, and goes on at a gentler rate; an
    untrained one only lends its spec. `on` names the engine.
    `trace` keeps a checkpoint of every stage. `progress` is told of the presentations as they are
    made, and of how many one start takes.
    """
    run = _Run(table, targets, options or TrainingOptions(), resume)
    with run.open_engine(on) as engine:
        learn = partial(run.learn, engine, trace=trace, progress=progress)
        seed, concurrent = run.options.seed, engine.twin() is not None
        (network, found), score = fit_and_score(
            run.table, run.encoding, test, seed, encode=run.encode, fit=learn, concurrent=concurrent
        )
        if not concurrent and not np.array_equal(engine.read(), network.weights):
            engine.load(network.weights)  # a board is left with the network that is saved
        engine.remember_columns(network)
    if run.old and run.old.trained and score.on == "held-out rows":
        score = score._replace(on="rows perhaps learned before")
    return Trained(network, score, found)
