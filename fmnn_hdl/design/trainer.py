"""Learning stored rows: the trainer, what it is told at power-on, and the scorer of the result."""

from typing import Any

from amaranth.hdl import Cat, Module

from fmnn_hdl.design.network import is_loaded_at_boot
from fmnn_hdl.design.plan import BootTraining
from fmnn_hdl.design.stage import LEDS, Panel, Stage
from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware import BlockStore, Trainer
from fmnn_hdl.gateware.commands import DATA_BITS, Core, Op, begin_commands, command, train_commands
from fmnn_hdl.gateware.parts.spram import SPRAM_BLOCKS
from fmnn_hdl.gateware.trainer.boot import Boot
from fmnn_hdl.gateware.trainer.scorer import Scorer
from fmnn_hdl.gateware.trainer.store import SpramStore
from fmnn_hdl.spec import Schedule

USUAL_ROWS = 256


class ScorerStage(Stage):
    name = "scorer"
    commands, on_bus = (Op.ALLOW, Op.JUDGE), False
    cells = 80

    def wanted(self) -> bool:
        return bool(self.plan.boot_training)

    def prepare(self) -> None:
        self.require_learner("learn at power-on")
        if not self.plan.has_trainer:
            raise UserError("Learning at power-on needs the trainer, so no --sensor and no SPRAM.")

    def wrap(self, core: Core) -> Scorer:
        return Scorer(core)

    def connect(self, m: Module, block: Scorer, panel: Panel) -> None:
        panel.warning |= ~block.passing


class TrainerStage(Stage):
    name = "trainer"
    commands = (Op.STORE, Op.ROWS, Op.LENGTH, Op.TRAIN, Op.STATUS, Op.STOP)

    def wanted(self) -> bool:
        return self.plan.has_trainer

    def prepare(self) -> None:
        plan, boot, chip = self.plan, self.plan.boot_training, self.target.chip
        if self.target.spram and not (plan.store_bytes or boot):
            self.size, self.cells, self.sprams = SpramStore.size, 300, SPRAM_BLOCKS
        else:
            needed = boot.samples.size if boot else USUAL_ROWS * self.learner.spec.columns
            block = chip.bram_bytes if chip else 1
            self.size = plan.store_bytes or -(-needed // block) * block
            self.cells, self.memories = 255, [(8, self.size)]

    def wrap(self, core: Core) -> Trainer:
        if self.sprams:
            return Trainer(core, store=self.target.spram_store(size=self.size))
        rows = boot.samples.ravel().tolist() if (boot := self.plan.boot_training) else []
        return Trainer(core, store=BlockStore(size=self.size, init=rows))

    def connect(self, m: Module, block: Trainer, panel: Panel) -> None:
        panel.busy |= block.stages != 0
        panel.leds = Cat(block.stages > n for n in range(LEDS - 2))

    def identity(self) -> dict[str, Any]:
        return {"capacity": self.size // self.learner.spec.columns}

    def notes(self) -> list[str]:
        if not (boot := self.plan.boot_training):
            return []
        right = f"{len(boot.samples) - boot.mistakes:,} of the {len(boot.samples):,} rows right"
        sign = f" LED 1 lights when it gets {right}, as the model does." * self.plan.link
        again = " After each reset it learns the table once more." * (not self.target.chip)
        return [f"At power-on it learns its table from random weights.{sign}{again}"]


class BootStage(Stage):
    name = "boot"
    cells, brams = 30, 1

    def wanted(self) -> bool:
        return bool(self.plan.boot_training) or is_loaded_at_boot(self.plan, self.target)

    def wrap(self, core: Core) -> Boot:
        boot, script = self.plan.boot_training, []
        if is_loaded_at_boot(self.plan, self.target):
            weights = boot.first_weights if boot else self.learner.weights
            script = [command(Op.REWIND), *(command(Op.WRITE, each) for each in weights.tolist())]
        return Boot(core, script=script + (training_script(boot) if boot else []))

    def connect(self, m: Module, block: Boot, panel: Panel) -> None:
        panel.busy |= ~block.booted


def training_script(boot: BootTraining) -> list[int]:
    """Train, and then predict every row once. More mistakes than the model made are a failure."""
    rows = len(boot.samples)
    return [
        *begin_commands(rows, boot.seed),
        *train_commands(boot.schedule),
        command(Op.ALLOW, min(boot.mistakes, (1 << DATA_BITS) - 1)),
        *train_commands(Schedule(rows), scoring=True),
    ]
