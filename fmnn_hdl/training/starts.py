"""Learning on any engine, with guards against bad starts and overtraining."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import msgspec
import numpy as np

from fmnn_hdl.data.scoring.holdout import split_rows
from fmnn_hdl.engines import Engine, open_engine
from fmnn_hdl.model.network import Model
from fmnn_hdl.model.threads import CORES, at_once
from fmnn_hdl.networks import readout
from fmnn_hdl.spec import MAX_STAGE, SEED_BITS, SLOWEST_RATE, NetworkSpec, Schedule
from fmnn_hdl.training.balance import repeated
from fmnn_hdl.training.defaults import first_weights

GUARDED_FROM = 1000  # presentations; a shorter run is a trial, and is simply run
WATCHED_FROM = 400  # rows; fewer cannot spare any to watch for overtraining
WATCHED = 0.125
MOST_WATCHED = 1024  # rows
OVERTRAINED = 1.05  # the last loss over the best
GOOD_ENOUGH = 0.02  # share of mistakes at which no other start is tried
CLEAN = 0.06  # share of mistakes up to which classes are taken not to overlap
GOOD_LOSS = (2 / 256) ** 2  # the same for regression
MOST_STARTS = 8
START_BUDGET = 1.5e8  # ticks times synapses that all starts together may take
PARTS = 8  # of a stage or round, after each of which a learning curve gets a point
AVERAGED_PARTS = 32  # of the last stage of a long table
SETTLING = 4  # further halvings of the rate, for the round after that average
ROUNDS = 4  # in the length of a stage
PATIENCE = 3  # rounds at one rate, at least, while the network is not yet good
LONGEST_FINISH = 400_000  # presentations
PROGRESS = 0.004  # the share of the teachers' variance that a round must explain to keep its rate
CHECK_TICKS = 128  # of each prediction, where a check has many rows
CENTRED_ON = 512  # rows, at most
REPORT_SECONDS = 0.2

Result = TypeVar("Result")


@dataclass(frozen=True)
class Checkpoint:
    """The weights at some point of a start, and how they do on some `rows`.

    That is worked out on the model, and only when it is wanted.
    """

    spec: NetworkSpec
    rows: np.ndarray
    start: int
    presentations: int
    rate: int
    weights: np.ndarray

    @cached_property
    def _counts(self) -> np.ndarray:
        return _counts(self.spec, self.weights, self.rows)

    @property
    def loss(self) -> float:
        return readout.loss(self.spec, self._counts, self.rows[:, self.spec.inputs :])

    @property
    def mistakes(self) -> float:
        """Their share of the rows."""
        taught = self.rows[:, self.spec.inputs :]
        return readout.mistakes(self.spec, self._counts, taught) / len(taught)

    @property
    def is_good(self) -> bool:
        return self.mistakes <= GOOD_ENOUGH if self.spec.classifies else self.loss <= GOOD_LOSS


class Fit(NamedTuple):
    """The final weights, the checkpoint that they came from, and the curve of every start.

    `watched` says whether the checkpoints' rows were kept out of the starts.
    """

    weights: np.ndarray
    chosen: Checkpoint
    curve: list[Checkpoint]
    watched: bool


class _Attempt(NamedTuple):
    kept: Checkpoint
    curve: list[Checkpoint]
    patience: int


class _Start:
    """Runs stages on an engine. `checkpoint` makes one from the presentations, rate and weights."""

    def __init__(
        self,
        engine: Engine,
        seed: tuple[int, int],
        checkpoint: Callable[[int, int, np.ndarray], Checkpoint],
        progress: Callable[[int], None],
        trace: bool,
    ) -> None:
        self.random, self._checkpoint = np.random.default_rng(seed), checkpoint
        self._engine, self._progress, self._trace = engine, progress, trace
        self.curve: list[Checkpoint] = []
        self.patience = PATIENCE
        self._presented, self._piece = 0, 1024 if engine.twin() else 8

    def begin(self, rows: np.ndarray, weights: np.ndarray) -> None:
        self._engine.load(weights)
        # The trainer's own order keeps some of a sorted table's pattern.
        self._rows = self.random.permutation(rows)
        self._engine.begin(self._rows, int(self.random.integers(1 << SEED_BITS)))

    def _learn(self, length: int, rate: int) -> None:
        """In pieces that keep progress and Ctrl-C alive on any engine; they change no bit."""
        self._presented += length
        while length:
            piece, started = min(self._piece, length), time.monotonic()
            self._engine.learn(Schedule(piece, rate=rate))
            self._progress(piece)
            length -= piece
            if piece == self._piece and time.monotonic() - started < REPORT_SECONDS:
                self._piece *= 4

    def stage(self, length: int, rate: int, *, average: int = 0) -> Checkpoint:
        """Learn at one rate, and end with the `average` of that many readings of the weights.

        The weights never come to rest, and their average is better than where they happen to end.
        """
        parts = min(average or (PARTS if self._trace else 1), length)
        for part in range(parts):
            self._learn((length + part) // parts, rate)
            self.curve.append(self._checkpoint(self._presented, rate, self._engine.read()))
        if average:
            mean = np.mean([each.weights for each in self.curve[-parts:]], axis=0)
            self.curve[-1] = replace(self.curve[-1], weights=np.rint(mean).astype(np.int16))
            self._engine.load(self.curve[-1].weights)
        return self.curve[-1]

    def fixed_stages(self, schedule: Schedule, average: int) -> Iterator[Checkpoint]:
        """Run each stage for its length, and yield its end."""
        for rate in schedule.rates:
            yield self.stage(schedule.length, rate, average=average * (rate == schedule.rates[-1]))

    def flexible_stages(self, schedule: Schedule, *, watching: bool) -> Iterator[Checkpoint]:
        """Run each stage until the loss stops falling, within the schedule's presentations.

        Large steps serve best for as long as they gain anything, and overlapping classes soon need
        small ones. The slowest of three or more stages is left for the one that follows these.
        What the first stage learned in a round or two needs no more patience in the later ones.
        """
        spec, rows = self._engine.spec, self._rows[:MOST_WATCHED]
        least = PROGRESS * readout.teachers(spec, rows[:, spec.inputs :]).var(axis=0).mean()
        left, lowest = ROUNDS * schedule.stages, np.inf
        for rate in schedule.rates[: max(schedule.stages - 1, 2)]:
            gains = 0
            for rounds in range(1, left + 1):
                end, left = self.stage(schedule.length // ROUNDS, rate), left - 1
                own = replace(end, rows=rows) if watching else end
                stalled, lowest = own.loss > lowest - least, min(own.loss, lowest)
                gains += not stalled
                if stalled and (rounds >= self.patience or own.is_good):
                    break
            self.patience = min(gains, PATIENCE) if rate == schedule.rate else self.patience
            yield end
            if not left:
                return

    def finish(self, attempt: _Attempt, schedule: Schedule, *, flexible: bool) -> None:
        """Go on from the best `attempt` at a large table, and bring its weights to rest."""
        spec, chosen = self._engine.spec, attempt.kept
        if spec.classifies and not spec.dither and chosen.mistakes <= CLEAN:
            # Where classes do not overlap, the noise of large steps widens the margin between them.
            rate, rounds = schedule.rate, 2 * ROUNDS
        elif flexible:
            rate = min(chosen.rate + 1, SLOWEST_RATE)
            # A regression's error shows the noise of its weights, however soon they were learned.
            rounds = 1 if chosen.is_good else attempt.patience if spec.classifies else PATIENCE
        else:
            rate, rounds = schedule.rates[-1], ROUNDS
        length = min(schedule.length * rounds // ROUNDS, LONGEST_FINISH if flexible else MAX_STAGE)
        self.stage(max(length, len(self._rows)), rate, average=AVERAGED_PARTS)
        # Small weights act in coarse steps, so their average can favour a class. This undoes that.
        self.stage(schedule.length // ROUNDS, min(rate + SETTLING, SLOWEST_RATE), average=PARTS)


def fit(
    engine: Engine,
    samples: np.ndarray,
    schedule: Schedule,
    *,
    seed: int,
    resume: np.ndarray | None = None,
    class_weights: np.ndarray | None = None,
    flexible: bool = False,
    trace: bool = False,
    progress: Callable[[int], None] = lambda presentations: None,
) -> Fit:
    """Learn `samples` from random weights, or from `resume`, and leave the result in the engine.

    A start that ends with too many mistakes is followed by another, as far as the network's size
    allows. Starts are compared on the model, and any other engine then repeats the best.
    A large table's stages are as long as they need to be if the schedule is `flexible`, and one
    more follows them. Until that one, some rows may only be watched, and the stage that suits
    them best is kept. Rows are repeated by their `class_weights`.
    `trace` takes more checkpoints, as the model always does, and changes no weight.
    """
    spec, guarded = engine.spec, schedule.presentations >= GUARDED_FROM
    samples = _sorted(samples)
    large = guarded and len(samples) >= WATCHED_FROM
    # Long samples go with many rows in few columns, which gain more from every row than they risk.
    sharp = spec.classifies and spec.dither
    parts = _watch(samples, spec.classifies, seed) if large and not sharp else None
    watching, samples = parts is not None, repeated(samples, class_weights)
    learned, checked = (repeated(p, class_weights) for p in parts) if parts else (samples, samples)
    if large and not watching:
        checked = np.random.default_rng(seed).permutation(samples)[:MOST_WATCHED]
    trace = trace or engine.twin() is not None
    work = schedule.presentations * spec.learn_ticks * spec.synapses
    starts = int(min(max(START_BUDGET / work, 1), MOST_STARTS)) if guarded and resume is None else 1

    ticks = min(spec.predict_ticks, CHECK_TICKS) if large else spec.predict_ticks
    checkpoint = partial(Checkpoint, msgspec.structs.replace(spec, predict_ticks=ticks), checked)

    def start_on(engine: Engine, number: int, *, trace: bool) -> _Start:
        return _Start(engine, (seed, number), partial(checkpoint, number), progress, trace)

    def attempt(number: int, on: Engine | None = None) -> _Attempt:
        start = start_on(on or open_engine(spec), number, trace=trace)
        start.begin(learned, first_weights(spec, start.random) if resume is None else resume)
        if large and flexible:
            *earlier, last = start.flexible_stages(schedule, watching=watching)
        else:
            *earlier, last = start.fixed_stages(schedule, PARTS * guarded)
        best = min([*earlier, last], key=lambda each: each.loss) if watching else last
        overtrained = watching and last.loss > OVERTRAINED * best.loss
        return _Attempt(best if overtrained else last, start.curve, start.patience)

    if starts > 1:
        runs = _until_good(attempt, starts, lambda run: run.kept.is_good)
    else:
        runs = [attempt(0, engine)]
    best = min(runs, key=lambda run: (0 if watching else run.kept.mistakes, run.kept.loss))
    chosen = best.kept
    if starts > 1 and not engine.twin():
        attempt(chosen.start, engine)  # the model only chose the start, for a board to learn
    if large:
        last = start_on(engine, starts, trace=False)
        last.begin(samples, chosen.weights)
        last.finish(best, schedule, flexible=flexible)
    elif engine.twin():
        engine.load(chosen.weights)
    if guarded and spec.linear_output:
        engine.load(_centred(spec, engine.read(), samples[:: -(-len(samples) // CENTRED_ON)]))
    return Fit(engine.read(), chosen, [each for run in runs for each in run.curve], watching)


class SingleStart(NamedTuple):
    """First weights and a seed, and what one run of a schedule makes of them."""

    first_weights: np.ndarray
    seed: int
    last_weights: np.ndarray
    mistakes: int


def best_single_start(
    spec: NetworkSpec, samples: np.ndarray, schedule: Schedule, random: np.random.Generator
) -> SingleStart:
    """Choose a start for a chip with no host, which runs `schedule` once and cannot try again."""
    draws = [
        (first_weights(spec, random), int(random.integers(1 << SEED_BITS)))
        for _ in range(MOST_STARTS)
    ]

    def attempt(start: int) -> SingleStart:
        (weights, seed), engine = draws[start], open_engine(spec)
        engine.load(weights)
        engine.begin(samples, seed)
        engine.learn(schedule)
        counts = engine.predict(samples[:, : spec.inputs])
        wrong = readout.mistakes(spec, counts, samples[:, spec.inputs :])
        return SingleStart(weights, seed, engine.read(), wrong)

    tried = _until_good(attempt, MOST_STARTS, lambda end: not end.mistakes)
    return min(tried, key=lambda end: end.mistakes)


def _counts(spec: NetworkSpec, weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    model = Model(spec)
    model.weights = weights
    return model.predict(rows[:, : spec.inputs])


def _centred(spec: NetworkSpec, weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Move the biases of linear outputs so that their answers to `rows` are right on average.

    Learning leaves an offset, since it overlooks any error within the slack.
    """
    rates = _counts(spec, weights, rows) / spec.predict_ticks
    errors = (readout.teachers(spec, rows[:, spec.inputs :]) - rates).mean(axis=0)
    steps = np.rint(errors * (1 << spec.ddfs_bits - 1)).astype(np.int16) << spec.fraction_bits
    fan_in, outputs = spec.layers[-1]
    weights[-fan_in * outputs :].reshape(outputs, fan_in)[:, -1] += steps
    return weights.clip(*spec.weight_limits)


def _until_good(
    attempt: Callable[[int], Result], starts: int, is_good: Callable[[Result], bool]
) -> list[Result]:
    """The results of starts 0, 1, ... up to the first good one, whatever the number of cores."""
    results = [attempt(0)]
    while len(results) < starts and not is_good(results[-1]):
        numbers = range(len(results), min(len(results) + CORES, starts))
        for result in at_once([partial(attempt, start) for start in numbers]):
            if not is_good(results[-1]):
                results.append(result)
    return results


def _sorted(samples: np.ndarray) -> np.ndarray:
    """The rows sorted, so that the order in which they came changes nothing that is learned."""
    rows = np.ascontiguousarray(samples)
    return rows[np.argsort(rows.view(f"V{rows[0].nbytes}")[:, 0])]


def _watch(samples: np.ndarray, classifies: bool, seed: int) -> list[np.ndarray] | None:
    """Rows to learn and rows to check, if any can be spared."""
    share = min(WATCHED, MOST_WATCHED / len(samples))
    kept, held = split_rows(samples[:, -1] if classifies else samples[:, -1:], seed, share)
    return [samples[kept], samples[held]] if len(held) else None
