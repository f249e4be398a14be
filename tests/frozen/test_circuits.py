import itertools
import math
import subprocess
import sys

import numpy as np
import pytest
from amaranth.back import rtlil

from fmnn_hdl.errors import UserError
from fmnn_hdl.frozen.circuits.adders import Word
from fmnn_hdl.frozen.circuits.netlist import Netlist
from fmnn_hdl.frozen.circuits.parallel import ParallelCircuit
from fmnn_hdl.frozen.circuits.sharing import products
from fmnn_hdl.frozen.integer_network import IntegerLayer, IntegerNetwork, LutLayer
from fmnn_hdl.frozen.reference import answers
from fmnn_hdl.gateware.commands import Op, command
from fmnn_hdl.gateware.parts.adders import signed_digits
from tests.frozen.networks import frozen_core, random_luts, random_network, straining_rows
from tests.frozen.simulation import circuit_answers, core_answers, row_commands

CIRCUITS = ["parallel", "serial"]
REGRESSION = IntegerNetwork(
    input_bits=(8, 8), layers=(IntegerLayer.of([[1, 100], [-3, 7]], [5, 0]),), classifies=False
)


def test_signed_digits_are_exact_and_as_few_as_can_be():
    for weight in range(-300, 301):
        digits = signed_digits(weight)
        assert sum(sign << shift for shift, sign in digits) == weight
        assert len(digits) == (3 * abs(weight) ^ abs(weight)).bit_count()  # non-adjacent form


def test_a_sum_that_neurons_have_in_common_is_built_once():
    net = Netlist()
    words = [Word(net.logic("x", int, width=6, delay=0), -32, 31, signed=True) for _ in range(3)]
    rows = products(net, words, [[1, 2, 0], [2, 4, 1], [-1, -2, 0]])
    assert [len(row) for row in rows] == [1, 2, 1]
    assert rows[0][0].word is rows[2][0].word


@pytest.mark.parametrize("seed", range(24))
def test_parallel_circuit_matches_the_reference_a_row_every_clock(seed):
    network = random_network(seed)
    rows = straining_rows(network, 24)
    found = circuit_answers(ParallelCircuit(network, pipeline=seed % 4), rows)
    assert found.tolist() == answers(network, rows).tolist()


@pytest.mark.parametrize("seed", range(16))
def test_luts_match_the_reference_a_row_every_clock(seed):
    network = random_luts(seed)
    rows = straining_rows(network, 30)
    found = circuit_answers(ParallelCircuit(network, pipeline=seed % 4), rows)
    assert found.tolist() == answers(network, rows).tolist()


@pytest.mark.parametrize("circuit", CIRCUITS)
@pytest.mark.parametrize("seed", range(20, 26))
def test_cores_of_luts_match_the_reference(circuit, seed):
    network = random_luts(seed)
    rows = straining_rows(network, 6)[-6:]
    core = frozen_core(network, circuit=circuit, units=1 + seed % 3, pipeline=seed % 5)
    assert core_answers(core, row_commands(rows), stall=0.3) == [*answers(network, rows).flat]


