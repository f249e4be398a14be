"""Checks of everything that building, flashing and talking to a board rely on."""

import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from serial.tools.list_ports import comports

from fmnn_hdl.board import sensor_recorder
from fmnn_hdl.board.catalog import FAMILIES, RECORDS
from fmnn_hdl.board.channel import BoardChannel
from fmnn_hdl.board.emulator import find_compiler
from fmnn_hdl.board.programmers import PROGRAMMERS, find_adapters
from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware.flash.core import ABSENT, FAILED, FLASH_STATUS, KEPT, VERIFY
from fmnn_hdl.gateware.sensors.layout import SensorLayout
from fmnn_hdl.gateware.sensors.reader import Health
from fmnn_hdl.toolchain.tools import EXTRAS, PACKAGES, ToolError, run_on

PLUG_IN = "Plug the board in, with a cable that carries data."


class Check(NamedTuple):
    """One finding. Only a fault has a `fix`, and it fails the command if it is `required`."""

    name: str
    detail: str
    fix: str = ""
    required: bool = True


def checks() -> list[Check]:
    """Run the tools, and look for a compiler, programmers and boards. No board is opened."""
    tools = map(_tool, ("yosys", *(family.tools[0] for family in FAMILIES)))
    return [*tools, *(Check(*each, required=False) for each in _equipment())]


def _tool(name: str) -> Check:
    try:
        return Check(name, run_on(name, ["-V"], {}).log.partition(" (git")[0].strip())
    except (ToolError, OSError, ImportError) as error:
        fix = (
            f"Run `pip install --force-reinstall {PACKAGES[name]}`, and check that your cache "
            "folder is writable."
        )
        return Check(name, str(error).splitlines()[-1], fix)
    except UserError as error:
        return Check(name, "not installed", str(error), required=PACKAGES[name] not in EXTRAS)


def _equipment() -> Iterator[tuple[str, str, str]]:
    """The name, detail and fix of each thing that only some commands need."""
    try:
        yield "C++ compiler", " ".join(find_compiler()), ""
    except UserError as error:
        yield "C++ compiler", "not found", str(error)
    for name, programmer in PROGRAMMERS.items():
        path = shutil.which(name)
        yield name, path or "not found", "" if path else programmer.install
    adapters = find_adapters({usb_id for record in RECORDS for usb_id in record.usb_ids})
    if adapters == []:
        yield "USB programmer", "none of a known board", PLUG_IN
    for adapter in adapters or ():
        yield _access(f"USB {adapter.usb_id}", "" if adapter.permitted else adapter.permission_fix)
    if not (ports := sorted(port.device for port in comports() if port.vid is not None)):
        fix = f"{PLUG_IN} If its port vanished while flashing, plug it in again."
        yield "serial port", "no USB serial port", fix
    for port in ports:
        # Windows ports are not files, and have no permissions.
        group = os.name != "nt" and not os.access(port, os.R_OK | os.W_OK) and Path(port).group()
        fix = f"Run `sudo usermod -aG {group} $USER`, then log in again." if group else ""
        yield _access(f"serial port {port}", fix)


def _access(name: str, fix: str) -> tuple[str, str, str]:
    return name, "no permission to open it" if fix else "you may open it", fix


def board_checks(board: BoardChannel) -> Iterator[Check]:
    """Ask a board about its design, its sensor and its flash. It goes on with its work."""
    design = board.design
    stages = f"; stages: {', '.join(design.stages)}" * bool(design.stages)
    yield Check("design", f"{design}; {design.clock_hz / 1e6:g} MHz{stages}")
    if design.sensor:
        yield _sensor(board, design.sensor)
    if design.remembers:
        yield _flash(board)


def _sensor(board: BoardChannel, layout: SensorLayout) -> Check:
    deadline = time.monotonic() + sensor_recorder.PATIENCE_SECONDS
    while (report := sensor_recorder.report(board)).health != Health.WORKING:
        if time.monotonic() > deadline:
            state, cause = sensor_recorder.sensor_fault(layout, report)
            return Check("sensor", f"the {state}", cause)
        time.sleep(0.02)
    chip = f" (an {name})" if (name := layout.sensor.chips.get(report.chip)) else ""
    detail = f"the {layout.name} works{chip}, and {report.dropped:,} samples were dropped"
    return Check("sensor", detail)


def _flash(board: BoardChannel) -> Check:
    before, now = board.exchange([FLASH_STATUS, VERIFY, FLASH_STATUS], [1, 0, 1])
    keep = "Meanwhile `fmnn pull` keeps what the board has learned."
    if now & ABSENT:
        cause = "Likely a jumper is open, a programmer holds its pins, or --board was another."
        return Check("flash", "the chip does not answer", f"{cause} {keep}")
    if now & FAILED:
        cause = "Likely the chip is write-protected, or worn out."
        return Check("flash", "the last save did not read back", f"{cause} {keep}")
    if before & ~now & KEPT:
        cause = "Likely the chip is worn out, or its wires are unreliable. Try `fmnn save`."
        return Check("flash", "its saved state no longer reads back", cause)
    return Check("flash", f"it holds {'a' if now & KEPT else 'no'} saved state")
