import io
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest

from fmnn_hdl import NetworkSpec, PulseNetwork, first_weights, load_network
from fmnn_hdl.data.table import write_csv
from fmnn_hdl.design import Design, Plan, SensorOptions, Target
from fmnn_hdl.design.adaptive import ExamplesStage
from fmnn_hdl.engines.adapting import adapt
from fmnn_hdl.engines.commands import row_words
from fmnn_hdl.gateware import Op, command
from fmnn_hdl.gateware.commands import ExtendedOp, extended_command
from fmnn_hdl.gateware.testing import exchange, simulate
from fmnn_hdl.model.examples import Examples
from tests.conftest import IRIS

PLACES = {"a": [0, 0, 0, 0, 0, 0], "b": [4, 4, 0, 0, 4, 0], "c": [0, 4, 4, 4, 0, 0]}


def blobs(name, labels, *, shift=0.0, rows=60, seed=0):
    """Each class's rows in one run, as a recording has them."""
    y = np.repeat(list(labels), rows)
    x = np.random.default_rng(seed).normal([PLACES[label] for label in y]) + shift
    Path(name).write_text(write_csv({f"x{n}": each for n, each in enumerate(x.T)} | {"y": y}))
    return name


def scores(fmnn, network, table):
    return pd.read_csv(io.StringIO(fmnn("predict", network, table, "--scores").out))


def accuracy(fmnn, network, table):
    return np.mean(scores(fmnn, network, table)["y"] == pd.read_csv(table)["y"])


@pytest.mark.parametrize("command", ["train", "freeze"])
@pytest.mark.slow
def test_scores_know_real_rows_and_not_random_ones(fmnn, command):
    fmnn(command, blobs("t.csv", "abc"), "--target", "y", "-o", "net")
    real = scores(fmnn, "net", blobs("new.csv", "abc", seed=1))
    assert list(real) == ["y", "confidence", "known", "distance", "a", "b", "c"]
    assert real["known"].mean() > 0.95 and real["confidence"].mean() > 0.7
    assert (real[["a", "b", "c"]].idxmax(axis=1) == real["y"]).all()
    assert np.allclose(real[["a", "b", "c"]].sum(axis=1), 1, atol=1e-3)
    noise = np.random.default_rng(0).uniform(-8, 12, (6, 200))
    Path("noise.csv").write_text(write_csv({f"x{n}": each for n, each in enumerate(noise)}))
    random = scores(fmnn, "net", "noise.csv")
    assert random["known"].mean() < 0.05 and not random["confidence"][random["known"] == 0].any()


def test_one_class_alone_makes_an_anomaly_detector(fmnn):
    said = fmnn("train", blobs("t.csv", "a"), "--target", "y", "-o", "net").err
    assert "False alarms on" in said and "Accuracy" not in said
    answers = fmnn("predict", "net", blobs("new.csv", "ab", seed=1)).out.split()[1:]
    assert answers[:60].count("a") > 54 and answers[60:].count("anomaly") > 54


