"""Filling loadable memories after place and route.

The tools see seeded noise in place of each memory's contents. However Yosys lays a memory out,
each of a block RAM's 16 columns holds one bit of every word, or of every 2nd to 16th. The
noise makes each column recognizable, so the real bits can take its place. IceStorm's icebram
works likewise, but it refuses a memory whose width is no multiple of four, as many of ours are.
"""

import json
import random
import re
from collections.abc import Iterator
from typing import NamedTuple

from fmnn_hdl.gateware.parts.memory import BLOCK_ROWS
from fmnn_hdl.targets.memories import edit_memories

BLOCK_COLUMNS = 16
NAME_TAG = "__loadable"
_DECLARATION = re.compile(r"attribute \\fmnn_patch 1\n(?: *attribute .*\n)* *memory width [1-9].*")
_RAM_DATA = re.compile(r"(\.ram_data \d+ \d+\n)((?:[0-9a-f]{64}\n){16})")


class Contents(NamedTuple):
    """A memory's real bits and the noise that stands for them, lowest bit of word 0 first."""

    width: int
    real: str
    noise: str


def take_contents(rtlil: str) -> tuple[str, list[Contents]]:
    """The design with noise in its loadable memories, and what was taken out."""
    taken: list[Contents] = []

    def edit_cell(cell: str) -> str:
        if not (width := int(re.findall(r"\\WIDTH (\d+)", cell)[0])):
            return cell
        if "$meminit" in cell:
            (real,) = re.findall(r"\\DATA \d+'([01]+)\n", cell)
            noise = f"{random.Random(len(taken)).getrandbits(len(real)):0{len(real)}b}"
            taken.append(Contents(width, real[::-1], noise[::-1]))
            cell = cell.replace(f"\\DATA {len(real)}'{real}", f"\\DATA {len(real)}'{noise}")
        return re.sub(r'\\MEMID "[^"]*', rf"\g<0>{NAME_TAG}", cell)

    rtlil = edit_memories(rtlil, "fmnn_patch 1", edit_cell)
    return _DECLARATION.sub(rf"\g<0>{NAME_TAG}", rtlil), taken


def put_contents(contents: list[Contents], netlist: str, asc: str) -> str:
    """The text bitstream `asc` with real contents for all the noise in its netlist."""
    kept = sum(  # the columns of noise that came through synthesis
        "1" in column
        for name, cell in json.loads(netlist)["modules"]["top"]["cells"].items()
        if cell["type"].startswith("SB_RAM40_4K") and NAME_TAG in name
        for column in _columns("".join(cell["parameters"][f"INIT_{i:X}"][::-1] for i in range(16)))
    )
    real_for: dict[str, set[str]] = {}
    for width, real, noise in contents:
        for noisy, column in zip(_slices(noise, width), _slices(real, width), strict=True):
            real_for.setdefault(noisy, set()).add(column)
    real_for.pop(
        "0" * BLOCK_ROWS, None
    )  # a short slice may be blank by chance, like unused columns
    swapped = 0

    def edit_block(block: re.Match[str]) -> str:
        nonlocal swapped
        columns = _columns("".join(f"{int(line, 16):0256b}"[::-1] for line in block[2].split()))
        for index, column in enumerate(columns):
            if len(real_for.get(column, ())) == 1:
                (columns[index],) = real_for[column]
                swapped += 1
        bits = "".join(map("".join, zip(*columns, strict=True)))
        lines = (int(bits[start : start + 256][::-1], 2) for start in range(0, len(bits), 256))
        return block[1] + "".join(f"{line:064x}\n" for line in lines)

    asc = _RAM_DATA.sub(edit_block, asc)
    if swapped != kept:
        raise RuntimeError(f"Found {swapped} of {kept} loadable block RAM columns")
    return asc


def _columns(block: str) -> list[str]:
    return [block[column::BLOCK_COLUMNS] for column in range(BLOCK_COLUMNS)]


def _slices(bits: str, width: int) -> Iterator[str]:
    """Every column that a block RAM could hold of a memory."""
    for bit in range(width):
        plane = bits[bit::width]
        for stride in (1, 2, 4, 8, 16):
            span = stride * BLOCK_ROWS
            for start in range(0, len(plane), span):
                for offset in range(stride):
                    yield plane[start + offset : start + span : stride].ljust(BLOCK_ROWS, "0")
