"""A layer's synapses through a block of four ticks.

A DDFS is a running sum whose part above the phase counts its pulses. Each function that runs some
gives the pulses up to and including each tick of the block, excitatory less inhibitory.
"""

from typing import Any

import numpy as np

from fmnn_hdl.model.compiling import inlined
from fmnn_hdl.model.ticks.lanes import (
    LANES,
    least,
    load,
    lower_doubled,
    most,
    pair_sums,
    set_lanes,
    spread,
    spread_at,
    spread_pair,
    store,
    upper_doubled,
    with_totals,
)
from fmnn_hdl.model.ticks.registers import BLOCK, Rule, State, first_unit, place, vectors

_HALF_TURN = 128


@inlined
def _gain(rule: Rule, weight: Any) -> Any:
    return weight >> rule.fraction_bits << rule.missing_bits


@inlined
def added(a: Any, b: Any) -> Any:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]


@inlined
def _set_phases(rule: Rule, state: State, at: int, pulses: Any) -> None:
    store(state.phases, at, _HALF_TURN + _gain(rule, load(state.weights, at)) * pulses & 255)


@inlined
def _row(rule: Rule, state: State, number: int) -> int:
    """Where the synapses of a live pair of inputs begin."""
    return (2 * state.live[np.uintp(number + 1)] + 1) * first_unit(rule.starts, 1)


@inlined
def start_phases(rule: Rule, state: State, layer: int, ticks: int) -> None:
    """Set a layer's phases to what they are after `ticks`, with its sources' pulses tallied."""
    first, width = rule.places[layer], LANES * len(vectors(rule, layer))
    for at in range(first, first + width, LANES):
        _set_phases(rule, state, at, spread(ticks))
    if layer == 0:
        for number in range(state.live[0]):
            # A negative input runs the phase backwards here, from the mirror image of the start.
            phase = _HALF_TURN - (spread(0) > spread_pair(state.values, 2 * number))
            row = _row(rule, state, number)
            for at in range(row, row + 2 * rule.neurons[0], LANES):
                store(state.phases, at, phase)
    else:
        at = first + width
        for _ in range(rule.neurons[layer]):
            for source in vectors(rule, layer - 1):
                _set_phases(rule, state, at, load(state.tallies, source))
                at += LANES


@inlined
def _advance(state: State, at: int, gains: Any, pulses: Any) -> Any:
    p0 = load(state.phases, at) + gains[0] * pulses[0]
    p1 = p0 + gains[1] * pulses[1]
    p2 = p1 + gains[2] * pulses[2]
    p3 = p2 + gains[3] * pulses[3]
    store(state.phases, at, p3 & 255)
    return p0 >> 8, p1 >> 8, p2 >> 8, p3 >> 8


@inlined
def _steady(rule: Rule, state: State, at: int, pulses: Any) -> Any:
    """Run synapses whose neurons have no error."""
    held = _gain(rule, load(state.weights, at))
    return _advance(state, at, (held, held, held, held), pulses)


@inlined
def _learning(rule: Rule, state: State, at: int, pulses: Any, deltas: Any) -> Any:
    """Run synapses and move their weights. Also give the weights that each tick saw."""
    w0 = load(state.weights, at)
    w1 = least(most(w0 + deltas[0] * pulses[0], rule.lowest), rule.highest)
    w2 = least(most(w1 + deltas[1] * pulses[1], rule.lowest), rule.highest)
    w3 = least(most(w2 + deltas[2] * pulses[2], rule.lowest), rule.highest)
    store(state.weights, at, least(most(w3 + deltas[3] * pulses[3], rule.lowest), rule.highest))
    gains = _gain(rule, w0), _gain(rule, w1), _gain(rule, w2), _gain(rule, w3)
    return _advance(state, at, gains, pulses), (w0, w1, w2, w3)


@inlined
def run_biases(rule: Rule, state: State, at: int, deltas: Any) -> Any:
    if set_lanes(deltas[0] | deltas[1] | deltas[2] | deltas[3]):
        return _learning(rule, state, at, (1, 1, 1, 1), deltas)[0]
    return _steady(rule, state, at, (1, 1, 1, 1))


