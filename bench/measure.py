"""Size and speed of a bare component, whose ports become pins."""

import re
from typing import NamedTuple

from amaranth.back import rtlil

from fmnn_hdl.targets.flow import Flow
from fmnn_hdl.targets.ice40 import CHIPS

_PATH = re.compile(r"Critical path report for clock.*?ns routing", re.DOTALL)


class Measurement(NamedTuple):
    """What a component uses, with its clock rate and slowest path for each placement seed."""

    logic_cells: int
    brams: int
    fmax_mhz: list[float]
    critical_paths: list[str]


def measure(component, chip, seeds=(1,)):
    """Place and route on "hx1k", "up5k" or "hx8k", which have 96, 39 and 206 pins."""
    flow, design = Flow(CHIPS[chip]), rtlil.convert(component, emit_src=False)
    _, usage = flow.synthesize(design)
    layouts = [flow.route(design, mhz=flow.chip.usual_mhz, seed=seed) for seed in seeds]
    paths = ["".join(_PATH.findall(layout.run.log)[:1]) for layout in layouts]
    return Measurement(usage.logic_cells, usage.brams, [each.fmax_mhz for each in layouts], paths)
