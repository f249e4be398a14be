"""Lattice's iCE40-HX8K breakout board."""

from amaranth_boards.ice40_hx8k_b_evn import ICE40HX8KBEVNPlatform

from fmnn_hdl.targets.record import ftdi_record

RECORD = ftdi_record(
    platforms={"ice40_hx8k_b_evn": ICE40HX8KBEVNPlatform},
    loads_directly=True,
    reports_done=True,
    setup="It is loaded directly: join J6 1-2 and 3-4, and leave J7 open.",
)
