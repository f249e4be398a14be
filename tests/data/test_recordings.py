"""Recordings as people keep them: kinds of file, classes in paths, rates, clocks and units."""

import json
import wave
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.io import wavfile

from fmnn_hdl.data.encoding import fit_encoding
from fmnn_hdl.data.encoding.choices import ColumnChoices
from fmnn_hdl.data.encoding.frames.fitting import draft_encoding
from fmnn_hdl.data.reading.paths import with_path_classes
from fmnn_hdl.data.table import Table, read_table
from fmnn_hdl.errors import UserError

RANDOM = np.random.default_rng(0)
ROWS = RANDOM.integers(-99, 99, (9, 2)) * 256
FRAME = pd.DataFrame(ROWS, columns=["x", "z"])
EDGE_IMPULSE = {
    "interval_ms": 16,
    "sensors": [{"name": name, "units": "m/s2"} for name in "xz"],
    "values": ROWS.tolist(),
}


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text="x\n1\n"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return name


def lines(form):
    return "".join(form.format(*row) for row in ROWS)


def draft(table, frame=16, **options):
    return draft_encoding(table, ["y"], ColumnChoices(frame=frame, **options))


def timed(name, times, values=None):
    values = RANDOM.integers(-99, 99, len(times)) if values is None else values
    return Table.from_arrays({name: times, "x": values, "y": np.arange(len(times)) // 200 % 2})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.json", FRAME.to_json(orient="records")),
        ("t.json", json.dumps(FRAME.to_dict("list"))),
        ("t.json", json.dumps({"signature": "0", "payload": EDGE_IMPULSE})),
        ("t.json", FRAME.to_json()),
        ("t.jsonl", FRAME.to_json(orient="records", lines=True)),
        ("t.txt", "Found the sensor at 0x68\r\n" + lines("x = {} | z = {}\r\n") + "x = 1"),
        ("t.txt", lines("12:00:01.250 -> x: {}\tz: {} m/s^2\n")),
        ("t.txt", lines("I (52) imu: x={}g z={}g\n")),
        ("t.txt", lines(">x:{}\n>z:{}\n\n")),
        ("t.txt", "x,z;\n" + lines("{},{};\n")),
        ("t.csv", "x,z\ng,g\n" + lines("{},{}\n").replace("\n", "\nx,z\ng,g\n", 1)),
    ],
    ids=lambda value: value if len(value) < 9 else "",
)
def test_each_kind_of_text_gives_the_same_rows(name, text):
    table = read_table(write(name, text))
    assert table.names == ("x", "z")
    assert np.column_stack([table.numbers("x"), table.numbers("z")]).tolist() == ROWS.tolist()


def test_parquet_keeps_gaps_words_and_nested_columns():
    rows = {"x": [0.5, None], "kind": ["a", None], "at": [{"z": 1}, {"z": None}]}
    pl.DataFrame(rows).write_parquet("t.parquet")
    table = read_table("t.parquet")
    np.testing.assert_equal([table.signal("x"), table.signal("at.z")], [[0.5, np.nan], [1, np.nan]])
    assert table.words("kind").texts == ["a", ""]


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_sound_of_any_depth_is_read_as_16_bit_counts(width, channels):
    with wave.open("t.wav", "wb") as file:
        file.setparams((channels, width, 22_050, 0, "NONE", ""))
        for value in (ROWS[:, 0] << 8 * width >> 16).repeat(channels).tolist():
            file.writeframes(
                (value + 128 * (width == 1)).to_bytes(width, "little", signed=width > 1)
            )
    table = read_table("t.wav")
    assert (table.numbers("sound").tolist(), table.rates) == (ROWS[:, 0].tolist(), {0: 22_050})


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.wav", "x,y\n1,2\n", "Cannot read t.wav as sound"),
        ("t.wav", "RIFF\x24\0\0\0WAVEfmt ", "Cannot read t.wav as sound"),
        ("t.wav", "RIFF\x04\0\0\0WAVE", "Cannot read t.wav as sound"),
        ("t.json", '{"x": [1, 2', "Cannot read t.json as JSON"),
        ("t.json", "[]", "has no rows"),
        ("t.json", '[{"x": [1, 2]}]', "'x' holds lists"),
        ("t.parquet", "x,y\n1,2\n", "Cannot read t.parquet as Parquet"),
        ("t.m4a", "", "Convert it to WAV"),
    ],
)
def test_a_file_that_is_not_of_its_kind_is_named(name, text, message):
    with pytest.raises(UserError, match=message):
        read_table(write(name, text))


