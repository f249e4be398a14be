"""The stages for TEACH and DECIDE: the example memory, the decider and the picker."""

from typing import Any

from fmnn_hdl.design.network import row_clocks
from fmnn_hdl.design.stage import Stage
from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware import BlockStore, Decider, ExampleMemory
from fmnn_hdl.gateware.adaptive.picker import Picker
from fmnn_hdl.gateware.commands import Core, ExtendedOp
from fmnn_hdl.gateware.interface.state import SHORTCUTS, Region

SLOT_CLOCKS = 5


class ExamplesStage(Stage):
    name = "examples"

    def wanted(self) -> bool:
        plan, network = self.plan, self.plan.learner
        has_classes = network and plan.classifies and not network.has_one_class
        needed = bool(network and (plan.pins or (plan.sensor and has_classes)))
        return needed if plan.adapts is None else plan.adapts

    def prepare(self) -> None:
        plan, network = self.plan, self.require_learner("keep examples")
        self.layout = layout = network.example_memory.layout(network.spec)
        self.commands = (ExtendedOp.TEACH,)
        # Beside pins, a small chip has no room to read and write them.
        if plan.remembers or not (plan.pins and self.target.is_small):
            self.commands += SHORTCUTS[Region.EXAMPLES]
            self.regions = {Region.EXAMPLES: layout.state_bytes}
        self.cells = 190 + 50 * bool(self.regions)
        # A sensor's design leaves SPRAM free, but only flash can put the first examples there.
        self.sprams = self.volatile = bool(plan.sensor and self.target.spram and plan.remembers)
        self.memories = [] if self.volatile else [(8, layout.store_bytes)]
        # Each replay learns a row, or else passes over a ring of empty slots.
        learning = row_clocks(plan, network.spec, network.spec.learn_ticks)
        passing = SLOT_CLOCKS * layout.slots
        self.clocks = (1 + layout.replays) * max(learning, passing) + passing

    def wrap(self, core: Core) -> ExampleMemory:
        size, readable = self.layout.store_bytes, bool(self.regions)
        if self.volatile:
            store = self.target.spram_store(size=size)
        else:
            store = BlockStore(size=size, init=self.network.region_words(Region.EXAMPLES))
        return ExampleMemory(core, layout=self.layout, store=store, readable=readable)


class DeciderStage(Stage):
    name = "decider"
    cells = 500

    def wanted(self) -> bool:
        plan = self.plan
        useful = plan.network and (plan.classifies or plan.network.modes)
        needed = plan.spi or plan.bus or plan.sensor or (plan.adapts and plan.classifies)
        return bool(useful and needed) if plan.decides is None else plan.decides

    def prepare(self) -> None:
        self.modes = modes = self.network.class_modes
        self.commands, self.clocks = (ExtendedOp.DECIDE,), 2 * modes.most_clocks
        self.memories = [(8, modes.inputs + 2), (8, modes.layout.state_bytes)]
        if not self.plan.silicon:
            self.commands += (ExtendedOp.TEACH, *SHORTCUTS[Region.MODES])
            self.regions = {Region.MODES: modes.layout.state_bytes}

    def wrap(self, core: Core) -> Decider:
        network = self.network
        return Decider(
            core,
            classes=len(network.encoding.labels),
            spec=network.learner.spec if network.learner else None,
            layout=self.modes.layout,
            init=self.modes.state(),
            writable=bool(self.regions),
        )

    def identity(self) -> dict[str, Any]:
        return {"old_modes": not self.modes.scaled}


class PickerStage(Stage):
    """DECIDE with fewer flip-flops than a decider, for a tapeout of a network with no modes."""

    name = "picker"
    commands = (ExtendedOp.DECIDE,)

    def wanted(self) -> bool:
        return self.plan.silicon and self.plan.classifies and self.plan.decides is False

    def prepare(self) -> None:
        learner = self.network.learner
        if self.network.modes or (learner and not learner.trained):
            raise UserError(
                "With no decider, every row is answered as `known`. "
                "That needs a trained network with no modes."
            )

    def wrap(self, core: Core) -> Picker:
        learner = self.network.learner
        return Picker(core, spec=learner.spec if learner else None)
