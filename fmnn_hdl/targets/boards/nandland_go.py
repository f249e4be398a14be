"""Nandland's Go Board, whose flash of 128 KiB has no room for saved states."""

from amaranth_boards.nandland_go import NandlandGoPlatform

from fmnn_hdl.targets.record import ftdi_record

RECORD = ftdi_record(platforms={"nandland_go": NandlandGoPlatform})
