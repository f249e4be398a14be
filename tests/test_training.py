import itertools

import numpy as np
import pytest
from sklearn import datasets

from fmnn_hdl import NetworkSpec, Schedule, UserError, open_engine
from fmnn_hdl.data.scoring.holdout import split_rows
from fmnn_hdl.data.table import Table, read_table
from fmnn_hdl.networks import readout
from fmnn_hdl.training import starts
from fmnn_hdl.training.balance import repeated
from fmnn_hdl.training.run import TrainingOptions, fit_network, train
from tests.conftest import IRIS


def table_of(X, **targets):
    return Table.from_arrays({f"x{n}": column for n, column in enumerate(X.T)} | targets)


def test_iris_is_learned_to_094_on_held_out_rows_over_ten_seeds():
    scores = [
        train(read_table(IRIS), ["species"], TrainingOptions(seed=n)).score for n in range(10)
    ]
    assert {score.on for score in scores} == {"held-out rows"}
    assert np.mean([score.value for score in scores]) >= 0.94


def test_every_logic_function_is_learned_by_2_2_1_and_scored_on_itself():
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], float)
    for outputs, seed in itertools.product(itertools.product([0.0, 1.0], repeat=4), range(3)):
        if 0 < sum(outputs) < 4:
            table = table_of(X, y=np.array(outputs))
            score = train(table, ["y"], TrainingOptions(hidden=(2,), seed=seed)).score
            assert (score.value, score.on) == (1, "training rows")


def test_ten_classes_sorted_by_class_are_learned():
    X, y = datasets.load_digits(return_X_y=True)
    order = np.argsort(y, kind="stable")
    trained = train(table_of(X[order], y=y[order].astype(float)), ["y"])
    assert trained.network.shape[1:] == (32, 10)
    assert trained.score.value > 0.95


def test_two_targets_are_regressed_in_their_own_units():
    x = np.linspace(0, 1, 129)
    trained = train(table_of(x[:, None], square=x**2, line=500 - 2 * x), ["square", "line"])
    errors = np.sqrt(np.mean((trained.score.predicted - trained.score.truth) ** 2, axis=0))
    assert errors[0] < 0.03 and errors[1] < 0.06


@pytest.mark.parametrize("seed", range(4))
def test_a_regression_is_right_on_average(seed):
    X = np.random.default_rng(seed).normal(size=(300, 5))
    table = table_of(X, y=X.sum(axis=1))
    network, _ = fit_network(table, ["y"], TrainingOptions(seed=seed))
    errors = network.predict(table)[:, 0] - X.sum(axis=1)
    assert abs(errors.mean()) < np.ptp(X.sum(axis=1)) / 224 * 0.6  # the bias moves by whole levels


def test_a_network_that_learned_nothing_does_not_look_fine():
    random = np.random.default_rng(0)
    y = (random.random(600) < 0.1).astype(float)
    score = train(table_of(random.normal(size=(600, 3)), y=y), ["y"]).score
    assert score.value > 0.85 and "no better than the baseline" in str(score)


def test_a_test_table_changes_the_score_and_not_the_network(iris_network):
    table = read_table(IRIS)
    trained = train(table, ["species"], test=table.take(range(50)))
    assert trained.network == iris_network
    assert (trained.score.on, len(trained.score.truth)) == ("training rows", 50)


def test_held_out_rows_keep_each_class_share_and_never_take_a_class_whole():
    truth = np.repeat([0, 1, 2], [80, 20, 1])
    kept, held = split_rows(truth, seed=1)
    assert np.bincount(truth[held], minlength=3).tolist() == [20, 5, 0]
    assert sorted([*kept, *held]) == list(range(101))


def test_a_bad_start_is_followed_by_another(monkeypatch):
    spec, real = NetworkSpec((2, 2, 1)), starts.first_weights
    bad = iter([np.zeros(spec.synapses, np.int16)])  # equal neurons stay equal
    monkeypatch.setattr(starts, "first_weights", lambda *a: next(bad, real(*a)))
    xor = np.array([[-127, -127, 0], [-127, 127, 1], [127, -127, 1], [127, 127, 0]]).astype(
        np.uint8
    )
    fit = starts.fit(open_engine(spec), xor, Schedule(1000, 4), seed=0)
    assert fit.chosen.start > 0 and fit.chosen.mistakes == 0


