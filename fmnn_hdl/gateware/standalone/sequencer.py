"""The work that a board does whenever no host is using it."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value, ValueLike
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.commands import Core, ExtendedOp, Op, Opcode, PlainOp, command
from fmnn_hdl.gateware.flash.core import SAVE
from fmnn_hdl.gateware.flash.timer import SaveTimer
from fmnn_hdl.gateware.interface.arbiter import Arbiter
from fmnn_hdl.gateware.parts.adders import reached
from fmnn_hdl.gateware.parts.ports import forward
from fmnn_hdl.gateware.parts.states import OneHotStates
from fmnn_hdl.gateware.sensors.layout import REPORT_WORDS, SensorStatus
from fmnn_hdl.gateware.sensors.reader import Health
from fmnn_hdl.gateware.standalone.display import Display
from fmnn_hdl.gateware.standalone.source import Source


class Sequencer(Core):
    """Gives a core each sample of a source, has it answer each row or frame, and teaches it.

    Where samples are missing, the answer is withdrawn and the frame starts again. So it is after a
    host has had the core, which it shares as `Arbiter` says. REPORT, TEACH and FLASH disturb
    nothing: TEACH then teaches the row that was answered last. RECORD answers the next sample.

    Only what is taught here is saved unasked, as a `SaveTimer` says.
    The core has TEACH if the display's layout is `taught`, and FLASH if it `saves`. With `reports`,
    which a sensor needs, it carries out REPORT and lets those two in. Unless the core was
    `restored`, every row of the first `normal_seconds` is taught as `normal_class`. With a display
    that has no targets, it only records.
    """

    def __init__(
        self,
        core: Core,
        source: Source,
        display: Display,
        *,
        saves: bool = False,
        reports: bool = True,
        normal_seconds: float = 0,
        normal_class: int = 0,
    ) -> None:
        self._core, self.source, self.display = core, source, display
        self._teaches, self._saves, self._reports = display.layout.taught, saves, reports
        self._tick_hz = 1 / display.layout.interval_seconds
        self._normal_ticks = round(normal_seconds * self._tick_hz)
        self._normal_class, self._answers = normal_class, display.layout.targets > 0
        self.pads = source.pads | ({"outputs": Out(len(display.pins))} if self._answers else {})
        super().__init__(
            **self.pads,
            busy=In(1),  # the core is starting or training: a sample for it would block a host too
            restored=In(1),  # it has started from a saved state
            timed_out=Out(1),  # as for `Arbiter`
            learning=Out(1),  # the last row was taught
            unsaved=Out(1),  # something that was taught has not been saved
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.source, m.submodules.display = source, display = self.source, self.display
        forward(m, self, source, *source.pads)
        reports = [PlainOp.REPORT] * self._reports
        guests = [*reports, ExtendedOp.TEACH, ExtendedOp.FLASH] * self._reports
        arbiter = Arbiter(
            m, self, self._core, tick=source.tick, tick_hz=self._tick_hz, guests=guests
        )
        arbiter.taken(ExtendedOp.RECORD, *reports, hold=True)
        m.d.comb += [
            self.timed_out.eq(arbiter.timed_out),
            source.hosted.eq(arbiter.hosted),
            display.answer.eq(arbiter.answer),
            display.beat.eq(source.beat),
            display.phase.eq(source.phase),
        ]
        if self._answers:
            m.d.comb += self.outputs.eq(display.pins)

        broken = Signal(init=1)  # what the core has been given does not lead up to the next sample
        m.d.comb += display.withdraw.eq(broken | (source.status.health != Health.WORKING))
        self._sequence(m, arbiter, broken)
        with m.If(arbiter.hosted | self.busy | source.gap & source.listening):
            m.d.sync += [broken.eq(1), self.learning.eq(0)]
        return m

    def _sequence(self, m: Module, arbiter: Arbiter, broken: Signal) -> None:
        source, display, words = self.source, self.display, self.source.words
        normal, recording, complete, due = self._is_normal(m), Signal(), Signal(), Signal()
        states = OneHotStates(m)

        def sending(state: str, op: Opcode | int, data: ValueLike, then: str) -> Signal:
            """A state that sends one command. Returns a strobe for that."""
            sent = Signal(name=f"{state.lower()}_sent")
            with states.during(state), m.If(arbiter.send(op, data)):
                m.d.comb += sent.eq(1)
                states.go(then)
            return sent

        with states.during("LISTEN"):
            m.d.comb += source.listening.eq(1)
            m.d.sync += recording.eq(0)
            ignored = arbiter.hosted | self.busy | (not self._answers)
            with m.If(~source.first):
                m.d.comb += words.ready.eq(1)
            with m.Elif(arbiter.held):
                states.go("QUESTION")
            with m.Elif(ignored):
                m.d.comb += words.ready.eq(~source.keeps)
            with m.Elif(due), m.If(arbiter.seize()):
                states.go("SAVE" if self._saves else "DONE")
            with m.Elif(words.valid), m.If(arbiter.seize()):
                states.go("GIVE")
                states.go("RESTART" if source.framed else "REWIND", when=broken)
        # A host that was killed may have left half a row.
        with m.If(sending("REWIND", Op.REWIND, 0, then="GIVE")):
            m.d.sync += broken.eq(0)
        if source.framed:
            sending("GIVE", ExtendedOp.SAMPLE_HIGH, words.payload[8:], then="GIVE_LOW")
            given = sending("GIVE_LOW", ExtendedOp.SAMPLE_LOW, words.payload[:8], then="MORE")
        else:
            given = sending("GIVE", Op.VALUE, source.value, then="MORE")
        with m.If(given):
            m.d.comb += words.ready.eq(1)
        with states.during("MORE"):
            with m.If(source.first & recording):
                states.go("REPORT_0" if source.framed else "DONE")
            with m.Elif(source.first):
                states.go("POLL" if source.framed else "ASK")
            with m.Elif(words.valid & recording):
                states.go("RECORD")
            with m.Elif(words.valid):
                states.go("GIVE")
        if source.framed:
            sending("RESTART", ExtendedOp.RESTART, 0, then="REWIND")
            sending("POLL", ExtendedOp.FRAME_READY, 0, then="POLLING")
            sending("FRAME", ExtendedOp.FRAME, 0, then="ASK")
            with states.during("POLLING"):
                with m.If(arbiter.answered):
                    m.d.sync += complete.eq(arbiter.answer[0])
                with m.If(arbiter.idle):
                    states.go("DONE")
                    states.go("FRAME", when=complete)
        ask = command(ExtendedOp.DECIDE, 1) if display.form.decides else Op.PREDICT
        sending("ASK", ask, 0, then="ANSWERING")
        with states.during("ANSWERING"):
            m.d.comb += display.valid.eq(arbiter.answered)
            with m.If(arbiter.idle):
                m.d.comb += display.finished.eq(1)
                states.go("DONE")
                if self._teaches:
                    m.d.sync += self.learning.eq(source.taught | normal)
                    states.go("TEACH", when=source.taught | normal)
        label, taught = Mux(normal, self._normal_class, source.status.label), Const(0)
        if self._teaches:
            taught = sending("TEACH", ExtendedOp.TEACH, label, then="DONE")
        if self._saves:
            saved = sending("SAVE", SAVE, 0, then="DONE")
            m.d.comb += due.eq(self._save_timer(m, arbiter, taught, saved))
        with states.during("DONE"):
            states.go("LISTEN", when=arbiter.release())
        self._serve_host(m, arbiter, states, recording)

    def _serve_host(
        self, m: Module, arbiter: Arbiter, states: OneHotStates, recording: Signal
    ) -> None:
        """Carry out RECORD and REPORT. A sensor's sample ends with a report's first word."""
        source, words, question = self.source, self.source.words, arbiter.word.data
        whole = question[-1] & self._reports  # of the two commands, only REPORT has this bit
        short = question[1] & source.framed

        with states.during("QUESTION", then="DONE"):
            with m.If(whole | short):
                states.go("REPORT_0" if self._reports else "DONE")
            with m.Elif(~question[0]):
                m.d.comb += source.request.eq(1)
                m.d.sync += recording.eq(1)
                states.go("AWAIT")
        with states.during("AWAIT"):
            states.go("RECORD", when=words.valid)
        with states.during("RECORD"), m.If(arbiter.reply()):
            reply = Mux(states.open, words.payload, 0)
            m.d.comb += words.ready.eq(1)
            states.go("MORE")
        report = self._report(m) if self._reports else []
        for told, word in enumerate(report, 1):
            with states.during(f"REPORT_{told - 1}"), m.If(arbiter.reply()):
                reply |= Mux(states.open, word, 0)
                states.go("DONE")
                if told < len(report):
                    states.go(f"REPORT_{told}", when=whole | short & (told < REPORT_WORDS))
        with m.If(~self.answers.valid):
            m.d.sync += arbiter.reply_word.eq(reply)

    def _report(self, m: Module) -> list[Value]:
        """The words that `Report` reads."""
        source, display, status = self.source, self.display, Signal(SensorStatus)
        m.d.comb += status.eq(source.status)
        m.d.comb += [status.answered.eq(display.answered), status.toggle.eq(display.count[0])]
        first = [status.as_value(), source.dropped, display.latest.as_value()]
        distance = [display.distance] * display.form.decides
        return [*first, Cat(display.count, source.identity), *display.values, *distance]

    def _save_timer(self, m: Module, arbiter: Arbiter, taught: Value, saved: Value) -> Value:
        """Whether a save is due, from the strobes for the sequencer's own TEACH and SAVE."""
        m.submodules.timer = timer = SaveTimer(tick_hz=self._tick_hz)
        asked_to_save = arbiter.taken(ExtendedOp.FLASH) & arbiter.word.data[0]
        m.d.comb += [
            timer.tick.eq(self.source.tick),
            timer.learned.eq(taught | arbiter.taken(ExtendedOp.TEACH) & ~arbiter.hosted),
            timer.request.eq(self.source.save),
            timer.saved.eq(saved | asked_to_save),
            self.unsaved.eq(timer.unsaved),
        ]
        return timer.due

    def _is_normal(self, m: Module) -> Value:
        """Whether it is still learning what is normal. Only time with answers counts."""
        if not self._normal_ticks:
            return Const(0)
        ticks, normal = Signal(range(self._normal_ticks + 1)), Signal(init=1)
        with m.If(self.source.tick & self.display.answered):
            m.d.sync += ticks.eq(ticks + 1)
        with m.If(reached(ticks, self._normal_ticks) | self.busy & self.restored):
            m.d.sync += normal.eq(0)
        return normal
