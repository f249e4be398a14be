"""The commands that list, program, emulate, read and check boards."""

from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fmnn_hdl.cli import common
from fmnn_hdl.cli.common import protect, say
from fmnn_hdl.cli.options import OPTION, Panel, require_partner
from fmnn_hdl.errors import UserError

if TYPE_CHECKING:
    from fmnn_hdl.board.doctor import Check

STATE, SENSOR = Panel("Saved states"), Panel("The sensor")

BuildFolder = Annotated[Path, typer.Argument(metavar="DIR", help="What `fmnn build` made.")]


def boards(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[BOARD]...", help="Names, or FILE.py:CLASS. [default: all]"),
    ] = None,
) -> None:
    """List the boards with what each can do. For those that you name, say how to set them up.

    Example: fmnn boards upduino_v3
    """
    from fmnn_hdl.board.catalog import board_names, find_board
    from fmnn_hdl.toolchain.tools import EXTRAS, PACKAGES

    found = [find_board(name) for name in names or board_names()]
    rows = [("Board", "Chip", "Cells", "RAMs", "SPRAM", "Baud", "Remembers", "Pins", "Extra")]
    for board in found:
        can_be_told = board.has_flash and not board.flash_base
        row = (
            board.name,
            board.chip.title,
            f"{board.logic_cells:,}",
            str(board.brams),
            "yes" if board.chip.capacity.sprams else "no",
            f"{board.baud:,}" if board.uart else "--rx, --tx",
            "--free-flash" if can_be_told else "yes" if board.flash_base else "no",
            str(len(board.free_pins)),
            EXTRAS.get(PACKAGES[board.chip.tools[0]], ""),
        )
        rows.append(row)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    say(
        "Cells are logic cells, RAMs are block RAMs, and pins are those free for sensors and "
        'signals. An extra is installed with `pip install "fmnn-hdl[EXTRA]"`.',
        *(f"{board.name}: {board.record.setup}" for board in found if names and board.record.setup),
    )


def flash(
    folder: BuildFolder,
    programmer: str | None = OPTION("NAME", "Such as openFPGALoader. [default: the board's own]"),
    forget: bool = STATE.flag("Start afresh, and not from a saved state."),
    state: Path | None = STATE("FILE", "Put back a state that `flash` copied."),
) -> None:
    """Program the board with a bitstream.

    Example: fmnn flash board
    """
    from fmnn_hdl.build.flash import flash

    flash(folder, programmer, forget=forget, state=state)
    say("The board is programmed.")


def emulate(
    folder: BuildFolder,
    samples: Path | None = SENSOR("DATA", "What it senses, over and over."),
    teach: str | None = SENSOR("COL", "Their column that works the teaching inputs."),
) -> None:
    """Run a build as a virtual board: print its port, and serve until interrupted.

    Example: fmnn emulate board --samples moves.csv
    """
    from fmnn_hdl.build import virtual_board
    from fmnn_hdl.data.table import read_table

    require_partner("--samples", samples, teach=teach)
    table = read_table(samples) if samples else None
    with virtual_board(folder, samples=table, teach=teach) as board, suppress(KeyboardInterrupt):
        print(board.port, flush=True)
        say("The virtual board is running. Press Ctrl-C to switch it off.")
        board.wait()


def record(
    on: common.Port,
    output: common.Output,
    rows: int | None = OPTION("N", "Stop after this many. [default: at Ctrl-C]", min=1),
    network: Path | None = OPTION("NET.json", "The board's network, for its names and labels."),
    labels: str | None = OPTION("NAME,NAME", "For a sensor: its classes, from 0."),
) -> None:
    """Save what the board's sensor or pins show, with their labels, as a table to train on.

    Example: fmnn record --on /dev/ttyUSB1 --labels wave,circle -o moves.csv
    """
    from fmnn_hdl.board.channel import BoardChannel
    from fmnn_hdl.board.recorder import Recorder
    from fmnn_hdl.board.sensor_recorder import SensorRecorder
    from fmnn_hdl.engines.serial import require_network

    if output.is_file():
        raise UserError(f"{output} exists, and would be lost. Name another file, or delete it.")
    protect([output], [network])
    saved = common.load(network) if network else None
    with BoardChannel(on) as board:
        if saved:
            require_network(board, saved)
        encoding, sensor = saved.encoding if saved else None, board.design.sensor
        require_partner("a sensor on the board", sensor, labels=labels)
        names = [name.strip() for name in labels.split(",")] if labels else []
        if not all(names) or len(set(names)) < len(names):
            raise UserError(f"--labels needs a different name for each class, not {labels!r}.")
        recorder = SensorRecorder(board, encoding, names) if sensor else Recorder(board, encoding)
        say(recorder.layout, f"Recording {', '.join(recorder.names)}. Press Ctrl-C to stop.")
        try:
            with suppress(KeyboardInterrupt):
                recorder.save(output, rows)
        finally:
            if recorder.saved_rows:
                say(f"Wrote {output}: {recorder.saved_rows:,} rows.")
            if isinstance(recorder, SensorRecorder) and recorder.saved_rows:
                say(recorder.losses)
    if not recorder.saved_rows:
        raise UserError(f"No row was recorded, so {output} was not written.")


def pull(
    network: common.NetworkFile,
    on: common.Port,
    output: common.Output,
    keep_examples: bool = common.KEEP_EXAMPLES,
) -> None:
    """Save the network with the weights that the board has learned.

    Example: fmnn pull net.json --on /dev/ttyUSB1 -o learned.json
    """
    from fmnn_hdl.engines.serial import pull

    protect([output], [network])
    before = common.load(network).require_learner("There is nothing to pull.")
    learned = pull(before, on)
    (learned if keep_examples else learned.without_rows(before)).save(output)
    say(f"Wrote {output}: the board's weights, with the columns and scaling of {network}.")


def save(on: common.Port) -> None:
    """Have the board save what it has learned to its own flash, and start from that.

    Example: fmnn save --on /dev/ttyUSB1
    """
    from fmnn_hdl.board.channel import BoardChannel

    with BoardChannel(on) as board:
        board.save()
    say("The board has saved its state, and will start from it at power-on.")


def doctor(on: str | None = OPTION("PORT", "Check this board's sensor and flash instead.")) -> None:
    """Check the tools, compiler, programmers, ports and permissions.

    Example: fmnn doctor
    """
    from fmnn_hdl.board.channel import BoardChannel
    from fmnn_hdl.board.doctor import board_checks, checks

    if on is None:
        return _print_findings(checks())
    with BoardChannel(on) as board:
        _print_findings(board_checks(board))


def check(network: common.NetworkFile, on: common.Port) -> None:
    """Test a board against the model, bit for bit. What it has learned stays as it was.

    Example: fmnn check net.json --on /dev/ttyUSB1
    """
    from fmnn_hdl.engines.check import check

    with closing(check(common.load(network), on)) as findings:
        _print_findings(findings)
    print("The board gives the model's bits.")


def _print_findings(findings: Iterable["Check"]) -> None:
    failed = False
    for each in findings:
        mark = "ok" if not each.fix else "FAILED" if each.required else "warning"
        print(f"{mark:8}{each.name}: {each.detail}", flush=True)
        if each.fix:
            print(f"{'':8}{each.fix}")
            failed |= each.required
    if failed:
        raise typer.Exit(1)
