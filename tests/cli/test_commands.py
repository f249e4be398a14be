import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fmnn_hdl import load_network, open_engine
from fmnn_hdl.cli import app
from fmnn_hdl.engines.adapting import adapt
from tests.conftest import IRIS

TRAIN_IRIS = ("train", IRIS, "--target", "species")
XOR = "a,b,y\n0,0,0\n0,1,1\n1,0,1\n1,1,0\n"


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


def test_train_prints_one_json_object_and_says_the_rest_on_stderr(fmnn, iris_network):
    result = fmnn(*TRAIN_IRIS, "-o", "out/net.json", "--json")
    assert result.json["synapses"] == 35
    assert result.json["test_accuracy"] > 2 * result.json["baseline_accuracy"]
    assert "classify species" in result.err and "held-out" in result.err
    assert load_network("out/net.json").with_score("") == iris_network


def test_predict_matches_columns_by_name_and_ignores_others(fmnn, iris_json):
    rows = list(csv.reader(IRIS.read_text().splitlines()))
    write("other.csv", "\n".join(",".join(["note", *row[3::-1]]) for row in rows))
    answers = fmnn("predict", iris_json, "other.csv").out.splitlines()
    assert answers[0] == "species" and len(answers) == 151
    assert np.mean([answer == row[4] for answer, row in zip(answers, rows, strict=True)]) > 0.95


def test_clipped_values_and_unseen_labels_are_pointed_out(fmnn, iris_json):
    header, first, *_ = IRIS.read_text().splitlines()
    write("odd.csv", f"{header}\n{first}\n,,,,\n5,3,900,1,rose\n")
    for line in (("predict", iris_json, "odd.csv"), (*TRAIN_IRIS, "--test", "odd.csv", "-o", "n")):
        said = fmnn(*line).err
        assert "line 4" in said and "petal_length" in said and "rose" in said


def test_text_columns_gaps_and_odd_labels_go_through_train_and_predict(fmnn):
    labels = {"red": "01", "green": "NA", "blue": "grün"}
    rows = [
        (colour, "" if n % 7 == 0 else n % 5, labels[colour])
        for n in range(20)
        for colour in labels
    ]
    write("t.csv", "colour,size,kind\n" + "".join("{},{},{}\n".format(*row) for row in rows))
    fmnn("train", "t.csv", "--target", "kind", "-o", "net.json")
    assert fmnn("predict", "net.json", "t.csv").out.split() == ["kind", *(row[2] for row in rows)]


def test_a_number_with_many_values_is_regressed_in_its_own_units(fmnn):
    write("t.csv", "x,cost $\n" + "".join(f"{n / 64},{1000 + n * n}\n" for n in range(65)))
    result = fmnn("train", "t.csv", "--target", "cost $", "-o", "net.json", "--json")
    assert "regress" in result.err and 1 < result.json["test_rmse"] < 150
    header, *values = fmnn("predict", "net.json", "t.csv").out.splitlines()
    assert header == "cost $" and abs(float(values[32]) - 2024) < 200


def test_the_simulator_trains_and_predicts_as_the_model_does(fmnn):
    write("t.csv", "a,y\n0,0\n1,1\n")
    for on in ("model", "sim"):
        fmnn(*"train t.csv --target y --hidden 1 --presentations 8 --on".split(), on, "-o", on)
    assert Path("sim").read_text() == Path("model").read_text()
    assert fmnn("predict", "sim", "t.csv", "--on", "sim").out == fmnn("predict", "sim", "t.csv").out


def test_sim_writes_waveforms_and_the_models_answers(fmnn, iris_json):
    result = fmnn("sim", iris_json, IRIS, "--vcd", "run.vcd", "--rows", 1)
    assert result.out.split() == ["species", "setosa"]
    assert "synapse_0_0" in Path("run.vcd").read_text()


def test_new_makes_the_same_random_network_for_the_same_seed(fmnn):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        fmnn(*"new --shape 2,4,1 --preset paper --window 24 --seed".split(), seed, "-o", name)
    a, b, c = map(load_network, "abc")
    assert a == b != c and a.spec.windows == [24, 24] and not a.trained


def test_resume_keeps_the_scaling_and_moves_the_weights_only_a_little(fmnn, iris_json):
    write("half.csv", "\n".join(IRIS.read_text().splitlines()[::2]))
    result = fmnn("train", "half.csv", "--resume", iris_json, "--presentations", 50, "-o", "more")
    old, new = load_network(iris_json), load_network("more")
    assert new.encoding == old.encoding and "--test" in result.err
    assert 0 < np.abs(new.weights - old.weights).max() < np.abs(old.weights).max() / 4


