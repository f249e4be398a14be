"""How often a blank network learns a logic function from its pins: `python -m bench.pins`.

The model is taught each row in turn for 40 intervals, and the last for three times as long.
"""

import numpy as np

from fmnn_hdl import NetworkSpec, PulseNetwork, first_weights, open_engine
from fmnn_hdl.engines.adapting import remembered
from fmnn_hdl.presets import LONG_TABLE

SEEDS, INTERVALS = 100, [40, 40, 40, 120]
NETWORKS = [(4, None), (8, None), (4, 3)]  # the hidden neurons and --offset of `fmnn new`
CORNERS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
FUNCTIONS = {
    "AND, as levels": ([0, 0, 0, 1], CORNERS),
    "XOR, as levels": ([0, 1, 1, 0], CORNERS),
    "XOR, as 0.2 and 0.8 of full scale": ([0, 1, 1, 0], 0.2 + 0.6 * CORNERS),
}


def seeds_right(truth, shares, hidden, offset):
    spec = NetworkSpec.preset("tuned", (2, hidden, 1), rows=LONG_TABLE, offset=offset)
    blank = PulseNetwork.of(spec, first_weights(spec, 0), trained=False)
    inputs = blank.encoding.scales[0].quantize(shares, blank.encoding.lowest).astype(np.int8)
    samples = np.column_stack([inputs, truth]).astype(np.uint8)
    taught, rows, order = remembered(blank, samples.repeat(INTERVALS, axis=0))
    right = 0
    for seed in range(SEEDS):
        with open_engine(spec) as model:
            model.load(first_weights(spec, seed))
            model.learn_in_order(rows, order, taught.example_memory.rate)
            right += blank.meaning(model.predict(inputs)).tolist() == truth
    return right


if __name__ == "__main__":
    for name, function in FUNCTIONS.items():
        print(name, {each: seeds_right(*function, *each) for each in NETWORKS}, flush=True)
