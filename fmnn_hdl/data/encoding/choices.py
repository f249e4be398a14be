"""What a user may choose about a table's columns, for either kind of network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np

from fmnn_hdl.data.encoding import Encoding, StreamEncoding, fit_encoding
from fmnn_hdl.data.table import Table
from fmnn_hdl.errors import UserError
from fmnn_hdl.spec import Task

_OF_TABLES = ("task", "ignore", "keep", "categorical", "group")
_OF_STREAMS = ("frame", "hop", "sample_rate", "row_frames", "sensor", "events")


@dataclass(frozen=True, kw_only=True)
class ColumnChoices:
    """The options of `fmnn train` and `fmnn freeze` that have the same names.

    `false_alarms` and `keep_examples` are for a network's modes and its examples.
    """

    task: Task | None = None
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    categorical: Sequence[str] = ()
    group: str | None = None
    frame: int | None = None
    hop: int | None = None
    sample_rate: float | None = None
    row_frames: int | None = None
    sensor: str | None = None
    events: bool = False
    false_alarms: float = 0.01
    keep_examples: bool = False

    @property
    def framed(self) -> bool:
        """True if the rows are samples in time, or whole frames."""
        return self.frame is not None or self.row_frames is not None

    def encoding(
        self, table: Table, targets: Sequence[str], rows: np.ndarray | None = None, *, seed: int = 0
    ) -> Encoding:
        """`rows` set a table's scales. A stream's are set without what `seed` holds out."""
        if self.framed and self.categorical:
            raise UserError("With --frame, every column is a signal. Leave out --categorical.")
        if self.framed:
            from fmnn_hdl.data.encoding.frames.fitting import fit_frame_encoding  # loads numba

            return fit_frame_encoding(table, targets, self, seed)
        for name in (name for name in _OF_STREAMS if getattr(self, name) not in (None, False)):
            raise UserError(f"--{name.replace('_', '-')} does nothing without --frame.")
        if table.rates:
            advice = "Give --frame N, to learn N at a time."
            raise UserError(f"{table.source} holds samples in time. {advice}")
        options = {name: getattr(self, name) for name in _OF_TABLES} | self.scaling(table)
        return fit_encoding(table, targets, rows=rows, **options)

    def keeps_frames_of(self, encoding: Encoding) -> bool:
        """False if these choices contradict how `encoding` cuts a stream into frames."""
        if not isinstance(encoding, StreamEncoding):
            return not any(getattr(self, name) for name in _OF_STREAMS)
        frames = encoding.frames
        own = frames.frame, frames.hop, encoding.sensor, bool(frames.onset)
        chosen = self.frame, self.hop, self.sensor, self.events or None
        return all(choice in (None, its) for choice, its in zip(chosen, own, strict=True))

    def rescaled(self, encoding: Encoding, table: Table, rows: np.ndarray) -> Encoding:
        """Return `encoding` with the scales and ranges that only these rows would give."""
        if encoding.frames:  # its scales never saw the held-out frames
            return encoding
        used = [feature.column for feature in encoding.features]
        same = replace(
            self,
            task="classify" if encoding.classifies else "regress",
            keep=used,
            ignore=[name for name in table.names if name not in used],
        )
        own = same.encoding(table, encoding.target_names, rows)
        if own.n_inputs != encoding.n_inputs:
            return encoding
        return msgspec.structs.replace(
            encoding, features=own.features, ranges=own.ranges, differences=own.differences
        )

    def scaling(self, table: Table) -> dict[str, Any]:
        """Further parameters of `fit_encoding`, which suit the kind of network."""
        return {}