def test_a_new_network_learns_xor_from_pulse_rates_at_its_one_start(fmnn):
    samples = np.uint8([[25, 25, 0], [102, 102, 0], [25, 102, 1], [102, 25, 1]])
    solved = 0
    for seed in range(20):
        fmnn("new", "--shape", "2,4,1", "--seed", seed, "-o", "new")
        network = load_network("new")
        engine = open_engine(network.spec)
        engine.load(network.weights)
        engine.learn_in_order(samples, np.arange(4096) % 4, 0)
        solved += network.meaning(engine.predict(samples[:, :2])).ravel().tolist() == [0, 0, 1, 1]
    assert solved >= 17


def test_a_new_network_with_an_offset_learns_xor_row_by_row(fmnn):
    samples = np.uint8([[0, 0, 0], [0, 127, 1], [127, 0, 1], [127, 127, 0]])
    solved = 0
    for seed in range(20):
        fmnn("new", "--shape", "2,4,1", "--offset", 3, "--seed", seed, "-o", "new")
        taught = adapt(load_network("new"), samples.repeat([40, 40, 40, 120], axis=0))
        answers = taught.answers(samples[:, :2].view(np.int8))
        solved += taught.meaning(answers).ravel().tolist() == [0, 1, 1, 0]
    assert solved >= 15


def test_resuming_a_new_network_takes_its_structure_and_the_tables_columns(fmnn):
    fmnn("new", "--shape", "2,3,1", "--window", 6, "-o", "new")
    fmnn("train", write("xor.csv", XOR), "--target", "y", "--resume", "new", "-o", "net")
    assert load_network("net").spec == load_network("new").spec
    assert fmnn("predict", "net", "xor.csv").out.split() == list("y0110")


@pytest.mark.parametrize(
    ("table", "drawn"),
    [
        (IRIS.read_text().replace("species", "$y_{$"), "predicted"),
        (XOR.replace("y", "$y_{$"), "$y_{$"),
        ("x,$y_{$\n" + "".join(f"{n / 30},{n * n}\n" for n in range(30)), "$y_{$"),
        ("x,z,$y_{$\n" + "".join(f"{n / 30},{n % 4},{n * n}\n" for n in range(30)), "true"),
    ],
    ids=["confusion", "regions", "curve", "scatter"],
)
def test_plot_draws_the_curve_and_the_result_with_names_as_plain_text(fmnn, table, drawn):
    write("t.csv", table)
    fmnn(*"train t.csv --target $y_{$ --presentations 500 -o net --plot run.svg".split())
    picture = Path("run.svg").read_text()
    assert "presentations" in picture and drawn in picture


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train missing.csv --target y -o net", "missing.csv"),
        ("train xor.csv --target z -o net", "'z'"),
        ("train xor.csv -o net", "--target"),
        ("train xor.csv --target y -o ./xor.csv", "would overwrite"),
        ("train xor.csv --target y -o .", "folder"),
        ("train xor.csv --target y -o net --hidden many", "--hidden"),
        ("train xor.csv --target y -o net --hidden 100000", "neurons"),
        ("train xor.csv --target y -o net --window 0", "window"),
        ("train xor.csv --target y -o net --plot run.doc", "format"),
        ("train xor.csv --target y -o net --on nowhere", "nowhere"),
        ("train xor.csv -o net --resume iris.json --hidden 9", "hidden layers"),
        ("predict xor.csv iris.json", "not a valid network file"),
        ("predict iris.json xor.csv", "sepal_length"),
        ("verilog iris.json -o net --name 2fast", "Verilog"),
        ("verilog iris.json -o net --testbench net", "would overwrite"),
        ("verilog iris.json -o net --lanes 9", "lanes"),
        ("build iris.json -o net --board breadboard", "icebreaker"),
        ("build iris.json -o net --presentations 5", "without --data"),
        ("verilog iris.json -o net --rows 5", "without --with-trainer"),
        ("train xor.csv --target y -o /dev/null", "device"),
        ("train xor.csv --target y -o xor.csv/net", "not a writable folder"),
        ("new --shape 2,1 -o xor.csv", "would be lost"),
        ("verilog iris.json -o net --with-trainer --rows 1000000", "trainer's rows"),
        ("train xor.csv --target y -o net --presentations 99999999999", "99,999,999,999"),
        ("emulate net", "fmnn build"),
        ("flash net", "fmnn build"),
        ("new --shape 2 -o net", "layers"),
    ],
)
def test_a_mistake_gets_a_message_and_changes_no_file(fmnn, iris_json, arguments, message):
    write("xor.csv", XOR)
    fmnn(*arguments.split(), fails=message)
    assert sorted(path.name for path in Path().iterdir()) == ["iris.json", "xor.csv"]
    assert Path("xor.csv").read_text() == XOR


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("new --shape 4096,256,256,256,10 --window 2 -o net", "synapses"),
        ("new --shape 9999999999,2 -o net", "inputs"),
        ("predict huge.json huge.csv", "larger than"),
        ("train huge.csv --target y -o net", "huge.csv"),
    ],
)
def test_input_past_a_limit_is_refused_under_a_cap_on_memory(tmp_path, arguments, message):
    resource = pytest.importorskip("resource")
    for name in ("huge.json", "huge.csv"):
        with (tmp_path / name).open("wb") as file:
            file.truncate(8 << 30)  # takes no room on the disk
    result = subprocess.run(
        [sys.executable, "-m", "fmnn_hdl", *arguments.split()],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30)),
    )
    assert (
        result.returncode == 1 and result.stderr.startswith("Error:") and message in result.stderr
    )


