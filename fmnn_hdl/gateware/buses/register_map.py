"""The register map. The gateware, the C header and the manual's table are all made from it."""

from typing import NamedTuple

from amaranth.lib import data

WORD_BYTES = 4
INDEX_BITS = 2  # each index has a register to read and another to write


class Field(NamedTuple):
    """Some bits of a register, from bit `low` up."""

    name: str
    low: int
    width: int
    meaning: str

    @property
    def mask(self) -> int:
        return (1 << self.width) - 1 << self.low


class Register:
    """A 32-bit register. Bits outside its fields read as 0, and are ignored when written."""

    def __init__(self, index: int, name: str, access: str, **fields: tuple[int, int, str]) -> None:
        self.index, self.name, self.access = index, name, access
        self.fields = [Field(key, *rest) for key, rest in fields.items()]
        self.offset = index * WORD_BYTES
        self.size = -(-max(each.low + each.width for each in self.fields) // 8)  # bytes in use

    @property
    def layout(self) -> data.FlexibleLayout:
        placed = {each.name: data.Field(each.width, each.low) for each in self.fields}
        return data.FlexibleLayout(8 * WORD_BYTES, placed)  # type: ignore[arg-type]

    def mask(self, *names: str) -> int:
        """The word in which these fields are all ones."""
        masks = {each.name: each.mask for each in self.fields}
        return sum(masks[name] for name in names)

    def word(self, **values: int) -> int:
        """The word in which these fields have these values."""
        return self.layout.const(values).as_bits()


ID = Register(0, "ID", "read", fingerprint=(0, 16, "Tells one network's module from another's"))
STATUS = Register(
    1,
    "STATUS",
    "read",
    ready=(0, 1, "The core has done all that was written, or waits for its answer to be read"),
    answered=(1, 1, "ANSWER holds a word; after DECIDE, RESULT is valid"),
    bad_row=(2, 1, "A row was ended too soon, or given too many values"),
    bad_command=(3, 1, "This module does not have that command"),
    overrun=(4, 1, "SPI only: a write found no room, or a host on the serial link took the core"),
)
ANSWER = Register(2, "ANSWER", "read", word=(0, 16, "The core's answer"))
RESULT = Register(
    3,
    "RESULT",
    "read",
    confidence=(0, 8, "How sure the network is of the class, from 0 to 255"),
    known=(8, 1, "The row is like those that the network learned"),
    label=(16, 8, "The class number"),
)
INTERRUPT = Register(0, "INTERRUPT", "write", enable=(0, 1, "Hold `irq` high while `ready` is"))
CONTROL = Register(
    1,
    "CONTROL",
    "write",
    next=(0, 1, "Drop the word in ANSWER, to make way for the next"),
    clear=(1, 1, "Clear the three errors"),
)
COMMAND = Register(2, "COMMAND", "write", word=(0, 16, "A command for the core"))
ROW = Register(
    3, "ROW", "write", bytes=(0, 32, "The row's next four inputs, the first in the low byte")
)

REGISTERS = (ID, STATUS, ANSWER, RESULT, INTERRUPT, CONTROL, COMMAND, ROW)
ERRORS = ("bad_row", "bad_command", "overrun")  # fields of STATUS


def manual_table() -> str:
    """The map as a Markdown table."""
    lines = ["| Offset | Register | Access | Bits | Field | Meaning |", "|---" * 6 + "|"]
    for register in REGISTERS:
        head = f"0x{register.offset:02X} | {register.name} | {register.access.capitalize()}"
        for name, low, width, meaning in register.fields:
            bits = f"{low + width - 1}:{low}" if width > 1 else low
            lines.append(f"| {head} | {bits} | `{name}` | {meaning} |")
            head = " | | ".strip()
    return "\n".join(lines) + "\n"
