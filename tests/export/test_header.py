"""The C header's names and scaling, against the host's."""

import ctypes
import subprocess
from itertools import pairwise

import msgspec
import numpy as np
import pytest

from fmnn_hdl import NetworkSpec, PulseNetwork, first_weights
from fmnn_hdl.data.encoding import StreamEncoding, TableEncoding, fit_encoding
from fmnn_hdl.data.encoding.features import Feature
from fmnn_hdl.data.encoding.frames.samples import fit_counts, to_counts
from fmnn_hdl.data.encoding.scaling import Scale
from fmnn_hdl.data.table import Table
from fmnn_hdl.errors import UserError
from fmnn_hdl.export import Export, c_header
from fmnn_hdl.export.integer_scaling import FRACTION_BITS, INPUT_BIAS, input_scale
from fmnn_hdl.frame_spec import FrameFeature, FrameSpec, Measure
from fmnn_hdl.gateware.buses import register_map as regs
from fmnn_hdl.networks.pulse import outputs_for
from tests.data.test_differences import twin_columns
from tests.export import compiled
from tests.export.compiled import BAD_ARGUMENT, OK, shared_library
from tests.export.networks import random_export
from tests.test_docs import ROOT, blocks

slow = pytest.mark.slow
NASTY = ['*/ #error "x" /*', "a\\", "??/ fmnn_x ${parts} %s", "é\n1 漢", "FMNN_OK"]
SCALES = {
    "line": Scale(5.843333333333334, 76.94),
    "ties": Scale(0.0, 1.0),  # every edge is a tie, which goes to the even input
    "falling": Scale(-3.0, -0.37),
    "flat": Scale(4.0, 0.0, gap=0),
    "tiny": Scale(1e-12, 3e14),
    "huge": Scale(2e15, 1e-13),
    "offset": Scale(1.7e9, 0.9),
    "bent": Scale(
        1, 40, 7, ((-90, -127), (-2, -112), (0.1, 0), (0.1004, 40), (4, 112), (5e5, 127))
    ),
    "coded": Scale(20.0, 3.1, gap=-5, missing=(-999.0, 25.5, 9999.99)),
}


def export_of(encoding, **options):
    task = "classify" if encoding.classifies else "regress"
    spec = NetworkSpec(
        shape=(encoding.n_inputs, 2, outputs_for(encoding)), task=task, bipolar=encoding.bipolar
    )
    return Export(network=PulseNetwork.of(spec, first_weights(spec, 0), encoding), **options)


def library_of(encoding, folder, **options):
    return ctypes.CDLL(shared_library(c_header(export_of(encoding, **options)), folder))


def from_text(digits, decimals):
    return np.array([float(f"{each}e{-decimals}") for each in digits])


def test_integer_lines_equal_the_host_on_every_value_of_a_column():
    scale = Scale(0.3, 61.0, 9, ((-3.1, -127), (-1.5, -112), (2.1, 112), (4.0, 127)), (1.25,))
    decimals, lines, last = input_scale("x", scale, -127)
    ends = [line.first for line in lines[1:]] + [last + 1]
    for (first, offset, slope), end in zip(lines, ends, strict=True):
        for start in range(first, end, 1 << 20):
            units = np.arange(start, min(start + (1 << 20), end))
            product = (units - first).astype(np.uint64) * np.uint64(slope % 2**64)
            given = (product + np.uint64(offset) >> FRACTION_BITS).astype(int) - INPUT_BIAS
            assert np.array_equal(given, scale.quantize(units / 10**decimals, -127))
    beyond = np.array([-1e30, lines[0].first, last, 1e30]) / 10**decimals
    assert scale.quantize(beyond, -127).tolist() == [-127, -127, 127, 127]


