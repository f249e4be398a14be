"""The serial link, over which a board describes itself, its aids for long rows, and the LEDs."""

from amaranth.hdl import Cat, Module, Mux, ResetInserter
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from msgspec.structs import replace

from fmnn_hdl.design.stage import LEDS, Panel, Stage
from fmnn_hdl.gateware.commands import Core, ExtendedOp
from fmnn_hdl.gateware.link.framing import MAX_ANSWERS, MAX_COMMANDS, USUAL_ANSWERS
from fmnn_hdl.gateware.link.link import Link
from fmnn_hdl.gateware.link.queue import QUEUED_COMMANDS, RowQueue
from fmnn_hdl.gateware.link.unpacker import Unpacker
from fmnn_hdl.gateware.sensors.layout import FIXED_WORDS

AMPLE_BRAM_BYTES = 1 << 16  # on such a chip, the queue takes too little to cost a network its fit
_PAIR_CLOCKS = 17  # from the link, through the unpacker and the flash's stage, into the queue
_EMPTY_REPLY_BYTES = 9


class QueueStage(Stage):
    name = "queue"
    commands, on_bus = (ExtendedOp.ZEROS,), False
    cells, memories = 85, [(16, QUEUED_COMMANDS)]

    def wanted(self) -> bool:
        plan, chip = self.plan, self.target.chip
        ample = not chip or chip.capacity.brams * chip.bram_bytes >= AMPLE_BRAM_BYTES
        streamed = plan.link and not (plan.pins or plan.sensor or plan.spi)
        long_rows = plan.learner and plan.learner.spec.columns >= MAX_COMMANDS
        return (plan.in_spram and not plan.sensor) or bool(ample and streamed and long_rows)

    def wrap(self, core: Core) -> RowQueue:
        return RowQueue(core)


class UnpackerStage(Stage):
    """It stands next to the link, since any stage outside it would take a pair for a command."""

    name = "unpacker"
    commands, on_bus = (ExtendedOp.PACKED,), False
    cells = 50

    def wanted(self) -> bool:
        return self.plan.link and self.inner.has(ExtendedOp.ZEROS)

    def wrap(self, core: Core) -> Unpacker:
        return Unpacker(core)


class LinkedCore(wiring.Component):
    """A core behind a `Link`, which `restart` resets. Whoever makes the top level drives `leds`."""

    def __init__(self, core: Core, link: Link) -> None:
        self._core, self._link = core, link
        self.pads = {"rx": In(1), "tx": Out(1), "leds": Out(LEDS)}
        super().__init__({**self.pads, "restart": In(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        core, link = self._core, self._link
        m.submodules.core, m.submodules.link = core, ResetInserter(self.restart)(link)
        wiring.connect(m, link.core.commands, core.commands)
        wiring.connect(m, link.core.answers, core.answers)
        m.d.comb += [link.rx.eq(self.rx), self.tx.eq(link.tx)]
        return m


class LinkStage(Stage):
    """LED 1 is lit when the design is ready, and LED 0 otherwise. The stages drive the others."""

    name = "link"
    cells, brams = 230, 1
    pin_uses = {  # noqa: RUF012
        "rx": ["serial link, to the chip"],
        "tx": ["serial link, from the chip"],
        "leds": ["not ready", "ready", *["the training's progress, or the answer"] * (LEDS - 2)],
    }

    def wanted(self) -> bool:
        return self.plan.link

    def prepare(self) -> None:
        self.answers = MAX_ANSWERS  # in a frame; a recorder needs the speed, and has the block RAM
        if network := self.plan.network:
            # No command answers more than a report does, or a recording of pins.
            recorded = network.shape[0] * bool(self.plan.pins)
            if FIXED_WORDS + 1 + network.answers_per_row + recorded <= USUAL_ANSWERS:
                self.answers = USUAL_ANSWERS
        self.memories = [(16, 2 * self.answers)]

    def wrap(self, core: Core) -> LinkedCore:
        # The gap is the bytes in which it hands a frame to a queue that has room, and replies.
        handing = -(-MAX_COMMANDS * _PAIR_CLOCKS // (10 * self.target.divisor))
        gap = handing + _EMPTY_REPLY_BYTES if self.inner.has(ExtendedOp.PACKED) else 0
        identity = replace(self.inner.identity, most_answers=self.answers, gap=gap).words()
        link = Link(divisor=self.target.divisor, identity=identity, answers=self.answers)
        return LinkedCore(core, link)

    def connect(self, m: Module, block: LinkedCore, panel: Panel) -> None:
        # A host that timed out finds the link restarted, and so learns that the board took over.
        m.d.comb += block.restart.eq(panel.timed_out)
        ready = ~panel.busy & ~panel.warning
        m.d.sync += block.leds.eq(Mux(panel.alarm, panel.blink, Cat(~ready, ready, panel.leds)))
