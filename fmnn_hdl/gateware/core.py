"""A pulse network behind the command interface."""

from collections.abc import Iterable

from amaranth.hdl import Module, Mux, Signal, Value, signed
from amaranth.lib import wiring

from fmnn_hdl.gateware.commands import DATA_BITS, Core, Op
from fmnn_hdl.gateware.folded import FoldedDatapath
from fmnn_hdl.gateware.interface.state import Region, selected
from fmnn_hdl.gateware.parallel.datapath import ParallelDatapath
from fmnn_hdl.gateware.parts.adders import below, stepped
from fmnn_hdl.gateware.parts.first_look import FirstLook
from fmnn_hdl.gateware.parts.sequencer import TickSequencer
from fmnn_hdl.gateware.parts.spram import Spram
from fmnn_hdl.gateware.ring import RingDatapath
from fmnn_hdl.spec import NetworkSpec


class PulseCore(Core):
    """Learns and predicts one row at a time. Its members are those of `CoreSignature`.

    PREDICT answers one word for each output: its pulses in `spec.predict_ticks`. Every row starts
    from cleared state, so a stall on either stream changes no result. LEARN and PREDICT also
    rewind. A row whose class is past the last one is ended by LEARN with nothing learned.

    A reset keeps the weights, and rewinds. A WRITE that it interrupts takes effect fully or not at
    all, and a READ gives no answer.

    Parameters
    ----------
    spec : NetworkSpec
    weights : iterable of int, optional
        At power-on; by layer, neuron and input, with each neuron's bias last.
    lanes : int, optional
        Keep the network in block RAM, and have this many neurons' synapses visited at once. By
        default every synapse has its own circuit. The results are the same.
    learns : bool
        If false the learning logic is left out, and LEARN only ends its row. SEED, WRITE and READ
        are ignored.
    spram : `Spram` or `SimulatedSpram`, optional
        Keep a folded network's synapses in such blocks, on up to `spram_lanes(spec)` lanes. The
        weights are undefined until each has been written.
    ring : bool
        With no `lanes`, visit one synapse a clock. That is the smallest form in silicon.
    """

    def __init__(
        self,
        spec: NetworkSpec,
        *,
        weights: Iterable[int] | None = None,
        lanes: int | None = None,
        learns: bool = True,
        spram: type[Spram] | None = None,
        ring: bool = False,
    ) -> None:
        if spram and lanes is None:
            raise ValueError("only a folded network can be kept in SPRAM, so give `lanes`")
        self.spec, self._learns = spec, learns
        self.datapath = (
            (RingDatapath if ring else ParallelDatapath)(spec, weights=weights, learns=learns)
            if lanes is None
            else FoldedDatapath(spec, weights=weights, lanes=lanes, learns=learns, spram=spram)
        )
        super().__init__()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.sequencer = sequencer = TickSequencer(self.spec)
        m.submodules.datapath = datapath = self.datapath
        wiring.connect(m, sequencer.ticks, datapath.ticks)
        m.d.comb += sequencer.erred.eq(datapath.erred)
        commands, access = self.commands, datapath.access
        op = commands.payload.op

        # One register holds a command's data, and then its answers.
        data = Signal(signed(max(DATA_BITS, len(datapath.count) + 1)), reset_less=True)
        reading = Signal()
        with m.If(commands.ready):
            m.d.sync += [
                data.eq(commands.payload.data),
                reading.eq(op == Op.READ),
                sequencer.learn.eq(op == Op.LEARN),
            ]
        m.d.comb += [
            port.eq(data) for port in (datapath.value, datapath.rate, datapath.seed, access.data)
        ]

        def taken(*ops: int) -> Value:
            return commands.valid & commands.ready & op.matches(*ops)

        row_ended = Signal()
        refused = sequencer.learn & self._unknown_class(m)
        m.d.sync += [
            datapath.load.eq(taken(Op.VALUE)),
            access.rewind.eq(taken(Op.REWIND, Op.PREDICT, Op.LEARN)),
            row_ended.eq(taken(Op.PREDICT, Op.LEARN)),
            datapath.column.eq(Mux(access.rewind, 0, stepped(datapath.column, datapath.load))),
        ]
        slow = taken(Op.PREDICT, Op.LEARN)
        if self._learns:
            own = selected(m, commands, Region.WEIGHTS)
            slow |= taken(Op.WRITE, Op.READ) & own
            m.d.sync += [
                datapath.reseed.eq(taken(Op.SEED)),
                access.write.eq(taken(Op.WRITE) & own),
                access.read.eq(taken(Op.READ) & own),
            ]
        finished = self._answer(m, sequencer, data, reading, row_ended, refused)
        m.d.sync += commands.ready.eq(commands.ready & ~slow | finished)
        return m

    def _unknown_class(self, m: Module) -> Value:
        """Whether the row's class is past the last one, from the clock after it was loaded."""
        spec, datapath = self.spec, self.datapath
        unknown = Signal(reset_less=True, name="unknown_class")
        if self._learns and spec.classifies:
            with m.If(datapath.load & (datapath.column == spec.inputs)):
                m.d.sync += unknown.eq(~below(datapath.value, spec.first_class + spec.outputs))
        return unknown

    def _answer(
        self,
        m: Module,
        sequencer: TickSequencer,
        answer: Signal,
        reading: Value,
        row_ended: Value,
        refused: Value,
    ) -> Value:
        """Run a row, and send a slow command's answers. Returns a strobe for its end."""
        datapath, access, answers = self.datapath, self.datapath.access, self.answers
        reporting = Signal()  # an output's count is taken
        m.submodules.first_look = look = FirstLook(self.spec)
        m.d.comb += [
            look.start.eq(row_ended & ~sequencer.learn),
            look.reported.eq(reporting),
            look.count.eq(datapath.count),
            sequencer.brief.eq(look.brief),
            sequencer.start.eq(row_ended & ~refused | look.unclear),
        ]

        offering = reporting & ~look.judging | access.found & reading
        with m.If(offering):
            m.d.sync += answer.eq(Mux(access.found, access.value, look.scaled))
        m.d.sync += answers.valid.eq(offering | answers.valid & ~answers.ready)
        m.d.comb += answers.payload.eq(answer)

        outputs_left = Signal()
        with m.If(row_ended | look.unclear | look.clear):
            m.d.sync += [outputs_left.eq(~sequencer.learn), datapath.output.eq(0)]
        with m.Elif(reporting):
            last = datapath.output == self.spec.outputs - 1
            m.d.sync += [outputs_left.eq(~last), datapath.output.eq(stepped(datapath.output))]

        draining = Signal()  # the work is done, but its answer may not have been taken
        drained = draining & ~answers.valid & ~access.busy
        skipped = row_ended & refused
        worked = sequencer.ended | skipped | access.done | reporting | look.clear
        m.d.sync += [
            draining.eq(worked | draining & answers.valid),
            reporting.eq(drained & outputs_left),
        ]
        m.d.comb += look.counted.eq(drained & ~outputs_left)
        return look.counted & ~look.judging
