"""The front end gives the model's bytes, whatever the framing and the stalls."""

import itertools

import numpy as np
import pytest
from msgspec.structs import replace

from fmnn_hdl.board.measure import measure_size
from fmnn_hdl.frame_spec import FrameFeature, FrameSpec, Measure, Onset, Ratio
from fmnn_hdl.gateware import PulseCore
from fmnn_hdl.gateware.commands import ExtendedOp, Op, command, extended_command
from fmnn_hdl.gateware.features import FramedCore, FrameFeatures, sample_commands
from fmnn_hdl.gateware.testing import exchange, simulate
from fmnn_hdl.model.features import feature_values, find_frames, frame_features
from fmnn_hdl.model.network import Model
from fmnn_hdl.spec import NetworkSpec
from fmnn_hdl.training.defaults import first_weights

RESTART, READY, FRAME = map(
    extended_command, (ExtendedOp.RESTART, ExtendedOp.FRAME_READY, ExtendedOp.FRAME)
)


def every_kind(channel):
    return [
        Measure(channel, "mean"),
        Measure(channel, "peak", Ratio(1, 3)),
        Measure(channel, "trough", Ratio(1, 3)),
        Measure.band(channel, 0.43, 0.03),
        Measure.band(channel, 0.05, 0.02),
    ]


def spec_for(samples, measures, frame, hop, parts=1, bipolar=True, onset=None):
    """Scaled so that most features lie within full scale, and some beyond it."""
    plain = [FrameFeature(measure, part) for measure in measures for part in range(parts)]
    spec = FrameSpec(samples.shape[1], frame, hop, plain, parts, onset=onset, doubling=bool(onset))
    values = feature_values(spec, samples, find_frames(spec, samples))
    features = []
    for feature, column in zip(plain, values.T.astype(float), strict=True):
        gain = Ratio.near(90 / max(column.std(), abs(column.mean()) / 300, 1))
        offset = round(column.mean() * float(gain))
        features.append(FrameFeature(feature.measure, feature.part, gain, offset))
    return replace(spec, features=features, bipolar=bipolar)


def noise(rows, channels):
    random = np.random.default_rng(rows)
    return random.integers(-32768, 32768, (rows, channels)) >> random.integers(0, 5, (rows, 1))


def run_block(spec, recordings, stall=0.0):
    """The features that the block gives, its `last` flags, and the clocks that it took."""
    block, random, seen = FrameFeatures(spec), np.random.default_rng(0), []
    clocks = itertools.count()

    async def take(ctx):
        features = block.features
        ctx.set(features.ready, 1)
        async for *_, taken, value, last in ctx.tick().sample(
            features.valid & features.ready, features.payload, block.last
        ):
            next(clocks)
            if taken:
                seen.append((value, last))
            if stall:
                ctx.set(features.ready, int(random.random() >= stall))

    async def give(ctx):
        for recording in recordings:
            for sample in recording.ravel().tolist():
                while random.random() < stall:
                    await ctx.tick()
                ctx.set(block.samples.payload, sample)
                ctx.set(block.samples.valid, 1)
                await ctx.tick().until(block.samples.ready)
                ctx.set(block.samples.valid, 0)
            await ctx.tick().until(block.idle)
            ctx.set(block.restart, 1)
            await ctx.tick()
            ctx.set(block.restart, 0)

    simulate(block, give, background=[take])
    values, lasts = np.array(seen).T.reshape(2, -1, len(spec.features))
    return values, lasts, next(clocks)


@pytest.mark.parametrize(
    ("channels", "measures", "frame", "hop", "parts", "bipolar", "stall"),
    [
        (1, every_kind(0), 4, 4, 1, True, 0),
        (2, every_kind(0)[:2] + every_kind(1)[2:4], 7, 3, 3, True, 0.5),
        (3, every_kind(1)[1:4], 6, 1, 2, False, 0),
        (1, every_kind(0)[:3], 5, 8, 4, True, 0.5),
        (1, every_kind(0)[:1], 2, 1, 1, True, 0),
        (1, every_kind(0)[2:4], 130, 70, 1, True, 0),
    ],
)
def test_the_block_gives_the_models_features(channels, measures, frame, hop, parts, bipolar, stall):
    lengths = [frame + 2 * hop + 1, 1, min(frame + 3 * hop, frame + 20)]
    samples, restarts = noise(sum(lengths), channels), np.cumsum(lengths)[:-1]
    spec = spec_for(samples, measures, frame, hop, parts, bipolar)
    values, lasts, clocks = run_block(spec, np.split(samples, restarts), stall)
    expected = frame_features(spec, samples, restarts)
    assert len(np.unique(expected)) > 3
    np.testing.assert_array_equal(values, expected)
    assert (lasts == np.eye(len(spec.features))[-1]).all()
    if not stall:
        assert clocks <= spec.clocks_per_row * len(samples)


