"""`flash` with the real iceprog and openFPGALoader, over a stand-in for libftdi."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fmnn_hdl.board.manifest import Manifest, save_build
from fmnn_hdl.build.flash import flash
from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware.flash.layout import BASE, REGION_BYTES, State, saved_states

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="the stand-in needs LD_PRELOAD"),
]

BITSTREAM = b"start".ljust(4093, b"\x55") + b"end"  # the stand-in starts only from both marks
MIB = 1 << 20


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("standin") / "standin.so"
    source = Path(__file__).with_name("libftdi_standin.c")
    subprocess.run(["cc", "-O1", "-shared", "-fPIC", source, "-o", path], check=True)
    return path


class Bench:
    def __init__(self, folder, programmer):
        self.folder, self.programmer, self.chip = folder, programmer, folder / "chip"

    def holds(self, start=b"", size=4 * MIB):
        self.chip.write_bytes(start.ljust(size, b"\xff"))

    def flash(self, state, bitstream=BITSTREAM, base=BASE):
        sizes = {"chip": "", "package": "", "clock_hz": 1, "baud": 1, "ports": {}}
        note = Manifest(board="icebreaker", flash_base=base, **sizes)
        save_build(self.folder / "build", bitstream, note, state)
        flash(self.folder / "build", self.programmer)
        assert self.chip.read_bytes().startswith(bitstream)
        return saved_states(self.chip.read_bytes()[base:])


@pytest.fixture(params=["iceprog", "openFPGALoader"])
def bench(request, library, tmp_path, monkeypatch):
    assert shutil.which(request.param), f"the slow tests need {request.param}"
    monkeypatch.setenv("LD_PRELOAD", str(library))
    monkeypatch.setenv("STANDIN_FLASH", str(tmp_path / "chip"))
    monkeypatch.delenv("ICEPROG", raising=False)
    return Bench(tmp_path, request.param)


@pytest.mark.parametrize(
    "before", [b"", BITSTREAM[:2000], BITSTREAM], ids=["blank", "cut", "whole"]
)
def test_a_board_is_programmed_whatever_its_flash_holds(bench, before):
    bench.holds(before)
    assert bench.flash(State(1, [5, 6])) == [State(1, [5, 6])]


def test_a_state_outlasts_another_design_and_nothing_else_is_written(bench):
    base, loader = 2 * MIB, b"a boot loader's" * 17
    bench.holds(before := (loader * 20_000)[:base] + b"\xff" * REGION_BYTES + loader * 1000)
    bench.flash(State(1, [5, 6]), base=base)
    assert bench.flash(State(2, [7]), base=base) == [State(2, [7])]
    assert bench.flash(State(1, []), base=base) == [State(1, [5, 6])]
    after = bench.chip.read_bytes()
    for outside in (slice(1 << 16, base), slice(base + REGION_BYTES, len(before))):
        assert after[outside] == before[outside]


def test_a_flash_that_is_too_small_is_refused_before_anything_is_written(bench):
    bench.holds(size=MIB)
    with pytest.raises(UserError, match="ends at 0x100000"):
        bench.flash(State(1, [5, 6]))
    assert not bench.chip.read_bytes().strip(b"\xff")


def test_an_fpga_that_does_not_start_is_a_failure(bench):
    bench.holds()
    with pytest.raises(UserError, match="did not start"):
        bench.flash(None, BITSTREAM[:2000])


def test_a_write_that_does_not_take_is_a_failure(bench, monkeypatch):
    bench.holds(b"start".ljust(4093) + b"end")
    monkeypatch.setenv("STANDIN_PROTECTED", "1")
    with pytest.raises(UserError, match="plugged in"):
        bench.flash(None)
