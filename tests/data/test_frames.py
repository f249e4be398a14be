"""Streams: their recordings, samples, held-out frames and features."""

import json
from pathlib import Path

import numpy as np
import pytest

from fmnn_hdl import load_network
from fmnn_hdl.data.encoding.choices import ColumnChoices
from fmnn_hdl.data.encoding.frames.copies import jittered
from fmnn_hdl.data.encoding.frames.feature_sets import feature_sets
from fmnn_hdl.data.encoding.frames.samples import RAW, fit_counts, to_counts
from fmnn_hdl.data.scoring.holdout import hold_out
from fmnn_hdl.data.table import Table, read_table
from fmnn_hdl.engines.inference import predict
from fmnn_hdl.errors import UserError
from fmnn_hdl.frame_spec import FrameFeature, FrameSpec, Measure, Ratio
from tests.streams import shaking

FRAME = 64


def stream(classes, signal, rows=4 * FRAME, **more):
    """One recording for each class number; `signal(number, seed)` gives its [rows, channels]."""
    samples = np.vstack([signal(number, seed) for seed, number in enumerate(classes)])
    columns = {f"c{n}": column for n, column in enumerate(np.rint(samples).T)}
    takes = np.repeat(np.arange(len(classes)), rows)
    return Table.from_arrays(columns | {"take": takes, "y": np.repeat(classes, rows)} | more)


def speeds(number, seed):
    return shaking(0.4 + number, 4 * FRAME, seed)


def fit(table, seed=0, **options):
    return ColumnChoices(**{"frame": FRAME} | options).encoding(table, ["y"], seed=seed)


@pytest.mark.parametrize(
    ("values", "counts"),
    [
        ([-32768, 7, 32767], [-32768, 7, 32767]),
        ([0, 40000, 65535], [-32768, 7232, 32767]),
        ([-1.5, 0.25, 1.0], [-12288, 2048, 8192]),
        ([101_324.5, 101_325, 101_326], [-4096, 0, 8192]),
        ([-4e6, 0, 2e6], [-15625, 0, 7812]),
    ],
)
def test_values_become_16_bit_counts(values, counts):
    values = np.array(values, float)
    assert to_counts(values, fit_counts(values)).tolist() == counts


def test_one_glitch_does_not_take_a_channels_resolution():
    values = np.append(np.sin(np.arange(1000)), 1e9)
    assert to_counts(values, fit_counts(values))[:-1].max() >= 100


def test_blank_lines_groups_and_gaps_end_recordings(tmp_path):
    lines = [f"{row % 5},a,{'up' if row < 20 else 'down'}" for row in range(40)]
    lines[14] = ",a,up"
    lines[30:] = [line.replace("a,", "b,") for line in lines[30:]]
    lines.insert(5, "")
    (tmp_path / "s.csv").write_text("\n".join(["x,who,y", *lines]))
    table = read_table(tmp_path / "s.csv")
    encoding = fit(table, frame=4, group="who")
    frames, labelled = encoding.frames_of(table), encoding.labelled(table)
    assert frames.stream.rows(frames.starts).tolist() == [0, 5, 9, 15, 19, 23, 30, 34]
    assert frames.stream.rows(labelled.starts).tolist() == [0, 5, 9, 15, 23, 30, 34]
    assert (
        "1 row without a sample, which no frame spans; the first on line 17" in encoding.notes[-1]
    )
    longer = fit(table, frame=6, hop=2, group="who")
    assert "1 piece shorter than a frame, and not used" in " ".join(longer.notes)


def test_clocks_counters_and_text_are_no_channels():
    rows = np.arange(8 * 4 * FRAME)
    extra = {"time": rows % 256 / 50, "k": rows, "state": np.where(rows % 3, "on", "off")}
    encoding = fit(stream([0, 1] * 4, speeds, **extra))
    assert [(each.column, *each.scales) for each in encoding.features] == [("c0", RAW), ("c1", RAW)]
    assert encoding.group == "take"


def test_a_label_with_no_whole_frame_is_pointed_out():
    labels = np.repeat(["a", "blip", "", "b"], [400, 10, 214, 400])
    encoding = fit(stream([0, 0, 1, 1], speeds, y=labels))
    assert encoding.labels == ("a", "b")
    assert "no frame has the label 'blip'" in encoding.notes[-1]


