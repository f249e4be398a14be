"""Lists of the sources that fire on a tick."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.folded.passes import chosen, flags
from fmnn_hdl.gateware.parts.memory import read, scratch_memory, write
from fmnn_hdl.gateware.parts.ports import Block
from fmnn_hdl.gateware.pulse import delayed, kept
from fmnn_hdl.spec import NetworkSpec


def entry_layout(spec: NetworkSpec, unsaved_ticks: int) -> data.StructLayout:
    return data.StructLayout(
        {
            "source": range(max(spec.shape[:-1])),  # in its layer
            "marked": 1,  # an input's pulse is negative, or a hidden neuron has none
            "fresh": 1,  # its synapses have saved no phases in this sample
            "unsaved": range(unsaved_ticks + 1),  # its pulses so far, while it is fresh
        }
    )


def listing_layout(spec: NetworkSpec, unsaved_ticks: int) -> data.StructLayout:
    """Adds `entry` to a list if `valid`. The list is complete after `last`, valid or not."""
    return data.StructLayout({"valid": 1, "last": 1, "entry": entry_layout(spec, unsaved_ticks)})


def _hidden_starts(spec: NetworkSpec) -> list[int]:
    """Where each hidden layer's list begins, counted from the end of a bank."""
    room = 1 << (max(spec.shape[1:-1], default=1) - 1).bit_length()
    return [room * layer for layer in range(len(spec.layers) - 1)]


def list_address_bits(spec: NetworkSpec) -> int:
    """Of one bank, which holds a list of inputs from its start and of neurons from its end."""
    ends = map(sum, zip(_hidden_starts(spec), spec.shape[1:], strict=False))
    return (spec.inputs + max(ends, default=0) - 1).bit_length()


class FiringLists(Block):
    """Keeps a list of sources for each layer, in one block RAM.

    It has two banks, so that one round's lists are written while the passes read those before.
    """

    def __init__(self, spec: NetworkSpec, *, unsaved_ticks: int) -> None:
        self._spec, layers = spec, range(len(spec.layers))
        super().__init__(
            run=In(1),  # while low, the lists are empty
            inputs=In(listing_layout(spec, unsaved_ticks)),
            neurons=In(listing_layout(spec, unsaved_ticks)),  # never valid together with `inputs`
            neurons_layer=In(layers),
            complete=Out(1),  # the list of inputs, since the clock before
            take=In(1),  # read that list from now on, and begin another
            take_neurons=In(1),  # read the lists of neurons that were completed last
            layer=In(layers),  # the one that reads
            input_length=Out(range(spec.inputs + 1)),
            next_length=Out(range(max(spec.shape[:-1]) + 1)),  # of the layer above `layer`
            index=In(range(max(spec.shape[:-1]))),
            entry=Out(entry_layout(spec, unsaved_ticks)),  # one clock later
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        spec, bits = self._spec, list_address_bits(self._spec)
        masks = [Const(~start, bits) for start in _hidden_starts(spec)]

        def address(bank: Value, index: Value, mask: Value | int = 0) -> Value:
            return Cat(Cat(index ^ mask, Const(0, bits))[:bits], bank)

        length = Signal.like(self.input_length, reset_less=True, name="length")
        bank, read_bank, complete = flags("bank read_bank complete", reset_less=True)
        adding, last = delayed(m, Cat(self.inputs.valid, self.inputs.last), name="input")
        m.d.sync += [length.eq(length + adding), complete.eq(complete | last)]
        with m.If(self.take | ~self.run):
            m.d.sync += [length.eq(0), complete.eq(0), bank.eq(~bank & self.run)]
        with m.If(self.take):
            m.d.sync += read_bank.eq(bank)
        m.d.comb += [self.input_length.eq(length), self.complete.eq(delayed(m, complete))]

        place, entry = address(bank, length), self.inputs.entry
        if len(spec.layers) > 1:
            hidden, layer, hidden_bank, hidden_length = self._list_neurons(m, read_bank)
            place = Mux(hidden, address(hidden_bank, hidden_length, chosen(layer, masks)), place)
            adding, entry = adding | hidden, Mux(self.neurons.valid, self.neurons.entry, entry)
        m.submodules.entries = entries = scratch_memory(self.entry.shape(), 2 << bits)
        write(m, entries, place, delayed(m, entry, name="entry"), adding)
        place = address(read_bank, self.index, chosen(self.layer, [0, *masks]))
        m.d.comb += self.entry.eq(read(m, entries, place))
        return m

    def _list_neurons(self, m: Module, read_bank: Signal) -> tuple[Value, Value, Value, Value]:
        """Returns whether a neuron is being added, and its layer, bank and place in the list."""
        sizes = self._spec.shape[1:-1]
        adding, last = delayed(m, Cat(self.neurons.valid, self.neurons.last), name="neuron")
        layer = delayed(m, self.neurons_layer[: (len(sizes) - 1).bit_length()], name="layer")
        ended, ended_layer = delayed(m, last, name="ended"), delayed(m, layer, name="ended_layer")
        length, bank = Signal(range(max(sizes) + 1), reset_less=True), Signal(reset_less=True)
        lengths = [kept(m, length, ended & (ended_layer == n)) for n in range(len(sizes))]
        m.d.sync += [
            length.eq(Mux(ended | ~self.run, 0, length + adding)),
            bank.eq(self.run & (bank ^ (ended & (ended_layer == len(sizes) - 1)))),
        ]
        with m.If(self.take_neurons):
            m.d.sync += read_bank.eq(~bank)
        m.d.comb += self.next_length.eq(chosen(self.layer, lengths))
        return adding, layer, bank, length
