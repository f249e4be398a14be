"""Pulse networks against fixed-point back-propagation with one multiplier.

    python -m bench.fixed_point [--table iris|digits] [--json] [--seeds 5] [DESIGN ...]
    python -m bench.fixed_point [--table iris|digits] --tune

Both learn the same shape from the same encoded rows, anneal their rates, get the same number of
starts, and go through the same tools.
"""

import argparse
import itertools
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np

from bench import hardware
from bench.backprop.circuit import Learner, microcode
from bench.backprop.model import Format, Model
from bench.hardware import split
from fmnn_hdl import open_engine
from fmnn_hdl.gateware.trainer.store import SpramStore
from fmnn_hdl.spec import NetworkSpec, Schedule
from fmnn_hdl.training import defaults

HELD = 16  # passing checks in a row
STARTS = 8


class Task(NamedTuple):
    spec: NetworkSpec
    chip: str
    goal: float  # accuracy
    every: int  # presentations between two checks
    reference_length: int  # presentations; a pulse network has its default
    tuning: range  # seeds of the splits and the first weights
    scoring: range
    clocked: int  # splits on which a pulse network's clocks are counted
    grid: list[Format]
    pulse_designs: dict[str, tuple]  # the lanes, and the class of the store if not block RAM
    # From `--tune`: quick reaches the goal soonest, steady holds it soonest, accurate ends best.
    references: dict[str, Format]


def grid(bits, gains, slownesses, spreads, annealing, most_bits):
    options = itertools.product(bits, gains, slownesses, spreads, [(1, 1), *annealing])
    formats = (Format(*first, *stages) for *first, stages in options)
    return [f for f in formats if f.weight_bits <= most_bits and f.stages <= f.slowness + 1]


TASKS = {
    "iris": Task(
        hardware.IRIS,
        "hx8k",
        goal=0.93,
        every=8,
        reference_length=7168,
        tuning=range(20),
        scoring=range(100, 140),
        clocked=5,
        grid=grid(
            (4, 5, 6, 7),
            (0, 1, 2),
            range(7),
            (0.25, 0.5),
            list(itertools.product((2, 4), (64, 256, 1792))),
            most_bits=16,
        ),
        pulse_designs={"pulse-parallel": (None, None)},
        references={
            "fixed-point-quick": Format(5, gain=0, slowness=1, spread=0.25),
            "fixed-point-steady": Format(
                6, gain=0, slowness=4, spread=0.25, stages=4, stage_length=64
            ),
            "fixed-point-accurate": Format(
                5, gain=0, slowness=6, spread=0.5, stages=4, stage_length=1792
            ),
        },
    ),
    "digits": Task(
        hardware.SPECS["digits"],
        "up5k",
        goal=0.95,
        every=128,
        reference_length=30_168,
        tuning=range(3),
        scoring=range(100, 110),
        clocked=1,
        grid=grid((5, 6, 7), (0, 1), range(3, 7), (0.25, 0.5), [(2, 1024), (3, 512)], 20),
        pulse_designs={"pulse-folded-16": (16, SpramStore)},
        references={
            "fixed-point-steady": Format(
                7, gain=0, slowness=5, spread=0.25, stages=3, stage_length=512
            ),
        },
    ),
}


def inputs_of(samples):
    return samples[:, :-1].view(np.int8)


class PulseRun:
    """One start of a pulse network, on its default schedule."""

    def __init__(self, spec, seed, train, test):
        self._engine, self._rows = open_engine(spec), [inputs_of(train), inputs_of(test)]
        self._engine.load(defaults.first_weights(spec, seed))
        self._engine.begin(train, seed % 4096)
        schedule = defaults.default_schedule(spec, len(train))
        self._rates = iter(np.repeat(schedule.rates, schedule.length).tolist())

    def learn(self, presentations):
        for rate, run in itertools.groupby(itertools.islice(self._rates, presentations)):
            self._engine.learn(Schedule(len(list(run)), rate=rate))

    def outputs(self, *, held_out):
        return self._engine.predict(self._rows[held_out]) / self._engine.spec.predict_ticks


class ReferenceRun:
    """One start of the learner with a multiplier."""

    def __init__(self, words, spec, seed, train, test):
        self._model, self._classes = Model(spec.shape, words, seed), train[:, -1].copy()
        self._rows = [self._model.values(inputs_of(part)) for part in (train, test)]

    def learn(self, presentations):
        self._model.learn(self._rows[0], self._classes, presentations)

    def outputs(self, *, held_out):
        return self._model.outputs(self._rows[held_out])


def accuracy(run, test):
    return np.count_nonzero(run.outputs(held_out=True).argmax(axis=1) == test[:, -1]) / len(test)


def until_goal(task, run, test, most):
    """Presentations until the goal is first reached, and until it holds; infinite if never."""
    reached, passing = np.inf, 0
    for presented in range(task.every, most + 1, task.every):
        run.learn(task.every)
        passing = passing + 1 if accuracy(run, test) >= task.goal else 0
        if passing:
            reached = min(reached, presented)
        if passing == HELD:
            return reached, presented - (HELD - 1) * task.every
    return reached, np.inf


