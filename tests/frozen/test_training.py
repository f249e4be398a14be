import itertools

import numpy as np
import pytest
from msgspec.structs import replace

from fmnn_hdl.errors import UserError
from fmnn_hdl.frozen.controls import Controls
from fmnn_hdl.frozen.distillation import nearby_rows
from fmnn_hdl.frozen.integer_network import IntegerLayer, IntegerNetwork
from fmnn_hdl.frozen.reference import answers
from fmnn_hdl.frozen.search import train_network
from fmnn_hdl.frozen.steps.neuron_search import refit_neuron
from fmnn_hdl.frozen.steps.pruning import without_idle_neurons
from fmnn_hdl.frozen.steps.teacher import train_teacher
from fmnn_hdl.frozen.trials import Problem, folds

FIXED = Controls(hidden=(4,), input_bits=5, weight_bits=3)


def random_rows(count, columns, seed=0):
    return np.random.default_rng(seed).integers(-127, 128, (count, columns), np.int8)


def test_xor_is_learned_exactly_from_its_four_rows():
    rows = np.array(list(itertools.product([-127, 127], repeat=2)), np.int8)
    network = train_network(rows, np.array([0, 1, 1, 0]), n_classes=2, controls=Controls()).network
    assert answers(network, rows).ravel().tolist() == [0, 1, 1, 0]


def test_columns_that_say_nothing_are_pruned():
    def rule(rows):
        return (rows[:, 1].astype(int) > rows[:, 4]).astype(int)

    rows, fresh = random_rows(400, 6), random_rows(2000, 6, seed=1)
    network = train_network(rows, rule(rows), n_classes=2, controls=Controls()).network
    assert np.flatnonzero(np.any(network.layers[0].weights, axis=0)).tolist() == [1, 4]
    assert np.mean(answers(network, fresh)[:, 0] == rule(fresh)) > 0.95


def correlated(count, seed):
    """Six mixes of two large signals; the class is the XOR of two small differences."""
    rng = np.random.default_rng(seed)
    large = rng.uniform(-55, 55, (count, 2)) @ [[1, 1, 1, 1, 1, 1], [1, 1, 0, 0, -1, -1]]
    small = rng.normal(0, 6, (count, 6))
    first, second = small[:, 0] > small[:, 1], small[:, 4] > small[:, 5]
    return np.rint(large + small).clip(-127, 127).astype(np.int8), 1 * (first ^ second)


def test_small_differences_between_correlated_columns_are_learned():
    (rows, classes), (fresh, truth) = correlated(400, 0), correlated(2000, 1)
    network = train_network(rows, classes, n_classes=2, controls=Controls()).network
    assert np.mean(answers(network, fresh)[:, 0] == truth) > 0.75


def test_given_widths_are_kept_in_a_network_of_two_step_layers():
    rows = random_rows(300, 2)
    classes = np.digitize(rows.sum(1), [-50, 50])
    controls = replace(FIXED, hidden=(6, 4))
    network = train_network(rows, classes, n_classes=3, controls=controls).network
    assert network.input_bits == (5, 5) and network.weight_bits <= 3
    assert [(layer.bits, layer.shift) for layer in network.layers] == [(1, 0), (1, 0), (None, 0)]
    assert np.mean(answers(network, rows)[:, 0] == classes) > 0.9


def test_steps_follow_two_curves_far_better_than_lines_do():
    x = np.arange(-127, 128)
    levels = np.column_stack([32 + 192 * (x / 127) ** 2, 128 + 80 * np.sin(x / 40)])
    controls = Controls(hidden=(24,), input_bits=7, weight_bits=2)
    rows = x[:, None].astype(np.int8)
    network = train_network(rows[::2], levels[::2], n_classes=0, controls=controls).network
    errors = network.levels(answers(network, rows[1::2])) - levels[1::2]
    line_errors = levels - np.polyval(np.polyfit(x, levels, 1), x[:, None])
    assert (np.sqrt(np.square(errors).mean(0)) < line_errors.std(0) / 4).all()


def test_a_target_that_never_varies_is_answered_as_it_is():
    rows = random_rows(20, 2)
    network = train_network(rows, np.full((20, 1), 32.0), n_classes=0, controls=FIXED).network
    assert network.levels(answers(network, rows)) == pytest.approx(32, abs=0.1)


