"""A column as a sensor would deliver it: in whole counts of 16 bits."""

import math
from fractions import Fraction

import numpy as np

from fmnn_hdl.data.encoding.scaling import RAW, Scale
from fmnn_hdl.frame_spec import SAMPLE_BITS, FrameSpec

LIMIT = 1 << SAMPLE_BITS - 1
LONGEST_CLIP = 4  # frames; a longer recording is a stream
GLITCH = 64  # a value this many times farther out than 99% of the others does not set the gain


def fit_counts(values: np.ndarray) -> Scale:
    """The scale for a channel, in which NaN is a gap.

    Whole numbers that fit 16 bits are a sensor's own counts, and stay as they are; unsigned ones
    lose 32,768. Others get a power of two as their gain, with room for twice the largest value.
    """
    values = values[~np.isnan(values)]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0, 0)
    if values.dtype.kind in "iu" or (values == np.rint(values)).all():
        for centre in (0, LIMIT):
            if centre - LIMIT <= low and high < centre + LIMIT:
                return Scale(float(centre), 1.0)
    some = values[:: len(values) // 100_000 + 1]
    middle = float(np.median(some))
    usual = float(np.quantile(np.abs(some - middle), 0.99))
    reach = min(max(high - middle, middle - low), GLITCH * usual or math.inf)
    # A small swing around a large value, as air pressure has, needs that value taken away.
    zero = middle if abs(middle) > 4 * reach else 0.0
    exponent = math.frexp(min(max(high - zero, zero - low), abs(middle - zero) + reach))[1]
    gain = 2.0 ** min(SAMPLE_BITS - 2 - exponent, 300)
    # With an even number of counts as its zero, integer code rounds every value the same way.
    return Scale(2 * round(zero * gain / 2) / gain, gain)


def to_counts(values: np.ndarray, scale: Scale) -> np.ndarray:
    """Return int16 counts, clipped; 0 for a gap."""
    if scale == RAW and np.can_cast(values.dtype, np.int16):
        return values.astype(np.int16, copy=False)
    with np.errstate(over="ignore"):
        counts = values if scale == RAW else (values - scale.centre) * scale.gain
    return np.nan_to_num(np.rint(counts).clip(-LIMIT, LIMIT - 1), copy=False).astype(np.int16)


def beyond_counts(values: np.ndarray, scale: Scale) -> np.ndarray:
    """The rows of values [rows, samples] that `to_counts` clips."""
    low, high = (scale.centre + end / scale.gain for end in (-LIMIT - 0.5, LIMIT - 0.5))
    return np.flatnonzero(((values < low) | (values > high)).any(axis=1))


def resampled(counts: np.ndarray, speed: float) -> np.ndarray:
    """Return int16[samples, channels] with a sample for every `speed` of these, without aliases."""
    if speed == 1:
        return counts
    from scipy.signal import resample_poly  # slow to load

    down, up = Fraction(speed).limit_denominator(500).as_integer_ratio()
    mean = counts.mean(axis=0).astype(np.float32)  # the filter would put a ripple on it
    return to_counts(resample_poly(counts - mean, up, down, padtype="edge") + mean, RAW)


def filled_out(counts: np.ndarray, spec: FrameSpec) -> tuple[np.ndarray, int]:
    """Pad a clip, and also return the number of rows put before it. A stream is unchanged.

    A short clip is filled up to a frame with its mean, which stands for silence or lying still.
    An event may start with its clip and end before its frame does. So the clip's own quietest block
    comes first, which gives the background, and its last sample is held.
    """
    if len(counts) >= spec.frame * (LONGEST_CLIP if spec.onset else 1):
        return counts, 0
    if not spec.onset:
        return np.pad(counts, ((0, spec.frame - len(counts)), (0, 0)), "mean"), 0
    block = spec.onset.block
    blocks = np.resize(counts, (max(len(counts) // block, 1), block, spec.channels)).astype(int)
    quiet = blocks[blocks.std(axis=1).sum(axis=1).argmin()]
    lead = to_counts(quiet - quiet[-1] + counts[0], RAW)
    return np.pad(np.vstack([lead, counts]), ((0, spec.frame), (0, 0)), "edge"), block
