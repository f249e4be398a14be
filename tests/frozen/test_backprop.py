import numpy as np
import pytest
from scipy.special import expit, log_softmax

from fmnn_hdl.frozen.steps.backprop import SigmoidNetwork


def finite_differences(loss, point, step=1e-6):
    return [(loss(point + d) - loss(point - d)) / (2 * step) for d in step * np.eye(len(point))]


def two_neuron_slopes(w1, w2, w3, x1, x2, target, *, offset=0.0):
    """Gunthorpe's example: N1 = sigmoid(w3 x1), and y = N2 = sigmoid(w2 x2 + w1 N1)."""
    net = SigmoidNetwork((2, 1, 1, 1), classifies=False, skip=[False, True, False])
    parameters = np.array([w3, 0, 0, 0, w2, w1, 0, 1, 0])  # the output only passes N2 on
    gradient = net.gradient(parameters, np.array([[x1, x2]]), np.array([[target]]), offset)
    return gradient[[5, 4, 0]]


@pytest.mark.parametrize("offset", [0, 0.1])
def test_two_neuron_example_follows_the_corrected_formulas(offset):
    w1, w2, w3, x1, x2, target = 0.8, -0.4, 1.3, 0.6, 0.9, 1.0
    n1 = expit(w3 * x1)
    y = expit(w2 * x2 + w1 * n1)
    error = (y - target) * (y * (1 - y) + offset)
    expected = [error * n1, error * x2, error * w1 * (n1 * (1 - n1) + offset) * x1]
    assert two_neuron_slopes(w1, w2, w3, x1, x2, target, offset=offset) == pytest.approx(expected)


def test_two_neuron_example_matches_finite_differences():
    def quality(w):
        return (0.2 - expit(w[1] * -0.7 + w[0] * expit(w[2] * 0.5))) ** 2 / 2

    weights = np.array([-1.1, 0.3, 2.0])
    expected = finite_differences(quality, weights)
    assert two_neuron_slopes(*weights, 0.5, -0.7, 0.2) == pytest.approx(expected)


@pytest.mark.parametrize("skip", [[False] * 3, [False, True, True]])
@pytest.mark.parametrize(("classifies", "outputs"), [(True, 1), (True, 3), (False, 2)])
def test_gradients_match_finite_differences(classifies, outputs, skip):
    rng, steepness = np.random.default_rng(0), 2.5
    net = SigmoidNetwork((3, 4, 2, outputs), classifies=classifies, skip=skip)
    inputs, targets = rng.normal(size=(6, 3)), rng.dirichlet(np.ones(max(2, outputs)), 6)

    def loss(parameters):
        values = everything = inputs
        for layer, skips in zip(net.layers(parameters), skip, strict=True):
            sums = (everything if skips else values) @ layer[:, :-1].T + layer[:, -1]
            values = expit(steepness * sums)
            everything = np.hstack([everything, values])
        if not classifies:
            return np.square(sums - targets).sum(1).mean() / 2
        scores = np.hstack([0 * sums, sums]) if outputs == 1 else sums
        return -(targets * log_softmax(scores, axis=1)).sum(1).mean()

    point = rng.normal(size=len(net.parameters))
    wanted = targets[:, -outputs:]
    net.steepness = steepness
    found = net.gradient(point, inputs, wanted, 0)
    assert found == pytest.approx(finite_differences(loss, point), abs=1e-7)
