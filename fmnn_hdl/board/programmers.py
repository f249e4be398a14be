"""The programs that write a board's flash, their USB adapters, and why either may fail."""

import os
import re
import subprocess
import sys
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware.flash.layout import REGION_BYTES
from fmnn_hdl.targets.board import Board

SYSTEM_ROOT = Path("/")
RULES_FILE = "/etc/udev/rules.d/60-fmnn.rules"
FTDI_VENDOR = "0403"
WINDOWS_DRIVER = (
    "On Windows, use Zadig to give the board's Interface 0 the WinUSB driver. Leave Interface 1, "
    "which is the serial port."
)


class Programmer(NamedTuple):
    """The arguments for each action, before the file's name. Not all can `read` and `write`."""

    install: str
    load: str
    load_directly: str = ""
    read: str = ""
    write: str = ""


PROGRAMMERS = {
    "iceprog": Programmer(
        "Install IceStorm (`sudo apt install fpga-icestorm`) or the OSS CAD Suite.",
        load="",
        load_directly="-S",
        read="-R {size} -o {address}",
        write="-o {address}",
    ),
    "icesprog": Programmer(
        "Build it from tools/src of github.com/wuxx/icesugar, or install the OSS CAD Suite. "
        "Or copy the bitstream to the board's iCELink drive.",
        load="",
        read="-r -l {size} -o {address}",
        write="-w -o {address}",
    ),
    "openFPGALoader": Programmer(
        "Run `sudo apt install openfpgaloader` or `brew install openfpgaloader`. Gowin boards need "
        "version 0.12 or later, which the OSS CAD Suite has.",
        load="--write-flash --verify",
        load_directly="--write-sram",
        read="--dump-flash --file-size {size} --offset {address} {external}",
        write="--write-flash --verify --offset {address} {external}",
    ),
    "dfu-util": Programmer(
        "Run `sudo apt install dfu-util` or `brew install dfu-util`.", load="--download"
    ),
}

# iceprog and openFPGALoader exit with 0 when the FPGA does not start, and the latter even when a
# write fails. An FPGA with a blank flash cannot start, so that is no failure of a read.
NOT_STARTED = re.compile(r"cdone: low\s+Bye|(Wait for CDONE|Reset|Refresh:) FAIL")
_FAILED = re.compile(r"\bFAIL\b|\bFail\b|Verification failed")
# The last byte of a flash chip's JEDEC identity, where that is the logarithm of its size.
_CAPACITY = re.compile(r"(?:flash ID: \S+ \S+ 0x|memory capacity +: )(1[0-9])\b")
_MEGABITS = re.compile(r"Detected: .* size: (\d+)Mb")


def run(board: Board, name: str, action: str, file: Path, address: int = 0) -> str:
    """Have a programmer take one of its actions. What it says is shown, and returned."""
    program = os.environ.get("ICEPROG", name) if name == "iceprog" else name  # as Amaranth does
    external = "--external-flash" * board.record.external_flash
    options = action.format(address=address, size=REGION_BYTES, external=external).split()
    command, said = [program, *board.record.programmers[name], *options, str(file.resolve())], ""
    try:
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    except FileNotFoundError:
        advice = PROGRAMMERS[name].install
        raise UserError(f"The programmer {name} is not installed. {advice}") from None
    with process:
        assert process.stdout
        while chunk := os.read(process.stdout.fileno(), 4096).decode(errors="replace"):
            print(chunk, end="", file=sys.stderr, flush=True)
            said += chunk
    if process.returncode or _FAILED.search(NOT_STARTED.sub("", said)):
        raise UserError(diagnosis(name, board))
    return said


def flash_bytes(said: str) -> int | None:
    """The size of the flash chip, if a programmer named it."""
    capacity, megabits = _CAPACITY.search(said), _MEGABITS.search(said)
    return 1 << int(capacity[1], 16) if capacity else int(megabits[1]) << 17 if megabits else None


class Adapter(NamedTuple):
    """A USB device, by `vendor:product`, with the files that a programmer opens it through."""

    usb_id: str
    nodes: list[Path]

    @property
    def permitted(self) -> bool:
        return all(os.access(node, os.R_OK | os.W_OK) for node in self.nodes)

    @property
    def permission_fix(self) -> str:
        vendor, product = self.usb_id.split(":")
        device = f'ATTRS{{idVendor}}=="{vendor}", ATTRS{{idProduct}}=="{product}"'
        # Two rules, since udev drops a whole line whose group is missing.
        rules = f"""'{device}, TAG+="uaccess"' '{device}, GROUP="plugdev", MODE="0660"'"""
        return (
            f"Run `printf '%s\\n' {rules} | sudo tee -a {RULES_FILE}` and "
            "`sudo udevadm control --reload`, then plug the board in again. Over SSH, also join "
            "the group plugdev."
        )


def find_adapters(usb_ids: Collection[str]) -> list[Adapter] | None:
    """The adapters plugged in, or None on a system that does not list its USB devices.

    Linux is asked, since a programmer says the same of a missing board and of a forbidden one.
    """
    if not (SYSTEM_ROOT / "sys").is_dir():
        return None
    adapters = []
    for vendor_file in sorted(SYSTEM_ROOT.glob("sys/bus/usb/devices/*/idVendor")):
        device = vendor_file.parent
        vendor, product, bus, number = (
            (device / name).read_text().strip()
            for name in ("idVendor", "idProduct", "busnum", "devnum")
        )
        if (usb_id := f"{vendor}:{product}") in usb_ids:
            raw_hid = [f"dev/{node.name}" for node in device.glob("*/*/hidraw/hidraw*")]
            nodes = raw_hid or [f"dev/bus/usb/{int(bus):03}/{int(number):03}"]
            adapters.append(Adapter(usb_id, [SYSTEM_ROOT / node for node in nodes]))
    return adapters


def diagnosis(program: str, board: Board) -> str:
    """Why a programmer may have failed."""
    usb_ids = board.record.usb_ids
    adapters = find_adapters(usb_ids) if usb_ids else None
    if adapters is None:
        is_ftdi = any(x.startswith(FTDI_VENDOR) for x in usb_ids)
        driver = f" {WINDOWS_DRIVER}" if is_ftdi and sys.platform == "win32" else ""
        return (
            f"{program} could not program {board.name}; its own message is above. Check that the "
            f"board is plugged in with a data cable, and that you may open its USB device.{driver}"
        )
    if not adapters:
        return (
            f"No {board.name} is plugged in: there is no USB device {' or '.join(usb_ids)}. "
            "Use a cable that carries data. In a virtual machine or WSL, pass the device through."
        )
    for adapter in adapters:
        if not adapter.permitted:
            return f"You have no permission to open {adapter.nodes[0]}. {adapter.permission_fix}"
    return (
        f"The board is plugged in, but {program} failed; its own message is above. Close any "
        "program that holds the board's serial port, unplug other boards, check the board's "
        f"jumpers, and try again. {board.record.setup}"
    ).strip()
