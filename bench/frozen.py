"""Frozen networks beside scikit-learn's MLP and da4ml: accuracy, LUTs and logic cells.

    python -m bench.frozen [--tables iris vehicle.csv] [--splits 20] [--sized 20] [--baselines]
    python -m bench.frozen --network net.json [--clock]

A table is one of scikit-learn's, or a CSV file whose last column is the class.
Each split trains on 70% of the rows and scores the rest. Each circuit runs from quantized columns
to the class number, and goes through the same `synth_ice40`. The defaults take about 10 minutes.
"""

import argparse
import itertools
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from sklearn import datasets
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench.measure import measure
from fmnn_hdl import load_network
from fmnn_hdl.data.encoding import fit_encoding
from fmnn_hdl.data.table import Table, read_table
from fmnn_hdl.frozen.circuits.parallel import ParallelCircuit, suggested_pipeline
from fmnn_hdl.frozen.circuits.size import estimated_cells
from fmnn_hdl.frozen.controls import Controls
from fmnn_hdl.frozen.freezing import fit_frozen
from fmnn_hdl.frozen.importing.from_sklearn import read_sklearn
from fmnn_hdl.frozen.importing.quantizing import Widths, quantize
from fmnn_hdl.frozen.reference import answers, top_bits
from fmnn_hdl.frozen.settings import Settings
from fmnn_hdl.toolchain.tools import run_tool, to_verilog

TABLES = {
    "iris": datasets.load_iris,
    "wine": datasets.load_wine,
    "cancer": datasets.load_breast_cancer,
    "digits": datasets.load_digits,
}
FIRST_SEED = 300  # no default was chosen on these splits
RATES = (0.001, 0.01)
USUAL_LOSS = 0.01  # of its training accuracy, that the usual route may give up for fewer bits


