"""The encoding of a table whose rows are samples in time."""

from collections.abc import Iterator

import numpy as np

from fmnn_hdl.data.encoding.base import Answers, BaseEncoding
from fmnn_hdl.data.encoding.frames.stream import Channels, FrameTable, every_frame
from fmnn_hdl.data.reading.table import LINE_BITS, Table
from fmnn_hdl.errors import UserError
from fmnn_hdl.frame_spec import FULL_SCALE, FrameSpec


class StreamEncoding(BaseEncoding, frozen=True, kw_only=True, tag="stream"):
    """`features` are the channels, whose scales give 16-bit samples.

    Parameters
    ----------
    frames
        The features of each frame, which are the network's inputs.
    sample_rate
        In Hz, if it is known. Files at any other rate are resampled to it.
    pads
        Whether a recording that is shorter than a frame is padded to one, as clips are.
    row_columns
        If each row is a whole frame: its columns, in which the channels take turns.
    sensor
        The sensor whose counts the samples were converted to, if any.
    """

    frames: FrameSpec
    sample_rate: float | None = None
    pads: bool = False
    row_columns: tuple[str, ...] = ()
    sensor: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        plain = all(not x.categories and x.scales[0].gain > 0 for x in self.features)
        if not plain or len(self.features) != self.frames.channels:
            raise ValueError("each channel must be a column of numbers with a gain above 0")
        if self.frames.bipolar != self.bipolar:
            raise ValueError("the frames and the encoding disagree on being bipolar")
        if self.sample_rate is not None and not 0 < self.sample_rate < 1e12:
            raise ValueError(f"the sample rate must be above 0 Hz, not {self.sample_rate}")
        if len(self.row_columns) not in (0, self.frames.frame * self.frames.channels):
            raise ValueError("a row must have a column for each sample of a frame")

    @property
    def n_inputs(self) -> int:
        return len(self.frames.features)

    def frames_of(self, table: Table) -> FrameTable:
        if isinstance(table, FrameTable):
            return table
        channels = Channels(*(getattr(self, name) for name in Channels._fields))
        return every_frame(table, channels, self.frames.framing)

    presented = frames_of

    def labelled(self, table: Table) -> FrameTable:
        return self.frames_of(table).with_targets(self.target_names, throughout=self.classifies)

    def inputs(self, table: Table) -> np.ndarray:
        from fmnn_hdl.model.features import scaled  # numba loads slowly

        return scaled(self.frames, self.frames_of(table).values(self.frames))

    def has_values(self, table: Table) -> np.ndarray:
        return np.ones(len(self.frames_of(table)), bool)

    def renamed_as(self, table: Table) -> "StreamEncoding":
        return self if self.row_columns else super().renamed_as(table)

    def aligned(self, answers: Answers, table: Table) -> Answers:
        """Each frame gets the number of its last row in its file, counting empty rows too."""
        frames = self.frames_of(table)
        table, rows = frames.stream.table, frames.stream.rows(frames.ends)
        tops = frames.files.astype(np.int64) << LINE_BITS
        above, before = np.searchsorted(table.empty_lines, [tops, table.positions(rows)])
        numbers = rows + 1 - np.searchsorted(table.files, frames.files) + before - above
        row = {"last row" if "row" in answers else "row": numbers.astype(str).tolist()}
        return table.file_column(frames.files, answers) | row | answers

    def require_ranges(self, table: Table, relies_on: object = None) -> None:
        """Refuse to learn a stream that the scaling would clip."""
        self.require_target_ranges(frames := self.labelled(table))
        for fault in self._scale_faults(frames):
            advice = "The weights hold only for the old scaling. Train a new network."
            raise UserError(f"{fault} {advice}")

    def _scale_faults(self, table: Table) -> Iterator[str]:
        """Signs that a stream is in other units than the one that was learned."""
        yield from self.frames_of(table).stream.faults
        inputs = self.inputs(table)
        if 2 * np.isin(inputs, (self.lowest, FULL_SCALE)).sum() > inputs.size:
            yield f"{table.source}: most features are at their limits. Check the units and rate."

    def _input_cautions(self, table: Table) -> Iterator[str]:
        yield from self.frames_of(table).stream.notes
        yield from self._scale_faults(table)
