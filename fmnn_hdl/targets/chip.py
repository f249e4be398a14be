"""What a build needs to know of a chip. Each family is a subclass of `Chip`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Self

import msgspec
from amaranth.build import Platform
from amaranth.hdl import Instance, Signal, Value

from fmnn_hdl.errors import UserError

Dividers = dict[str, Any]  # a PLL's parameters, by the vendor's names
_CELLS_WORTH_A_BLOCK = 128  # to Yosys
PART_NAMES = {
    "logic_cells": "logic cells",
    "brams": "block RAMs",
    "sprams": "SPRAM blocks",
    "dsps": "DSP blocks",
}


class Usage(msgspec.Struct, frozen=True):
    """Counts of the parts of a chip that a design can run out of."""

    logic_cells: int
    brams: int
    sprams: int = 0
    dsps: int = 0


@dataclass(frozen=True)
class Pin:
    """A package pin. An inverted one is active low."""

    name: str
    inverted: bool = False
    pulled_up: bool = False
    pulled_down: bool = False
    standard: str = "LVCMOS33"

    @property
    def pull(self) -> str:
        return "UP" if self.pulled_up else "DOWN" if self.pulled_down else "NONE"


@dataclass(frozen=True)
class Chip(ABC):
    """A die in a package, both by nextpnr's names.

    `usual_mhz` is a clock that most designs reach. `max_mhz` is the datasheet's limit for the
    clock network and block RAM, which nextpnr does not check. A bitstream is at most
    `bitstream_bytes` long.
    """

    name: str
    package: str
    capacity: Usage
    usual_mhz: int
    max_mhz: int
    bitstream_bytes: int

    family: ClassVar[str]
    platform: ClassVar[type[Platform]]  # what the platforms of its boards derive from
    tools: ClassVar[tuple[str, str]]  # nextpnr, and what packs a layout into a bitstream
    bitstream: ClassVar[str]  # the file's name, whose ending tells programmers its format
    bram_bytes: ClassVar[int] = 2048
    # A block RAM's rows, the bits of a row, and the fewest bits that can be written.
    bram_shapes: ClassVar[tuple[tuple[int, int, int], ...]] = (
        *((512 << n, 36 >> n, 9) for n in range(3)),
        *((4096 << n, 4 >> n, 4 >> n) for n in range(3)),
    )
    cell_ratio: ClassVar[float] = 1  # its logic cells for each iCE40 cell, in which estimates count
    adder_ratio: ClassVar[float] = 1  # on top, for the short carry chains of synapses and lanes
    timing_margin: ClassVar[float]  # nextpnr's clock rate is divided by this
    # The tools' options, in which {0} is the chip. nextpnr reads the file `pins`, and writes the
    # file `layout`, of which the packer makes `bitstream`.
    device_options: ClassVar[str]
    pin_options: ClassVar[str]
    route_options: ClassVar[str]
    pack_options: ClassVar[str]
    has_flash_clock_pin: ClassVar[bool] = True  # or else it is reached through `flash_clock`

    @classmethod
    @abstractmethod
    def of(cls, platform: Platform) -> Self:
        """The platform's chip. Raises `KeyError` for a part that the tools do not support."""

    @property
    def title(self) -> str:
        return f"{self.family} {self.name.upper()}"

    def memory_usage(self, width: int, depth: int) -> Usage:
        """The block RAMs that Yosys gives a memory, and about the cells that join them."""
        layouts = []
        for rows, bits, part in self.bram_shapes:
            # Where parts of a word are written separately, a block can serve several ranges.
            ranges, parts = -(-depth // rows), -(-width // part)
            blocks = -(-parts * ranges // (bits // part))
            layouts.append(Usage(width * (ranges - 1) + ranges * (ranges > 1), blocks))
        return min(layouts, key=lambda each: each.logic_cells + _CELLS_WORTH_A_BLOCK * each.brams)

    def fmax_mhz(self, reported: float, written: Mapping[str, bytes]) -> float:
        """A layout's top clock rate, from nextpnr's figure and the files that it wrote."""
        return reported

    def limit_mhz(self, usage: Usage) -> float:
        """The datasheet's fastest clock for a design that uses these parts."""
        return self.max_mhz

    @abstractmethod
    def pll_choices(self, input_hz: int) -> Iterator[tuple[float, Dividers]]:
        """Each rate and its dividers that the datasheet allows. Of equal rates, the best first."""

    @cache  # noqa: B019 (there are few chips)
    def pll_settings(self, input_hz: int) -> dict[int, Dividers]:
        """Each rate that the PLL can make from `input_hz`, with its dividers."""
        return {round(hz): dividers for hz, dividers in reversed([*self.pll_choices(input_hz)])}

    @property
    def pll_pin(self) -> str | None:
        """A pin that can be no other input than the clock while the PLL is in use."""
        return None

    @abstractmethod
    def pll(self, setting: Dividers, pin: str, source: Value, out: Value, lock: Value) -> Instance:
        """The PLL, with one of `pll_settings`. Its `source` comes in on `pin`, if on any."""

    def oscillator(self, hz: int, clock: Signal) -> Instance:
        """The chip's own oscillator."""
        raise UserError(f"On the {self.title}, a platform's default_clk must be a clock pin.")

    def flash_clock(self, clock: Value) -> Instance:
        """The block that gives a design the flash's clock line."""
        raise NotImplementedError

    def without_contents(self, rtlil: str) -> tuple[str, Callable[[str, str], str]]:
        """The design for the tools, and what turns their netlist and layout into the real layout.

        A family that can fill block RAM after routing keeps the contents from the tools, so that
        new weights need no new layout.
        """
        return rtlil, lambda netlist, layout: layout

    @abstractmethod
    def synthesis(self, *, tight: bool, fast: bool) -> str:
        """Yosys's commands for `top`, which may be a `tight` fit, or need a `fast` clock."""

    @abstractmethod
    def constraint(self, port: str, pin: Pin) -> str:
        """The lines that give a top-level port its pin."""

    @abstractmethod
    def usage(self, used: Mapping[str, int]) -> Usage:
        """From nextpnr's count of each kind of cell."""


class DoesNotFit(UserError):
    """A design is too large for a chip. `needed` holds its counts."""

    def __init__(self, needed: Usage, chip: Chip) -> None:
        self.needed = needed
        self.reason = " and ".join(shortages(needed, chip.capacity)) or (
            f"its {needed.logic_cells:,} logic cells cannot all be placed among the chip's "
            f"{chip.capacity.logic_cells:,}, because neighbouring cells share one enable and reset"
        )
        super().__init__(
            f"The design does not fit the {chip.title}: {self.reason}. "
            "Use fewer inputs, neurons or stored rows, or a board with a larger chip."
        )


def shortages(needed: Usage, available: Usage) -> list[str]:
    """One phrase for each part that runs out."""
    return [
        f"it needs {getattr(needed, part):,} {name} where the chip has {getattr(available, part):,}"
        for part, name in PART_NAMES.items()
        if getattr(needed, part) > getattr(available, part)
    ]