def size(source):
    """LUTs after `synth_ice40`, and the logic cells that they and the carries pack into."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "top.v").write_text(source)
        script = "read_verilog top.v; synth_ice40 -top top -json top.json"
        run_tool("yosys", ["-q", "-p", script], folder)
        cells = json.loads((folder / "top.json").read_text())["modules"]["top"]["cells"]
        packing = ["--hx8k", "--json", "top.json", "--pack-only", "--report", "report.json"]
        run_tool("nextpnr-ice40", packing, folder)
        used = json.loads((folder / "report.json").read_text())["utilization"]
    luts = sum(cell["type"] == "SB_LUT4" for cell in cells.values())
    return luts, used["ICESTORM_LC"]["used"]


def through_da4ml(network, rows, *, strict=False):
    """Verilog from da4ml's solver, whose answers for `rows` are checked against the reference.

    A step is written as `> 0` if `strict` and else as `>= 1`, which give it different circuits.
    """
    from da4ml.codegen.rtl import verilog  # slow to load
    from da4ml.trace import FixedVariableArray, comb_trace

    low, high = np.array(network.signal_ranges[: network.n_inputs], float).T
    values = columns = FixedVariableArray.from_lhs(low, high, np.ones_like(low))
    for layer in network.layers:
        values = values @ np.array(layer.weights, float).T + np.array(layer.biases, float)
        if layer.bits == 1 or (layer.bits is None and len(layer.biases) == 1):
            values = values > 2**layer.shift - 1 if strict else values >= 2**layer.shift
        elif layer.bits:
            values = (values * 2.0**-layer.shift).quantize(0, layer.bits, 0, overflow_mode="SAT")
    number = values[0] if len(values) == 1 else tournament(list(enumerate(values)))[0]
    logic = comb_trace(columns, [number])
    theirs = logic.predict(top_bits(rows, network.input_bits).astype(float))
    assert np.array_equal(theirs, answers(network, rows)), "da4ml computes another function"
    library = sorted(Path(verilog.__file__).with_name("source").glob("*.v"))
    blocks = [path.read_text() for path in library if path.stem != "lookup_table"]
    return "\n".join([verilog.comb_logic_gen(logic, "top"), *blocks])


def tournament(entries):
    if len(entries) == 1:
        return entries[0]
    half = 1 << (len(entries) - 1).bit_length() - 1
    left, right = tournament(entries[:half]), tournament(entries[half:])
    beaten = right[1] > left[1]
    return beaten.msb_mux(right[0], left[0]), beaten.msb_mux(right[1], left[1])


def mlp(hidden, rate, seed):
    network = MLPClassifier(hidden, learning_rate_init=rate, max_iter=5000, random_state=seed)
    return make_pipeline(StandardScaler(), network)


def usual_route(rows, classes, hidden):
    """The best of five float ReLU networks, with the fewest bits that keep its accuracy.

    Every mix of 2 to 8 bits for inputs, weights and activations is tried.
    """
    fits = (mlp(hidden, RATES[-1], seed).fit(rows, classes) for seed in range(5))
    best = min(fits, key=lambda fit: fit[-1].loss_)
    model, accuracy = read_sklearn(best), best.score(rows, classes)
    sums = model.sums(rows)
    networks = (
        quantize(model, rows, sums, Widths(1, *bits), classifies=True)
        for bits in itertools.product(range(2, 9), repeat=3)
    )

    def badness(network):
        loss = accuracy - np.mean(answers(network, rows)[:, 0] == classes)
        return max(loss, USUAL_LOSS), estimated_cells(network)

    return min(networks, key=badness)


def load(name):
    if name not in TABLES:
        return read_table(name)
    values, classes = TABLES[name](return_X_y=True)
    return Table.from_arrays({f"x{k}": x for k, x in enumerate(values.T)} | {"class": classes})


def split(table, seed):
    """The numbers of the training rows and of the test rows."""
    classes = fit_encoding(table, table.names[-1:], task="classify").truth(table)
    numbers = np.arange(len(table))
    return train_test_split(numbers, test_size=0.3, stratify=classes, random_state=seed)


def cells(network):
    luts, packed = size(to_verilog(ParallelCircuit(network), "top"))
    return {"luts": luts, "cells": packed}


class Pipelined(wiring.Component):
    """The circuit between registers. A shift register feeds it, since a UP5K has few pins."""

    def __init__(self, network):
        self.circuit = ParallelCircuit(network, pipeline=suggested_pipeline(network))
        super().__init__({"bit": In(1), "answers": Out(len(self.circuit.answers.as_value()))})

    def elaborate(self, platform):
        m = Module()
        m.submodules.circuit = circuit = self.circuit
        read = Cat(circuit.columns[f"x{column}"][place] for column, place in circuit.bits_read)
        row = Signal(len(read))
        m.d.sync += [row.eq(Cat(self.bit, row)), self.answers.eq(circuit.answers)]
        m.d.comb += read.eq(row)
        return m


def clock(network):
    design = Pipelined(network)
    found = measure(design, "up5k", seeds=[1, 2, 3])
    figures = {"ranks": design.circuit.pipeline, "pipelined_cells": found.logic_cells}
    return figures | {f"mhz_seed_{k}": mhz for k, mhz in enumerate(found.fmax_mhz, 1)}


def baselines(table, saved, train, test, seed, *, sized):
    """Float networks; and if `sized`, step neurons through da4ml, and the usual route."""
    values = np.column_stack([table.numbers(name) for name in table.names[:-1]])
    classes, rows, found = saved.encoding.truth(table), saved.encoding.inputs(table), {}
    for rate, hidden in itertools.product(RATES, (8, 100)):
        fit = mlp(hidden, rate, seed).fit(values[train], classes[train])
        found[f"mlp_{hidden}_rate_{rate}"] = fit.score(values[test], classes[test])
    if sized and not saved.network.luts:
        theirs = [size(through_da4ml(saved.network, rows, strict=x)) for x in (False, True)]
        found["da4ml_luts"], found["da4ml_cells"] = np.min(theirs, axis=0)
        usual = usual_route(rows[train], classes[train], 4)
        found["usual_accuracy"] = np.mean(answers(usual, rows[test])[:, 0] == classes[test])
        found["usual_luts"], found["usual_cells"] = size(through_da4ml(usual, rows))
    return found


def run_split(table, seed, options):
    (train, test), start = split(table, seed), time.process_time()
    controls = Controls(seed=seed, thrift=options.thrift, max_cells=options.max_cells)
    saved = fit_frozen(
        table.take(train), table.names[-1:], Settings(task="classify", controls=controls)
    )
    rows, sized = table.take(test), seed - options.seed < options.sized
    found = {
        "cpu_seconds": time.process_time() - start,
        "accuracy": np.mean(saved.predict(rows) == saved.encoding.truth(rows)),
        "share_of_luts": bool(saved.network.luts),
        "synapses": saved.synapses,
        "estimated_cells": estimated_cells(saved.network),
    }
    if sized:
        found |= cells(saved.network)
    if options.baselines:
        found |= baselines(table, saved, train, test, seed, sized=sized)
    return found


def run_table(name, options):
    """The mean of each figure over the splits that measured it."""
    table, runs = load(name), []
    for seed in range(options.seed, options.seed + options.splits):
        runs.append(run_split(table, seed, options))
        print(name, seed, json.dumps(runs[-1], default=float), file=sys.stderr)
    means = {key: float(np.mean([run[key] for run in runs if key in run])) for key in runs[0]}
    return {"splits": options.splits, "sized": min(options.sized, options.splits)} | means


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tables", nargs="+", default=list(TABLES))
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--seed", type=int, default=FIRST_SEED, help="of the first split")
    parser.add_argument("--sized", type=int, default=20, help="splits to synthesize")
    parser.add_argument("--thrift", type=float, default=Controls().thrift)
    parser.add_argument("--max-cells", type=int)
    parser.add_argument("--baselines", action="store_true", help="add the MLP and da4ml")
    parser.add_argument("--network", help="measure this saved network, and no table")
    parser.add_argument("--clock", action="store_true", help="route it, pipelined, on a UP5K")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if options.network:
        network = load_network(options.network).network
        results = {options.network: (clock if options.clock else cells)(network)}
    else:
        results = {name: run_table(name, options) for name in options.tables}
    if options.json:
        print(json.dumps(results))
        return
    for name, figures in results.items():
        print(name, *(f"  {key:28}{value:10.4g}" for key, value in figures.items()), sep="\n")


if __name__ == "__main__":
    main()
