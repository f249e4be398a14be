"""Rows from a board's pins."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from fmnn_hdl.board.channel import BoardChannel
from fmnn_hdl.board.columns import input_name, target_name
from fmnn_hdl.data.encoding import Encoding
from fmnn_hdl.data.table import write_csv
from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware.standalone.layout import RECORD, UNSTEADY

logger = logging.getLogger(__name__)

BATCH_SECONDS = 0.05  # all that an interruption can lose
_WARN_AFTER = 100  # intervals in a row that are left out before the user is told


class Recording:
    """A table that grows as a board gives its rows. `encoding` must be the board's own."""

    names: list[str]

    def __init__(self, board: BoardChannel, encoding: Encoding | None) -> None:
        if encoding is not None:
            board.require_columns(encoding)
        self._board, self.saved_rows = board, 0

    def save(self, path: Path, rows: int | None = None) -> None:
        """Write a new table, for ever or until it has `rows`.

        Rows cannot be had again, so each batch is in the file before the next is read.
        """
        with ExitStack() as stack:
            file = None
            for part in self.parts(rows):
                columns = dict(zip(self.names, part or [[""]] * len(self.names), strict=True))
                text = write_csv(columns, header=file is None)
                if file is None:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    file = stack.enter_context(path.open("xb"))
                    stack.callback(os.fsync, file.fileno())
                file.write(text.encode())
                file.flush()
                self.saved_rows += len(part[0]) if part else 0

    def parts(self, rows: int | None) -> Iterator[list[list[str]]]:
        """The columns of some rows at a time, as text. No columns stand for an empty row."""
        raise NotImplementedError


class Recorder(Recording):
    """Samples the input and teaching pins. The board neither learns nor answers meanwhile.

    Columns are named x0, x1, ... and y or y0, y1, ..., unless an `encoding` names them.
    The name of a pulse rate ends with the full scale, as in `x0 [20000 Hz]`.
    """

    def __init__(self, board: BoardChannel, encoding: Encoding | None = None) -> None:
        if (layout := board.design.pins) is None:
            raise UserError(
                f"The design on {board.port} has no pins to record. "
                "Build it with --pins pulses, --pins levels or --sensor, and flash it again."
            )
        super().__init__(board, encoding)
        self.layout = layout
        inputs = [f"x{n}" for n in range(layout.inputs)]
        targets = ["y"] if layout.targets == 1 else [f"y{n}" for n in range(layout.targets)]
        self._labels = tuple(map(str, range(layout.classes)))
        if encoding is not None:
            inputs = [feature.column for feature in encoding.features]
            targets, self._labels = list(encoding.target_names), encoding.labels
        self.names = [input_name(name, layout) for name in inputs]
        self.names += [target_name(name, layout) for name in targets if layout.taught]

    def parts(self, rows: int | None) -> Iterator[list[list[str]]]:
        """An interval is left out if a level changed in it, or if the pins teach no class."""
        layout, left_out = self.layout, 0
        most = min(max(int(BATCH_SECONDS / layout.interval_seconds), 1), _WARN_AFTER)
        while rows is None or rows > 0:
            intervals = min(most, rows or most)
            answers = self._board.exchange([RECORD] * intervals, [len(self.names)] * intervals)
            words = answers.reshape(intervals, -1)
            readings = (words & UNSTEADY - 1).astype(np.uint8)
            kept, classified = words[:, 0] & UNSTEADY == 0, layout.taught and layout.classes
            if classified:
                kept &= layout.class_of(readings[:, -1]) < layout.classes
            if left_out < _WARN_AFTER <= left_out + intervals and not kept.any():
                logger.warning(
                    "No rows: a level keeps changing, or the teaching pins show no class."
                )
            left_out = 0 if kept.any() else left_out + intervals
            if len(readings := readings[kept]):
                rows = rows and rows - len(readings)
                shares = readings / [column.full for column in layout.columns]
                texts = [[f"{share:g}" for share in column] for column in shares.T]
                if classified:
                    texts[-1] = [self._labels[n] for n in layout.class_of(readings[:, -1])]
                yield texts
