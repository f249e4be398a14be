"""Copies of frames at other levels and offsets and with noise, as a live sensor would give them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import product

import numpy as np

from fmnn_hdl.data.encoding import Encoding, StreamEncoding
from fmnn_hdl.data.encoding.frames.samples import RAW, to_counts
from fmnn_hdl.data.encoding.frames.stream import Stream
from fmnn_hdl.data.reading.cells import PCM
from fmnn_hdl.data.table import Table
from fmnn_hdl.frame_spec import FULL_SCALE, OCTAVE, FrameSpec
from fmnn_hdl.model.features import feature_values, find_frames

ROWS, MOST_COPIES = 12_000, 40
OCTAVES, SOUND_OCTAVES = 1, 2  # of gain, each way; a sound may have been at any distance
NOISE_OCTAVES = (-8, -0.7)  # against a frame's own deviation: from -48 to -4 dB
SHIFTS = 32  # a copy is moved by up to this part of its frame, each way
SLOPES = (0, 0.25, 0.5)  # of the noise's spectrum, from white to pink
BATCH = 1 << 21  # samples
JITTER_OCTAVES = 1 / 3  # of a level: 2 dB
MOST_DEVIATIONS = 2  # of a feature within its class, so that fine distinctions survive
MOST_INPUTS = 32
JITTERED_ROWS, MOST_JITTERED = 8000, 8  # fewer rows are learned in several copies


def with_copies(table: Table, encoding: Encoding) -> Table:
    """The rows to learn: of events, words or sound for a microphone, copies and then the frames.

    The first `len(table)` rows are one copy of each. Any other table is returned as it is.
    """
    if not isinstance(encoding, StreamEncoding) or not encoding.classifies:
        return table
    spec, converted = encoding.frames.unscaled, encoding.sensor and encoding.features[0].unit == PCM
    if not (spec.onset or spec.doubling or converted):
        return table
    frames = encoding.frames_of(table)
    copies = _values(frames.stream, spec)
    rows = frames.take(np.tile(np.arange(len(frames)), len(copies)))
    return replace(rows, copied=np.concatenate(copies[:, frames.numbers_in_stream]))


@lru_cache(maxsize=1)  # the scales, the trial network and the final one all need them
def _values(stream: Stream, spec: FrameSpec) -> np.ndarray:
    """[copies + 1, frames, features]. A frame stands in for a copy in which no event is found."""
    values = np.tile(stream.values(spec), (_count(stream) + 1, 1, 1))
    for copy, numbers, samples in copied_frames(stream, spec):
        firsts = np.arange(len(numbers)) * spec.frame
        values[copy, numbers] = feature_values(spec, samples, firsts, firsts)
    return values


def _count(stream: Stream) -> int:
    return min(max(ROWS // len(stream.starts), 1), MOST_COPIES)


def copied_frames(stream: Stream, spec: FrameSpec) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """In batches: the number of a copy, those of some frames, and their samples end to end."""
    random, octaves = np.random.default_rng(0), SOUND_OCTAVES if spec.channels == 1 else OCTAVES
    before, after = (spec.frame // 4, spec.frame // 2) if spec.onset else (0, 0)
    window, edges = np.arange(-before, spec.frame + after), [*stream.restarts, len(stream.samples)]
    noises, step = _noises(random, len(window)), BATCH // (len(window) * spec.channels) + 1
    slack = spec.frame // SHIFTS
    for copy, first in product(range(_count(stream)), range(0, len(stream.starts), step)):
        starts = stream.starts[first : first + step, None]
        own, shape = np.searchsorted(edges, starts, "right") - 1, (len(starts), spec.channels)
        rows = starts + random.integers(-slack, slack + 1, starts.shape) + window
        signals = stream.samples[rows.clip(np.take(edges, own), np.take(edges, own + 1) - 1)]
        rest = signals.mean(axis=1, keepdims=True, dtype=np.float32)  # no gain changes gravity
        signals = signals - rest
        noise = noises[tuple(random.integers(size, size=shape) for size in noises.shape[:2])]
        noisiness, gains = (
            np.exp2(random.uniform(low, high, (len(starts), 1, 1)), dtype=np.float32)
            for low, high in (NOISE_OCTAVES, (-octaves, octaves))
        )
        sizes = signals.std(axis=1, keepdims=True) * noisiness
        noisy = (signals + noise.swapaxes(1, 2) * sizes) * gains
        found, cuts = _first_frames(spec, to_counts(rest + noisy, RAW))
        yield copy, first + found, cuts


def _first_frames(spec: FrameSpec, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The windows in which the chip finds a frame, and the first of each, end to end."""
    samples, length = windows.reshape(-1, spec.channels), windows.shape[1]
    starts = find_frames(spec, samples, range(0, len(samples), length))
    found, first = np.unique(starts // length, return_index=True)
    return found, samples[(starts[first, None] + np.arange(spec.frame)).ravel()]


def _noises(random: np.random.Generator, rows: int) -> np.ndarray:
    """[colours, many, rows], with a deviation of 1."""
    spectra = np.fft.rfft(random.normal(size=(len(SLOPES), max(4 * rows, 1 << 16))))
    frequencies = np.linspace(0, 1, spectra.shape[1]).clip(0.01)
    noises = np.fft.irfft(spectra / frequencies ** np.array(SLOPES)[:, None])
    noises /= noises.std(axis=1, keepdims=True)
    return np.lib.stride_tricks.sliding_window_view(noises.astype(np.float32), rows, 1)


def jittered(spec: FrameSpec, samples: np.ndarray, seed: int) -> np.ndarray:
    """Copies of samples with noise on their levels, as another mounting, load or day would give."""
    inputs, classes = samples[:, :-1].view(np.int8), samples[:, -1]
    variances = sum(
        inputs[classes == number].var(axis=0) * np.mean(classes == number)
        for number in np.unique(classes)
    )
    octave = [float(x.gain) * OCTAVE * (x.measure.statistic != "mean") for x in spec.features]
    sizes = np.minimum(JITTER_OCTAVES * np.array(octave), MOST_DEVIATIONS * np.sqrt(variances))
    copies = np.tile(samples, (min(max(JITTERED_ROWS // len(samples), 1), MOST_JITTERED), 1))
    noisy = copies[:, :-1].view(np.int8)
    noise = np.random.default_rng(seed).standard_normal(noisy.shape, np.float32)
    noisy[:] = np.rint(noisy + noise * sizes.clip(0, MOST_INPUTS)).clip(spec.lowest, FULL_SCALE)
    return copies
