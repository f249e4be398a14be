"""Whole builds, checked by running the bitstream itself."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise
from types import SimpleNamespace

import pytest
import serial

from bench.measure import measure
from fmnn_hdl.board import bitstream
from fmnn_hdl.board.bitstream import build_bitstream
from fmnn_hdl.board.catalog import find_board
from fmnn_hdl.board.link.connection import Connection
from fmnn_hdl.board.measure import measure_size
from fmnn_hdl.board.pins import Wiring
from fmnn_hdl.errors import UserError
from fmnn_hdl.targets import flow
from fmnn_hdl.targets.chip import DoesNotFit, Usage
from fmnn_hdl.toolchain import cache
from tests.board.decompiled import LOCK_CLOCKS, DecompiledChip, assert_holds
from tests.board.designs import Blinker, Delay, MemoryReader, SpramTester
from tests.board.standin import Top

RESET_CLOCKS = 3000


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "results_folder", lambda: tmp_path / "cache")


def build(design, board, folder, clock_mhz=12, **wiring):
    return build_bitstream(
        lambda _: design, find_board(board), folder, wiring=Wiring(**wiring), clock_mhz=clock_mhz
    )


@pytest.mark.parametrize(
    ("fmax_of_each_run", "tried", "chosen"),
    [
        ([50], [48], 48),
        ([61, 62], [48, 60], 60),
        ([40, 41], [48, 39], 39),
        ([61, 59, 58], [48, 60, 57], 57),
        ([52, 49], [48, 51], 48),
        ([58, 50, 55], [48, 57, 54], 54),
        ([5, 5], [48, 12], 12),
    ],
)
def test_the_clock_search_needs_few_runs(fmax_of_each_run, tried, chosen):
    runs = []

    def attempt(hz):
        fmax = fmax_of_each_run[len(runs)]
        runs.append(hz)
        return SimpleNamespace(clock_hz=hz, fmax_hz=fmax, meets_timing=hz <= fmax, is_slow=False)

    assert bitstream._fastest(attempt, list(range(12, 100, 3)), 48).clock_hz == chosen
    assert runs == tried


@pytest.mark.parametrize(("board", "safe_mhz"), [("icebreaker", 50), ("upduino_v1", 50 / 1.1)])
def test_the_clock_keeps_a_margin_and_a_larger_one_on_the_chips_oscillator(board, safe_mhz):
    layout = flow.Layout("", Usage(1, 0), 56, None)
    attempt = bitstream._Attempt(find_board(board), 48_000_000, {}, layout)
    assert attempt.fmax_hz == pytest.approx(safe_mhz * 1e6)
    assert attempt.meets_timing == (board == "icebreaker")


@pytest.mark.parametrize(
    ("mhz", "message"),
    [(13, "nearest is 12 MHz"), (float("nan"), "cannot make"), (49.5, "3,000,000 baud.*Use 50.25")],
)
@pytest.mark.filterwarnings("ignore::amaranth.hdl.UnusedElaboratable")
def test_an_impossible_clock_is_refused(tmp_path, mhz, message):
    with pytest.raises(UserError, match=message):
        build_bitstream(lambda _: Blinker(), find_board("icestick"), tmp_path, clock_mhz=mhz)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "buttons", "mhz"), [("icebreaker", 4, 48), ("icestick", 0, None)])
def test_the_bitstream_runs_from_power_on(tmp_path, name, buttons, mhz):
    folder = tmp_path / "mon réseau"
    report = build_bitstream(
        lambda _: Blinker(buttons=buttons, pins=2), find_board(name), folder, clock_mhz=mhz
    )
    assert 48 <= report.clock_mhz <= report.fmax_mhz and report.dsps == 0
    chip = DecompiledChip(folder, tmp_path)
    assert chip.pll == find_board(name).chip.pll_settings(12_000_000)[round(report.clock_mhz * 1e6)]

    start, *steps = chip.run(10_000, pins=0b01)
    assert start.clock - LOCK_CLOCKS >= 15 * report.clock_mhz  # 15 µs for block RAM to wake.
    assert (start.leds, start.outputs) == (0, 0b10)
    assert [step.leds for step in steps[:5]] == [1, 2, 3, 0, 1]
    assert {later.clock - earlier.clock for earlier, later in pairwise(steps)} == {64}
    for button in range(buttons):
        assert chip.run(200, buttons=1 << button, pins=0b01) == []
    with chip.serial_port() as port, serial.Serial(port, timeout=30) as link:
        link.write(bytes(range(256)))
        assert link.read(256) == bytes(range(256))


@pytest.mark.slow
def test_two_builds_run_at_once_and_are_then_recalled(tmp_path):
    def build_in(name):
        return build(Blinker(), "icesugar", tmp_path / name, clock_mhz=30)

    with ThreadPoolExecutor() as pool:
        first, _ = pool.map(build_in, "ab")
    assert not first.cached and build_in("c").cached
    assert len({(tmp_path / name / "top.bin").read_bytes() for name in "abc"}) == 1


@pytest.mark.slow
def test_a_failed_build_says_why_and_keeps_the_earlier_one(tmp_path):
    folder = tmp_path / "out"
    build(Blinker(), "icestick", folder)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(UserError, match="clock of 240 MHz"):
        build(Blinker(width=48), "icestick", folder, clock_mhz=240)
    with pytest.raises(DoesNotFit, match=r"logic cells where the chip has 1,280") as refusal:
        build(Delay(1300), "icestick", folder)
    assert refusal.value.needed.logic_cells > 1300
    with pytest.raises(UserError, match="no I/O pin 5 "):
        build(Blinker(pins=1), "icestick", folder, pins=["5"])
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        (
            "ice40_hx8k_b_evn",
            [(8, 3000, True), (19, 750, False), (76, 200, True), (16, 200, False)],
        ),
        ("ice40_hx8k_b_evn", [(16, 3000, False), (76, 750, False), (8, 750, True)]),
        ("icebreaker", [(19, 3000, True), (16, 750, True), (8, 200, False), (19, 200, True)]),
    ],
)
def test_new_memory_contents_need_no_new_layout(tmp_path, name, shapes):
    board, rng = find_board(name), random.Random(1)
    spare = [pin for key, pin in board.connector_pins.items() if key.startswith(("j_2", "pmod"))]
    spare += ["6", "9"] if name == "icebreaker" else []
    wiring = {"pins": spare[:18], "outputs": spare[18:26]}
    blank = [(width, [0] * depth, writable) for width, depth, writable in shapes]
    memories = [(w, [rng.getrandbits(w) for _ in init], writable) for w, init, writable in blank]
    assert not build(MemoryReader(blank), name, tmp_path, **wiring).cached
    assert build(MemoryReader(memories), name, tmp_path, **wiring).cached

    chip = DecompiledChip(tmp_path, tmp_path)
    chip.run(RESET_CLOCKS)
    assert_holds(chip, memories)


@pytest.mark.slow
def test_a_new_identity_needs_no_new_layout_even_in_two_block_rams(tmp_path):
    identity = tuple(random.Random(1).choices(range(1 << 16), k=256))
    pins = [*find_board("icebreaker").connector_pins.values()][:8]
    build(Top(4, [0] * 256, answers=256), "icebreaker", tmp_path, pins=pins)
    assert build(Top(4, identity, answers=256), "icebreaker", tmp_path, pins=pins).cached
    chip = DecompiledChip(tmp_path, tmp_path)
    with chip.serial_port() as port, closing(Connection(port)) as connection:
        assert connection.identity == identity


@pytest.mark.slow
def test_spram_returns_each_byte_two_clocks_after_its_address(tmp_path):
    pins = [pin for pin in find_board("icebreaker").connector_pins.values()]
    report = build(SpramTester(), "icebreaker", tmp_path, None, pins=pins[:16], outputs=pins[16:])
    assert report.sprams == 4 and report.clock_mhz <= 70
    chip = DecompiledChip(tmp_path, tmp_path)
    chip.run(RESET_CLOCKS)
    rng = random.Random(1)
    stored = rng.sample(range(256), 128)
    for address, byte in enumerate(stored):
        chip.run(1, pins=1 | byte << 1 | address << 9)
    order, seen = rng.sample(range(128), 128), []
    for address in [*order, 0]:
        chip.run(1, pins=address << 9)
        seen.append(chip.outputs)
    assert seen[1:] == [stored[address] for address in order]


@pytest.mark.slow
def test_a_bare_component_is_measured_for_each_seed():
    found = measure(Blinker(width=24), "hx1k", seeds=[1, 2])
    assert 24 <= found.logic_cells <= 32 and found.brams == 0
    assert len(found.fmax_mhz) == 2 and all(100 < mhz < 400 for mhz in found.fmax_mhz)
    assert "COUT" in found.critical_paths[0]


@pytest.mark.slow
def test_a_loadable_memory_gets_no_bypass_logic():
    # The output register, its multiplexer and the inverters of the write take 8 cells each.
    size = measure_size(MemoryReader([(8, [0] * 256, True)]))
    assert size.brams == 1 and size.logic_cells <= 28
