import csv
import gzip
import io
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fmnn_hdl.data.reading import csv_file, text_file
from fmnn_hdl.data.reading.paths import with_path_classes
from fmnn_hdl.data.table import Table, read_table, write_csv
from fmnn_hdl.errors import UserError

CLEAN = "size,mass,kind\n1.5,1200,a b\n-0.25,,c\n3,7,a b\n"


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "t.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path)

    return read


def texts(table, name):
    words = table.words(name)
    return [words.texts[code] for code in words.codes]


SAVED_FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "grouped, decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("-0.25", '"-0,25"'),
    "grouped": CLEAN.replace("1200", '"1,200"'),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": "Parts; weighed, 2024\n\n" + CLEAN,
    "padded title": "Parts,,\n,,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces": CLEAN.replace(",", " , "),
    "case": CLEAN.replace("size,mass", "Size,MASS"),
    "NA": CLEAN.replace(",,", ",NA,"),
    "question mark": CLEAN.replace(",,", ",?,"),
    "minus sign": CLEAN.replace("-", "−"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators on rows": CLEAN.replace("b\n", "b,,\n"),
    "runs of blanks": CLEAN.replace("a b", '"a b"').replace(",,", ",NA,").replace(",", "   "),
    "tabs for alignment": CLEAN.replace(",", "\t").replace("3\t7\t", "3\t\t7\t\t"),
    "units": CLEAN.replace("kind\n", "kind\nm/s^2,-,\n"),
    "hexadecimal": CLEAN.replace("1200", "0x4B0"),
    "cut last line": CLEAN + "2",
    "serial monitor": "".join(f"12:00:01.250 -> {line}\n" for line in CLEAN.splitlines()),
    "repeated header": CLEAN.replace("\n3", "\nsize,mass,kind\n3"),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_saved_forms_read_as_the_clean_file(read, form):
    table = read(SAVED_FORMS[form])
    assert len(table.names) == 3
    np.testing.assert_array_equal(table.numbers("size"), [1.5, -0.25, 3])
    np.testing.assert_array_equal(table.numbers("mass"), [1200, np.nan, 7])
    assert texts(table, "kind") == ["a b", "c", "a b"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x\n0,5\nNA\n2\n", [0.5, np.nan, 2]),
        ("x,y\n1.234,a\n2,b\n", [1.234, 2]),
        ("x;y\n1,234;0,5\n2;1\n", [1.234, 2]),
        ("x;y\n1.234;0,5\n2.5;1\n", [1.234, 2.5]),
        ("x;y\n" + "1;a\n" * 99 + "1,5;a\n", [1] * 99 + [1.5]),
    ],
)
def test_the_column_then_the_file_settles_the_decimal_mark(read, content, expected):
    np.testing.assert_array_equal(read(content).numbers("x"), expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows"),
        ("1,2\n3,4\n", "line 1: these are values"),
        ("x,x\n1,2\n", "two columns named 'x'"),
        ("x,y,z\n1,2,3\n1,2\n", "line 3: 2 cells"),
        ("x,y\n1,2\n1,2\n1,2\n1,5,2\n", "line 5: 3 cells"),
        ('x,y\n1,"a\n2,b\n', "line 2: a quote"),
        ("x,y\n1,é\n".encode("cp1252"), "not UTF-8.*--encoding"),
        ("p,x,s\ne,b,y\np,x,y\ne,b,s\n", "line 1.*--no-header"),
        ("x\ty\n1.200\t3\n950\t2\n", "line 2.*'1.200' may be a fraction or thousands"),
        ("x,y\n1,2\n".encode("utf-16"), "not UTF-8"),
        ('T\n\ny,x\n"a\nb",1\n\nc,12kg\n', "line 7, column 'x': '12kg' is not a plain number"),
        ("x,y\n1,a\n-inf,b\n", "line 3.*infinite"),
        ('x,y\n5,a\n"1,234",b\n', "line 3.*'1,234' may be a fraction or thousands"),
        ("x;y\n950;a\n1.234;b\n", "line 3.*'1.234' may be a fraction or thousands"),
        ("x;y\n1.5;a\n2,5;b\n", "line 3.*decimal comma"),
        ("n,x\na,1\nb,2\nTotal,3\n", "line 4: .Total. is not a sample"),
        ("xx,y\n1,2\n", "no column 'x'. Did you mean 'xx'"),
    ],
)
def test_faults_name_their_place_and_cause(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content).numbers("x")


