"""Flashing and the doctor, against fake programmers and a fake USB tree."""

import os
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest

from fmnn_hdl.board import doctor, programmers
from fmnn_hdl.board.manifest import Manifest, save_build
from fmnn_hdl.board.programmers import PROGRAMMERS, Adapter
from fmnn_hdl.build.flash import flash
from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware.flash.layout import State, saved_states
from fmnn_hdl.toolchain.tools import ToolError

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the fakes are shell scripts")

NO_FTDI = "Can't find iCE FTDI USB device (vendor_id 0x0403, device_id 0x6010 or 0x6014)."
CANNOT_OPEN = [
    ("icebreaker", None, "iceprog", NO_FTDI, 2, "0403:6010"),
    ("icesugar", None, "icesprog", "iCELink open fail!", 255, "1d50:602b"),
    ("icestick", "openFPGALoader", "openFPGALoader", "unable to open ftdi device", 1, "0403:6010"),
]


class Machine:
    """A PATH that holds only fake programs, and a system root that holds only fake devices."""

    def __init__(self, root, monkeypatch):
        self.root, self.monkeypatch = root, monkeypatch
        (root / "bin").mkdir()
        (root / "sys").mkdir()
        monkeypatch.setenv("PATH", str(root / "bin"))
        for override in ("ICEPROG", "CXX"):
            monkeypatch.delenv(override, raising=False)
        monkeypatch.setattr(programmers, "SYSTEM_ROOT", root)

    def install(self, name, says="", status=0):
        script = self.root / "bin" / name
        script.write_text(
            f'#!/bin/sh\nprintf "%s\\n" "$@" > "{self.root}/arguments"\n'
            f'for last; do :; done; /bin/cp "$last" "{self.root}/loaded"\n'
            f'echo "{says}" >&2\nexit {status}\n'
        )
        script.chmod(0o755)

    def plug_in(self, usb_id, *, permitted):
        device = self.root / "sys/bus/usb/devices/1-2"
        device.mkdir(parents=True)
        names = ("idVendor", "idProduct", "busnum", "devnum")
        for name, value in zip(names, (*usb_id.split(":"), 1, 7), strict=True):
            (device / name).write_text(f"{value}\n")
        if usb_id == "1d50:602b":
            (device / "1-2:1.3/0003:1D50:602B.0001/hidraw/hidraw4").mkdir(parents=True)
        # File modes do not bind root, as whom tests often run.
        access = os.access
        self.monkeypatch.setattr(
            os,
            "access",
            lambda path, mode: permitted if "/dev/" in str(path) else access(path, mode),
        )

    def build(self, board, state=None, base=0x4_0000):
        folder = self.root / "my build é"
        sizes = {"chip": "", "package": "", "clock_hz": 1, "baud": 1, "ports": {}}
        save_build(folder, b"bitstream", Manifest(board=board, flash_base=base, **sizes), state)
        return folder


@pytest.fixture
def machine(tmp_path, monkeypatch):
    return Machine(tmp_path, monkeypatch)


@pytest.mark.parametrize(
    ("board", "choice", "program", "options"),
    [
        ("icebreaker", None, "iceprog", ""),
        ("icestick", None, "iceprog", ""),
        ("ice40_hx8k_b_evn", None, "iceprog", "-S"),
        ("icesugar", None, "icesprog", ""),
        ("icesugar_pro", None, "icesprog", ""),
        ("ulx3s_85f", None, "openFPGALoader", "--board ulx3s --write-flash --verify"),
        ("tang_nano_9k", None, "openFPGALoader", "--board tangnano9k --write-flash --verify"),
        ("pico_ice", None, "dfu-util", "--device 1209:b1c0 --alt 0 --download"),
        (
            "icestick",
            "openfpgaloader",
            "openFPGALoader",
            "--board ice40_generic --write-flash --verify",
        ),
        (
            "ice40_hx8k_b_evn",
            "openFPGALoader",
            "openFPGALoader",
            "--board ice40_generic --write-sram",
        ),
    ],
)
def test_the_programmer_gets_the_bitstream(machine, board, choice, program, options):
    machine.install(program)
    flash(machine.build(board), choice)
    assert (machine.root / "arguments").read_text().splitlines()[:-1] == options.split()
    assert (machine.root / "loaded").read_bytes() == b"bitstream"


def test_a_state_goes_to_the_outer_flash_of_a_chip_that_has_its_own(machine):
    machine.install("openFPGALoader")
    flash(machine.build("tang_nano_9k", State(1, [5])), forget=True)
    assert "--offset 262144 --external-flash" in " ".join(
        (machine.root / "arguments").read_text().split()
    )
    assert (machine.root / "loaded").read_bytes() == State(1, [5]).image()


def test_a_programmer_that_writes_from_address_0_gets_the_state_behind_the_bitstream(machine):
    machine.install("dfu-util")
    flash(machine.build("pico_ice", State(1, [5])), forget=True)
    image = (machine.root / "loaded").read_bytes()
    assert image[:0x4_0000].rstrip(b"\xff") == b"bitstream"
    assert saved_states(image[0x4_0000:]) == [State(1, [5])]
    assert 0x8_0000 < len(image) < 0xC_0000  # it reaches the second slot, and ends in it