def test_a_given_teacher_is_imitated_and_the_seed_fixes_the_result():
    def teacher(rows):
        return (rows[:, 0] > 31).astype(int)

    rows = random_rows(100, 2)
    unrelated = (rows[:, 1] > 0).astype(int)
    first, second = (
        train_network(rows, unrelated, n_classes=2, controls=FIXED, teacher=teacher).network
        for _ in range(2)
    )
    assert first == second
    assert answers(first, rows)[:, 0].tolist() == teacher(rows).tolist()


def test_the_search_among_whole_numbers_finds_a_hidden_neuron():
    columns = (random_rows(3000, 5).T >> 4).astype(np.int32, order="C")
    fires = np.array([2, 0, -1, 0, 1]) @ columns + 3 > 0
    weights = np.array([1, 1, 0, 0, 0])
    prices = np.tile([0.0, 1, 1, 2], (5, 1))
    bias = refit_neuron(weights, columns, np.where(fires, 1.0, -1.0), prices, True)
    assert (weights.tolist(), bias) == ([2, 0, -1, 0, 1], 3)


def test_dropping_idle_neurons_changes_no_answer():
    layers = (
        IntegerLayer.of([[1, -1], [0, 0], [2, 1], [0, 0]], [0, 1, 0, -1], bits=1),
        IntegerLayer.of([[2, -1, 0, 5], [0, 0, 1, 0], [0, 3, 0, 0]], [0, 0, -2], bits=1),
        IntegerLayer.of([[1, 0, 0, 0, 0, 0, 9, 0, 4]], [1], skip=True),
    )
    network = IntegerNetwork(input_bits=(4, 4), layers=layers, classifies=False)
    smaller, rows = without_idle_neurons(network), random_rows(200, 2)
    assert smaller.shape == (2, 1, 1, 1)
    assert answers(smaller, rows).tolist() == answers(network, rows).tolist()


def test_nearby_rows_keep_two_valued_columns_and_each_column_s_range():
    rows = np.column_stack([np.tile([-100, 90], 50), np.arange(100) - 60]).astype(np.int8)
    training = nearby_rows(rows, None, 1000, np.random.default_rng(0))
    assert set(training[:, 0].tolist()) == {-100, 90}
    assert (training[:, 1].min(), training[:, 1].max()) == (-60, 39)
    assert len(np.unique(training, axis=0)) > len(rows)


@pytest.mark.parametrize(
    "wrong",
    [
        {"hidden": ()},
        {"hidden": (0,)},
        {"input_bits": 9},
        {"weight_bits": 1},
        {"learning_rate": float("nan")},
        {"steepness": 20.0},
        {"held_out": 0.9},
        {"seed": -1},
    ],
)
def test_impossible_controls_are_refused(wrong):
    with pytest.raises(UserError, match="must be from"):
        Controls(**wrong)


@pytest.mark.slow
def test_a_rare_class_is_not_given_up_to_save_logic():
    rows, fresh = random_rows(1000, 3), random_rows(20_000, 3, seed=1)
    classes, fresh_classes = ((x[:, :2].sum(1) > 215).astype(int) for x in (rows, fresh))
    assert classes.mean() < 0.02
    seeds = (replace(FIXED, seed=seed) for seed in range(4))  # eight rows leave much to chance
    networks = (train_network(rows, classes, n_classes=2, controls=each).network for each in seeds)
    found = np.hstack([answers(network, fresh) for network in networks])
    assert found[fresh_classes == 1].mean() > 0.6
    assert found[fresh_classes == 0].mean(0).max() < 0.01


@pytest.mark.parametrize(
    ("centres", "sizes"),
    [([[0, 0], [3, 3]], [780, 20]), ([[0, 0], [6, 0], [0, 6], [4.5, 4.5]], [130, 130, 134, 6])],
)
def test_the_teacher_is_sure_of_a_rare_class_that_stands_apart(centres, sizes):
    rng, classes = np.random.default_rng(1), np.repeat(np.arange(len(sizes)), sizes)
    points = np.array(centres)[classes] + rng.standard_normal((len(classes), 2))
    rows = np.rint((points - points.min(0)) / np.ptp(points, axis=0) * 254 - 127).astype(np.int8)
    targets = np.eye(len(sizes), dtype=np.float32)[classes][:, int(len(sizes) == 2) :]
    splits = folds(np.arange(len(rows)), 0.2, rng)
    teacher = train_teacher(Problem(rows, targets, len(sizes), Controls(), None, splits), rng)
    assert np.median(teacher.predict(rows[-sizes[-1] :])[:, -1]) > 2 / 3
