"""Scores, each beside the baseline that a network must beat."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

import numpy as np

from fmnn_hdl.data.encoding import Encoding, StreamEncoding
from fmnn_hdl.data.encoding.outcomes import Outcomes
from fmnn_hdl.data.reading.cells import listed
from fmnn_hdl.data.scoring.events import EventCounts, count_events
from fmnn_hdl.data.scoring.holdout import hold_out
from fmnn_hdl.data.table import Table
from fmnn_hdl.errors import UserError
from fmnn_hdl.model.threads import at_once

if TYPE_CHECKING:
    from fmnn_hdl.networks.network import SavedNetwork

MOST_LISTED = 12  # classes whose recall is printed; of more, only the worst are
MOST_COMPARED = 5000  # rows on which two networks are compared

REFIT_UNDONE = "Learning every row gave a worse network, so the one that was scored is saved."

Fitted = TypeVar("Fitted", bound="tuple[SavedNetwork, Any]")  # a network, and how it was found
ScoredOn = Literal[
    "held-out rows", "test rows", "training rows", "given rows", "rows perhaps learned before"
]


class Alarms(NamedTuple):
    """Which rows are not `known`, which are of a class that was learned, and a detector's class."""

    raised: np.ndarray
    ordinary: np.ndarray
    normal: int | None = None

    @property
    def shares(self) -> dict[str, float]:
        """Of the ordinary rows and of the others, as far as there are any."""
        parts = {"false_alarms": self.ordinary, "anomalies_found": ~self.ordinary}
        return {name: float(self.raised[own].mean()) for name, own in parts.items() if own.any()}

    def joined(self, other: "Alarms") -> "Alarms":
        raised = np.append(self.raised, other.raised)
        return Alarms(raised, np.append(self.ordinary, other.ordinary), self.normal)

    def sentences(self, scored: str) -> Iterator[str]:
        if count := int(self.ordinary.sum()):
            share = self.shares["false_alarms"]
            effect = "not `known`" if self.normal is None else "taken for anomalies"
            yield f"False alarms on {count:,} {scored}: {share:.3f} ({effect})."
        if others := len(self.ordinary) - count:
            share = self.shares["anomalies_found"]
            yield f"Anomalies found among {others:,} {scored} of other classes: {share:.3f}."


