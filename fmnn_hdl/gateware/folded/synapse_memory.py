"""Where a folded network keeps its synapses: in block RAM, or in the UP5K's single-port RAM."""

from collections.abc import Sequence

from amaranth.hdl import Cat, Module, Mux, Value, signed
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.folded.passes import MANY_LANES, passes, synapse_rows
from fmnn_hdl.gateware.parts.memory import loadable_memory, read, write
from fmnn_hdl.gateware.parts.ports import Block
from fmnn_hdl.gateware.parts.spram import SPRAM_BLOCKS, SPRAM_WIDTH, SPRAM_WORDS, Spram
from fmnn_hdl.gateware.pulse import delayed
from fmnn_hdl.spec import NetworkSpec, check_range


def synapse_layout(spec: NetworkSpec) -> data.StructLayout:
    return data.StructLayout({"phase": spec.ddfs_bits - 1, "weight": signed(spec.weight_bits)})


def spram_lanes(spec: NetworkSpec) -> int:
    """The most lanes whose synapses lie side by side in the four blocks."""
    return min(SPRAM_BLOCKS * SPRAM_WIDTH // synapse_layout(spec).size, max(spec.shape[1:]))


class SynapseMemory(Block):
    """Rows of synapses, one synapse a lane."""

    latency: int
    write_lag: int | None = None  # from a row's address until its writing takes the only port

    def __init__(self, spec: NetworkSpec, *, lanes: int) -> None:
        self.depth = synapse_rows(spec, lanes)
        row = data.ArrayLayout(synapse_layout(spec), lanes)
        super().__init__(
            address=In(range(self.depth)),
            old=Out(row),  # `latency` clocks later
            write=In(1),  # replace the row that `old` showed on the clock before
            new=In(row),
        )


class BlockMemory(SynapseMemory):
    """A `SynapseMemory` in block RAM, which holds `weights` at power-on."""

    def __init__(self, spec: NetworkSpec, *, lanes: int, weights: Sequence[int]) -> None:
        self._rows, start = [], 0
        for each in passes(spec, lanes):
            end = start + (each.last_lane + 1) * each.rows
            for source in reversed(range(each.rows)):
                row = weights[start + source : end : each.rows]
                self._rows.append([{"weight": weight} for weight in row])
            start = end
        self.latency = 1 + (lanes >= MANY_LANES)  # the address has many blocks to reach
        super().__init__(spec, lanes=lanes)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.rows = rows = loadable_memory(self.old.shape(), self.depth, self._rows)
        address = delayed(m, self.address, self.latency - 1, name="address")
        m.d.comb += self.old.eq(read(m, rows, address))
        write(m, rows, delayed(m, address, 2, name="written"), self.new, self.write)
        return m


class SpramMemory(SynapseMemory):
    """A `SynapseMemory` in SPRAM, whose weights are undefined until they have been written.

    The blocks lie in the chip's corners, so they have a register on every port.
    """

    latency, write_lag = 3, 5

    def __init__(self, spec: NetworkSpec, *, lanes: int, block: type[Spram]) -> None:
        check_range("the number of lanes in SPRAM", lanes, 1, spram_lanes(spec))
        check_range("the rows of synapses in SPRAM", synapse_rows(spec, lanes), 1, SPRAM_WORDS)
        self._block = block
        super().__init__(spec, lanes=lanes)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        writing = delayed(m, self.write, name="writing")
        written = delayed(m, self.address, self.latency + 2, name="written")
        address = delayed(m, Mux(writing, written, self.address), name="address")
        enable = delayed(m, writing, name="write")
        new = delayed(m, self.new.as_value(), 2, name="new")
        words: list[Value] = []
        for start in range(0, len(new), SPRAM_WIDTH):
            m.submodules[f"block_{len(words)}"] = block = self._block()
            m.d.comb += [
                block.address.eq(address),
                block.write.eq(enable),
                block.write_data.eq(new[start : start + SPRAM_WIDTH]),
            ]
            words.append(block.read_data)
        m.d.comb += self.old.eq(delayed(m, Cat(words), name="old"))
        return m