@slow
@pytest.mark.parametrize("bipolar", [True, False])
def test_numbers_get_the_hosts_bytes_at_every_precision(bipolar, tmp_path):
    scales = {name: each for name, each in SCALES.items() if bipolar or each.gap >= 0}
    features = tuple(Feature(name, (scale,)) for name, scale in scales.items())
    library = library_of(TableEncoding(features, ("y",), ("a", "b"), bipolar=bipolar), tmp_path)
    inputs, random = (ctypes.c_int8 * len(scales))(), np.random.default_rng(0)
    for column, (name, scale) in enumerate(scales.items()):
        unit = input_scale(name, scale, -127 * bipolar).decimals
        marks = [*scale.span(), *scale.missing, *(value for value, _ in scale.points)]
        values = np.concatenate(
            [marks, *(random.uniform(*sorted(pair), 150) for pair in pairwise(marks))]
        )
        for decimals in [*range(unit - 10, unit + 1), -300]:
            near = np.rint(values * 10.0**decimals)[:, None] + [-1, 0, 1]
            digits = [*np.unique(near.clip(-(2**31), 2**31 - 1)).astype(int).tolist(), -(2**31)]
            given = []
            for each in digits:
                assert library.fmnn_set_number(inputs, column, each, decimals) == OK
                given.append(inputs[column])
            expected = scale.quantize(from_text(digits, decimals), -127 * bipolar)
            assert given == expected.tolist(), (name, decimals)


@slow
def test_digits_finer_than_the_unit_are_rounded_to_it(tmp_path):
    scale = SCALES["ties"]
    library = library_of(TableEncoding((Feature("x", (scale,)),), ("y",), ("a", "b")), tmp_path)
    assert input_scale("x", scale, -127).decimals == 5
    inputs = (ctypes.c_int8 * 1)()
    for digits, decimals, byte in [
        (5000049, 7, 0),
        (5000050, 7, 1),
        (-5000050, 7, -1),
        (7, 999, 0),
    ]:
        library.fmnn_set_number(inputs, 0, digits, decimals)
        assert inputs[0] == byte


@slow
def test_a_table_with_categories_gaps_and_regressed_targets_gets_the_hosts_bytes(tmp_path):
    random, rows = np.random.default_rng(1), 600
    cents = np.rint(random.lognormal(6, 2, rows))
    columns = {
        "price": np.where(random.random(rows) < 0.1, np.nan, cents / 100),
        "colour": random.choice(["red", "green", "blue", ""], rows),
        "side": random.choice(["left", "right", ""], rows),
        "ticked": random.choice(["yes", ""], rows),
        "town": random.choice([f"t{n}" for n in range(5)], rows),
    }
    taught = {"a": np.round(random.normal(3, 2, rows), 3), "b": np.round(np.log(cents + 1), 3)}
    table = Table.from_arrays(columns | taught)
    encoding = fit_encoding(table, list(taught), rows=np.arange(50))
    *features, town = encoding.features
    town = Feature("town", town.scales[:3], town.categories[:3], others=True)
    encoding = msgspec.structs.replace(encoding, features=(*features, town))
    library = library_of(encoding, tmp_path)
    inputs, targets = (ctypes.c_int8 * encoding.n_inputs)(), (ctypes.c_uint8 * 2)()
    for row, expected in enumerate(
        zip(encoding.inputs(table), encoding.targets(table), strict=True)
    ):
        for column, feature in enumerate(encoding.features):
            cell = columns[feature.column][row]
            if cell == "" or cell != cell:
                assert library.fmnn_set_gap(inputs, column) == OK
            elif feature.categories:
                number = feature.categories.index(cell) if cell in feature.categories else 0xFFFF
                assert library.fmnn_set_category(inputs, column, number) == OK
            else:
                assert library.fmnn_set_number(inputs, column, int(cents[row]), 2) == OK
        for target, values in enumerate(taught.values()):
            assert library.fmnn_set_target(targets, target, round(values[row] * 1000), 3) == OK
        assert [list(inputs), list(targets)] == [each.tolist() for each in expected]

    words, values = np.array([[17, 201]], np.int16), (ctypes.c_double * 2)()
    library.fmnn_values(words.tobytes(), values)
    assert list(values) == pytest.approx(export_of(encoding).network.meaning(words)[0], rel=1e-12)
    assert [
        library.fmnn_set_number(inputs, 1, 0, 0),
        library.fmnn_set_number(inputs, 5, 0, 0),
        library.fmnn_set_category(inputs, 0, 0),
        library.fmnn_set_category(inputs, 1, 3),
        library.fmnn_set_category(inputs, 1, 0xFFFF),
        library.fmnn_set_gap(inputs, 5),
        library.fmnn_set_target(targets, 2, 0, 0),
    ] == [BAD_ARGUMENT] * 7


