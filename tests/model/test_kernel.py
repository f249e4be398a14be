import numpy as np
import pytest

from fmnn_hdl.model.network import Model
from tests.cases import random_case, with_any_rule
from tests.model.reference import Reference


def run(model, case):
    model.weights = case.weights
    model.seed(case.seed)
    model.learn(case.samples, np.arange(6) % len(case.samples), case.schedule.rate)
    return model.predict(case.inputs[:2]).tolist(), model.weights.tolist()


@pytest.mark.parametrize("seed", range(75))
def test_the_kernel_gives_the_bits_of_the_plain_rule(seed):
    sizes = [{}, {"widest": 2}, {"widest": 70}, {"deepest": 8}, {"shape": (7, seed // 3 + 8, 3)}][
        seed % 5
    ]
    case = with_any_rule(random_case(seed, **sizes, long=seed % 29 == 0))
    assert run(Model(case.spec), case) == run(Reference(case.spec), case)
