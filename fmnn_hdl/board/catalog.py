"""Finding a board: one that has a record, any other of amaranth-boards, or a user's own."""

import importlib
import inspect
import runpy
from dataclasses import replace
from pathlib import Path
from traceback import extract_tb

from amaranth.build import Platform

from fmnn_hdl.errors import UserError
from fmnn_hdl.targets.board import Board
from fmnn_hdl.targets.boards import RECORDS
from fmnn_hdl.targets.chip import Chip
from fmnn_hdl.targets.clock import usual_baud
from fmnn_hdl.targets.ecp5 import Ecp5
from fmnn_hdl.targets.gowin import Gowin
from fmnn_hdl.targets.ice40 import Ice40, stock_boards
from fmnn_hdl.targets.record import Record, inferred_record

FAMILIES: tuple[type[Chip], ...] = (Ice40, Ecp5, Gowin)
RECORDED = {name: platform for record in RECORDS for name, platform in record.platforms.items()}


def board_names() -> list[str]:
    """The boards that have a record, and the other iCE40 boards of amaranth-boards."""
    return sorted({*RECORDED, *stock_boards()})


def find_board(name: str) -> Board:
    """The board called `name`, or the platform at `path/to/file.py:Class`."""
    file, _, class_name = name.rpartition(":")
    if file.endswith(".py"):
        path = Path(file).resolve()
        try:
            return _board(f"{path}:{class_name}", _own_platform(path, class_name))
        except UserError:
            raise
        except Exception as error:  # the user's own code has run
            lines = [
                at.lineno for at in extract_tb(error.__traceback__) if at.filename == str(path)
            ]
            place = f"{path}, line {lines[-1]}" if lines else path
            raise UserError(f"{place}: {type(error).__name__}: {error}") from error
    stem = name.lower().replace("-", "_")
    if stem in RECORDED:
        return _board(stem, RECORDED[stem]())
    if stem not in board_names():
        raise UserError(
            f"There is no board called {name!r}. Choose one of {', '.join(board_names())}, "
            "or give your own Amaranth platform as path/to/file.py:Class."
        )
    module = importlib.import_module(f"amaranth_boards.{stem}")
    return _board(stem, getattr(module, module.__all__[0])())


def _board(name: str, platform: Platform) -> Board:
    record = _record_of(platform)
    resources, connectors = platform.resources, platform.connectors
    platform.add_connectors(c for c in record.connectors if (c.name, c.number) not in connectors)
    platform.add_resources(r for r in record.resources if (r.name, r.number) not in resources)
    if (record.clock, 0) in resources:
        platform.default_clk = record.clock
    family = next(each for each in FAMILIES if isinstance(platform, each.platform))
    try:
        board = Board(name, platform, family.of(platform), record, record.baud)
    except KeyError as part:
        raise UserError(f"{name}: the tools do not support the {family.family} {part}.") from None
    return replace(board, baud=usual_baud(board))


def _record_of(platform: Platform) -> Record:
    """A subclass has its parent's record, unless it has one of its own or another programmer."""
    if isinstance(own := getattr(platform, "record", None), Record):
        return own
    for record in RECORDS:
        for parent in record.platforms.values():
            alike = type(platform).toolchain_program is parent.toolchain_program
            if isinstance(platform, parent) and alike:
                return record
    return inferred_record(platform)


def _own_platform(path: Path, class_name: str) -> Platform:
    if not path.is_file():
        raise UserError(f"{path}: there is no such platform file.")
    found = runpy.run_path(str(path)).get(class_name)
    bases = tuple(family.platform for family in FAMILIES)
    supported = inspect.isclass(found) and issubclass(found, bases)
    if found is None or not supported or inspect.isabstract(found) or not found.default_clk:
        raise UserError(
            f"{path}: {class_name!r} must be a subclass of Amaranth's platform for one of the "
            f"families {', '.join(family.family for family in FAMILIES)}, and set its chip, "
            "default_clk, resources and connectors."
        )
    return found()