@pytest.mark.parametrize("classes", [[0, 1], [0, 1] * 4])
def test_no_held_out_frame_shares_a_row_with_a_learned_one(classes):
    table = stream(classes, speeds)
    encoding = fit(table, frame=32, hop=4)
    frames = encoding.labelled(table)
    learned, held, *_ = hold_out(frames, encoding, 0)
    assert set(encoding.truth(frames)[held]) == {0, 1}
    assert np.abs(frames.starts[learned, None] - frames.starts[held]).min() >= 32


def test_held_out_frames_do_not_touch_the_features():
    table = stream([0, 1] * 4, speeds)
    encoding = fit(table, seed=3)
    frames = encoding.labelled(table)
    held = np.isin(
        table.numbers("take"), frames.numbers("take")[hold_out(frames, encoding, 3).held]
    )
    spoiled = stream([0, 1] * 4, speeds, c0=np.where(held, 9, table.numbers("c0")))
    assert fit(spoiled, seed=3).frames == encoding.frames != fit(spoiled, seed=4).frames


def test_channels_of_noise_are_mostly_dropped():
    def one_in_eight(number, seed):
        samples = np.random.default_rng(seed).normal(0, 300, (4 * FRAME, 8))
        samples[:, :1] += shaking(0.4 + number, 4 * FRAME, seed, channels=1)
        return samples

    features = fit(stream([0, 1] * 20, one_in_eight)).frames.features
    assert len(features) <= 16
    assert sum(each.measure.channel == 0 for each in features) >= 4


def test_levels_are_learned_with_two_decibels_of_noise_unless_they_are_precise():
    level = FrameFeature(Measure.band(0, 0.1, 0.1), gain=Ratio(3, 3))  # 48 inputs an octave
    spec = FrameSpec(1, 8, 8, [FrameFeature(Measure(0, "mean")), level, level])
    inputs = np.random.default_rng(0).normal(0, [20, 20, 2], (1000, 3)).round().astype(np.int8)
    samples = np.column_stack([inputs.view(np.uint8), np.arange(1000, dtype=np.uint8) % 2])
    noise = jittered(spec, samples, 0).view(np.int8).reshape(-1, 1000, 4) - samples.view(np.int8)
    assert noise.std(axis=(0, 1)) == pytest.approx([0, 16, 4, 0], rel=0.05)


def test_order_in_time_gets_parts():
    def swelling(number, seed):
        loudness = np.tile(np.linspace(50, 1000, FRAME)[:: 1 - 2 * number], 4)
        return np.random.default_rng(seed).normal(0, loudness)[:, None]

    assert fit(stream([0, 1] * 20, swelling)).frames.parts > 1


@pytest.mark.parametrize("frame", [2, 3, 12, 100, 512, 4096, 16000, 65536])
def test_every_set_keeps_up_with_16_khz_from_12_mhz(frame):
    """With a hop of a quarter of the frame, if it is long enough to be sound."""
    hop = frame // 4 if frame >= 512 else frame
    assert max(spec.clocks_per_row for spec in feature_sets(1, frame, hop)) <= 750


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frame": 1}, "the frame must be from 2"),
        ({"hop": 0}, "the hop, for a frame of 64, must be from 1"),
        ({"frame": 300}, "a frame is 300 samples, but the longest unbroken run has 256"),
        ({"ignore": ["c0", "c1"]}, "has 0 channels"),
    ],
)
def test_a_stream_that_cannot_be_framed_is_refused(options, message):
    with pytest.raises(UserError, match=message):
        fit(stream([0, 1] * 2, speeds), group="take", **options)


def test_a_stored_network_of_events_finds_and_answers_what_it_did():
    folder = Path(__file__).parent / "stored/events"
    network, table = load_network(folder / "format3-events.json"), read_table(folder / "knocks.wav")
    found = {"predict": predict(network, table), "inputs": network.encoding.inputs(table).tolist()}
    assert found == json.loads((folder / "format3-events.answers").read_text())
