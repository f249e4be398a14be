"""Clocks to learn and to classify a digits row on a RISC-V: with the core on its bus, and in C.

    python -m bench.riscv [--lanes N ...] [--rows 32] [--predict-ticks N]

The system is that of examples/riscv. The network is what `fmnn train --hidden 32` makes of digits.
Both sides start from inputs that are already scaled. Learning is timed on the first rows from
random weights, where the core has the most errors to learn from. Classifying is timed on all of
the held-out rows, since the core takes longer over those that are unclear.
"""

import argparse
import ctypes
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from sklearn import datasets
from sklearn.model_selection import train_test_split

from examples.riscv.system import System, c_array
from fmnn_hdl import first_weights
from fmnn_hdl.data.table import Table
from fmnn_hdl.training.run import TrainingOptions, train

HERE = Path(__file__).parent.resolve()
SHAPE = ("INPUTS", "HIDDEN", "OUTPUTS")
BASELINES = {"C, -O2": [], "C, -O2 -funroll-loops": ["-funroll-loops"]}
# The C finds only the class. `fmnn_classify` also finds `known` and the distance.
CALLS = {"`fmnn_classify`": [], "`fmnn_predict`": ["-DCLASS_ALONE"]}
PASSES = 10


def digits():
    """The table to learn, and the 30% that are held out."""
    values, labels = datasets.load_digits(return_X_y=True)
    table = Table.from_arrays({f"x{k}": x for k, x in enumerate(values.T)} | {"digit": labels})
    parts = train_test_split(range(len(table)), test_size=0.3, stratify=labels, random_state=0)
    return [table.take(part) for part in parts]


def baseline_on_host(sizes, folder, inputs, labels, asked, passes=1):
    """The baseline's classes for the rows `asked`, once it has learned the others."""
    library = folder / "mlp.so"
    if not library.exists():
        source = HERE / "riscv_mlp.c"
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", *sizes, source, "-o", library], check=True)
    mlp = ctypes.CDLL(str(library))
    mlp.mlp_begin()
    for row, label in list(zip(inputs, labels.tolist(), strict=True)) * passes:
        mlp.mlp_learn(row.tobytes(), label)
    mlp.mlp_freeze()
    return np.array([mlp.mlp_classify(row.tobytes()) for row in asked])


def timed(system, name, flags, learned, expected, accuracy):
    output = system.run(HERE / "riscv_timing.c", flags=flags)
    learning, classifying, *answers = map(int, output.split())
    assert answers == expected.tolist(), f"{name} differs from the same arithmetic on the host"
    learning, classifying = learning / learned, classifying / len(answers)
    print(f"| {name} | {learning:,.0f} | {classifying:,.0f} | {accuracy:.3f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--lanes", type=int, nargs="+", default=[None], help="0 is parallel")
    parser.add_argument("--rows", type=int, default=32, help="how many are learned")
    parser.add_argument("--predict-ticks", type=int, help="in place of the default")
    options = parser.parse_args()

    table, held_out = digits()
    network = train(table, ["digit"], TrainingOptions(hidden=(32,)), test=held_out).network
    if options.predict_ticks:
        spec = replace(network.spec, predict_ticks=options.predict_ticks)
        network = replace(network, spec=spec)
    encoding, rows = network.encoding, options.rows
    inputs, labels = encoding.inputs(table), encoding.truth(table)
    unseen, truth = encoding.inputs(held_out), encoding.truth(held_out)
    sizes = [f"-D{name}={size}" for name, size in zip(SHAPE, network.shape, strict=True)]
    arrays = {
        "int8_t inputs": inputs[:rows],
        "int8_t unseen": unseen,
        "uint8_t labels": labels[:rows],
        "int16_t first_weights": first_weights(network.spec, 0),
        "int16_t trained_weights": network.weights,
    }
    print(network.spec)
    print("| | Clocks to learn | Clocks to classify | Held-out accuracy |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for number, lanes in enumerate(options.lanes):
            system = System(network, Path(scratch) / str(number), lanes)
            (system.folder / "rows.h").write_text(
                f"#include <stdint.h>\n#define ROWS {rows}\n#define UNSEEN {len(unseen)}\n"
                + "".join(c_array(*array) for array in arrays.items())
            )
            if number == 0:
                host = sizes, system.folder
                right = baseline_on_host(*host, inputs, labels, unseen, PASSES) == truth
                expected = baseline_on_host(*host, inputs[:rows], labels[:rows], unseen)
                for name, flags in BASELINES.items():
                    defined = ["-DBASELINE", *sizes, *flags]
                    timed(system, name, defined, rows, expected, right.mean())
            expected = network.decisions(unseen)[:, 0]
            name = f"The core, {network.arrangement(system.module.chosen_lanes)}"
            for call, flags in CALLS.items():
                timed(system, f"{name}, {call}", flags, rows, expected, np.mean(expected == truth))


if __name__ == "__main__":
    main()