def test_the_shell_completes_commands(fmnn, monkeypatch):
    for name, value in {
        "_FMNN_COMPLETE": "complete_bash",
        "COMP_WORDS": "fmnn tr",
        "COMP_CWORD": "1",
    }.items():
        monkeypatch.setenv(name, value)
    assert fmnn().out.split() == ["train"]


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("fmnn_hdl.gateware", {"numba", "numpy", "polars", "pandas", "matplotlib", "sklearn"}),
        ("fmnn_hdl.cli", {"amaranth", "numba", "numpy", "polars", "sklearn"}),
        ("fmnn_hdl.training.run", {"amaranth", "matplotlib", "sklearn"}),
    ],
)
def test_an_import_loads_no_heavy_library_that_it_does_not_need(module, unwanted):
    program = f"import sys, {module}; print(*sys.modules)"
    assert not unwanted & set(
        subprocess.check_output([sys.executable, "-c", program], text=True).split()
    )


def test_show_prints_a_network_and_draws_its_weights(fmnn):
    fmnn(*TRAIN_IRIS, "-o", "net")
    shown = fmnn("show", "net", "--plot", "weights.svg").out
    assert all(
        text in shown for text in ("4-4-3", "'petal_width'", "'setosa'", "held-out", "icestick")
    )
    assert "sepal_length" in Path("weights.svg").read_text()
    frozen = Path(__file__).parents[1] / "data" / "stored" / "format1-frozen.json"
    assert "frozen, parallel" in fmnn("show", frozen, "--plot", "weights.svg").out


def test_sim_learns_the_rows_before_it_answers_them(fmnn):
    fmnn(*"new --shape 1,1 --preset paper -o net".split())
    write("t.csv", "x0,y\n1,1\n1,1\n")
    assert fmnn("sim", "net", "t.csv", "--learn", "--vcd", "run.vcd").out.split() == list("y11")
    write("t.csv", "x0,y\n1,0\n1,0\n")
    assert fmnn("sim", "net", "t.csv", "--learn", "--vcd", "run.vcd").out.split() == list("y00")


def test_train_sizes_the_network_to_a_board(fmnn):
    x = np.random.default_rng(0).normal(size=(600, 40)).round(2)
    rows = [",".join(map(str, [*row, row.argmax() % 5])) for row in x]
    write("t.csv", "\n".join([",".join([*(f"x{n}" for n in range(40)), "y"]), *rows]))
    train = "train t.csv --target y --presentations 10 -o net --json --board".split()
    small, large = (fmnn(*train, name).json["shape"][1] for name in ("icestick", "icebreaker"))
    assert small < large
    fmnn(*train, "icestick", "--hidden", small + 8, fails=f"--hidden {small} does")


@pytest.mark.parametrize("command", [each.callback.__name__ for each in app.registered_commands])
def test_each_commands_help_shows_an_example(fmnn, command):
    assert f"fmnn {command}" in fmnn(command, "--help").out.partition("Example:")[2]
