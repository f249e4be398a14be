"""The rows that are held out share no person, recording or copy with those that are learned."""

import numpy as np
import pytest

from fmnn_hdl.data.encoding import fit_encoding
from fmnn_hdl.data.encoding.choices import ColumnChoices
from fmnn_hdl.data.encoding.frames.fitting import draft_encoding
from fmnn_hdl.data.scoring.holdout import hold_out, split_rows
from fmnn_hdl.data.table import Table, read_table
from fmnn_hdl.errors import UserError

OWNERS = np.random.default_rng(0).permutation(1200) // 20


def held_out(x, y, **more):
    table = Table.from_arrays({f"x{n}": each for n, each in enumerate(x)} | {"y": y} | more)
    return hold_out(table, fit_encoding(table, ["y"]), 0)


def of_owners(noise):
    random = np.random.default_rng(1)
    return random.normal(size=(10, 60))[:, OWNERS] + random.normal(0, noise, (10, 1200))


@pytest.mark.parametrize(
    "identifier",
    [{"patient_id": OWNERS + 1000}, {"ID": OWNERS}, {"Subject": [f"S{n}" for n in OWNERS]}],
    ids=["number", "bare name", "text"],
)
def test_an_identifier_that_repeats_is_the_group(identifier):
    learned, held, *_ = held_out(of_owners(1), OWNERS % 2, row_id=np.arange(1200), **identifier)
    assert 200 < len(held) < 400 and not set(OWNERS[learned]) & set(OWNERS[held])


@pytest.mark.parametrize("noise", [0, 0.03, 0.1])
def test_near_copies_stay_together(noise):
    learned, held, how, _ = held_out(of_owners(noise), OWNERS % 2)
    assert 200 < len(held) < 400 and not set(OWNERS[learned]) & set(OWNERS[held])
    assert "1,140 rows nearly repeat others" in how


def test_each_of_a_few_groups_is_held_out_once():
    _, held, how, further = held_out(of_owners(1), OWNERS % 2, patient_id=OWNERS + 1000)
    owners = [owner for rows in (held, *further) for owner in set(OWNERS[rows])]
    assert sorted(owners) == list(range(60)) and "4 sets were held out in turn" in how


def test_the_rows_of_a_quiet_class_are_no_copies():
    random, y = np.random.default_rng(0), np.random.default_rng(1).permutation(300) % 3
    x = random.normal(np.array([0.05, 6, 9])[y], np.array([0.002, 1, 1])[y], (8, 300))
    _, held, how, _ = held_out(x, y)
    assert (np.bincount(y[held]).tolist(), how) == ([25, 25, 25], "")


@pytest.mark.parametrize("categories", [(5,), (3, 2), (6, 4)])
def test_the_rows_of_a_category_are_no_copies(categories):
    random, y = np.random.default_rng(0), np.random.default_rng(1).permutation(300) % 3
    words = [np.array([f"kind {n}" for n in random.integers(x, size=300)]) for x in categories]
    _, held, how, _ = held_out([*random.normal(y, 0.6, (2, 300)), *words], y)
    assert (np.bincount(y[held]).tolist(), how) == ([25, 25, 25], "")


@pytest.mark.parametrize("seed", range(5))
def test_a_class_of_two_rows_is_both_learned_and_scored(seed):
    truth = np.repeat([0, 1, 2], [50, 2, 1])
    learned, held = split_rows(truth, seed)
    assert (set(truth[learned]), set(truth[held])) == ({0, 1, 2}, {0, 1})


def test_files_are_held_out_whole(tmp_path):
    for take, values in enumerate(np.random.default_rng(0).normal(size=(8, 30))):
        (tmp_path / f"{take}.csv").write_text(
            "x,y\n" + "".join(f"{x},{take % 2}\n" for x in values)
        )
    table = read_table(tmp_path)
    learned, held, *_ = hold_out(table, fit_encoding(table, ["y"]), 0)
    assert len(held) == 60 and not set(table.files[learned]) & set(table.files[held])


def takes(path, header, row):
    """Twelve takes of 400 rows, with a blank line after each."""
    noise = np.random.default_rng(0).integers(-99, 99, 4800)
    lines = [f"{row(n, x)},{n // 400 % 2}" + "\n" * (n % 400 == 399) for n, x in enumerate(noise)]
    path.write_text("\n".join([f"{header},y", *lines]))
    table = read_table(path)
    return table, draft_encoding(table, ["y"], ColumnChoices(frame=16))


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time,x", lambda n, x: f"{n // 100},{x}"),
        ("time,x", lambda n, x: f"{n % 400 // 100},{x}"),
        ("c,x", lambda n, x: f"{1_700_000_000 + n // 100},{x}"),
        ("when,x", lambda n, x: f"2024-01-05 10:00:{n // 100:02},{x}"),
        ("x,z", lambda n, x: f"{x},{-x if n % 70 else ''}"),
    ],
    ids=["seconds", "seconds of each take", "Unix", "text", "gaps"],
)
def test_neither_a_clock_nor_a_gap_makes_a_recording(tmp_path, header, row):
    table, encoding = takes(tmp_path / "t.csv", header, row)
    frames = encoding.labelled(table)
    learned, held, *_ = hold_out(frames, encoding, 0)
    assert not set(frames.recordings[learned]) & set(frames.recordings[held])
    assert encoding.group is None and encoding.features[0].column == "x"


def test_a_column_that_counts_up_like_seconds_is_asked_about(tmp_path):
    with pytest.raises(UserError, match=r"'c' rises by 1 every 100 rows.*--group"):
        takes(tmp_path / "t.csv", "c,x", lambda n, x: f"{n // 100},{x}")