def bursts(rows, channels, seed):
    """Noise whose level leaps at random, so that events begin, restart and crowd each other."""
    random = np.random.default_rng(seed)
    octaves = np.repeat(random.choice([3, 3, 3, 4, 8, 11, 15], rows), random.integers(1, 12, rows))
    return (random.uniform(-1, 1, (rows, channels)) * 2 ** octaves[:rows, None]).astype(int)


@pytest.mark.parametrize(
    ("channels", "frame", "block", "parts", "stall"),
    [(1, 16, 2, 4, 0), (2, 19, 4, 2, 0.3), (1, 17, 1, 1, 0), (1, 26, 3, 3, 0)],
)
@pytest.mark.slow
def test_the_block_finds_the_models_events(channels, frame, block, parts, stall):
    samples, restarts = bursts(420 // channels, channels, frame), [150, 151]
    measures = [Measure(channel, "level", Ratio(1, 2)) for channel in range(channels)]
    measures += every_kind(channels - 1)[parts - 1 :: 3]
    spec = spec_for(samples, measures, frame, frame, parts, onset=Onset(block, 200, 1000))
    values, _, clocks = run_block(spec, np.split(samples, restarts), stall)
    expected = frame_features(spec, samples, restarts)
    assert len(expected) >= 3
    np.testing.assert_array_equal(values, expected)
    assert stall or clocks <= spec.clocks_per_row * len(samples)


def test_a_filter_that_overflows_wraps_as_in_the_model():
    samples = np.resize([32767, -32768], (150, 1))
    spec = spec_for(samples, [Measure(0, "level", Ratio(47, 4), 1)], 128, 11)
    assert feature_values(spec, samples, [0]) < 0
    np.testing.assert_array_equal(run_block(spec, [samples])[0], frame_features(spec, samples))


@pytest.mark.slow
def test_a_framed_core_answers_and_learns_as_the_model_does():
    samples = noise(12, 2)
    frames = spec_for(samples, every_kind(0)[:2] + every_kind(1)[3:4], 6, 3)
    spec = NetworkSpec((3, 2, 2), learn_ticks=16, predict_ticks=32)
    model = Model(spec)
    model.weights = weights = 3 * first_weights(spec, 0)
    core = FramedCore(PulseCore(spec, weights=weights), frames)

    words = [READY, *sample_commands(samples.ravel()[:7]), RESTART]
    words += [*sample_commands(samples[:5]), READY, *sample_commands(samples[5:6])]
    expected = [0, 0]
    for number, row in enumerate(frame_features(frames, samples)):
        words += [READY, FRAME, command(Op.PREDICT), READY]
        words += [FRAME, command(Op.VALUE, number % 2), command(Op.LEARN)]
        words += [*(command(Op.VALUE, int(value)) for value in -row), command(Op.PREDICT)]
        words += [*sample_commands(samples[6 + 3 * number :][:3])]
        expected += [1, *model.predict(row[None])[0], 0]
        model.learn(np.append(row, np.int8(number % 2))[None], [0], 0)
        expected += [*model.predict(-row[None])[0]]
    words += [command(Op.READ)] * spec.synapses

    answers = simulate(core, lambda ctx: exchange(ctx, core, words))
    assert answers == [*expected, *model.weights]
    assert (model.weights != weights).any()


@pytest.mark.slow
def test_six_channels_take_500_cells_or_fewer():
    measures = [each for channel in range(6) for each in every_kind(channel)]
    usage = measure_size(FrameFeatures(spec_for(noise(512, 6), measures, 128, 64)))
    assert usage.logic_cells <= 500
    assert usage.brams <= 3
