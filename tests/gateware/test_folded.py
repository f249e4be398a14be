"""What only a folded network does: skip work, live in SPRAM, and take rows through a queue."""

import numpy as np
import pytest
from amaranth.hdl import ResetInserter, Signal

from fmnn_hdl import NetworkSpec, UserError, first_weights
from fmnn_hdl.board.link.protocol import pack
from fmnn_hdl.engines import open_engine
from fmnn_hdl.engines.commands import CommandEngine, row_words, write_commands
from fmnn_hdl.engines.simulator import SimulatedCore
from fmnn_hdl.gateware import Op, PulseCore, command
from fmnn_hdl.gateware.commands import ExtendedOp
from fmnn_hdl.gateware.folded import clocks_per_tick
from fmnn_hdl.gateware.folded.passes import queues_turns
from fmnn_hdl.gateware.folded.synapse_memory import spram_lanes
from fmnn_hdl.gateware.link.queue import RowQueue
from fmnn_hdl.gateware.link.unpacker import Unpacker
from fmnn_hdl.gateware.parts.spram import SimulatedSpram
from fmnn_hdl.gateware.testing import exchange, simulate, strobe
from fmnn_hdl.model.network import Model
from tests.board import standin
from tests.cases import random_case, with_any_rule

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 8))]
LEARN, PREDICT = command(Op.LEARN), command(Op.PREDICT)


def clocks_of(core, *batches):
    """The clocks that a core takes over each batch of commands, and its rows written back."""
    seen = []

    async def watch(ctx):
        async for *_, writing in ctx.tick().sample(core.datapath.memory.write):
            seen.append(writing)

    async def testbench(ctx):
        found = []
        for commands in [[], *batches]:
            seen.clear()
            await exchange(ctx, core, commands)
            found.append((len(seen), sum(seen)))
        return found[1:]

    return simulate(core, testbench, background=[watch])


