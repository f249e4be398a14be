"""The stages of a schedule."""

from amaranth.hdl import Cat, Module, Signal, Value
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.commands import DATA_BITS, Run
from fmnn_hdl.gateware.parts.adders import stepped, stepped_or_loaded
from fmnn_hdl.gateware.parts.ports import Block, wires_in, wires_out
from fmnn_hdl.gateware.pulse import delayed
from fmnn_hdl.spec import MAX_STAGE


class Scheduler(Block):
    """Asks for one presentation after another, and halves the rate after each stage."""

    def __init__(self) -> None:
        super().__init__(
            data=In(DATA_BITS),
            **wires_in("set_length", "start", "stop"),  # the strobes of LENGTH, TRAIN and STOP
            **wires_out("running", "scoring"),
            rate=Out(3),
            stages=Out(4),  # that are left
            **wires_in("found", "idle"),  # the next row has been chosen, and the core can take it
            present=Out(1),  # a strobe: begin that row
            presented=In(1),  # a strobe: it has been sent
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # The control is one-hot. `opening` and `closing` begin and end a stage.
        opening, choosing, closing, ending = (
            Signal(name=name) for name in ("opening", "choosing", "closing", "ending")
        )
        stage_over = self._count_stage(m, opening)
        stopping = Signal()
        over = delayed(m, stopping | (self.stages == 0), name="over")
        can_present = self.found & self.idle
        m.d.sync += [
            opening.eq(self.start | closing),
            choosing.eq(opening | self.presented | choosing & ~(over | stage_over | can_present)),
            closing.eq(choosing & ~over & stage_over),
            self.present.eq(choosing & ~over & ~stage_over & can_present),
            ending.eq(choosing & over | ending & ~self.idle),
            stopping.eq(self.stop | stopping & ~self.start),
            self.running.eq(self.start | self.running & ~(ending & self.idle)),
        ]

        run = Run(self.data[: Run.as_shape().size])
        with m.If(self.start):
            m.d.sync += [
                self.rate.eq(run.rate),
                self.stages.eq(run.stages),
                self.scoring.eq(run.scoring),
            ]
        with m.Elif(closing):
            m.d.sync += [self.rate.eq(stepped(self.rate)), self.stages.eq(~stepped(~self.stages))]
        with m.Elif(ending & self.idle):
            m.d.sync += self.stages.eq(0)
        return m

    def _count_stage(self, m: Module, opening: Value) -> Value:
        """Returns whether the stage is over, from the third clock after `present`."""
        length = Signal(range(MAX_STAGE), reset_less=True)
        with m.If(self.set_length):
            m.d.sync += length.eq(Cat(self.data, length))
        # Two short counters run up from the length's complement; each carries a clock later.
        half = len(length) // 2
        low, high = (Signal(half + 1, reset_less=True, name=name) for name in ("low", "high"))
        m.d.sync += [
            low.eq(stepped_or_loaded(low[:half], self.present, opening, ~length[:half])),
            high.eq(stepped_or_loaded(high, low[half], opening, ~length[half:])),
        ]
        return high[half]
