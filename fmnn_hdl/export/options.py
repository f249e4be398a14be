"""`Export`: which module to make from a saved network."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

from amaranth.lib import wiring

from fmnn_hdl.design import Design, PinOptions, Plan, SensorOptions, Target, assemble
from fmnn_hdl.design.bus import BUSES, bus_profile
from fmnn_hdl.design.plan import BootTraining
from fmnn_hdl.errors import UserError
from fmnn_hdl.export.bare import BareCircuit, BareNetwork
from fmnn_hdl.export.ports import stream_ports
from fmnn_hdl.frozen.network import FrozenNetwork
from fmnn_hdl.gateware import CoreProfile
from fmnn_hdl.gateware.link.framing import MIN_DIVISOR
from fmnn_hdl.networks.network import SavedNetwork
from fmnn_hdl.spec import check_range
from fmnn_hdl.targets.clock import BAUD_TOLERANCE, suits_baud

Interface = Literal["stream", "bare", "wishbone", "axi-lite", "spi"]

MOST_PARALLEL = 256  # synapses; a larger network fits no iCE40 unless it is folded
DEFAULT_LANES = 16
MAX_PARALLEL, MAX_FOLDED = 4096, 1 << 18  # synapses
MAX_STORE_BYTES = 1 << 18


@dataclass(frozen=True, kw_only=True)
class Export:
    """What to generate.

    Parameters
    ----------
    name
        The module's.
    interface
        Its ports: the core's two streams; the network alone, with no commands; or a bus.
    rows
        Add a trainer with room for this many rows.
    lanes
        Fold the network onto this many lanes; 0 is parallel. By default only large ones are folded.
    learns
        If false, leave out the learning logic.
    adapts
        Add an example memory, for TEACH.
    with_decider
        Add DECIDE, even where no bus, sensor or example memory brings it.
    silicon
        Spend as few flip-flops as can be, as in `Plan`. Only a network with modes gets a decider.
    pins, sensor, remembers, link
        Add what a board has, as in `Plan`. The link replaces the streams, or shares with SPI.
    boot_training
        What it learns by itself at power-on, in place of starting from the network's weights.
    clock_hz, baud
        The rates that pins, a sensor and the link are to be built for.
    """

    network: SavedNetwork
    name: str = "fmnn"
    interface: Interface = "stream"
    rows: int | None = None
    lanes: int | None = None
    learns: bool = True
    adapts: bool = False
    with_decider: bool = False
    silicon: bool = False
    pins: PinOptions | None = None
    sensor: SensorOptions | None = None
    remembers: bool = False
    link: bool = False
    boot_training: BootTraining | None = None
    clock_hz: int = 0
    baud: int = 115_200

    def __post_init__(self) -> None:
        if self.interface not in (choices := get_args(Interface)):
            raise UserError(f"the interface must be one of {choices}, not {self.interface!r}")
        if self.interface == "bare":
            self._check_bare()
        learner = self.network.learner
        if self.rows is not None:
            if not (self.learns and learner):
                raise UserError("Only a pulse network with its learning logic can have a trainer.")
            most = MAX_STORE_BYTES // learner.spec.columns
            check_range("the trainer's rows", self.rows, 1, most)
        if boot := self.boot_training:
            check_range("the bytes of the table to learn", boot.samples.size, 1, MAX_STORE_BYTES)
        if learner:
            form, most = ("folded", MAX_FOLDED) if self.chosen_lanes else ("parallel", MAX_PARALLEL)
            check_range(f"the synapses of a {form} module", self.network.synapses, 1, most)
        if (self.pins or self.sensor or self.link) and self.clock_hz <= 0:
            raise UserError(
                "Pins, a sensor and the link keep time, so give the clock with --clock."
            )
        if self.link and not suits_baud(self.clock_hz, self.baud):
            raise UserError(
                f"A clock of {self.clock_hz / 1e6:g} MHz cannot make {self.baud:,} baud: a bit "
                f"must last {MIN_DIVISOR} or more whole clocks, within {BAUD_TOLERANCE:.1%}."
            )
        _ = self.design

    @property
    def chosen_lanes(self) -> int | None:
        network = self.network
        if self.lanes is None and network.learner and self.interface != "bare" and not self.silicon:
            folded = min(DEFAULT_LANES, max(network.shape[1:]))
            return folded if network.synapses > MOST_PARALLEL else None
        return self.lanes or None

    @cached_property
    def design(self) -> Design:
        learner, interface, boot = self.network.learner, self.interface, self.boot_training
        stored = self.rows * learner.spec.columns if self.rows and learner else 0
        plan = Plan(
            network=self.network,
            lanes=self.chosen_lanes,
            silicon=self.silicon,
            decides=False if self.silicon and not self.network.modes else self.with_decider or None,
            learns=self.learns,
            boot_training=boot,
            store_bytes=max(stored, boot.samples.size if boot else 0),
            adapts=self.adapts or None,
            remembers=self.remembers,
            pins=self.pins,
            sensor=self.sensor,
            spi=interface == "spi",
            bus=interface if interface in ("wishbone", "axi-lite") else None,  # type: ignore[arg-type]
            link=self.link,
        )
        divisor = round(self.clock_hz / self.baud)
        return assemble(plan, Target(clock_hz=self.clock_hz, divisor=divisor))

    @property
    def profile(self) -> CoreProfile:
        """What its core takes, for a bus around it."""
        return bus_profile(self.design)

    def component(self) -> wiring.Component:
        """The module, for a design in Amaranth."""
        network = self.network
        if self.interface in BUSES or self.link:
            return self.design.component()
        if self.interface == "stream":
            return stream_ports(self.design.component())
        if isinstance(network, FrozenNetwork):
            return BareCircuit(network)
        return BareNetwork(network.require_learner("It has no bare form."), learns=self.learns)

    def _check_bare(self) -> None:
        added = self.adapts, self.with_decider, self.pins, self.sensor, self.remembers, self.link
        if self.rows is not None or self.lanes or self.boot_training or any(added):
            raise UserError("A bare module has no commands, and so no lanes and no further stages.")
        if self.network.encoding.frames:
            raise UserError("A network of frames needs its front end, so it cannot be bare.")
        if isinstance(self.network, FrozenNetwork) and self.network.circuit != "parallel":
            raise UserError("A bare module needs the parallel circuit. Choose it in `fmnn freeze`.")
