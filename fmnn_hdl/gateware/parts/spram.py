"""The UP5K's single-port RAM, and a stand-in that simulators can run."""

from random import Random

from amaranth.hdl import ClockSignal, Instance, Module, Mux
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.parts.memory import read
from fmnn_hdl.gateware.parts.ports import Block
from fmnn_hdl.gateware.pulse import delayed

SPRAM_BLOCKS = 4
SPRAM_WORDS = 1 << 14
SPRAM_WIDTH = 16
_NIBBLES = SPRAM_WIDTH // 4


class Spram(Block):
    """One SB_SPRAM256KA: 16,384 words of 16 bits, which a bitstream cannot fill.

    Members
    -------
    address : In(14)
    write : In(1), write_data : In(16), nibbles : In(4), all high if left alone
        Store those nibbles of the data on this clock.
    read_data : Out(16)
        One clock after the address. It is undefined after a write, and for a word never written.
    """

    def __init__(self) -> None:
        super().__init__(
            address=In(range(SPRAM_WORDS)),
            write=In(1),
            write_data=In(SPRAM_WIDTH),
            nibbles=In(_NIBBLES, init=(1 << _NIBBLES) - 1),
            read_data=Out(SPRAM_WIDTH),
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.block = Instance(
            "SB_SPRAM256KA",
            i_CLOCK=ClockSignal(),
            i_ADDRESS=self.address,
            i_DATAIN=self.write_data,
            i_MASKWREN=self.nibbles,
            i_WREN=self.write,
            i_CHIPSELECT=1,
            i_STANDBY=0,
            i_SLEEP=0,
            i_POWEROFF=1,  # active low
            o_DATAOUT=self.read_data,
        )
        return m


class SimulatedSpram(Spram):
    """A `Spram` made of plain memory. It gives noise wherever the real one is undefined."""

    def elaborate(self, platform: object) -> Module:
        m = Module()
        noise = Random(0).choices(range(1 << SPRAM_WIDTH), k=SPRAM_WORDS)
        m.submodules.words = words = Memory(shape=SPRAM_WIDTH, depth=SPRAM_WORDS, init=noise)
        word, write = read(m, words, self.address), words.write_port(granularity=4)
        wrote = delayed(m, self.write, name="wrote")
        m.d.comb += [
            write.addr.eq(self.address),
            write.data.eq(self.write_data),
            write.en.eq(Mux(self.write, self.nibbles, 0)),
            self.read_data.eq(Mux(wrote, ~word, word)),
        ]
        return m
