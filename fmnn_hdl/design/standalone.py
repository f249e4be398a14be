"""What the stages for pins and for a sensor share: the sequencer, and its answers on pins."""

from typing import TYPE_CHECKING, Any

import numpy as np
from amaranth.hdl import Module, Shape

from fmnn_hdl.data.reading.cells import quoted
from fmnn_hdl.design.stage import Panel, Stage
from fmnn_hdl.gateware.commands import Core, ExtendedOp, PlainOp
from fmnn_hdl.gateware.sensors.layout import FIXED_WORDS
from fmnn_hdl.gateware.standalone.display import INDEX_BITS, AnswerForm, Display, OutputTable
from fmnn_hdl.gateware.standalone.layout import PinLayout
from fmnn_hdl.gateware.standalone.sequencer import Sequencer
from fmnn_hdl.gateware.standalone.source import Source

if TYPE_CHECKING:
    from fmnn_hdl.networks.network import SavedNetwork


class StandaloneStage(Stage):
    """A `Sequencer`. A subclass gives its `source`, and calls `answer_on` as it prepares."""

    has_flags, reports = False, True
    normal_seconds = 0.0

    def source(self) -> Source:
        raise NotImplementedError

    def shown_network(self) -> "SavedNetwork":
        """The network, with its targets in the units of the output pins."""
        return self.network

    def answer_on(self, outputs: PinLayout) -> None:
        network, decides = self.plan.network, self.inner.has(ExtendedOp.DECIDE)
        if network is None or (decides and self.plan.classifies):
            form = AnswerForm(0, Shape(), decides)
        else:
            form = AnswerForm(network.answers_per_row, Shape.cast(network.answer_range), decides)
        self.outputs, self.form, self.saves = outputs, form, self.inner.has(ExtendedOp.FLASH)
        self.commands = (ExtendedOp.RECORD, *[PlainOp.REPORT] * self.reports)
        self.has_table = bool(form.values or outputs.pulsed_targets)
        self.cells += 85 + 65 * self.saves + 20 * outputs.pulsed_targets * outputs.targets
        self.cells += self.reports * (50 + 2 * form.values * form.shape.width + 35 * decides)
        self.cells += 20 * self.has_table
        self.brams += outputs.targets * self.has_table

    def wrap(self, core: Core) -> Sequencer:
        form, layout = self.form, self.outputs
        table = _output_table(self.shown_network(), layout, form) if self.has_table else None
        return Sequencer(
            core,
            self.source(),
            Display(layout, form, table, flags=self.has_flags),
            saves=self.saves,
            reports=self.reports,
            normal_seconds=self.normal_seconds,
            normal_class=(self.network.normal or 0) if self.normal_seconds else 0,
        )

    def connect(self, m: Module, block: Sequencer, panel: Panel) -> None:
        m.d.sync += block.busy.eq(panel.busy)
        m.d.comb += block.restored.eq(panel.restored)
        panel.timed_out = block.timed_out
        panel.warning |= block.learning | block.unsaved

    def identity(self) -> dict[str, Any]:
        return {"report_words": self.reports * (FIXED_WORDS + self.form.values + self.form.decides)}

    def target_uses(self, verb: str) -> list[str]:
        """What each pin of the targets is for."""
        pins, form = self.outputs.target.pins, "pulses" if self.outputs.pulsed_targets else "level"
        bits = [f", bit {bit}" for bit in range(pins)] if pins > 1 else [""]
        names = self.network.encoding.target_names
        return [f"{verb} {name}{bit} ({form})" for name in names for bit in bits]

    def notes(self) -> list[str]:
        if not self.plan.classifies:
            return []
        labels = enumerate(self.network.encoding.labels)
        return [f"Of the classes, {', '.join(f'{n} is {quoted(label)}' for n, label in labels)}."]


def _output_table(network: "SavedNetwork", layout: PinLayout, form: AnswerForm) -> OutputTable:
    shape = form.shape if form.values else Shape.cast(range(layout.classes))
    shift = max(min(network.top_answer.bit_length(), shape.width) - INDEX_BITS, 0)
    indexes = np.arange(1 << INDEX_BITS)
    middles = (indexes << shift) + ((1 << shift) >> 1)
    is_class = layout.classes and form.values != 1
    meanings = indexes if is_class else network.meaning(middles[:, None])
    if layout.classes:
        readings = np.minimum(meanings, layout.classes - 1) * layout.class_step
    else:
        readings = meanings.T.ravel() * layout.target.full
    table = np.rint(readings).clip(0, (1 << layout.target.bits) - 1).astype(int)
    return OutputTable(table.tolist(), shift)
