"""Which programming adapters are plugged in, and whether this user may open them.

iceprog and icesprog print one message for a missing board and for a forbidden one, so Linux is
asked instead.
"""

import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

SYSTEM_ROOT = Path("/")
RULES_FILE = "/etc/udev/rules.d/60-fmnn.rules"
FTDI_VENDOR = "0403"


class Adapter(NamedTuple):
    """A USB device, by `vendor:product`, with the files that a programmer opens it through."""

    usb_id: str
    nodes: list[Path]

    @property
    def permitted(self) -> bool:
        return all(os.access(node, os.R_OK | os.W_OK) for node in self.nodes)

    @property
    def permission_fix(self) -> str:
        vendor, product = self.usb_id.split(":")
        device = f'ATTRS{{idVendor}}=="{vendor}", ATTRS{{idProduct}}=="{product}"'
        # Two rules, since udev drops a whole line whose group is missing.
        rules = f"""'{device}, TAG+="uaccess"' '{device}, GROUP="plugdev", MODE="0660"'"""
        return (
            f"Run `printf '%s\\n' {rules} | sudo tee -a {RULES_FILE}` and "
            "`sudo udevadm control --reload`, then plug the board in again. Over SSH, also join "
            "the group plugdev."
        )


def find_adapters(usb_ids: Collection[str]) -> list[Adapter] | None:
    """The adapters plugged in, or None on a system that does not list its USB devices."""
    if not (SYSTEM_ROOT / "sys").is_dir():
        return None
    adapters = []
    for vendor_file in sorted(SYSTEM_ROOT.glob("sys/bus/usb/devices/*/idVendor")):
        device = vendor_file.parent
        vendor, product, bus, number = (
            (device / name).read_text().strip()
            for name in ("idVendor", "idProduct", "busnum", "devnum")
        )
        if (usb_id := f"{vendor}:{product}") in usb_ids:
            raw_hid = [f"dev/{node.name}" for node in device.glob("*/*/hidraw/hidraw*")]
            nodes = raw_hid or [f"dev/bus/usb/{int(bus):03}/{int(number):03}"]
            adapters.append(Adapter(usb_id, [SYSTEM_ROOT / node for node in nodes]))
    return adapters
