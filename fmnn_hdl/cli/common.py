"""Options, input and output that several commands share."""

import json
import os
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fmnn_hdl.cli.options import OPTION, Panel, given, require_partner
from fmnn_hdl.errors import UserError
from fmnn_hdl.spec import MAX_NEURONS, Task, check_range

if TYPE_CHECKING:
    from fmnn_hdl.data.table import Table
    from fmnn_hdl.networks.network import SavedNetwork

FILES, COLUMNS, STREAMS = Panel("Reading files"), Panel("Columns"), Panel("Streams")
NETWORK, RESULTS = Panel("The network"), Panel("Score and results")

NetworkFile = Annotated[Path, typer.Argument(metavar="NET.json", help="A saved network.")]
Output = Annotated[Path, typer.Option("--output", "-o", help="Where to write the result.")]
Port = Annotated[str, typer.Option(metavar="PORT", help="The board's serial port.")]
ON = OPTION("model|sim|PORT", "Where the network runs.", "model")
SEED = OPTION("N", "The same seed gives the same bits.", 0, min=0, max=2**32 - 1)
JSON = OPTION.flag("Print the figures as one JSON object.")
WINDOW = NETWORK("S", "Every layer's smoothing window.")
OFFSET = NETWORK("N", "The hidden derivative's offset is 2**-N. [default: by the preset]")
KEEP_EXAMPLES = NETWORK.flag("Save real rows as examples, not averages.")


@dataclass(kw_only=True)
class Files:
    """The files that a command reads, and how."""

    data: Annotated[
        list[Path],
        typer.Argument(metavar="DATA...", help="Files or folders: CSV, WAV, JSON or Parquet."),
    ]
    no_header: bool = FILES.flag("Name the columns c1, c2, ...")
    encoding: str = FILES("NAME", "The files' text encoding, such as cp1252.", "UTF-8")
    sample_rate: float | None = FILES("HZ", "The rate of files that do not say it.")

    def __post_init__(self) -> None:
        self.data = files_in(*self.data)

    def table(self, network: "SavedNetwork | None", paths: Sequence[Path] = ()) -> "Table":
        """Read DATA, or other files in the same way."""
        from fmnn_hdl.data.table import read_table

        blank = network and network.learner and not network.learner.trained
        rated = not network or blank or getattr(network.encoding, "sample_rate", None)
        rate = self.sample_rate
        require_partner("a network that was trained at a known rate", rated, sample_rate=rate)
        header = not self.no_header and (network is None or network.encoding.has_header)
        paths = paths or self.data
        return read_table(*paths, header=header, encoding=self.encoding, sample_rate=rate)


@dataclass(kw_only=True)
class DataOptions(Files):
    """What `train` and `freeze` share. Those that `ColumnChoices` has too are its `choices`."""

    target: list[str] = COLUMNS("COL", "A column to predict. [default: classes from the paths]")
    task: Task | None = COLUMNS(None, "[default: by the target]")
    ignore: list[str] = COLUMNS("COL", "A column to leave out.")
    keep: list[str] = COLUMNS("COL", "Use a column that would be left out.")
    categorical: list[str] = COLUMNS("COL", "Read numbers as categories.")
    group: str | None = COLUMNS("COL", "Each row's recording or person: held out whole.")
    frame: int | None = STREAMS("N", "Read rows as samples in time, and learn N at a time.")
    hop: int | None = STREAMS("N", "Samples from frame to frame. [default: the frame]")
    row_frames: int | None = STREAMS(
        "CHANNELS", "Each row is a frame of so many channels, in turn."
    )
    sensor: str | None = STREAMS("mpu6050|i2s", "Convert samples to what this sensor delivers.")
    events: bool = STREAMS.flag("Each recording holds one event, such as a word.")
    test: list[Path] = RESULTS("DATA...", "Score on these, not on held-out rows.")
    false_alarms: float = NETWORK("SHARE", "The share of ordinary rows to call unknown.", 0.01)
    keep_examples: bool = KEEP_EXAMPLES

    def __post_init__(self) -> None:
        self.data, self.test = files_in(*self.data), files_in(*self.test or ())

    @property
    def choices(self) -> dict[str, Any]:
        from fmnn_hdl.data.encoding.choices import ColumnChoices

        names = {each.name for each in fields(ColumnChoices)}
        return {name: value for name, value in given(self).items() if name in names}

    def read(
        self, network: "SavedNetwork | None" = None, *, one_class: bool = False
    ) -> tuple["Table", Sequence[str], "Table | None"]:
        """Return the table to learn, its targets unless they are `network`'s, and the test table.

        With `one_class`, a lone file whose last column is no text may be a class too.
        """
        from fmnn_hdl.data.reading.paths import CLASS, with_path_classes

        learned, tests = self._kept_apart()
        table, targets = self.table(network, learned), self.target or []
        last, one_class = table.names[-1], one_class or bool(self.frame or self.row_frames)
        by_paths = self.data[1:] or table.rates or (one_class and not len(table.parse(last)[1]))
        if not (targets or network):
            if table.has(CLASS) or not by_paths:
                raise UserError(f"Name the column to predict, such as --target {last!r}.")
            targets = [CLASS]
        elif not (network or by_paths):
            table.find(targets[0])  # a lone table's `class` is a column that must be there
        names = targets or (network.encoding.target_names if network else ())
        known = network.encoding.labels if network else ()
        table = with_path_classes(table, names[0], known)
        if not tests:
            return table, targets, None
        test = table if tests is learned else self.table(network, tests)
        if table.path_column:
            test = with_path_classes(test, names[0], known or table.words(names[0]).texts)
        return table, targets, test

    def _kept_apart(self) -> tuple[list[Path], list[Path]]:
        """The files to learn and those to score. They share none, unless they are all the same."""
        data, tests = ({path.resolve(): path for path in each} for each in (self.data, self.test))
        if data.keys() == tests.keys():
            return self.data, self.data
        if data.keys() < tests.keys():
            say(f"Not scored: {len(data):,} of the files that --test names, which are learned.")
            return self.data, [path for real, path in tests.items() if real not in data]
        if both := len(data.keys() & tests.keys()):
            say(f"Not learned: {both:,} of the files, which --test names too.")
        return [path for real, path in data.items() if real not in tests], self.test