@slow
def test_a_difference_gets_the_hosts_byte_whichever_column_is_set_last(tmp_path):
    table = twin_columns(sign=-1)
    encoding = fit_encoding(table, ["shape"], differences=True)
    library, inputs = library_of(encoding, tmp_path), (ctypes.c_int8 * 3)()
    values = np.rint(np.column_stack([table.numbers(x) for x in ("length", "width")]) * 1000)
    for row, expected in enumerate(encoding.inputs(table).tolist()):
        for column in (row % 2, 1 - row % 2):
            library.fmnn_set_number(inputs, column, int(values[row, column]), 3)
        assert list(inputs) == expected

    for missing, other in [("length", "width"), ("width", "length")]:
        row = Table.from_arrays({missing: np.array([np.nan]), other: values[:1, 0] / 1000})
        library.fmnn_set_gap(inputs, int(missing == "width"))
        library.fmnn_set_number(inputs, int(other == "width"), int(values[0, 0]), 3)
        assert list(inputs) == encoding.inputs(row)[0].tolist() and inputs[2] == 0


def test_a_streams_header_states_its_rate_and_units_or_its_sensor():
    frames = FrameSpec(1, 8, 4, (FrameFeature(Measure(0, "mean")),))
    channels = (Feature("x", (Scale(0.0, 2.0),), unit="m/s^2"),)
    encoding = StreamEncoding(channels, ("y",), ("a", "b"), frames=frames, sample_rate=62.5)
    header = c_header(export_of(encoding))
    assert "#define FMNN_SAMPLE_RATE 62.5 " in header and '"m/s^2", /* 0 */' in header

    channels = (Feature("x", (Scale(0.0, 1670.7),)),)
    converted = msgspec.structs.replace(encoding, features=channels, sensor="mpu6050")
    header = c_header(export_of(converted))
    assert '#define FMNN_SENSOR "mpu6050"' in header and "fmnn_set_sample" not in header


@slow
def test_channels_get_the_hosts_samples(tmp_path):
    random = np.random.default_rng(2)
    spreads = [(0, 2), (1013.25, 4), (0, 3e-7), (0, 4e9), (-40, 0.01)]
    columns = [random.normal(*spread, 300) for spread in spreads] + [np.arange(0, 65535, 200.0)]
    channels = tuple(Feature(f"c{n}", (fit_counts(each),)) for n, each in enumerate(columns))
    frames = FrameSpec(len(channels), 4, 4, (FrameFeature(Measure(0, "mean")),))
    library = library_of(StreamEncoding(channels, ("y",), ("a", "b"), frames=frames), tmp_path)
    samples = (ctypes.c_int16 * len(channels))()
    for column, (values, channel) in enumerate(zip(columns, channels, strict=True)):
        (scale,) = channel.scales
        ties = scale.centre + (np.arange(-5, 5) + 0.5) / scale.gain
        for decimals in range(-12, 27):
            near = np.rint(np.concatenate([values, ties, [0, 1e40, -1e40]]) * 10.0**decimals)
            digits, given = np.unique(near.clip(-(2**31), 2**31 - 1)).astype(int).tolist(), []
            for each in digits:
                assert library.fmnn_set_sample(samples, column, each, decimals) == OK
                given.append(samples[column])
            assert given == to_counts(from_text(digits, decimals), scale).tolist()
    assert library.fmnn_set_sample(samples, 0, 1, 27) == BAD_ARGUMENT


@slow
def test_users_text_stays_text(tmp_path):
    line = (SCALES["line"],)
    features = (*(Feature(name, line) for name in NASTY), Feature("c", line * 5, tuple(NASTY)))
    encoding = TableEncoding(features, ("*/",), tuple(NASTY))
    assert c_header(export_of(encoding)).isascii()
    library = library_of(encoding, tmp_path)
    lists = {"column_name": (), "label": (), "category_name": (5,)}
    for name, column in lists.items():
        function = getattr(library, f"fmnn_{name}")
        function.restype = ctypes.c_char_p
        assert [function(*column, n).decode() for n in range(5)] == NASTY
        assert function(*column, 6) is None
    renamed = c_header(export_of(encoding, name="other"))
    assert '"FMNN_OK"' in renamed and "fmnn_label" not in renamed