def test_the_number_of_cores_changes_no_weight(monkeypatch):
    samples = np.random.default_rng(0).integers(2, size=(40, 3)) * [100, 100, 1]
    results = []
    for cores in (1, 3):
        monkeypatch.setattr(starts, "CORES", cores)
        engine = open_engine(NetworkSpec((2, 2, 1)))
        fit = starts.fit(engine, samples.astype(np.uint8), Schedule(300, 4), seed=0)
        assert fit.curve[-1].start == 7 and np.array_equal(engine.read(), fit.weights)
        results.append([each.weights.tolist() for each in (fit, *fit.curve)])
    assert results[0] == results[1]


def test_a_stage_ends_once_nothing_more_is_learned_unless_its_length_was_asked_for():
    x = np.random.default_rng(0).normal(size=(2, 1000))
    table = Table.from_arrays({"a": x[0] + 5 * np.sign(x[0]), "b": x[1], "y": 1.0 * (x[0] > 0)})
    default, asked = (
        train(table, ["y"], TrainingOptions(presentations=count)) for count in (None, 32_000)
    )
    assert default.score.value == asked.score.value == 1
    assert (
        default.fit.curve[-1].presentations < 12_000 < 32_000 <= asked.fit.curve[-1].presentations
    )


def test_overtraining_is_undone_by_going_back_to_an_earlier_stage():
    random = np.random.default_rng(0)
    inputs = random.integers(-127, 128, (400, 60))
    noisy = (inputs[:, 0] + random.normal(0, 80, 400)) > 0
    samples = np.column_stack([inputs, noisy]).astype(np.uint8)
    spec = NetworkSpec((60, 16, 1))
    fit = starts.fit(open_engine(spec), samples, Schedule(3000, 3, rate=4), seed=1)
    ends = {each.start: each for each in fit.curve}
    assert fit.watched and fit.chosen.loss < min(end.loss for end in ends.values())


@pytest.mark.parametrize(
    ("outputs", "counts", "classes"),
    [(1, [[128], [129]], [0, 1]), (3, [[0, 0, 0], [1, 9, 9]], [0, 1])],
)
def test_ties_go_to_the_first_class(outputs, counts, classes):
    assert readout.classes(NetworkSpec((1, outputs)), np.array(counts)).tolist() == classes


@pytest.mark.parametrize(("rows", "columns", "ticks"), [(200, 3, 16), (600, 3, 64), (600, 50, 16)])
def test_only_long_tables_of_few_columns_get_long_samples(rows, columns, ticks):
    X = np.random.default_rng(0).normal(size=(rows, columns))
    options = TrainingOptions(presentations=10)
    assert fit_network(table_of(X, y=np.sign(X[:, 0])), ["y"], options)[0].spec.learn_ticks == ticks


def test_the_rate_stages_ticks_and_offset_are_those_that_were_asked_for():
    options = TrainingOptions(rate=2, stages=2, ticks=6, offset=3, presentations=2000)
    trained = train(read_table(IRIS), ["species"], options, trace=True)
    spec, first_start = trained.network.spec, [e for e in trained.fit.curve if e.start == 0]
    assert (spec.learn_ticks, spec.hidden_offset, spec.probe_ticks) == (6, 3, None)
    assert [each.rate for each in first_start] == [2] * 8 + [3] * 8
    assert [each.presentations for each in first_start] == list(range(125, 2001, 125))
    assert trained.network == train(read_table(IRIS), ["species"], options).network


def test_balancing_finds_rare_faults_that_overlap_the_sound_rows():
    random = np.random.default_rng(0)
    y = np.arange(4000) % 100 == 0
    table = table_of(random.normal(size=(4000, 2)) + 1.5 * y[:, None], y=y.astype(float))
    recalls = []
    for weight in (None, "balanced"):
        options = TrainingOptions(class_weight=weight, presentations=20_000)
        recalls.append(fit_network(table, ["y"], options)[0].predict(table)[y].mean())
    assert recalls[0] < 0.4 and recalls[1] > 0.7


@pytest.mark.parametrize(
    ("weights", "counts"),
    [([1, 1], [90, 10]), ([1, 9], [90, 90]), ([0, 2], [0, 10]), ([1, 351], [10, 390])],
)
def test_rows_are_repeated_by_their_weight_up_to_four_times_the_table(weights, counts):
    samples = np.column_stack([np.arange(100), np.arange(100) % 10 == 0]).astype(np.uint8)
    assert np.bincount(repeated(samples, np.array(weights, float))[:, -1]).tolist() == counts


def test_a_number_cannot_be_balanced():
    x = np.linspace(0, 1, 50)
    with pytest.raises(UserError, match="Only classes"):
        train(table_of(x[:, None] ** 2, y=x**3), ["y"], TrainingOptions(class_weight="balanced"))
