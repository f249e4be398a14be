"""`FrameSpec`: how samples become a network's inputs, for the gateware and the model."""

import math
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Literal, NamedTuple, get_args

import msgspec
import numpy as np
from msgspec.structs import force_setattr, replace

from fmnn_hdl.errors import UserError
from fmnn_hdl.spec import INPUT_BITS, MAX_INPUTS, check_range

Statistic = Literal["mean", "level", "peak", "trough"]
STATISTICS: tuple[Statistic, ...] = get_args(Statistic)
Rows = Sequence[int] | np.ndarray

SAMPLE_BITS = 16
WORD_BITS = 32  # of the filters' state and the totals; a word that overflows wraps
FRACTION_BITS = 6  # below a sample's lowest bit
SUM_BITS = 7  # a word has room for the sum of 2**7 filter outputs
MANTISSA_BITS = 7  # a logarithm rises by 2**7 in an octave
OCTAVE = 1 << MANTISSA_BITS
LOGARITHM_BITS = 12
FACTOR_BITS = 6
SHIFT_BITS = 5
OFFSET_BITS = 16
FULL_SCALE = (1 << INPUT_BITS - 1) - 1

MAX_CHANNELS = 64
MAX_FRAME = 1 << 16
MAX_HOP = 1 << 24
MAX_OPEN_FRAMES = 256
MAX_PARTS = 4
MAX_DAMPING = 8

SHORTEST_EVENT = 16  # rows
BACKGROUND_RISE, BACKGROUND_FALL = OCTAVE // 64, OCTAVE // 32  # in a block
JUMP = 2 * OCTAVE
_LOGARITHM_CLOCKS = WORD_BITS - 2 - MANTISSA_BITS


class Ratio(NamedTuple):
    """`factor / 2**shift`. Hardware applies it by shifts and adds, rounding down."""

    factor: int
    shift: int

    @classmethod
    def near(cls, value: float) -> "Ratio":
        """The ratio that is nearest to `value`, from 0 to just under 4, in its lowest terms."""
        shift = min(max(FACTOR_BITS - math.frexp(value)[1], FACTOR_BITS - 2), 2**SHIFT_BITS - 1)
        factor = min(round(value * 2**shift), 2**FACTOR_BITS - 1)
        while shift and factor % 2 == 0:
            factor, shift = factor // 2, shift - 1
        return cls(factor, shift)

    def __float__(self) -> float:
        return self.factor / 2**self.shift

    @property
    def clocks(self) -> int:
        """One for each bit below the point, and one for each unit above it, but at least one."""
        return self.shift + max(self.factor >> self.shift, 1)

    def check(self, name: str) -> None:
        check_range(f"the shift of {name}", self.shift, 0, 2**SHIFT_BITS - 1)
        largest = min(2**FACTOR_BITS, 4 << self.shift) - 1
        check_range(f"the factor of {name}", self.factor, 0, largest)