@pytest.mark.parametrize(
    ("paths", "classes"),
    [
        ("high/0000 high/0001 low/0000", "high high low"),
        ("7/ann_0 7/bob_0 8/ann_0", "7 7 8"),
        ("day1/run day1/walk day2/run day2/walk", "run walk run walk"),
        ("rest.1aef2c1e rest.75933855 stir.ab12cd34", "rest rest stir"),
        ("run-take2 walk3 walk_04 walk_2024-01-05", "run walk walk walk"),
        ("up.1.cbor.1q53q102 up_8f14e45f v2.3fq1lkm0.ingestion-7", "up up v2"),
        ("fan/2024-01-05_10 fan/2024-01-06_09", "fan fan"),
        ("900 1200 1800", "900 1200 1800"),
        ("B007 B014 load_0.5kg", "B007 B014 load_0.5kg"),
        ("class1 class2", "class1 class2"),
        ("normal_1 normal_2", "normal normal"),
        ("normal/0001 normal/0002 normal/0003", "normal normal normal"),
    ],
)
def test_paths_name_the_classes(paths, classes):
    table = with_path_classes(read_table(*(write(f"{path}.csv") for path in paths.split())))
    assert [table.cell("class", row) for row in range(len(table))] == classes.split()


def test_folders_and_files_that_may_both_be_the_classes_are_asked_about():
    table = read_table(*(write(f"{a}/{b}.csv") for a in ("ann", "bob") for b in ("run", "sit")))
    with pytest.raises(UserError, match="--target folder or --target file"):
        with_path_classes(table)
    assert with_path_classes(table, "file").words("file").texts == ["run", "sit"]
    assert with_path_classes(table, known=["run", "sit"]).words("class").texts == ["run", "sit"]


def test_a_folder_gives_its_data_files_in_natural_order():
    for name in ("a/10.csv", "a/9.CSV", "a/._9.csv", "README.txt", "net.json", ".git/x.csv"):
        write(f"data/{name}")
    assert read_table("data").sources == ("data/a/9.CSV", "data/a/10.csv")


STEPS = np.arange(800)


