"""Logic cells, block RAMs, clock rate and samples a second of pulse networks on three iCE40s.

    python -m bench.hardware [--json] [--seeds 5] [ROW ...]

Cells and block RAMs are the design's own, once packed. The clock rate is the median over placement
seeds, with a register on every port. The clocks of a sample depend on its row and on what has been
learned, so they are counted on a real table, in a compiled simulation. That needs a C++ compiler.
"""

import argparse
import json
import statistics
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from amaranth.hdl import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from sklearn import datasets
from sklearn.model_selection import train_test_split

from bench.measure import measure
from fmnn_hdl.board.measure import measure_size
from fmnn_hdl.data.table import Table
from fmnn_hdl.engines.commands import row_words, words, write_commands
from fmnn_hdl.gateware import BlockStore, Network, Op, PulseCore, Trainer, command
from fmnn_hdl.gateware.commands import begin_commands, train_commands
from fmnn_hdl.gateware.trainer.store import SpramStore
from fmnn_hdl.spec import NetworkSpec, Schedule
from fmnn_hdl.targets.ice40 import CHIPS
from fmnn_hdl.training.defaults import first_weights
from fmnn_hdl.training.run import TrainingOptions
from tests.gateware.compiled import CompiledBench

STORED_ROWS = 256
COUNTED = 2000  # presentations, from random weights
TABLES = {
    "iris": datasets.load_iris,
    "wine": datasets.load_wine,
    "digits": datasets.load_digits,
}


class Bare(wiring.Component):
    """A `Network` without its `weights` port, which only testbenches use."""

    def __init__(self, network):
        self._network = network
        members = network.signature.members
        super().__init__({name: members[name] for name in members if name != "weights"})
        for name in self.signature.members:
            setattr(self, name, getattr(network, name))

    def elaborate(self, platform):
        return self._network


class Registered(wiring.Component):
    """A design between registers, so that paths through its ports count. It takes few pins."""

    def __init__(self, design):
        self._design = design
        ports = list(design.signature.flatten(design))
        self._inputs, self._outputs = (
            Cat(value for _, member, value in ports if member.flow == flow) for flow in (In, Out)
        )
        super().__init__({"serial": In(1), "outputs": Out(len(self._outputs))})

    def elaborate(self, platform):
        m = Module()
        m.submodules.design = self._design
        inputs = Signal(len(self._inputs), reset_less=True)
        outputs = Signal(len(self._outputs), reset_less=True)
        m.d.sync += [inputs.eq(Cat(self.serial, inputs)), outputs.eq(self._outputs)]
        m.d.comb += [self._inputs.eq(inputs), self.outputs.eq(outputs)]
        return m


def size_and_speed(make, chip, seeds):
    """The figures of the design that `make()` builds."""
    usage = measure_size(make(), chip)
    rates = measure(Registered(make()), chip, range(1, seeds + 1)).fmax_mhz
    limit = CHIPS[chip].limit_mhz(usage)
    return {
        "chip": chip,
        "logic_cells": usage.logic_cells,
        "brams": usage.brams,
        "mhz": min(statistics.median(rates), limit),
        "mhz_by_seed": rates,
    }


def trainer(spec, lanes=None, *, store=None):
    store = store or BlockStore(size=STORED_ROWS * spec.columns)
    return Trainer(PulseCore(spec, lanes=lanes), store=store)


def predictor(spec, lanes=None):
    """A core that cannot learn. Like trained weights, random ones leave little logic to drop."""
    weights = np.random.default_rng(0).normal(0, 0.35 * spec.unit_weight, spec.synapses)
    weights = weights.clip(*spec.weight_limits)
    return PulseCore(spec, weights=weights, lanes=lanes, learns=False)


@cache
def split(table_name, seed):
    """Shuffled samples to learn, and the 30% that are held out."""
    values, classes = TABLES[table_name](return_X_y=True)
    table = Table.from_arrays({f"x{k}": x for k, x in enumerate(values.T)} | {"class": classes})
    rows = train_test_split(range(len(table)), test_size=0.3, stratify=classes, random_state=seed)
    samples = TrainingOptions().encoding(table, ["class"], np.array(rows[0])).samples(table)
    # Constant columns are dropped by the encoding; zeros in their place keep the network's shape.
    samples = np.pad(samples, [(0, 0), (values.shape[1] + 1 - samples.shape[1], 0)])
    return [samples[part] for part in rows]