class Score(NamedTuple):
    """How a network did on some rows."""

    names: tuple[str, ...]  # the labels, or the regressed targets
    on: ScoredOn
    truth: np.ndarray  # class numbers [rows], or values [rows, targets]
    predicted: np.ndarray
    guess: Any  # the baseline's answer: the commonest class, or the mean, of the training rows
    of_frames: bool = False  # whether each row is a frame of a stream
    note: str = ""  # a sentence on how the rows were chosen
    events: EventCounts | None = None  # if each row is a true event of a labelled stream
    alarms: Alarms | None = None  # which are all of an anomaly detector's score

    @property
    def classifies(self) -> bool:
        return self.truth.ndim == 1

    @property
    def value(self) -> float:
        """The accuracy from 0 to 1, or the RMSE over all targets in their own units."""
        return accuracy_or_rmse(self.truth, self.predicted)

    @property
    def baseline(self) -> float:
        """The `value` of always answering `guess`."""
        return accuracy_or_rmse(self.truth, self.guess)

    @property
    def parts(self) -> dict[str, tuple[float, float]]:
        """Each class's recall and its share of the rows, or each target's RMSE and the mean's."""
        if self.classifies:
            rows = {self.names[n]: self.truth == n for n in np.unique(self.truth) if n >= 0}
            right = self.truth == self.predicted
            return {x: (float(right[own].mean()), float(own.mean())) for x, own in rows.items()}
        errors = (np.sqrt(np.square(self.truth - x).mean(0)) for x in (self.predicted, self.guess))
        return {name: (float(a), float(b)) for name, a, b in zip(self.names, *errors, strict=True)}

    @property
    def beats_baseline(self) -> bool:
        return self.value > self.baseline if self.classifies else self.value < self.baseline

    def joined(self, other: "Score") -> "Score":
        """The score on the rows of both."""
        return self._replace(
            truth=np.concatenate([self.truth, other.truth]),
            predicted=np.concatenate([self.predicted, other.predicted]),
            alarms=self.alarms and other.alarms and self.alarms.joined(other.alarms),
        )

    def as_json(self) -> dict[str, Any]:
        whole, part = ("accuracy", "recall") if self.classifies else ("rmse", "rmse")
        return {
            f"test_{whole}": self.value,
            f"baseline_{whole}": self.baseline,
            part: {name: value for name, (value, _) in self.parts.items()},
            f"{part}_baselines": {name: baseline for name, (_, baseline) in self.parts.items()},
            "scored_on": self.on,
            "scored_rows": len(self.truth),
            **(self.events._asdict() if self.events else {}),
            **(self.alarms.shares if self.alarms else {}),
        }

    @property
    def scored(self) -> str:
        what = "events" if self.events else "frames" if self.of_frames else "rows"
        return self.on.replace("rows", what)

    @property
    def headline(self) -> str:
        rows = f"{len(self.truth):,} {self.scored}"
        if self.classifies:
            text = f"Accuracy on {rows}: {self.value:.3f} (commonest class: {self.baseline:.3f})."
        elif len(self.names) > 1:
            return f"RMSE on {rows}:"
        else:
            text = f"RMSE on {rows}: {self.value:.4g} (always the mean: {self.baseline:.4g})."
        return text if self.beats_baseline else f"{text} This is no better than the baseline."

    def _details(self) -> Iterator[str]:
        parts = self.parts
        if self.classifies:
            worst = sorted(parts, key=parts.__getitem__)[:MOST_LISTED]
            for name in filter(worst.__contains__, parts):
                (recall, share), rows = parts[name], round(parts[name][1] * len(self.truth))
                found = f"{round(recall * rows):,} of {rows:,}"
                yield f"  Recall of {name!r}: {recall:.3f}, {found} (by chance: {share:.3f})."
        elif len(parts) > 1:
            for name, (error, mean) in parts.items():
                verdict = "" if error < 0.95 * mean else " This is no better than the baseline."
                yield f"  {name}: {error:.4g} (always the mean: {mean:.4g}).{verdict}"

    def __str__(self) -> str:
        lines = [*self.alarms.sentences(self.scored)] if self.alarms else []
        if not self.alarms or self.alarms.normal is None:
            lines[:0] = self.headline, *self._details()
        return "\n".join(filter(None, [*lines, self.note]))


