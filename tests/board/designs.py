"""Small designs that stand in for a network in tests of the build."""

from amaranth.hdl import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.parts.memory import loadable_memory
from fmnn_hdl.gateware.trainer.store import SpramStore


class Blinker(wiring.Component):
    """Counts on its LEDs while no button is down, echoes the serial line and inverts its pins."""

    def __init__(self, *, buttons=0, pins=0, width=8):
        self.width = width
        ports = {"leds": Out(2), "buttons": In(buttons), "pins": In(pins), "outputs": Out(pins)}
        super().__init__({"rx": In(1), "tx": Out(1, init=1), **ports})

    def elaborate(self, platform):
        m = Module()
        count = Signal(self.width)
        with m.If(~self.buttons.any()):
            m.d.sync += count.eq(count + 1)
        m.d.sync += [self.tx.eq(self.rx), self.outputs.eq(~self.pins)]
        m.d.comb += self.leds.eq(count[-2:])
        return m


class Delay(wiring.Component):
    """A shift register of one logic cell a clock."""

    rx: In(1)
    tx: Out(1)

    def __init__(self, clocks):
        self.clocks = clocks
        super().__init__()

    def elaborate(self, platform):
        m = Module()
        line = Signal(self.clocks)
        m.d.sync += line.eq(Cat(self.rx, line))
        m.d.comb += self.tx.eq(line[-1])
        return m


class MemoryReader(wiring.Component):
    """Shows memories on `outputs`: `pins` holds a 12-bit address, a byte index and a write bit.

    Each memory is (width, words, writable). A write inverts the word at the address.
    """

    pins: In(18)
    outputs: Out(8)

    def __init__(self, memories):
        self.memories = memories
        super().__init__()

    def elaborate(self, platform):
        m = Module()
        words = []
        for index, (width, init, writable) in enumerate(self.memories):
            memory = m.submodules[f"memory_{index}"] = loadable_memory(width, len(init), init)
            read = memory.read_port()
            m.d.comb += read.addr.eq(self.pins[:12])
            words.append(read.data)
            if writable:
                write = memory.write_port()
                m.d.comb += [
                    write.addr.eq(self.pins[:12]),
                    write.data.eq(~read.data),
                    write.en.eq(self.pins[17]),
                ]
        m.d.sync += self.outputs.eq(Cat(words).word_select(self.pins[12:17], 8))
        return m


class SpramTester(wiring.Component):
    """SPRAM on `pins`: a write bit, a byte, and 7 bits spread over the address."""

    pins: In(16)
    outputs: Out(8)

    def elaborate(self, platform):
        m = Module()
        m.submodules.store = store = SpramStore()
        low, middle, high = self.pins[9:11], self.pins[11:13], self.pins[13:]
        m.d.comb += [
            store.write.eq(self.pins[0]),
            store.write_data.eq(self.pins[1:9]),
            store.addr.eq(Cat(low, middle.replicate(6), high)),
            self.outputs.eq(store.read_data),
        ]
        return m