def files_in(*paths: Path | None) -> list[Path]:
    from fmnn_hdl.data.reading.paths import data_files

    return data_files(filter(None, paths))


def load(path: Path) -> "SavedNetwork":
    from fmnn_hdl.formats.file import load_network

    return load_network(path)


def sizes(text: str, option: str) -> tuple[int, ...]:
    """The layer sizes in text such as 8,4."""
    try:
        found = tuple(int(size) for size in text.split(","))
    except ValueError:
        problem = f"{option} takes whole numbers with commas between, not {text!r}."
        raise UserError(problem) from None
    for size in found[option == "--shape" :]:
        check_range(f"{option}: the number of neurons in a layer", size, 1, MAX_NEURONS)
    return found


def protect(outputs: Sequence[Path | None], inputs: Sequence[Path | None]) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input.

    An existing table is kept too.
    """
    taken = [path for path in inputs if path]
    for output in filter(None, outputs):
        if output.exists() and not output.is_file():
            raise UserError(f"{output} is a folder or a device. Name a file to write.")
        folder = next(parent for parent in output.resolve().parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise UserError(f"{output} cannot be written: {folder} is not a writable folder.")
        for path in taken:
            linked = output.exists() and path.exists() and output.samefile(path)
            if linked or output.resolve() == path.resolve():
                raise UserError(f"{output} would overwrite {path}. Name another file to write.")
        if output.exists() and output.suffix.lower() in (".csv", ".tsv", ".wav", ".parquet"):
            raise UserError(f"{output} is a table, and would be lost. Name another file to write.")
        taken.append(output)


def say(*lines: object) -> None:
    """Messages go to stderr, which leaves stdout to results."""
    for line in lines:
        print(line, file=sys.stderr)


def describe_task(network: "SavedNetwork", test: "Table | None") -> None:
    """Say how the tables were read, and whether it is classified or regressed."""
    from fmnn_hdl.data.encoding import StreamEncoding
    from fmnn_hdl.data.reading.cells import listed

    encoding = network.encoding
    names, labels = ", ".join(encoding.target_names), encoding.labels
    say(*dict.fromkeys([*encoding.notes, *([] if test is None else encoding.cautions(test))]))
    classes = f"Task: classify {names} into {len(labels)} classes: {listed(labels, 20)}."
    if network.normal is not None:
        classes = f"Task: find anomalies, which are unlike {labels[network.normal]!r}."
    say(classes if encoding.classifies else f"Task: regress {names}.")
    if isinstance(encoding, StreamEncoding):
        frames, channels = encoding.frames, ", ".join(each.column for each in encoding.features)
        parts = f" in {frames.parts} parts" * (frames.parts > 1)
        rate = f"{encoding.sample_rate:,g} Hz" if encoding.sample_rate else "an unknown rate"
        when = "from each onset" if frames.onset else f"every {frames.hop:,}"
        say(
            f"Frames: {frames.frame:,} samples at {rate}{parts}, {when}. "
            f"{encoding.n_inputs} features of {channels}; the chip takes "
            f"{frames.clocks_per_row:,} clocks a sample."
        )


def print_json(figures: dict[str, Any]) -> None:
    print(json.dumps(figures))


def working(message: str) -> AbstractContextManager[object]:
    """Show a spinner on a terminal."""
    from rich.console import Console

    return Console(stderr=True).status(message)


def print_csv(columns: dict[str, list[str]]) -> None:
    from fmnn_hdl.data.table import write_csv

    sys.stdout.buffer.write(write_csv(columns).encode())
    sys.stdout.buffer.flush()
