"""A virtual board: the real gateware, compiled to a program, behind a pseudo-terminal."""

import logging
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from importlib.resources import files
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

import numpy as np

from fmnn_hdl.board.translation import to_cpp
from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware.flash.layout import BASE, REGION_BYTES
from fmnn_hdl.toolchain.cache import remembered, results_folder
from fmnn_hdl.toolchain.tools import Run, ToolError, scratch_folder, tool_versions

logger = logging.getLogger(__name__)

FLAGS = ("-std=c++17", "-O1", "-fwrapv", "-w")  # -O2 takes longer, and gains nothing
SOURCES = ("emulator.cpp", "devices.h", "design.h", "translation.py")
USUAL_HZ = 2_000_000


def find_compiler() -> list[str]:
    """The command that compiles C++: `$CXX`, or else `c++`."""
    command = shlex.split(os.environ.get("CXX", "")) or ["c++"]
    if shutil.which(command[0]) is None:
        raise UserError(
            f"The virtual board needs a C++ compiler, and {command[0]} was not found: install one "
            "(`sudo apt install g++`, or `xcode-select --install` on macOS), or name it in CXX."
        )
    return command


def compile_board(rtlil: str) -> bytes:
    """The program that runs this design."""
    sources = {name: (files(__package__) / name).read_text(encoding="utf-8") for name in SOURCES}

    def run() -> Run:
        compiler = find_compiler()
        logger.info("Compiling the virtual board.")
        with scratch_folder(sources | {"design.cc": to_cpp(rtlil)}) as folder:
            command = [*compiler, *FLAGS, str(folder / "emulator.cpp"), "-o", str(folder / "board")]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
            if done.returncode:
                raise ToolError(compiler[0], done.stderr)
            return Run("", {"board": (folder / "board").read_bytes()})

    key = rtlil, sources, FLAGS, tool_versions(), platform.system(), platform.machine()
    return remembered(key, run).files["board"]


class DeviceFaults(NamedTuple):
    """What can be wrong with the chips around a virtual board's FPGA."""

    flash_is_missing: bool = False
    flash_is_protected: bool = False
    sensor_ignores_writes: bool = False
    sensor_identity: int = 0x68


class VirtualBoard:
    """A context manager that powers a design on.

    The design runs in real time, or as fast as one processor allows while a host waits for it.

    Parameters
    ----------
    rtlil : str
        A module `top` with ports `clk`, `rst`, `rx` and `tx`, clocked on the rising edge of
        `clk` alone. Other inputs are held at zero.
    divisor : int
        The clocks per bit of the design's UART. The baud rate that a host sets has no effect.
    pins : sequence of (clocks, value)
        A waveform that repeats on the input port `pins`, if the design has one.
    flash : context manager of a file, optional
        The flash chip's state region. By default it starts erased, and is lost at power-off.
    flash_base : int
        That region's address.
    scene : array [samples, channels + 1], optional
        What the sensor senses, each row ending with the value of the port `buttons` or `pins`.
        With none, no sensor is plugged in.
    repeats : bool
        Whether the scene starts again. Otherwise the sensor stalls at its end.
    clock_hz : int
        The rate that the design was made for, by which it and its sensor keep time.
    faults : DeviceFaults, optional

    Attributes
    ----------
    port : str
        The device for pyserial to open, inside the `with` block.
    """

    port: str

    def __init__(
        self,
        rtlil: str,
        divisor: int,
        *,
        pins: Sequence[tuple[int, int]] = (),
        flash: AbstractContextManager[BinaryIO] | None = None,
        flash_base: int = BASE,
        scene: np.ndarray | None = None,
        repeats: bool = True,
        clock_hz: int = USUAL_HZ,
        faults: DeviceFaults | None = None,
    ) -> None:
        if not all(0 < clocks < 1 << 64 and 0 <= value < 1 << 64 for clocks, value in pins):
            raise ValueError("Each step of `pins` needs 1 or more clocks and a 64-bit value")
        scene = np.empty((0, 2), int) if scene is None else scene
        self._rtlil, self._flash = rtlil, flash
        self._settings = [  # as emulator.cpp reads them
            *(divisor, clock_hz, flash_base, REGION_BYTES, *(faults or DeviceFaults())),
            *(2 * len(pins), *(number for step in pins for number in step)),
            *(repeats, scene.shape[1] - 1, scene.size, *scene.ravel().tolist()),
        ]

    def __enter__(self) -> Self:
        if os.name != "posix":
            raise UserError("The virtual board needs a pseudo-terminal: on Windows, use WSL.")
        import tty  # absent on Windows

        code = compile_board(self._rtlil)
        # The system's temporary folder may forbid programs. One that has started needs no file.
        scratch = tempfile.TemporaryDirectory(prefix=".", dir=results_folder())
        with ExitStack() as stack, scratch as folder:
            (program := Path(folder, "board")).touch(0o700)
            program.write_bytes(code)
            flash = stack.enter_context(self._flash or tempfile.TemporaryFile())
            flash.write(b"\xff" * (REGION_BYTES - flash.seek(0, os.SEEK_END)))
            flash.flush()
            # Holding the hosts' side open keeps the terminal alive from one host to the next.
            board_side, host_side = os.openpty()
            stack.callback(os.close, host_side)
            tty.setraw(host_side)
            os.set_blocking(board_side, False)
            self.port, shared = os.ttyname(host_side), (board_side, flash.fileno())
            with open(board_side, "rb"):
                # In a group of its own it gets no Ctrl-C, which is for the parent.
                self._process = subprocess.Popen(
                    program, stdin=subprocess.PIPE, pass_fds=shared, text=True, process_group=0
                )
            stack.enter_context(self._process)
            stack.callback(self._process.kill)
            numbers = " ".join(str(int(number)) for number in (*shared, *self._settings))
            print(numbers, file=self._process.stdin, flush=True)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def wait(self) -> None:
        """Serve until `KeyboardInterrupt`, which is passed on."""
        status = self._process.wait()
        raise UserError(f"The virtual board on {self.port} was stopped (status {status}).")
