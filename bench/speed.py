"""Times each engine, estimator and command, on small and large inputs.

    python -m bench.speed [--json] [engines] [scaling] [commands] [builds] [virtual]

`engines` needs Verilator, and `virtual` a C++ compiler.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.datasets import load_digits

import fmnn_hdl
from fmnn_hdl import (
    NetworkSpec,
    PulseClassifier,
    PulseNetwork,
    Schedule,
    export,
    first_weights,
    open_engine,
)
from fmnn_hdl.engines.commands import CommandEngine
from fmnn_hdl.export.testbench import Transcript, replay

IRIS = Path(fmnn_hdl.__file__).parent / "data" / "iris.csv"
# A bare clock, so that Verilator is timed on the network and not on its scheduler of delays.
DRIVER = """
#include "Vfmnn_tb.h"
int main() {
    Vfmnn_tb top;
    while (!Verilated::gotFinish()) { top.clk = !top.clk; top.eval(); }
}
"""


def seconds(call, repeats=1):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return float(np.median(times))


def random_samples(spec, rows):
    samples = np.random.default_rng(0).integers(256, size=(rows, spec.columns), dtype=np.uint8)
    samples[:, -1] %= spec.outputs  # random classes: the network errs, so it never idles
    return samples


def prepared(engine, rows=32):
    engine.load(first_weights(engine.spec, 0))
    engine.begin(random_samples(engine.spec, rows), seed=0)
    return engine


def ticks(spec, presentations):
    return presentations * (spec.settle_ticks + spec.learn_ticks + 1)


def ticks_a_second(engine, presentations, repeats=1):
    prepared(engine).learn(Schedule(1))
    taken = seconds(lambda: engine.learn(Schedule(presentations)), repeats)
    return ticks(engine.spec, presentations) / taken


def verilator_ticks_a_second(spec, presentations, folder):
    network = PulseNetwork.of(spec, first_weights(spec, 0))
    chosen, transcript = export.Export(network=network, rows=32, lanes=0), Transcript()
    engine = CommandEngine(spec, transcript, capacity=32)
    engine.begin(random_samples(spec, 32), seed=0)
    engine.learn(Schedule(presentations))
    bench = replay(chosen, transcript.commands, np.empty(0, int), patience=10**9)
    bench = bench.replace("module fmnn_tb;", "module fmnn_tb(input clk);")
    bench = bench.replace("reg clk = 0,", "reg").replace("always #5 clk = !clk;", "")
    for name, text in {"net.v": export.verilog(chosen), "tb.v": bench, "main.cpp": DRIVER}.items():
        (folder / name).write_text(text)
    options = "--cc --exe --build -j 2 -O3 -Wno-fatal --top-module fmnn_tb -MAKEFLAGS OPT_FAST=-O2"
    files = ["net.v", "tb.v", "main.cpp"]
    subprocess.run(
        ["verilator", *options.split(), *files], cwd=folder, check=True, capture_output=True
    )
    taken = seconds(
        lambda: subprocess.run([folder / "obj_dir/Vfmnn_tb"], check=True, capture_output=True), 3
    )
    return ticks(spec, presentations) / taken


def engines(folder):
    """Ticks a second while learning, on one core, with the parallel network and its trainer."""
    for shape, simulated, verilated in (((4, 4, 3), 40, 50_000), ((64, 16, 10), 2, 1000)):
        spec, name = NetworkSpec(shape), "-".join(map(str, shape))
        model = ticks_a_second(open_engine(spec), 20_000, repeats=5)
        amaranth = ticks_a_second(open_engine(spec, "sim"), simulated)
        (folder / name).mkdir()
        verilator = verilator_ticks_a_second(spec, verilated, folder / name)
        yield f"{name} model, ticks/s", model
        yield f"{name} Amaranth, ticks/s", amaranth
        yield f"{name} Verilator, ticks/s", verilator
        yield f"{name} model over Amaranth", model / amaranth
        yield f"{name} model over Verilator", model / verilator


def scaling(folder):
    """The model against the network's size, and the estimator against the table's."""
    for shape in ((4, 4, 3), (64, 32, 10), (784, 64, 10)):
        spec = NetworkSpec(shape)
        rate = ticks_a_second(open_engine(spec), 2000, repeats=3) * spec.synapses
        yield f"{'-'.join(map(str, shape))} learning, G synapse-ticks/s", rate / 1e9
    for rows, columns in ((1000, 20), (10_000, 20), (100_000, 20), (10_000, 784), (100_000, 784)):
        X, y = clusters(rows, columns)
        estimator = PulseClassifier(64, random_state=0)
        yield f"fit {rows}x{columns}, s", seconds(lambda e=estimator, X=X, y=y: e.fit(X, y))
        yield f"predict {rows}x{columns}, s", seconds(lambda e=estimator, X=X: e.predict(X))


def clusters(rows, columns):
    random = np.random.default_rng(0)
    y = random.integers(10, size=rows)
    centres = random.normal(size=(10, columns)) * 4 / columns**0.5
    return (centres[y] + random.normal(size=(rows, columns))).round(2), y


def fmnn(folder, line, **environment):
    command = [sys.executable, "-m", "fmnn_hdl", *line.split()]
    return lambda: subprocess.run(
        command, cwd=folder, env=os.environ | environment, check=True, capture_output=True
    )


def write_tables(folder):
    (folder / "iris.csv").write_bytes(IRIS.read_bytes())
    for name, (X, y) in {
        "digits": load_digits(return_X_y=True),
        "long": clusters(100_000, 20),
    }.items():
        pl.DataFrame(X).with_columns(y=y).write_csv(folder / f"{name}.csv")


def commands(folder):
    """Whole processes, after a first run."""
    write_tables(folder)
    importing = [sys.executable, "-c", "import fmnn_hdl.gateware"]
    yield "import the gateware, s", seconds(lambda: subprocess.run(importing, check=True), 5)
    fmnn(folder, "train iris.csv --target species -o iris.json")()
    for line, repeats in {
        "--help": 5,
        "new --shape 784,64,10 -o big.json": 3,
        "train iris.csv --target species -o iris.json": 5,
        "train digits.csv --target y -o digits.json": 3,
        "train long.csv --target y -o long.json": 1,
        "predict iris.json iris.csv": 5,
        "predict long.json long.csv": 1,
        "verilog iris.json -o iris.v": 3,
        "verilog digits.json -o digits.v": 1,
        "verilog big.json -o big.v": 1,
        "sim iris.json iris.csv --rows 10 --vcd iris.vcd": 1,
        "freeze iris.csv --target species -o frozen.json": 2,
        "doctor": 1,
    }.items():
        yield f"fmnn {line.split(' -o')[0]}, s", seconds(fmnn(folder, line), repeats)


def builds(folder):
    """From an empty cache of builds, and then with other weights."""
    write_tables(folder)
    cache = {"XDG_CACHE_HOME": str(folder / "cache"), "XDG_DATA_HOME": str(folder / "data")}
    fmnn(folder, "doctor", **cache)()  # compiles the tools
    for name, target in (("iris", "species"), ("digits", "y")):
        train = f"train {name}.csv --target {target} -o net.json"
        for seed, what in enumerate(("first build", "build after retraining")):
            fmnn(folder, f"{train} --seed {seed}")()
            yield f"{name}: {what}, s", seconds(fmnn(folder, f"build net.json -o {name}", **cache))


def virtual(folder):
    """The whole `fmnn train --on` process, on the wall clock, once the virtual board is running."""
    (folder / "iris.csv").write_bytes(IRIS.read_bytes())
    train, data = "train iris.csv --target species -o net.json", str(folder / "data")
    for line in (train, "build net.json -o board"):
        fmnn(folder, line, XDG_DATA_HOME=data)()
    emulate = [sys.executable, "-m", "fmnn_hdl", "emulate", "board"]
    with subprocess.Popen(emulate, cwd=folder, stdout=subprocess.PIPE, text=True) as board:
        try:
            run = fmnn(folder, f"{train} --on {board.stdout.readline()}", XDG_DATA_HOME=data)
            before = os.times()
            times = [seconds(run) for _ in range(5)]
            host = sum(os.times()[2:4]) - sum(before[2:4])
        finally:
            board.terminate()
    yield "iris: train on the virtual board, median s", float(np.median(times))
    yield "iris: train on the virtual board, longest s", max(times)
    yield "iris: train on the virtual board, the host's CPU s", host / len(times)


def main():
    parts = {part.__name__: part for part in (engines, scaling, commands, builds, virtual)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--json", action="store_true")
    arguments, results = parser.parse_args(), {}
    for name in arguments.parts:
        with tempfile.TemporaryDirectory() as folder:
            for what, value in parts[name](Path(folder)):
                results[what] = value
                if not arguments.json:
                    print(f"{what:58}{value:14,.2f}", flush=True)
    if arguments.json:
        print(json.dumps(results))


if __name__ == "__main__":
    main()
