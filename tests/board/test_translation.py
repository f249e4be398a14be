"""The virtual board's C++, against Amaranth's simulator."""

import operator
import random
import subprocess
from importlib.resources import files

import pytest
from amaranth.back import rtlil
from amaranth.hdl import Cat, Module, Mux, Shape, Signal
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator

from fmnn_hdl.board.emulator import FLAGS, find_compiler
from fmnn_hdl.board.translation import to_cpp

OPERATIONS = [
    *(getattr(operator, name) for name in "add sub and_ or_ xor eq ne lt le gt ge".split()),
    lambda a, b: a << b.as_unsigned()[:3],
    lambda a, b: a >> b.as_unsigned()[:7],
    lambda a, b: a.bit_select(b.as_unsigned()[:4], 5),
    lambda a, b: a[:5].as_signed() * b[:3],  # no formula of its own
    lambda a, b: Cat(a.any(), a.all(), a.xor(), a == 0, ~b),
    lambda a, b: Mux(a[0], -a, b),
]
WIDTHS = (6, 63, 64)
MAIN = """
#include <cstdio>
#include "design.cc"
Design top;
int main() {
    for (long given; scanf("%ld", &given) == 1; printf("%ld\\n", top.p_folded))
        top.p_given = given, top.clock();
}
"""


class Everything(wiring.Component):
    """Each operation on operands of each kind, in modules that feed one another, and memories."""

    given: In(40)
    folded: Out(60)

    def elaborate(self, platform):
        m, choose, results = Module(), random.Random(0), []
        history = Signal(160, init=choose.getrandbits(160))
        with m.If(self.given[0]):  # so that the design also comes to rest
            m.d.sync += history.eq(Cat(self.given[1:], history))
        for operation in OPERATIONS:
            m.submodules += (inner := Module())
            for width in WIDTHS:
                a, b = (
                    Signal(Shape(w, choose.random() < 0.5))
                    for w in (width, choose.choice((1, *WIDTHS)))
                )
                m.d.comb += [a.eq(history), b.eq(history[80:] ^ (results[-1] if results else 0))]
                results.append(Signal.like(value := operation(a, b)))
                inner.d.comb += results[-1].eq(value)
        chain = Signal(4)  # a loop of words, but not of bits
        m.d.comb += chain.eq(Cat(history[0], chain) ^ history[1:5])
        for width in (9, 100):
            init = [choose.getrandbits(width) for _ in range(5)]
            m.submodules += (table := memory.Memory(shape=width, depth=8, init=init))
            write = table.write_port(granularity=width // (3 if width == 9 else 2))
            m.d.comb += Cat(write.addr, write.en, write.data).eq(history)
            for options in ({}, {"transparent_for": [write]}, {"domain": "comb"}):
                read = table.read_port(**options)
                m.d.comb += read.addr.eq(self.given[2:])
                results.append(read.data)
            m.d.comb += table.read_ports[0].en.eq(self.given[9])
        folded = Signal(60)
        for result in [*results, chain]:
            for low in range(0, len(result), 60):
                m.d.comb += (after := Signal(60)).eq(folded.rotate_left(1) ^ result[low : low + 60])
                folded = after
        m.d.comb += self.folded.eq(folded)
        return m


@pytest.mark.slow
def test_every_kind_of_cell_gives_what_amaranths_simulator_does(tmp_path):
    choose, design, expected = random.Random(1), Everything(), []
    special = (0, 1, (1 << 40) - 1)
    runs = (
        choose.choice([*special, *(choose.getrandbits(40) for _ in range(5))]) for _ in range(150)
    )
    inputs = [value for value in runs for _ in range(choose.choice([1, 1, 5]))]

    async def bench(ctx):
        for value in inputs:
            ctx.set(design.given, value)
            await ctx.tick()
            expected.append(ctx.get(design.folded))

    simulator = Simulator(design)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()

    (tmp_path / "design.cc").write_text(to_cpp(rtlil.convert(Everything())))
    (tmp_path / "main.cpp").write_text(MAIN)
    options = [*FLAGS, f"-I{files('fmnn_hdl.board')}", "main.cpp", "-o", "main"]
    subprocess.run([*find_compiler(), *options], cwd=tmp_path, check=True)
    found = subprocess.check_output(tmp_path / "main", input=" ".join(map(str, inputs)), text=True)
    assert [*map(int, found.split())] == expected
    assert len(set(expected)) > 100
