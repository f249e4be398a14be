"""The `fmnn` command. It parses, calls and prints.

Each command imports what it needs when it runs, so that `fmnn --help` starts at once.
"""

import atexit
import gc
import logging
import signal
import sys
import warnings

import typer

from fmnn_hdl.cli import boards, freeze, hardware, networks, train, watch
from fmnn_hdl.cli.options import Command, with_groups
from fmnn_hdl.errors import UserError

app = typer.Typer(
    help="Neural networks that learn on a small FPGA: a CSV file in, a working board out.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for function in (
    networks.new,
    train.train,
    freeze.freeze,
    networks.predict,
    networks.adapt,
    networks.show,
    hardware.verilog,
    hardware.sim,
    boards.boards,
    hardware.build,
    hardware.tapeout,
    boards.flash,
    boards.emulate,
    boards.check,
    watch.watch,
    boards.record,
    boards.pull,
    boards.save,
    boards.doctor,
):
    app.command(cls=Command)(with_groups(function))


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("fmnn-hdl"))
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_version, help="Show the version."),
) -> None: ...


class _Messages(logging.Handler):
    """Looks stderr up each time, since a progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    # Searching the libraries' objects for garbage, as they load and at exit, is a third of a run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    logger = logging.getLogger("fmnn_hdl")
    logger.handlers, logger.propagate = [_Messages()], False
    logger.setLevel(logging.INFO)
    # A refusal can leave half-made gateware behind, which is no news to the user.
    warnings.filterwarnings("ignore", message=".* created but never used")
    # Being told to end is like Ctrl-C: a recording is saved, and scratch files are removed.
    for name in {"SIGTERM", "SIGHUP"} & set(dir(signal)):
        if signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    try:
        app(arguments, prog_name="fmnn")
    except UserError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"Error: {place}{error.strerror or error}")