def compiled(design):
    with tempfile.TemporaryDirectory() as folder:
        return CompiledBench(design, Path(folder))


def clocks_to_learn(spec, lanes, table, runs=((0, COUNTED),)):
    """The clocks of each run, a seed and a number of presentations, at the first stage's rate."""
    size = split(table, 0)[0].size
    bench, clocks = compiled(trainer(spec, lanes, store=BlockStore(size=size))), []
    idle = command(Op.REWIND)  # it is taken only when the trainer has finished
    for seed, presentations in runs:
        samples = split(table, seed)[0]
        stored = [*words(Op.STORE, samples.ravel()), *begin_commands(len(samples), seed)]
        bench.power_on()
        bench.run([*write_commands(first_weights(spec, seed)), idle, *stored])
        bench.run([*train_commands(Schedule(presentations)), idle])
        clocks.append(bench.clocks)
    return clocks


def clocks_to_predict(spec, lanes, table):
    """From a row's first command until the core is ready for the next row."""
    bench, rows = compiled(predictor(spec, lanes)), split(table, 0)[1][:32, :-1]
    bench.power_on()
    bench.run(row_words(rows, command(Op.PREDICT)))
    return round(bench.clocks / len(rows))


class Row(NamedTuple):
    spec: NetworkSpec
    chips: tuple[str, ...]
    make: Callable
    clocks: Callable = lambda: None


def learning(table, *chips, lanes=None, store=lambda: None):
    spec = SPECS[table]
    return Row(
        spec,
        chips,
        lambda: trainer(spec, lanes, store=store()),
        lambda: round(clocks_to_learn(spec, lanes, table)[0] / COUNTED),
    )


def predicting(table, *chips, lanes=None):
    spec = SPECS[table]
    return Row(
        spec, chips, lambda: predictor(spec, lanes), lambda: clocks_to_predict(spec, lanes, table)
    )


SHAPES = {"iris": (4, 4, 3), "wine": (13, 4, 3), "digits": (64, 32, 10)}
SPECS = {table: NetworkSpec.preset("tuned", shape) for table, shape in SHAPES.items()}
IRIS = SPECS["iris"]
LONG = NetworkSpec.preset("tuned", IRIS.shape, rows=1000)
ROWS = {
    "network-4-4-3": Row(IRIS, ("up5k",), lambda: Bare(Network(IRIS))),
    "network-long-4-4-3": Row(LONG, ("up5k",), lambda: Bare(Network(LONG))),
    "core-4-4-3": Row(IRIS, ("up5k",), lambda: PulseCore(IRIS)),
    "parallel-4-4-3": learning("iris", "up5k", "hx8k"),
    "parallel-13-4-3": learning("wine", "up5k"),
    "folded-1-4-4-3": learning("iris", "hx1k", lanes=1),
    "folded-16-64-32-10": learning("digits", "up5k", lanes=16, store=SpramStore),
    "inference-4-4-3": predicting("iris", "hx1k"),
    "inference-folded-1-4-4-3": predicting("iris", "hx1k", lanes=1),
}


def run(name, seeds):
    row = ROWS[name]
    clocks = row.clocks()
    for chip in row.chips:
        found = size_and_speed(row.make, chip, seeds)
        yield (
            {"row": name, "synapses": row.spec.synapses}
            | found
            | {
                "clocks_per_sample": clocks,
                "samples_per_second": clocks and round(found["mhz"] * 1e6 / clocks),
            }
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}")
    parser.add_argument("--seeds", type=int, default=5, help="placement seeds")
    parser.add_argument("--json", action="store_true", help="print one object a line")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"there is no row {unknown.pop()}; choose from {', '.join(ROWS)}")
    line = "{row:25}{chip:5}{logic_cells:6,} cells{brams:3} RAMs{mhz:7.1f} MHz"
    rate = "{clocks_per_sample:8,} clocks a sample{samples_per_second:11,} samples a second"
    for name in options.rows or ROWS:
        for found in run(name, options.seeds):
            text = line + rate if found["clocks_per_sample"] else line
            print(json.dumps(found) if options.json else text.format(**found), flush=True)


if __name__ == "__main__":
    main()
