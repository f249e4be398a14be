"""What `flash` does with a saved state, against programmers that work on a file."""

import logging
import stat
import sys
from types import SimpleNamespace

import msgspec
import pytest

from fmnn_hdl.board.columns import state_key
from fmnn_hdl.board.manifest import Manifest, save_build
from fmnn_hdl.build.flash import flash
from fmnn_hdl.build.saved_state import VIRTUAL_FLASH, region_writes, virtual_flash
from fmnn_hdl.errors import UserError
from fmnn_hdl.files import backup_folder
from fmnn_hdl.gateware.flash.layout import (
    BASE,
    BLOCK_BYTES,
    MARKS,
    REGION_BYTES,
    SLOT_BYTES,
    State,
    saved_states,
    slot_state,
)

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the fakes are scripts")

OWN, OTHER, FIRST = State(1, [10, 11]), State(2, [20]), State(1, [5, 6])
# Each takes the options of the real one, and erases whole sectors around what it writes.
PROGRAMMER = """
import argparse, pathlib, sys
name, parser = pathlib.Path(sys.argv[0]).name, argparse.ArgumentParser()
size, offset, flags, sector = {
    "iceprog": ("-R", "-o", [], 65536),
    "icesprog": ("-l", "-o", ["-r", "-w"], 4096),
    "openFPGALoader": (
        "--file-size", "--offset", ["--dump-flash", "--write-flash", "--verify"], 65536
    ),
}[name]
parser.add_argument(size, dest="size", type=int)
parser.add_argument(offset, dest="offset", type=int, default=0)
parser.add_argument("--board")
for flag in flags:
    parser.add_argument(flag, action="store_true")
parser.add_argument("file", type=pathlib.Path)
given, chip = parser.parse_args(), pathlib.Path(sys.argv[0]).with_name("chip")
memory, start = bytearray(chip.read_bytes()), given.offset
if given.size:
    given.file.write_bytes(memory[start : start + given.size])
else:
    data = given.file.read_bytes()
    data += b"\\xff" * (-len(data) % sector)
    memory[start : start + len(data)] = data
    chip.write_bytes(memory)
"""


class Bench:
    def __init__(self, folder, board, programmer):
        self.folder, self.board, self.programmer = folder, board, programmer
        for name in ("iceprog", "icesprog", "openFPGALoader"):
            (folder / name).write_text(f"#!{sys.executable} -S{PROGRAMMER}")
            (folder / name).chmod(0o755)

    def holds(self, *states):
        slots = b"".join(state.image().ljust(SLOT_BYTES, b"\xff") for state in states)
        (self.folder / "chip").write_bytes(bytes(BASE) + slots.ljust(REGION_BYTES, b"\xff"))

    def saves(self, state):
        """As a board does: into the slot that it did not start from, with the next mark."""
        chip = bytearray((self.folder / "chip").read_bytes())
        own = [each for each in saved_states(chip[BASE:]) if each.key == state.key]
        in_use = BASE + SLOT_BYTES * (not own or slot_state(chip[BASE:]) != own[0])
        mark = int.from_bytes(chip[in_use : in_use + 2])
        mark = MARKS[(MARKS.index(mark) + 1) % 3 if mark in MARKS else 0]
        start, image = in_use ^ SLOT_BYTES, mark.to_bytes(2) + state.image()[2:]
        image += b"\xff" * (-len(image) % BLOCK_BYTES)
        chip[start : start + len(image)] = image
        (self.folder / "chip").write_bytes(chip)

    def build(self, state):
        note = Manifest(board=self.board, chip="", package="", clock_hz=1, baud=1, ports={})
        return save_build(self.folder / "build", b"bitstream", note, state).parent

    def flash(self, state, /, **options):
        flash(self.build(state), self.programmer, **options)
        chip = (self.folder / "chip").read_bytes()
        assert chip.startswith(b"bitstream")
        return saved_states(chip[BASE:])

    @property
    def copies(self):
        return sorted(self.folder.glob("home/**/state-*.bin"))


