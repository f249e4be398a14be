"""A table read as samples in time, and the table of its frames."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fmnn_hdl.data.encoding.categories import positions, tally
from fmnn_hdl.data.encoding.features import Feature
from fmnn_hdl.data.encoding.frames.samples import beyond_counts, filled_out, resampled, to_counts
from fmnn_hdl.data.encoding.frames.sensors import in_learned_unit
from fmnn_hdl.data.encoding.frames.timing import RATE_UNIT, Timing, read_timing
from fmnn_hdl.data.encoding.targets import NO_LABEL
from fmnn_hdl.data.reading.cells import NUMBER_GAPS, counted, quoted, unit_in
from fmnn_hdl.data.table import Table
from fmnn_hdl.errors import UserError
from fmnn_hdl.frame_spec import FrameSpec

SAME_RATE = 0.03  # rates that differ by less, as two sensors' clocks do, are not resampled
MOST_UPSAMPLING = 16
MOST_PADDING = 16  # a frame over the shortest recording that is padded to it


class Channels(NamedTuple):
    """How a table becomes samples. The fields are those of `StreamEncoding`."""

    features: tuple[Feature, ...]
    target_names: tuple[str, ...]
    group: str | None = None
    sample_rate: float | None = None
    pads: bool = False
    row_columns: tuple[str, ...] = ()
    sensor: str | None = None

    def values(self, table: Table, index: int) -> np.ndarray:
        """One channel's values, as [rows, samples in a row]."""
        if self.row_columns:
            own = self.row_columns[index :: len(self.features)]
            return np.column_stack([table.signal(name) for name in own])
        channel = self.features[index]
        if self.sensor:
            return in_learned_unit(table, channel)[:, None]
        if not RATE_UNIT.fullmatch(table.unit(channel.column)) or not self.sample_rate:
            table.require_unit(channel.column, channel.unit or unit_in(channel.column))
        return table.signal(channel.column)[:, None]

    def timing(self, table: Table) -> Timing:
        signals = table.find_all(self.row_columns or [each.column for each in self.features])
        others = [*self.target_names, *filter(None, [self.group])]
        return read_timing(table, signals, table.names if self.row_columns else others)

    def firsts(self, table: Table) -> np.ndarray:
        """The first row of each recording: the user began a file, a block of lines or a group."""
        begins = table.recordings[1:] != table.recordings[:-1]
        if self.group and table.has(self.group):
            begins |= np.diff(table.words(self.group).codes) != 0
        return np.flatnonzero(np.append(True, begins | bool(self.row_columns)))