def test_such_a_programmer_never_erases_its_way_to_a_later_free_part(machine):
    machine.install("dfu-util")
    with pytest.raises(UserError, match="would erase all up to 0x300000"):
        flash(machine.build("pico_ice", State(1, [5]), base=0x30_0000), forget=True)
    assert not (machine.root / "loaded").exists()


def test_a_boot_loaders_programmer_gets_nothing_but_the_bitstream(machine):
    machine.install("tinyprog")
    with pytest.raises(UserError, match=r"cannot write a saved state.*0x40000"):
        flash(machine.build("tinyfpga_bx", State(1, [5])))
    assert not (machine.root / "loaded").exists()
    flash(machine.build("tinyfpga_bx", State(1, [])))
    assert (machine.root / "loaded").read_bytes() == b"bitstream"


@pytest.mark.parametrize(("board", "choice", "program", "says", "status", "usb_id"), CANNOT_OPEN)
def test_each_cause_of_failure_has_its_own_message(
    machine, capfd, board, choice, program, says, status, usb_id
):
    folder = machine.build(board)
    with pytest.raises(UserError, match=f"{program} is not installed"):
        flash(folder, choice)
    machine.install(program, says, status)
    with pytest.raises(UserError, match=f"No {board} is plugged in.*{usb_id}"):
        flash(folder, choice)
    assert says in capfd.readouterr().err
    machine.plug_in(usb_id, permitted=False)
    node = "hidraw4" if board == "icesugar" else "001/007"
    with pytest.raises(UserError, match=f"no permission.*{node}.*{usb_id[5:]}.*udevadm"):
        flash(folder, choice)


@pytest.mark.parametrize(
    ("choice", "says", "status"),
    [
        (None, "Found difference between flash and file!", 3),
        ("openFPGALoader", "Verification failed at 0", 0),
    ],
)
def test_a_failure_on_a_present_board_is_not_blamed_on_usb(machine, choice, says, status):
    machine.install(choice or "iceprog", says, status)
    machine.plug_in("0403:6010", permitted=True)
    with pytest.raises(UserError, match="is plugged in, but"):
        flash(machine.build("icebreaker"), choice)


def test_an_fpga_that_does_not_start_is_a_failure_although_iceprog_succeeds(machine, capfd):
    machine.install("iceprog", "cdone: low\ncdone: high\nBye.")
    flash(machine.build("icestick"))
    machine.install("iceprog", "cdone: high\ncdone: low\nBye.")
    with pytest.raises(UserError, match="did not start"):
        flash(machine.build("icestick"))
    assert capfd.readouterr().err.count("cdone") == 4


def test_nothing_is_flashed_from_a_wrong_folder_or_with_a_wrong_programmer(machine):
    machine.install("icesprog")
    machine.install("openFPGALoader")
    with pytest.raises(UserError, match="no finished build"):
        flash(machine.root)
    folder = machine.build("icesugar")
    with pytest.raises(UserError, match="Name icesprog"):
        flash(folder, "openFPGALoader")
    with pytest.raises(UserError, match="not a choice of programmer"):
        flash(folder, "avrdude")
    (folder / "top.bin").write_bytes(b"bitstr")
    with pytest.raises(UserError, match="not the bitstream"):
        flash(folder)
    assert not (machine.root / "loaded").exists()


@pytest.mark.slow
def test_the_doctor_passes_a_ready_machine_with_no_system_toolchain(machine, monkeypatch):
    for program in ("c++", *PROGRAMMERS):
        machine.install(program)
    machine.plug_in("0403:6010", permitted=True)
    port = SimpleNamespace(device=f"{machine.root}/dev/ttyUSB1", vid=0x0403)
    monkeypatch.setattr(doctor, "comports", lambda: [port])
    monkeypatch.setattr(doctor, "FAMILIES", doctor.FAMILIES[:1])  # the others are extras
    found = doctor.checks()
    assert len(found) == 9
    assert all(not check.fix for check in found)


def test_the_doctor_gives_a_fix_for_each_fault(machine, monkeypatch):
    def broken(name, *_):
        raise ToolError(name, "ModuleNotFoundError")

    (machine.root / "dev").mkdir()
    (port := machine.root / "dev/ttyUSB1").touch()
    machine.plug_in("0403:6010", permitted=False)
    monkeypatch.setattr(doctor, "run_on", broken)
    monkeypatch.setattr(doctor, "comports", lambda: [SimpleNamespace(device=str(port), vid=1)])
    found = doctor.checks()
    assert all(check.fix for check in found)
    assert [check.name for check in found if check.required][:2] == ["yosys", "nextpnr-ice40"]
    assert "udevadm" in found[-2].fix
    assert f"usermod -aG {port.group()}" in found[-1].fix


def test_the_udev_command_writes_two_rules_so_that_a_missing_group_costs_only_one():
    command = re.search(r"`(printf.*?) \| sudo", Adapter("0403:6010", []).permission_fix)[1]
    seat, group = subprocess.check_output(["sh", "-c", command], text=True).splitlines()
    device = 'ATTRS{idVendor}=="0403", ATTRS{idProduct}=="6010"'
    assert seat == f'{device}, TAG+="uaccess"'
    assert group == f'{device}, GROUP="plugdev", MODE="0660"'
