"""The streams that every core has, in front of a frozen circuit.

VALUE gives the next column, REWIND restarts the row, and PREDICT answers it. A row must give every
column. All other commands are taken and ignored.
"""

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import memory, stream

from fmnn_hdl.frozen.circuits.parallel import ParallelCircuit
from fmnn_hdl.frozen.integer_network import BYTE_BITS, IntegerNetwork
from fmnn_hdl.gateware.commands import Core, Op


def follow_row(m: Module, commands: stream.Interface, n_inputs: int) -> tuple[Value, Value, Value]:
    """The number of the next column, a strobe when it arrives, and a strobe on PREDICT.

    Values past the last input, such as the targets that a learning core takes, are dropped.
    """
    column = Signal(range(n_inputs + 1))
    arrives, predict = Signal(), Signal()
    with m.If(commands.valid & commands.ready):
        with m.Switch(commands.payload.op):
            with m.Case(Op.VALUE):
                with m.If(column != n_inputs):
                    m.d.comb += arrives.eq(1)
                    m.d.sync += column.eq(column + 1)
            with m.Case(Op.REWIND):
                m.d.sync += column.eq(0)
            with m.Case(Op.PREDICT):
                m.d.comb += predict.eq(1)
                m.d.sync += column.eq(0)
    return column, arrives, predict


class ParallelCore(Core):
    """Registers that hold a row in front of a `ParallelCircuit`, and its answers behind it.

    The first answer is valid `pipeline + 2` clocks after PREDICT is taken.

    Parameters
    ----------
    network : IntegerNetwork
    pipeline : int
        Ranks of registers inside the circuit.

    Members
    -------
    As in `CoreSignature`.
    """

    def __init__(self, network: IntegerNetwork, *, pipeline: int = 0) -> None:
        self.circuit = ParallelCircuit(network, pipeline=pipeline, held=True)
        super().__init__()

    def _store_row(self, m: Module, column: Value, arrives: Value) -> None:
        """Keep only the bits that the circuit reads, in a shift register for each place of a byte.

        An enable for each column would waste most of a chip, since a tile's cells share one.
        """
        circuit, widths = self.circuit, self.circuit.network.input_bits
        registers: list[list[Value]] = [[] for _ in range(BYTE_BITS)]
        masks = [0] * len(widths)
        for number, position in circuit.bits_read:
            place = BYTE_BITS - widths[number] + position
            registers[place].append(circuit.columns[f"x{number}"][position])
            masks[number] |= 1 << place
        m.submodules.masks = rom = memory.Memory(shape=BYTE_BITS, depth=len(masks), init=masks)
        mask, byte, arrived = rom.read_port(), Signal(BYTE_BITS, reset_less=True), Signal()
        m.d.comb += mask.addr.eq(column)
        m.d.sync += [byte.eq(self.commands.payload.data), arrived.eq(arrives)]
        for place, bits in enumerate(registers):
            stored = Signal(len(bits), name=f"place{place}", reset_less=True)
            m.d.comb += Cat(bits).eq(stored)
            with m.If(arrived & mask.data[place]):
                m.d.sync += stored.eq(Cat(stored[1:], byte[place]))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.circuit = circuit = self.circuit
        network = circuit.network
        column, arrives, predict = follow_row(m, self.commands, network.n_inputs)
        self._store_row(m, column, arrives)

        wait = Signal(range(circuit.pipeline + 1))
        waiting = Signal.like(circuit.answers)
        left = Signal(range(network.n_answers))
        m.d.comb += self.answers.payload.eq(waiting[0])
        with m.FSM():
            with m.State("Row"):
                m.d.comb += self.commands.ready.eq(1)
                m.d.sync += [wait.eq(circuit.pipeline), left.eq(network.n_answers - 1)]
                with m.If(predict):
                    m.next = "Settle"
            with m.State("Settle"):
                m.d.sync += [wait.eq(wait - 1), waiting.eq(circuit.answers)]
                with m.If(wait == 0):
                    m.next = "Answer"
            with m.State("Answer"):
                m.d.comb += self.answers.valid.eq(1)
                with m.If(self.answers.ready):
                    m.d.sync += left.eq(left - 1)
                    m.d.sync += [waiting[k - 1].eq(waiting[k]) for k in range(1, len(waiting))]
                    with m.If(left == 0):
                        m.next = "Row"
        return m
