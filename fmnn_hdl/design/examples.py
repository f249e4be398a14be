"""The example memory, with which a network learns in the field without forgetting."""

from collections.abc import Sequence

from fmnn_hdl.design.network import row_clocks
from fmnn_hdl.design.plan import Plan, Target
from fmnn_hdl.design.stage import Stage
from fmnn_hdl.gateware import BlockStore, ExampleMemory
from fmnn_hdl.gateware.commands import Core, ExtendedOp, Opcode
from fmnn_hdl.gateware.interface.state import SHORTCUTS, Region
from fmnn_hdl.gateware.trainer.store import SpramStore, Store
from fmnn_hdl.spec import ExampleLayout
from fmnn_hdl.targets.chip import Usage

SLOT_CLOCKS = 5


class ExamplesStage(Stage):
    name = "examples"

    @staticmethod
    def wanted(plan: Plan, target: Target) -> bool:
        network = plan.learner
        has_classes = network and plan.classifies and not network.has_one_class
        needed = bool(network and (plan.pins or (plan.sensor and has_classes)))
        return needed if plan.adapts is None else plan.adapts

    def check(self) -> None:
        self.require_learner("keep examples")

    @property
    def readable(self) -> bool:
        """Beside pins, a small chip has no room for that."""
        return bool(self.plan.remembers) or not (self.plan.pins and self.target.is_small)

    @property
    def commands(self) -> Sequence[Opcode]:  # type: ignore[override]
        return (ExtendedOp.TEACH, *SHORTCUTS[Region.EXAMPLES] * self.readable)

    @property
    def layout(self) -> ExampleLayout:
        return self.learner.example_memory.layout(self.learner.spec)

    @property
    def volatile(self) -> bool:  # type: ignore[override]
        """A sensor's design leaves SPRAM free, but only flash can put the first examples there."""
        return bool(self.plan.sensor and self.target.spram and self.plan.remembers)

    def wrap(self, core: Core) -> ExampleMemory:
        size = self.layout.store_bytes
        store: Store
        if not self.volatile:
            store = BlockStore(size=size, init=self.first_words(Region.EXAMPLES))
        else:
            store = BlockStore(size=size) if self.target.virtual else SpramStore(size)
        return ExampleMemory(core, layout=self.layout, store=store, readable=self.readable)

    def usage(self) -> list[Usage]:
        store = Usage(0, 0, 1) if self.volatile else self.memory(8, self.layout.store_bytes)
        return [Usage(250, 0), store]

    def clocks(self) -> int:
        """Each replay learns a row, or else passes over a ring of empty slots."""
        spec, layout = self.learner.spec, self.layout
        learning = row_clocks(self.plan, spec, spec.learn_ticks)
        return (1 + layout.replays) * max(
            learning, SLOT_CLOCKS * layout.slots
        ) + SLOT_CLOCKS * layout.slots

    def regions(self) -> dict[Region, int]:
        return {Region.EXAMPLES: self.layout.state_bytes} if self.readable else {}

    def first_words(self, region: Region) -> list[int]:
        return self.learner.example_memory.state(self.learner.spec)
