"""Synthesis, place and route, and packing, for any family."""

import json
import logging
import re
from dataclasses import dataclass
from subprocess import TimeoutExpired
from typing import NamedTuple

from fmnn_hdl.errors import UserError
from fmnn_hdl.targets.chip import Chip, DoesNotFit, Usage, shortages
from fmnn_hdl.targets.memories import allow_collisions
from fmnn_hdl.toolchain.cache import remembered
from fmnn_hdl.toolchain.tools import Run, ToolError, run_on, tool_versions

logger = logging.getLogger(__name__)

FULL = 0.75  # of the logic cells: a larger design is synthesized to be easy to place
ROUTE_MINUTES = 20  # for each 8,000 logic cells of the chip
PLACEMENTS = 3  # On a nearly full chip, one seed can fail where the next succeeds.
_NO_SUCH_PIN = re.compile(r"(?:a pin named '|constrained to pin '|^Pin )(\w+)(?:'| not found)")
_CROWDED = re.compile(
    r"^ERROR: .*(legal placement|Failed to expand region|failed to place (chain|cell))", re.I | re.M
)


class Layout(NamedTuple):
    """A routed design, as the packer takes it. `fmax_mhz` has no margin, and may be infinite."""

    text: str
    usage: Usage
    fmax_mhz: float
    run: Run


@dataclass
class Flow:
    """Runs the tools on designs with a module `top`, or recalls their results.

    `constraints` give the ports their pins. `ran_tools` says whether any tool had to run.
    """

    chip: Chip
    constraints: str = ""
    fast: bool = True  # whether to spend cells on a higher clock rate
    ran_tools: bool = False

    def synthesize(self, rtlil: str, *, tight: bool = False) -> tuple[str, Usage]:
        """The netlist, and what it uses once packed, whether or not that fits."""
        commands = self.chip.synthesis(tight=tight, fast=self.fast)
        script = f"read_rtlil top.il\n{commands}\nwrite_json top.json\n"
        design, _ = self.chip.without_contents(allow_collisions(rtlil))
        run = self._run("yosys", "-q top.ys", {"top.il": design, "top.ys": script}, "Synthesizing")
        netlist = run.files["top.json"].decode()
        report = json.loads(self._nextpnr(netlist, "--pack-only").files["report.json"])
        return netlist, self.chip.usage({k: n["used"] for k, n in report["utilization"].items()})

    def route(self, rtlil: str, *, mhz: float, seed: int = 1) -> Layout:
        """Place and route, aiming at `mhz`. The caller judges the timing."""
        chip, (netlist, usage) = self.chip, self.synthesize(rtlil)
        if FULL < usage.logic_cells / chip.capacity.logic_cells <= 1:
            netlist, usage = self.synthesize(rtlil, tight=True)
        if shortages(usage, chip.capacity):
            raise DoesNotFit(usage, chip)
        doing = f"Placing and routing {usage.logic_cells} logic cells"
        options = f"{chip.route_options} --write routed.json --timing-allow-fail --freq {mhz:g}"
        for retry in range(PLACEMENTS):
            run = self._nextpnr(netlist, f"{options} --seed {seed + 1000 * retry}", doing)
            if run.files:
                break
            _refuse_pins(run.log, chip)
        else:
            raise DoesNotFit(usage, chip)
        clocks = json.loads(run.files["report.json"])["fmax"].values()
        fmax = min((clock["achieved"] for clock in clocks), default=float("inf"))
        # No clock is slow enough to mend a hold time.
        fmax = 0 if "Hold/min time violation" in run.log else chip.fmax_mhz(fmax, run.files)
        _, fill = chip.without_contents(rtlil)
        text = run.files.get("layout", run.files["routed.json"]).decode()
        return Layout(fill(netlist, text), usage, fmax, run)

    def pack(self, layout: Layout) -> bytes:
        """The bitstream. New weights alone make it run, so this is not counted in `ran_tools`."""
        chip = self.chip
        run = Flow(chip)._run(chip.tools[1], chip.pack_options, {"layout": layout.text})
        return run.files[chip.bitstream]

    def _nextpnr(self, netlist: str, options: str, doing: str = "") -> Run:
        chip, inputs = self.chip, {"top.json": netlist, "pins": self.constraints}
        pins, files = chip.pin_options * bool(self.constraints), "top.json --report report.json"
        options = f"{chip.device_options} {pins} {options} --json {files}"
        minutes = ROUTE_MINUTES * -(-chip.capacity.logic_cells // 8000)
        try:
            return self._run(chip.tools[0], options, inputs, doing, 60 * minutes)
        except TimeoutExpired as error:
            raise UserError(
                f"Place and route did not finish in {minutes} minutes: the chip is too "
                "crowded. Use a smaller network or a board with a larger chip."
            ) from error
        except ToolError as error:
            _refuse_pins(error.log, chip)
            raise

    def _run(
        self, tool: str, options: str, inputs: dict[str, str], doing: str = "", seconds: int = 0
    ) -> Run:
        """A run that finds the chip too crowded writes no files, and is remembered too."""
        args = options.format(self.chip).split()

        def run() -> Run:
            self.ran_tools = True
            if doing:
                logger.info(doing)
            try:
                return run_on(tool, args, inputs, seconds or None)
            except ToolError as error:
                if "--pack-only" in args or not _CROWDED.search(error.log):
                    raise
                return Run(error.log, {})

        return remembered((tool, tool_versions(tool), args, inputs), run)


def _refuse_pins(log: str, chip: Chip) -> None:
    """Explain a failure that the choice of pins has caused."""
    said = " ".join(re.findall(r"^ERROR: (.*)", log, re.MULTILINE))
    where = f"the {chip.title} ({chip.package})"
    if pin := _NO_SUCH_PIN.search(said):
        raise UserError(f"There is no I/O pin {pin[1]} on {where}. Check the board's pinout.")
    if "PLL" in said:
        raise UserError(
            f"The PLL cannot be used with these pins on {where}. Choose other pins, or run at "
            f"the board's own clock rate. nextpnr said: {said}"
        )
    if "$sb_io" in said:
        raise UserError(f"The design has more ports than there are pins on {where}.")
