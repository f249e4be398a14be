"""States that release 0.2.0 saved, in the same networks built by this one.

That release made each `state-version1-*.bin`, and the file of the same name that holds what the
board had learned. For "sensor", they are what its virtual board saved and what `pull` read.
"""

import json
import logging
import shutil
from pathlib import Path

import pytest

from fmnn_hdl.build import virtual_board
from fmnn_hdl.build.boot_training import plan_boot_training
from fmnn_hdl.build.carry_over import NOTE, carried_over, prepare_carry_over
from fmnn_hdl.build.saved_state import VIRTUAL_FLASH, region_writes
from fmnn_hdl.data.table import read_table
from fmnn_hdl.design import FlashStage, Plan, SensorOptions
from fmnn_hdl.engines.serial import pull
from fmnn_hdl.errors import UserError
from fmnn_hdl.files import backup_folder
from fmnn_hdl.formats.file import load_network
from fmnn_hdl.gateware.flash.layout import REGION_BYTES, slot_state
from fmnn_hdl.gateware.interface.state import Region
from tests.board.unrouted import unrouted_build
from tests.conftest import IRIS

STORED = Path(__file__).parents[1] / "data" / "stored"
STATES = STORED / "states"
SENSOR = {"sensor": SensorOptions("mpu6050")}
BUILDS = {
    "weights": ("format1-pulse-regress", {}),
    "data": ("format1-pulse-classify", {}),
    "boxes": ("format2-pulse-classify", {"decides": True}),
    "no-boxes": ("format1-pulse-classify", {"decides": True}),
    "blank": ("states/state-network-blank", SENSOR),
    "sensor": ("states/state-network-sensor", SENSOR),
}


def build(case, folder, *, virtual=False):
    name, options = BUILDS[case]
    network = load_network(path := STORED / f"{name}.json")
    if case == "data":
        boot = plan_boot_training(network, read_table(IRIS), seed=0, presentations=600, room=4096)
        options = {"boot_training": boot}
    plan = Plan(network=network, remembers=True, lanes=1, **options)
    prepare_carry_over(folder, design := unrouted_build(plan, folder, virtual=virtual), path)
    return design


def flashed(folder, saved, **options):
    region = saved.read_bytes().ljust(REGION_BYTES, b"\xff")
    return slot_state(region_writes(region, folder, **options).get(0, b""))


@pytest.mark.parametrize("case", BUILDS)
def test_all_that_a_board_had_learned_is_carried_over(case, tmp_path):
    design, saved = build(case, tmp_path), STATES / f"state-version1-{case}.bin"
    state, learned = flashed(tmp_path, saved), load_network(saved.with_suffix(".json"))
    assert (state.key, state.version) == (design.find(FlashStage).state.key, 2)
    assert state.words == [word for each in design.regions for word in learned.region_words(each)]
    assert len(state.words) == sum(design.regions.values())
    assert all(learned.region_words(each) != words for each, words in design.first_state.items())
    if Region.EXAMPLES in design.regions:
        shares = json.loads(saved.with_suffix(".json").read_text())["examples"]["shares"]
        held = bytes(word % 256 for word in state.words)
        assert all(bytes.fromhex(row) in held for share in shares for row in share["rows"])
    (copy,) = backup_folder().glob("*/state-*.bin")
    assert copy.read_bytes() == saved.read_bytes()


def test_a_copy_that_the_earlier_release_made_can_be_put_back(tmp_path):
    build("boxes", tmp_path)
    saved, other = (STATES / f"state-version1-{case}.bin" for case in ("boxes", "no-boxes"))
    assert flashed(tmp_path, other, state=saved) == flashed(tmp_path, saved)
    with pytest.raises(UserError, match="not a saved state of the network"):
        flashed(tmp_path, saved, state=other)


def test_a_state_is_put_back_by_name_where_learning_at_power_on_now_ends_otherwise(tmp_path):
    build("data", tmp_path)
    saved = STATES / "state-version1-data.bin"
    other_key = slot_state(saved.read_bytes())._replace(key=1)
    assert carried_over(tmp_path, other_key) == other_key
    assert carried_over(tmp_path, other_key, named=True) == flashed(tmp_path, saved)


def test_a_folder_that_the_earlier_release_built_is_refused(tmp_path):
    build("weights", tmp_path)
    manifest = json.loads((path := tmp_path / "bitstream.json").read_text())
    del manifest["state_version"]
    path.write_text(json.dumps(manifest))
    with pytest.raises(UserError, match="Run `fmnn build` again"):
        flashed(tmp_path, STATES / "state-version1-weights.bin")


@pytest.mark.parametrize(("built", "saved"), [("no-boxes", "boxes"), ("no-boxes", "data")])
def test_another_networks_state_is_only_copied(built, saved, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("fmnn_hdl"), "propagate", True)
    build(built, tmp_path)
    assert flashed(tmp_path, STATES / f"state-version1-{saved}.bin") is None
    assert "another network's saved state" in caplog.text


def test_the_note_holds_no_examples_that_the_design_lacks(tmp_path):
    build("boxes", tmp_path)
    shares = json.loads((STORED / "format2-pulse-classify.json").read_text())["examples"]["shares"]
    assert shares[1]["rows"][0] not in (tmp_path / NOTE).read_text()


@pytest.mark.slow
def test_a_board_starts_from_what_was_carried_over(tmp_path):
    network = build("sensor", tmp_path, virtual=True).plan.network
    shutil.copy(STATES / "state-version1-sensor.bin", tmp_path / VIRTUAL_FLASH)
    with virtual_board(tmp_path) as board:
        pulled = pull(network, board.port)
    learned = load_network(STATES / "state-version1-sensor.json")
    assert all(pulled.region_words(each) == learned.region_words(each) for each in Region)