def training_fault(run, train):
    """What chooses between starts: the mistakes on the learned rows, and then the squared error."""
    outputs, classes = run.outputs(held_out=False), train[:, -1]
    wanted = np.eye(outputs.shape[1])[classes]
    return np.count_nonzero(outputs.argmax(axis=1) != classes), np.square(outputs - wanted).sum()


def learning(table, make_run, seeds, *, starts=STARTS, most_checked=np.inf):
    """How soon one start meets the goal, and how well one start and the best start end."""
    task, found = TASKS[table], []
    for seed in seeds:
        train, test = split(table, seed)
        length = task.reference_length
        if make_run is PulseRun:
            length = defaults.default_schedule(task.spec, len(train)).presentations
        watched = make_run(task.spec, seed, train, test)
        times = until_goal(task, watched, test, min(length, most_checked))
        runs = [make_run(task.spec, seed + 1000 * start, train, test) for start in range(starts)]
        for run in runs:
            run.learn(length)
        best = min(runs, key=partial(training_fault, train=train))
        found.append((*times, accuracy(runs[0], test), accuracy(best, test)))
    reach, hold, last, best = np.transpose(found)
    return {
        "presentations_to_reach": np.median(reach),
        "presentations_to_hold": np.median(hold),
        "share_that_holds": np.isfinite(hold).mean(),
        "last_accuracy": last.mean(),
        "best_start_accuracy": best.mean(),
    }


def measure(table, name, seeds):
    task = TASKS[table]
    if words := task.references.get(name):
        make_run = partial(ReferenceRun, words)
        # The microcode has no loops, and so fits no chip at digits' size. The circuit for iris
        # stands in: its cells and clock rate are a best case for these word widths.
        rows = split("iris", 0)[0]
        make = partial(Learner, Model(hardware.IRIS.shape, words, 0), inputs_of(rows), rows[:, -1])
    else:
        lanes, store = task.pulse_designs[name]
        make_run = PulseRun

        def make():
            return hardware.trainer(task.spec, lanes, store=store and store())

    found = {"design": name} | learning(table, make_run, task.scoring)
    found |= hardware.size_and_speed(make, task.chip, seeds)
    goals = {goal: found[f"presentations_to_{goal}"] for goal in ("reach", "hold")}
    reached = {goal: int(count) for goal, count in goals.items() if count < np.inf}
    if words:
        clocks = [count * len(microcode(task.spec.shape, words)) for count in reached.values()]
    else:  # samples get shorter as the network learns
        runs = [
            (seed, count) for count in reached.values() for seed in task.scoring[: task.clocked]
        ]
        clocks = hardware.clocks_to_learn(task.spec, lanes, table, runs)
        clocks = np.reshape(clocks, (-1, task.clocked)).mean(axis=1)
    for (goal, count), total in zip(reached.items(), clocks, strict=True):
        milliseconds = total / found["mhz"] / 1e3
        found[f"clocks_per_sample_to_{goal}"] = total / count
        found[f"ms_to_{goal}"] = milliseconds
        found[f"cell_ms_to_{goal}"] = milliseconds * found["logic_cells"]
    return found


def tune(table):
    """Print the best of the reference's formats by each measure, on splits that are not scored."""
    task = TASKS[table]
    trial = partial(learning, table, seeds=task.tuning, starts=1, most_checked=256 * task.every)
    found = {words: trial(partial(ReferenceRun, words)) for words in task.grid}
    orders = {"presentations_to_reach": 1, "presentations_to_hold": 1, "last_accuracy": -1}
    for key, sign in orders.items():
        for words in sorted(found, key=lambda words: (sign * found[words][key], words))[:5]:
            print(f"{key} {found[words][key]:.4g}: {words}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("designs", nargs="*", metavar="DESIGN", help="by default, all")
    parser.add_argument("--table", choices=TASKS, default="iris")
    parser.add_argument("--seeds", type=int, default=5, help="placement seeds")
    parser.add_argument("--json", action="store_true", help="print one object a line")
    parser.add_argument("--tune", action="store_true", help="search the reference's settings")
    options = parser.parse_args()
    if options.tune:
        return tune(options.table)
    names = [*TASKS[options.table].pulse_designs, *TASKS[options.table].references]
    if unknown := set(options.designs) - set(names):
        parser.error(f"there is no design {unknown.pop()}; choose from {', '.join(names)}")
    for name in options.designs or names:
        found = measure(options.table, name, options.seeds)
        lines = (f"{key:28}{value}" for key, value in found.items())
        as_json = msgspec.json.encode(found, enc_hook=float).decode()  # "never" becomes null
        print(as_json if options.json else "\n".join(lines) + "\n", flush=True)


if __name__ == "__main__":
    main()
