"""A board: a platform, its chip and its record."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from amaranth.build import Pins, Platform, Resource, Subsignal

from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware.flash.layout import REGION_BYTES, SLOT_BYTES
from fmnn_hdl.targets.chip import Chip, Pin
from fmnn_hdl.targets.record import ANY_FLASH, Record

_FLASH_LINES = {"cs": "cs_n", "clk": "sck", "copi": "copi", "cipo": "cipo"}


@dataclass(frozen=True)
class Board:
    """What a design needs to know of a board. Nothing follows from its name.

    LEDs and buttons go in the order of the platform's `led` and `button` numbers. The
    iCEBreaker's break-off section follows the main board, for a design with a `buttons` port.
    """

    name: str
    platform: Platform
    chip: Chip
    record: Record
    baud: int
    named: frozenset[str] = frozenset()  # the pins that the user has named

    def beside(self, names: Iterable[str]) -> "Board":
        """The board once these pins are in use, which can cost it its flash or its PLL."""
        return replace(self, named=frozenset(map(self.package_pin, names)))

    @property
    def has_pll(self) -> bool:
        """False if the PLL's pin may be an input other than the clock."""
        inputs = [*self.button_pins, *(self.uart or ())]
        return self.chip.pll_pin not in {*self.named, *(pin.name for pin in inputs)}

    @property
    def logic_cells(self) -> int:
        return self.chip.capacity.logic_cells

    @property
    def brams(self) -> int:
        return self.chip.capacity.brams

    @property
    def clock_hz(self) -> int:
        """The rate of the board's own clock."""
        return round(self.platform.default_clk_frequency)

    @property
    def clock_pin(self) -> Pin | None:
        """Where that clock comes in; None for the chip's own oscillator."""
        return next(iter(self._pins_of(self.platform.default_clk)), None)

    @property
    def uart(self) -> tuple[Pin, Pin] | None:
        """The chip's receiving and sending pins, if the board has a serial bridge."""
        lines = self._lines("uart")
        return (lines["rx"], lines["tx"]) if lines else None

    @property
    def has_flash(self) -> bool:
        """Whether it has a flash chip, and no record says that none of it is free."""
        ruled_out = self.record.platforms and not self.record.free_flash
        return bool(self._flash_lines) and not ruled_out

    @cached_property
    def flash_base(self) -> int | None:
        """Where saved states begin in flash, if it has a free part that is large enough."""
        free = self.record.free_flash
        base = -(-max(free.start, self.chip.bitstream_bytes) // SLOT_BYTES) * SLOT_BYTES
        lines = {pin.name for name, pin in self._flash_lines.items() if name in _FLASH_LINES}
        usable = self.has_flash and lines.isdisjoint(self.named)
        return base if usable and base + REGION_BYTES <= free.stop else None

    def with_free_flash(self, addresses: str) -> "Board":
        """The board with the user's word that `START-END` of its flash is free."""
        try:
            start, end = (int(address, 0) for address in addresses.split("-"))
        except ValueError:
            raise UserError(
                f"--free-flash takes two addresses, as in 0x100000-0x200000, not {addresses!r}."
            ) from None
        if not self.has_flash:
            raise UserError(f"{self.name} has no flash that a design can use.")
        free = range(start, min(end, ANY_FLASH.stop))
        board = replace(self, record=replace(self.record, free_flash=free))
        if board.flash_base is None:
            raise UserError(
                f"--free-flash {addresses} is too small. Saved states need {REGION_BYTES:#x} bytes "
                f"that start at a multiple of {SLOT_BYTES:#x}, after the bitstream's "
                f"{self.chip.bitstream_bytes:#x} bytes and within the first 16 MiB."
            )
        return board

    @cached_property
    def flash_pins(self) -> dict[str, Pin]:
        """The lines of a flash chip that may hold a saved state, by `FLASH_PINS`' names."""
        lines = self._flash_lines if self.flash_base else {}
        return {
            port: replace(lines[name], inverted=False, pulled_up=port == "cipo")
            for name, port in _FLASH_LINES.items()
            if name in lines and (port != "sck" or self.chip.has_flash_clock_pin)
        }

    @cached_property
    def _flash_lines(self) -> dict[str, Pin]:
        return self._lines("spi_flash_1x", "spi_flash")

    def idle_pins(self, used: set[str]) -> list[Pin]:
        """The pins to hold inactive beside these. With any line of the flash, all its controls."""
        flash, pins = self._flash_lines, self._pins_of("idle")
        if any(flash[name].name in used for name in _FLASH_LINES if name in flash):
            pins += [flash[name] for name in ("cs", "wp", "hold") if name in flash]
        return [pin for pin in pins if pin.name not in used]

    @cached_property
    def button_pins(self) -> list[Pin]:
        return self._pins_of("button", self._break_off)

    def led_pins(self, *, with_buttons: bool = False) -> list[Pin]:
        leds = self._pins_of("led", self._break_off if with_buttons else ())
        return leds or self._pins_of("rgb_led")

    @cached_property
    def connector_pins(self) -> dict[str, str]:
        """What each connector pin, such as `pmod_0:1`, is wired to."""
        return {name: pin for header in self.platform.connectors.values() for name, pin in header}

    @property
    def free_pins(self) -> list[str]:
        """The connector pins that nothing else on the board is wired to, those of Pmods first."""
        parts = [*self.platform.resources.values(), *self._break_off]
        taken = {pin.name for part in parts for pin in self._pins(part)} | {self.chip.pll_pin}
        names = sorted(self.connector_pins, key=lambda name: not name.startswith("pmod_"))
        return [pin for pin in dict.fromkeys(map(self.package_pin, names)) if pin not in taken]

    def package_pin(self, name: str) -> str:
        """The package pin for a connector pin, or for a package pin as a user spells it."""
        connector_pins = self.connector_pins
        while name in connector_pins:
            name = connector_pins[name]
        if not re.fullmatch(r"[A-Za-z]{0,2}[0-9]+", name):
            headers = ", ".join(f"{kind}_{number}" for kind, number in self.platform.connectors)
            raise UserError(
                f"{self.name} has no signal pin {name!r}. Give a package pin, such as 4 or B10, "
                f"or CONNECTOR:PIN, such as pmod_0:1. Its connectors: {headers or 'none'}."
            )
        return name.upper()

    @property
    def _break_off(self) -> list[Resource]:
        return getattr(self.platform, "break_off_pmod", [])

    def _pins_of(self, kind: str | None, extra: Iterable[Resource] = ()) -> list[Pin]:
        parts = [part for part in (*self.platform.resources.values(), *extra) if part.name == kind]
        return [pin for part in sorted(parts, key=lambda p: p.number) for pin in self._pins(part)]

    def _lines(self, *names: str) -> dict[str, Pin]:
        """The named signals of the first of these resources that the platform has."""
        for name in names:
            if part := self.platform.resources.get((name, 0)):
                return {line.name: self._pins(line, part.attrs)[0] for line in part.ios}
        return {}

    def _pins(self, part: Subsignal, inherited: Mapping[str, object] = {}) -> list[Pin]:
        attrs = {**inherited, **part.attrs}
        pull = "UP" if attrs.get("PULLUP") else attrs.get("PULLMODE", attrs.get("PULL_MODE"))
        pulls, standard = (pull == "UP", pull == "DOWN"), str(attrs.get("IO_TYPE", Pin.standard))
        pins = []
        for member in part.ios:
            if isinstance(member, Subsignal):
                pins += self._pins(member, attrs)
            elif isinstance(member, Pins):
                names = (self.package_pin(name) for name in member if name != "-")
                pins += [Pin(name, member.invert, *pulls, standard) for name in names]
            else:
                pins += [Pin(self.package_pin(name)) for pair in member for name in pair]
        return pins
