"""tinyVision.ai's UPduino v3."""

from amaranth_boards.resources import UARTResource
from amaranth_boards.upduino_v3 import UpduinoV3Platform

from fmnn_hdl.targets.record import MIB, SAFE_BAUD, ftdi_record

# The FT232H's serial lines are wired straight to the flash's clock and data, so it cannot carry
# the link of a design that remembers.
RECORD = ftdi_record(
    platforms={"upduino_v3": UpduinoV3Platform},
    baud=SAFE_BAUD,
    programmers={"iceprog": (), "openFPGALoader": ("--board", "ice40_generic", "--cable", "ft232")},
    reports_done=True,
    free_flash=range(1 * MIB, 4 * MIB),
    clock="clk12",  # the chip's own oscillator is too inexact for a serial link
    resources=[UARTResource(0, rx="2", tx="46")],
    setup="Short the OSC jumper (R16), or wire the 12 MHz pin to pin 20. The serial link is for a "
    "3.3 V USB adapter, with its TX on pin 2 and its RX on pin 46. A design built with "
    "--rx 15 --tx 14 uses the board's own USB port instead, and cannot save to flash.",
)
