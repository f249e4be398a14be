"""A layer's neurons: their votes on the way up, and their errors on the way down."""

from typing import Any

import numpy as np

from fmnn_hdl.model.compiling import inlined
from fmnn_hdl.model.ticks.lanes import (
    count_ones,
    least,
    load,
    most,
    set_lanes,
    spread,
    store,
)
from fmnn_hdl.model.ticks.registers import (
    BLOCK,
    LONG_RING,
    Rule,
    State,
    place,
    top_layer,
    vectors,
)
from fmnn_hdl.spec import FORWARD_DELAY, LFSR_BITS, LFSR_TAPS, tap_mask

HIDDEN_OFFSET, UPDATING = range(2)  # the gates of one tick
_FEEDBACK = tap_mask(LFSR_TAPS)


@inlined
def gate(state: State, tick: int, which: int) -> int:
    return state.gates[np.uintp(2 * (tick & LONG_RING - 1) + which)]


@inlined
def vote(rule: Rule, state: State, layer: int, unit: int, start: int, counts: Any) -> None:
    """Fire where more excitatory than inhibitory pulses came within the window."""
    window, hidden = rule.windows[layer], layer < top_layer(rule.starts)
    earlier, real = load(state.sums, place(start - 1, unit, LONG_RING)), load(state.real, unit)
    fired = load(state.pulses, place(start + FORWARD_DELAY - 1, unit))
    for step in range(BLOCK):
        tick, before = start + step, fired
        store(state.sums, place(tick, unit, LONG_RING), earlier + counts[step])
        left = load(state.sums, place(max(tick - window, -1), unit, LONG_RING))
        total = earlier + counts[step] - left
        threshold = rule.thresholds[np.uintp(tick & len(rule.thresholds) - 1)] if hidden else 0
        fired = (total > threshold) & real
        slope = fired ^ before
        if hidden and rule.band:
            slope = (total > -rule.band) & (spread(rule.band + 1) > total)
        store(state.pulses, place(tick + FORWARD_DELAY, unit), fired)
        store(state.slopes, place(tick + FORWARD_DELAY, unit), slope)


@inlined
def integrate(rule: Rule, state: State, unit: int, start: int, counts: Any) -> None:
    """Fire once for each excitatory pulse that no inhibitory one has cancelled."""
    against, taken = load(state.sums, place(-1, unit, LONG_RING)), spread(0)
    real = load(state.real, unit)
    fired = (spread(0) > against) & real
    for step in range(BLOCK):
        tick, before = start + step, fired
        if tick >= rule.hidden_settle_ticks:
            against = against - (counts[step] - taken) + fired
        fired, taken = (spread(0) > against) & real, counts[step]
        store(state.pulses, place(tick + FORWARD_DELAY, unit), fired)
        store(state.slopes, place(tick + FORWARD_DELAY, unit), fired ^ before)
    store(state.sums, place(-1, unit, LONG_RING), against)


@inlined
def teach(rule: Rule, state: State, tick: int, rate: int) -> Any:
    """Draw a learning tick's gates, and compare the outputs with their teachers.

    Both act on the next tick. Returns whether there was an error, and whether one passed the gates.
    """
    lfsr, gates = state.lfsr[0], np.uintp(2 * (tick + 1 & LONG_RING - 1))
    # The gates are registered, so they see the LFSR a tick late.
    if tick > rule.settle_ticks + 1:
        state.lfsr[0] = lfsr = shifted(lfsr)
    state.gates[gates + np.uintp(HIDDEN_OFFSET)] = lfsr & rule.hidden_offset == rule.hidden_offset
    state.gates[gates + np.uintp(UPDATING)] = lfsr & rule.output_slowdown == rule.output_slowdown
    passing, offset = lfsr & rate == rate, lfsr & rule.output_offset == rule.output_offset
    erred = passed = spread(0)
    for unit in vectors(rule, top_layer(rule.starts)):
        # Sixteen-bit products wrap, which leaves the phase as it should be.
        level = load(state.levels, unit)
        taught = ((level * (tick - 1) + 128 & 255) + level) >> 8
        lead = load(state.leads, unit) + taught - load(state.pulses, place(tick, unit))
        kept = least(most(lead, -rule.slack), rule.slack)
        store(state.leads, unit, kept)
        slope = load(state.slopes, place(tick, unit)) | np.intp(offset)
        delta = (lead - kept) * (slope & np.intp(passing))
        store(state.errors, place(tick + 1, unit), delta)
        erred, passed = erred | lead - kept, passed | delta
    return set_lanes(erred) != 0, set_lanes(passed) != 0


@inlined
def shifted(lfsr: int) -> int:
    return (lfsr << 1 | count_ones(lfsr & _FEEDBACK) & 1) & (1 << LFSR_BITS) - 1


@inlined
def hidden_delta(rule: Rule, state: State, tick: int, unit: int, end: int) -> Any:
    """Turn the votes on some hidden neurons' errors into their deltas, in place."""
    majority = least(most(load(state.errors, place(tick, unit)), -1), 1)
    slope = load(state.slopes, place(tick - 1, unit)) | gate(state, tick, HIDDEN_OFFSET)
    delta = majority * (slope & load(state.real, unit) & np.intp(tick <= end))
    store(state.errors, place(tick, unit), delta)
    return delta
