"""Lattice's iCE40 family."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import amaranth_boards
from amaranth.build import Platform
from amaranth.hdl import Instance, Signal, Value
from amaranth.vendor import SiliconBluePlatform

from fmnn_hdl.targets.chip import Chip, Dividers, Pin, Usage
from fmnn_hdl.targets.ice40.loadable import put_contents, take_contents

SPRAM_MAX_MHZ = 70
HFOSC_HZ = (48_000_000, 24_000_000, 12_000_000, 6_000_000)  # by CLKHF_DIV
# The phase detector's rates at which the loop filter moves to its next range.
FILTER_STEPS_HZ = (17e6, 26e6, 44e6, 66e6, 101e6)
# From IceStorm's chip database: packages with no PLL, and the pin that each die's PLL owns.
NO_PLL = {"384": {"qn32", "cm36", "cm49"}, "1k": {"swg16tr", "cm36", "cm49", "cb81", "vq100"}}
PLL_PADS = {
    "1k": {"cm81": "H4", "cm121": "J5", "cb121": "L9", "cb132": "P7", "qn84": "A14", "tq144": "49"},
    "4k": {"sg48": "35"},
    "5k": {"sg48": "35", "uwg30": "B3"},
    "8k": {"cm81": "G4", "cm81:4k": "G4"},  # Other packages have a second PLL to fall back on.
}
# Devices that nextpnr knows by another name, mostly that of the larger die inside them.
SHARED_DIES = {"iCE40LP4K": "lp8k", "iCE40HX4K": "hx8k", "iCE40UP3K": "up5k"}
SHARED_DIES |= dict.fromkeys(("iCE5LP1K", "iCE5LP2K", "iCE5LP4K"), "u4k")
# Yosys 0.71 shuffles a block RAM's contents with XOR, so the undefined bits of a partly used block
# wipe out defined ones. Choosing the blocks first leaves a moment to define every bit.
MAP_RAM = (
    "memory_libmap -lib +/ice40/brams.txt -lib +/ice40/spram.txt -no-auto-huge; "
    "setundef -zero -params t:$__ICE40_RAM4K_"
)
# A tile's eight flip-flops share one reset. On a full chip, one that serves few is better as logic.
SHARED_RESETS = (
    "dfflegalize -cell $_DFF_?_ 0 -cell $_DFFE_?P_ 0 -cell $_DFF_?P?_ 0 -cell $_DFFE_?P?P_ 0 "
    "-cell $_SDFF_?P?_ 0 -cell $_SDFFCE_?P?P_ 0 -mince 4 -minsrst 4"
)
ULTRA_WIRE_PS = 2500  # about what nextpnr reports between two LUTs of an Ultra or UltraPlus
# Yosys's script for ABC, and `-t`. Without that, ABC lets every path grow as long as the longest,
# though it cannot see that some end at an enable, which is slow to reach.
SHALLOW_LOGIC = '"+&scorr; &sweep; &dc2; &dch -f -r; &if {W} {D} {R} -t; &mfs"'


class Ice40(Chip):
    family = "iCE40"
    platform = SiliconBluePlatform
    tools = "nextpnr-ice40", "icepack"
    bitstream = "top.bin"
    bram_bytes = 512
    bram_shapes = (256, 16, 1), (512, 8, 8), (1024, 4, 4), (2048, 2, 2)
    # nextpnr does not time the LUT inputs that its router swaps, and was up to 10.6% above icetime.
    timing_margin = 1.12
    device_options, pin_options = "--{0.name} --package {0.package}", "--pcf pins"
    # An enable reaches its counters sooner through the datapath than through a global buffer.
    route_options = (
        "--no-promote-ce --placer-heap-timingweight 30 --placer-heap-critexp 4 --asc layout"
    )
    pack_options = "layout top.bin"

    @classmethod
    def of(cls, platform: Platform) -> "Ice40":
        device = platform.device
        chip = CHIPS[SHARED_DIES.get(device, device.removeprefix("iCE40").lower())]
        suffix = ":4k" if device in ("iCE40LP4K", "iCE40HX4K") else ""
        return replace(chip, package=platform.package.lower() + suffix)

    def limit_mhz(self, usage: Usage) -> float:
        return SPRAM_MAX_MHZ if usage.sprams else self.max_mhz

    @property
    def _die(self) -> str:
        return self.name.lstrip("hlpux")

    def pll_choices(self, input_hz: int) -> Iterator[tuple[float, Dividers]]:
        """With simple feedback, output = input × (DIVF + 1) / ((DIVR + 1) × 2^DIVQ)."""
        if self.package in NO_PLL.get(self._die, ()) or input_hz > 133e6:
            return
        for divr, divf, divq in product(range(16), range(128), range(1, 7)):
            detector = input_hz / (divr + 1)
            oscillator = detector * (divf + 1)
            hz = oscillator / 2**divq
            if detector >= 10e6 and 533e6 <= oscillator <= 1066e6 and 16e6 <= hz <= 275e6:
                filter_range = 1 + sum(detector >= step for step in FILTER_STEPS_HZ)
                yield hz, {"DIVR": divr, "DIVF": divf, "DIVQ": divq, "FILTER_RANGE": filter_range}

    @property
    def pll_pin(self) -> str | None:
        return PLL_PADS.get(self._die, {}).get(self.package)

    def pll(self, setting: Dividers, pin: str, source: Value, out: Value, lock: Value) -> Instance:
        on_pad = pin == self.pll_pin
        return Instance(
            "SB_PLL40_PAD" if on_pad else "SB_PLL40_CORE",
            ("i", "PACKAGEPIN" if on_pad else "REFERENCECLK", source),
            *(("p", *divider) for divider in setting.items()),
            p_FEEDBACK_PATH="SIMPLE",
            i_RESETB=1,
            i_BYPASS=0,
            o_PLLOUTGLOBAL=out,
            o_LOCK=lock,
        )

    def oscillator(self, hz: int, clock: Signal) -> Instance:
        if hz not in HFOSC_HZ:
            return Instance("SB_LFOSC", i_CLKLFEN=1, i_CLKLFPU=1, o_CLKLF=clock)
        divider = f"0b{HFOSC_HZ.index(hz):02b}"
        return Instance("SB_HFOSC", p_CLKHF_DIV=divider, i_CLKHFEN=1, i_CLKHFPU=1, o_CLKHF=clock)

    def without_contents(self, rtlil: str) -> tuple[str, Callable[[str, str], str]]:
        rtlil, contents = take_contents(rtlil)
        return rtlil, partial(put_contents, contents)

    def synthesis(self, *, tight: bool, fast: bool) -> str:
        synth = "synth_ice40 -dffe_min_ce_use 4 -top top"
        if self.name.startswith("u"):  # Told how slow its wires are, ABC keeps the logic shallow.
            synth = f"scratchpad -set synth_ice40.abc9.W {ULTRA_WIRE_PS}; {synth} -device u"
        steps = [f"{synth} -run :map_ram", MAP_RAM, f"{synth} -run map_ram:map_ffs"]
        shallow = self.name.startswith("u") and fast and not tight
        script = f"scratchpad -set abc9.script {SHALLOW_LOGIC}\n" * shallow
        return script + "; ".join([*steps, *[SHARED_RESETS] * tight, f"{synth} -run map_ffs:"])

    def constraint(self, port: str, pin: Pin) -> str:
        return f"set_io {'-pullup yes ' * pin.pulled_up}{port} {pin.name}\n"

    def usage(self, used: Mapping[str, int]) -> Usage:
        return Usage(*(used.get(f"ICESTORM_{part}", 0) for part in ("LC", "RAM", "SPRAM", "DSP")))


def stock_boards() -> list[str]:
    """The modules of amaranth-boards that hold an iCE40 platform."""
    modules = Path(amaranth_boards.__path__[0]).glob("*.py")
    ice40 = re.compile(rb"(LatticeICE40|SiliconBlue)Platform")
    return [path.stem for path in modules if ice40.search(path.read_bytes())]


CHIPS = {
    chip.name: chip
    for chip in (
        Ice40("lp384", "qn32", Usage(384, 0), 60, 240, 7_400),
        Ice40("lp1k", "qn84", Usage(1280, 16), 60, 240, 32_300),
        Ice40("lp8k", "cm225", Usage(7680, 32), 60, 240, 135_200),
        Ice40("hx1k", "tq144", Usage(1280, 16), 96, 275, 32_300),
        Ice40("hx8k", "ct256", Usage(7680, 32), 96, 275, 135_200),
        Ice40("u4k", "sg48", Usage(3520, 20, dsps=4), 48, 150, 71_400),
        Ice40("up5k", "sg48", Usage(5280, 30, sprams=4, dsps=8), 48, 150, 104_200),
    )
}