@inlined
def encode(state: State) -> None:
    """Work out the live inputs' pulses for the next block."""
    for first in range(0, 2 * state.live[0], LANES):
        phase, value = load(state.encoders, first), load(state.values, first)
        for step in range(BLOCK):
            store(state.arrivals, step * len(state.encoders) + first, phase >> 7)
            phase = (phase & 127) + value
        store(state.encoders, first, phase)


@inlined
def _arrivals(state: State, number: int) -> Any:
    arrivals, at, step = state.arrivals, 2 * number, len(state.encoders)
    return (
        spread_pair(arrivals, at),
        spread_pair(arrivals, at + step),
        spread_pair(arrivals, at + 2 * step),
        spread_pair(arrivals, at + 3 * step),
    )


@inlined
def _run_pairs(rule: Rule, state: State, lane: int, deltas: Any) -> Any:
    counts = spread(0), spread(0), spread(0), spread(0)
    if set_lanes(deltas[0] | deltas[1] | deltas[2] | deltas[3]):
        for number in range(state.live[0]):
            at = _row(rule, state, number) + lane
            counts = added(counts, _learning(rule, state, at, _arrivals(state, number), deltas)[0])
    else:
        for number in range(state.live[0]):
            at = _row(rule, state, number) + lane
            counts = added(counts, _steady(rule, state, at, _arrivals(state, number)))
    return counts


@inlined
def run_inputs(rule: Rule, state: State, lane: int, deltas: Any) -> Any:
    """Run the synapses from the live inputs to the first layer's neurons from `lane` on."""
    lower = upper = _run_pairs(rule, state, 2 * lane, lower_doubled(deltas))
    if lane + LANES // 2 < rule.neurons[0]:
        upper = _run_pairs(rule, state, 2 * lane + LANES, upper_doubled(deltas))
    return pair_sums(lower, upper)


@inlined
def _rows(array: np.ndarray, at: int) -> Any:
    return (
        load(array, at),
        load(array, at + LANES),
        load(array, at + 2 * LANES),
        load(array, at + 3 * LANES),
    )


@inlined
def _spread_rows(array: np.ndarray, at: int) -> Any:
    return (
        spread_at(array, at),
        spread_at(array, at + LANES),
        spread_at(array, at + 2 * LANES),
        spread_at(array, at + 3 * LANES),
    )


@inlined
def run_neurons_below(
    rule: Rule, state: State, layer: int, lane: int, start: int, erring: int, updates: Any
) -> Any:
    """Run the synapses from the layer below to this one's neurons from `lane` on.

    `erring` has a bit for each of those neurons that has a delta in the ring of errors. `updates`
    is 1 on the ticks on which they move the weights. They vote on the errors below in any case.
    """
    below, first = first_unit(rule.starts, layer - 1), first_unit(rule.starts, layer)
    at = rule.places[layer] + first_unit(rule.starts, layer + 1) - first + lane * (first - below)
    totals = spread(0), spread(0), spread(0), spread(0)
    for neuron in range(min(rule.neurons[layer] - lane, LANES)):
        counts = spread(0), spread(0), spread(0), spread(0)
        if erring >> neuron & 1:
            e0, e1, e2, e3 = errors = _spread_rows(
                state.errors, place(start, first + lane) + neuron
            )
            deltas = e0 * updates[0], e1 * updates[1], e2 * updates[2], e3 * updates[3]
            for source in vectors(rule, layer - 1):
                pulses = _rows(state.pulses, place(start, source))
                more, weights = _learning(rule, state, at, pulses, deltas)
                counts, at = added(counts, more), at + LANES
                for step in range(BLOCK):
                    votes = place(start + BLOCK, source) + step * LANES
                    vote = errors[step] * (weights[step] >> 15 | 1)
                    store(state.errors, votes, load(state.errors, votes) + vote)
        else:
            for source in vectors(rule, layer - 1):
                pulses = _rows(state.pulses, place(start, source))
                counts, at = added(counts, _steady(rule, state, at, pulses)), at + LANES
        totals = with_totals(totals, neuron, counts)
    return totals
