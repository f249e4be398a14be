"""The pins around a core that only listens, and gives the answers that a test sets."""

import gc

import msgspec
import numpy as np
import pytest
from amaranth import Module, Signal
from amaranth.lib import wiring

from fmnn_hdl import PulseNetwork, UserError
from fmnn_hdl.build import PinOptions, Plan
from fmnn_hdl.data.encoding.features import Feature
from fmnn_hdl.data.encoding.scaling import Scale
from fmnn_hdl.design import PinsStage
from fmnn_hdl.frozen.integer_network import IntegerLayer, IntegerNetwork
from fmnn_hdl.frozen.network import FrozenNetwork
from fmnn_hdl.gateware import CoreSignature, Op, command
from fmnn_hdl.gateware.commands import ExtendedOp, PlainOp
from fmnn_hdl.gateware.interface.arbiter import HOLD_SECONDS, RELEASE
from fmnn_hdl.gateware.sensors.layout import Report
from fmnn_hdl.gateware.sensors.reader import Health
from fmnn_hdl.gateware.standalone.layout import RECORD, UNSTEADY
from fmnn_hdl.gateware.standalone.pin_source import PinSource
from fmnn_hdl.gateware.testing import exchange, simulate
from tests.board.waveforms import INTERVAL, PERIOD, play, share_of, untrained, waveform
from tests.designs import on_up5k

FULL_SCALE = 100
CLOCK = FULL_SCALE * PERIOD
ROW = INTERVAL + 100
LEARN, REST = 0, 1


class Listener(wiring.Component):
    """A core whose testbench notes every command, and answers PREDICT with `counts`."""

    def __init__(self, counts):
        self.counts, self.heard, self.taught = counts, [], []
        super().__init__(CoreSignature())

    def elaborate(self, platform):
        m = Module()
        m.d.sync += Signal().eq(1)
        return m

    async def run(self, ctx):
        commands, answers = self.commands, self.answers
        ctx.set(commands.ready, 1)
        while True:
            *_, valid, word = await ctx.tick().sample(commands.valid, commands.payload)
            if not valid:
                continue
            self.heard.append((word.op, word.data & 0xFF))
            self.taught += [word.data & 0xFF] * (word.as_bits() & 0xFF00 == ExtendedOp.TEACH.word)
            ctx.set(commands.ready, 0)
            for count in self.counts if word.op == Op.PREDICT else ():
                ctx.set(answers.payload, count)
                ctx.set(answers.valid, 1)
                await ctx.tick().until(answers.ready)
                ctx.set(answers.valid, 0)
                await ctx.tick().repeat(2)
            ctx.set(commands.ready, 1)

    def data(self, op):
        return [data for heard, data in self.heard if heard == op]


def pins_stage(network, learns=True, **options):
    plan = Plan(network=network, learns=learns, pins=PinOptions(**options))
    return on_up5k(plan, CLOCK).find(PinsStage)


def on_pins(network, bench, *, counts=(0,), **options):
    core = Listener(counts)
    design = pins_stage(network, full_scale_hz=FULL_SCALE, **options).wrap(core)
    return simulate(design, lambda ctx: bench(ctx, design, core), background=[core.run]), core


def playing(steps):
    return lambda ctx, design, core: play(ctx, design, steps)


def scaled(network, *features, **changes):
    encoding = msgspec.structs.replace(network.encoding, features=features, **changes)
    return PulseNetwork.of(network.spec, network.weights, encoding)


@pytest.mark.parametrize(("clock_hz", "full_scale"), [(8_000, 1_000), (47_250_000, 1_300_007)])
def test_an_interval_counts_250_pulses_at_full_scale_and_stops_at_255(clock_hz, full_scale):
    shares = np.array([0, 0.1, 0.73, 1, 1.9])
    layout = pins_stage(untrained((5, 1)), False, full_scale_hz=full_scale).layout
    source = PinSource(layout, [0] * (5 << 8), clock_hz=clock_hz)

    async def bench(ctx):
        speed = PERIOD * full_scale / clock_hz
        for clocks, value in waveform(shares * speed, [], int(1.1 * INTERVAL / speed)):
            ctx.set(source.pins, value)
            await ctx.tick().repeat(clocks)
        assert ctx.get(source.words.valid)
        ctx.set(source.words.ready, 1)
        clock = ctx.tick().sample(source.words.payload)
        return [(await clock.until(source.words.valid))[0] for _ in shares]

    readings = simulate(source, bench)
    assert readings == pytest.approx(np.minimum(250 * shares, 255), abs=1)


