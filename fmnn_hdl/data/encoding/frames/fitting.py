"""Deciding how a network reads a stream: its channels, its frames and their features."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec.structs import asdict, replace

from fmnn_hdl.data.encoding import StreamEncoding, column_types, fit_encoding
from fmnn_hdl.data.encoding.categories import unseen
from fmnn_hdl.data.encoding.clocks import name_words
from fmnn_hdl.data.encoding.column_types import ColumnType, feature_types, notes_on
from fmnn_hdl.data.encoding.features import Feature
from fmnn_hdl.data.encoding.frames.copies import with_copies
from fmnn_hdl.data.encoding.frames.feature_sets import event_sets, is_sound, sets_for, word_set
from fmnn_hdl.data.encoding.frames.samples import LONGEST_CLIP, RAW, fit_counts
from fmnn_hdl.data.encoding.frames.selection import choose_features, fit_scales, without_means
from fmnn_hdl.data.encoding.frames.sensors import as_motion, as_sound, lacks_gravity, sensor_rate
from fmnn_hdl.data.encoding.frames.stream import SAME_RATE, Channels, every_frame
from fmnn_hdl.data.encoding.frames.timing import RATE_UNIT, keeps_rising, read_clock
from fmnn_hdl.data.encoding.targets import target_type
from fmnn_hdl.data.reading.cells import PCM, quoted
from fmnn_hdl.data.scoring.holdout import hold_out
from fmnn_hdl.data.table import Table
from fmnn_hdl.errors import UserError
from fmnn_hdl.frame_spec import ANY_FEATURES, MAX_CHANNELS, OCTAVE, FrameSpec, check_framing

if TYPE_CHECKING:
    from fmnn_hdl.data.encoding.choices import ColumnChoices

RECORDING = ColumnType(left_out="taken for the name of a recording (--keep overrides this)")
TEXT = ColumnType(left_out="text, and a channel must be a number")
SPARSE = ColumnType(left_out="empty in too many rows, where other channels have samples")
MOST_LOST = 0.2  # the share of the frames that one channel's gaps may cost
FLOOR_OCTAVES = 5  # below the quietest events
FADE = 3  # a frame's first quarter over its last
MOST_COMPARED = 500  # frames


def fit_frame_encoding(
    table: Table, targets: Sequence[str], choices: "ColumnChoices", seed: int = 0
) -> StreamEncoding:
    """Return an encoding for `table` as samples in time.

    The features and their scales come from the frames that `hold_out` leaves to learn with this
    `seed`, so they cannot flatter a score on the others.
    """
    draft = draft_encoding(table, targets, choices)
    frames, bipolar = draft.frames_of(draft.without_outliers(table)), draft.bipolar
    learned = frames.take(hold_out(frames, draft, seed).learned)
    spec = _features(draft, frames.stream.samples, learned.starts, draft.truth(learned))
    draft = replace(draft, frames=replace(spec, bipolar=bipolar))
    rows = draft.frames_of(with_copies(learned, draft))
    spread = choices.scaling(table).get("spread", 2) if draft.classifies else 3
    spec = fit_scales(spec, rows.values(spec), draft.truth(rows), spread=spread, bipolar=bipolar)
    return replace(draft, frames=spec)


def _features(
    draft: StreamEncoding, samples: np.ndarray, starts: np.ndarray, truth: np.ndarray
) -> FrameSpec:
    """Those that suit the frames at `starts`, with no scales yet."""
    channels, frame, hop = draft.frames.channels, draft.frames.frame, draft.frames.hop
    sound = is_sound(channels, frame)
    if onset := draft.frames.onset:
        sets = event_sets(channels, frame, draft.sample_rate)
        sets = [replace(each, onset=onset) for each in sets]
        spec = sets[0] if sound else choose_features(sets, samples, starts, truth)
    elif sound and draft.classifies and np.ptp(truth) and _die_away(samples, starts, frame):
        spec = word_set(frame, hop, draft.sample_rate)
    else:
        sets = sets_for(truth, channels, frame, hop)
        spec = choose_features(sets, samples, starts, truth)
    gravity = not (draft.sensor and lacks_gravity(draft.features, samples))
    return spec if gravity else without_means(spec, range(3))


def _die_away(samples: np.ndarray, starts: np.ndarray, frame: int) -> bool:
    """True if most of these frames start with an event, as clips of words or knocks do."""
    quarter = starts[:: len(starts) // MOST_COMPARED + 1, None] + np.arange(frame // 4)
    first, last = (samples[quarter + offset].std(axis=1) for offset in (0, frame - frame // 4))
    return bool(np.mean(first > FADE * last) > 0.5)


def draft_encoding(
    table: Table, targets: Sequence[str], choices: "ColumnChoices"
) -> StreamEncoding:
    """Return an encoding in which all is settled but the features of its frames."""
    if choices.row_frames and (choices.sensor or choices.events):
        raise UserError("--sensor and --events need a sample in each row. Leave out --row-frames.")
    channels, frame, notes = _find_channels(table, targets, choices)
    if choices.events and choices.hop is not None:
        raise UserError("With --events a frame begins at each onset. Leave out --hop.")
    check_framing(frame, hop := frame if choices.hop is None else choices.hop)
    framing = FrameSpec(len(channels.features), frame, hop, ANY_FEATURES)
    framing = _event_framing(table, channels, frame) if choices.events else framing
    every, targets = every_frame(table, channels, framing), channels.target_names
    frames, task = every.with_targets(targets, throughout=False), choices.task
    if not (task or targets[1:]) and target_type(frames, targets[0], None, ()).categories:
        task = "classify"
    if task == "classify":
        frames = frames.with_targets(targets, throughout=True)
    if len(frames) < 2:
        raise UserError(f"{table.source} has only one frame to learn. Try a shorter --frame.")
    # The targets are read as a table's are, from the frames' last rows.
    keep = table.find_all(channels.row_columns[:1] or [each.column for each in channels.features])
    ignore, scaling = [name for name in table.names if name not in keep], choices.scaling(table)
    plain = fit_encoding(
        frames, targets, task=task or "regress", keep=keep, ignore=ignore, linear=True, **scaling
    )
    notes = (*plain.notes, *notes, *every.stream.notes)
    if plain.classifies:
        what, effect = "no frame has the label", "it is not learned"
        notes += (lost := tuple(unseen(table, targets[0], plain.labels, what, effect)))
        if lost and not np.ptp(plain.truth(frames)):
            problem = "Only one class is left. Try a shorter --frame."
            raise UserError(" ".join([*every.stream.notes, *lost, problem]))
    shared: dict[str, Any] = asdict(plain) | channels._asdict() | {"notes": notes}
    del shared["differences"]
    return StreamEncoding(**shared, frames=replace(framing, bipolar=plain.bipolar))


def _event_framing(table: Table, channels: Channels, frame: int) -> FrameSpec:
    """Onsets, with a floor that suits the loudest event of each labelled run."""
    framing = event_sets(len(channels.features), frame, channels.sample_rate)[0].framing
    if not len(frames := every_frame(table, channels, framing)):
        raise UserError(
            f"{table.source} holds no event: nothing rises clearly above its background. Record "
            "a moment of quiet before each one, or leave out --events."
        )
    own = frames.with_targets(channels.target_names, throughout=False).numbers_in_stream
    _, runs = frames.stream.runs(channels.target_names)
    firsts = np.flatnonzero(np.diff(runs[own], prepend=-1))
    return with_floor(framing, np.maximum.reduceat(frames.stream.loudest[own], firsts))


def with_floor(spec: FrameSpec, loudest: np.ndarray) -> FrameSpec:
    """`spec` with an onset floor far below most events. `loudest` is each one's loudest block."""
    assert spec.onset
    octaves = round(np.quantile(loudest, 0.1) / OCTAVE) - 1 - FLOOR_OCTAVES
    return replace(spec, onset=replace(spec.onset, floor=OCTAVE << max(octaves, 0)))


