"""A few multiply-accumulate units under a state machine, with the weights in block RAM."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

import numpy as np
from amaranth import Array, Cat, Module, Mux, Shape, Signal, Value, signed
from amaranth.lib import data, memory

from fmnn_hdl.frozen.circuits.cores import follow_row
from fmnn_hdl.frozen.integer_network import BYTE_BITS, IntegerNetwork, LutLayer, Range
from fmnn_hdl.gateware.commands import Core
from fmnn_hdl.spec import check_range

MAX_UNITS = 64


def _groups(network: IntegerNetwork, units: int) -> Iterator[tuple[range, np.ndarray]]:
    """For each group of neurons with weights, the signals that it reads, and those weights.

    A group skips the sources at both ends that none of its neurons needs.
    """
    for layer, sources in zip(network.layers, network.sources, strict=True):
        if not isinstance(layer, LutLayer):
            for weights in np.split(np.array(layer.weights), range(units, len(layer), units)):
                needed = np.flatnonzero(weights.any(0)).tolist() or [0]
                span = slice(needed[0], needed[-1] + 1)
                yield sources[span], weights[:, span]


def _holding(ranges: list[Range]) -> Shape:
    """The narrowest signed shape for all of the ranges."""
    lows, highs = zip(*ranges, strict=True)
    return Shape.cast(range(min(-1, *lows), max(0, *highs) + 1))


def memories(network: IntegerNetwork, units: int) -> dict[str, memory.MemoryData]:
    """A serial core's memories. Each but `signals` is read from start to end, once a row."""
    units = min(units, max(map(len, network.weighted_layers)))
    groups = list(_groups(network, units))
    weights = [word for _, each in groups for word in each.T.tolist()]
    spans = (span for span, each in groups for _ in each)
    neurons = [
        {"bias": bias, "first": span[0], "last": span[-1]}
        | {"ends_group": number % units == 0, "ends_layer": number == len(layer)}
        for layer in network.weighted_layers
        for number, (bias, span) in enumerate(zip(layer.biases, spans, strict=False), 1)
    ]
    address = range(len(network.signal_bits))
    bias = _holding([(each["bias"], each["bias"]) for each in neurons])
    neuron = {"bias": bias, "first": address, "last": address, "ends_group": 1, "ends_layer": 1}
    contents: dict[str, tuple[Any, list[Any]]] = {
        "signals": (_holding(network.signal_ranges), [0] * len(address)),
        "weights": (data.ArrayLayout(signed(network.weight_bits), units), weights),
        "neurons": (data.StructLayout(neuron), neurons),
    }
    if network.luts:  # a word for each source, with a part of the truth table beside it
        part = -(-(1 << network.lut_inputs) // network.lut_inputs)
        places = network.bit_places.tolist()
        words = [
            {"signal": signal, "place": place, "part": (table >> part * slot) % (1 << part)}
            for sources, table in network.luts
            for slot, (signal, place) in enumerate(places[k] for k in sources)
        ]
        word = {"signal": address, "place": range(max(network.signal_bits)), "part": part}
        contents["luts"] = data.StructLayout(word), words
    return {
        name: memory.MemoryData(shape=shape, depth=len(words), init=words)
        for name, (shape, words) in contents.items()
    }


def _product(m: Module, value: Value, weight: Value) -> Value:
    """Signed factors, multiplied in a tree of adders with registers before it and after each."""

    def registered(part: Value) -> Signal:
        register = Signal(part.shape(), name="partial")
        m.d.sync += register.eq(part)
        return register

    parts = [registered(Mux(bit, value, 0)) for bit in weight[:-1]]
    parts.append(registered(Mux(weight[-1], -value, 0)))
    for depth in range((len(weight) - 1).bit_length()):
        parts = [
            registered(low if high is None else low + high.shift_left(1 << depth))
            for low, high in zip_longest(parts[::2], parts[1::2])
        ]
    return parts[0]


class SerialCore(Core):
    """A frozen network that computes `units` neurons at a time.

    One memory holds the inputs and then the hidden neurons' results. Each group of neurons reads
    its sources from there, one a clock, and is then finished one neuron at a time. A row takes
    `sources + log2(weight bits) + 4` clocks for each group, and 4 for each neuron. LUTs are
    looked up one at a time, in 3 clocks for each source and 1 more.

    Parameters
    ----------
    network : IntegerNetwork
    units : int
        Multiply-accumulate units.

    Members
    -------
    As in `CoreSignature`.
    """

    def __init__(self, network: IntegerNetwork, *, units: int = 1) -> None:
        check_range("units", units, 1, MAX_UNITS)
        self.network = network
        self.units = min(units, max(map(len, network.weighted_layers)))
        self._value = _holding(network.signal_ranges)
        self._total = _holding([span for layer in network.sum_ranges for span in layer])
        super().__init__()

    def _look_up(
        self, m: Module, lut: memory.ReadPort, source: memory.ReadPort, then: str
    ) -> Value:
        """The states from "Fetch" to `then`, in which the returned bit is one LUT's result."""
        inputs = self.network.lut_inputs
        table, case = Signal(inputs * len(lut.data.part)), Signal(inputs)
        place, fetched = Signal.like(lut.data.place), Signal(range(inputs))
        with m.State("Fetch"):
            m.d.sync += [source.addr.eq(lut.data.signal), place.eq(lut.data.place)]
            m.d.sync += table.eq(Cat(table[len(lut.data.part) :], lut.data.part))
            m.d.sync += lut.addr.eq(lut.addr + 1)
            m.next = "Read"
        with m.State("Read"):
            m.next = "Gather"
        with m.State("Gather"):
            m.d.sync += case.eq(Cat(case[1:], source.data.bit_select(place, 1)))
            m.d.sync += fetched.eq(fetched + 1)
            m.next = "Fetch"
            with m.If(fetched == inputs - 1):
                m.d.sync += fetched.eq(0)
                m.next = then
        return table.bit_select(case, 1)

    def _input(self, m: Module, column: Value) -> Signal:
        """The top bits of the arriving input byte."""
        value, input_bits = Signal(self._value), self.network.input_bits
        commonest = max(set(input_bits), key=input_bits.count)
        byte = self.commands.payload.data[:BYTE_BITS]
        m.d.comb += value.eq(byte[-commonest:].as_signed())
        with m.Switch(column):
            for bits in sorted(set(input_bits) - {commonest}):
                with m.Case(*(at for at, other in enumerate(input_bits) if other == bits)):
                    m.d.comb += value.eq(byte[-bits:].as_signed())
        return value

    def _units(self, m: Module, value: Value, weights: data.View, unload: Value) -> Signal:
        """Totals of `value` times each weight, which `unload` shifts out through the first.

        A total may wrap on the way: only its end counts.
        """
        totals = [Signal(self._total, name=f"total{number}") for number in range(self.units)]
        for total, behind, weight in zip(totals, [*totals[1:], 0], weights, strict=True):
            m.d.sync += total.eq(Mux(unload, behind, total + _product(m, value, weight)))
        return totals[0]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        network, layers = self.network, self.network.layers
        ports = {}
        for name, contents in memories(network, self.units).items():
            m.submodules[name] = each = memory.Memory(contents)
            ports[name] = each.read_port()
        source, weight, neuron = ports["signals"], ports["weights"], ports["neurons"]
        store = source.memory.write_port()
        column, arrives, predict = follow_row(m, self.commands, network.n_inputs)

        layer = Signal(range(len(layers)))
        in_last_layer = layer == len(layers) - 1
        last_source = Signal.like(source.addr)
        fetched, unload = Signal(), Signal()
        value, factors = Signal(self._value), Signal.like(weight.data, reset_less=True)
        m.d.sync += [fetched.eq(0), value.eq(Mux(fetched, source.data, 0)), factors.eq(weight.data)]
        head = self._units(m, value, factors, unload)
        latency = (network.weight_bits - 1).bit_length() + 2  # from the factors to their total
        wait = Signal(range(latency + 1))

        total, result = Signal(self._total), Signal(self._total)
        finished = Signal.like(neuron.data)
        slot = Signal.like(store.addr)
        top = Array((1 << (each.bits or 0)) - 1 for each in layers)[layer]
        best, leads = Signal(self._total), Signal()
        output, winner = Signal(range(network.n_outputs + 1)), Signal(range(network.n_outputs + 1))
        m.d.comb += self.answers.payload.eq(winner if network.classifies else result)
        m.d.sync += leads.eq(0)
        with m.If(leads):
            m.d.sync += [best.eq(result), winner.eq(output)]

        with m.FSM():
            with m.State("Row"):
                m.d.comb += self.commands.ready.eq(1)
                m.d.comb += [store.addr.eq(column), store.data.eq(self._input(m, column))]
                m.d.comb += store.en.eq(arrives)
                m.d.sync += Cat(layer, best, winner, *(each.addr for each in ports.values())).eq(0)
                # A lone output is class 1, and must beat a class 0 that scores nothing.
                m.d.sync += [slot.eq(network.n_inputs), output.eq(network.n_outputs == 1)]
                with m.If(predict):
                    m.next = "Layer"
            with m.State("Layer"):
                m.next = "Group"
                if network.luts:
                    with m.If(Array(isinstance(each, LutLayer) for each in layers)[layer]):
                        m.next = "Fetch"
            if network.luts:
                found = self._look_up(m, ports["luts"], source, then="Look up")
                with m.State("Look up"):
                    m.d.comb += [store.addr.eq(slot), store.data.eq(found), store.en.eq(1)]
                    m.d.sync += slot.eq(slot + 1)
                    m.next = "Fetch"
                    with m.If(slot.matches(*(each[-1] for each in network.sources[1:]))):
                        m.d.sync += layer.eq(layer + 1)
                        m.next = "Layer"
            with m.State("Group"):
                m.d.sync += [source.addr.eq(neuron.data.first), last_source.eq(neuron.data.last)]
                m.d.sync += wait.eq(latency)
                m.next = "Accumulate"
            with m.State("Accumulate"):
                m.d.sync += [source.addr.eq(source.addr + 1), weight.addr.eq(weight.addr + 1)]
                m.d.sync += fetched.eq(1)
                with m.If(source.addr == last_source):
                    m.next = "Settle"
            with m.State("Settle"):
                m.d.sync += wait.eq(wait - 1)
                with m.If(wait == 0):
                    m.next = "Bias"
            with m.State("Bias"):
                m.d.comb += unload.eq(1)
                m.d.sync += [total.eq(head + neuron.data.bias), finished.eq(neuron.data)]
                m.d.sync += neuron.addr.eq(neuron.addr + 1)
                m.next = "Shift"
            with m.State("Shift"):
                shifts = (0 if isinstance(each, LutLayer) else each.shift for each in layers)
                m.d.sync += result.eq(Array(map(total.shift_right, shifts))[layer])
                m.next = "Store"
                with m.If(in_last_layer):
                    m.next = "Output"
            with m.State("Store"):
                too_large = (result.as_unsigned() | top) != top
                m.d.comb += store.data.eq(Mux(result[-1], 0, Mux(too_large, top, result)))
                m.d.comb += [store.addr.eq(slot), store.en.eq(1)]
                m.d.sync += slot.eq(slot + 1)
                m.next = "Next"
            with m.State("Output"):
                m.d.comb += self.answers.valid.eq(not network.classifies)
                m.d.sync += leads.eq((output == 0) | (result > best))
                with m.If(self.answers.ready | network.classifies):
                    m.next = "Next"
            with m.State("Next"):
                m.d.sync += output.eq(output + in_last_layer)
                m.d.sync += layer.eq(layer + finished.ends_layer)
                with m.If(finished.ends_layer & in_last_layer):
                    m.next = "Class" if network.classifies else "Row"
                with m.Elif(finished.ends_layer | finished.ends_group):
                    m.next = "Layer"
                with m.Else():
                    m.next = "Bias"
            if network.classifies:
                with m.State("Class"):
                    m.d.comb += self.answers.valid.eq(1)
                    with m.If(self.answers.ready):
                        m.next = "Row"
        return m
