"""SPI NOR flash, by the instructions that Winbond's W25Q and Micron's N25Q share."""

import enum

from amaranth.hdl import Cat, Const, Module, Mux, Signal, ValueLike
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.parts.counters import count
from fmnn_hdl.gateware.parts.ports import Block
from fmnn_hdl.gateware.parts.states import OneHotStates
from fmnn_hdl.gateware.pulse import delayed

RELEASE_POWER_DOWN, READ_STATUS, WRITE_ENABLE = 0xAB, 0x05, 0x06
READ_DATA, PAGE_PROGRAM, BLOCK_ERASE = 0x03, 0x02, 0xD8
PAGE_BITS, BLOCK_BITS = 7, 15  # of a word's address: pages are 256 bytes, and blocks 64 KiB
CLOCKS_PER_BIT = 4
_WAKE_BITS = 7  # a wait of 2**7 bytes is 30 µs at 136 MHz; a W25Q wakes in 3 µs

FLASH_PINS = {"cs_n": Out(1, init=1), "sck": Out(1), "copi": Out(1), "cipo": In(1)}


class Access(enum.IntEnum):
    READ = 0
    AMEND = 1  # program, which can only clear bits
    WRITE = 3  # erase each block on coming to it, and program


class NorController(Block):
    """Reads or writes a run of up to `words` 16-bit words, one bit at a time, highest first.

    It first wakes the chip, which an iCE40 leaves in deep power-down. It waits for the chip before
    each instruction, except that a status of all ones means that there is no chip to wait for.
    """

    def __init__(self, *, words: int) -> None:
        super().__init__(
            **FLASH_PINS,  # in SPI mode 0
            access=In(Access),  # steady during a run, as `base` is
            base=In(24),  # the run's byte address; its bits that `offset` covers are zero
            valid=In(1),  # move the word at `offset`; hold it until `ready`
            last=In(1),  # end the run with this word; steady from its middle until `ready`
            ready=Out(1),  # a strobe with the word's last `shifted`, a clock before `offset` moves
            offset=Out(max((words - 1).bit_length(), _WAKE_BITS + 1)),
            index=Out(4),  # of the bit in the word
            bit=In(1),  # to write; taken on the clock after `shifted`, and while a word waits
            shifted=Out(1),  # a strobe for each bit of a word; `copi` is the one that was offered
            read=Out(1),  # the chip's
            absent=Out(1),  # the last status was all ones
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        place, offset = Signal(3), self.offset
        selected, waiting, moving = Signal(), Signal(), Signal()

        # The pins change after phase 1. The clock is high in phases 3 and 0.
        phase = Signal(CLOCKS_PER_BIT, init=1)
        with m.If(~waiting):
            m.d.sync += phase.eq(phase.rotate_left(1))
        own_bits = Signal(4, reset_less=True)  # one register for all would be too slow
        byte_done = delayed(m, phase[2] & place.all(), name="byte_done")
        m.d.sync += [
            self.sck.eq(~self.cs_n & (phase[2] | phase[3])),
            self.shifted.eq(phase[3] & moving),
            self.ready.eq(byte_done & self.index[3]),
        ]
        with m.If(phase[1]):
            m.d.sync += [
                self.cs_n.eq(~selected),
                self.copi.eq(Mux(moving, self.bit, own_bits.any())),
            ]
        with m.If(phase[3]):
            m.d.sync += [self.read.eq(self.cipo), place.eq(place + 1)]
        m.d.comb += self.index[:3].eq(place)

        counting, rewinding = Signal(), Signal()
        count(m, offset, self.ready | counting, clear=rewinding)
        m.d.sync += [counting.eq(0), rewinding.eq(self.ready & self.last)]

        writing, erased, present = self.access != Access.READ, Signal(), Signal()
        at_block = (self.access == Access.WRITE) & (offset[PAGE_BITS:BLOCK_BITS] == 0)
        erasing = delayed(m, at_block & ~erased, name="erasing")
        closing = delayed(m, self.last | writing & offset[:PAGE_BITS].all(), name="closing")
        address = self.base | Cat(Const(0, 8), offset[PAGE_BITS:])

        states, bits, selections = OneHotStates(m), [], []

        def sending(name: str, byte: ValueLike, then: str, select: ValueLike = 1) -> None:
            """A state that only sends a byte."""
            with states.during(name):
                send(byte, then, select)

        def send(byte: ValueLike, then: str, select: ValueLike = 1) -> None:
            bits.append(states.open & (Const(0, 8) | byte)[:8][::-1].bit_select(place, 1))
            selections.append(states.open & select)
            states.go(then, when=byte_done)

        sending("START", 0, "WAKE", select=0)
        sending("WAKE", RELEASE_POWER_DOWN, "WAKING")
        with states.during("WAKING"):
            m.d.sync += counting.eq(byte_done)
            with m.If(byte_done & offset[_WAKE_BITS]):
                m.d.sync += rewinding.eq(1)
                states.go("IDLE")
        for name, then in ("IDLE", "ASK"), ("BETWEEN", "HIGH"):
            with states.during(name):
                m.d.comb += waiting.eq(1)
                states.go(then, when=self.valid & ~self.ready)
        with states.during("ASK"):
            m.d.sync += present.eq(0)
            send(READ_STATUS, "STATUS")
        with states.during("STATUS"):
            with m.If(phase[3] & ~self.cipo):
                m.d.sync += present.eq(1)
            send(0, "JUDGE")
        with states.during("JUDGE"):
            m.d.sync += self.absent.eq(self.read & ~present)
            with m.If(~self.read):  # the status ends with its busy bit
                m.d.sync += present.eq(0)
            states.go("ASKED", when=phase[1])
        with states.during("ASKED"):
            send(0, "ENABLE", select=0)
            states.go("ASK", when=byte_done & present)
        sending("ENABLE", WRITE_ENABLE, "ENABLED", select=writing)
        sending("ENABLED", 0, "INSTRUCTION", select=0)
        instruction = Mux(erasing, BLOCK_ERASE, Mux(writing, PAGE_PROGRAM, READ_DATA))
        sending("INSTRUCTION", instruction, "BLOCK")
        sending("BLOCK", address[16:], "PAGE")
        sending("PAGE", address[8:16], "BYTE")
        with states.during("BYTE"):
            send(0, "HIGH")
            with m.If(byte_done):
                m.d.sync += erased.eq(erasing)
                states.go("CLOSE", when=erasing)
        with states.during("HIGH"):
            m.d.comb += moving.eq(1)
            send(0, "LOW")
        with states.during("LOW"):
            m.d.comb += [moving.eq(1), self.index[3].eq(1)]
            send(0, "BETWEEN")
            states.go("CLOSE", when=byte_done & closing)
        sending("CLOSE", 0, "IDLE", select=0)
        m.d.sync += own_bits.eq(Cat(Cat(bits[n::4]).any() for n in range(4)))
        m.d.comb += selected.eq(Cat(selections).any())
        return m
