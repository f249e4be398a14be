"""The ticks of a sample, for a vector of neurons and four ticks at a time.

The delays between layers are longer than a block of four ticks, so all that enters a layer during
a block is known before it starts. Ticks that can change no weight and no answer are left out:

- Each layer runs a block behind the one above, which still gets its pulses in time.
- A sample stops once its outputs are known and its last error has reached the first layer.
- Until the hidden layers have settled, the output layer only needs to know how often they fired.
"""

import numpy as np

from fmnn_hdl.model.compiling import compiled, inlined
from fmnn_hdl.model.ticks.lanes import LANES, load, set_lanes, spread, store
from fmnn_hdl.model.ticks.neurons import (
    UPDATING,
    gate,
    hidden_delta,
    integrate,
    shifted,
    teach,
    vote,
)
from fmnn_hdl.model.ticks.registers import (
    BLOCK,
    LONG_RING,
    Rule,
    State,
    first_unit,
    place,
    top_layer,
    vectors,
)
from fmnn_hdl.model.ticks.synapses import (
    added,
    encode,
    run_biases,
    run_inputs,
    run_neurons_below,
    start_phases,
)
from fmnn_hdl.spec import FORWARD_DELAY, PROBE_DELAY

_LONG_AGO = -1 << 20  # a tick


@inlined
def _clear(rule: Rule, state: State, sample: np.ndarray) -> None:
    live = 0
    for column in range(0, rule.inputs, 2):  # with no branch to mispredict
        even = np.int8(sample[np.uintp(column)])
        odd = np.int8(sample[np.uintp(column + 1)]) if column + 1 < rule.inputs else 0
        state.values[np.uintp(2 * live)], state.values[np.uintp(2 * live + 1)] = even, odd
        state.live[np.uintp(live + 1)] = column // 2
        live += even | odd != 0
    state.live[0] = live
    for first in range(0, 2 * live, LANES):
        store(state.encoders, first, spread(64))
    for unit in range(0, first_unit(rule.starts, top_layer(rule.starts) + 1), LANES):
        store(state.leads, unit, spread(0))
        store(state.tallies, unit, spread(0))
        store(state.sums, place(-1, unit, LONG_RING), spread(0))
        for tick in range(FORWARD_DELAY):
            store(state.pulses, place(tick, unit), spread(0))


@inlined
def _set_teachers(rule: Rule, state: State, targets: np.ndarray) -> None:
    first = first_unit(rule.starts, top_layer(rule.starts))
    for output in range(rule.neurons[-1]):
        if rule.first_class < 0:
            level = np.intp(targets[output])
        else:
            level = 256 * np.intp(targets[0] == output + rule.first_class)
        state.levels[np.uintp(first + output)] = level


@inlined
def _tally(rule: Rule, state: State, layer: int, start: int, stop: int) -> None:
    for unit in vectors(rule, layer):
        tally = load(state.tallies, unit)
        for tick in range(start, stop):
            tally = tally + load(state.pulses, place(tick, unit))
        store(state.tallies, unit, tally)


