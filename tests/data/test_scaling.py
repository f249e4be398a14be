import numpy as np
import pytest

from fmnn_hdl.data.encoding import fit_encoding
from fmnn_hdl.data.table import Table

RANDOM = np.random.default_rng(0)
NORMAL, NOISE = RANDOM.normal(size=(2, 4000))


def fitted(x, y, **options):
    table = Table.from_arrays({"x": x, "y": np.asarray(y, float)})
    encoding = fit_encoding(table, ["y"], **options)
    return encoding, encoding.inputs(table)[:, 0].astype(int)


def test_an_even_column_is_one_straight_line():
    encoding, inputs = fitted(np.linspace(0, 1, 255), np.arange(255) % 2)
    assert not encoding.scales[0].points and inputs.tolist() == list(range(-127, 128))


@pytest.mark.parametrize("x", [NORMAL, np.exp(2 * NORMAL), NORMAL**5, np.append(NORMAL[1:], 1e9)])
def test_tails_keep_their_order_and_reach_the_ends(x):
    _, inputs = fitted(x, NOISE > 0)
    ordered = inputs[np.argsort(x)]
    assert (np.diff(ordered) >= 0).all() and ordered[-1] == 127 > ordered[-20]


@pytest.mark.parametrize(("x", "deviations"), [(NORMAL, 3), (np.exp(NORMAL / 2), 2)])
def test_only_a_bell_shaped_column_gets_the_longer_line(x, deviations):
    encoding, _ = fitted(x, NOISE > 0, spread=2, bell_spread=3)
    assert 127 / encoding.scales[0].gain == pytest.approx(deviations * x.std(), rel=0.25)


@pytest.mark.parametrize("bipolar", [True, False])
@pytest.mark.parametrize("x", [np.exp(3 * NORMAL), NORMAL + 1e4 * (NOISE > 1.3)])
def test_a_bulk_that_the_target_depends_on_keeps_its_resolution(x, bipolar):
    _, inputs = fitted(x, NORMAL > 0, bipolar=bipolar)
    assert np.ptp(np.quantile(inputs, [0.25, 0.75])) > 25


def test_noise_within_two_tight_clusters_is_not_spread_out():
    _, inputs = fitted((NORMAL > 0) + NOISE / 1000, NORMAL > 0)
    assert np.ptp(inputs[NORMAL > 0]) <= 3


def test_a_rare_class_in_the_tail_is_on_the_line():
    _, inputs = fitted(NORMAL, NORMAL > 2.5)
    assert np.ptp(inputs[(NORMAL > 2.25) & (NORMAL < 2.75)]) > 15


@pytest.mark.parametrize(("sentinel", "share"), [(-999, 0.01), (65535, 0.3)])
def test_a_sentinel_that_says_nothing_is_a_gap(sentinel, share):
    lost = np.arange(4000) < share * 4000
    encoding, inputs = fitted(np.where(lost, sentinel, NORMAL), NORMAL > 0)
    assert str(sentinel) in encoding.notes[0]
    assert not inputs[lost].any() and inputs[~lost].std() > 50


def test_a_sentinel_that_tells_the_class_keeps_an_input_of_its_own():
    lost = np.arange(4000) < 40
    _, inputs = fitted(np.where(lost, -999, NORMAL), np.where(lost, 2, NORMAL > 0))
    assert inputs[lost].max() == -127 < inputs[~lost].min() - 30


def test_pixels_share_one_scale_that_keeps_blank_at_zero():
    pixels = RANDOM.integers(256, size=(120, 50)) * (RANDOM.random((120, 50)) < 0.3)
    table = Table.from_arrays({f"p{n}": x for n, x in enumerate(pixels)} | {"y": np.arange(50) % 2})
    inputs = fit_encoding(table, ["y"]).inputs(table)
    assert np.array_equal(inputs, np.rint(pixels.T * (127 / pixels.max())))


def test_far_targets_that_a_column_explains_are_no_outliers():
    x = np.linspace(0, 1, 200)
    encoding, _ = fitted(x, np.where(x > 0.97, 9999, x))
    assert encoding.ranges == ((0, 9999),)


@pytest.mark.parametrize("codes", [(-999, -9999), (998, 999)])
def test_two_sentinels_at_one_end_are_both_gaps(codes):
    encoding, _ = fitted(np.append(np.repeat(codes, 200), NORMAL[400:]), NORMAL > 0)
    assert encoding.scales[0].missing == codes


@pytest.mark.parametrize(("value", "kept"), [(-99, False), (999.9, False), (0, True)])
def test_a_target_s_code_for_missing_is_left_out_however_common(value, kept):
    table = Table.from_arrays({"x": NORMAL, "y": np.where(NOISE > 0.8, value, 50 + 3 * NORMAL)})
    learned = fit_encoding(table, ["y"]).without_outliers(table)
    assert len(learned) == (4000 if kept else np.count_nonzero(NOISE <= 0.8))
