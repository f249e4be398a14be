"""A core whose state outlasts the power."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib.wiring import Out

from fmnn_hdl.gateware.commands import DATA_BITS, EXTENDED_DATA_BITS, Core, ExtendedOp, Op, command
from fmnn_hdl.gateware.flash import layout
from fmnn_hdl.gateware.flash.layout import CRC_WORDS, HEADER_WORDS, MARK_BITS, MARKS, Section
from fmnn_hdl.gateware.flash.nor import FLASH_PINS, Access, NorController
from fmnn_hdl.gateware.interface.forwarder import Forwarder
from fmnn_hdl.gateware.link.crc import SerialCrc
from fmnn_hdl.gateware.parts.adders import reached
from fmnn_hdl.gateware.parts.memory import loadable_memory, read
from fmnn_hdl.gateware.parts.ports import forward, wires_out
from fmnn_hdl.gateware.parts.states import OneHotStates
from fmnn_hdl.gateware.pulse import delayed

FLASH_STATUS, SAVE, VERIFY = (command(ExtendedOp.FLASH, data) for data in range(3))
KEPT, FAILED, ABSENT = 1, 2, 4  # bits of the answer to FLASH_STATUS


class FlashCore(Core):
    """Loads a core from the newest whole state in flash, and saves it when told to.

    A save writes the slot that is not in use, then marks it as the newer, then reads it back. So a
    cut in power leaves the old state or the new one. Commands wait during a load or a save, both
    of which end with a REWIND. It carries out FLASH. VERIFY only reads, and so renews `kept`.

    `sections` are the core's state, and `base` is the address of the two slots. `key` is 32 bits
    that tell this network from others: a state with another key is never loaded.

    Members
    -------
    cs_n, sck, copi, cipo
        The flash chip's pins.
    booted, busy : Out(1)
        The first load is over; it is loading or saving.
    kept, failed : Out(1)
        The flash holds a whole state of this network; the last save did not read back.
    """

    def __init__(
        self, core: Core, *, sections: Sequence[Section], key: int, base: int = layout.BASE
    ) -> None:
        layout.check_words(words := sum(section.words for section in sections))
        self._core, self._sections, self._header = core, sections, layout.header(key, words)
        self._nor = NorController(words=HEADER_WORDS + words + CRC_WORDS)
        self._base, self.pads = base, FLASH_PINS
        super().__init__(**FLASH_PINS, **wires_out("booted", "kept", "failed"), busy=Out(1, init=1))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.nor = nor = self._nor
        forward(m, self, nor, *FLASH_PINS)
        forwarder = Forwarder(m, self, self._core, held=True)
        asked, question = forwarder.taken(ExtendedOp.FLASH, hold=True), forwarder.word.data
        m.d.comb += forwarder.reply_word.eq(Cat(self.kept, self.failed, nor.absent))

        # Each pass over a slot does one of these; with none, it checks the slot.
        marking, loading, writing = Signal(init=1), Signal(), Signal()
        slot, amending, retrying, saving = Signal(), Signal(), Signal(), self.booted
        m.d.comb += [
            nor.access.eq(Mux(writing, Access.WRITE, Mux(amending, Access.AMEND, Access.READ))),
            nor.base.eq(Mux(slot, self._base + layout.SLOT_BYTES, self._base)),
        ]

        word, clearing = Signal(16, reset_less=True), Signal()
        with m.If(clearing):
            m.d.sync += word.eq(0)
        with m.Elif(forwarder.answered):
            m.d.sync += word.eq(forwarder.answer)
        with m.Elif(nor.shifted):
            m.d.sync += word.eq(Cat(nor.read, word))
        marks = [Signal(MARK_BITS, name=f"mark_{n}", reset_less=True) for n in range(2)]
        newer = delayed(m, _is_mark(marks[1]) & (marks[0] != _next_mark(marks[1])), name="newer")
        mark = _next_mark(delayed(m, Mux(slot, marks[0], marks[1]), name="other_mark"))
        part, entered, in_body, differs, restart = self._stream(m, word, mark, writing, amending)
        m.d.sync += nor.last.eq(marking | amending | part[-1])

        select, reading, giving = (Signal(16, name=n) for n in ("select", "reading", "giving"))
        # Before and after the sections, `select` is a plain REWIND.
        filling = Signal()
        for number, section in enumerate(self._sections, 2):
            bits = EXTENDED_DATA_BITS if section.write >= Op.EXTENDED.word else DATA_BITS
            with m.If(part[number]):
                m.d.comb += select.eq(section.select)
                m.d.comb += filling.eq(loading & (~clearing | section.volatile))
            with m.If(part[number] | (number == 2)):
                m.d.comb += [reading.eq(section.read), giving.eq(section.write | word[:bits])]

        ended, target, wrote, selecting = Signal(), Signal(), Signal(), Signal()
        with m.If(entered):
            m.d.sync += selecting.eq(1)
        states = OneHotStates(m)
        states.steps(BEGIN=[restart], then="CHOOSE")
        # A command is sent by a state of its own, since it enables many flip-flops.
        with states.during("CHOOSE"), m.If(forwarder.idle):
            states.go("FETCH")
            states.go("ASK", when=writing & in_body)
        with states.during("ASK", then="FETCH"):
            forwarder.send(reading)
        with states.during("FETCH"), m.If(forwarder.idle):
            m.d.sync += nor.valid.eq(1)
            states.go("MOVE")
        with states.during("MOVE"), m.If(nor.ready):
            m.d.sync += [nor.valid.eq(0), ended.eq(nor.last)]
            states.go("MOVED")
            states.go("GIVE", when=filling)
        states.steps(MOVED=[], then="STORE")
        with states.during("GIVE", then="STORE"):
            forwarder.send(giving)
        with states.during("STORE"), m.If(forwarder.idle):
            states.go("NEXT")
            states.go("SELECT", when=selecting & (~in_body | select.any()))
        with states.during("SELECT", then="NEXT"):
            forwarder.send(select)
        with states.during("NEXT", then="CHOOSE"):
            m.d.sync += selecting.eq(0)
            states.go("END", when=ended)
        with states.during("END", then="BEGIN"):
            with m.If(writing | amending):
                m.d.sync += [writing.eq(0), amending.eq(writing), marking.eq(amending)]
                m.d.sync += [target.eq(slot), slot.eq(slot & writing)]
            with m.Elif(marking):
                m.d.sync += [Cat(marks).eq(Cat(marks[1], word)), slot.eq(1)]
                states.go("COMPARE", when=slot)
            with m.Else():
                states.go("JUDGE")
        with states.during("JUDGE", then="BEGIN"):
            with m.If(loading | saving & ~differs):
                m.d.sync += self.kept.eq(~clearing)
                states.go("FINISH")
            with m.Elif(~differs):
                m.d.sync += loading.eq(1)
            with m.Elif(~retrying):
                m.d.sync += [retrying.eq(1), slot.eq(~slot)]
            with m.Else():
                m.d.sync += [self.kept.eq(0), slot.eq(1)]
                with m.If(~saving & any(section.volatile for section in self._sections)):
                    m.d.sync += [loading.eq(1), clearing.eq(1)]
                with m.Else():
                    states.go("FINISH")
        states.steps(COMPARE=[], then="ORDER")
        with states.during("ORDER", then="BEGIN"):
            m.d.sync += [marking.eq(0), retrying.eq(0), slot.eq(newer)]
        with states.during("FINISH", then="RELEASE"):
            with m.If(wrote):
                m.d.sync += self.failed.eq(~(self.kept & (slot == target)))
            m.d.sync += [loading.eq(0), clearing.eq(0), self.busy.eq(0), self.booted.eq(1)]
        with states.during("RELEASE"):
            states.go("LISTEN", when=forwarder.release())
        with states.during("LISTEN"), m.If(asked):
            m.d.sync += wrote.eq(question[0])
            with m.If(question[0]):
                states.go("SAVE")
            with m.Elif(question[1]):
                states.go("VERIFY")
            with m.Else():
                forwarder.reply()
                states.go("RELEASE")
        with states.during("SAVE", then="BEGIN"):
            m.d.sync += [self.busy.eq(1), writing.eq(1), slot.eq(~slot)]
        with states.during("VERIFY", then="BEGIN"):
            m.d.sync += [self.busy.eq(1), marking.eq(1), slot.eq(0)]
        return m

    def _stream(
        self, m: Module, word: Value, mark: Value, writing: Value, amending: Value
    ) -> tuple[Signal, ...]:
        """Make the bits of a slot, and compare them with the flash's.

        Returns the part of the slot in hand, one-hot; a strobe as the next begins; whether it is
        a section; whether the flash has differed; and the strobe that starts again.
        """
        nor = self._nor
        m.submodules.crc = crc = SerialCrc()
        bits = np.unpackbits(np.frombuffer(self._header, np.uint8)).tolist()
        m.submodules.header = header = loadable_memory(1, len(bits), bits)
        header_bit = read(m, header, Cat(nor.index, nor.offset[:3]))

        sizes = [1, HEADER_WORDS - 1, *(section.words for section in self._sections), 1, 1]
        part = Signal(len(sizes), init=1, reset_less=True)  # a reset leads to `restart`
        differs, restart = Signal(), Signal()
        ends = Cat(
            delayed(m, reached(nor.offset, end - 1), name="at_end") if size > 1 else 1
            for size, end in zip(sizes, accumulate(sizes), strict=True)
        )
        ending = delayed(m, (ends & part).any(), name="ending")
        in_body, in_crc = Signal(reset_less=True), Signal(reset_less=True)
        with m.If(part_done := delayed(m, nor.ready & ending, name="part_done")):
            m.d.sync += [part.eq(part << 1), in_body.eq(part[1:-3].any())]
            m.d.sync += in_crc.eq(part[-3:-1].any())

        # Bits that do not come from `word` move on with `index`, a clock before `word` does.
        mark_bit = Cat(mark, Const(-1, 16 - MARK_BITS))[::-1].bit_select(nor.index, 1)
        mark_bit = delayed(m, mark_bit | ~amending, name="mark_bit")
        m.d.comb += [
            nor.bit.eq(Mux(in_body, word[-1], Mux(in_crc, crc.out, header_bit & mark_bit))),
            crc.step.eq(nor.shifted),
            crc.clear.eq(part[0]),
            crc.rotate.eq(in_crc),
            crc.bit.eq(Mux(writing, nor.copi, nor.read)),
        ]
        with m.If(nor.shifted & (part[1] | in_crc) & (nor.read != nor.copi)):
            m.d.sync += differs.eq(1)
        with m.If(restart):
            m.d.sync += [part.eq(1), Cat(in_body, in_crc, differs).eq(0)]
        return part, part_done, in_body, differs, restart


def _is_mark(bits: Value) -> Value:
    return bits.matches(*(mark % (1 << MARK_BITS) for mark in MARKS))


def _next_mark(bits: Value) -> Value:
    """The mark that follows; the first one, after anything that is no mark."""
    return Mux(_is_mark(bits), bits.rotate_left(1), MARKS[0] % (1 << MARK_BITS))
