"""The trainer, around a stand-in core that only notes what it is given."""

import pytest
from amaranth.hdl import Module, Signal
from amaranth.lib import wiring

from fmnn_hdl import NetworkSpec, Schedule
from fmnn_hdl.gateware import (
    BlockStore,
    CoreSignature,
    Op,
    Trainer,
    begin_commands,
    command,
    train_commands,
)
from fmnn_hdl.gateware.testing import exchange, simulate
from fmnn_hdl.model.order import SampleOrder

STATUS, STOP = command(Op.STATUS), command(Op.STOP)


class StandIn(wiring.Component):
    """Takes a row without a pause, and is then busy for a few clocks."""

    spec = NetworkSpec(shape=(2, 1))

    def __init__(self, busy):
        self._busy = busy
        super().__init__(CoreSignature())

    def elaborate(self, platform):
        m, left = Module(), Signal(range(self._busy + 1))
        m.d.comb += self.commands.ready.eq(left == 0)
        with m.If(left != 0):
            m.d.sync += left.eq(left - 1)
        with m.Elif(self.commands.valid & self.commands.payload.op.matches(Op.LEARN, Op.JUDGE)):
            m.d.sync += left.eq(self._busy)
        return m


def sample(row):
    return [row % 256, 255 - row % 256, row % 2]


class Bench:
    """A trainer that holds `rows` samples. `lessons` gathers (row, ending, rate)."""

    def __init__(self, rows, *, capacity=70, busy=3):
        self.core, self.lessons, self._row = StandIn(busy), [], []
        stored = [byte for row in range(rows) for byte in sample(row)]
        self.trainer = Trainer(self.core, store=BlockStore(size=3 * capacity, init=stored))

    def run(self, testbench):
        return simulate(self.trainer, testbench, background=[self._note])

    async def _note(self, ctx):
        sent = self.core.commands
        async for _, _, valid, ready, word in ctx.tick().sample(
            sent.valid, sent.ready, sent.payload
        ):
            assert ready or not valid
            if valid and word.op == Op.VALUE:
                self._row.append(word.data & 255)
            elif valid and word.op in (Op.LEARN, Op.JUDGE):
                assert self._row == sample(self._row[0])
                self.lessons.append((self._row[0], word.op, word.data & 7))
                self._row = []

    def send(self, *commands):
        """Returns once every schedule among the commands has ended."""
        return self.run(lambda ctx: exchange(ctx, self.trainer, [*commands, command(Op.REWIND)]))

    @property
    def rows(self):
        return [row for row, _, _ in self.lessons]


@pytest.mark.parametrize("rows", [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 64, 65])
def test_every_row_is_presented_once_a_pass_in_the_models_order(rows):
    bench, seed = Bench(rows), 61 * rows
    bench.send(*begin_commands(rows, seed), *train_commands(Schedule(2 * rows)))
    assert sorted(bench.rows[:rows]) == sorted(bench.rows[rows:]) == list(range(rows))
    assert bench.rows == SampleOrder(rows, seed).take(2 * rows).tolist()


@pytest.mark.parametrize("rows", [1, 2, 8, 9])
def test_a_store_filled_to_its_last_byte_gives_the_same_order(rows):
    bench = Bench(rows, capacity=rows)
    bench.send(*begin_commands(rows, 4095), *train_commands(Schedule(rows)))
    assert bench.rows == SampleOrder(rows, 4095).take(rows).tolist()


@pytest.mark.parametrize("rows", [513, 2049, 4097])
def test_a_large_tables_order_is_right_from_its_first_row(rows):
    """The mask of row numbers must spread from its top bit before a SEED straight after ROWS."""
    bench = Bench(rows, capacity=rows)
    bench.send(*begin_commands(rows, 127), *train_commands(Schedule(3)))
    assert bench.rows == (SampleOrder(rows, 127).take(3) % 256).tolist()


def test_the_order_goes_on_between_schedules_until_a_seed_restarts_it():
    bench, begin, train = Bench(11), begin_commands(11, 3), train_commands(Schedule(4))
    bench.send(*begin, *train, *train, *begin, *train)
    order = SampleOrder(11, 3).take(8).tolist()
    assert bench.rows == order + order[:4]