@pytest.mark.parametrize("weight", [1, -1, 3, -6])
def test_a_threshold_is_right_at_every_level_for_every_input(weight):
    biases = range(-17 * abs(weight), 17 * abs(weight) + 2, 1 + abs(weight) // 2)
    steps = IntegerLayer.of([[weight]] * len(biases), biases, bits=1)
    layers = steps, IntegerLayer.of([[1] * len(biases)], [0])
    network = IntegerNetwork(input_bits=(5,), layers=layers, classifies=False)
    expected = [[sum(weight * x + bias > 0 for bias in biases)] for x in range(-16, 16)]
    rows = np.arange(-128, 128, 8)[:, None]
    assert circuit_answers(ParallelCircuit(network), rows).tolist() == expected


def test_only_the_input_bits_that_decide_anything_are_read():
    steps = IntegerLayer.of([[0, 0, 1]], [1 - 32], bits=1)  # at least 32: the top three bits
    luts = LutLayer(sources=((3, 6, 24, 24),), tables=(0x9006,))
    layers = steps, luts, IntegerLayer.of([[1]], [0])
    circuit = ParallelCircuit(IntegerNetwork(input_bits=(8,) * 3, layers=layers, classifies=True))
    assert circuit.bits_read == [(0, 3), (0, 6), (2, 5), (2, 6), (2, 7)]


def test_parallel_circuit_matches_on_every_possible_row():
    hidden = IntegerLayer.of([[3, -1, 2], [3, -1, -2], [-1, 1, 1]], [1, 0, 2], bits=1)
    layers = hidden, IntegerLayer.of([[1, 0, -2], [0, 1, 1], [2, -1, 1]], [1, 0, 0])
    network = IntegerNetwork(input_bits=(3, 3, 3), layers=layers, classifies=True)
    rows = list(itertools.product(range(-128, 128, 32), repeat=3))
    expected = answers(network, rows)
    assert set(expected.flat) == {0, 1, 2}
    assert circuit_answers(ParallelCircuit(network), rows).tolist() == expected.tolist()


@pytest.mark.parametrize("circuit", CIRCUITS)
@pytest.mark.parametrize("seed", range(30, 40))
def test_cores_match_the_reference_while_both_streams_stall(circuit, seed):
    network = random_network(seed)
    rows = straining_rows(network, 4)[::2]
    core = frozen_core(network, circuit=circuit, units=1 + seed % 4, pipeline=seed % 5)
    found = core_answers(core, row_commands(rows), stall=0.3)
    assert found == answers(network, rows).ravel().tolist()


@pytest.mark.parametrize("circuit", CIRCUITS)
def test_cores_ignore_other_commands_and_extra_values_and_can_rewind(circuit):
    others = [command(op, 77) for op in Op if op not in (Op.VALUE, Op.REWIND, Op.PREDICT)]
    first, second, spare = (command(Op.VALUE, value) for value in (-20, 30, 99))
    words = [spare, command(Op.REWIND), first, *others, second, *[spare] * 5, command(Op.PREDICT)]
    found = core_answers(frozen_core(REGRESSION, circuit=circuit), words)
    assert found == [5 - 20 + 100 * 30, 60 + 7 * 30]


@pytest.mark.parametrize("circuit", CIRCUITS)
def test_both_ends_of_the_answer_word_are_reached_without_overflow(circuit):
    layer = IntegerLayer.of([[256], [-256]], [0, -1])
    network = IntegerNetwork(input_bits=(8,), layers=(layer,), classifies=False)
    found = core_answers(frozen_core(network, circuit=circuit), row_commands([[-128]]))
    assert found == [-32768, 32767]


@pytest.mark.parametrize("circuit", CIRCUITS)
def test_the_first_of_equal_classes_wins(circuit):
    layer = IntegerLayer.of([[0, 0], [1, 0], [1, 0], [0, 1], [0, 1]], [0] * 5)
    network = IntegerNetwork(input_bits=(8, 8), layers=(layer,), classifies=True)
    rows = [[0, 0], [5, 5], [4, 5], [-1, -1]]
    assert core_answers(frozen_core(network, circuit=circuit), row_commands(rows)) == [0, 1, 3, 0]


@pytest.mark.parametrize("circuit", CIRCUITS)
def test_no_multiplier_is_used(circuit):
    text = rtlil.convert(frozen_core(random_network(3, hidden=[4]), circuit=circuit, units=2))
    assert "$add" in text and "$mul" not in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"circuit": "serial", "units": 0}, "units must be"),
        ({"pipeline": -1}, "pipeline must be"),
    ],
)
def test_impossible_options_are_refused(options, message):
    with pytest.raises(UserError, match=message):
        frozen_core(REGRESSION, **options)


def test_a_network_larger_than_any_chip_is_sent_to_the_serial_circuit():
    side = math.isqrt(8192) + 1
    layer = IntegerLayer.of(np.ones((side, side)), np.zeros(side))
    with pytest.raises(UserError, match="choose the serial circuit"):
        frozen_core(IntegerNetwork(input_bits=(4,) * side, layers=(layer,), classifies=True))


def test_importing_the_cores_loads_no_heavy_library():
    program = "import sys, fmnn_hdl.frozen.circuits.size; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "amaranth" in loaded
    assert not {"numba", "sklearn", "polars", "matplotlib", "scipy", "onnx"} & set(loaded)