def test_a_pattern_that_matched_no_file_is_the_users_mistake(tmp_path):
    with pytest.raises(UserError, match="at least one file"):
        read_table(*tmp_path.glob("*.csv"))


def test_a_missing_file_is_the_users_mistake(tmp_path):
    with pytest.raises(UserError, match="Cannot read"):
        read_table(tmp_path / "absent.csv")


@pytest.mark.parametrize(
    ("limit", "word"),
    [("BYTES", "bytes"), ("ROWS", "rows"), ("COLUMNS", "columns"), ("CELLS", "cells")],
)
def test_a_file_past_a_limit_is_refused(read, monkeypatch, limit, word):
    monkeypatch.setattr(text_file if limit == "BYTES" else csv_file, f"MAX_{limit}", 2)
    with pytest.raises(UserError, match=f"more than 2 {word}"):
        read(CLEAN)


def test_a_row_that_equals_a_numbered_header_is_kept(read):
    assert len(read("0,1,2\n0,1,2\n1,1,0\n")) == 2


def test_taken_rows_keep_their_lines(read):
    table = read("x,y\n1,a\n\n2,b\nbad,c\n")
    assert table.take([1, 0]).numbers("x").tolist() == [2, 1]
    assert len(table.take([])) == 0
    with pytest.raises(UserError, match="line 5"):
        table.take([2]).numbers("x")


def test_formulas_are_written_as_text_and_signs_are_not():
    plain = ["-1", "+", "-", "+/-", "-2.5e-3", "01", "NA", "a=b"]
    formulas = ["=1+1", "@SUM(A1)", "-2+3", "+A1"]
    rows = list(csv.reader(io.StringIO(write_csv({"=y": plain + formulas}))))
    assert [row[0] for row in rows] == ["'=y", *plain, *("'" + text for text in formulas)]


CELL = st.text('ax1^,;|"=-\n\t é', min_size=1, max_size=6).map(str.strip).filter(bool)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(CELL, CELL), min_size=1, max_size=70))
def test_written_cells_are_read_back_as_typed(tmp_path_factory, rows):
    rows = [("ax", "xa"), *rows, ("ax", "xa")]  # a lone row of words above numbers is units
    columns = dict(zip(["first", "second"], map(list, zip(*rows, strict=True)), strict=True))
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_text(write_csv(columns), encoding="utf-8")
    table = read_table(path)
    assert {name: texts(table, name) for name in table.names} == columns


def test_changing_a_columns_numbers_leaves_the_table_as_it_was(read):
    table = read(CLEAN)
    table.numbers("size")[:] = 0
    assert table.numbers("size").tolist() == [1.5, -0.25, 3]


def test_arrays_of_objects_have_gaps():
    table = Table.from_arrays({"x": np.array([1, None, 2.5, np.nan], dtype=object)})
    np.testing.assert_array_equal(table.numbers("x"), [1, np.nan, 2.5, np.nan])


