"""Boards, their clocks and their pins."""

import re

import pytest

from fmnn_hdl.board.catalog import board_names, find_board
from fmnn_hdl.board.pins import Wiring, assign_pins
from fmnn_hdl.errors import UserError
from fmnn_hdl.targets import clock
from fmnn_hdl.targets.chip import Pin
from fmnn_hdl.targets.ice40 import CHIPS, NO_PLL, PLL_PADS
from fmnn_hdl.toolchain.tools import run_tool
from tests.board.decompiled import icebox_table


def pins_of(board, widths, **wiring):
    ports = assign_pins(widths, find_board(board), Wiring(**wiring))
    return {port: " ".join(pin.name for pin in pins) for port, pins in ports.items()}


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("iCEBreaker", ("up5k", 5280, 30, 131072, 2, 4, 3_000_000)),
        ("icesugar", ("up5k", 5280, 30, 131072, 3, 0, 115_200)),
        ("icestick", ("hx1k", 1280, 16, 0, 5, 0, 3_000_000)),
        ("ice40-hx8k-b-evn", ("hx8k", 7680, 32, 0, 8, 0, 3_000_000)),
    ],
)
def test_a_board_knows_its_parts(name, facts):
    board = find_board(name)
    chip = board.chip.name, board.logic_cells, board.brams, board.chip.capacity.sprams * 32768
    assert (*chip, len(board.led_pins()), len(board.button_pins), board.baud) == facts
    assert board.clock_hz == 12_000_000


@pytest.mark.parametrize("name", board_names())
def test_every_board_has_a_clock_for_its_serial_link(name):
    board = find_board(name)
    assert any(clock.suits_baud(hz, board.baud) for hz in clock.clock_rates(board))
    assert all(pin.isalnum() for pin in board.free_pins)


def test_an_unknown_board_lists_the_known():
    with pytest.raises(UserError, match=r"'arty_a7'.*icebreaker.*upduino_v3"):
        find_board("arty_a7")


def test_a_users_own_platform_is_loaded_from_its_file(tmp_path):
    path = tmp_path / "my board.py"
    path.write_text(
        "from amaranth_boards.icestick import ICEStickPlatform\n"
        "class Mine(ICEStickPlatform):\n    device = 'iCE40HX4K'\n"
    )
    board = find_board(f"{path}:Mine")
    assert (board.chip.name, board.chip.package) == ("hx8k", "tq144:4k")
    with pytest.raises(UserError, match="'Other' must be a subclass"):
        find_board(f"{path}:Other")
    with pytest.raises(UserError, match="no such platform file"):
        find_board(f"{tmp_path}/none.py:Mine")


def test_the_break_off_section_comes_with_buttons():
    assert pins_of("icebreaker", {"leds": 7})["leds"] == "11 37"
    ports = pins_of("icebreaker", {"leds": 7, "buttons": 4})
    assert (ports["leds"], ports["buttons"]) == ("11 37 26 27 25 23 21", "10 20 19 18")
    assert find_board("icebreaker").button_pins[:2] == [Pin("10", inverted=True), Pin("20")]


def test_pmod_pins_are_taken_in_order_around_those_in_use():
    ports = pins_of("icebreaker", {"pins": 2, "outputs": 2}, outputs=["pmod_0:2", "43"])
    assert (ports["pins"], ports["outputs"]) == ("4 47", "2 43")
    # The iCESugar's first Pmod shares 10 and 9 with USB, and 6 and 4 with the serial bridge.
    assert pins_of("icesugar", {"pins": 5})["pins"] == "3 48 2 47 46"


@pytest.mark.parametrize(
    ("board", "widths", "wiring", "message"),
    [
        ("icestick", {"pins": 22, "outputs": 3}, {}, "needs 3 pins.*has 2 free"),
        ("icestick", {"pins": 2}, {"pins": ["78"]}, "needs 2 pins.*1 are named"),
        ("icestick", {"pins": 1}, {"pins": ["pmod_0:5"]}, "no signal pin 'pmod_0:5'"),
        ("icestick", {"pins": 1}, {"pins": ["21"]}, "both clock_0 and pins_0"),
        ("icesugar", {"rx": 1, "pins": 1}, {"pins": ["pmod_0:8"]}, "both rx_0 and pins_0"),
        ("icestick", {"buttons": 1}, {}, "needs 1 buttons"),
        ("tinyfpga_bx", {"rx": 1, "tx": 1}, {"rx": "a2"}, "no serial bridge"),
    ],
)
def test_wiring_that_cannot_work_is_refused(board, widths, wiring, message):
    with pytest.raises(UserError, match=message):
        pins_of(board, widths, **wiring)


@pytest.mark.parametrize("input_mhz", [12, 16, 25, 48, 100])
def test_every_pll_setting_is_within_the_datasheet(input_mhz):
    settings = CHIPS["up5k"].pll_settings(input_mhz * 10**6)
    assert len(settings) > 50
    for hz, pll in settings.items():
        detector = input_mhz / (pll["DIVR"] + 1)
        oscillator = detector * (pll["DIVF"] + 1)
        assert 10 <= detector <= 133 and 533 <= oscillator <= 1066 and 16e6 <= hz <= 275e6
        assert hz == pytest.approx(oscillator / 2 ** pll["DIVQ"] * 1e6, abs=1)


@pytest.mark.parametrize(("input_mhz", "mhz"), [(12, 18), (12, 48), (12, 66), (48, 93), (100, 60)])
def test_pll_dividers_equal_those_of_icepll(tmp_path, input_mhz, mhz):
    said = run_tool("icepll", ["-i", str(input_mhz), "-o", str(mhz)], tmp_path)
    dividers = {name: int(n) for name, n in re.findall(r"(DIV[RFQ]|FILTER_RANGE): +(\d+)", said)}
    assert CHIPS["up5k"].pll_settings(input_mhz * 10**6)[round(mhz * 1e6)] == dividers


@pytest.mark.parametrize(("mhz", "suits"), [(12, True), (9, False), (48.75, False), (75.75, True)])
def test_a_clock_suits_a_baud_rate_that_it_divides_into(mhz, suits):
    assert clock.suits_baud(round(mhz * 1e6), 3_000_000) == suits


@pytest.mark.slow
def test_pll_pads_and_packages_agree_with_icestorm():
    plls, pins = icebox_table("pllinfo_db"), icebox_table("pinloc_db")
    for die, pads in PLL_PADS.items():
        prefix, pll = {"4k": ("u4k", "u4k"), "8k": ("8k", "8k_0")}.get(die, (die, die))
        for package, pad in pads.items():
            assert (pad, *plls[pll]["PLLOUT_A"]) in pins[f"{prefix}-{package}"]
    without = icebox_table("noplls_db")
    assert all(f"1k-{package}" in without for package in NO_PLL["1k"])


@pytest.mark.parametrize("name", board_names())
def test_a_sensors_default_clock_is_one_that_its_design_reaches(name):
    board = find_board(name)
    assert clock.slowest_clock(board) <= board.chip.usual_mhz * 1e6 / 2


def test_a_pin_that_the_pll_owns_leaves_only_the_boards_own_clock():
    board = find_board("upduino_v3")
    assert 48_000_000 in clock.clock_rates(board)
    assert max(clock.clock_rates(board.beside(["35"]))) == 12_000_000


@pytest.mark.parametrize(("mhz", "baud"), [(0, 3_000_000), (75, 3_000_000), (25, 1_000_000)])
def test_the_baud_rate_follows_a_chosen_clock(mhz, baud):
    assert clock.fastest_baud(find_board("ulx3s_25f"), mhz * 1e6) == baud
