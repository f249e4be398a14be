"""`fmnn watch`."""

import os
import select
import string
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from fmnn_hdl.cli import common
from fmnn_hdl.cli.common import say
from fmnn_hdl.cli.options import OPTION
from fmnn_hdl.errors import UserError

SAVE, QUIT = "s", "q"
KEYS = [key for key in "1234567890" + string.ascii_letters if key not in (SAVE, QUIT)]


def watch(
    network: common.NetworkFile,
    on: common.Port,
    count: int | None = OPTION("N", "Stop after N answers.", min=1),
    csv: bool = OPTION.flag("Print the columns of `predict --scores`."),
) -> None:
    """Show a board's answers as they come. Keys teach the latest one's class, and save.

    Example: fmnn watch net.json --on /dev/ttyUSB1
    """
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    from fmnn_hdl.board.channel import BoardChannel
    from fmnn_hdl.data.table import write_csv
    from fmnn_hdl.engines.watch import Watcher

    saved, shown, fault = common.load(network), 0, None
    # The status line stays below the answers, if they go to the terminal too.
    console, shared = Console(stderr=True), sys.stdout.isatty()
    status = Live(console=console, transient=True, auto_refresh=False, redirect_stdout=shared)
    with BoardChannel(on) as board, _keyboard() as read_key:
        watcher = Watcher(board, saved)
        labels, saves = watcher.teachable, board.design.remembers
        keys = _class_keys(labels)
        lessons = ", ".join(f"[{key}] {labels[number]}" for key, number in keys.items())
        legend = f"Teach: {lessons}. " * bool(keys) + f"[{SAVE}] save, " * saves + f"[{QUIT}] quit."
        legend = "Ctrl-C stops." if read_key is _no_key else legend
        with suppress(KeyboardInterrupt), status:
            while shown != count:
                if columns := watcher.look():
                    text = write_csv(columns, header=not shown) if csv else _line(columns)
                    print(text.removesuffix("\n"), flush=True)
                    shown += 1
                before, fault = fault, watcher.fault
                if fault and fault != before:
                    if count:
                        raise UserError(fault)
                    say(fault)
                if (line := Text(f"{watcher.health} {legend}")) != status.renderable:
                    status.update(line, refresh=True)
                if (key := read_key(watcher.pause)) == QUIT:
                    break
                if key == SAVE and saves:
                    board.save()
                    say("Saved.")
                elif key in keys:
                    taught = f"Taught as {labels[keys[key]]!r}."
                    say(taught if watcher.teach(keys[key]) else "There is no answer to teach yet.")
        say(watcher.health)


def _class_keys(classes: dict[int, str]) -> dict[str, int]:
    """Classes such as digits are their own keys."""
    own = all(label in KEYS for label in classes.values())
    return dict(zip(classes.values() if own else KEYS, classes, strict=False))


def _line(columns: dict[str, list[str]]) -> str:
    cells = (f"{name} {text:<{max(len(text), 8)}}" for name, (text,) in columns.items())
    return "  ".join([time.strftime("%H:%M:%S"), *cells]).rstrip()


def _no_key(seconds: float) -> str:
    time.sleep(seconds)
    return ""


@contextmanager
def _keyboard() -> Iterator[Callable[[float], str]]:
    """Give a function that waits so many seconds for a key."""
    if not sys.stdin.isatty() or _in_background():
        yield _no_key
    elif sys.platform == "win32":
        import msvcrt

        def read_console(seconds: float) -> str:
            key = msvcrt.getwch() if msvcrt.kbhit() else _no_key(seconds)
            return key + msvcrt.getwch() if key in ("\0", "\xe0") else key  # an arrow or the like

        yield read_console
    else:
        import termios
        import tty

        keys, before = sys.stdin.fileno(), termios.tcgetattr(sys.stdin)

        def read_key(seconds: float) -> str:
            pressed, *_ = select.select([keys], [], [], seconds)
            key = os.read(keys, 1).decode("latin-1") if pressed else ""
            if key == "\x1b":  # an arrow or the like, whose further bytes would pass for keys
                termios.tcflush(keys, termios.TCIFLUSH)
            return key

        try:
            tty.setcbreak(keys)
            yield read_key
        finally:
            termios.tcsetattr(keys, termios.TCSAFLUSH, before)


def _in_background() -> bool:
    """Such a job would be stopped if it touched the keyboard."""
    with suppress(OSError, AttributeError):  # not its controlling terminal, or Windows
        return os.tcgetpgrp(sys.stdin.fileno()) != os.getpgrp()
    return False
