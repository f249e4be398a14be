"""Training neurons of one LUT, and choosing among the networks that were tried."""

import itertools

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from fmnn_hdl.frozen import search
from fmnn_hdl.frozen.circuits.size import estimated_cells
from fmnn_hdl.frozen.controls import Controls
from fmnn_hdl.frozen.luts.ballot import Ballot, Rows
from fmnn_hdl.frozen.luts.features import find_features
from fmnn_hdl.frozen.luts.neighbours import find_image
from fmnn_hdl.frozen.reference import answers
from fmnn_hdl.frozen.trials import Trial, choice


def random_rows(count, columns, seed=0):
    return np.random.default_rng(seed).integers(-127, 128, (count, columns), np.int8)


def chequers(rows):
    """Three classes on a grid, which few planes cannot part."""
    return (rows[:, 0] // 64 + rows[:, 2] // 64).astype(np.intp) % 3


@pytest.mark.slow
def test_luts_are_chosen_for_a_rule_of_thresholds():
    rows, fresh = random_rows(3000, 4), random_rows(2000, 4, seed=1)
    found = search.train_network(rows, chequers(rows), n_classes=3, controls=Controls())
    assert found.network.luts and estimated_cells(found.network) < 60
    assert found.trials[0].network.votes == found.network.votes
    assert np.mean(answers(found.network, fresh)[:, 0] == chequers(fresh)) > 0.99


@pytest.mark.parametrize(("n_classes", "lut_inputs"), [(2, 4), (3, 5), (5, 6)])
def test_the_saved_network_answers_as_the_ballot_that_learned(n_classes, lut_inputs):
    rng, rows = np.random.default_rng(0), random_rows(500, 5)
    rows[:, 1] = rows[:, 0] // 2 + rows[:, 1] // 8  # alike, so their difference is a feature
    rows[:, 4] = abs(rows[:, 4])  # its top bit is read with no threshold
    classes = (rows[:, 0] - 2 * rows[:, 1].astype(int) + rows[:, 4] // 8) // 8 % n_classes
    ballot = Ballot(find_features(rows, 8), n_classes, lut_inputs)
    learned = Rows.of(ballot.features, rows, classes)
    for votes in (1, 4, 7):
        ballot.grow(votes, rng)
        ballot.learn(learned, 500, 0, rng)
        network = ballot.network(5)
        assert (network.votes, network.lut_inputs) == (votes, lut_inputs)
        assert answers(network, rows)[:, 0].tolist() == ballot.scores(learned).argmax(0).tolist()


def test_a_truth_table_is_learned_whole_when_no_row_is_held_out():
    rows = np.array(list(itertools.product([-127, 127], repeat=4)), np.int8)
    parity = (rows > 0).sum(1) % 2
    network = search.train_network(rows, parity, n_classes=2, controls=Controls(held_out=0)).network
    assert answers(network, rows)[:, 0].tolist() == parity.tolist()


@pytest.mark.parametrize(
    ("errors", "thrift", "chosen"),
    [
        ((0.10, 0.05, 0.045), 0.007, 1),  # the last doubling gains less than the thrift
        ((0.10, 0.05, 0.042), 0.007, 1),  # or more, but within the noise
        ((0.10, 0.05, 0.030), 0.007, 2),
        ((0.10, 0.05, 0.049), 0.0, 2),
        ((0.10, 0.05, 0.030), 0.1, 0),
    ],
)
def test_a_larger_network_must_be_worth_its_logic(errors, thrift, chosen):
    trials = [Trial(None, 1000 << k, error, doubt=0.005) for k, error in enumerate(errors)]
    assert choice(trials, thrift) is trials[chosen]


def smooth_rows(*shape):
    noise = np.random.default_rng(0).standard_normal((400, *shape))
    blurred = gaussian_filter(noise, (0, *[1 if shape[1:] else 6] * len(shape)))
    return (30 * blurred / blurred.std()).clip(-127, 127).astype(np.int8).reshape(400, -1)


def test_an_image_is_found_without_its_blank_columns_and_shifted_along_both_axes():
    kept = np.delete(np.arange(9 * 14), [0, 13, 125])
    image = find_image(smooth_rows(9, 14)[:, kept], kept + 2)
    assert image.width == 14
    dot = np.tile(kept == 4 * 14 + 6, (200, 1)).astype(np.float32)
    lit = kept[image.shifted(dot, np.random.default_rng(0)).any(0)]
    assert lit.tolist() == [y * 14 + x for y in (3, 4, 5) for x in (5, 6, 7)]


@pytest.mark.parametrize("rows", [smooth_rows(100), random_rows(400, 64), random_rows(400, 1)])
def test_a_curve_or_noise_is_no_image(rows):
    assert find_image(rows, np.arange(rows.shape[1])) is None
