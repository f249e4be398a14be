"""A small core whose answers depend on every command so far, and a port to a simulated link."""

import numpy as np
from amaranth import Cat, Module, Mux, Signal
from amaranth.back import rtlil
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator

from fmnn_hdl.gateware.commands import CoreSignature, Op, command
from fmnn_hdl.gateware.link.link import Link

IDENTITY = (0xF00D, 0, 0xFFFF, 0x0101, 0x8000, 1, 0x1234, 0xBEEF)
PAUSE = 256  # clocks for each unit of a LEARN's data


class StandIn(wiring.Component):
    """Folds each command into a digest.

    READ gives `data` answers, counting up from the digest. LEARN takes its time. STATUS answers
    with a count of clocks, and EXTENDED with the pins.
    """

    def __init__(self):
        self.pins = Signal(8)
        super().__init__(CoreSignature())

    def elaborate(self, platform):
        m = Module()
        digest, owed, pause, clocks = Signal(16), Signal(12), Signal(20), Signal(32)
        word = self.commands.payload
        m.d.sync += [clocks.eq(clocks + 1), pause.eq(Mux(pause, pause - 1, 0))]
        m.d.comb += [
            self.commands.ready.eq((owed == 0) & (pause == 0)),
            self.answers.valid.eq(owed != 0),
        ]
        with m.If(self.answers.valid & self.answers.ready):
            m.d.sync += [owed.eq(owed - 1), self.answers.payload.eq(self.answers.payload + 1)]
        with m.If(self.commands.valid & self.commands.ready):
            folded = Cat(0, digest) + digest + word.as_value() + 1
            m.d.sync += [digest.eq(folded), self.answers.payload.eq(folded)]
            with m.Switch(word.op):
                with m.Case(Op.READ):
                    m.d.sync += owed.eq(word.data)
                with m.Case(Op.LEARN):
                    m.d.sync += pause.eq(word.data * PAUSE)
                with m.Case(Op.STATUS):
                    m.d.sync += [owed.eq(1), self.answers.payload.eq(clocks[16:])]
                with m.Case(Op.EXTENDED):
                    m.d.sync += [owed.eq(1), self.answers.payload.eq(self.pins)]
        return m


class Model:
    """What `StandIn` answers to READ."""

    def __init__(self):
        self.digest = 0

    def run(self, commands):
        answers = []
        for word in map(int, commands):
            self.digest = (3 * self.digest + word + 1) % 65536
            answers += [(self.digest + n) % 65536 for n in range(count_of(word))]
        return np.array(answers, np.uint16).view(np.int16).tolist()


def count_of(word):
    return int(word) & 0xFFF if word >> 12 == Op.READ else 0


def exchange(connection, commands):
    return connection.exchange(commands, [count_of(word) for word in commands]).tolist()


def random_commands(rng, count):
    """Commands of any quick kind, with a READ at the end."""
    ops = rng.choice(
        [op for op in range(16) if op not in (Op.LEARN, Op.STATUS, Op.EXTENDED)], count
    )
    words = [op << 12 | rng.integers(4 if op == Op.READ else 4096) for op in ops]
    return [*words, command(Op.READ, 1)]


class Top(wiring.Component):
    rx: In(1, init=1)
    tx: Out(1)
    pins: In(8)

    def __init__(self, divisor=4, identity=IDENTITY, **options):
        self.link = Link(divisor=divisor, identity=identity, **options)
        super().__init__()

    def elaborate(self, platform):
        m = Module()
        m.submodules.link = link = self.link
        m.submodules.core = core = StandIn()
        wiring.connect(m, link.core, core)
        m.d.comb += [link.rx.eq(self.rx), self.tx.eq(link.tx), core.pins.eq(self.pins)]
        return m


def top_rtlil(divisor=4):
    return rtlil.convert(Top(divisor), name="top", emit_src=False)


class SimulatedPort:
    """Enough of a pyserial port, with `Top` in Amaranth's simulator behind it.

    Time passes only in `write`, until both wires have been quiet for a while, so that a test
    does not depend on the machine's speed. `skew` stretches the host's bits.
    """

    timeout = baudrate = None

    def __init__(self, divisor=4, identity=IDENTITY, skew=1.0):
        self.divisor, self.bit_clocks = divisor, divisor * skew
        self.quiet_clocks = 30 * divisor
        self.received = bytearray()
        self._top = Top(divisor, identity)
        self._outgoing, self._quiet = b"", 0
        self._simulator = Simulator(self._top)
        self._simulator.add_clock(1e-6)
        self._simulator.add_testbench(self._drive)
        self._simulator.add_testbench(self._listen)

    async def _drive(self, ctx):
        while True:
            wire, self._outgoing = self._outgoing, b""
            levels = [(0x200 | byte << 1) >> n & 1 for byte in wire for n in range(10)]
            for level in levels:
                self._quiet = 0
                ctx.set(self._top.rx, level)
                await ctx.delay(1e-6 * self.bit_clocks)
            await ctx.delay(1.01e-6)
            self._quiet += 1

    async def _listen(self, ctx):
        while True:
            await ctx.negedge(self._top.tx)
            bits = 0
            for n in range(10):
                self._quiet = 0
                await ctx.delay(1e-6 * self.divisor * (1 if n else 0.5))
                bits |= ctx.get(self._top.tx) << n
            assert bits & 0x201 == 0x200, "a byte lacks its start or stop bit"
            self.received.append(bits >> 1 & 0xFF)

    def write(self, data):
        self._outgoing, self._quiet = bytes(data), 0
        while self._quiet < self.quiet_clocks:
            self._simulator.advance()

    @property
    def in_waiting(self):
        return len(self.received)

    def read(self, size=1):
        data = bytes(self.received[:size])
        del self.received[:size]
        return data

    def close(self):
        pass
