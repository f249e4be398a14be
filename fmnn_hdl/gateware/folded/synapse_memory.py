"""Where a folded network keeps its synapses: in block RAM, or in the UP5K's single-port RAM."""

from collections.abc import Sequence

from amaranth.hdl import Cat, Module, Mux, Value, signed
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.folded.passes import passes, synapse_rows
from fmnn_hdl.gateware.parts.memory import loadable_memory, read, write
from fmnn_hdl.gateware.parts.ports import Block
from fmnn_hdl.gateware.parts.spram import SPRAM_BLOCKS, SPRAM_WIDTH, SPRAM_WORDS, Spram
from fmnn_hdl.gateware.pulse import delayed
from fmnn_hdl.gateware.synapse import half_turn
from fmnn_hdl.spec import NetworkSpec, check_range

_UNSAVED_TICKS, _FEWEST_UNSAVED_INPUTS = 15, 256


def synapse_layout(spec: NetworkSpec) -> data.StructLayout:
    return data.StructLayout({"phase": spec.ddfs_bits - 1, "weight": signed(spec.weight_bits)})


def spram_lanes(spec: NetworkSpec) -> int:
    """The most lanes whose synapses lie side by side in the four blocks."""
    return min(SPRAM_BLOCKS * SPRAM_WIDTH // synapse_layout(spec).size, max(spec.shape[1:]))


def spram_unsaved_ticks(spec: NetworkSpec) -> int:
    """For how many of a sample's first ticks the inputs' rows are read, and not written back.

    No weight moves until the network has settled, so a phase follows from its weight and a count
    of pulses. That halves the clocks of a visit. It pays for many inputs, and in short samples.
    """
    pays = spec.inputs >= _FEWEST_UNSAVED_INPUTS and spec.probe_ticks is not None
    return _UNSAVED_TICKS * (pays and spec.settle_ticks >= _UNSAVED_TICKS)


class SynapseMemory(Block):
    """Rows of synapses, one synapse a lane."""

    latency, unsaved_ticks = 1, 0
    write_lag: int | None = None  # from a row's address until its writing takes the only port

    def __init__(self, spec: NetworkSpec, *, lanes: int) -> None:
        self.depth = synapse_rows(spec, lanes)
        row = data.ArrayLayout(synapse_layout(spec), lanes)
        super().__init__(
            address=In(range(self.depth)),
            fresh=In(1),  # one clock earlier: if there are `unsaved_ticks`, work out the phases
            unsaved=In(range(self.unsaved_ticks + 1)),  # after this many pulses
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
        super().__init__(spec, lanes=lanes)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.rows = rows = loadable_memory(self.old.shape(), self.depth, self._rows)
        m.d.comb += self.old.eq(read(m, rows, self.address))
        write(m, rows, delayed(m, self.address, 2, name="written"), self.new, self.write)
        return m


class SpramMemory(SynapseMemory):
    """A `SynapseMemory` in SPRAM, whose weights are undefined until they have been written.

    The blocks lie in the chip's corners, so they have a register on every port.
    """

    def __init__(self, spec: NetworkSpec, *, lanes: int, block: type[Spram]) -> None:
        check_range("the number of lanes in SPRAM", lanes, 1, spram_lanes(spec))
        check_range("the rows of synapses in SPRAM", synapse_rows(spec, lanes), 1, SPRAM_WORDS)
        self._spec, self._block, self.unsaved_ticks = spec, block, spram_unsaved_ticks(spec)
        self.latency = 5 if self.unsaved_ticks else 3
        self.write_lag = self.latency + 2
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
        old = self.old.shape()(delayed(m, Cat(words)[: len(new)], name="old"))
        m.d.comb += self.old.eq(self._caught_up(m, old) if self.unsaved_ticks else old)
        return m

    def _caught_up(self, m: Module, row: data.View) -> Value:
        """The row two clocks later, with the phases that its unsaved pulses would have left."""
        low, high = (delayed(m, self.unsaved[n : n + 2], 4, name="unsaved") for n in (0, 2))
        fresh, synapses = delayed(m, self.fresh, 5, name="fresh"), []
        for each in row:
            width, gain = len(each.phase), each.weight[self._spec.fraction_bits :]
            lower = delayed(m, (gain * low)[:width] ^ half_turn(each.phase), name="lower")
            upper = delayed(m, (gain * high)[: width - 2], name="upper")
            phase = Mux(fresh, lower + (upper << 2), delayed(m, each.phase, name="phase"))
            synapses.append(Cat(phase[:width], delayed(m, each.weight, name="weight")))
        return delayed(m, Cat(synapses), name="caught_up")
