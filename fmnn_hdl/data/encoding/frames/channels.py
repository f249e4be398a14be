"""Deciding which columns of a stream are its channels, and what its rate and its classes are."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from msgspec.structs import asdict, replace

from fmnn_hdl.data.encoding import column_types, fit_encoding
from fmnn_hdl.data.encoding.categories import unseen
from fmnn_hdl.data.encoding.clocks import name_words
from fmnn_hdl.data.encoding.column_types import ColumnType, feature_types, notes_on, target_type
from fmnn_hdl.data.encoding.features import Feature
from fmnn_hdl.data.encoding.frames.samples import LONGEST_CLIP, RAW, fit_counts
from fmnn_hdl.data.encoding.frames.stream import SAME_RATE, Channels, every_frame
from fmnn_hdl.data.encoding.frames.streams import StreamEncoding
from fmnn_hdl.data.encoding.frames.timing import RATE_UNIT, keeps_rising, read_clock
from fmnn_hdl.data.reading.cells import quoted
from fmnn_hdl.data.reading.formats import PCM
from fmnn_hdl.data.table import Table
from fmnn_hdl.errors import UserError
from fmnn_hdl.frame_spec import ANY_FEATURES, MAX_CHANNELS, FrameSpec, check_framing
from fmnn_hdl.spec import Task

RECORDING = ColumnType(left_out="taken for the name of a recording (--keep overrides this)")
TEXT = ColumnType(left_out="text, and a channel must be a number")
SPARSE = ColumnType(left_out="empty in too many rows, where other channels have samples")
MOST_LOST = 0.2  # the share of the frames that one channel's gaps may cost


def find_channels(
    table: Table,
    targets: Sequence[str],
    *,
    frame: int | None,
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
    group: str | None = None,
    sample_rate: float | None = None,
    row_frames: int | None = None,
) -> tuple[Channels, int, tuple[str, ...]]:
    """Return the channels, the samples in a frame, and notes on the columns that are left out."""
    if not (targets := table.find_all(targets)):
        raise UserError("Name one target column to classify, or one or more to regress.")
    group = table.find(group) if group else None
    skipped = {*targets, *map(table.find, ignore), *filter(None, [group])}
    if row_frames is None:
        check_framing(frame := frame or 0, frame)
        types = _column_types(table, skipped, keep, frame, grouped=bool(group))
    else:  # a sample that never varies keeps its place in the frame
        types = feature_types(table, skipped, keep, (), None)
        types |= {
            name: ColumnType() for name in types if types[name].left_out == column_types.CONSTANT
        }
    types |= {name: TEXT for name in types if types[name].categories}
    group = group or next((name for name in types if types[name] is RECORDING), None)
    names = tuple(name for name in types if not types[name].left_out)
    if not 1 <= (count := len(names) if row_frames is None else row_frames) <= MAX_CHANNELS:
        problem = f"{table.source} has {count} channels; a stream takes 1 to {MAX_CHANNELS}."
        raise UserError(" ".join([problem, *notes_on(types)]))
    frame = frame or len(names) // count
    if not row_frames:
        raw = (Feature(name, (RAW,), unit=RATE_UNIT.sub("", table.unit(name))) for name in names)
        channels = Channels(tuple(raw), targets, group)
    elif len(names) == count * frame:
        raw = (Feature(f"channel {number + 1}", (RAW,)) for number in range(count))
        channels = Channels(tuple(raw), targets, group, row_columns=names)
    else:
        raise UserError(
            f"{table.source}: a row has {len(names):,} samples, not {frame:,} for each "
            f"of {count} channels. Check --row-frames, and --ignore any other columns."
        )
    features = tuple(
        replace(each, scales=(fit_counts(channels.values(table, index).ravel()),))
        for index, each in enumerate(channels.features)
    )
    rates = channels.timing(table).rates
    rate = sample_rate or _common_rate(rates[rates > 0])
    pads = _are_clips(
        table, channels.firsts(table), frame * np.nan_to_num(rates / (rate or 1), nan=1)
    )
    return channels._replace(features=features, sample_rate=rate, pads=pads), frame, notes_on(types)


def _common_rate(rates: np.ndarray) -> float | None:
    """The lowest but for a few files, since empty upper bands would mark the slower ones."""
    if not len(rates):
        return None
    alike = rates < np.quantile(rates, 0.1, method="lower") * (1 + SAME_RATE)
    return float(np.quantile(rates[alike], 0.5, method="lower"))


def _are_clips(table: Table, firsts: np.ndarray, frame_rows: np.ndarray) -> bool:
    """True if most rows lie in short recordings, and the frame is not far too long for them."""
    frames = np.diff(firsts, append=len(table)) / frame_rows[table.files[firsts]]
    fits = frames.max() >= (0.5 if len(firsts) == len(table.sources) else 1)
    return bool(len(firsts) > 1 and fits and 2 * frames[frames < LONGEST_CLIP].sum() > frames.sum())


def _column_types(
    table: Table, skipped: Collection[str], keep: Sequence[str], frame: int, *, grouped: bool
) -> dict[str, ColumnType]:
    """As for a table, but a channel neither tells the time, nor names rows, nor is mostly empty."""
    exempt, types = {*skipped, *map(table.find, keep)}, {}
    for name in (name for name in table.names if name not in exempt):
        if table.unit(name) == PCM:
            types[name] = ColumnType()
        elif read_clock(table, name) or keeps_rising(table, table.parse(name)[0]):
            types[name] = ColumnType(left_out=column_types.CLOCK)
        elif _names_recordings(table, name, frame, ask=not grouped):
            types[name] = RECORDING
    types |= feature_types(table, {*skipped, *types}, keep, (), None)
    numbers = [name for name in table.names if name in types and name not in exempt]
    numbers = [x for x in numbers if not (types[x].left_out or types[x].categories)]
    blocks = np.arange(0, len(table), frame)
    whole = {x: ~np.logical_or.reduceat(np.isnan(table.signal(x)), blocks) for x in numbers}
    best = max((each.sum() for each in whole.values()), default=0)
    types |= {name: SPARSE for name in numbers if whole[name].sum() < (1 - MOST_LOST) * best}
    return {name: types[name] for name in table.names if name in types}


def _names_recordings(table: Table, name: str, frame: int, *, ask: bool) -> bool:
    """True of a column that names one long run of rows after another."""
    values, strays = table.parse(name)
    steps = np.diff(table.words(name).codes if len(strays) else values)
    runs = np.diff(np.flatnonzero(steps), prepend=-1, append=len(steps))
    if len(runs) < 2 or np.median(runs) < frame:
        return False
    if column_types.names_groups(name_words(table, name)):
        return True
    counts_up = not len(strays) and len(runs) > 20 and steps.min() >= 0 and steps.max() == 1
    if ask and counts_up and np.ptp(runs[1:-1]) <= 0.05 * runs[1]:
        raise UserError(
            f"{table.source}: column {quoted(name)} rises by 1 every {runs[1]:,} rows, so it may "
            "number the recordings or be a clock. Name it with --group, or with --ignore."
        )
    return len(set(table.words(name).texts) - {""}) == len(runs)


def draft_encoding(
    table: Table,
    channels: Channels,
    *,
    frame: int,
    hop: int | None = None,
    framing: FrameSpec | None = None,
    notes: Sequence[str] = (),
    task: Task | None = None,
    **scaling: Any,
) -> StreamEncoding:
    """Return an encoding in which all is settled but the features of its frames."""
    check_framing(frame, hop := frame if hop is None else hop)
    framing = framing or FrameSpec(len(channels.features), frame, hop, ANY_FEATURES)
    every, targets = every_frame(table, channels, framing), channels.target_names
    frames = every.with_targets(targets, throughout=False)
    if not (task or targets[1:]) and target_type(frames, targets[0], None, ()).categories:
        task = "classify"
    if task == "classify":
        frames = frames.with_targets(targets, throughout=True)
    if len(frames) < 2:
        raise UserError(f"{table.source} has only one frame to learn. Try a shorter --frame.")
    # The targets are read as a table's are, from the frames' last rows.
    keep = table.find_all(channels.row_columns[:1] or [each.column for each in channels.features])
    ignore = [name for name in table.names if name not in keep]
    plain = fit_encoding(
        frames, targets, task=task or "regress", keep=keep, ignore=ignore, linear=True, **scaling
    )
    notes = [*plain.notes, *notes, *every.stream.notes]
    if plain.classifies:
        what, effect = "no frame has the label", "it is not learned"
        notes += (lost := list(unseen(table, targets[0], plain.labels, what, effect)))
        if lost and not np.ptp(plain.truth(frames)):
            problem = "Only one class is left. Try a shorter --frame."
            raise UserError(" ".join([*every.stream.notes, *lost, problem]))
    shared: dict[str, Any] = asdict(plain) | channels._asdict() | {"notes": tuple(notes)}
    del shared["differences"]
    return StreamEncoding(**shared, frames=replace(framing, bipolar=plain.bipolar))
