"""Lattice's iCEstick."""

from amaranth_boards.icestick import ICEStickPlatform

from fmnn_hdl.targets.record import MIB, ftdi_record

RECORD = ftdi_record(
    platforms={"icestick": ICEStickPlatform},
    reports_done=True,
    free_flash=range(1 * MIB, 4 * MIB),
)
