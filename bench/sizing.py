"""`train --board` on twenty generated tables of mixed shapes, for each board of `fmnn show`.

python -m bench.sizing [--builds N]

Every network must pass the size estimate. For each board, the N that it fills most are built.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from fmnn_hdl import UserError
from fmnn_hdl.board.catalog import find_board
from fmnn_hdl.build import Plan, build
from fmnn_hdl.build.builder import room_on
from fmnn_hdl.build.choice import candidates, estimate
from fmnn_hdl.build.summary import BOARDS
from fmnn_hdl.data.table import Table
from fmnn_hdl.spec import shape_text
from fmnn_hdl.training.options import TrainingOptions
from fmnn_hdl.training.run import fit_network


def tables():
    """From 2 to 400 columns, 60 to 5,000 rows, and up to 26 classes; every fifth is regressed."""
    random = np.random.default_rng(0)
    for number, columns in enumerate(np.geomspace(2, 400, 20).astype(int)):
        rows, classes = random.choice([60, 600, 5000]), random.choice([2, 3, 10, 26])
        y = random.random(rows) if number % 5 == 2 else np.arange(rows) % classes
        yield Table.from_arrays(
            {f"x{n}": random.normal(size=rows) for n in range(columns)} | {"y": y}
        )


def sized(board):
    """The networks for the tables that have room on the board, with their estimates."""
    room = room_on(board)
    for table in tables():
        try:
            network, _ = fit_network(table, ["y"], TrainingOptions(room=room, presentations=8))
        except UserError as error:
            print(f"  refused before training: {error}")
            continue
        yield network, estimate(candidates(Plan(network=network), board)[0], board)


def fill(board, pair):
    return pair[1].logic_cells / board.logic_cells + pair[1].brams / board.brams


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--builds", type=int, default=1)
    builds = parser.parse_args().builds
    for board in map(find_board, BOARDS):
        print(board.name, flush=True)
        found = sorted(sized(board), key=partial(fill, board), reverse=True)
        print("  accepted:", *(shape_text(network.shape) for network, _ in found))
        for network, usage in found[:builds]:
            with tempfile.TemporaryDirectory() as folder:
                plan, report = build(Plan(network=network), board, Path(folder))
            print(
                f"  built {shape_text(network.shape)}, {plan.arrangement}: {report.logic_cells} "
                f"cells, {report.brams} RAMs (estimate: {usage.logic_cells}, {usage.brams})",
                flush=True,
            )


if __name__ == "__main__":
    main()
