"""The files in a folder, and the classes that their paths name."""

import glob
import logging
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from fmnn_hdl.data.reading.cells import fold, listed, natural_order
from fmnn_hdl.data.reading.table import Table
from fmnn_hdl.errors import UserError

CLASS = "class"
PATH_TARGETS = (CLASS, "folder", "file")
_KINDS = {
    "CSV": ".csv .tsv .txt .log .dat .data",
    "sound": ".wav .wave .flac .ogg .mp3 .aif .aiff",
    "JSON": ".json",
    "JSON lines": ".jsonl .ndjson",
    "Parquet": ".parquet .pq",
}
_NO_DATA = re.compile(r"\.|__MACOSX$|(readme|licen[cs]e|info\.labels)\b", re.IGNORECASE)
_TAKE = re.compile(
    r"(?:[-_.](?=\w*\d)[\da-f]{6,}\b|\.(?=\w*\d)\w{6,}|(?<!\d)\.\d).*"  # up.1aef2c1e, up.1.x
    r"|([-_. ]+(take|trial|rep|sample)?[-_ (]*|(?<=[^\W\d_]{3}))\d[-_\d)T:. ]*$"  # up_03, up (2)
    r"|^\d+[-_ ]+(?=\D+$)",  # 03_up
    re.IGNORECASE,
)
_NUMBER_OR_DATE = re.compile(r"(0\d|\d{4}\D|\d{6})[-_\d T.]*")
_NUMBERED_CLASSES = ("class", "label", "digit", "gesture", "level")
_SESSION = re.compile(r"(train|test|val|valid|validation)(ing)?|(?!class|label)\D+\d+", re.I)


def kind_of(path: Path) -> str | None:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    return next((kind for kind, suffixes in _KINDS.items() if suffix in suffixes.split()), None)


def data_files(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Each file once. A folder stands for the files of the commonest kind at any depth in it."""
    files = []
    for path in map(Path, paths):
        if not path.is_dir():
            files.append(path)
            continue
        # Unlike `Path.rglob`, this follows links to folders.
        names = sorted(glob.glob("**/*.*", root_dir=path, recursive=True), key=natural_order)
        inside = [path / x for x in names if not any(map(_NO_DATA.match, Path(x).parts))]
        kinds = {each: kind for each in inside if (kind := kind_of(each)) and each.is_file()}
        if not kinds:
            raise UserError(f"{path} holds no file of a kind that is read: {', '.join(_KINDS)}.")
        ((commonest, _),) = Counter(kinds.values()).most_common(1)
        files += [each for each, kind in kinds.items() if kind == commonest]
        if others := [each for each, kind in kinds.items() if kind != commonest]:
            note = f"Left out {len(others):,} files that are not {commonest}: {others[0]}, ..."
            logging.getLogger(__name__).warning(note)
    return list({os.path.realpath(each): each for each in files}.values())


def with_path_classes(table: Table, target: str = CLASS, known: Collection[str] = ()) -> Table:
    """Return the table with a column `target`, which holds each row's class as its path says.

    It stays as it is if it has that column, or if `target` is none of `PATH_TARGETS`.
    "folder" and "file" take those names whole. Otherwise the names are read in the way that gives
    the most `known` classes or, with none known, as `_classes` decides.
    """
    import polars as pl

    if target not in PATH_TARGETS or table.has(target):
        return table
    folders = [Path(os.path.abspath(source)).parent.name for source in table.sources]
    stems = [Path(source.removesuffix(".gz")).stem for source in table.sources]
    bare = [_TAKE.sub("", stem) or stem for stem in stems]
    if target != CLASS:
        names = folders if target == "folder" else stems
    elif folded := set(map(fold, known)):
        ways = [stems, bare, folders] if len(set(folders)) == 1 else [folders, stems, bare]
        names = max(
            [_classes(folders, stems, bare, ask=False), *ways],
            key=lambda way: sum(fold(x) in folded for x in way),
        )
    else:
        names = _classes(folders, stems, bare, ask=True)
    column = pl.Series(names, dtype=pl.Categorical).gather(table.files)
    return replace(table, columns={**table.columns, target: column}, path_column=target)


def _classes(folders: list[str], stems: list[str], bare: list[str], *, ask: bool) -> list[str]:
    """The folders, if each class has one; otherwise the files' names without their takes."""
    named = len(set(bare)) > 1 and all(re.match(r"[^\W\d_]{2}", name) for name in bare)
    if len(set(folders)) > 1 and not (named and all(map(_SESSION.fullmatch, folders))):
        if ask and named and stems == bare and min(Counter(stems).values()) > 1:
            raise UserError(
                f"The classes may be the folders, {listed(sorted(set(folders)), 4)}, or the files, "
                f"{listed(sorted(set(stems)), 4)}. Give --target folder or --target file."
            )
        return folders
    if len(stems) > 1 and all(map(_NUMBER_OR_DATE.fullmatch, stems)):
        return folders  # numbers or dates are takes of one class
    return stems if len(set(bare)) == 1 and bare[0].lower() in _NUMBERED_CLASSES else bare
