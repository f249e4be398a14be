"""Handing commands on to an inner core, and its answers back."""

from collections.abc import Sequence
from functools import reduce
from operator import or_

from amaranth.hdl import Const, Elaboratable, Module, Mux, Signal, Value, ValueLike

from fmnn_hdl.gateware.commands import Command, Core, Op, Opcode, is_command
from fmnn_hdl.gateware.parts.ports import forward
from fmnn_hdl.gateware.pulse import delayed


def predict_on(m: Module, outer: Core, inner: Core, op: Opcode) -> Signal:
    """Join two cores with no register, so with no handshake between them, and make `op` a PREDICT.

    Returns whether the answers in hand are to `op`. The stage then takes them over.
    """
    m.submodules.core = inner
    forward(m, outer, inner, "commands", "answers")
    asked, in_hand = is_command(outer.commands.payload, op), Signal(name=op.name.lower())
    with m.If(asked):
        m.d.comb += inner.commands.payload.op.eq(Op.PREDICT)
    with m.If(outer.commands.ready):
        m.d.sync += in_hand.eq(asked)
    return in_hand


class Forwarder(Elaboratable):
    """Adds to `m` the logic that joins a stage's streams to those of the core inside it.

    Each command is handed on a clock late, and the next is taken once the inner core is idle. A
    stage that has work to do *holds* the stream. It then takes no command, gets the inner core's
    answers itself, and may `send` commands and `reply` with answers of its own until it calls
    `release`. Those three and `seize` are called under the stage's own conditions, such as in a
    state of its FSM, and each returns whether it succeeds on this clock.

    `inner` becomes the submodule `core`. It does not get the commands that the stage `keeps`. With
    `held`, the stage holds the stream after a reset.
    """

    def __init__(
        self, m: Module, outer: Core, inner: Core, keeps: Sequence[Opcode] = (), held: bool = False
    ) -> None:
        m.submodules.core, m.submodules.forwarder = inner, self
        given, sent, answers = outer.commands, inner.commands, inner.answers
        self._m, self._outer, self._sent, self.given = m, outer, sent, given
        self.taking, self.held = given.valid & given.ready, Signal(init=held)
        self.word = sent.payload  # the last command that was taken or sent
        self.idle = ~sent.valid & sent.ready  # every command is taken, and every answer given
        # The stage may drive these three.
        self.accepting = Signal(init=1)  # low to make the inner core's answers wait
        self.relaying = Signal()  # high throughout a hold to let those answers out instead
        self.reply_word = Signal(16)  # what `reply` answers; steady until that is taken
        self._holding, self._sending, self._replying = Signal(), Signal(), Signal()
        self._own = Signal(Command)
        self._words: list[Value] = []

        handed_on = self.taking & ~is_command(given.payload, *keeps)
        m.d.sync += [
            given.ready.eq(self.idle & ~(self.held | self._holding | self.taking)),
            sent.valid.eq(Mux(sent.valid, ~sent.ready, handed_on | self._sending)),
        ]
        with m.If(self.taking | self._sending & ~sent.valid):
            m.d.sync += sent.payload.eq(Mux(given.ready, given.payload, self._own))
        with m.If(self._holding):
            m.d.sync += self.held.eq(1)

        # The stage gets each `answer` of the inner core on the clock of `answered`.
        collecting = self.held & ~self.relaying
        self.answer, self.answered = answers.payload, answers.valid & collecting & self.accepting
        m.d.comb += [
            outer.answers.valid.eq(answers.valid & ~collecting | self._replying),
            outer.answers.payload.eq(Mux(self._replying, self.reply_word, answers.payload)),
            answers.ready.eq(Mux(collecting, self.accepting, outer.answers.ready)),
        ]
        with m.If(outer.answers.ready):
            m.d.sync += self._replying.eq(0)

    def taken(self, *ops: Opcode, hold: bool = False) -> Value:
        """A strobe for the clock on which `word` becomes one of these; it may start a hold."""
        return self.taken_if(is_command(self.given.payload, *ops), ops[0].name.lower(), hold=hold)

    def taken_if(self, condition: Value, name: str, *, hold: bool = False) -> Value:
        """As `taken`, for a condition on `given.payload`. Call both outside any `m.If`."""
        strobe = delayed(self._m, self.taking & condition, name=name)
        if hold:
            with self._m.If(strobe):
                self._m.d.comb += self._holding.eq(1)
        return strobe

    def rename(self, op: Opcode, to: Op) -> None:
        """Hand `op` on as the command `to`, with the same data."""
        with self._m.If(self.taking & is_command(self.given.payload, op)):
            self._m.d.sync += self.word.op.eq(to)

    def seize(self) -> Value:
        """Start a hold between two commands, if none is on offer."""
        free = self.given.ready & ~self.given.valid
        with self._m.If(free):
            self._m.d.sync += [self.held.eq(1), self.given.ready.eq(0)]
        return free

    def send(self, op: Opcode | ValueLike, data: ValueLike = 0) -> Value:
        """Give the inner core a command, while holding. `op` may also be a whole word."""
        word = op.word if isinstance(op, Opcode) else op
        self._words.append(offered := Signal(16))
        self._m.d.comb += [self._sending.eq(1), offered.eq(word | Value.cast(data))]
        return ~self._sent.valid

    def reply(self) -> Value:
        """Answer `reply_word` from the next clock on, while holding. Succeeds once it is taken."""
        with self._m.If(~self._replying):
            self._m.d.sync += self._replying.eq(1)
        return self._replying & self._outer.answers.ready

    def release(self) -> Value:
        """End the hold, once the inner core is idle and any reply has been taken."""
        finished = self.idle & ~self._replying
        with self._m.If(finished):
            self._m.d.sync += self.held.eq(0)
        return finished

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # A stage sends one word at a time, and an OR takes fewer cells than an order among them.
        m.d.comb += self._own.eq(reduce(or_, self._words, Const(0)))
        return m
