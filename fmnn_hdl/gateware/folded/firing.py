"""Lists of the sources that fire on a tick."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.folded.passes import chosen, flags, queues_turns
from fmnn_hdl.gateware.parts.adders import stepped
from fmnn_hdl.gateware.parts.memory import read, scratch_memory, write
from fmnn_hdl.gateware.parts.ports import Block
from fmnn_hdl.gateware.pulse import delayed, kept
from fmnn_hdl.spec import NetworkSpec


def entry_layout(spec: NetworkSpec) -> data.StructLayout:
    return data.StructLayout(
        {
            "source": range(max(spec.shape[:-1])),  # in its layer
            "marked": 1,  # an input's pulse is negative, or a hidden neuron has none
            "fresh": 1,  # it has not fired in this sample, so its synapses' phases are stale
        }
    )


def listing_layout(spec: NetworkSpec) -> data.StructLayout:
    """Adds `entry` to a list if `valid`. The list is complete after `last`, valid or not."""
    return data.StructLayout({"valid": 1, "last": 1, "entry": entry_layout(spec)})


def _hidden_starts(spec: NetworkSpec) -> list[int]:
    """Where each hidden layer's list begins, counted from the end of a bank."""
    room = 1 << (max(spec.shape[1:-1], default=1) - 1).bit_length()
    return [room * layer for layer in range(len(spec.layers) - 1)]


def list_address_bits(spec: NetworkSpec) -> int:
    """Of one bank, which holds a list of inputs from its start and of neurons from its end."""
    ends = map(sum, zip(_hidden_starts(spec), spec.shape[1:], strict=False))
    return (spec.inputs + max(ends, default=0) - 1).bit_length()


class FiringLists(Block):
    """Keeps a list of sources for each layer.

    There are two banks, so that one round's lists are written while the passes read those before.
    Inputs and neurons share a memory, unless the turns are queued: there the scans could not wait.
    """

    def __init__(self, spec: NetworkSpec, *, lanes: int) -> None:
        self._spec, layers = spec, range(len(spec.layers))
        self.shared = not queues_turns(spec, lanes)
        super().__init__(
            run=In(1),  # while low, the lists are empty
            inputs=In(listing_layout(spec)),
            neurons=In(listing_layout(spec)),  # if `shared`, never valid with `inputs`
            neurons_layer=In(layers),
            complete=Out(1),  # the list of inputs, since the clock before
            take=In(1),  # read that list from now on, and begin another
            take_neurons=In(1),  # read the lists of neurons that were completed last
            layer=In(layers),  # the one that reads
            input_length=Out(range(spec.inputs + 1)),
            next_length=Out(range(max(spec.shape[:-1]) + 1)),  # of the layer above `layer`
            index=In(range(max(spec.shape[:-1]))),
            entry=Out(entry_layout(spec)),  # one clock later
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
        m.d.sync += [length.eq(stepped(length, adding)), complete.eq(complete | last)]
        with m.If(self.take | ~self.run):
            m.d.sync += [length.eq(0), complete.eq(0), bank.eq(~bank & self.run)]
        with m.If(self.take):
            m.d.sync += read_bank.eq(bank)
        m.d.comb += [self.input_length.eq(length), self.complete.eq(delayed(m, complete))]

        wanted = address(read_bank, self.index, chosen(self.layer, [0, *masks]))

        def listed(place: Value, entry: Value, enable: Value) -> Value:
            m.submodules += (entries := scratch_memory(self.entry.shape(), 2 << bits))
            write(m, entries, place, delayed(m, entry, name="entry"), enable)
            return read(m, entries, wanted)

        inputs = address(bank, length), self.inputs.entry, adding
        if len(spec.layers) == 1:
            m.d.comb += self.entry.eq(listed(*inputs))
            return m
        hidden, layer, hidden_bank, hidden_length = self._list_neurons(m, read_bank)
        place = address(hidden_bank, hidden_length, chosen(layer, masks))
        if self.shared:
            entry = Mux(self.neurons.valid, self.neurons.entry, self.inputs.entry)
            entry = listed(Mux(hidden, place, inputs[0]), entry, adding | hidden)
        else:
            of_neurons = listed(place, self.neurons.entry, hidden)
            entry = Mux(delayed(m, self.layer), of_neurons, listed(*inputs))
        m.d.comb += self.entry.eq(entry)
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
            length.eq(Mux(ended | ~self.run, 0, stepped(length, adding))),
            bank.eq(self.run & (bank ^ (ended & (ended_layer == len(sizes) - 1)))),
        ]
        with m.If(self.take_neurons):
            m.d.sync += read_bank.eq(~bank)
        m.d.comb += self.next_length.eq(chosen(self.layer, lengths))
        return adding, layer, bank, length
