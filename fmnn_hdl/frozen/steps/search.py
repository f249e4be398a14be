"""Choosing the number of step neurons and the fewest bits that keep the accuracy."""

import logging
import math
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from fmnn_hdl.frozen.circuits.size import PARALLEL_CELLS, estimated_cells
from fmnn_hdl.frozen.distillation import DistillationSet, nearby_rows
from fmnn_hdl.frozen.integer_network import BYTE_BITS, IntegerNetwork
from fmnn_hdl.frozen.reference import last_outputs, layer_outputs, top_bits
from fmnn_hdl.frozen.rounding import LinearFit, regression
from fmnn_hdl.frozen.steps import pruning
from fmnn_hdl.frozen.steps.staircase import with_placed_steps
from fmnn_hdl.frozen.steps.student import Design, train_student
from fmnn_hdl.frozen.steps.teacher import train_teacher
from fmnn_hdl.frozen.trials import SURROUNDING_CELLS, Problem, Trial

logger = logging.getLogger(__name__)

MOST_HIDDEN = 64
SWEEPS = 2
RESTARTS = 4
RESTART_BUDGET = 256  # first-layer weights, over all restarts
PRUNED = 3  # pruning seldom divides the logic by more than this
USUAL_SHARE = 0.7  # of their estimated cells, that step neurons take once sums are shared
FINE_PENALTY = 0.3  # the share of the L1 penalty under which a fine design keeps enough weights


class Candidate(NamedTuple):
    """A trained design."""

    design: Design
    network: IntegerNetwork
    unit: float  # for regression, what one count of an output stands for
    loss: float  # of accuracy, against the teacher
    logic: int  # its estimated cells, and those around any circuit
    cost: float  # the loss, plus the thrift for each doubling of the logic


def _best_of(*candidates: Candidate) -> Candidate:
    return min(candidates, key=lambda candidate: candidate.cost)


