"""Tables that are easy to get wrong, from the file to the printed score and the answers."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fmnn_hdl import PulseClassifier, PulseRegressor, load_network
from fmnn_hdl.data.scoring import scores
from fmnn_hdl.data.table import read_table, write_csv
from fmnn_hdl.training import run
from tests.conftest import IRIS

BOTH = pytest.mark.parametrize("command", ["train", "freeze"])


def save(name, **columns):
    Path(name).write_text(write_csv(columns))
    return name


def answers(fmnn, table, network="net.json"):
    return [cell for (cell,) in csv.reader(fmnn("predict", network, table).out.splitlines())][1:]


def learn(fmnn, *options, command="train"):
    return fmnn(command, "t.csv", "--target", "y", "-o", "net.json", "--json", *options)


@BOTH
@pytest.mark.slow
def test_rare_classes_far_from_the_bulk_are_recalled(fmnn, command):
    y = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [1880, 60, 60]))
    x = np.random.default_rng(1).normal(np.array([60, 90, 130])[y], 4).round(1)
    save("t.csv", x=x, y=np.array(["ok", "warn", "fire"])[y])
    assert min(learn(fmnn, command=command).json["recall"].values()) > 0.9
    assert answers(fmnn, save("new.csv", x=[60, 90, 130])) == ["ok", "warn", "fire"]


@BOTH
@pytest.mark.slow
def test_a_line_is_followed_into_the_tail_past_wild_targets(fmnn, command):
    x = np.random.default_rng(0).normal(50, 10, 2000).round(1)
    save("t.csv", x=x, y=np.where(np.arange(2000) % 50, 2 * x, 9999))
    assert "9999" in learn(fmnn, command=command).err
    found = np.array(answers(fmnn, save("new.csv", x=[70, 75, 80])), float)
    assert np.abs(found - [140, 150, 160]).max() < 8 and (np.diff(found) > 4).all()


def sentinels(random, rows):
    x = random.normal(20, 3, (2, rows))
    return {"a": np.where(random.random(rows) < 0.06, -999, x[0]), "b": x[1], "y": x[0] > 20}


def copies(random, rows, jitter=0.0):
    order = random.permutation(rows) // 3
    x = random.normal(size=(10, rows))[:, order] + random.normal(0, jitter, (10, rows))
    return {f"x{n}": each for n, each in enumerate(x)} | {"y": random.random(rows)[order] > 0.5}


def near_copies(random, rows):
    return copies(random, rows, jitter=0.03)


def drift(random, rows):
    x = random.normal(size=(4, rows)).cumsum(axis=1)
    return dict(zip("abcd", x, strict=True)) | {"y": np.repeat(random.random(rows // 15) > 0.5, 15)}


def clock(random, rows):
    y = np.repeat(random.permutation(2), rows // 2)
    return {"Time (s)": np.arange(rows) * 0.02, "x": random.normal(1.6 * y), "y": y}


@pytest.mark.parametrize("make", [sentinels, copies, near_copies, drift, clock])
def test_the_printed_score_is_what_fresh_rows_get(fmnn, make):
    printed, fresh = [], []
    for seed in range(4):
        random = np.random.default_rng(seed)
        save("t.csv", **make(random, 600))
        printed.append(learn(fmnn, "--seed", seed).json["test_accuracy"])
        table, network = read_table(save("new.csv", **make(random, 3000))), load_network("net.json")
        fresh.append(np.mean(network.predict(table) == network.encoding.truth(table)))
    # Three standard errors: drift holds out about 40 runs in all, and copies 200 different rows.
    assert abs(np.mean(printed) - np.mean(fresh)) < (0.23 if make is drift else 0.1)


def test_noisy_recordings_are_held_out_whole(fmnn):
    random, take = np.random.default_rng(0), np.arange(800) // 40
    x = random.normal(size=(6, 20))[:, take] + random.normal(0, 0.8, (6, 800))
    save("t.csv", **dict(zip("abcdef", x, strict=True)), y=take % 2)
    assert "time order" in learn(fmnn, "--presentations", 100).err


def test_a_truth_table_that_is_repeated_is_not_held_out_by_row_pattern(fmnn):
    a, b = np.random.default_rng(0).integers(2, size=(2, 200))
    save("t.csv", a=a, b=b, y=a ^ b)
    assert learn(fmnn).json["test_accuracy"] == 1


def test_a_sorted_sweep_is_not_taken_for_a_recording(fmnn):
    x = np.linspace(0, 1, 200)
    save("t.csv", x=x, z=np.sqrt(x), y=x**2)
    result = learn(fmnn)
    assert "time order" not in result.err and result.json["test_rmse"] < 0.04


@BOTH
@pytest.mark.slow
def test_groups_are_held_out_whole_and_are_no_feature(fmnn, command):
    random = np.random.default_rng(0)
    person = random.permutation(400) % 40
    x = random.normal(size=(6, 40))[:, person] + random.normal(0, 0.3, (6, 400))
    save("t.csv", person=person, **dict(zip("abcdef", x, strict=True)), y=person % 2)
    result = learn(fmnn, "--group", "person", "--hidden", 8, command=command)
    assert result.json["scored_rows"] == 400 and result.json["test_accuracy"] < 0.8
    assert (result.json["shape"][0], load_network("net.json").encoding.group) == (6, "person")


def test_an_evenly_rising_column_that_tells_the_class_needs_the_users_word(fmnn):
    columns = clock(np.random.default_rng(0), 200)
    save("t.csv", c=columns.pop("Time (s)"), **columns)
    fmnn("train", "t.csv", "--target", "y", "-o", "net.json", fails="only a clock")


def test_an_estimator_leaves_a_clock_out():
    frame = pd.DataFrame(clock(np.random.default_rng(0), 200))
    with pytest.warns(UserWarning, match="clock"):
        fitted = PulseClassifier(random_state=0).fit(frame.drop(columns="y"), frame["y"])
    assert [feature.column for feature in fitted.network_.encoding.features] == ["x"]


def test_a_duration_that_sorts_the_rows_is_asked_about_and_an_estimator_keeps_it(fmnn):
    hours, sleep = np.random.default_rng(0).uniform(0, 10, (2, 200))
    frame = pd.DataFrame({"hours": np.sort(hours), "sleep": sleep})
    save("t.csv", **frame, y=(y := 9 * frame["hours"] + sleep))
    fmnn("train", "t.csv", "--target", "y", "-o", "net.json", fails="'hours' rises")
    assert PulseRegressor(random_state=0).fit(frame, y).score(frame, y) > 0.97


def test_an_uneven_clock_is_not_learned(fmnn):
    columns = clock(np.random.default_rng(0), 200)
    stamps = np.random.default_rng(1).exponential(size=len(columns.pop("Time (s)"))).cumsum()
    save("t.csv", stamp=stamps, **columns)
    assert learn(fmnn, "--presentations", 100).json["shape"][0] == 1
    save("t.csv", c=stamps, **columns)
    fmnn("train", "t.csv", "--target", "y", "-o", "net.json", fails="only a clock")


@pytest.mark.parametrize("shifted", ["noise", "b"])
def test_resuming_lets_only_a_column_shift_that_does_not_matter(fmnn, shifted):
    a, b, noise = np.random.default_rng(0).normal(size=(3, 400))
    save("t.csv", **(columns := {"a": a, "b": b, "noise": noise, "y": a * b > 0}))
    learn(fmnn)
    save("t.csv", **columns | {shifted: columns[shifted] + 8})
    more = ("--resume", "net.json", "--presentations", 100, "-o", "more")
    fmnn("train", "t.csv", *more, fails="'b' runs from" if shifted == "b" else None)


def test_a_refit_that_goes_wrong_is_not_saved(monkeypatch):
    real = run.fit

    def fit(engine, samples, *arguments, **options):
        found = real(engine, samples, *arguments, **options)
        return found._replace(weights=0 * found.weights) if len(samples) == 150 else found

    monkeypatch.setattr(run, "fit", fit)
    table = read_table(IRIS)
    network, score, *_ = run.train(table, ["species"])
    assert score.note == scores.REFIT_UNDONE
    assert np.mean(network.predict(table) == network.encoding.truth(table)) > 0.9


def test_each_target_has_its_own_score_and_baseline(fmnn):
    x, noise = np.random.default_rng(0).normal(size=(2, 200))
    save("t.csv", x=x, y=1e5 + 1e3 * x, noise=noise)
    result = learn(fmnn, "--target", "noise")
    assert result.json["rmse"]["y"] < result.json["rmse_baselines"]["y"] / 5
    assert "no better" in next(line for line in result.err.splitlines() if "  noise:" in line)


def test_each_row_gets_a_line_and_a_row_with_no_values_an_empty_one(fmnn, iris_json):
    header, setosa, *_, virginica = IRIS.read_text().splitlines()
    lines = [header, "cm,cm,cm,cm,", ",,,,", setosa, "", "NA,NA,NA,NA,", virginica, ",,,,"]
    Path("t.csv").write_text("\n".join(lines) + "\n")
    assert answers(fmnn, "t.csv", iris_json) == ["", "setosa", "", "virginica", ""]


def test_an_unseen_category_gets_the_same_answer_from_predict_and_from_a_test(fmnn):
    x = np.random.default_rng(0).normal(size=60)
    save("t.csv", x=x, town=np.resize(["Rome", "Oslo", "Bern"], 60), y=x > 0)
    save("new.csv", x=[-2, 2], town=["Riga", "Oslo"], y=[False, True])
    assert learn(fmnn, "--test", "new.csv").json["test_accuracy"] == 1
    assert answers(fmnn, "new.csv") == ["False", "True"]


def test_a_number_that_only_thousands_would_explain_is_in_doubt(fmnn):
    area = np.random.default_rng(0).integers(600, 4000, 50)
    save("t.csv", area=area, y=area > 2000)
    learn(fmnn)
    Path("new.tsv").write_text("area\trooms\n3.500\t4\n")
    fmnn("predict", "net.json", "new.tsv", fails="'3.500' may be a fraction or thousands")


@pytest.mark.parametrize(("column", "factor", "shift"), [("x", 10, 0), ("y", 1, 200)])
def test_resuming_on_another_range_is_refused(fmnn, column, factor, shift):
    x = np.random.default_rng(0).random(100) * 10
    save("t.csv", **(columns := {"x": x, "y": 10 * x}))
    learn(fmnn, "--presentations", 100)
    save("t.csv", **columns | {column: columns[column] * factor + shift})
    fmnn("train", "t.csv", "--resume", "net.json", "-o", "more", fails=f"'{column}' runs from")


def test_values_that_never_repeat_are_regressed_and_a_mark_is_a_class(fmnn):
    x = np.arange(16) / 10
    save("t.csv", x=x, y=(37 + 2000 * x).round().astype(int))
    assert learn(fmnn).json["task"] == "regress"
    save("t.csv", x=x, y=np.where(x > 1, "x", ""))
    assert learn(fmnn).json["recall"] == {"": 1, "x": 1}


def test_a_measured_time_is_no_date(fmnn):
    echo = np.random.default_rng(0).integers(11_000, 29_000, 100)
    save("t.csv", echo_time=echo, y=echo > 20_000)
    assert learn(fmnn).json["test_accuracy"] > 0.9


@BOTH
def test_files_with_no_header_are_named_classes_and_are_predicted_alike(fmnn, command):
    for name, low in (("cold.csv", 0), ("hot.csv", 50)):
        Path(name).write_text("".join(f"{low + n * 7 % 9}.5,{n % 2}\n" for n in range(9)))
    fmnn(command, "cold.csv", "hot.csv", "--no-header", "-o", "net.json")
    assert json.loads(Path("net.json").read_text())["encoding"]["features"][0]["column"] == "c1"
    assert answers(fmnn, "hot.csv") == ["hot"] * 9


def test_a_table_of_rare_flags_and_long_tails_can_be_resumed_on_more_like_it(fmnn):
    for name, seed in (("t.csv", 0), ("more.csv", 1)):
        random = np.random.default_rng(seed)
        flags = {f"f{n}": 1 * (random.random(1200) < n / 50) for n in range(1, 9)}
        x = random.lognormal(size=1200)
        save(name, **flags, x=x, y=(flags["f6"] == 1) | (x > 6))
    learn(fmnn, "--presentations", 100)
    fmnn("train", "more.csv", "--resume", "net.json", "--presentations", 100, "-o", "more")
