"""Saving the regions of the stages inside to flash, and starting from them."""

from functools import cached_property
from typing import Any

from amaranth.hdl import Module

from fmnn_hdl.board.columns import state_key
from fmnn_hdl.design.stage import Panel, Stage
from fmnn_hdl.gateware.commands import Core, ExtendedOp, Op
from fmnn_hdl.gateware.flash.core import FlashCore
from fmnn_hdl.gateware.flash.layout import Section, State, check_words
from fmnn_hdl.gateware.flash.nor import FLASH_PINS


class FlashStage(Stage):
    name = "flash"
    commands = (ExtendedOp.FLASH,)
    cells, brams = 290, 1

    def wanted(self) -> bool:
        return bool(self.plan.remembers)

    def prepare(self) -> None:
        self.require_learner("save to flash")
        check_words(sum(self.inner.regions.values()))
        self.pin_uses = {port: [f"flash {port.upper()}"] for port in FLASH_PINS}
        stages = self.inner.stages
        self.unfilled = [region for each in stages if each.volatile for region in each.regions]

    @cached_property
    def state(self) -> State:
        """The key of its saved states, and the first state if the bitstream cannot hold it."""
        first, boot = self.inner.first_state, self.plan.boot_training
        named = {region.name.lower(): words for region, words in first.items()}
        key = state_key(self.learner, named, boot.last_weights.tolist() if boot else [])
        needed = any(any(first[region]) for region in self.unfilled)
        return State(key, [word for words in first.values() for word in words] if needed else [])

    def wrap(self, core: Core) -> FlashCore:
        sections = [
            Section(words, Op.READ.word, Op.WRITE.word, region in self.unfilled, region.select)
            for region, words in self.inner.regions.items()
        ]
        return FlashCore(core, sections=sections, key=self.state.key, base=self.target.flash_base)

    def connect(self, m: Module, block: FlashCore, panel: Panel) -> None:
        panel.restored = block.kept
        panel.busy |= ~block.booted
        panel.warning |= block.busy | block.failed | ~block.kept & self.plan.in_spram

    def identity(self) -> dict[str, Any]:
        return {"state_key": self.state.key}

    def notes(self) -> list[str]:
        return ["It starts from its saved state, if the flash has one. `fmnn save` makes one."]