class StepSearch:
    """Trains step networks to imitate a teacher, for as long as they might beat `rival`.

    With no teacher given, float networks are trained for the purpose.
    """

    def __init__(self, problem: Problem, rival: Trial | None) -> None:
        inputs, targets, n_classes, self.controls, teacher, folds = problem
        self.rival, self.rng = rival, np.random.default_rng(self.controls.seed)
        self.classifies = classifies = n_classes > 0
        self.centre, self.spread = targets.mean(0), max(1.0, math.sqrt(targets.var(0).mean()))
        self.tried: list[Candidate] = []

        def standardized(answers: np.ndarray) -> np.ndarray:
            if classifies:
                return np.eye(n_classes, dtype=np.float32)[answers][:, int(n_classes == 2) :]
            return ((answers - self.centre) / self.spread).astype(np.float32)

        count, classes = np.clip(12 * len(inputs), 4096, 16384), targets if classifies else None
        rows = [nearby_rows(inputs, classes, count, self.rng) for _ in range(2)]
        if teacher:
            error, wanted = 0.0, [standardized(teacher(x)) for x in rows]
        else:
            logger.info("Training float networks")
            floats = train_teacher(problem._replace(targets=standardized(targets)), self.rng)
            wrong = floats.wrong / sum(len(fold.held_out) for fold in folds)
            error, wanted = wrong if classifies else floats.error**0.5, [*map(floats.predict, rows)]
        self.training, self.validation = (
            DistillationSet(x, y, classifies, error) for x, y in zip(rows, wanted, strict=True)
        )

    def trials(self) -> list[Trial]:
        """Tune each size that the user left open, in turn: neurons, input bits, weight bits."""
        best = self._grown()
        if self._can_win(best):
            for name, least in (("input_bits", 1), ("weight_bits", 2)):
                if getattr(self.controls, name) is None:
                    best = self._climb(best, name, [*range(least, BYTE_BITS + 1)])
        return [*map(self._trial, self.tried)]

    def _trial(self, found: Candidate) -> Trial:
        network, cells = found.network, round(USUAL_SHARE * estimated_cells(found.network))
        if not self.classifies:
            network = regression(network, found.unit * self.spread, self.centre)
        return Trial(network, cells, self.training.teacher_error + found.loss)

    def _grown(self) -> Candidate:
        controls, thrift = self.controls, self.controls.thrift
        size = (
            min(max(1, self.training.targets.shape[1] - 1), MOST_HIDDEN) if self.classifies else 2
        )
        input_bits = controls.input_bits or (4 if self.classifies else 6)
        best = self._try(Design(controls.hidden or (size,), input_bits, controls.weight_bits or 3))
        # Doubling the neurons adds about the thrift to the cost, so a smaller loss cannot repay it.
        while not controls.hidden and size < MOST_HIDDEN and best.loss > thrift:
            stalled = size >= 4 * best.design.hidden[0] and best.loss < 10 * thrift
            if stalled or not self._can_win(self.tried[-1], grown=True):
                break
            size = min(2 * size, MOST_HIDDEN)
            best = _best_of(best, self._try(best.design._replace(hidden=(size,))))

        # Small differences between columns need finer inputs, finer weights and more of them, all
        # at once. A change to any one gains nothing, so no climb would get there.
        if best.loss > 2 * thrift and self._can_win(best, grown=True):
            bits = controls.input_bits or input_bits + 2, controls.weight_bits or 5
            best = _best_of(
                best, fine := self._try(Design(best.design.hidden, *bits, FINE_PENALTY))
            )
            if best is fine and not controls.hidden:
                sizes = sorted({math.ceil(fine.design.hidden[0] * 2.0**k) for k in range(-2, 3)})
                best = self._climb(best, "hidden", [(n,) for n in sizes if n <= MOST_HIDDEN])
        return best

    def _climb(self, start: Candidate, name: str, values: list) -> Candidate:
        """Step a field of the design down `values` while the cost falls; if it never does, up."""
        best, origin = start, values.index(getattr(start.design, name))
        for steps in (values[:origin][::-1], values[origin + 1 :]):
            for value in steps:
                if (other := self._try(start.design._replace(**{name: value}))).cost >= best.cost:
                    break
                best = other
            if best is not start:
                break
        return best

    def _can_win(self, candidate: Candidate, *, grown: bool = False) -> bool:
        """Whether it might beat the rival once it is tuned, or `grown` as well.

        At best tuning halves the loss, and each doubling of the logic takes three quarters of it.
        One that already has more logic and twice the error does not catch up.
        """
        if not (rival := self.rival):
            return True
        thrift, floor, loss = self.controls.thrift, self.training.teacher_error, candidate.loss
        if candidate.logic > rival.cells and floor + loss > 2 * (rival.error + rival.doubt):
            return False
        room = rival.cost(thrift) - floor - thrift * math.log2(candidate.logic / PRUNED)
        return any(loss / 4**k + thrift * k < room for k in (1, 2, 3)) if grown else loss / 2 < room

    def _try(self, design: Design) -> Candidate:
        """The best of a few random starts, each pruned for as long as its cost falls."""
        logger.info("Trying %s", design)
        size = self.training.inputs.shape[1] * design.hidden[0]
        restarts = range(np.clip(RESTART_BUDGET // size, 1, RESTARTS))
        best = _best_of(*(self._refitted(self._trained(design)) for _ in restarts))
        while self.classifies and self.controls.input_bits is None and self._can_win(best):
            if (narrower := self._narrowed(best)) is best:
                break
            best = self._refitted(narrower)
        self.tried.append(best)
        return best

    def _trained(self, design: Design) -> Candidate:
        network = train_student(self.training, design, self.controls, self.rng)
        if not self.classifies and len(design.hidden) == 1:
            network = with_placed_steps(network, self.training)
        return self._finished(design, network)

    def _judged(self, design: Design, network: IntegerNetwork, unit: float = 1.0) -> Candidate:
        outputs = last_outputs(network, top_bits(self.validation.inputs, network.input_bits))
        loss = self.validation.loss(outputs * unit)
        logic = estimated_cells(network) + SURROUNDING_CELLS
        cost = loss + self.controls.thrift * math.log2(logic)
        return Candidate(design, network, unit, loss, logic, cost)

    def _finished(self, design: Design, network: IntegerNetwork) -> Candidate:
        """Drop idle neurons; fit a regression's output layer to the steps that remain."""
        network = pruning.without_idle_neurons(network)
        if self.classifies:
            return self._judged(design, network)
        *hidden, _ = network.weighted_layers
        signals = [top_bits(self.training.inputs, network.input_bits)]
        for layer in hidden:
            signals.append(layer_outputs(layer, signals[-1]))
        fit = LinearFit(np.hstack(signals), self.training.targets)
        lasts = (fit.output_layer(bits, skip=True) for bits in range(4, BYTE_BITS + 1))
        options = ((replace(network, layers=(*hidden, last)), unit) for last, unit in lasts)
        return _best_of(*(self._judged(design, *option) for option in options))

    def _limit(self, best: Candidate) -> int:
        """The largest weight that pruning may make.

        A column that loses bits has its weights doubled. Only the serial circuit pays for that.
        """
        if self.controls.weight_bits or best.logic > PARALLEL_CELLS:
            return max(best.design.limit, np.abs(best.network.weighted_layers[0].weights).max())
        return min(2 * best.design.limit + 2, 127)

    def _refitted(self, best: Candidate) -> Candidate:
        for _ in range(SWEEPS * self._can_win(best)):
            price = self.controls.thrift / (best.logic * math.log(2))
            if not self.classifies:
                price *= 2 * (best.loss + self.training.teacher_error)  # in squared error
            network = pruning.refit_first_layer(
                best.network, self.training, unit=best.unit, limit=self._limit(best), price=price
            )
            if (refitted := self._finished(best.design, network)).cost >= best.cost:
                break
            best = refitted
        return best

    def _narrowed(self, best: Candidate) -> Candidate:
        """Drop the lowest bit of each column, wherever that lowers the cost."""
        if best.network.synapses <= pruning.SWAP_BUDGET:
            for column in range(best.network.n_inputs):
                options = pruning.with_one_bit_less(best.network, column, self._limit(best))
                best = _best_of(best, *(self._judged(best.design, each) for each in options))
        return best