@pytest.fixture
def bench(request, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("ICEPROG", raising=False)
    monkeypatch.setattr(logging.getLogger("fmnn_hdl"), "propagate", True)
    caplog.set_level(logging.INFO, "fmnn_hdl")
    return Bench(tmp_path, *getattr(request, "param", ("icebreaker", None)))


def test_the_networks_own_state_is_kept_and_that_is_said(bench, caplog):
    bench.holds(OWN)
    assert bench.flash(FIRST) == [OWN]
    assert "keeps this network's saved state" in caplog.text


@pytest.mark.parametrize(
    "bench",
    [("icebreaker", None), ("icesugar", None), ("icestick", "openFPGALoader")],
    indirect=True,
)
def test_another_networks_state_is_copied_and_can_be_put_back(bench, caplog):
    bench.holds(OTHER)
    assert bench.flash(FIRST) == [FIRST]
    (copy,) = bench.copies
    assert str(copy) in caplog.text
    with pytest.raises(UserError, match="not a saved state of the network"):
        bench.flash(FIRST, state=copy)
    assert bench.flash(State(OTHER.key, []), state=copy) == [OTHER]


@pytest.mark.parametrize("saves_of_first", [1, 2, 3])
@pytest.mark.parametrize("saves_of_second", [0, 1, 2])
def test_a_design_that_comes_back_finds_its_newest_save(bench, saves_of_first, saves_of_second):
    bench.holds()
    for key, saves in ((1, saves_of_first), (2, saves_of_second)):
        bench.flash(State(key, [0]))
        for number in range(saves):
            bench.saves(State(key, [number + 1]))
    assert bench.flash(State(1, [0])) == [State(1, [saves_of_first])]
    assert bench.flash(State(2, [0])) == [State(2, [saves_of_second])]


def test_the_shelves_keep_two_designs_and_none_that_was_forgotten(bench):
    bench.holds()
    for key in (1, 2, 3, 4):
        bench.flash(State(key, []))
        bench.saves(State(key, [key]))
    assert bench.flash(State(2, [])) == [State(2, [2])]
    assert bench.flash(State(3, []), forget=True) == []
    assert bench.flash(State(3, [])) == []
    assert bench.flash(State(1, [])) == []  # its copy is for the user to put back
    assert len(bench.copies) == 4


def test_a_state_that_reaches_the_shelves_is_left_whole(bench):
    large = State(OWN.key, [7] * (SLOT_BYTES // 3))
    bench.holds(large, OTHER)
    assert bench.flash(State(OWN.key, [])) == [large]


def test_only_their_owner_can_read_copies(bench, iris_network):
    bench.holds(OTHER)
    bench.flash(FIRST)
    iris_network.save(weights := backup_folder() / "from-boards" / "weights.json")
    modes = [
        stat.S_IMODE(path.stat().st_mode) for path in (*bench.copies, weights, backup_folder())
    ]
    assert modes == [0o600, 0o600, 0o700]


def test_a_key_ignores_a_new_field_until_it_is_used(iris_network):
    def key(**fields):
        kind = msgspec.defstruct("Later", [("added", int, 0)], bases=(type(old),), frozen=True)
        encoding = kind(**msgspec.structs.asdict(old) | fields)
        return state_key(SimpleNamespace(spec=iris_network.spec, encoding=encoding), regions)

    old, regions = iris_network.encoding, {"weights": [1, 2]}
    assert key() == key(notes=("reworded",)) == state_key(iris_network, regions)
    others = key(added=1), key(labels=("a", "b", "c")), state_key(iris_network, regions, [3])
    assert len({key(), *others, state_key(iris_network, {"weights": [1, 3]})}) == 5


@pytest.mark.parametrize(("built", "left"), [(FIRST, [FIRST]), (State(OWN.key, []), [])])
def test_forgetting_clears_both_slots_and_keeps_a_copy(bench, built, left):
    bench.holds(State(OWN.key, [0, 0]), OWN)
    assert bench.flash(built, forget=True) == left
    assert [copy.read_bytes() for copy in bench.copies] == [OWN.image()]


@pytest.mark.parametrize(
    ("slot", "copied"),
    [
        (b"a soft processor's firmware", True),
        (OWN.image().replace(b"FM\0\2", b"FM\0\x09"), True),  # of a later version
        (OWN.image()[:-3], False),  # a save that was cut short
    ],
)
def test_data_that_is_no_state_is_copied_too(bench, caplog, slot, copied):
    region = (b"\xff" * SLOT_BYTES + slot).ljust(REGION_BYTES, b"\xff")
    region_writes(region, bench.build(FIRST))
    copies = list(bench.folder.glob("home/**/*.bin"))
    assert [copy.read_bytes() for copy in copies] == [region] * copied
    assert all(str(copy) in caplog.text for copy in copies)


def test_a_flash_that_was_not_read_is_overwritten_only_on_request(bench):
    assert region_writes(b"", bench.build(State(OWN.key, []))) == {}
    with pytest.raises(UserError, match="needs its first state"):
        region_writes(b"", bench.build(FIRST))
    assert region_writes(b"", bench.build(FIRST), forget=True)[0] == FIRST.image()


def test_a_missing_state_file_is_named(bench):
    bench.holds(OWN)
    with pytest.raises(UserError, match=r"typo\.bin cannot be read"):
        bench.flash(FIRST, state=bench.folder / "typo.bin")


def test_a_design_that_keeps_no_state_leaves_the_region_alone(bench):
    bench.holds(OTHER)
    assert bench.flash(None) == [OTHER]
    with pytest.raises(UserError, match="keeps no state"):
        bench.flash(None, forget=True)


def test_a_second_virtual_board_cannot_write_the_firsts_flash(bench):
    folder = bench.build(FIRST)
    with virtual_flash(folder) as first:
        first.flush()
        with virtual_flash(folder) as second:
            second.seek(0)
            assert saved_states(second.read()) == [FIRST]
            second.seek(0)
            second.write(OWN.image())
    assert saved_states((folder / VIRTUAL_FLASH).read_bytes()) == [FIRST]