@slow
@pytest.mark.parametrize("compiler", ["cc -x c -std=c99", "c++ -x c++ -std=c++11"])
def test_headers_compile_side_by_side_with_no_warning_and_no_library(compiler, tmp_path):
    exports = [
        random_export(
            kind,
            seed,
            name=f"net{seed}",
            interface=["spi", "spi", "stream"][seed % 3],
            frames=seed % 2,
        )
        for seed, kind in enumerate(["parallel"] * 5 + ["frozen"] * 4)
    ]
    exports += [
        random_export("folded", n, name=f"keeps{n}", interface="spi", adapts=True) for n in range(3)
    ]
    words = TableEncoding((Feature("c", (SCALES["line"],), ("a", "b")),), ("y",), ("a", "b"))
    exports.append(export_of(words, name="words", interface="wishbone", learns=False))
    (tmp_path / "all.h").write_text("".join(map(c_header, exports)))
    (tmp_path / "main").write_text('#include "all.h"\n#include "all.h"\n')
    strict = "-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror -fkeep-inline-functions"
    subprocess.run(f"{compiler} {strict} -c main".split(), cwd=tmp_path, check=True)
    needed = subprocess.check_output(["nm", "-u", "main.o"], cwd=tmp_path, text=True).split()[1::2]
    assert needed and all(name.endswith("_register") for name in needed)


@slow
def test_the_manuals_example_compiles_with_what_the_command_writes(fmnn, iris_json, tmp_path):
    fmnn("verilog", iris_json, "-o", "net.v", "--interface", "axi-lite", "--header", "net.h")
    assert "s_axi_awvalid" in (tmp_path / "net.v").read_text()
    (example,) = blocks(ROOT / "docs" / "buses.md", "c")
    (tmp_path / "example.c").write_text(example)
    subprocess.run(["cc", "-std=c99", "-Werror=implicit", "-c", "example.c"], check=True)


@slow
def test_the_driver_refuses_bad_arguments_and_a_missing_module(iris_network, tmp_path):
    path = shared_library(c_header(Export(network=iris_network, interface="spi")), tmp_path)
    written, shown = [], [0]
    library = compiled.driver(path, lambda offset: shown[0], lambda *write: written.append(write))
    weights = iris_network.weights
    weights[-1] = iris_network.spec.weight_limits[1] + 1
    assert library.fmnn_write_weights(weights.tobytes()) == BAD_ARGUMENT
    assert library.fmnn_learn(bytes(4), 3, 0) == library.fmnn_learn(bytes(4), 0, 8) == BAD_ARGUMENT
    assert library.fmnn_seed(4096) == BAD_ARGUMENT
    assert library.fmnn_begin() == compiled.WRONG_MODULE
    assert written == []
    assert library.fmnn_seed(1) == compiled.TIMEOUT
    shown[0] = regs.STATUS.word(ready=1, overrun=1)
    assert library.fmnn_seed(1) == compiled.OVERRUN


def test_the_fingerprint_follows_the_scaling_and_not_the_weights(iris_network):
    spec, encoding = iris_network.spec, iris_network.encoding
    rescaled = msgspec.structs.replace(encoding, features=encoding.features[::-1])
    same, other = (PulseNetwork.of(spec, first_weights(spec, 1), e) for e in (encoding, rescaled))
    prints = [Export(network=each).profile.fingerprint for each in (iris_network, same, other)]
    assert prints[0] == prints[1] != prints[2]


def test_a_column_that_integers_cannot_span_is_refused_by_name():
    with pytest.raises(UserError, match=r"depth.*reaches 1e\+30"):
        input_scale("depth", Scale(0.0, 1.0, missing=(1e30,)), -127)


def test_a_straight_scale_takes_one_line():
    assert len(input_scale("x", SCALES["line"], -127).lines) == 1