class Measure(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A filter on one channel, and the statistic that is taken of its output.

    For each sample x, the filter does::

        band += x - low
        low += tuning * band
        output = band >> damping
        band -= output

    That is a two-pole band-pass with a gain near 1, or with no damping a one-pole high-pass. A
    recording starts with `low` at its first sample, so a constant offset does not ring.

    Parameters
    ----------
    channel
        From 0.
    statistic
        "level" sums the output's magnitude, "peak" is its largest value, and "trough" is its
        smallest, negated; each then goes through a logarithm. "mean" sums the samples themselves.
    tuning, damping
        The filter's centre and width; see `band`. A mean has neither.
    """

    channel: int
    statistic: Statistic
    tuning: Ratio = Ratio(0, 0)
    damping: int = 0

    def __post_init__(self) -> None:
        if self.statistic not in STATISTICS:
            raise UserError(f"a statistic must be one of {STATISTICS}, not {self.statistic!r}")
        self.tuning.check("a tuning")
        check_range("the damping", self.damping, 0, MAX_DAMPING)
        if self.statistic == "mean" and (self.tuning.factor or self.damping):
            raise UserError("a mean has no tuning and no damping")
        if (tuning := float(self.tuning)) >= (limit := _limit(self.damping) if self.damping else 1):
            raise UserError(f"this damping needs a tuning below {limit}, not {tuning}")

    @classmethod
    def band(cls, channel: int, centre: float, width: float) -> "Measure":
        """The level of a band. Both are in cycles a sample; the width is kept within about 40%."""
        if not (0 < centre < 0.5 and width > 0):
            raise UserError(f"a band needs 0 < centre < 0.5 and 0 < width, not {centre}, {width}")
        loss = -math.expm1(-math.tau * width)
        damping = min(max(round(-math.log2(loss)), 1), MAX_DAMPING)
        tuning = Ratio.near(_limit(damping) * math.sin(math.pi * centre) ** 2)
        return cls(channel, "level", tuning, damping)

    @property
    def centre(self) -> float:
        """Of a band, in cycles a sample."""
        return math.asin(math.sqrt(float(self.tuning) / _limit(self.damping))) / math.pi

    @property
    def sums(self) -> bool:
        return self.statistic in ("mean", "level")

    @property
    def is_band(self) -> bool:
        return self.statistic == "level" and self.damping > 0

    @property
    def is_loudness(self) -> bool:
        """Whether it is the level of all but a channel's slowest changes."""
        return self.statistic == "level" and not self.damping


def _limit(damping: int) -> float:
    """The tuning that puts a band at half the sample rate, where its filter turns unstable."""
    return 4 - 2 / 2**damping


class FrameFeature(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One network input: `gain * value - offset`, clipped, for a measure's value in one part."""

    measure: Measure
    part: int = 0
    gain: Ratio = Ratio(1, 0)
    offset: int = 0

    def __post_init__(self) -> None:
        self.gain.check("a gain")
        check_range("an offset", self.offset, -(1 << OFFSET_BITS - 1), (1 << OFFSET_BITS - 1) - 1)


ANY_FEATURES = (FrameFeature(Measure(0, "mean")),)  # for a spec that only says where frames lie


class Onset(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How the start of an event is found.

    A recording is cut into blocks. A block's *loudness* is the logarithm of its sum over the
    measures that are `is_loudness`. The *background* starts as the first block's loudness, and
    outside events each block moves it one step up or down, towards its own.

    A block is loud if it lies more than `rise` above the background. A loud block begins a frame,
    if none is in hand and a quarter of a frame has passed without one. After the frame's first
    quarter, a block that is `JUMP` louder than all of that quarter begins the frame again after
    itself, since what came first was only a breath or a rustle.

    Bands are measured against their frame's loudest block, so that they do not depend on the gain.

    Parameters
    ----------
    block
        In rows; at most a quarter of the frame.
    rise
        An `OCTAVE` is twice the level.
    floor
        What a block's sum starts from. Changes that are much smaller than this go unnoticed.
    """

    block: int
    rise: int = OCTAVE
    floor: int = 2 * OCTAVE


class FrameSpec(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How a stream of 16-bit samples is cut into frames, and which features each frame yields.

    A row is one sample of each channel. The filters run through a whole recording, so a frame's
    features also depend a little on the rows just before it.

    Parameters
    ----------
    channels
        Samples in a row.
    frame, hop
        Rows in a frame, and from the start of one frame to the start of the next.
    features
        In the order of the network's inputs, with their channels rising. Neighbours with the same
        measure share its filter.
    parts
        A frame is cut into this many stretches, and a feature covers one.
    bipolar
        Whether features span -127 to 127, rather than 0 to 127.
    onset
        If given, a frame begins only where an event does, and the hop must equal the frame.
    doubling
        Whether the parts' lengths double, as in 1, 1, 2, 4, or are equal. That suits a word or a
        knock, of which only the start lies at a known place.
    """

    channels: int
    frame: int
    hop: int
    features: tuple[FrameFeature, ...]
    parts: int = 1
    bipolar: bool = True
    onset: Onset | None = None
    doubling: bool = False

    def __post_init__(self) -> None:
        force_setattr(self, "features", tuple(self.features))
        check_range("the number of channels", self.channels, 1, MAX_CHANNELS)
        check_framing(self.frame, self.hop)
        most_parts = self.frame.bit_length() if self.doubling else self.frame
        check_range("the number of parts", self.parts, 1, min(MAX_PARTS, most_parts))
        check_range("the number of features", len(self.features), 1, MAX_INPUTS)
        for feature in self.features:
            check_range("a feature's channel", feature.measure.channel, 0, self.channels - 1)
            check_range("a feature's part", feature.part, 0, self.parts - 1)
        if any(a.channel > b.channel for a, b in pairwise(self.measures)):
            raise UserError("features must be in the order of their channels")
        if self.onset:
            if self.hop != self.frame or not any(each.is_loudness for each in self.measures):
                raise UserError("events need a hop of one frame, and a level with no damping")
            check_range("the frame of an event", self.frame, SHORTEST_EVENT, MAX_FRAME)
            check_range("the rows in a block", self.onset.block, 1, self.frame // 4)
            check_range("an onset's rise", self.onset.rise, 0, 16 * OCTAVE)
            check_range("an onset's floor", self.onset.floor, OCTAVE, 1 << WORD_BITS - 3)
            largest = (1 << WORD_BITS - 1) - 1
            check_range("a block's largest sum", self.largest_block_total, 0, largest)

    @property
    def measures(self) -> list[Measure]:
        """The filters that run, in the order of their features."""
        return [measure for measure, _ in groupby(each.measure for each in self.features)]

    @property
    def unscaled(self) -> "FrameSpec":
        """With no gains and offsets."""
        features = tuple(FrameFeature(each.measure, each.part) for each in self.features)
        return replace(self, features=features, bipolar=True)

    @property
    def framing(self) -> "FrameSpec":
        """With only the features that it takes to find the same frames."""
        if not self.onset:
            return FrameSpec(self.channels, self.frame, self.hop, ANY_FEATURES)
        features = tuple(FrameFeature(each) for each in self.measures if each.is_loudness)
        return replace(self, features=features, bipolar=True)

    def feature_names(self, channels: Sequence[str]) -> list[str]:
        """Such as "ax level at 0.094, part 2", for channels of these names."""
        return [
            f"{channels[each.measure.channel]} {each.measure.statistic}"
            + (f" at {each.measure.centre:.3g}" if each.measure.is_band else "")
            + (f", part {each.part + 1}" if self.parts > 1 else "")
            for each in self.features
        ]

    @property
    def open_frames(self) -> int:
        """The most frames that one row belongs to."""
        return -(-self.frame // self.hop)

    @property
    def part_starts(self) -> list[int]:
        if self.doubling:
            return [0, *(self.frame >> halvings for halvings in range(self.parts - 1, 0, -1))]
        return [self.frame * part // self.parts for part in range(self.parts)]

    @property
    def lowest(self) -> int:
        return -FULL_SCALE if self.bipolar else 0

    @property
    def _part_bits(self) -> int:
        """To count the rows of the last part, which is the longest."""
        return (self.frame - self.part_starts[-1] - 1).bit_length()

    @property
    def output_shift(self) -> int:
        """Bits that are dropped from a filter's output, so that a long part's sum fits a word."""
        return max(self._part_bits - SUM_BITS, 0)

    def first_total(self, sums: bool) -> int:
        """What a sum or a peak starts from: about one count, which bounds the log of silence."""
        return 1 << max(FRACTION_BITS - self.output_shift + (self._part_bits if sums else 0), 0)

    @property
    def pause_blocks(self) -> int:
        """The quiet blocks that must come before an event."""
        assert self.onset
        return self.frame // 4 // self.onset.block

    @property
    def magnitude_bits(self) -> int:
        """Of the output of a filter with no damping, as it is summed."""
        return SAMPLE_BITS + FRACTION_BITS - self.output_shift

    @property
    def largest_block_total(self) -> int:
        assert self.onset
        terms = self.onset.block * sum(each.is_loudness for each in self.measures)
        return self.onset.floor + (terms << self.magnitude_bits)

    @property
    def clocks_per_row(self) -> int:
        """The most clocks that `FrameFeatures` needs for a row, on average over a hop."""
        filtering = sum(
            10
            + each.tuning.clocks
            + Ratio(1, each.damping).clocks
            + (2 if each.sums else 3) * self.open_frames
            for each in self.measures
        )
        judging = -(-(_LOGARITHM_CLOCKS + 6) // self.onset.block) if self.onset else 0
        return filtering + judging + self.channels + 1 + -(-self.clocks_per_frame // self.hop)

    @property
    def clocks_per_frame(self) -> int:
        """The most clocks that it takes no sample for, while it gives out a frame's features."""
        steps = 8 + _LOGARITHM_CLOCKS + bool(self.onset)
        return sum(steps + each.gain.clocks for each in self.features)


def frame_starts(rows: int, frame: int, hop: int, restarts: Rows = ()) -> np.ndarray:
    """The first row of each frame. A new recording begins at row 0 and at each of `restarts`."""
    edges = pairwise(np.unique([0, *restarts, rows]).tolist())
    starts = [np.arange(first, end - frame + 1, hop) for first, end in edges]
    return np.concatenate([np.empty(0, np.intp), *starts])


def check_framing(frame: int, hop: int) -> None:
    """Refuse a frame or a hop that is out of range."""
    check_range("the frame", frame, 2, MAX_FRAME)
    check_range(f"the hop, for a frame of {frame:,},", hop, -(-frame // MAX_OPEN_FRAMES), MAX_HOP)
