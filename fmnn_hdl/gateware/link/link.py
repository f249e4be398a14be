"""The board's end of the link."""

from collections.abc import Sequence

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.commands import CoreSignature
from fmnn_hdl.gateware.link.buffer import Buffer
from fmnn_hdl.gateware.link.cursor import Cursor
from fmnn_hdl.gateware.link.framing import MIN_DIVISOR, SEQUENCE_BITS, USUAL_ANSWERS, VERSION
from fmnn_hdl.gateware.link.uart import Receiver, Transmitter
from fmnn_hdl.gateware.parts.checks import check_at_least
from fmnn_hdl.gateware.parts.ports import Block


class _State:
    """What the receiver, the dispatcher and the sender tell one another."""

    def __init__(self, answers: int) -> None:
        # From the receiver.
        self.checked = Signal()  # a whole request has arrived, with the right CRC
        self.in_sequence = Signal(reset_less=True)  # its number is `sequence`
        self.hello_bit = Signal(reset_less=True)  # of its header
        self.last_command = Signal(reset_less=True)  # the cursor is at its last word
        self.interrupted = Signal()  # another request starts while commands run
        # From the dispatcher.
        self.running, self.greeted = Signal(), Signal()
        self.sequence = Signal(SEQUENCE_BITS, reset_less=True)  # of the next request to run
        self.answered = Signal(answers.bit_length(), reset_less=True)
        self.hello = Signal(reset_less=True)  # the reply is the identity
        # From the sender.
        self.sending = Signal()
        self.header_bit = Signal(reset_less=True)  # of a reply, at the cursor