def _find_channels(
    table: Table, targets: Sequence[str], choices: "ColumnChoices"
) -> tuple[Channels, int, tuple[str, ...]]:
    """Return the channels, the samples in a frame, and notes on how the columns are read."""
    if not (targets := table.find_all(targets)):
        raise UserError("Name one target column to classify, or one or more to regress.")
    group, frame = table.find(choices.group) if choices.group else None, choices.frame or 0
    skipped = {*targets, *map(table.find, choices.ignore), *filter(None, [group])}
    if choices.row_frames is None:
        check_framing(frame, frame)
        types = _column_types(table, skipped, choices.keep, frame, grouped=bool(group))
    else:  # a sample that never varies keeps its place in the frame
        types = feature_types(table, skipped, choices.keep, (), None)
        types |= {x: ColumnType() for x in types if types[x].left_out == column_types.CONSTANT}
    types |= {name: TEXT for name in types if types[name].categories}
    group = group or next((name for name in types if types[name] is RECORDING), None)
    names, notes = tuple(name for name in types if not types[name].left_out), notes_on(types)
    count = len(names) if choices.row_frames is None else choices.row_frames
    if not 1 <= count <= MAX_CHANNELS:
        problem = f"{table.source} has {count} channels; a stream takes 1 to {MAX_CHANNELS}."
        raise UserError(" ".join([problem, *notes]))
    frame = frame or len(names) // count
    if not choices.row_frames:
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
    rates, sensor = channels.timing(table).rates, choices.sensor or None
    rate = choices.sample_rate or _common_rate(rates[rates > 0])
    if sensor:
        rate = sensor_rate(sensor, rate, chosen=bool(choices.sample_rate))
        features, note = (as_sound if sensor == "i2s" else as_motion)(table, features)
        notes += (note,)
    frame_rows = frame * np.nan_to_num(rates / (rate or 1), nan=1)
    pads = _are_clips(table, channels.firsts(table), frame_rows)
    channels = channels._replace(features=features, sample_rate=rate, pads=pads, sensor=sensor)
    return channels, frame, notes


def _common_rate(rates: np.ndarray) -> float | None:
    """The lowest rate, but for a few files. Upsampled files would show by their empty bands."""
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
