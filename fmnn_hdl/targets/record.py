"""What an Amaranth platform does not say about its board."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from amaranth.build import Connector, Platform, Resource

MIB = 1 << 20
SAFE_BAUD = 115_200
ANY_FLASH = range(16 * MIB)  # all that three address bytes reach


@dataclass(frozen=True, kw_only=True)
class Record:
    """A board's bridge, programmer and flash, and any parts that its platform leaves out.

    Parameters
    ----------
    platforms
        The platforms that it describes, by the names that `--board` takes.
    baud
        The fastest of the link's rates that the board's serial bridge can keep.
    programmers
        Each program that can load the board, with the arguments that select it. Its own is first.
    usb_ids
        Of its programming adapter, as `vendor:product`.
    loads_directly
        Whether the chip is loaded directly, and not from flash, so that it forgets at power-off.
    reports_done
        Whether the adapter can see that the chip has started.
    free_flash
        The addresses of the flash that hold nothing but, perhaps, the bitstream from address 0.
    external_flash
        Whether the chip starts from a flash of its own, so that `free_flash` is on another.
    clock
        The resource to run from, in place of the platform's `default_clk`.
    resources, connectors
        Added to the platform, unless it has them already. The pins of a resource named `idle`
        are held inactive.
    setup
        The jumpers and wires that the user must set.
    """

    platforms: Mapping[str, type[Platform]] = field(default_factory=dict)
    baud: int = SAFE_BAUD
    programmers: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    usb_ids: tuple[str, ...] = ()
    loads_directly: bool = False
    reports_done: bool = False
    free_flash: range = range(0)
    external_flash: bool = False
    clock: str | None = None
    resources: Sequence[Resource] = ()
    connectors: Sequence[Connector] = ()
    setup: str = ""


# FTDI's FT2232H and FT232H have a base rate of 12 MHz, which divides exactly into 3 Mbaud.
ftdi_record = partial(
    Record,
    baud=3_000_000,
    programmers={"iceprog": (), "openFPGALoader": ("--board", "ice40_generic")},
    usb_ids=("0403:6010", "0403:6014"),
)
# The iCELink documents no top rate, and its maker's examples use the safe one.
icelink_record = partial(Record, programmers={"icesprog": ()}, usb_ids=("1d50:602b",))


def inferred_record(platform: Platform) -> Record:
    """What the platform alone shows: mostly by the programmer that its `toolchain_program` names.

    With no options, iceprog and icesprog write from address 0, so no boot loader can live in that
    flash. Any other programmer may talk to one, and so may a USB socket on the chip's own pins.
    """
    method = type(platform).toolchain_program
    words = [word for word in method.__code__.co_consts if isinstance(word, str)]
    has_options = any(word.startswith("-") for word in words)
    parts = {name for name, _ in platform.resources}
    for program, record in (("iceprog", ftdi_record), ("icesprog", icelink_record)):
        if program in words:
            baud = record().baud if "uart" in parts else SAFE_BAUD
            return Record(baud=baud) if has_options else record(baud=baud, free_flash=ANY_FLASH)
    may_hold_loader = "usb" in parts or method is not Platform.toolchain_program
    return Record() if may_hold_loader else Record(free_flash=ANY_FLASH)
