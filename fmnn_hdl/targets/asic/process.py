"""The areas of IHP's SG13G2 cells and of Tiny Tapeout's tiles, in square micrometres."""

import json
import math

from fmnn_hdl.errors import UserError
from fmnn_hdl.toolchain.tools import yosys

CLOCK_HZ = 50_000_000
FILL = 0.6  # of a tile; the rest is for the clock tree, hold buffers and wiring
FLIP_FLOP = 48.99  # dfrbpq_1
_GATES = {
    "tielo": (7.26, "CONST0"),
    "tiehi": (7.26, "CONST1"),
    "buf": (7.26, "A"),
    "inv": (5.44, "!A"),
    "nand2": (7.26, "!(A*B)"),
    "nand3": (9.07, "!(A*B*C)"),
    "nand4": (10.89, "!(A*B*C*D)"),
    "nor2": (7.26, "!(A+B)"),
    "nor3": (9.07, "!(A+B+C)"),
    "nor4": (10.89, "!(A+B+C+D)"),
    "and2": (9.07, "A*B"),
    "and3": (12.70, "A*B*C"),
    "or2": (9.07, "A+B"),
    "or3": (12.70, "A+B+C"),
    "a21o": (12.70, "A*B+C"),
    "nand2b": (9.07, "!(!A*B)"),
    "nor2b": (9.07, "!(A+!B)"),
    "a21oi": (9.07, "!(A*B+C)"),
    "o21ai": (9.07, "!((A+B)*C)"),
    "a22oi": (10.85, "!(A*B+C*D)"),
    "a221oi": (14.52, "!(A*B+C*D+E)"),
    "xor2": (14.52, "A*!B+!A*B"),
    "xnor2": (14.52, "A*B+!A*!B"),
    "mux2": (18.14, "A*!C+B*C"),
    "mux4": (38.10, "A*!E*!F+B*E*!F+C*!E*F+D*E*F"),
}
# The sizes that the project template offers, as width and height.
TILES = {
    "1x1": (202.08, 154.98),
    "1x2": (202.08, 313.74),
    "2x2": (419.52, 313.74),
    "3x2": (636.96, 313.74),
    "4x2": (854.40, 313.74),
    "6x2": (1289.28, 313.74),
    "8x2": (1724.16, 313.74),
}


def room(tiles: str) -> float:
    """The area of cells that these tiles hold."""
    return FILL * math.prod(TILES[tiles])


def tiles_for(area: float) -> str:
    """The smallest size that holds this area of cells."""
    for tiles in TILES:
        if area <= room(tiles):
            return tiles
    raise UserError(
        f"This network needs at least {area:,.0f} µm² of cells, and the largest project, {tiles} "
        f"tiles, holds {room(tiles):,.0f}. Use fewer columns or neurons, or `fmnn freeze`."
    )


def cell_area(verilog: str) -> float:
    """The area of a module, once Yosys has mapped it to these cells."""
    pins = "PIN * UNKNOWN 1 999 1 0 1 0"  # any load, and one unit of delay
    library = "".join(
        f"GATE {name} {area} Y={function}; {'' if 'CONST' in function else pins}\n"
        for name, (area, function) in _GATES.items()
    )
    script = (
        "read_verilog design; synth -auto-top; dfflegalize -cell $_DFF_PN0_ x; "
        "abc -genlib cells.genlib; opt_clean; tee -o result stat -json"
    )
    statistics = yosys(script, **{"design": verilog, "cells.genlib": library})
    counts = json.loads(statistics)["design"]["num_cells_by_type"]
    areas = {name: area for name, (area, _) in _GATES.items()} | {"$_DFF_PN0_": FLIP_FLOP}
    return sum(areas[name] * count for name, count in counts.items())
