"""Muse Lab's iCESugar."""

from amaranth_boards.icesugar import ICESugarPlatform

from fmnn_hdl.targets.record import MIB, icelink_record

RECORD = icelink_record(
    platforms={"icesugar": ICESugarPlatform},
    free_flash=range(1 * MIB, 8 * MIB),
    setup="Fit both jumpers on J5, which carry the serial link to the USB-C port.",
)
