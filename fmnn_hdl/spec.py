"""`NetworkSpec`: the one source of every width, delay and tap, for the gateware and the model."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, Literal

import msgspec

from fmnn_hdl import presets
from fmnn_hdl.errors import UserError

Preset = Literal["tuned", "paper"]
Task = Literal["classify", "regress"]

DDFS_BITS = 9  # the most of a weight that a synapse sees: gain = weight / 256
MAX_WEIGHT_BITS = 12
INTEGRATOR_BITS = 16  # of a linear output's sum, which wraps
INPUT_BITS = 8  # a signed input: rate = value / 128
LEVEL_BITS = 8  # an unsigned regression target: rate = level / 256
LEVEL_TOLERANCE = 16  # how far a level may be off and still count as right in an exam on the chip

# In ticks, whatever the fan-in, the lanes or the board.
FORWARD_DELAY = 6  # from a layer's input pulses to the output pulses that they vote for
BACKWARD_DELAY = 3  # from a layer's error pulses to their vote at the layer below
PROBE_DELAY = 2  # from the last tick that is watched for an error to the last that is learned

LFSR_BITS = 16
LFSR_TAPS = (15, 14, 12, 3)
SEED_BITS = 12
# A pulse of probability 2**-n is the AND of the first n of these LFSR bits. They are spread out
# so that the two kinds of pulse share few bits, on one tick or on the ticks that follow.
RATE_TAPS = (0, 7, 3, 9, 1, 5, 10)
OFFSET_TAPS = (2, 11, 4, 13, 6, 8, 14)
SLOWDOWN_TAPS = OFFSET_TAPS[::-1]
SLOWEST_RATE = len(RATE_TAPS)
ORDER_MULTIPLIER = 5  # of the congruential generator that orders the samples

MAX_LAYERS = 8
MAX_INPUTS = 4096
MAX_NEURONS = 256  # in one layer
MAX_SYNAPSES = 1 << 20
MAX_WINDOW = 64
MAX_TICKS = 16384
MAX_STAGE = 1 << 24  # presentations
_FORMAT_1_FIELDS = 11


def check_range(name: str, value: float, low: float, high: float) -> None:
    """Refuse a setting outside `low` to `high`."""
    if not low <= value <= high:
        raise UserError(f"{name} must be from {low:,} to {high:,}, not {value:,}")


def check_band(band: int | None, dither: bool) -> None:
    if band not in (None, 1, 2, 4, 8):
        raise UserError(f"band must be 1, 2, 4, 8 or None, not {band}")
    if dither and band is None:
        raise UserError("dither needs a band to sweep, not None")


def shape_text(shape: tuple[int, ...]) -> str:
    return "-".join(map(str, shape))


def tap_mask(taps: tuple[int, ...]) -> int:
    return sum(1 << tap for tap in taps)


def lfsr_start(seed: int) -> int:
    """The LFSR state that a seed stands for; never zero."""
    return seed << LFSR_BITS - SEED_BITS | 1


class NetworkSpec(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The structure of a pulse network. `preset` gives those that `fmnn` uses.

    A change of arithmetic is a new field, whose default is the arithmetic from before it. So older
    files keep their answers, and boards that were built from them keep their `signature`.

    Parameters
    ----------
    shape
        Inputs, the neurons of each hidden layer, and outputs. Biases are not counted.
    task
        A classifier is taught one class number: output k should fire for class k, and a lone
        output for class 1. A regressor is taught one level for each output.
    bipolar
        Whether inputs may be negative.
    hidden_window, output_window
        S: how many ticks a neuron sums before it votes. 1 is no smoothing.
    fraction_bits
        Bits of each weight counter below the `ddfs_bits` that the synapse sees.
    hidden_offset, output_offset
        The derivative's offset G is 2**-offset. None is no offset.
    slack
        How many pulses an output may run ahead of or behind its teacher before that is an error.
    learn_ticks, predict_ticks
        How long a settled sample is learned, or its output pulses are counted.
    ddfs_bits
        Bits of the weight that a synapse sees. Its phase has one fewer.
    band
        A power of two, d. A hidden neuron's error passes while -d < its window's sum <= d.
        None leaves the derivative to the differentiator.
    dither
        Whether a hidden neuron's threshold sweeps the band, which makes its activation a
        straight ramp. Otherwise the threshold is zero.
    probe_ticks
        A sample with no output error in this many learning ticks ends `PROBE_DELAY` ticks later.
        None learns every sample for `learn_ticks`.
    linear_output
        Whether an output passes on its excitatory less its inhibitory pulses, and does not vote.
        It starts to sum them `output_window` ticks before they are needed.
    output_slowdown
        The output layer's weights follow one error pulse in 2**output_slowdown. The layers below
        still get them all.
    decisive_ticks
        A power of two. A classifier first counts for only this many ticks. If one class then leads
        by `decisive_lead`, the counts are scaled up to `predict_ticks`. Otherwise, or with None,
        the row is counted in full.
    """

    shape: tuple[int, ...]
    task: Task = "classify"
    bipolar: bool = True
    hidden_window: int = 4
    output_window: int = 16
    fraction_bits: int = 2
    hidden_offset: int | None = 7
    output_offset: int | None = 0
    slack: int = 0
    learn_ticks: int = 80
    predict_ticks: int = 256
    ddfs_bits: int = DDFS_BITS
    band: int | None = None
    dither: bool = False
    probe_ticks: int | None = None
    linear_output: bool = False
    output_slowdown: int = 0
    decisive_ticks: int | None = None

    def __post_init__(self) -> None:
        msgspec.structs.force_setattr(self, "shape", tuple(map(int, self.shape)))
        if self.task not in ("classify", "regress"):
            raise UserError(f"task must be 'classify' or 'regress', not {self.task!r}")
        check_range("the number of layers, with the inputs,", len(self.shape), 2, MAX_LAYERS)
        check_range("the number of inputs", self.inputs, 1, MAX_INPUTS)
        for neurons in self.shape[1:]:
            check_range("the number of neurons in a layer", neurons, 1, MAX_NEURONS)
        check_range("the number of synapses", self.synapses, 1, MAX_SYNAPSES)
        for window in (self.hidden_window, self.output_window):
            check_range("the window", window, 1, MAX_WINDOW)
        for (fan_in, _), window in zip(self.layers, self.windows, strict=True):
            check_range("a neuron's synapses times its window", fan_in * window, 1, 32767)
        check_range("ddfs_bits", self.ddfs_bits, 6, DDFS_BITS)
        check_range("fraction_bits", self.fraction_bits, 0, MAX_WEIGHT_BITS - self.ddfs_bits)
        for offset in (self.hidden_offset, self.output_offset):
            check_range("an offset", offset or 0, 0, len(OFFSET_TAPS))
        check_range("slack", self.slack, 0, 15)
        check_range("learn_ticks", self.learn_ticks, 2, MAX_TICKS)
        check_range("predict_ticks", self.predict_ticks, 2, MAX_TICKS)
        if self.predict_ticks.bit_count() != 1:
            raise UserError(f"predict_ticks must be a power of two, not {self.predict_ticks}")
        if (brief := self.decisive_ticks) is not None:
            if not (self.classifies and brief > 1 and brief.bit_count() == 1):
                raise UserError(f"decisive_ticks takes a power of two and classes, not {brief}")
            if brief >= self.predict_ticks:  # the whole count is as brief
                msgspec.structs.force_setattr(self, "decisive_ticks", None)
        check_band(self.band, self.dither)
        if self.probe_ticks is not None:
            check_range("probe_ticks", self.probe_ticks, 1, self.learn_ticks - PROBE_DELAY - 1)
        check_range("output_slowdown", self.output_slowdown, 0, len(SLOWDOWN_TAPS))

    @classmethod
    def preset(
        cls,
        name: Preset,
        shape: tuple[int, ...],
        *,
        task: Task = "classify",
        rows: int = 0,
        window: int | None = None,
        ticks: int | None = None,
        offset: int | None = None,
    ) -> "NetworkSpec":
        """One of the two presets. `tuned` follows the shape, and the `rows` of the table.

        `window` sets S in every layer, `ticks` is `learn_ticks`, and `offset` is `hidden_offset`.
        """
        if name not in ("tuned", "paper"):
            raise UserError(f"preset must be 'tuned' or 'paper', not {name!r}")
        plain = cls(shape=shape, task=task, hidden_window=1, output_window=1)  # checks the shape
        fields = presets.fields(name, plain.shape, rows, classifies=plain.classifies)
        return cls(shape=shape, task=task, **presets.changed(fields, window, ticks, offset))

    @property
    def signature(self) -> tuple[int, dict[str, Any]]:
        """What a board's fingerprint is made from: format 1's fields, and later ones in use."""
        fields = msgspec.structs.fields(self)
        return 1, {
            field.name: getattr(self, field.name)
            for number, field in enumerate(fields)
            if number < _FORMAT_1_FIELDS or getattr(self, field.name) != field.default
        }

    @property
    def inputs(self) -> int:
        return self.shape[0]

    @property
    def outputs(self) -> int:
        return self.shape[-1]

    @property
    def classifies(self) -> bool:
        return self.task == "classify"

    @property
    def columns(self) -> int:
        """Bytes in a sample: the inputs, then the class or the levels."""
        return self.inputs + (1 if self.classifies else self.outputs)

    @property
    def layers(self) -> list[tuple[int, int]]:
        """For each layer of neurons: the synapses of one neuron, its bias last, and the neurons."""
        return [(below + 1, neurons) for below, neurons in pairwise(self.shape)]

    @property
    def windows(self) -> list[int]:
        return [self.hidden_window] * (len(self.shape) - 2) + [self.output_window]

    @property
    def synapses(self) -> int:
        return sum(fan_in * neurons for fan_in, neurons in self.layers)

    @property
    def weight_bits(self) -> int:
        return self.ddfs_bits + self.fraction_bits

    @property
    def unit_weight(self) -> int:
        """The counter value that would be a gain of one."""
        return 1 << self.weight_bits - 1

    @property
    def weight_limits(self) -> tuple[int, int]:
        """Where the counters stop: at 7/8, which their top four bits alone can tell."""
        highest = self.unit_weight * 7 // 8
        return -highest - 1, highest

    def checked_weights(self, weights: Iterable[int] | None) -> list[int]:
        """The weights as plain integers, if they suit this network; zeros if there are none."""
        values = [0] * self.synapses if weights is None else list(map(int, weights))
        if len(values) != self.synapses:
            raise UserError(f"this network has {self.synapses} weights, not {len(values)}")
        for extreme in (min(values), max(values)):
            check_range("a weight", extreme, *self.weight_limits)
        return values

    @property
    def settle_ticks(self) -> int:
        """Ticks until a new sample has filled every window."""
        return sum(FORWARD_DELAY + window for window in self.windows)

    @property
    def hidden_settle_ticks(self) -> int:
        """Ticks until the hidden layers' pulses have settled, and a linear output starts to sum."""
        return self.settle_ticks - FORWARD_DELAY - self.output_window

    @property
    def thresholds(self) -> list[int]:
        """What a hidden neuron's sum must exceed, tick after tick, and then over again.

        With `dither` this is the tick's low bits, reversed and read as a signed number.
        """
        if not (self.dither and self.band):
            return [0]
        bits = self.band.bit_length()
        mirrored = (int(f"{tick:0{bits}b}"[::-1], 2) for tick in range(2 * self.band))
        return [(value ^ self.band) - self.band for value in mirrored]

    @property
    def decisive_lead(self) -> int:
        """Three quarters of `decisive_ticks`, rounded up."""
        return -(-3 * (self.decisive_ticks or 0) // 4)

    @property
    def class_bits(self) -> int:
        return (self.first_class + self.outputs - 1).bit_length()

    @property
    def first_class(self) -> int:
        """The class that output 0 fires for."""
        return 1 if self.outputs == 1 else 0


class Schedule(msgspec.Struct, frozen=True):
    """A run of learning in stages of equal length. Each stage halves the learning rate.

    Parameters
    ----------
    length
        Presentations in one stage.
    stages
        How many stages.
    rate
        The first stage passes one error pulse in 2**rate.
    """

    length: int
    stages: int = 1
    rate: int = 0

    def __post_init__(self) -> None:
        check_range("the presentations in a stage", self.length, 1, MAX_STAGE)
        check_range("the rate", self.rate, 0, SLOWEST_RATE)
        check_range("the number of stages", self.stages, 1, SLOWEST_RATE + 1 - self.rate)

    @property
    def rates(self) -> range:
        return range(self.rate, self.rate + self.stages)

    @property
    def presentations(self) -> int:
        return self.length * self.stages


CONFIDENCE_BITS = 8

# Flash keeps the bytes of the modes and the examples, so their layout is stored data.
DISTANCE_BITS = 10
UNIT_BITS = 6
DISTANCE_UNIT = 1 << UNIT_BITS  # the distance at the limit of `known`
FARTHEST = (1 << DISTANCE_BITS) - 1
STRANGE = 4 * DISTANCE_UNIT  # a taught row that is this far from every mode starts a new one
ESTABLISHED = 8  # rows that a mode must have seen before it makes any row known
SETTLED = 255  # rows after which it grows only towards rows that are not known
WIDTH_MARGIN = 8  # added to a box's width, so that a steady input cannot weigh without bound
MODES_BYTES = 2048  # four of an iCE40's block RAMs
NEAR_BITS = 3  # rows whose bytes differ by less than 2**NEAR_BITS are the same example


class ModeLayout(msgspec.Struct, frozen=True):
    """The size of a network's modes. `scaled` is as in `Modes`."""

    inputs: int
    modes: int
    scaled: bool = True

    @classmethod
    def of(cls, inputs: int, classes: int) -> "ModeLayout":
        """As many modes as fit `MODES_BYTES` and can be of use, but one for each class at least."""
        fitting = MODES_BYTES // cls(inputs, classes).mode_bytes
        return cls(inputs, min(max(fitting, classes), 4 * classes + 8))

    @property
    def has_references(self) -> bool:
        """They take a third byte for each input, so only modes with room to spare have them."""
        fits = self.modes * (4 + 3 * self.inputs) <= MODES_BYTES
        return self.scaled and self.inputs < 256 and fits

    @property
    def input_bytes(self) -> int:
        """Its reference, high edge and low edge."""
        return 2 + self.has_references

    @property
    def mode_bytes(self) -> int:
        """Its owner and rows, its inputs' bytes, and two limits."""
        return 4 + self.input_bytes * self.inputs

    @property
    def state_bytes(self) -> int:
        return self.modes * self.mode_bytes

    @property
    def limit_shift(self) -> int:
        """A limit is kept in units of 2**limit_shift, so that it fits a byte."""
        shift = max((self.inputs - 1).bit_length() - 2, 0)
        return max(shift + 1, 3) if self.scaled else shift

    def limit_for(self, excess: float) -> int:
        """The least limit under which a row with this excess is known."""
        return min(int(excess / (1 << self.limit_shift)) + 1, 255)


class ExampleLayout(msgspec.Struct, frozen=True):
    """The size and the pace of an example memory.

    Attributes
    ----------
    columns
        Bytes in an example: the inputs, and then the class or the targets.
    classes
        0 for regression.
    slots
        The examples that it can hold.
    replays
        How many of them are learned after each new row.
    rate
        How often the learning rate is halved.
    """

    columns: int
    classes: int
    slots: int
    replays: int
    rate: int

    @property
    def given(self) -> int:
        """The bytes of a row that come as VALUE. A class comes with TEACH."""
        return self.columns - bool(self.classes)

    @property
    def replacing(self) -> int:
        """A new row may replace an example in this many of its replays, which are the last."""
        return -(-self.replays // 4)

    @property
    def state_bytes(self) -> int:
        """Each slot is a tag and an example."""
        return self.slots * (1 + self.columns)

    @property
    def stride(self) -> int:
        """The room for a row in hand: a power of two, so that its addresses need no adder."""
        return 1 << (self.given - 1).bit_length()

    @property
    def store_bytes(self) -> int:
        """The size of its store, which ends with the row in hand and the row that was kept last."""
        return (-(-self.state_bytes // (2 * self.stride)) + 1) * 2 * self.stride
