"""What the kernels know of a spec, and the arrays that they work on.

A pulse is -1, 0 or 1. Neurons are numbered as `units`, with each layer padded to whole lanes. A
ring holds each group of lanes for each of the last ticks.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fmnn_hdl.model.compiling import inlined
from fmnn_hdl.model.ticks.lanes import LANES
from fmnn_hdl.spec import (
    BACKWARD_DELAY,
    DDFS_BITS,
    LFSR_BITS,
    OFFSET_TAPS,
    SLOWDOWN_TAPS,
    NetworkSpec,
    tap_mask,
)

BLOCK = BACKWARD_DELAY + 1  # ticks that a layer runs at a time
RING = 16  # ticks of pulses and errors that are remembered
LONG_RING = 128  # and of sums and gates: more than the longest window and a block


class Rule(NamedTuple):
    """A `NetworkSpec` in plain numbers. Layer 0 is the first layer of neurons."""

    inputs: int
    neurons: np.ndarray  # of each layer
    starts: np.ndarray | None  # see `first_unit`
    places: np.ndarray  # each layer's first weight
    windows: np.ndarray
    thresholds: np.ndarray
    hidden_offset: int  # LFSR masks
    output_offset: int
    output_slowdown: int
    first_class: int  # -1 for regression
    fraction_bits: int
    missing_bits: int  # phases are kept at their greatest width, with this many zeros below
    lowest: int
    highest: int
    slack: int
    band: int  # 0 for none
    probe_ticks: int  # all of the learning ticks, for none
    linear_output: bool
    hidden_settle_ticks: int
    settle_ticks: int


class State(NamedTuple):
    """The registers. Only `weights` and `lfsr` outlast a sample."""

    weights: np.ndarray
    lfsr: np.ndarray
    phases: np.ndarray
    live: np.ndarray  # how many pairs of inputs are not both zero, and then which
    values: np.ndarray  # of those inputs
    encoders: np.ndarray  # their phases
    arrivals: np.ndarray  # their pulses in this block
    real: np.ndarray  # 1 for each unit that is not padding
    levels: np.ndarray  # of the teachers
    leads: np.ndarray  # how far each teacher is ahead, within the slack
    tallies: np.ndarray
    pulses: np.ndarray  # ring
    slopes: np.ndarray  # ring: 1 where the derivative lets an error pass
    sums: np.ndarray  # long ring: excitatory less inhibitory pulses so far
    errors: np.ndarray  # ring: an output's delta, or the votes on a hidden neuron's error
    gates: np.ndarray  # by tick, as a long ring: the hidden offset, and updating the outputs


@inlined
def first_unit(starts: np.ndarray | None, layer: int) -> int:
    """Where a layer begins, and the one before it ends.

    Most networks have two layers of one vector each, and then `starts` is None. Numba compiles the
    kernels apart for that, with no loop over layers or vectors, which saves a third of their time.
    """
    return LANES * layer if starts is None else starts[layer]


@inlined
def top_layer(starts: np.ndarray | None) -> int:
    return 1 if starts is None else len(starts) - 2


@inlined
def vectors(rule: Rule, layer: int) -> range:
    """The first unit of each of a layer's vectors."""
    return range(first_unit(rule.starts, layer), first_unit(rule.starts, layer + 1), LANES)


@inlined
def place(tick: int, unit: int, ring: int = RING) -> int:
    """Where a ring holds the group of lanes that begins with `unit`, on that tick."""
    return unit * ring + (tick & ring - 1) * LANES


def padded(count: int) -> int:
    return -(-count // LANES) * LANES


@lru_cache(4)
def weight_places(spec: NetworkSpec) -> tuple[np.ndarray, list[int]]:
    """Where each weight is kept; and where each layer begins, and the last one ends.

    A layer has its biases first. Then the first layer has a row of neurons for each pair of inputs,
    with a neuron's two weights side by side: so pairs of zeros can be skipped, and half as many
    neurons fill the lanes. The other layers have a row of sources for each neuron, which fills the
    lanes however few the neurons are.
    """
    places, starts = [], [0]
    for layer, (fan_in, neurons) in enumerate(spec.layers):
        neuron, source = np.ogrid[:neurons, : fan_in - 1]
        if layer == 0:
            rows = 2 * (source // 2 * padded(neurons) + neuron) + source % 2
            size = 2 * (fan_in // 2) * padded(neurons)
        else:
            rows, size = neuron * padded(fan_in - 1) + source, neurons * padded(fan_in - 1)
        places.append(starts[-1] + np.hstack([padded(neurons) + rows, neuron]).ravel())
        starts.append(starts[-1] + padded(neurons) + size)
    return np.concatenate(places), starts


@lru_cache(4)
def rule_of(spec: NetworkSpec) -> Rule:
    def mask(offset: int | None) -> int:
        return 1 << LFSR_BITS if offset is None else tap_mask(OFFSET_TAPS[:offset])

    starts = np.cumsum([0, *map(padded, spec.shape[1:])], dtype=np.intp)
    return Rule(
        inputs=spec.inputs,
        neurons=np.array(spec.shape[1:], np.intp),
        starts=None if len(starts) == 3 and starts[-1] == 2 * LANES else starts,
        places=np.array(weight_places(spec)[1], np.intp),
        windows=np.array(spec.windows, np.intp),
        thresholds=np.array(spec.thresholds, np.int16),
        hidden_offset=mask(spec.hidden_offset),
        output_offset=mask(spec.output_offset),
        output_slowdown=tap_mask(SLOWDOWN_TAPS[: spec.output_slowdown]),
        first_class=spec.first_class if spec.classifies else -1,
        fraction_bits=spec.fraction_bits,
        missing_bits=DDFS_BITS - spec.ddfs_bits,
        lowest=spec.weight_limits[0],
        highest=spec.weight_limits[1],
        slack=spec.slack,
        band=spec.band or 0,
        probe_ticks=spec.probe_ticks or spec.learn_ticks,
        linear_output=spec.linear_output,
        hidden_settle_ticks=spec.hidden_settle_ticks,
        settle_ticks=spec.settle_ticks,
    )


def _zeros(count: int) -> np.ndarray:
    """They start on a cache line, so that no vector straddles two."""
    spare = np.zeros(count + LANES, np.int16)
    start = -spare.ctypes.data % (2 * LANES) // 2
    return spare[start : start + count]


def new_state(rule: Rule, weights: np.ndarray | None = None) -> State:
    """Empty registers, which may share another state's weights."""
    inputs, units = padded(rule.inputs), sum(map(padded, rule.neurons))
    real = _zeros(units)
    real[:] = np.concatenate([np.arange(padded(count)) < count for count in rule.neurons])
    return State(
        weights=_zeros(rule.places[-1]) if weights is None else weights,
        lfsr=np.ones(1, np.intp),
        phases=_zeros(rule.places[-1]),
        live=np.zeros(inputs + 2, np.uint32),
        values=_zeros(inputs + 2),
        encoders=_zeros(inputs),
        arrivals=_zeros(BLOCK * inputs),
        real=real,
        levels=_zeros(units),
        leads=_zeros(units),
        tallies=_zeros(units),
        pulses=_zeros(RING * units),
        slopes=_zeros(RING * units),
        sums=_zeros(LONG_RING * units),
        errors=_zeros(RING * units),
        gates=_zeros(2 * LONG_RING),
    )
