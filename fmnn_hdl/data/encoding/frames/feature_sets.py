"""The sets of features that a stream can be given. They follow from the frame and the channels."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from fmnn_hdl.frame_spec import MAX_PARTS, OCTAVE, FrameFeature, FrameSpec, Measure, Onset, Ratio

MOST_OFFERED = 224  # features in a set, before the useless ones are dropped
MOST_OCTAVES = 9
# With so many, one channel keeps up with 16 kHz on a 12 MHz clock.
MOST_BANDS, MOST_BANDS_IF_OVERLAPPED = 24, 20
FEWEST_BANDS = 8
SLOWEST_BASELINE = 8  # peaks are measured from a mean of at most about 2**8 samples
NARROW_SPAN = (0.02, 0.465)  # in cycles a sample
KNEES = (math.inf, 0.075)  # bands are even below a knee, and widen above it as hearing's do
MOST_WITHOUT_LABELS = 84  # features
SHORTEST_SOUND = 1024  # rows; one channel in so long a frame is taken for sound
SOUND_HZ, SOUND_SPAN_HZ = 8000, (160, 7440)  # the rate that the knee was chosen at; what is heard
BLOCKS, SHORTEST_BLOCK = 32, 4  # in an event's frame; rows

Bank = list[tuple[float, float]]  # each band's centre and width


def feature_sets(channels: int, frame: int, hop: int) -> list[FrameSpec]:
    """The set for motion, then those with narrow bands; each over whole frames and in parts."""
    bands = _most_bands(frame, hop, MOST_OFFERED // channels - 3)
    banks = [_octaves(frame), *(_narrow_bands(bands, knee) for knee in KNEES if bands)]
    sets = []
    for bank in banks:
        measures = _measures(channels, frame, bank)
        most_parts = min(MAX_PARTS, frame // 2, MOST_OFFERED // len(measures))
        for parts in sorted({1, 1 << max(most_parts.bit_length() - 1, 0)}):
            sets.append(FrameSpec(channels, frame, hop, _in_parts(measures, parts), parts))
    return sets


def sets_for(truth: np.ndarray | None, channels: int, frame: int, hop: int) -> list[FrameSpec]:
    """The sets to choose from, for frames with these classes or values.

    With one class no labels say where a fault will show, so narrow bands cover everything.
    """
    if truth is None or np.ptp(truth):
        return feature_sets(channels, frame, hop)
    if not (bands := _most_bands(frame, hop, MOST_WITHOUT_LABELS // channels - 2)):
        return feature_sets(channels, frame, hop)[:1]
    measures = _measures(channels, frame, _narrow_bands(bands, math.inf))
    features = tuple(FrameFeature(each) for each in measures if each.statistic != "trough")
    return [FrameSpec(channels, frame, hop, features)]


def event_sets(channels: int, frame: int, rate_hz: float | None) -> list[FrameSpec]:
    """The sets for events, which all find the same frames. Sound has only one."""
    block = max(frame // BLOCKS, SHORTEST_BLOCK)
    # Noise makes a short block's loudness vary more: allow for about ten of its deviations.
    onset = Onset(block, round(OCTAVE * math.log2(max(1 + 8 / math.sqrt(block), 2))))
    if is_sound(channels, frame):
        return [replace(word_set(frame, frame, rate_hz), onset=onset)]
    loudness = [Measure(channel, "level", Ratio(1, 2)) for channel in range(channels)]
    sets = feature_sets(channels, frame, frame)
    parts = max(each.parts for each in sets)
    banks = (sorted(loudness + x.measures, key=lambda x: x.channel) for x in sets if x.parts == 1)
    return [replace(sets[0], features=_in_parts(x, parts), parts=parts, onset=onset) for x in banks]


def word_set(frame: int, hop: int, rate_hz: float | None) -> FrameSpec:
    """For a sound that starts with its frame. All bands stay, since noise decides which help."""
    slower = min(SOUND_HZ / (rate_hz or SOUND_HZ), 1)
    low, high = (hz / SOUND_HZ * slower for hz in SOUND_SPAN_HZ)
    bank = _narrow_bands(MOST_BANDS, KNEES[1] * slower, (low, min(high, NARROW_SPAN[1])))
    bands = dict.fromkeys(Measure.band(0, *each) for each in bank)
    features = _in_parts([Measure(0, "level", Ratio.near(slower / 4)), *bands], MAX_PARTS)
    return FrameSpec(1, frame, hop, features, MAX_PARTS, doubling=True)


def is_sound(channels: int, frame: int) -> bool:
    return channels == 1 and frame >= SHORTEST_SOUND


def _most_bands(frame: int, hop: int, room: int) -> int:
    """How many narrow bands a channel can have, or 0 if they would be no narrower than octaves."""
    bands = min(MOST_BANDS_IF_OVERLAPPED if hop < frame else MOST_BANDS, frame // 4, room)
    return bands if bands >= FEWEST_BANDS else 0


def _in_parts(measures: Sequence[Measure], parts: int) -> tuple[FrameFeature, ...]:
    return tuple(FrameFeature(each, part) for each in measures for part in range(parts))


def _measures(channels: int, frame: int, bank: Bank) -> list[Measure]:
    baseline = Ratio(1, min(max(frame.bit_length() - 3, 1), SLOWEST_BASELINE))
    first = [Measure(0, "mean"), Measure(0, "peak", baseline), Measure(0, "trough", baseline)]
    first += dict.fromkeys(Measure.band(0, centre, width) for centre, width in bank)
    return [replace(each, channel=channel) for channel in range(channels) for each in first]


def _octaves(frame: int) -> Bank:
    """Down to about a cycle and a half in a frame; wider in a long frame."""
    top = 0.375
    octaves = max(math.floor(math.log2(top * frame / 1.4)), 0)
    centres = np.geomspace(top, top / 2**octaves, min(octaves + 1, MOST_OCTAVES))
    return [(centre, 0.7 * centre) for centre in centres.tolist()]


def _narrow_bands(count: int, knee: float, span: tuple[float, float] = NARROW_SPAN) -> Bank:
    """Each is half as wide as their spacing, since a two-pole filter has broad skirts."""
    low, high = span
    if knee == math.inf:
        edges = np.linspace(low, high, count + 1)
    else:
        edges = np.geomspace(low + knee, high + knee, count + 1) - knee
    return [((a + b) / 2, (b - a) / 2) for a, b in pairwise(edges.tolist())]
