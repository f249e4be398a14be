"""Each kind of file as a table: sound, JSON, JSON lines and Parquet, and any other as CSV."""

import io
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from fmnn_hdl.data.reading.cells import PCM
from fmnn_hdl.data.reading.csv_file import read_csv
from fmnn_hdl.data.reading.paths import kind_of
from fmnn_hdl.data.reading.table import LINE_BITS, Table
from fmnn_hdl.data.reading.text_file import MAX_BYTES, MAX_CELLS, check_limit, read_text
from fmnn_hdl.errors import UserError


class _Sensor(msgspec.Struct):
    name: str
    units: str = ""


class _Payload(msgspec.Struct):
    """A recording as Edge Impulse exports it."""

    interval_ms: float
    sensors: list[_Sensor]
    values: list[list[float | None] | float]


def read_file(path: Path, *, header: bool, encoding: str) -> Table:
    """Read one file as its name's ending says."""
    if (kind := kind_of(path)) in (None, "CSV"):
        return read_csv(path, header=header, encoding=encoding)
    try:
        check_limit(path, path.stat().st_size, MAX_BYTES, "bytes")
        if kind == "sound":
            return _read_sound(path)
        if kind == "Parquet":
            scan = pl.scan_parquet(path, glob=False)
            cells = scan.select(pl.len()).collect().item() * len(scan.collect_schema())
            check_limit(path, cells, MAX_CELLS, "cells")
            return _table(path, scan.collect())
        text = read_text(path, encoding, MAX_BYTES)
        if kind == "JSON lines":
            return _table(path, pl.read_ndjson(io.StringIO(text), infer_schema_length=None))
        return _read_json(path, json.loads(text))
    except UserError:
        raise
    except (OSError, ValueError, TypeError, RuntimeError, pl.exceptions.PolarsError) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0].split("': ")[-1]
        raise UserError(f"Cannot read {path} as {kind}: {reason.rstrip('.')}.") from None


def joined(tables: list[Table]) -> Table:
    """The tables of several files, which must have the same columns and units, as one."""
    first = tables[0]
    for other in tables[1:]:
        for name in first.find_all(other.names):
            other.require_unit(name, first.unit(name), f"{first.source} has")
    frames = [pl.DataFrame({x: each.columns[each.find(x)] for x in first.names}) for each in tables]
    starts = np.cumsum([0, *(int(each.recordings[-1]) + 1 for each in tables)])
    compact = np.min_scalar_type(-starts[-1])  # an hour of sound has 58 million rows
    return replace(
        first,
        columns=pl.concat(frames, how="vertical_relaxed").to_dict(),
        lines=np.concatenate([each.lines for each in tables]),
        sources=tuple(each.source for each in tables),
        files=np.repeat(np.arange(len(tables), dtype=compact), [len(each) for each in tables]),
        recordings=np.concatenate(
            [x.recordings.astype(compact) + int(starts[n]) for n, x in enumerate(tables)]
        ),
        marks=frozenset().union(*(each.marks for each in tables)),
        rates={n: each.rates[0] for n, each in enumerate(tables) if each.rates},
        empty_lines=tuple(n << LINE_BITS | x for n, t in enumerate(tables) for x in t.empty_lines),
        notes=tuple(dict.fromkeys(note for each in tables for note in each.notes)),
    )


def _read_sound(path: Path) -> Table:
    import soundfile

    with soundfile.SoundFile(path) as file:
        check_limit(path, file.frames * file.channels, MAX_CELLS, "samples")
        rate, whole = file.samplerate, file.subtype == "PCM_16"
        samples = file.read(dtype="int16") if whole else file.read(dtype="float32") * (1 << 15)
    if notes := ("Stereo sound is mixed to one channel.",) * (samples.shape[1:] == (2,)):
        samples = samples.mean(axis=1, dtype=np.float32).astype(samples.dtype)
    names = ["sound"] if samples.ndim == 1 else [f"sound{n + 1}" for n in range(samples.shape[1])]
    frame = pl.DataFrame(samples, names, orient=None if samples.ndim == 1 else "row")
    units = dict.fromkeys(names, PCM)
    return _table(path, frame, units=units, rates={0: rate}, line_word="sample", notes=notes)


def _read_json(path: Path, document: Any) -> Table:
    """A list of rows, an object of columns, or a recording of Edge Impulse."""
    if not isinstance(document, dict):
        rows = pl.DataFrame(document, orient="row", strict=False, infer_schema_length=None)
        return _table(path, rows)
    if "payload" not in document:  # pandas numbers each column's cells
        columns = {n: [*x.values()] if isinstance(x, dict) else x for n, x in document.items()}
        return _table(path, pl.DataFrame(columns, strict=False))
    payload = msgspec.convert(document["payload"], _Payload)
    units = {each.name: each.units.replace("N/A", "") for each in payload.sensors}
    values = np.array(payload.values, float).reshape(len(payload.values), len(units))
    rates = {0: 1000 / payload.interval_ms} if payload.interval_ms > 0 else {}
    return _table(path, pl.DataFrame(values, list(units), orient="row"), units=units, rates=rates)


def _table(path: Path, frame: pl.DataFrame, line_word: str = "row", **facts: Any) -> Table:
    while nested := frame.select(pl.selectors.struct()).columns:
        frame = frame.unnest(nested, separator=".")
    if lists := [column.name for column in frame if column.dtype.is_nested()]:
        raise UserError(f"{path}: {lists[0]!r} holds lists. Give each row one value in a column.")
    if frame.is_empty():
        raise UserError(f"{path} has no {line_word}s.")
    columns = {x.name: x if x.dtype.is_numeric() else x.cast(str) for x in frame}
    lines = np.arange(1, len(frame) + 1, dtype=np.int32)
    return Table.of(path, columns, lines, line_word=line_word, **facts)