@pytest.mark.parametrize("share", [0.01, 0.1])
@pytest.mark.parametrize("labels", ["a", "abc"])
def test_false_alarms_come_at_about_the_chosen_rate(fmnn, labels, share):
    table = blobs("t.csv", labels, rows=1500 // len(labels))
    fmnn("train", table, "--target", "y", "--false-alarms", share, "-o", "net")
    later = scores(fmnn, "net", blobs("new.csv", labels, rows=3000 // len(labels), seed=1))
    assert share / 2.5 < 1 - later["known"].mean() < share * 2
    assert ((later["distance"] < 1) == later["known"]).all()


@pytest.mark.parametrize("task", ["classify", "regress"])
def test_more_of_the_same_rows_change_little(fmnn, task):
    def table(name, rows, seed):
        random = np.random.default_rng(seed)
        rare = random.random(rows) < 0.04
        x = random.normal(size=(4, rows)) + rare
        y = np.where(rare, "fault", "ok") if task == "classify" else x[0] + np.sin(x[1])
        Path(name).write_text(write_csv({f"x{n}": each for n, each in enumerate(x)} | {"y": y}))
        return name

    def error(network):
        found, truth = scores(fmnn, network, "test.csv")["y"], pd.read_csv("test.csv")["y"]
        return np.mean(found != truth) if task == "classify" else np.std(found - truth)

    fmnn("train", table("t.csv", 3000, 0), "--target", "y", "-o", "net")
    table("test.csv", 2000, 1)
    for rows in (10, 500):
        fmnn("adapt", "net", table("more.csv", rows, rows), "-o", "new")
        assert error("new") < 1.2 * error("net")


def test_adapting_to_rows_in_runs_follows_a_shift_and_forgets_no_class(fmnn):
    fmnn("train", blobs("t.csv", "abc"), "--target", "y", "-o", "net")
    fmnn("adapt", "net", blobs("field.csv", "abc", shift=2, seed=1), "-o", "new")
    later = blobs("later.csv", "abc", shift=2, seed=2)
    assert accuracy(fmnn, "net", later) < 0.9 < 0.95 < accuracy(fmnn, "new", later)
    fmnn("adapt", "net", blobs("one.csv", "b", rows=500, seed=3), "-o", "new")
    assert accuracy(fmnn, "new", blobs("all.csv", "abc", seed=4)) > 0.95


def test_a_regressor_follows_a_shift_though_its_table_fills_few_slots(fmnn):
    for name, seed, shift in (("t.csv", 0, 0), ("more.csv", 1, 0.2), ("test.csv", 2, 0.2)):
        a, b = np.random.default_rng(seed).random((2, 400))
        Path(name).write_text(write_csv({"a": a, "b": b, "y": a + 2 * b + shift}))
    fmnn("train", "t.csv", "--target", "y", "-o", "net")
    fmnn("adapt", "net", "more.csv", "-o", "new")
    assert np.abs(scores(fmnn, "new", "test.csv")["y"] - pd.read_csv("test.csv")["y"]).mean() < 0.06


def test_new_rows_replace_the_old_examples_however_many_there_are():
    spec = NetworkSpec((3, 1), "regress")
    old, new = np.random.default_rng(0).integers(256, size=(2, 1500, 4), dtype=np.uint8)
    for count in range(72, 88):
        first = Examples.empty(spec, trained=True).filled(spec, old[:count], averaged=False)
        second, *_ = first.taught(spec, new)
        # Those just after the empty slots stay until the ring is full.
        assert len(set(first.rows) & set(second.rows)) < first.replays


def test_a_reserved_class_that_is_unlike_the_others_is_unknown_until_it_is_taught(fmnn):
    fmnn("train", blobs("t.csv", "ab"), "--target", "y", "-o", "net")
    fmnn("adapt", "net", blobs("c.csv", "c"), "-o", "new", fails="--reserve")
    fmnn("train", "t.csv", "--target", "y", "--reserve", "c", "-o", "net")
    later = blobs("later.csv", "abc", seed=1)
    assert scores(fmnn, "net", later)["known"][120:].mean() < 0.1
    fmnn("adapt", "net", "c.csv", "-o", "new")
    assert accuracy(fmnn, "new", later) > 0.95 and scores(fmnn, "new", later)["known"].mean() > 0.9


def test_a_detector_can_be_taught_a_reserved_class(fmnn):
    fmnn("train", blobs("t.csv", "a"), "--target", "y", "--reserve", "c", "-o", "net")
    later = blobs("later.csv", "ac", seed=1)
    assert (scores(fmnn, "net", later)["y"][60:] == "anomaly").mean() > 0.9
    fmnn("adapt", "net", blobs("c.csv", "c"), "-o", "new")
    assert accuracy(fmnn, "new", later) > 0.95
    plan = Plan(network=load_network("net"), sensor=SensorOptions("mpu6050"))
    assert ExamplesStage(Design(plan, Target())).wanted()


def test_a_format_1_file_has_scores_and_adapts(fmnn):
    old = Path(__file__).parents[1] / "data" / "stored" / "format1-pulse-classify.json"
    assert scores(fmnn, old, IRIS)["known"].all()
    fmnn("adapt", old, IRIS, "-o", "new")
    assert 25 < sum(map(bool, load_network("new").examples.rows)) <= 30


@pytest.mark.parametrize("task", ["classify", "regress"])
@pytest.mark.slow
def test_the_gateware_adapts_and_decides_as_every_engine_does(task):
    spec = NetworkSpec((2, 2, 1), task, output_window=2, learn_ticks=8, predict_ticks=16)
    random = np.random.default_rng(0)
    samples = np.column_stack([random.integers(256, size=(8, 2)), np.arange(8) % 2]).astype(
        np.uint8
    )
    examples = Examples(2, 0, (0, int(spec.classifies)) * 2, ("",) * 4)
    examples = examples.filled(spec, samples[:3], averaged=False)
    network = PulseNetwork.of(spec, first_weights(spec, 0), trained=False)
    network = msgspec.structs.replace(network, examples=examples)
    adapted, in_simulator = (
        adapt(network, samples[3:], on, keep_examples=True) for on in ("model", "sim")
    )
    assert adapted == in_simulator and adapted.layers != network.layers
    core = network.core(lanes=2, decides=True, adapts=True)

    words, inputs = [], samples[:, :2].view(np.int8)
    for sample in samples[3:]:
        row, number = (sample[:2], int(sample[2])) if spec.classifies else (sample, 0)
        words += row_words(row[None], extended_command(ExtendedOp.TEACH, number)).tolist()
    words += [command(Op.READ)] * spec.synapses + [command(Op.REWIND)]
    expected = adapted.weights.tolist()
    words += row_words(inputs, extended_command(ExtendedOp.DECIDE)).tolist()
    expected += adapted.decisions(inputs).ravel().tolist()
    answers = simulate(core, lambda ctx: exchange(ctx, core, words))
    assert np.array(answers).astype(np.int16).tolist() == expected


def test_adapt_passes_over_rows_with_no_label(fmnn, iris_json):
    header, *rows = IRIS.read_text().splitlines()
    Path("all.csv").write_text("\n".join([header, *rows[::10]]))
    Path("some.csv").write_text("\n".join([header, "1,2,3,4,", *rows[::10], "5,4,3,2,NA"]))
    for name in ("all", "some"):
        fmnn("adapt", iris_json, f"{name}.csv", "-o", name)
    assert load_network("all") == load_network("some")
