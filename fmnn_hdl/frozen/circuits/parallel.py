"""The whole network as logic: constant weights, one row every clock."""

import itertools
import math
from bisect import bisect_left
from collections.abc import Callable
from functools import partial

import numpy as np
from amaranth import Cat, Const, Module, Mux, Value, signed, unsigned
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from fmnn_hdl.errors import UserError
from fmnn_hdl.frozen.circuits import adders
from fmnn_hdl.frozen.circuits.adders import Addend, Word, add, bounds, is_positive, signed_sum
from fmnn_hdl.frozen.circuits.comparing import at_least, tournament
from fmnn_hdl.frozen.circuits.netlist import LUT_NS, ZERO, Bit, Bits, Netlist
from fmnn_hdl.frozen.circuits.sharing import products
from fmnn_hdl.frozen.integer_network import ANSWER_BITS, IntegerLayer, IntegerNetwork, LutLayer
from fmnn_hdl.frozen.reference import Integers, layer_outputs, winners
from fmnn_hdl.gateware.parts.adders import signed_digits
from fmnn_hdl.spec import check_range

MAX_SYNAPSES = 8192  # more than the largest iCE40 has logic cells
MAX_PAIRS = 4_000_000  # pairs of terms that the search for shared sums may count
MAX_PIPELINE = 64
TABLE_BITS = 6  # a function of so few bits is smaller as a truth table than as adders
STAGE_NS = 9  # two LUTs, or one chain of adders


class ParallelCircuit(wiring.Component):
    """A frozen network as LUTs and shift-and-add trees, from quantized columns to the answer.

    The latency is `pipeline` clocks; with none, the circuit is combinational.

    Parameters
    ----------
    network : IntegerNetwork
    pipeline : int
        Ranks of registers, which cut the logic into slices of about equal delay.
    held : bool
        The columns stay as they are until the answer has been read, which spares registers.

    Members
    -------
    columns : In(struct)
        Field `x0`, `x1`, ...: the top `network.input_bits` of each input byte, signed.
    answers : Out(array)
        The class number alone, or a signed 16-bit word for each target.
    """

    def __init__(self, network: IntegerNetwork, *, pipeline: int = 0, held: bool = False) -> None:
        check_range("pipeline", pipeline, 0, MAX_PIPELINE)
        check_size(network)
        self.network, self.pipeline, self.held = network, pipeline, held
        columns = {f"x{column}": signed(bits) for column, bits in enumerate(network.input_bits)}
        answer = unsigned(_class_bits(network)) if network.classifies else signed(ANSWER_BITS)
        answers = data.ArrayLayout(answer, network.n_answers)
        super().__init__({"columns": In(data.StructLayout(columns)), "answers": Out(answers)})
        self._net, self._answers = _build(network, [self.columns[name] for name in columns])

    @property
    def bits_read(self) -> list[tuple[int, int]]:
        """The column and the place of each bit of `columns` that the circuit reads, in order."""
        bits = self._net.bits_read(self._answers)  # the columns are the first nodes
        return sorted((x.node, x.position) for x in bits if 0 <= x.node < self.network.n_inputs)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        answers = self._net.emit(m, self._answers, ranks=self.pipeline, held=self.held)
        m.d.comb += self.answers.eq(Cat(answers))
        return m


def check_size(network: IntegerNetwork) -> None:
    """Refuse a network that is far too large for the parallel circuit."""
    if network.synapses - (network.lut_inputs - 1) * len(network.luts) <= MAX_SYNAPSES:
        rows = (row for layer in network.weighted_layers for row in layer.weights)
        terms = (sum(len(signed_digits(weight)) for weight in row if weight) for row in rows)
        if sum(math.comb(count, 2) for count in terms) <= MAX_PAIRS:
            return
    raise UserError(
        f"a network of {network.synapses} synapses of {network.weight_bits} bits is too large "
        "for the parallel circuit; choose the serial circuit"
    )


def suggested_pipeline(network: IntegerNetwork) -> int:
    """How many ranks of registers leave no more than `STAGE_NS` between them."""
    net, _ = _build(network, [Const(0, bits) for bits in network.input_bits])
    return min(MAX_PIPELINE, max(net.stages(STAGE_NS).values()))


def _class_bits(network: IntegerNetwork) -> int:
    return max(1, network.n_outputs - 1).bit_length()


def _build(network: IntegerNetwork, columns: list[Value]) -> tuple[Netlist, list[Bits]]:
    net = Netlist()
    signals = [
        Word(net.input("column", column), *span, signed=True)
        for column, span in zip(columns, network.signal_ranges, strict=False)
    ]
    for layer, sources in zip(network.layers[:-1], network.sources, strict=False):
        if isinstance(layer, LutLayer):
            signals += _lut_layer(net, layer, signals, network.bit_places)
        else:
            signals += _hidden_layer(net, layer, signals[sources.start :])
    layer, last = network.output_layer, signals[network.sources[-1].start :]
    if network.classifies and sum(len(word.bits) for word in last) <= TABLE_BITS:
        width = _class_bits(network)
        return net, [_truth_table(net, last, lambda x: winners(layer_outputs(layer, x)), width)]
    sums = list(zip(_output_sums(net, network, last), layer.biases, strict=True))
    if network.classifies:
        return net, [_class_number(net, sums, layer.shift)]
    return net, [_answer(net, addends, bias, layer.shift) for addends, bias in sums]