class Stream:
    """A table's samples at the network's rate, and its frames.

    The samples come in *stretches*, which no frame spans. One ends with its recording, at a row
    that lacks a sample, and at a jump of the clock. Those too short for a frame are left out.
    """

    samples: np.ndarray  # int16[samples, channels]
    restarts: np.ndarray  # the samples at which a stretch begins
    starts: np.ndarray  # each frame's first sample
    ends: np.ndarray  # and its last
    marks: np.ndarray  # the sample whose row labels each frame: its last, or an event's loudest
    loudest: np.ndarray  # each event's greatest loudness
    notes: list[str]  # on what was resampled, padded or left out
    faults: list[str]  # on values that were clipped

    def __init__(self, table: Table, channels: Channels, spec: FrameSpec) -> None:
        self.table, self.faults = table, []
        counts, gaps = self._counts(channels)
        unknown = Timing(np.full(len(table.sources), np.nan), np.arange(0))
        timing = channels.timing(table) if channels.sample_rate else unknown
        self.notes = [*timing.notes, *_rate_notes(table, timing.rates, channels.sample_rate)]
        self._recordings, self._events = channels.firsts(table), bool(spec.onset)
        firsts, sizes = self._stretches(gaps, timing.jumps)
        speeds = timing.rates[table.files[firsts]] / (channels.sample_rate or 1)
        speeds = np.where(abs(speeds - 1) > SAME_RATE, speeds, 1)  # rows for each sample

        lengths = sizes * counts.shape[1] / speeds
        whole = np.isin([firsts, firsts + sizes], [*self._recordings, len(table)]).all(axis=0)
        clips = self._events | channels.pads & (MOST_PADDING * lengths >= spec.frame)
        filled = (short := lengths < spec.frame) & whole & clips
        self._note(gaps, "row", "without a sample, which no frame spans")
        if not self._events:
            self._note(firsts[filled], "recording", "shorter than a frame, and padded to one")
        self._note(firsts[short & ~filled], "piece", "shorter than a frame, and not used")
        if not (used := filled | ~short).any():
            problem = (
                f"{table.source}: a frame is {spec.frame:,} samples, but the longest unbroken run "
                f"has {int(lengths.max(initial=0)):,}. A blank line, a new file or group, an empty "
                "cell or a jump of the clock ends one."
            )
            raise UserError(" ".join([problem, *timing.notes]))

        self._firsts, self._sizes = firsts[used], sizes[used]
        self._speeds = speeds[used] / counts.shape[1]
        stretches = (
            resampled(counts[first : first + size].reshape(-1, counts.shape[2]), speed)
            for first, size, speed in zip(self._firsts, self._sizes, speeds[used], strict=True)
        )
        parts, leads = zip(*(filled_out(each, spec) for each in stretches), strict=True)
        self.samples = np.concatenate(parts)
        self.restarts = np.cumsum([0, *map(len, parts[:-1])])
        self._origins = self.restarts + leads
        self._find_frames(spec)
        self._values: dict[FrameSpec, np.ndarray] = {}
        self._steady: dict[str, np.ndarray] = {}

    def _note(self, rows: np.ndarray, thing: str, what: str) -> None:
        if len(rows):
            count, place = counted(len(rows), thing), self.table.place(rows[0])
            self.notes.append(f"{self.table.source}: {count} {what}; the first on {place}.")

    def _stretches(self, gaps: np.ndarray, jumps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first row of each stretch, and its number of rows."""
        table, empty = self.table, np.array(self.table.empty_lines, np.int64)
        after_empty = np.searchsorted(table.positions(), empty) if len(empty) else empty
        edges = np.unique(np.r_[self._recordings, jumps, after_empty, gaps, gaps + 1, len(table)])
        filled = ~np.isin(edges[:-1], gaps)
        return edges[:-1][filled], np.diff(edges)[filled]

    def _find_frames(self, spec: FrameSpec) -> None:
        from fmnn_hdl.model.features import find_frames, loudest_blocks  # numba loads slowly

        self.starts = starts = find_frames(spec, self.samples, self.restarts)
        self.marks = self.ends = starts + spec.frame - 1
        if spec.onset:
            self.marks, self.loudest = loudest_blocks(spec, self.samples, starts, self.restarts)
            heard = np.searchsorted(self.restarts, starts, "right") - 1
            if len(rows := np.delete(self._firsts, heard)):
                self.notes.append(
                    f"{self.table.source}: no event was found in {len(rows):,} of its recordings; "
                    f"the first is on {self.table.place(rows[0])}."
                )

    def runs(self, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The rows at which a recording begins or these columns change, and each frame's run."""
        firsts = np.unique(np.concatenate([self._recordings, *map(self._changes, names)]))
        return firsts, np.searchsorted(firsts, self.rows(self.marks), "right") - 1

    def _changes(self, name: str) -> np.ndarray:
        """The rows at which a column changes by more than its spelling."""
        words = self.table.words(name)
        rows = np.flatnonzero(np.diff(words.codes)) + 1
        labels = positions(words.texts, [*tally(words._replace(codes=words.codes[rows]), ())])
        return rows[labels[words.codes[rows]] != labels[words.codes[rows - 1]]]

    def _counts(self, channels: Channels) -> tuple[np.ndarray, np.ndarray]:
        """int16[rows, samples in a row, channels], and the rows that lack a sample."""
        table, columns, gaps = self.table, [], np.zeros(len(self.table), bool)
        table.find_all(channels.row_columns or [each.column for each in channels.features])
        for index, channel in enumerate(channels.features):
            values = channels.values(table, index)
            columns.append(to_counts(values, channel.scales[0]))
            gaps |= np.isnan(values).any(axis=1)
            if len(rows := beyond_counts(values, channel.scales[0])):
                self.faults.append(
                    f"{table.source}: column {quoted(channel.column)} does not fit its 16-bit "
                    f"samples in {len(rows):,} of its rows, the first on {table.place(rows[0])}."
                )
        return np.stack(columns, axis=2), np.flatnonzero(gaps)

    def rows(self, samples: np.ndarray) -> np.ndarray:
        """The rows of the table that these samples were taken from."""
        own = np.searchsorted(self.restarts, samples, "right") - 1
        within = ((samples - self._origins[own] + 0.5) * self._speeds[own]).astype(np.intp)
        return self._firsts[own] + within.clip(0, self._sizes[own] - 1)

    def values(self, spec: FrameSpec) -> np.ndarray:
        """Every frame's features before their gains and offsets. They are computed once."""
        from fmnn_hdl.model.features import feature_values  # numba loads slowly

        if (key := spec.unscaled) not in self._values:
            self._values[key] = feature_values(spec, self.samples, self.starts, self.restarts)
        return self._values[key]

    def steady(self, name: str) -> np.ndarray:
        """Mark the frames in which this column is the same throughout."""
        if name not in self._steady:
            changes = self._changes(name) - 1
            first, last = np.searchsorted(changes, [self.rows(self.starts), self.rows(self.ends)])
            self._steady[name] = (first == last) | self._events  # an event may end before its frame
        return self._steady[name]


def _rate_notes(table: Table, rates: np.ndarray, rate: float | None) -> Iterator[str]:
    if not rate:
        return
    if len(unknown := np.flatnonzero(np.isnan(rates))):
        yield (
            f"{table.sources[unknown[0]]} does not say its sample rate, so it is taken to be the "
            f"network's, {rate:,g} Hz. Give any other with --sample-rate."
        )
    for file in np.flatnonzero(MOST_UPSAMPLING * rates < rate):
        raise UserError(
            f"{table.sources[file]} was sampled at {rates[file]:,g} Hz, far too slowly for a "
            f"network of {rate:,g} Hz. Check the unit of its clock, or record again."
        )
    if len(other := np.flatnonzero(abs(rates / rate - 1) > SAME_RATE)):
        files = table.sources[other[0]] + f" and {len(other) - 1:,} more" * (len(other) > 1)
        yield f"Resampled to the network's {rate:,g} Hz: {files}, from {rates[other[0]]:,g} Hz."


@dataclass(frozen=True, eq=False, kw_only=True)
class FrameTable(Table):
    """A row for each of some frames of `stream`, with the cells of that frame's last row."""

    stream: Stream
    numbers_in_stream: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    copied: np.ndarray | None = None  # the `values` of a copy, which replace the frame's own

    def values(self, spec: FrameSpec) -> np.ndarray:
        """The features before their gains and offsets."""
        if self.copied is not None:
            return self.copied
        return self.stream.values(spec)[self.numbers_in_stream]

    def with_targets(self, names: Sequence[str], *, throughout: bool) -> "FrameTable":
        """The frames whose last row has its targets, and if `throughout`, every row the same."""
        kept = np.ones(len(self), bool)
        for name in names:
            texts, codes = self.words(name)
            numeric = not len(self.parse(name)[1])
            gaps = [text.casefold() in (NUMBER_GAPS if numeric else NO_LABEL) for text in texts]
            if all(gaps) and self.stream.table.words(name).texts == [""]:
                raise UserError(f"{self.source}: the target {quoted(name)} is empty. Fill it in.")
            kept &= ~np.array(gaps)[codes]
            if throughout:
                kept &= self.stream.steady(name)[self.numbers_in_stream]
        if not kept.any():
            what = "one label in all its rows" if throughout else "a target in its last row"
            raise UserError(f"{self.source} has no frame with {what}. Try a shorter --frame.")
        return self.where(kept)


@lru_cache(maxsize=2)  # a command goes back to its training table and its test table many times
def every_frame(table: Table, channels: Channels, spec: FrameSpec) -> FrameTable:
    """Read `table` as a `Stream`, and return all the frames that `spec` cuts."""
    stream = Stream(table, channels, spec)
    rows = table.take(stream.rows(stream.marks))
    own = {each.name: getattr(rows, each.name) for each in fields(Table) if each.init}
    own |= {"starts": stream.starts, "ends": stream.ends, "numbers_in_stream": np.arange(len(rows))}
    return FrameTable(**own, stream=stream)