@inlined
def _run_layer(rule: Rule, state: State, layer: int, start: int, end: int, erring: bool) -> None:
    """Run one block. Errors may have come if `erring`, and move weights up to the tick `end`."""
    first, is_output = first_unit(rule.starts, layer), layer == top_layer(rule.starts)
    if layer == 0:
        encode(state)
    for unit in vectors(rule, layer):
        e0 = e1 = e2 = e3 = spread(0)
        u0 = u1 = u2 = u3 = 1
        if erring and is_output:
            e0 = load(state.errors, place(start, unit))
            e1 = load(state.errors, place(start + 1, unit))
            e2 = load(state.errors, place(start + 2, unit))
            e3 = load(state.errors, place(start + 3, unit))
            u0, u1 = gate(state, start, UPDATING), gate(state, start + 1, UPDATING)
            u2, u3 = gate(state, start + 2, UPDATING), gate(state, start + 3, UPDATING)
        elif erring:
            e0 = hidden_delta(rule, state, start, unit, end)
            e1 = hidden_delta(rule, state, start + 1, unit, end)
            e2 = hidden_delta(rule, state, start + 2, unit, end)
            e3 = hidden_delta(rule, state, start + 3, unit, end)
        lane, deltas = unit - first, (e0 * u0, e1 * u1, e2 * u2, e3 * u3)
        if layer == 0:
            counts = run_inputs(rule, state, lane, deltas)
        else:
            wrong, updates = set_lanes(e0 | e1 | e2 | e3), (u0, u1, u2, u3)
            counts = run_neurons_below(rule, state, layer, lane, start, wrong, updates)
        counts = added(counts, run_biases(rule, state, rule.places[layer] + lane, deltas))
        if is_output and rule.linear_output:
            integrate(rule, state, unit, start, counts)
        else:
            vote(rule, state, layer, unit, start, counts)
        if erring:
            for tick in range(start, start + BLOCK):
                store(state.errors, place(tick, unit), spread(0))


@inlined
def _run(rule: Rule, state: State, top_start: int, end: int, last_delta: int) -> None:
    """Run a block of each layer: the output layer's from `top_start`, and the others' earlier."""
    top = top_layer(rule.starts)
    for layer in range(top + 1):
        lag = BLOCK * (top - layer)
        start, first = top_start - lag, rule.hidden_settle_ticks & -BLOCK if layer == top else 0
        if start == first:
            start_phases(rule, state, layer, first)
        if first <= start <= end:
            erring = rule.settle_ticks < start + BLOCK - 1 and start <= last_delta + lag
            _run_layer(rule, state, layer, start, end, erring)
        elif 0 <= start < first:
            _tally(rule, state, layer - 1, start, start + BLOCK)


@inlined
def _learn_sample(rule: Rule, state: State, ticks: int, rate: int) -> None:
    tick, end, lag = rule.settle_ticks, rule.settle_ticks + ticks, BLOCK * top_layer(rule.starts)
    start, last_delta, erred = 0, _LONG_AGO, False
    while tick < end or start - lag <= min(last_delta + lag, end):
        _run(rule, state, start, end, last_delta)
        start += BLOCK
        while tick < min(start + FORWARD_DELAY, end):
            if tick == rule.settle_ticks + rule.probe_ticks and not erred:
                end = tick + PROBE_DELAY
            wrong, passed = teach(rule, state, tick, rate)
            tick, erred = tick + 1, erred | wrong
            last_delta = tick if passed else last_delta
    state.lfsr[0] = shifted(shifted(state.lfsr[0]))  # the two steps that no gate has seen yet
    if last_delta > 0:  # some votes on errors may have come too late to be used
        for at in range(0, len(state.errors), LANES):
            store(state.errors, at, spread(0))


@compiled(nogil=True, _nrt=False)
def learn(
    rule: Rule, state: State, samples: np.ndarray, order: np.ndarray, ticks: int, rate: int
) -> None:
    """Learn the rows that `order` names, each for `ticks`, with `rate` as the LFSR's mask."""
    for row in order:
        _clear(rule, state, samples[row])
        _set_teachers(rule, state, samples[row, rule.inputs :])
        _learn_sample(rule, state, ticks, rate)


@compiled(nogil=True, _nrt=False)
def predict(rule: Rule, state: State, inputs: np.ndarray, ticks: int, counts: np.ndarray) -> None:
    """Count each row's output pulses over `ticks`, once it has settled."""
    top, end = top_layer(rule.starts), rule.settle_ticks + ticks
    for row in range(len(inputs)):
        _clear(rule, state, inputs[row])
        for start in range(0, end - FORWARD_DELAY, BLOCK):
            _run(rule, state, start, end, _LONG_AGO)
            known = start + FORWARD_DELAY
            _tally(rule, state, top, max(known, rule.settle_ticks), min(known + BLOCK, end))
        for output in range(rule.neurons[top]):
            counts[row, output] = state.tallies[first_unit(rule.starts, top) + output]
