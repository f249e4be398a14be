"""What every saved network can do, whatever its kind."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

import msgspec
import numpy as np
from msgspec.structs import replace

from fmnn_hdl.data.encoding import Encoding
from fmnn_hdl.data.scoring.scores import Alarms
from fmnn_hdl.data.table import Table
from fmnn_hdl.errors import UserError
from fmnn_hdl.files import write_whole
from fmnn_hdl.model.mode_fitting import FALSE_ALARMS, Rows, fit_modes, rows_to_fit
from fmnn_hdl.model.modes import Mode, Modes
from fmnn_hdl.networks.calibration import fit_sharpness, probabilities
from fmnn_hdl.spec import CONFIDENCE_BITS, DISTANCE_UNIT, SETTLED

if TYPE_CHECKING:  # Amaranth and numba load slowly, so each method imports what it needs.
    from fmnn_hdl.gateware.commands import Core
    from fmnn_hdl.gateware.link.identity import Identity
    from fmnn_hdl.networks.pulse import PulseNetwork

FORMAT = 3
ANOMALY = "anomaly"  # what a detector calls a row that it does not know
CALIBRATED_ON = 2000  # rows, at most
_LIST_OF_NUMBERS = re.compile(rb"\[\n[-+.e\d,\s]+\]")  # a JSON string cannot hold a raw line end


class Scores(NamedTuple):
    """How far a network's answers can be trusted, for each row.

    Attributes
    ----------
    confidence
        From 0 to 255, as DECIDE answers it; 0 for a row that is not known.
    known
        Whether the row is like the training rows of the class that it is given.
    probabilities
        As [rows, classes].
    distance
        From the nearest mode, as DECIDE answers it. A row is known below `DISTANCE_UNIT`.
    """

    confidence: np.ndarray
    known: np.ndarray
    probabilities: np.ndarray
    distance: np.ndarray


class SavedNetwork(
    msgspec.Struct, frozen=True, kw_only=True, tag_field="kind", forbid_unknown_fields=True
):
    """A network with all that is needed to use it on a table or to build it.

    Attributes
    ----------
    encoding
        How a table's columns become its inputs, and what its outputs mean.
    score
        What training printed of these weights, if it scored them.
    modes
        The usual inputs of each class, or of a regressor. They decide what is `known`.
    normal
        The number of the class, if it was trained on one alone.
    sharpness
        Scales the evidence for each class, so that probabilities are calibrated.
    """

    format: int = FORMAT
    encoding: Encoding
    modes: Modes | None = None
    normal: int | None = None
    sharpness: float = 1.0
    score: str = ""

    _MOST_SHARPNESS: ClassVar[float] = np.inf

    def save(self, path: Path | str) -> None:
        """Write the network file atomically."""
        text = msgspec.json.format(msgspec.json.encode(self), indent=2)
        compact = _LIST_OF_NUMBERS.sub(lambda found: b"".join(found[0].split()), text)
        write_whole(Path(path), compact + b"\n")

    @property
    def kind(self) -> str:
        """Either "pulse" or "frozen"."""
        return str(self.__struct_config__.tag)

    @property
    def learner(self) -> "PulseNetwork | None":
        """This network if it can learn, and otherwise None."""
        return None

    def require_learner(self, advice: str) -> "PulseNetwork":
        """This network if it can learn, and otherwise an error that ends with `advice`."""
        if self.learner is None:
            raise UserError(f"A {self.kind} network cannot learn. {advice}")
        return self.learner

    @property
    def shape(self) -> tuple[int, ...]:
        """The inputs, the neurons of each hidden layer, and the outputs."""
        raise NotImplementedError

    @property
    def synapses(self) -> int:
        raise NotImplementedError

    @property
    def answers_per_row(self) -> int:
        """The words that its core answers to PREDICT."""
        raise NotImplementedError

    @property
    def answer_range(self) -> range:
        """The values that such a word can have."""
        raise NotImplementedError

    @property
    def top_answer(self) -> int:
        """The word that stands for the last class, the fastest rate or the highest level."""
        raise NotImplementedError

    def weight_matrices(self) -> list[np.ndarray]:
        """Each layer's weights as [neurons, sources], with the bias as a last source."""
        raise NotImplementedError

    def answers(self, inputs: np.ndarray) -> np.ndarray:
        """Compute on the host what its core answers to int8 rows: [rows, answers_per_row]."""
        raise NotImplementedError

    def meaning(self, words: np.ndarray) -> np.ndarray:
        """Turn a core's answers into class numbers, or values in the targets' own units."""
        raise NotImplementedError

    def predict(self, table: Table) -> np.ndarray:
        """The `meaning` of its `answers` to the rows of a table."""
        return self.meaning(self.answers(self.encoding.inputs(table)))

    @property
    def class_modes(self) -> Modes:
        """`modes`, or for a file with none, modes under which every row is known."""
        if self.modes:
            return self.modes
        inputs, owners = self.shape[0], range(max(len(self.encoding.labels), 1))
        boxes = (Mode(n, 1, 255, SETTLED, (-128,) * inputs, (127,) * inputs) for n in owners)
        return Modes(inputs, tuple(boxes), scaled=False)

    def region_words(self, region: int) -> list[int]:
        """What a board holds of it in a `Region`. A network that cannot learn has modes alone."""
        return self.class_modes.state()

    def with_blank_modes(self) -> Self:
        """This network with modes that know no row, and are yet to be taught."""
        inputs, classes = self.shape[0], max(len(self.encoding.labels), 1)
        return replace(self, modes=Modes.blank(inputs, classes, self.normal))

    def with_normal(self, normal: int | None) -> Self:
        """This network as an anomaly detector for that class, or with None as no detector."""
        return replace(self, normal=normal)

    @property
    def detects_anomalies(self) -> bool:
        """Whether it has one class of normal rows, so that an unknown row is an anomaly."""
        others = self.class_modes.taught_classes - {self.normal}
        return self.normal is not None and {self.encoding.labels[n] for n in others} <= {ANOMALY}

    @property
    def has_one_class(self) -> bool:
        """Whether it is a detector with no reserved class, so that only its modes can learn."""
        labels = self.encoding.labels
        return self.normal is not None and set(labels) <= {labels[self.normal], ANOMALY}

    def scores(self, inputs: np.ndarray, words: np.ndarray) -> Scores:
        """For int8 rows and the core's answers to them."""
        classes = self.meaning(words) if self.encoding.classifies else np.zeros(len(words), np.intp)
        distance = self.class_modes.distances(inputs, classes)
        known, full = distance < DISTANCE_UNIT, (1 << CONFIDENCE_BITS) - 1
        if not self.encoding.classifies:
            return Scores(known * full, known, np.empty((len(inputs), 0)), distance)
        shares = probabilities(self._evidence(inputs, words), self.sharpness)
        return Scores(known * self._confidences(words), known, shares, distance)

    def alarms(self, table: Table) -> Alarms:
        """Which of a labelled table's rows, or of its frames, are not `known`, and should be."""
        inputs = self.encoding.inputs(table)
        normal = self.normal if self.detects_anomalies else None
        classes = self.encoding.truth(table) if self.encoding.classifies else np.zeros(len(inputs))
        usual = self.class_modes.taught_classes if normal is None else {normal}
        ordinary = np.isin(classes, [*usual])
        return Alarms(~self.scores(inputs, self.answers(inputs)).known, ordinary, normal)

    def decisions(self, inputs: np.ndarray, *, distance: bool = False) -> np.ndarray:
        """Compute on the host the words that DECIDE answers to each int8 row."""
        scores = self.scores(inputs, words := self.answers(inputs))
        answers = self.meaning(words) if self.encoding.classifies else words
        trust = scores.confidence + (scores.known << CONFIDENCE_BITS)
        return np.column_stack([answers, trust, *[scores.distance] * distance])

    def calibrated(
        self, table: Table, samples: np.ndarray, *, false_alarms: float = FALSE_ALARMS
    ) -> Self:
        """This network with the modes and the sharpness that its training rows give.

        `samples` is `encoding.samples(table)`. Of new rows, the share `false_alarms` will not be
        known. A class with no rows keeps the modes that it has.
        """
        if not 0 < false_alarms <= 0.5:
            raise UserError(f"--false-alarms must be above 0 and at most 0.5, not {false_alarms}.")
        encoding, inputs = self.encoding, samples[:, : self.shape[0]].view(np.int8)
        classes, earlier = samples[:, -1] * encoding.classifies, self.modes
        taught = {*np.unique(classes).tolist(), *(earlier.taught_classes if earlier else ())}
        normal = min(taught) if encoding.classifies and len(taught) == 1 else None
        network = self.with_normal(normal).with_blank_modes()
        some = rows_to_fit(inputs, classes)
        recordings = encoding.recordings(encoding.labelled(table))
        answers = classes[some]
        if encoding.classifies:
            evenly = np.arange(0, len(inputs), -(-len(inputs) // CALIBRATED_ON))
            asked, places = np.unique(np.append(some, evenly), return_inverse=True)
            words, even_words = np.split(self.answers(inputs[asked])[places], [len(some)])
            answers, evidence = self.meaning(words), self._evidence(inputs[evenly], even_words)
            sharpness = fit_sharpness(evidence, classes[evenly], self._MOST_SHARPNESS)
            network = replace(network, sharpness=sharpness)
        rows = Rows(inputs[some], classes[some], answers, recordings[some])
        modes = fit_modes(network.class_modes, rows, false_alarms)
        return replace(network, modes=modes.completed_by(earlier) if earlier else modes)

    def with_labels(self, labels: tuple[str, ...]) -> Self:
        """This network with other names for its classes."""
        return replace(self, encoding=replace(self.encoding, labels=labels))

    def numbered(self) -> Self:
        """This network with its classes named 0, 1, 2, ..."""
        return self.with_labels(tuple(map(str, range(len(self.encoding.labels)))))

    def with_score(self, score: object) -> Self:
        """This network with the text of its `Score`, for `fmnn show`."""
        return replace(self, score=str(score))

    def _confidences(self, words: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _evidence(self, inputs: np.ndarray, words: np.ndarray) -> np.ndarray:
        """A number for each row and class, which rises with the logarithm of its probability."""
        raise NotImplementedError

    def describe_answers(self) -> Iterator[str]:
        """Sentences that tell a user of the core how to read its answers."""
        raise NotImplementedError

    def core(
        self,
        *,
        lanes: int | None = None,
        learns: bool = True,
        decides: bool = False,
        adapts: bool = False,
    ) -> "Core":
        """Its gateware, which starts from its weights.

        `lanes` and `learns` are those of `PulseCore`. `decides` adds a `Decider`. `adapts` adds an
        `ExampleMemory` in block RAM, and for a classifier a `Decider` too.
        """
        from fmnn_hdl.design import Plan, assemble

        plan = Plan(
            network=self,
            lanes=lanes,
            learns=learns,
            decides=decides or None,
            adapts=adapts,
            store_bytes=0,
            link=False,
        )
        return assemble(plan).component()

    def row_core(self, *, lanes: int | None = None, learns: bool = True) -> "Core":
        """The part of `core` that takes rows of inputs."""
        raise NotImplementedError

    def arrangement(self, lanes: int | None) -> str:
        """A few words on how `core(lanes=lanes)` is built, such as "parallel"."""
        raise NotImplementedError

    def fixed_size(self) -> tuple[int, list[tuple[int, int]]]:
        """About the logic cells of a core with no lanes, and each memory's width and depth."""
        raise NotImplementedError

    def most_clocks(self, lanes: int | None) -> int:
        """An upper bound on the clocks that its core takes to predict or learn one row."""
        raise NotImplementedError

    def fixed_identity(self) -> "Identity":
        """What a board reports if it holds this network with weights that cannot change."""
        from fmnn_hdl.gateware.link.identity import Identity

        contents, frames = self._fixed_contents(), self.encoding.frames
        return Identity.fixed(self.shape, (contents, frames) if frames else contents)

    def _fixed_contents(self) -> object:
        """All that decides the answers of `row_core`."""
        raise NotImplementedError

    def _require_encoding(self, inputs: int, classifies: bool) -> None:
        if (made := self.encoding.n_inputs) != inputs:
            raise UserError(f"the network has {inputs} inputs, but the columns make {made}")
        if self.encoding.classifies != classifies:
            raise UserError("a classifier needs labels, and a regressor none")
        count = max(len(self.encoding.labels), 1)
        if self.modes:
            self.modes.check(inputs, count)
        if self.normal not in (None, *range(len(self.encoding.labels))):
            raise UserError(f"the normal class must be one of the labels, not number {self.normal}")
        if not 0 < self.sharpness < 1e6:
            raise UserError(
                f"the sharpness must be above 0 and below a million, not {self.sharpness}"
            )
