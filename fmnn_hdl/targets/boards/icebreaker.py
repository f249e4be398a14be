"""1BitSquared's iCEBreaker."""

from amaranth_boards.icebreaker import ICEBreakerPlatform

from fmnn_hdl.targets.record import MIB, ftdi_record

RECORD = ftdi_record(
    platforms={"icebreaker": ICEBreakerPlatform},
    reports_done=True,
    free_flash=range(1 * MIB, 16 * MIB),
)