def test_arrays_are_encoded_without_polars():
    script = (
        "import sys; from fmnn_hdl.data.encoding import fit_encoding;"
        "from fmnn_hdl.data.table import Table;"
        "t = Table.from_arrays({'x': [.5, 2.], 'c': ['a', 'b'], 'y': [0, 1]});"
        "fit_encoding(t, ['y']).inputs(t); sys.exit('polars' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize("first", ["5.1,3.5,rose", "5.0,3,lily", "5,3,iris", "5.1,,2"])
def test_a_first_line_of_values_is_no_header(tmp_path, first):
    (path := tmp_path / "t.csv").write_text(f"{first}\n4.9,3.0,iris\n4.7,3.2,iris\n")
    with pytest.raises(UserError, match=r"line 1.*Add a header"):
        read_table(path)


@pytest.mark.parametrize("header", ["0,1,2", "0,1,kind", "2019,2020,kind", "x,0.5,kind"])
def test_a_header_may_hold_numbers(tmp_path, header):
    (path := tmp_path / "t.csv").write_text(f"{header}\n4.9,3.0,iris\n4.7,3.2,iris\n")
    assert read_table(path).names == tuple(header.split(","))


ROWS = "".join(f"{n * 7 % 10},{n % 3},{n % 2}\n" for n in range(12))


@pytest.mark.parametrize(
    "content",
    [
        "ets Jun  8 2016\nrst:0x1,boot:0x13\nclk:0,q:0,d:0,cs:0\nmode:DIO, div:1\nx,y,z\n" + ROWS,
        "".join("x:{},y:{},z:{}\n".format(*row.split(",")) for row in ROWS.split()),
        '"x","y","z"\n' + "".join(f'"{n}",{row}\n' for n, row in enumerate(ROWS.split(), 1)),
        "x,y,z,Start,Increment,\nSequence,Volt,Volt,-3e-4,1e-5\n" + ROWS.replace("\n", ",\n"),
    ],
    ids=["start-up messages", "plotter", "row names", "oscilloscope"],
)
def test_logs_and_exports_give_their_rows(read, content):
    table = read(content)
    assert table.names[-3:] == ("x", "y", "z")
    assert table.numbers("x").tolist() == [n * 7 % 10 for n in range(12)]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_packed_files_in_a_named_encoding_with_no_header_are_read(tmp_path, encoding):
    (path := tmp_path / "t.csv.gz").write_bytes(gzip.compress("1,é\n2,ü\n".encode(encoding)))
    table = read_table(path, header=False, encoding=encoding)
    assert (table.names, texts(table, "c2")) == (("c1", "c2"), ["é", "ü"])


@pytest.mark.parametrize(
    ("name", "cause"), [("t.xlsx", "spreadsheet"), ("t.arff", "ARFF"), ("t.gz", "Cannot read")]
)
def test_other_kinds_of_file_are_named_as_such(tmp_path, name, cause):
    (tmp_path / name).write_text(CLEAN)
    with pytest.raises(UserError, match=cause):
        read_table(tmp_path / name)


def test_several_files_are_one_table_that_remembers_files_and_recordings(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1,2\n\n3,4\n5,6\n")
    (tmp_path / "b.csv").write_text("Y,x\n8,7\n10,bad\n")
    table = with_path_classes(read_table(tmp_path / "a.csv", tmp_path / "b.csv"), "file")
    assert table.numbers("y").tolist() == [2, 4, 6, 8, 10]
    assert (texts(table, "file"), table.recordings.tolist()) == (list("aaabb"), [0, 1, 1, 2, 2])
    with pytest.raises(UserError, match=r"b\.csv, line 3"):
        table.numbers("x")


def test_whole_numbers_stay_as_typed_below_the_first_lines(read):
    table = read("x,y\n" + "1,1\n" * 99 + "01,2.5\n")
    assert (table.cell("x", 99), table.cell("y", 99)) == ("01", "2.5")


def test_a_last_empty_cell_of_one_column_is_a_row(tmp_path):
    (path := tmp_path / "t.csv").write_text('x\n""\n1\n""\n\n')
    assert read_table(path).empty_lines == (2, 4)


@pytest.mark.parametrize(("first", "rows"), [("4,5", 9), ("3,4,", 10)])
def test_a_log_with_no_header_may_begin_in_the_middle_of_a_row(tmp_path, first, rows):
    (path := tmp_path / "t.csv").write_text(first + "\n" + "1,2,3\n" * 9)
    table = read_table(path, header=False)
    assert (len(table), len(table.names)) == (rows, 3)


def test_a_currency_sign_is_a_unit(tmp_path):
    (path := tmp_path / "t.csv").write_text("area,price\nm2,$\n50,900\n70,1200\n")
    assert read_table(path).units["price"] == "$"


def test_a_nul_byte_in_a_log_is_named_with_its_line(tmp_path):
    (path := tmp_path / "t.csv").write_text("x,y\n1,2\n\0\0")
    with pytest.raises(UserError, match="line 3: a NUL"):
        read_table(path)