def test_rows_stored_by_command_are_the_ones_presented():
    bench = Bench(0)
    stored = [command(Op.STORE, byte) for row in (40, 41, 42) for byte in sample(row)]
    bench.send(command(Op.REWIND), *stored, *begin_commands(3, 0), *train_commands(Schedule(3)))
    assert sorted(bench.rows) == [40, 41, 42]


@pytest.mark.parametrize("size", [64, 63])
@pytest.mark.parametrize("columns", [2, 3, 6, 7, 8, 11, 20])
def test_a_store_of_any_size_can_be_filled_with_rows_of_any_length(columns, size):
    """In a store of 2^n bytes, the trainer spreads them out."""
    core, rows, given = StandIn(3), size // columns, []
    core.spec = NetworkSpec(shape=(columns - 1, 1))
    trainer = Trainer(core, store=BlockStore(size=size))
    stored = [command(Op.STORE, byte) for byte in range(rows * columns)]
    words = [command(Op.REWIND), *stored, *begin_commands(rows, 5), *train_commands(Schedule(rows))]

    async def note(ctx):
        async for *_, valid, word in ctx.tick().sample(core.commands.valid, core.commands.payload):
            given.extend([word.data & 255] * (valid and word.op == Op.VALUE))

    simulate(trainer, lambda ctx: exchange(ctx, trainer, words * 2 + words[:1]), background=[note])
    order = SampleOrder(rows, 5).take(rows).tolist()
    assert given == [row * columns + column for row in order for column in range(columns)] * 2


@pytest.mark.parametrize("schedule", [Schedule(1, 8, 0), Schedule(5, 3, 2), Schedule(3, 1, 7)])
def test_each_stage_halves_the_rate(schedule):
    bench = Bench(6)
    bench.send(*begin_commands(6, 0), *train_commands(schedule))
    expected = [(Op.LEARN, rate) for rate in schedule.rates for _ in range(schedule.length)]
    assert [lesson[1:] for lesson in bench.lessons] == expected


def test_a_scoring_run_ends_its_rows_with_judge_and_not_learn():
    bench = Bench(4)
    bench.send(*begin_commands(4, 0), *train_commands(Schedule(4), scoring=True))
    assert [ending for _, ending, _ in bench.lessons] == [Op.JUDGE] * 4


def test_status_counts_the_stages_down_and_disturbs_nothing():
    bench, schedule = Bench(5), Schedule(4, stages=3)

    async def testbench(ctx):
        start = [STATUS, *begin_commands(5, 9), *train_commands(schedule), STATUS]
        answers = await exchange(ctx, bench.trainer, start)
        while answers[-1]:
            answers += await exchange(ctx, bench.trainer, [STATUS])
        return answers

    idle, *running = bench.run(testbench)
    assert idle == 0
    assert running == sorted(running, reverse=True) and set(running) == {3, 2, 1, 0}
    assert bench.rows == SampleOrder(5, 9).take(12).tolist()


@pytest.mark.parametrize("wait", range(100, 120, 3))
def test_stop_ends_a_schedule_after_a_whole_sample_and_the_next_goes_on_from_there(wait):
    bench = Bench(9)

    async def testbench(ctx):
        start = [*begin_commands(9, 1), *train_commands(Schedule(4097, stages=2))]
        await exchange(ctx, bench.trainer, start)
        await ctx.tick().repeat(wait)
        await exchange(ctx, bench.trainer, [STOP])
        asked = len(bench.lessons)
        assert await exchange(ctx, bench.trainer, [command(Op.REWIND), STATUS]) == [0]
        stopped = len(bench.lessons)
        assert 1 < asked <= stopped <= asked + 1
        await exchange(ctx, bench.trainer, [*train_commands(Schedule(3)), command(Op.REWIND)])
        return stopped

    stopped = bench.run(testbench)
    assert bench.rows == SampleOrder(9, 1).take(stopped + 3).tolist()
