"""Growing a network of LUTs, and scoring each size on held-out rows."""

import copy
import logging
from collections.abc import Iterator

import numpy as np

from fmnn_hdl.frozen.circuits.size import estimated_cells
from fmnn_hdl.frozen.integer_network import BYTE_BITS, MAX_WIDTH, IntegerNetwork
from fmnn_hdl.frozen.luts.ballot import SPARE_LUTS, Ballot, Rows
from fmnn_hdl.frozen.luts.features import find_features
from fmnn_hdl.frozen.luts.neighbours import find_image, moved_rows
from fmnn_hdl.frozen.trials import Fits, Problem, Trial, choice

logger = logging.getLogger(__name__)

VOTES = (1, 3, 5, 7, 9, 11, 15, 19, 23, 31, 39, 47, 63, 79, 95, 127, 191, 255, 383, 511)
BATCHES, SCORED_BATCHES = 5, 2  # for each size
# Batches start small, since their noise shakes a network out of poor optima. Large ones settle it.
BATCH_ROWS = 4000
LAST_BATCHES, LAST_WORK = (24, 64), 50_000  # the most that keep batches times LUTs within the work
PATIENCE = 1.4  # growth stops at about this many times the cells of the best network
MORE_VOTES = 6  # but not before it has this many more votes, since the first sizes are noisy
PRICE = 0.05  # the cross-entropy that features and hidden LUTs must save to double the logic
VOTE_CELLS = 3.5  # about what a vote takes, with its share of all the rest
RARITY = 5  # a class counts as if it had at least an even share of the rows over this


class LutSearch:
    """Grows a network on each fold in step, and finishes the chosen size on all rows.

    A teacher gives the classes of all rows. With none, a moved row keeps the class that it had.
    """

    def __init__(self, problem: Problem, fits: Fits, places: np.ndarray | None) -> None:
        inputs, classes, self.n_classes, self.controls, self.teacher, self.folds = problem
        self.inputs, self.classes = inputs, self.teacher(inputs) if self.teacher else classes
        self.fits, self.rng = fits, np.random.default_rng(self.controls.seed)
        self.image = None if places is None else find_image(inputs, places)
        self.features = find_features(inputs, self.controls.input_bits or BYTE_BITS)
        sizes = np.bincount(self.classes)[self.classes]
        self.weights = np.maximum(1, len(inputs) / (RARITY * self.n_classes * sizes))
        self.pool = int(np.clip(32 * len(inputs), 4096, max(40_000, min(3 * len(inputs), 200_000))))
        self._ballots: dict[int, Ballot] = {}

    def trials(self) -> list[Trial]:
        """Each size that fits, up to a little past the best."""
        folds = self.folds
        learned = [self._rows(fold.learned) for fold in folds]
        held = [Rows.of(self.features, self.inputs[x], self.classes[x]) for _, x in folds]
        weights = self.weights[np.concatenate([fold.held_out for fold in folds])]
        ballots = [Ballot(self.features, self.n_classes, self.controls.lut_inputs) for _ in folds]
        found: list[Trial] = []
        for votes in self._sizes(found):
            logger.info("Trying neurons of one LUT; votes for each class: %d", votes)
            grown, errors = copy.deepcopy(ballots), []
            for ballot in grown:
                ballot.grow(votes, self.rng)
            for size in self._batches(BATCHES, most=4 * len(self.inputs)):
                for ballot, rows in zip(grown, learned, strict=True):
                    self._learn(ballot, rows, size)
                wrong = np.concatenate([*map(Ballot.mistakes, grown, held)])
                errors.append(np.average(wrong, weights=weights))
            if self.fits(network := grown[0].network(self.inputs.shape[1])):
                ballots, self._ballots[votes] = grown, grown[0]
                error = float(np.mean(errors[-SCORED_BATCHES:]))
                doubt = np.sqrt(error * (1 - error) * len(weights) + 1) / len(weights)
                cells = estimated_cells(network, self.controls.lut_inputs)
                found.append(Trial(network, cells, error, float(doubt)))
        return found

    def _sizes(self, found: list[Trial]) -> Iterator[int]:
        """The votes to try, as `found` grows. After one size too large, two between."""
        for votes in VOTES:
            if votes * self.n_classes + SPARE_LUTS > MAX_WIDTH:
                return
            yield votes
            if votes not in self._ballots:
                for _ in range(2):
                    fitting = max(self._ballots, default=0)
                    if (between := (fitting + votes) // 2) > fitting:
                        yield between
                        votes = votes if between in self._ballots else between
                return
            best = choice(found, self.controls.thrift)
            larger = found[-1].cells > PATIENCE * best.cells + 50
            if best.error == 0 or (larger and votes >= best.network.votes + MORE_VOTES):
                return

    def finished(self, trial: Trial) -> IntegerNetwork:
        """The trial's network after longer training on all rows, as far as it still fits."""
        ballot, network = self._ballots[trial.network.votes], trial.network
        rows, dearness = self._rows(np.arange(len(self.inputs))), 1.0
        batches = np.clip(LAST_WORK // len(ballot.luts.tables), *LAST_BATCHES)
        for size in self._batches(batches, most=self.pool):
            self._learn(ballot, rows, size, dearness)
            if self.fits(latest := ballot.network(self.inputs.shape[1])):
                network, dearness = latest, max(1, dearness / 1.1)
            else:
                dearness *= 1.3
        return network

    def _batches(self, count: int, *, most: int) -> list[int]:
        """The rows of each batch. They grow, though not past `most`."""
        first, last = min(BATCH_ROWS, self.pool // 3), max(4 * BATCH_ROWS, self.pool // 6)
        return list(np.geomspace(first, max(first, min(last, most)), count, dtype=int))

    def _learn(self, ballot: Ballot, rows: Rows, size: int, dearness: float = 1) -> None:
        cells = VOTE_CELLS * ballot.votes * (self.n_classes if self.n_classes > 2 else 1)
        ballot.learn(rows, size, dearness * PRICE / cells, self.rng)

    def _rows(self, real: np.ndarray) -> Rows:
        """The real rows, and as many moved ones as fill the pool, in a random order."""
        inputs, classes, weights = self.inputs[real], self.classes[real], self.weights[real]
        kept = self.rng.permutation(len(real))[: self.pool // 2]
        chosen = self.rng.choice(len(real), self.pool - len(kept), p=weights / weights.sum())
        moved = inputs[chosen]
        if self.controls.held_out:
            moved = moved_rows(inputs, classes, chosen, self.image, self.rng)
        taught = self.teacher(moved) if self.teacher else classes[chosen]
        order = self.rng.permutation(self.pool)
        rows = np.vstack([inputs[kept], moved])[order]
        return Rows.of(self.features, rows, np.append(classes[kept], taught)[order])
