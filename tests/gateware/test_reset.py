"""What a core's weights must survive: a reset at any clock, and a class that it does not have."""

import numpy as np
import pytest
from amaranth.hdl import ResetInserter, Signal

from fmnn_hdl.engines.commands import row_words, words
from fmnn_hdl.gateware import (
    BlockStore,
    Op,
    PulseCore,
    Trainer,
    begin_commands,
    command,
    train_commands,
)
from fmnn_hdl.gateware.testing import exchange, simulate
from fmnn_hdl.model.network import Model
from fmnn_hdl.spec import NetworkSpec, Schedule

both_cores = pytest.mark.parametrize("lanes", [None, 1], ids=["parallel", "folded"])
READ = command(Op.READ)


@both_cores
@pytest.mark.parametrize(("op", "new"), [(Op.READ, -3), (Op.WRITE, 9)])
@pytest.mark.slow
def test_a_reset_at_any_clock_leaves_a_weight_old_or_new(lanes, op, new):
    """A parallel READ counts for 512 clocks; in the middle of those, every 16th is tried."""
    spec, weights = NetworkSpec(shape=(1, 1), fraction_bits=0, output_window=1), [-1, -3]
    core, reset = PulseCore(spec, weights=weights, lanes=lanes), Signal()

    async def begin(ctx):
        await exchange(ctx, core, [command(Op.REWIND), command(Op.WRITE, 8)])
        ctx.set(core.commands.payload.as_value(), command(op, new))
        ctx.set(core.commands.valid, 1)

    async def run(ctx, clocks):
        for _ in range(clocks):
            await ctx.tick()
            ctx.set(core.commands.valid, 0)

    async def testbench(ctx):
        await begin(ctx)
        length, seen = 0, set()
        while not length or not ctx.get(core.commands.ready):
            await run(ctx, 1)
            length += 1
        for delay in range(length + 1):
            if 24 < delay < length - 12 and delay % 16:
                continue
            await exchange(ctx, core, [command(Op.REWIND), *words(Op.WRITE, weights)])
            await begin(ctx)
            await run(ctx, delay)
            ctx.set(reset, 1)
            await run(ctx, 1 + 7 * (delay % 3 == 2))
            ctx.set(reset, 0)
            first, second = await exchange(ctx, core, [READ, READ])  # rewound; no stale answer
            assert first == 8 and second in (weights[1], new), f"a reset after {delay} clocks"
            seen.add(second)
        assert seen == {weights[1], new}

    simulate(ResetInserter(reset)(core), testbench)


@both_cores
@pytest.mark.parametrize("outputs", [1, *(pytest.param(n, marks=pytest.mark.slow) for n in (3, 4))])
def test_a_class_past_the_last_is_not_learned_and_changes_no_later_row(lanes, outputs):
    spec = NetworkSpec((2, outputs), fraction_bits=0, output_window=2, learn_ticks=12)
    weights, last = -7 * np.arange(spec.synapses), max(outputs - 1, 1)
    core, model = PulseCore(spec, weights=weights, lanes=lanes), Model(spec)
    good = np.array([[100, 50, last]], np.uint8)
    bad = np.array([[90, 70, label] for label in (last + 1, 8, 128, 255)], np.uint8)
    model.weights = weights
    model.learn(good, [0, 0], 1)
    assert model.weights.tolist() != weights.tolist()

    async def testbench(ctx):
        rows = np.vstack([good, bad, good, bad])
        await exchange(ctx, core, row_words(rows, command(Op.LEARN, 1)))
        counts = await exchange(ctx, core, row_words(good[:, :2], command(Op.PREDICT)))
        assert counts == model.predict(good[:, :2].view(np.int8)).ravel().tolist()
        assert await exchange(ctx, core, [READ] * spec.synapses) == model.weights.tolist()

    simulate(core, testbench)


@both_cores
def test_stored_rows_with_a_class_past_the_last_are_not_learned(lanes):
    spec = NetworkSpec(shape=(1, 3), fraction_bits=0, output_window=2, learn_ticks=12)
    weights = [-20, 30, 40, -10, 50, 60]
    store = BlockStore(size=4, init=[100, 3, 60, 4])
    trainer = Trainer(PulseCore(spec, weights=weights, lanes=lanes), store=store)
    script = [*begin_commands(2, 0), *train_commands(Schedule(4)), *[READ] * len(weights)]
    assert simulate(trainer, lambda ctx: exchange(ctx, trainer, script)) == weights
