"""Lattice's ECP5 family."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product

from amaranth.build import Platform
from amaranth.hdl import Instance, Signal, Value
from amaranth.vendor import LatticePlatform

from fmnn_hdl.targets.chip import Chip, Dividers, Pin, Usage

PREFIXES = {"LFE5U": "", "LFE5UM": "um-", "LFE5UM5G": "um5g-"}  # of nextpnr's device names


@dataclass(frozen=True)
class Ecp5(Chip):
    device: str = ""
    speed: str = "6"

    family = "ECP5"
    platform = LatticePlatform
    tools = "nextpnr-ecp5", "ecppack"
    bitstream = "top.bit"
    cell_ratio, adder_ratio = 0.9, 1.45
    timing_margin = 1.12  # No second analyzer exists for this family, so it keeps the iCE40's.
    device_options = "--{0.device} --package {0.package} --speed {0.speed}"
    pin_options, route_options = "--lpf pins", "--textcfg layout"
    pack_options = "--compress layout top.bit"
    has_flash_clock_pin = False

    @classmethod
    def of(cls, platform: Platform) -> "Ecp5":
        series, _, size = platform.device.partition("-")
        device = PREFIXES[series] + size.replace("F", "k")
        package = platform.package.replace("BG", "CABGA").replace("MG", "CSFBGA")
        return replace(CHIPS[size], package=package, device=device, speed=platform.speed)

    def pll_choices(self, input_hz: int) -> Iterator[tuple[float, Dividers]]:
        """CLKOP closes the loop at the phase detector's rate, and CLKOS divides its oscillator."""
        references = range(1, int(input_hz / 10e6) + 1)  # the phase detector needs 10 MHz
        for reference, feedback, output in product(references, range(1, 81), range(1, 129)):
            oscillator = input_hz / reference * feedback
            if 400e6 <= oscillator <= 800e6:
                dividers = {"CLKI_DIV": reference, "CLKOP_DIV": feedback, "CLKOS_DIV": output}
                yield oscillator / output, dividers | {"CLKFB_DIV": 1}

    def pll(self, setting: Dividers, pin: str, source: Value, out: Value, lock: Value) -> Instance:
        feedback = Signal()
        return Instance(
            "EHXPLLL",
            *(("p", *divider) for divider in setting.items()),
            p_CLKOP_CPHASE=setting["CLKOP_DIV"] - 1,  # no shift of phase
            p_CLKOS_CPHASE=setting["CLKOS_DIV"] - 1,
            p_CLKOP_ENABLE="ENABLED",
            p_CLKOS_ENABLE="ENABLED",
            p_FEEDBK_PATH="CLKOP",
            # The loop's analog settings, as Project Trellis's ecppll gives them.
            a_ICP_CURRENT="12",
            a_LPF_RESISTOR="8",
            a_MFG_ENABLE_FILTEROPAMP="1",
            a_MFG_GMCREF_SEL="2",
            i_RST=0,
            i_STDBY=0,
            i_CLKI=source,
            i_CLKFB=feedback,
            o_CLKOP=feedback,
            o_CLKOS=out,
            o_LOCK=lock,
        )

    def flash_clock(self, clock: Value) -> Instance:
        return Instance("USRMCLK", i_USRMCLKI=clock, i_USRMCLKTS=0)

    def synthesis(self, *, tight: bool, fast: bool) -> str:
        return "synth_lattice -family ecp5 -nodsp -nolutram -nowidelut -top top"

    def constraint(self, port: str, pin: Pin) -> str:
        options = f"IO_TYPE={pin.standard} PULLMODE={pin.pull}"
        return f'LOCATE COMP "{port}" SITE "{pin.name}";\nIOBUF PORT "{port}" {options};\n'

    def usage(self, used: Mapping[str, int]) -> Usage:
        cells = max(used["TRELLIS_COMB"], used["TRELLIS_FF"])  # a cell has one of each
        return Usage(cells, used["DP16KD"], dsps=used["MULT18X18D"])


CHIPS = {
    name: Ecp5(name, "", Usage(cells, brams, dsps=dsps), 75, 270, bitstream_bytes)
    for name, cells, brams, dsps, bitstream_bytes in (
        ("12F", 12_096, 32, 28, 720_000),
        ("25F", 24_288, 56, 28, 720_000),
        ("45F", 43_848, 108, 72, 1_290_000),
        ("85F", 83_640, 208, 156, 2_420_000),
    )
}
