"""Muse Lab's iCESugar-Pro."""

from amaranth.build import Connector
from amaranth_boards.icesugar_pro import ICESugarProPlatform

from fmnn_hdl.targets.record import MIB, icelink_record

RECORD = icelink_record(
    platforms={"icesugar_pro": ICESugarProPlatform},
    free_flash=range(1 * MIB, 16 * MIB),
    connectors=[  # of its extension board
        Connector("pmod", 0, "N3 M2 L2 G2 - - P1 N1 M1 K1 - -"),
        Connector("pmod", 1, "T6 R5 R4 R3 - - P7 R6 T4 T3 - -"),
    ],
)
