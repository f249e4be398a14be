"""Raw samples and reports from a board's sensor."""

import time
from collections.abc import Iterator, Sequence

import numpy as np

from fmnn_hdl.board.channel import BoardChannel
from fmnn_hdl.board.columns import with_rate
from fmnn_hdl.board.recorder import BATCH_SECONDS, Recording
from fmnn_hdl.data.encoding import Encoding
from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware.commands import PlainOp
from fmnn_hdl.gateware.sensors.fifo import DROPPED_BITS
from fmnn_hdl.gateware.sensors.layout import (
    REPORT_AND_HOLD,
    REPORT_WORDS,
    Report,
    SensorLayout,
    SensorStatus,
)
from fmnn_hdl.gateware.sensors.reader import Health
from fmnn_hdl.gateware.standalone.layout import RECORD

PATIENCE_SECONDS = 2.0  # a microphone takes a quarter of a second to wake
WIRING = "Check its 3.3 V supply, its ground and its wires against the pins that `build` printed."


def report(board: BoardChannel) -> Report:
    """How the sensor is, and what the board last answered. This does not disturb the board."""
    words = board.exchange([PlainOp.REPORT.word], [board.design.report_words])
    return Report.from_words(words.tolist(), decides=board.design.decides)


def sensor_fault(layout: SensorLayout, found: Report) -> tuple[str, str]:
    """What is wrong with a sensor that does not work, and the likely cause."""
    if found.health == Health.MISSING:
        cause = layout.sensor.fault(found.chip) if found.chip else f"Nothing answers. {WIRING}"
        return f"{layout.name} is missing", cause
    state = "is stalled" if found.health == Health.STALLED else "has given no sample yet"
    return f"{layout.name} {state}", WIRING


def _field(words: np.ndarray, name: str) -> np.ndarray:
    field = SensorStatus.as_shape()[name]
    return words >> field.offset & (1 << field.width) - 1


class SensorRecorder(Recording):
    """Takes each sample in the sensor's own counts, with the label from the teaching inputs.

    Each channel's name ends with the sample rate, as in `ax [100 Hz]`. A row of empty cells stands
    where samples are missing, so that no frame spans that place.

    Attributes
    ----------
    gaps, dropped : int
        Such places so far, and the samples in them that the sensor gave but the link did not carry.
    """

    def __init__(
        self, board: BoardChannel, encoding: Encoding | None = None, labels: Sequence[str] = ()
    ) -> None:
        super().__init__(board, encoding)
        layout = board.design.sensor
        assert layout
        self.layout, self.gaps, self.dropped = layout, 0, 0
        channels = [each.column for each in encoding.features] if encoding else layout.channels
        target = encoding.target_names[0] if encoding and encoding.classifies else "label"
        self.names = [*(with_rate(name, layout.rate_hz) for name in channels), target]
        labels = labels or (encoding.labels if encoding else ())
        if len(labels) > layout.classes:
            raise UserError(
                f"The board's teaching inputs name {layout.classes} classes, not {len(labels)}."
            )
        self._labels = np.array([*labels, *map(str, range(len(labels), layout.classes)), ""])

    @property
    def losses(self) -> str:
        if not self.gaps:
            return "No sample was dropped."
        slow = f"{self.dropped:,} samples were dropped, since the link or this computer was slow"
        cause = slow if self.dropped else "The sensor stopped working"
        return f"{cause}. An empty row marks each of the {self.gaps:,} gaps."

    def parts(self, rows: int | None) -> Iterator[list[list[str]]]:
        board, width = self._board, len(self.names)
        most = max(int(BATCH_SECONDS * self.layout.rate_hz), 1)
        most = min(most, (board.most_answers - REPORT_WORDS) // width)
        before, heard, after_a_sample = None, time.monotonic(), False
        while rows is None or rows > 0:
            count = min(most, rows or most)
            answers = board.exchange(
                [RECORD] * count + [REPORT_AND_HOLD], [width] * count + [REPORT_WORDS]
            )
            words, now = answers[:-REPORT_WORDS].reshape(count, width), answers[-REPORT_WORDS:]
            health, dropped = _field(now[0], "health"), int(now[1])
            if before is not None:
                self.dropped += (dropped - before) % (1 << DROPPED_BITS)
            before = dropped
            is_gap = _field(words[:, -1], "gap")
            for run in np.split(words, np.flatnonzero(np.diff(is_gap)) + 1):
                if not _field(run[0, -1], "gap"):
                    heard, after_a_sample, rows = time.monotonic(), True, rows and rows - len(run)
                    status = run[:, -1]
                    labels = np.where(_field(status, "teaching"), _field(status, "label"), -1)
                    yield [*run[:, :-1].T.astype(str).tolist(), self._labels[labels].tolist()]
                elif after_a_sample:
                    self.gaps, after_a_sample = self.gaps + 1, False
                    yield []
            if health != Health.WORKING and time.monotonic() > heard + PATIENCE_SECONDS:
                state, cause = sensor_fault(self.layout, report(board))
                raise UserError(f"On {board.port}, the {state}. {cause}")