def test_a_source_is_visited_once_for_each_of_its_pulses_and_never_when_silent():
    spec = NetworkSpec((12, 1), output_window=1, predict_ticks=16)
    rows = np.zeros((3, 12), np.int8)
    rows[1, :5], rows[2, :5] = 64, -128  # every second tick, and every tick
    batches = (row_words(row[None], PREDICT) for row in rows)
    (_, silent), (_, half), (_, full) = clocks_of(PulseCore(spec, lanes=1), *batches)
    ticks = 17  # those whose pulses reach the output in time; encoders rest on the first
    assert ticks <= silent <= ticks + 1  # the bias; one more visit may begin as the sample ends
    assert half - silent == pytest.approx(5 * (ticks - 1) // 2, abs=2)
    assert full - silent == pytest.approx(5 * (ticks - 1), abs=2)


@pytest.mark.parametrize(
    ("shape", "lanes", "spram"),
    [
        ((9, 5, 3), 2, None),
        ((2, 7), 3, None),
        ((9, 4, 2, 3), 3, SimulatedSpram),
        ((3, 9, 2), 8, None),
    ],
)
def test_clocks_per_tick_bounds_a_prediction_in_which_every_source_fires(shape, lanes, spram):
    spec = NetworkSpec(shape, hidden_window=1, output_window=1, predict_ticks=32)
    weights = np.full(spec.synapses, spec.weight_limits[1])
    row = row_words(np.full((1, spec.inputs), 127), PREDICT)
    _, (clocks, _) = clocks_of(
        PulseCore(spec, lanes=lanes, spram=spram), write_commands(weights), row
    )
    bound = clocks_per_tick(spec, lanes, spram=bool(spram))
    assert (
        bound * spec.predict_ticks / 2 < clocks < bound * (spec.settle_ticks + spec.predict_ticks)
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_synapses_in_spram_learn_as_the_model_does(seed):
    case = with_any_rule(random_case(seed + 200, length=1))
    core = PulseCore(case.spec, lanes=spram_lanes(case.spec), spram=SimulatedSpram)
    engine = CommandEngine(case.spec, SimulatedCore(RowQueue(core)), capacity=0)
    assert case.run(engine) == case.run(open_engine(case.spec))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.slow
def test_many_lanes_whose_turns_are_queued_learn_as_the_model_does(seed):
    shape, lanes = [(5, 9, 2), (2, 17, 8), (14, 16, 1), (1, 10, 9)][seed % 4], 8 + seed % 4 // 3
    case = with_any_rule(random_case(seed + 300, shape=shape, length=1))
    assert queues_turns(case.spec, lanes)
    engine = CommandEngine(case.spec, SimulatedCore(PulseCore(case.spec, lanes=lanes)), capacity=0)
    assert case.run(engine) == case.run(open_engine(case.spec))


@pytest.mark.parametrize(
    ("shape", "options", "error", "message"),
    [
        ((4, 4, 3), {"lanes": 4}, UserError, "lanes in SPRAM must be from 1 to 3, not 4"),
        ((784, 64, 10), {"lanes": 3}, UserError, "from 1 to 16,384, not 17,530"),
        ((4, 4, 3), {"lanes": 3, "learns": False}, ValueError, "by WRITE alone"),
        ((1, 1), {"lanes": 1, "weights": [0, 0]}, ValueError, "by WRITE alone"),
        ((4, 4, 3), {}, ValueError, "give `lanes`"),
    ],
)
@pytest.mark.filterwarnings("ignore::amaranth.hdl.UnusedElaboratable")
def test_spram_refuses_what_it_cannot_hold(shape, options, error, message):
    with pytest.raises(error, match=message):
        PulseCore(NetworkSpec(shape), spram=SimulatedSpram, **options)


@pytest.mark.parametrize("outputs", [1, 2])
def test_spram_is_read_rightly_straight_after_a_row_whose_next_pass_had_begun(outputs):
    spec = NetworkSpec((12, 2, outputs), hidden_window=1, output_window=1, learn_ticks=2)
    core, weights = PulseCore(spec, lanes=2, spram=SimulatedSpram), first_weights(spec, 0)
    row, read = row_words(np.array([[127] * 12 + [0]]), LEARN), command(Op.READ)
    commands = [*write_commands(weights), *row, read, command(Op.REWIND), read]
    at_once, later = simulate(core, lambda ctx: exchange(ctx, core, commands))
    assert at_once == later


def test_spram_keeps_its_weights_through_a_reset():
    spec, reset = NetworkSpec((20, 4)), Signal()
    core = PulseCore(spec, lanes=3, spram=SimulatedSpram)
    weights, read = first_weights(spec, 0), [command(Op.READ)] * spec.synapses

    async def testbench(ctx):
        await exchange(ctx, core, write_commands(weights))
        await strobe(ctx, reset)
        assert await exchange(ctx, core, read) == weights.tolist()

    simulate(ResetInserter(reset)(core), testbench)


def packed(commands):
    words, _ = pack(np.asarray(commands, np.uint16))
    return [command(ExtendedOp.PACKED, len(words)), *words.tolist()]


def test_packed_words_follow_the_documented_format():
    row = row_words(np.array([[3, 7, *[0] * 200, 9, -5, 4, 0, 0]]), LEARN)
    words, places = pack(row)
    assert words.tolist() == [0x8703, 0x80FF, 0x89C6, 0x10FB, 0x1004, 0x8080, LEARN]
    assert places.tolist() == [0, 2, 131, 203, 204, 205, 207]


@pytest.mark.parametrize("share", [0.01, 0.3, 0.9])
def test_a_core_gets_packed_commands_as_they_were(share):
    rng, inner = np.random.default_rng(0), standin.StandIn()
    columns = rng.integers(-20, 128, (2, 140)) * (rng.random((2, 140)) < share)
    commands = [*row_words(columns, command(Op.READ, 1)).tolist(), command(Op.VALUE)]
    after = [0x8703, command(Op.READ, 1)]  # past the count, a top bit means no pair
    core = Unpacker(RowQueue(inner))
    found = simulate(core, lambda ctx: exchange(ctx, core, packed(commands) + after))
    assert found == standin.Model().run(commands + after)


@pytest.mark.parametrize("depth", [4, 64])
def test_a_queue_takes_sparse_rows_while_its_core_learns(depth):
    spec = NetworkSpec((9, 2), output_window=2, learn_ticks=8, predict_ticks=8)
    weights, model = first_weights(spec, 0), Model(spec)
    samples = np.array([[0, 0, 0, 90, 0, 70, 0, 0, 0, 0], [50, 0, 0, 0, 0, 0, 0, 0, 99, 1]])
    model.weights = weights
    model.learn(samples, [0, 1, 0], 0)
    queue = Unpacker(RowQueue(core := PulseCore(spec, weights=weights, lanes=2), depth=depth))

    async def testbench(ctx):
        rows = packed(row_words(samples[[0, 1, 0]], LEARN))
        await exchange(ctx, queue, rows)
        assert len(rows) > depth or not ctx.get(core.commands.ready)  # it is still on the first
        counts = await exchange(ctx, queue, packed(row_words(samples[:, :9], PREDICT)))
        assert counts == model.predict(samples[:, :9]).ravel().tolist()
        found = await exchange(ctx, queue, [command(Op.READ)] * spec.synapses)
        assert found == model.weights.tolist() != weights.tolist()

    simulate(queue, testbench)


@pytest.mark.parametrize("clocks", [3, 14, 901])
def test_a_reset_in_the_middle_of_a_sample_leaves_nothing_that_changes_the_next(clocks):
    case = random_case(7, shape=(3, 3, 2))
    core, model = PulseCore(case.spec, weights=case.weights, lanes=2), Model(case.spec)
    reset = Signal()
    row, read = row_words(case.samples[:1], LEARN), [command(Op.READ)] * case.spec.synapses

    async def testbench(ctx):
        await exchange(ctx, core, row[:-1])
        ctx.set(core.commands.payload.as_value(), LEARN)
        await strobe(ctx, core.commands.valid)
        await ctx.tick().repeat(clocks)
        await strobe(ctx, reset)
        model.weights = await exchange(ctx, core, read)
        model.learn(case.samples, [0], 0)
        assert await exchange(ctx, core, [*row, *read]) == model.weights.tolist()

    simulate(ResetInserter(reset)(core), testbench)


def test_inputs_of_zero_cost_a_wide_network_no_clocks():
    spec = NetworkSpec((60, 2), output_window=1, predict_ticks=8)
    core, model = PulseCore(spec, weights=first_weights(spec, 0), lanes=2), Model(spec)
    model.weights = first_weights(spec, 0)
    rows = np.zeros((4, 60), np.int8)
    rows[0], rows[1, [3, 4, 30]], rows[2, [0, 59]] = 1, [127, -90, 100], 120
    (dense, _), (sparse, _) = clocks_of(core, *(row_words(row[None], PREDICT) for row in rows[:2]))
    assert dense - sparse > 30 * spec.predict_ticks
    found = simulate(core, lambda ctx: exchange(ctx, core, row_words(rows, PREDICT)))
    assert found == model.predict(rows).ravel().tolist()
