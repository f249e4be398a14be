"""Lattice's iCE40 UltraPlus breakout board."""

from amaranth_boards.ice40_up5k_b_evn import ICE40UP5KBEVNPlatform
from amaranth_boards.resources import UARTResource

from fmnn_hdl.targets.record import MIB, SAFE_BAUD, ftdi_record

# The second channel of its FT2232H is not connected.
RECORD = ftdi_record(
    platforms={"ice40_up5k_b_evn": ICE40UP5KBEVNPlatform},
    baud=SAFE_BAUD,
    reports_done=True,
    free_flash=range(1 * MIB, 4 * MIB),
    resources=[UARTResource(0, rx="6", tx="9")],
    setup="Join J6 1-3 and 2-4, and fit J7 and J51. The serial link is for a 3.3 V USB "
    "adapter on header C, with its TX on 13B (pin 6) and its RX on 16A (pin 9).",
)
