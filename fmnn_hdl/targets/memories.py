"""Changes to the memories of a design's RTLIL, before synthesis."""

import math
import re
from collections.abc import Callable

from fmnn_hdl.targets.chip import Chip

_MODULE = re.compile(r"^module .*?^end$", re.MULTILINE | re.DOTALL)
_MEMORY = re.compile(r"((?: *attribute .*\n)+) *memory width (\d+) size (\d+) \\(\S+)\n")
_CELL = re.compile(r"^ *cell \$mem.*?^ *end$", re.MULTILINE | re.DOTALL)
_CELLS_A_BIT = {"written": 1.8, "constant": 0.1}


def edit_memories(rtlil: str, attribute: str, edit: Callable[[str], str]) -> str:
    """Edit the cells, which are ports and first contents, of each memory with this attribute."""

    def edit_module(module: re.Match[str]) -> str:
        names = [each[4] for each in _MEMORY.finditer(module[0]) if attribute in each[1]]
        ids = [f'\\MEMID "\\\\{name}"\n' for name in names]
        return _CELL.sub(lambda x: edit(x[0]) if any(i in x[0] for i in ids) else x[0], module[0])

    return _MODULE.sub(edit_module, rtlil)


def allow_collisions(rtlil: str) -> str:
    """The design with no bypass logic for the memories that are marked `no_rw_check`."""
    return edit_memories(rtlil, "no_rw_check 1", _undefined_on_collision)


def _undefined_on_collision(cell: str) -> str:
    # Yosys heeds no_rw_check only on ports that it makes synchronous itself.
    if mask := re.search(r"\\TRANSPARENCY_MASK (\d+)'([01]*)", cell):
        undefined = mask[2].translate(str.maketrans("01", "10"))
        return re.sub(r"(?<=COLLISION_X_MASK )\S+", f"{mask[1]}'{undefined}", cell)
    return cell


def spill(rtlil: str, chip: Chip, *, brams: int, cells: int) -> str:
    """The design with at least `brams` fewer block RAMs, if about `cells` cells can replace them.

    Its smallest memories are built from logic cells. Otherwise it is returned as it is.
    """
    memories = []  # the cells that each would take, its block RAMs, and its attributes' place
    for module in _MODULE.finditer(rtlil):
        for found in _MEMORY.finditer(rtlil, *module.span()):
            attributes, width, depth, name = found[1], int(found[2]), int(found[3]), found[4]
            port = rf'cell \$memwr\S* \S+\n *parameter \\MEMID "\\\\{re.escape(name)}"'
            price = _CELLS_A_BIT["written" if re.search(port, module[0]) else "constant"]
            if '"block"' in attributes and width:
                blocks = chip.memory_usage(width, depth).brams
                memories.append((math.ceil(width * depth * price), blocks, found.span(1)))
    places = []
    for cost, blocks, place in sorted(memories, key=lambda each: each[0] / each[1]):
        if brams > 0:
            brams, cells = brams - blocks, cells - cost
            places.append(place)
    if brams <= 0 <= cells:
        for start, end in sorted(places, reverse=True):
            rtlil = f'{rtlil[:start]}  attribute \\ram_style "logic"\n{rtlil[end:]}'
    return rtlil