class Link(Block):
    """Receives a frame, checks it, runs its commands once, and sends their answers.

    A command is offered three clocks after the one before was taken, and an answer is taken two
    clocks after it is offered. One block RAM holds a request. Another holds the answers in its
    lower half, and the identity in its upper half, which is never written.

    A bit lasts `divisor` clocks, and a hello is answered with the words of `identity`. A frame has
    up to 128 `answers`, or 256 for a further block RAM. Every output to `core` comes straight from
    a register or a block RAM.
    """

    def __init__(
        self, *, divisor: int, identity: Sequence[int], answers: int = USUAL_ANSWERS
    ) -> None:
        check_at_least("the clocks in a bit", divisor, MIN_DIVISOR)
        if len(identity) > answers or not all(0 <= word < 1 << 16 for word in identity):
            raise ValueError(f"An identity is at most {answers} 16-bit words, not {identity}")
        self.identity = tuple(int(word) for word in identity)
        self.divisor, self._answers = divisor, answers
        super().__init__(rx=In(1, init=1), tx=Out(1, init=1), core=In(CoreSignature()))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.cursor = cursor = Cursor()
        m.submodules.commands = commands = Buffer(write_bits=2, read_bits=16)
        # Word n of a frame lies at address n, and the last that fits wraps round to address 0.
        half, identity = self._answers, [*self.identity, *[0] * self._answers]
        init = [0] * half + [identity[half - 1], *identity[: half - 1]]
        m.submodules.answers = answers = Buffer(
            write_bits=16, read_bits=2, words=2 * half, init=init
        )
        state = _State(half)
        self._receive(m, state, cursor, commands)
        self._dispatch(m, state, cursor, commands, answers)
        self._send(m, state, cursor, answers)
        return m

    def _receive(self, m: Module, state: _State, cursor: Cursor, commands: Buffer) -> None:
        """Store a request, take its header apart as it passes, and check its CRC."""
        m.submodules.receiver = uart = Receiver(self.divisor)
        length, bit_before = Signal(8, reset_less=True), Signal(reset_less=True)
        m.d.comb += [
            uart.rx.eq(self.rx),
            cursor.new_request.eq(uart.mark & ~state.running & ~state.sending),
            cursor.bit_due.eq(uart.valid & (cursor.before_crc | cursor.in_crc.any())),
            cursor.last_word.eq(state.last_command),
            state.interrupted.eq(uart.mark & state.running),
            commands.write_address.eq(Cat(cursor.index[1:], cursor.word)),
            commands.write_data.eq(Cat(bit_before, cursor.bit)),
        ]
        m.d.sync += [
            cursor.bit.eq(uart.bit),
            state.last_command.eq(cursor.word[:8] == length),
            state.checked.eq(
                cursor.word_done & cursor.in_crc[1] & ~cursor.damaged & ~state.sending
            ),
        ]
        with m.If(cursor.step):
            m.d.sync += bit_before.eq(cursor.bit)
        with m.If(cursor.step & cursor.in_header & ~state.sending):
            with m.If(~cursor.index[3]):
                m.d.sync += [length.eq(Cat(length[1:], cursor.bit)), state.in_sequence.eq(1)]
            with m.Elif(cursor.word_done):
                m.d.sync += state.hello_bit.eq(cursor.bit)
            with m.Elif(cursor.bit != state.header_bit):
                m.d.sync += state.in_sequence.eq(0)

    def _dispatch(
        self, m: Module, state: _State, cursor: Cursor, commands: Buffer, answers: Buffer
    ) -> None:
        """Run a checked request if it is the next one, keep its answers, and ask for a reply."""
        choosing, fetching, draining, reply = Signal(), Signal(), Signal(), Signal()
        offering, ready = self.core.commands.valid, self.core.commands.ready
        run = state.checked & state.in_sequence & ~state.hello
        # An answer is counted first and stored a clock later, so that the first is word 1.
        offered = Signal()
        counting, storing = offered & ~state.answered[-1], Signal(reset_less=True)
        m.d.sync += [
            choosing.eq(run | offering & ready),
            fetching.eq(choosing & ~state.last_command),
            offering.eq(fetching | offering & ~ready),
            draining.eq(choosing & state.last_command | draining & ~ready),
            reply.eq(state.checked & ~run | draining & ready),
            state.greeted.eq(state.greeted | state.checked & state.hello_bit),
            offered.eq(self.core.answers.valid & ~offered & ~self.core.answers.ready),
            self.core.answers.ready.eq(offered),
            state.hello.eq(state.hello_bit | ~state.greeted),
            storing.eq(counting),
        ]
        m.d.comb += [
            cursor.next_word.eq(choosing),
            cursor.new_reply.eq(reply),
            commands.read.eq(state.running),
            commands.read_address.eq(cursor.word),
            self.core.commands.payload.eq(commands.read_data),
            answers.read.eq(~storing),
            answers.write_address.eq(state.answered[:-1]),
            answers.write_data.eq(self.core.answers.payload),
        ]
        with m.If(counting):
            m.d.sync += state.answered.eq(state.answered + 1)
        with m.If(run):
            m.d.sync += [state.running.eq(1), state.answered.eq(0)]
            m.d.sync += state.sequence.eq(state.sequence + 1)
        with m.If(reply):
            m.d.sync += state.running.eq(0)

    def _send(self, m: Module, state: _State, cursor: Cursor, answers: Buffer) -> None:
        """Reply with the identity or the answers. A bit is ready three clocks after the last."""
        m.submodules.transmitter = uart = Transmitter(self.divisor)
        index, word, hello = cursor.index, cursor.word[: len(state.answered)], state.hello
        last = Signal(reset_less=True)
        ended = cursor.word_done & cursor.in_crc[1] & state.sending
        m.d.sync += [
            state.header_bit.eq(Cat(Const(VERSION, 8), state.sequence, hello).bit_select(index, 1)),
            last.eq(word == Mux(hello, len(self.identity), state.answered)),
            state.sending.eq(cursor.new_reply | state.sending & ~ended),
        ]
        m.d.comb += [
            answers.read_address.eq(Cat(index[1:], word[:-1], hello)),
            uart.valid.eq(state.sending),
            uart.bit.eq(cursor.bit),
            uart.end.eq(ended | state.interrupted),
            self.tx.eq(uart.tx),
        ]
        with m.If(state.sending):  # take the cursor over from the receiver
            payload_bit = answers.read_data.bit_select(index[0], 1)
            frame_bit = Mux(cursor.in_header, state.header_bit, payload_bit)
            m.d.sync += cursor.bit.eq(Mux(cursor.before_crc, frame_bit, cursor.crc_bit))
            m.d.comb += [cursor.bit_due.eq(uart.taken), cursor.last_word.eq(last)]
