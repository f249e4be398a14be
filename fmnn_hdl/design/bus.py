"""The registers, behind SPI or a bus inside the chip."""

import zlib
from typing import TYPE_CHECKING, Any

import msgspec
from amaranth.hdl import Module
from amaranth.lib import wiring

from fmnn_hdl.board.pins import SPI_PORTS
from fmnn_hdl.data.encoding import StreamEncoding
from fmnn_hdl.design.stage import Design, Panel, Stage
from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware import AxiLiteTarget, CoreProfile, SpiTarget, WishboneTarget
from fmnn_hdl.gateware.buses.shared import SpiCore
from fmnn_hdl.gateware.buses.spi import CLOCKS_PER_BIT
from fmnn_hdl.gateware.commands import Core, ExtendedOp, Op

if TYPE_CHECKING:
    from fmnn_hdl.networks.network import SavedNetwork

BUSES = {"wishbone": WishboneTarget, "axi-lite": AxiLiteTarget, "spi": SpiTarget}
HEADER = "fmnn.h"


class BusStage(Stage):
    name = "bus"

    def wanted(self) -> bool:
        return self.plan.spi or bool(self.plan.bus)

    def prepare(self) -> None:
        plan, _ = self.plan, self.network  # which refuses a plan with no network
        if plan.bus and (plan.spi or plan.link):
            raise UserError(
                f"Only SPI can share a core. With {plan.bus}, leave out SPI and the link."
            )
        self.pin_uses = {port: [f"SPI {port.removeprefix('spi_').upper()}"] for port in SPI_PORTS}
        self.cells = 125 + 80 * plan.link  # the link brings an arbiter

    def wrap(self, core: Core) -> wiring.Component:
        if self.plan.link:
            return SpiCore(core, bus_profile(self.inner), clock_hz=self.target.clock_hz)
        return BUSES[self.plan.bus or "spi"](core, bus_profile(self.inner))

    def connect(self, m: Module, block: Any, panel: Panel) -> None:
        if self.plan.link:
            panel.timed_out = block.timed_out

    def notes(self) -> list[str]:
        if not self.plan.link:
            return []
        fastest = self.target.clock_hz / CLOCKS_PER_BIT / 1e6
        return [f"Use SPI mode 0 at 3.3 V and up to {fastest:g} MHz, with the driver in {HEADER}."]


def bus_profile(design: Design) -> CoreProfile:
    """The rows and the commands that a bus lets pass to `design`."""
    network = design.stages[0].network
    encoding, outer = network.encoding, design.stages[1:]
    commands = [op for stage in outer if stage.on_bus for op in stage.commands]
    if design.regions and not design.plan.learner:  # a learner has the port to state anyway
        commands += [Op.READ, Op.WRITE]
    return CoreProfile(
        inputs=encoding.n_inputs,
        targets=len(encoding.target_names) * bool(design.plan.learner),
        classes=len(encoding.labels) * design.has(ExtendedOp.DECIDE),
        more_commands=tuple(commands),
        fingerprint=_fingerprint(network),
    )


def _fingerprint(network: "SavedNetwork") -> int:
    """A hash of what a header relies on. Learning does not change it.

    It is never all zeros or all ones, which is how a bus reads with no module on it.
    """
    encoding = network.encoding
    facts = (encoding.features, encoding.labels, encoding.ranges, encoding.levels, encoding.frames)
    more = encoding.sample_rate if isinstance(encoding, StreamEncoding) else encoding.differences
    weight_limits = network.learner and network.learner.spec.weight_limits
    sizes = (network.shape, network.top_answer, weight_limits)
    return 1 + zlib.crc32(msgspec.json.encode((facts, more, sizes))) % 0xFFFE