@pytest.mark.parametrize(
    ("name", "times", "rate"),
    [
        ("time_ms", 10 * STEPS, 100),
        ("Time (s)", np.round(STEPS / 50 + RANDOM.normal(0, 0.003, 800), 4), 50),
        ("timestamp", 16 * STEPS, 62.5),
        ("millis", STEPS * 4 // 3, 750),
        ("time_us", STEPS // 4 * 40_000 + STEPS % 4 * 9, 100),
        ("time", STEPS // 50, 50),
        ("c", 10**13 + 50_000_000 * STEPS, 20),
        ("when", np.datetime64("2024-01-05T10:00:00.000") + 40 * STEPS, 25),
        ("c", STEPS, None),
        ("time_ms", np.array([f"{10 * n} ms" for n in STEPS]), 100),
        ("when", np.array([f"{20 * n}ms" if n < 50 else f"{n / 50} s" for n in STEPS]), 50),
    ],
    ids="exact jitter bare rounded bursts seconds ns text counter typed two-units".split(),
)
def test_a_clock_gives_the_rate_and_its_noise_is_no_jump(name, times, rate):
    encoding = draft(table := timed(name, times))
    assert (encoding.sample_rate, len(encoding.frames_of(table))) == (rate, 50)


@pytest.mark.parametrize("after", [3020, 9000, 0], ids=["one lost", "a pause", "a restart"])
def test_no_frame_spans_a_jump_of_the_clock(after):
    encoding = draft(timed("ms", 10 * STEPS))
    table = timed("ms", np.append(10 * STEPS[:301], after + 10 * STEPS[:100]))
    assert encoding.frames_of(table).stream.restarts.tolist() == [0, 301]
    assert "'ms' jumps 1 time, first on row 301" in " ".join(encoding.cautions(table))


def test_an_empty_target_is_not_blamed_on_the_frame():
    table = Table.from_arrays({"x": RANDOM.normal(size=200), "y": np.full(200, "")})
    with pytest.raises(UserError, match="the target 'y' is empty"):
        draft(table)


def test_a_setting_in_seconds_is_no_clock():
    assert draft(timed("dose", np.repeat(["5s", "10s", "20s", "40s"], 200))).sample_rate is None


def test_a_file_of_two_rates_is_refused():
    with pytest.raises(UserError, match="its clock changes pace"):
        draft(timed("ms", np.where(STEPS < 500, 10, 5).cumsum()))


def test_a_stream_that_lost_many_samples_is_refused():
    table = timed("ms", 10 * STEPS[RANDOM.random(800) > 0.4])
    with pytest.raises(UserError, match="No frame spans a jump"):
        draft(timed("ms", 10 * STEPS), frame=64).frames_of(table)


@pytest.mark.parametrize("rate", [50, 160, 400])
def test_other_rates_give_the_samples_of_the_networks_rate(rate):
    def sampled(rate):
        times = np.arange(8 * rate) / rate
        alias = 900 * np.sin(2 * np.pi * 70 * times) * (rate > 140)
        return timed("seconds", times, np.rint(9000 + 900 * np.sin(44 * times) + alias))

    encoding = draft(own := sampled(100))
    expected, found = (encoding.frames_of(x).stream.samples[20:-20] for x in (own, sampled(rate)))
    assert np.abs(found - expected).max() < 9


def test_a_rate_in_the_header_or_from_the_user_counts_and_none_is_assumed_in_silence():
    def read(name, **options):
        return read_table(
            write("t.csv", f"{name},y\n" + lines("{},1\n") * 8 + lines("{},2\n") * 8), **options
        )

    encoding = draft(read("x [100 Hz]"))
    for table in (read("x [50 Hz]"), read("x", sample_rate=50)):
        assert len(encoding.frames_of(table)) == 18
    assert "taken to be the network's, 100 Hz" in encoding.cautions(read("x"))[0]


@pytest.mark.parametrize("header", ["x,y\n{},", "x [{}],y"], ids=["row", "name"])
@pytest.mark.parametrize("fit", [draft, lambda table: fit_encoding(table, ["y"])])
def test_another_unit_is_refused_and_another_spelling_is_not(header, fit):
    def saved(name, unit):
        return write(name, f"{header.format(unit)}\n" + lines("{},a\n") * 4 + lines("{},b\n") * 4)

    encoding = fit(read_table(saved("a.csv", "m/s^2")))
    encoding.inputs(read_table(saved("b.csv", "m/s²")))
    with pytest.raises(UserError, match=r"is in 'g', but the network learned it in 'm/s\^2'"):
        encoding.inputs(read_table(saved("c.csv", "g")))
    with pytest.raises(UserError, match=r"is in 'g', but a\.csv has it in"):
        read_table("a.csv", "c.csv")


def test_a_mostly_empty_column_is_no_channel():
    encoding = draft(timed("heading", np.where(STEPS < 700, np.nan, STEPS % 7)))
    assert [each.column for each in encoding.features] == ["x"]
    assert "'heading': empty in too many rows" in encoding.notes[0]


def test_a_row_may_be_a_frame_of_channels_in_turn():
    samples = RANDOM.integers(-99, 99, (6, 4, 2))
    columns = {f"v{n}": each for n, each in enumerate(samples.reshape(6, 8).T)}
    table = Table.from_arrays(columns | {"y": STEPS[:6] % 2})
    encoding = draft(table, frame=None, row_frames=2)
    assert encoding.frames_of(table).stream.samples.tolist() == samples.reshape(24, 2).tolist()
    assert encoding.aligned({}, table) == {"row": list("123456")}
    with pytest.raises(UserError, match="a row has 8 samples"):
        draft(table, frame=None, row_frames=3)


def tone(path, hertz, rate, seconds):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    times = np.arange(int(rate * seconds)) / rate
    wavfile.write(
        path, rate, (np.sin(2 * np.pi * hertz * times) + RANDOM.normal(0, 0.1, len(times))) / 4
    )


def test_every_clip_of_a_folder_is_learned_or_scored_and_no_test_clip_is_learned(fmnn):
    for name, hertz in (("hum", 400), ("whine", 800)):
        for take in range(6):
            tone(f"clips/{name}/{take}.wav", hertz, 8000, 0.02 + take / 200)
        tone(f"clips/new/{name}/0.wav", hertz, 16_000, 0.02)
    tests = sorted(Path("clips/new").rglob("*.wav"))
    result = fmnn("train", "clips", "--test", *tests, "--frame", 256, "-o", "net.json", "--json")
    assert (result.json["test_accuracy"], result.json["scored_rows"]) == (1, 2)
    assert "Not learned: 2 of the files" in result.err and "'hum', 'whine'." in result.err
    assert fmnn("predict", "net.json", "clips/new").out.split() == [
        "file,row,class",
        "clips/new/hum/0.wav,320,hum",
        "clips/new/whine/0.wav,320,whine",
    ]
    assert "learned 1 frame" in fmnn("adapt", "net.json", tests[0], "-o", "next.json").err
    fmnn("train", "--test", *tests, "clips", "-o", "n", fails="Put the files to learn before")
    fmnn("train", "clips", "-o", "n", fails="Give --frame")


def test_the_rows_of_several_tables_are_answered_by_file(fmnn, iris_json):
    header = "sepal_length,sepal_width,petal_length,petal_width\n"
    files = write("a.csv", header + "5,3.4,1.5,0.2\n,,,\n"), write("b.csv", header + "7,3,6,2.2\n")
    expected = ["file,species", "a.csv,setosa", "a.csv,", "b.csv,virginica"]
    assert fmnn("predict", iris_json, *files).out.split() == expected


def test_a_total_that_rises_is_neither_a_channel_nor_a_clock():
    encoding = draft(timed("distance", 0.37 * STEPS))
    assert (len(encoding.features), encoding.sample_rate) == (1, None)


def test_another_spelling_of_a_label_costs_no_frame():
    labels = np.repeat(["walk", "Walk", "walk", "run"], [7, 1, 24, 32])
    table = Table.from_arrays({"x": RANDOM.integers(99, size=64), "y": labels})
    assert len(draft(table).labelled(table)) == 4


def test_a_stream_with_its_newest_row_first_is_refused():
    with pytest.raises(UserError, match="runs backwards"):
        draft(timed("time_ms", 10 * STEPS[::-1]))


def test_labels_in_serial_text_stay_whole_and_other_lines_are_named():
    labels = ["sit down", "sit up", "2taps", "2fingers"] * 3
    text = "".join(f"x:{n}mg,label:{label}\n" for n, label in enumerate(labels))
    table = read_table(write("log.txt", text + "x:1,z:2\n"))
    assert [table.cell("label", row) for row in range(len(table))] == labels
    assert table.numbers("x").tolist() == list(range(12))
    assert "Left out 1 lines with other names, from line 13." in table.notes


def test_a_quoted_cell_with_a_colon_is_no_serial_text():
    text = '"x","source"\n' + "".join(f'"{n}","sensor:{n % 2}"\n' for n in range(9))
    assert list(read_table(write("quoted.csv", text)).names) == ["x", "source"]


def test_linked_folders_are_read_and_files_of_another_kind_are_named(fmnn):
    for name in ("all/walk/1.csv", "all/run/1.csv", "elsewhere/1.csv", "all/jump/1.jsonl"):
        write(name, "x\n" + "".join(f"{x}\n" for x in RANDOM.normal(size=9)))
    Path("all/sit").symlink_to("../elsewhere")
    result = fmnn("train", "all", "-o", "net.json")
    assert "'run', 'sit', 'walk'" in result.err and result.err.count("jump/1.jsonl") == 1


def test_a_learned_file_is_not_scored_as_a_test(fmnn):
    for name, count in (("a.csv", 30), ("b.csv", 10)):
        write(name, "x,y\n" + "".join(f"{x},{x > 0}\n" for x in RANDOM.normal(size=count)))
    arguments = "a.csv --target y --json -o net.json --test a.csv b.csv".split()
    assert fmnn("train", *arguments).json["scored_rows"] == 10
    fmnn("train", "a.csv", "--target", "class", "-o", "net.json", fails="has no column 'class'")