def _lut_layer(net: Netlist, layer: LutLayer, signals: list[Word], places: Integers) -> list[Word]:
    def lut(sources: tuple[int, ...], table: int) -> Word:
        # A neuron that cannot reach its top value has fewer bits than its layer.
        bits = [(signals[signal].bits[at:] or [ZERO])[0] for signal, at in places[[*sources]]]
        return Word(net.table("lut", bits, lambda case: table >> case), 0, 1)

    return [*map(lut, layer.sources, layer.tables)]


def _output_sums(net: Netlist, network: IntegerNetwork, sources: list[Word]) -> list[list[Addend]]:
    """The addends of each output. A classifier's may all differ from the true sums by the same."""
    weights = np.array(network.output_layer.weights)
    if votes := network.votes:
        groups = ([sources[k].bits[0] for k in np.flatnonzero(row)] for row in weights)
        return [[Addend(Word(adders.count(net, group), 0, votes), 0, 1)] for group in groups]
    if network.classifies and len(weights) > 1 and network.output_layer.shift == 0:
        weights -= [_common_part(column) for column in weights.T.tolist()]
    return products(net, sources, weights.tolist())


def _hidden_layer(net: Netlist, layer: IntegerLayer, sources: list[Word]) -> list[Word]:
    assert layer.bits is not None
    neurons = []
    for addends, bias in zip(products(net, sources, layer.weights), layer.biases, strict=True):
        top = min((1 << layer.bits) - 1, bounds(addends)[1] + bias >> layer.shift)
        if top <= 0:
            neurons.append(Word([ZERO], 0, 0))
        elif top == 1:
            neurons.append(Word([_fires(net, addends, bias, layer.shift)], 0, 1))
        else:
            total = signed_sum(net, addends, bias)
            clip = partial(_clipped, shift=layer.shift, bits=top.bit_length())
            bits = net.logic("relu", clip, total, width=top.bit_length(), delay=2 * LUT_NS)
            neurons.append(Word(bits, 0, top))
    return neurons


def _clipped(total: Value, *, shift: int, bits: int) -> Value:
    size = total[shift:-1]
    return Mux(total[-1], 0, size[:bits] | size[bits:].any().replicate(bits))


def _fires(net: Netlist, addends: list[Addend], bias: int, shift: int) -> Bit:
    """Whether the shifted sum is above 0."""
    words = list({id(addend.word): addend.word for addend in addends}.values())
    weights = np.array([sum(s << k for x, k, s in addends if x is word) for word in words], int)
    if len(words) == 1:  # a threshold
        (word,), (weight,), patterns = words, weights, range(1 << len(words[0].bits))
        # Flipping a sign bit puts the patterns in rising order, and flipping all reverses that.
        flip = word.signed << len(word.bits) - 1 ^ patterns[-1] * int(weight < 0)
        level = bisect_left(
            patterns, 1, key=lambda x: weight * word.value(x ^ flip) + bias >> shift
        )
        return at_least(net, word.bits, level, flip)
    if sum(len(word.bits) for word in words) <= TABLE_BITS:
        return _truth_table(net, words, lambda x: x @ weights + bias >> shift > 0, 1)[0]
    return is_positive(net, addends, bias + 1 - (1 << shift))


def _answer(net: Netlist, addends: list[Addend], bias: int, shift: int) -> list[Bit]:
    total = signed_sum(net, addends, bias)
    return [total[min(shift + place, len(total) - 1)] for place in range(ANSWER_BITS)]


def _class_number(net: Netlist, sums: list[tuple[list[Addend], int]], shift: int) -> Bits:
    if len(sums) == 1:
        return [_fires(net, *sums[0], shift)]
    # Scores are compared as unsigned numbers, above the least that any of them can be.
    floor = min(bounds(addends)[0] + bias for addends, bias in sums) >> shift << shift
    score_bits = max(bounds(addends)[1] + bias - floor for addends, bias in sums).bit_length()
    return tournament(net, [add(net, x, bias - floor, score_bits)[shift:] for x, bias in sums])


def _common_part(weights: list[int]) -> int:
    """What to take from one source's weight in every class, which changes no winner."""
    return min([0, *weights], key=lambda part: sum(len(signed_digits(w - part)) for w in weights))


def _truth_table(
    net: Netlist, words: list[Word], function: Callable[[Integers], np.ndarray], width: int
) -> list[Bit]:
    """Tabulate `function`, which maps rows of the words' values to numbers of `width` bits."""
    values = (map(word.value, range(1 << len(word.bits))) for word in reversed(words))
    results = function(np.array([*itertools.product(*values)], np.int64)[:, ::-1]).astype(int)
    return net.table("table", [bit for x in words for bit in x.bits], results.item, width=width)