def accuracy_or_rmse(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Accuracy for class numbers [rows]; RMSE for values [rows, targets]."""
    if truth.ndim == 1:
        return float(np.mean(truth == predicted))
    return float(np.sqrt(np.mean((truth - predicted) ** 2)))


def best_guess(truth: np.ndarray) -> Any:
    """The commonest class, or each target's mean."""
    return np.bincount(truth).argmax() if truth.ndim == 1 else truth.mean(axis=0)


def _answered(table: Table, encoding: Encoding) -> Table:
    """The rows that `predict` would answer, which are those that a score counts."""
    table = encoding.labelled(table)
    if not (answered := encoding.has_values(table)).any():
        raise UserError(f"{table.source} has no row with a value that the network reads.")
    return table.where(answered)


def score_of(
    predict: Callable[[Table], Any], encoding: Encoding, rows: Table, on: ScoredOn, guess: Any
) -> Score:
    rows, names = _answered(rows, encoding), encoding.labels or encoding.target_names
    return Score(names, on, encoding.truth(rows), predict(rows), guess, bool(encoding.frames))


def fit_and_score(
    table: Table,
    encoding: Encoding,
    test: Table | None,
    seed: int,
    *,
    encode: Callable[[np.ndarray], Encoding],
    fit: Callable[[Table, Encoding, int], Fitted],
    concurrent: bool = True,
) -> tuple[Fitted, Score]:
    """Fit a network to `table`, and score it on rows that it has not seen.

    With no `test` table, the score is that of a trial network, which is fitted to all but some
    held-out rows. The network of all rows is returned unless it does worse than that one.

    `encode` returns the encoding that some rows of the table give. `fit` takes rows, their encoding
    and a seed; if `concurrent`, two fits run at the same time.
    """
    learned_truth = encoding.truth(table)

    def scored(fitted: Fitted, rows: Table, on: ScoredOn, note: str = "") -> Score:
        network, rows = fitted[0], _answered(rows, encoding)
        score = score_of(network.predict, encoding, rows, on, best_guess(learned_truth))
        if encoding.classifies and len(absent := np.setdiff1d(learned_truth, score.truth)):
            note += f" Not scored, for lack of {on}: {listed([score.names[n] for n in absent])}."
        score = score._replace(note=note.strip(), alarms=(alarms := network.alarms(rows)))
        if alarms.normal is None:
            return score
        other = int(alarms.normal == 0)  # every other label, and every alarm, stands for an anomaly
        truth = np.where(alarms.ordinary, score.truth, other)
        return score._replace(truth=truth, predicted=np.where(alarms.raised, other, alarms.normal))

    if test is not None:
        labelled = encoding.labelled(test)
        encoding.truth(labelled), encoding.inputs(labelled)  # a fault shows before the training
        final = fit(table, encoding, seed)
        same = test.sources == table.sources and Path(test.sources[0]).exists()
        same = same and bool(np.isin(labelled.positions(), table.positions()).any())
        score = scored(final, labelled, "training rows" if same else "test rows")
        if isinstance(encoding, StreamEncoding) and encoding.frames.onset and encoding.classifies:
            frames = encoding.frames_of(test)
            truth, answers, counts = count_events(frames, encoding, final[0].predict(frames))
            score = score._replace(truth=truth, predicted=answers, note=str(counts), events=counts)
        return final, score
    learned, held, how, further = hold_out(table, encoding, seed)
    if not len(held):
        final = fit(table, encoding, seed)
        return final, scored(final, table, "training rows", "The table is too small to split.")

    most, own = table.take(learned), encode(learned)
    jobs = [lambda: fit(most, own, seed), lambda: fit(table, encoding, seed)]
    trial, final = at_once(jobs) if concurrent else [job() for job in jobs]
    some = np.arange(0, len(table), -(-len(table) // MOST_COMPARED))
    rows, is_learned = table.take(some), np.isin(some, learned)
    truth, finals, trials = learned_truth[some], final[0].predict(rows), trial[0].predict(rows)
    if _is_worse(trials[is_learned], finals[is_learned], truth[is_learned]):  # a bad start
        second = fit(most, own, seed ^ 1 << 31)
        seconds = second[0].predict(rows)
        if _is_worse(trials[is_learned], seconds[is_learned], truth[is_learned]):
            trial, trials = second, seconds
    if _is_worse(finals, trials, truth):
        final, how = trial, f"{how} {REFIT_UNDONE}".strip()
    score = scored(trial, table.take(held), "held-out rows", how)
    for held in further:
        learned = np.delete(np.arange(len(table)), held)
        trial = fit(table.take(learned), encode(learned), seed)
        score = score.joined(scored(trial, table.take(held), "held-out rows"))
    return final, score


def _is_worse(answers: np.ndarray, others: np.ndarray, truth: np.ndarray) -> bool:
    """True if `answers` are worse by more than chance explains, over rows or over classes."""
    if truth.ndim == 1:
        losses = (answers != truth).astype(float) - (others != truth)
        candidates = [losses, losses * Outcomes(truth).weights]
    else:  # by a fifth of a target's RMSE
        candidates = list((np.square(answers - truth) - 1.44 * np.square(others - truth)).T)
    return any(each.sum() > 2 * np.sqrt(np.square(each).sum()) for each in candidates)
