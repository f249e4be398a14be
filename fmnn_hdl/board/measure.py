"""The size of a bare component."""

from amaranth.back import rtlil
from amaranth.lib import wiring

from fmnn_hdl.targets.chip import Usage
from fmnn_hdl.targets.flow import Flow
from fmnn_hdl.targets.ice40 import CHIPS


def measure_size(component: wiring.Component, chip: str = "up5k") -> Usage:
    """Synthesize and pack only. The component need not fit, and may have any number of ports."""
    _, usage = Flow(CHIPS[chip]).synthesize(rtlil.convert(component, emit_src=False))
    return usage
