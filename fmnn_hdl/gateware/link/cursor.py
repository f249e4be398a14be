"""The link's place in a frame."""

from amaranth import Cat, Elaboratable, Module, Mux, Signal

from fmnn_hdl.gateware.link.crc import SerialCrc
from fmnn_hdl.gateware.link.framing import MAX_ANSWERS
from fmnn_hdl.gateware.parts.adders import stepped
from fmnn_hdl.gateware.parts.counters import count


class Cursor(Elaboratable):
    """Follows a request or a reply bit by bit: a header, some words, and two words of CRC.

    The link does one thing at a time, so its three parts share these counters and this CRC.
    """

    def __init__(self) -> None:
        # Inputs. Bits must be at least four clocks apart.
        self.new_request, self.new_reply = Signal(), Signal()
        self.bit_due = Signal()  # `bit` holds the frame's next bit on the next clock
        self.bit = Signal(reset_less=True)
        self.last_word = Signal()  # the CRC follows this word
        self.next_word = Signal()  # move `word` on, between frames
        # Outputs.
        self.step = Signal(reset_less=True)  # `bit` passes
        self.word_done = Signal(reset_less=True)  # and it is the last of its word
        self.index = Signal(4, reset_less=True)  # of the bit in its word
        self.word = Signal(MAX_ANSWERS.bit_length(), reset_less=True)  # the header is word 0
        self.in_header, self.before_crc = Signal(reset_less=True), Signal()
        self.in_crc = Signal(2)  # a bit for each of its words
        self.crc_bit = Signal()  # the next one
        self.damaged = Signal()  # a bit differs from the CRC's, or a new request cuts in

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.crc = crc = SerialCrc()
        restart = Signal(reset_less=True)
        m.d.sync += [
            restart.eq(self.new_request),
            self.step.eq(self.bit_due | self.new_request),
            self.word_done.eq(self.bit_due & self.index.all()),
        ]
        m.d.comb += [
            crc.clear.eq(restart),
            crc.step.eq(self.step),
            crc.rotate.eq(~self.before_crc),
            crc.bit.eq(self.bit),
            self.crc_bit.eq(crc.out),
            self.damaged.eq(restart | self.step & ~self.before_crc & (self.bit != crc.out)),
        ]
        with m.If(self.step):
            m.d.sync += self.index.eq(Mux(restart, 0, stepped(self.index)))
        with m.If(self.word_done):
            m.d.sync += [
                self.in_header.eq(0),
                self.before_crc.eq(self.before_crc & ~self.last_word),
            ]
        onward = Cat(self.before_crc & self.last_word, self.in_crc[0])
        intact = ~self.damaged.replicate(2)  # as logic, since a flip-flop's reset is slow to reach
        m.d.sync += self.in_crc.eq(Mux(self.word_done, onward, self.in_crc) & intact)
        with m.If(restart | self.new_reply):
            m.d.sync += [self.in_header.eq(1), self.before_crc.eq(1)]
        moving = self.word_done & self.before_crc | self.next_word
        count(m, self.word, moving, clear=restart | self.new_reply | self.in_crc[0])
        return m