def test_the_chip_applies_each_columns_centre_and_gain_and_clips():
    columns = [Feature(name, (Scale(0.5, gain),)) for name, gain in (("a", 300.0), ("b", 900.0))]
    network = scaled(untrained((2, 1)), *columns)
    _, core = on_pins(network, playing(waveform([0.2, 0.8], [1, REST], ROW)))
    assert [op for op, _ in core.heard] == [Op.REWIND, Op.VALUE, Op.VALUE, Op.VALUE, Op.PREDICT]
    assert np.uint8(core.data(Op.VALUE)).view(np.int8).tolist() == [(0.2 - 0.5) * 300, 127, 1]


@pytest.mark.parametrize(
    ("steps", "learned"),
    [
        (waveform([], [1, 0, 1, LEARN], ROW), [2]),
        (waveform([], [1, 1, 1, REST], ROW), None),  # nothing is connected
        (waveform([], [1, 0, 1, REST], ROW), None),
        (waveform([], [1, 1, 1, LEARN], ROW), None),  # there is no class 3
        (waveform([], [1, 1, 0, LEARN], ROW // 2) + waveform([], [1, 0, 1, LEARN], ROW // 2), None),
    ],
)
def test_a_row_is_learned_only_on_request_with_steady_levels_and_a_real_class(steps, learned):
    _, core = on_pins(untrained((1, 3)), playing(steps), counts=(0, 0, 0), inputs="levels")
    assert len(core.data(Op.PREDICT)) == 1
    assert core.taught == (learned or [])


@pytest.mark.parametrize(
    ("task", "outputs", "target"), [("classify", 3, 1), ("regress", 1, 32 + round(0.6 * 192))]
)
def test_a_teaching_pulse_train_becomes_a_class_or_a_level(task, outputs, target):
    steps = waveform([0, 0.6], [LEARN], ROW)
    _, core = on_pins(untrained((1, outputs), task), playing(steps), targets="pulses")
    assert core.data(Op.VALUE)[-1] == target
    assert core.taught == [target if task == "classify" else 0]


@pytest.mark.parametrize(
    ("counts", "shown"),
    [((64,), 0), ((65,), 1), ((128,), 1), ((9, 3, 128), 2), ((0, 70, 70), 1), ((5, 4, 3), 0)],
)
def test_level_outputs_show_the_class(counts, shown):
    network = untrained((1, len(counts)))
    outputs, _ = on_pins(network, playing([(ROW, 15)]), counts=counts, inputs="levels")
    assert outputs[-1] == shown


def test_pulse_outputs_show_each_regressed_value():
    values = (0.25, 0.9)
    counts = [round(32 + 192 * value) * 4 for value in values]
    outputs, _ = on_pins(untrained((1, 2), "regress"), playing([(2 * ROW, 15)]), counts=counts)
    assert [share_of(outputs[ROW:], pin) for pin in (0, 1)] == pytest.approx(values, abs=0.008)


@pytest.mark.parametrize("circuit", ["parallel", "serial"])
def test_a_frozen_regressor_follows_its_pins_and_clips_at_zero(circuit):
    # In sixteenths of a level, y0 is x0, and y1 negative.
    layer = IntegerLayer.of([[24], [-24]], [512, 0])
    network = FrozenNetwork(
        circuit=circuit,
        encoding=untrained((1, 2), "regress").encoding,
        network=IntegerNetwork(
            input_bits=(8,), layers=(layer,), classifies=False, level_scale=1 / 16
        ),
    )
    plan = Plan(network=network, pins=PinOptions(full_scale_hz=FULL_SCALE))
    design = on_up5k(plan, CLOCK).component()
    outputs = simulate(design, lambda ctx: play(ctx, design, waveform([0.6], [], 2 * ROW)))
    assert [share_of(outputs[ROW:], pin) for pin in (0, 1)] == pytest.approx([0.6, 0], abs=0.015)


def test_record_answers_the_readings_and_gives_the_core_no_row():
    async def bench(ctx, design, core):
        ctx.set(design.pins, 0b0101)
        steady = await exchange(ctx, design, [RECORD])
        ctx.set(design.commands.valid, 1)
        await ctx.tick().until(design.commands.ready)
        ctx.set(design.commands.valid, 0)
        await ctx.tick().repeat(100)
        ctx.set(design.pins, 0b0110)
        return steady, await exchange(ctx, design, [])

    (steady, changed), core = on_pins(untrained((2, 1)), bench, inputs="levels")
    assert steady == [1, 0, 1]
    assert changed == [UNSTEADY, UNSTEADY | 1, UNSTEADY | 1]
    assert {op for op, _ in core.heard} == {Op.EXTENDED}


def test_a_report_and_a_lesson_do_not_take_the_core():
    async def bench(ctx, design, core):
        ctx.set(design.pins, 0b1111)
        await ctx.tick().repeat(2 * ROW)
        words = await exchange(ctx, design, [command(ExtendedOp.TEACH, 1), PlainOp.REPORT.word])
        await ctx.tick().repeat(ROW)
        return words, await exchange(ctx, design, [PlainOp.REPORT.word])

    reports, core = on_pins(untrained((1, 3)), bench, counts=(7, 99, 3), inputs="levels")
    first, second = (Report.from_words(words, decides=False) for words in reports)
    assert first == (Health.WORKING, 0, 2, 0, None, (7, 99, 3))
    assert (second.count, core.taught, len(core.data(Op.REWIND))) == (3, [1], 1)


def test_a_host_holds_the_core_until_it_lets_go():
    async def bench(ctx, design, core):
        answers = await exchange(ctx, design, [command(Op.VALUE, 7), command(Op.PREDICT)])
        await ctx.tick().repeat(2 * ROW)
        assert (answers, core.heard) == ([200], [(Op.VALUE, 7), (Op.PREDICT, 0)])
        assert ctx.get(design.outputs) == 0
        await exchange(ctx, design, [RELEASE])
        await ctx.tick().repeat(ROW)
        assert (len(core.taught), ctx.get(design.outputs)) == (1, 1)

    on_pins(untrained((1, 1)), bench, counts=(200,), inputs="levels")


def test_the_pins_resume_after_a_silent_host_once_the_core_is_not_busy():
    async def bench(ctx, design, core):
        await exchange(ctx, design, [command(Op.VALUE, 7)])
        ctx.set(design.busy, 1)
        clocks = 0
        while not (await ctx.tick().sample(design.timed_out))[-1] and clocks < 12 * INTERVAL:
            clocks += 1
        assert HOLD_SECONDS <= clocks / CLOCK <= 2.3 * HOLD_SECONDS
        await ctx.tick().repeat(ROW)
        assert core.heard == [(Op.VALUE, 7)]
        ctx.set(design.busy, 0)
        await ctx.tick().repeat(ROW)
        assert core.heard[1][0] == Op.REWIND
        assert core.taught

    on_pins(untrained((1, 1)), bench, inputs="levels")


@pytest.mark.parametrize(
    ("feature", "ranges", "message"),
    [
        (Feature("colour", (Scale(0.5, 254),), ("red", "blue")), (0, 1), "colour.* holds text"),
        (Feature("cm", (Scale(5.8, 60),)), (0, 1), "cm.* runs from 3.683 to 7.917"),
        (Feature("percent", (Scale(0, 1.27),)), (0, 1), "percent.* runs from -100 to 100"),
        (Feature("x", (Scale(0.5, 254),)), (0, 40), "y.* runs from 0 to 40"),
    ],
)
def test_a_column_that_no_pin_can_carry_is_refused(feature, ranges, message):
    network = scaled(untrained((1, 1), "regress"), feature, ranges=(ranges,))
    with pytest.raises(UserError, match=message):
        pins_stage(network)


@pytest.mark.filterwarnings("ignore:.*created but never used")
def test_a_full_scale_that_the_clock_cannot_count_is_refused():
    layout = pins_stage(untrained((1, 1)), full_scale_hz=2_000_000).layout
    with pytest.raises(UserError, match="--full-scale 1500000 or less"):
        PinSource(layout, [], clock_hz=12_000_000)
    gc.collect()
