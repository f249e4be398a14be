"""What a stage says of itself, and what follows from a list of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from amaranth.hdl import Const, Module, Value
from amaranth.lib import wiring

from fmnn_hdl.design.plan import Plan, Target
from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware.commands import CoreSignature, Opcode
from fmnn_hdl.gateware.interface.state import Region
from fmnn_hdl.gateware.link.identity import Identity
from fmnn_hdl.gateware.parts.ports import forward
from fmnn_hdl.targets.chip import Chip, Usage

if TYPE_CHECKING:
    from fmnn_hdl.networks.network import SavedNetwork
    from fmnn_hdl.networks.pulse import PulseNetwork

Kind = TypeVar("Kind", bound="Stage")
LEDS = 8
LOW = Const(0)


class Panel:
    """What the stages tell those further out beside the command stream, and the LEDs."""

    busy: Value = LOW  # starting or training, so the board does no work of its own
    warning: Value = LOW  # not ready, for another reason
    restored: Value = LOW  # the flash holds a saved state
    timed_out: Value = LOW  # a strobe: a silent host has lost the core
    leds: Value = LOW  # all but the first two
    alarm: Value = LOW  # has LED 0 alone show `blink`
    blink: Value = LOW


class Stage:
    """One feature of a design: a block around the core that the stages `inner` have made.

    A subclass overrides what it has, or sets it in `prepare`. That must be cheap, since `build`
    tries hundreds of designs.
    """

    name: ClassVar[str]  # in a board's identity
    commands: Sequence[Opcode] = ()  # that it carries out
    on_bus = True  # whether a bus lets them pass
    regions: Mapping[Region, int] = {}  # the words of state that it keeps
    volatile = False  # whether they are in memory that a bitstream cannot fill
    clocks = 0  # the most that it adds to answering one row and teaching it
    cells = brams = sprams = 0  # about what it takes of an iCE40, beside its `memories`
    memories: Sequence[tuple[int, int]] = ()  # the width and depth of each
    pin_uses: Mapping[str, list[str]] = {}  # what each pin of its ports is for

    def __init__(self, inner: "Design") -> None:
        self.inner, self.plan, self.target = inner, inner.plan, inner.target

    def wanted(self) -> bool:
        return True

    def prepare(self) -> None:
        """Raise a `UserError` that says why, if it cannot be part of this design."""

    def wrap(self, core: Any) -> wiring.Component:
        """Its block. Those of its members that are in the block's `pads` become pins."""
        raise NotImplementedError

    def connect(self, m: Module, block: Any, panel: Panel) -> None:
        """Join its block's other members."""

    def usage(self, chip: Chip) -> list[Usage]:
        memories = (chip.memory_usage(*shape) for shape in self.memories)
        return [Usage(self.cells, self.brams, self.sprams), *memories]

    def identity(self) -> dict[str, Any]:
        """Its fields of `Identity`."""
        return {}

    def notes(self) -> list[str]:
        """What a user must know to use it."""
        return []

    @property
    def network(self) -> "SavedNetwork":
        if self.plan.network is None:
            raise UserError(f"A design with no network can have no {self.name}.")
        return self.plan.network

    @property
    def learner(self) -> "PulseNetwork":
        return self.require_learner(f"have the {self.name}")

    def require_learner(self, doing: str) -> "PulseNetwork":
        if self.plan.learner is None:
            raise UserError(f"Only a pulse network with its learning logic can {doing}.")
        return self.plan.learner


@dataclass(frozen=True)
class Design:
    """The `stages` that a plan asks for on a target, from the inside out."""

    plan: Plan
    target: Target
    stages: tuple[Stage, ...] = ()

    def find(self, kind: type[Kind]) -> Kind | None:
        return next((stage for stage in self.stages if isinstance(stage, kind)), None)

    def has(self, op: Opcode) -> bool:
        return any(each is op for each in self.commands)

    @property
    def commands(self) -> list[Opcode]:
        """In the order of their words."""
        by_word = {op.word: op for stage in self.stages for op in stage.commands}
        return [by_word[word] for word in sorted(by_word)]

    @property
    def regions(self) -> dict[Region, int]:
        """The words in each, in the order of a saved state."""
        return dict(sorted(each for stage in self.stages for each in stage.regions.items()))

    @cached_property
    def first_state(self) -> dict[Region, list[int]]:
        """What each region holds at power-on, if no state is saved."""
        return {region: self.stages[0].network.region_words(region) for region in self.regions}

    @property
    def usage(self) -> Usage:
        """About what it takes of the target's chip, without running the tools."""
        assert self.target.chip, "only a design for a chip has a size"
        parts = [part for stage in self.stages for part in stage.usage(self.target.chip)]
        return Usage(
            round(sum(part.logic_cells for part in parts) * self.target.chip.cell_ratio),
            sum(part.brams for part in parts),
            sum(part.sprams for part in parts),
        )

    @property
    def clocks(self) -> int:
        """The most clocks in which it answers one row, and is taught it."""
        return sum(stage.clocks for stage in self.stages)

    @property
    def patience(self) -> int:
        """More clocks than it takes over any one command, or over a TRAIN of a few rows."""
        return 100_000 + 2 * self.clocks + 32 * self.stages[0].clocks

    @property
    def identity(self) -> Identity:
        fields = {name: value for stage in self.stages for name, value in stage.identity().items()}
        names = tuple(stage.name for stage in self.stages[1:])
        regions = {int(region): words for region, words in self.regions.items()}
        fields |= {"stages": names, "regions": regions, "clock_hz": self.target.clock_hz}
        return Identity(**fields)

    @property
    def pin_uses(self) -> dict[str, list[str]]:
        return {port: uses for stage in self.stages for port, uses in stage.pin_uses.items()}

    @property
    def notes(self) -> list[str]:
        return [note for stage in self.stages for note in stage.notes()]

    def component(self) -> Any:
        """The gateware. With no link and no bus, its ports include a core's two streams."""
        plan = self.plan
        if (plan.pins or plan.sensor or (plan.spi and plan.link)) and not self.target.clock_hz:
            raise UserError("Pins, a sensor and a shared SPI port need the target's `clock_hz`.")
        blocks: list[Any] = []
        for stage in self.stages:
            blocks.append(stage.wrap(blocks[-1] if blocks else None))
        if not any(hasattr(block, "pads") for block in blocks):
            return blocks[-1]
        return TopLevel(dict(zip(self.stages, blocks, strict=True)))


class TopLevel(wiring.Component):
    """The outermost of `blocks`, with the pads of them all."""

    def __init__(self, blocks: dict[Stage, Any]) -> None:
        self._blocks, self._outermost = blocks, [*blocks.values()][-1]
        self.pads = {
            name: pad for each in blocks.values() for name, pad in getattr(each, "pads", {}).items()
        }
        members = self._outermost.signature.members
        if "commands" in members:
            members = CoreSignature().members
        elif hasattr(self._outermost, "pads"):
            members = {}
        self._ports = dict(members)
        super().__init__(self._ports | self.pads)

    def elaborate(self, platform: object) -> Module:
        m, panel = Module(), Panel()
        m.submodules.core = self._outermost
        forward(m, self, self._outermost, *self._ports)
        for stage, block in self._blocks.items():
            forward(m, self, block, *getattr(block, "pads", ()))
            stage.connect(m, block, panel)
        return m
