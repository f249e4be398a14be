"""How a saved state lies in flash. This is stored data, which docs/flash.md describes."""

import struct
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fmnn_hdl.spec import check_range

BASE = 0x10_0000  # the usual one, beyond four of the largest iCE40 bitstreams
SLOT_BYTES = 0x4_0000
SLOTS = 2
REGION_BYTES = SLOTS * SLOT_BYTES
SLOT_STARTS = range(0, REGION_BYTES, SLOT_BYTES)
BLOCK_BYTES = 0x1_0000  # what a save, or any programmer, erases at once at most

MAGIC, VERSION = 0x464D, 2  # "FM"
ERASED = 0xFFFF
# Each mark has one bit programmed, so an interrupted erase or program cannot make one of another.
MARKS = (0xFFFE, 0xFFFD, 0xFFFB)
MARK_BITS = len(MARKS)

_HEADER = struct.Struct(">HHHII")  # mark, magic, version, key, words
HEADER_WORDS, CRC_WORDS = _HEADER.size // 2, 2
MOST_WORDS = SLOT_BYTES // 2 - HEADER_WORDS - CRC_WORDS
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class Section(NamedTuple):
    """A run of a core's state: `read` answers its next word, and `write` takes it as its data.

    A bitstream cannot fill a `volatile` one, so it is filled with zeros if no state is saved.
    """

    words: int
    read: int
    write: int
    volatile: bool = False
    select: int = 0  # any command that must come before its first word


class State(NamedTuple):
    """The words of all sections, and the key of the network that they belong to."""

    key: int
    words: Sequence[int]
    version: int = VERSION

    def image(self) -> bytes:
        """The contents of a slot, as the first save leaves them."""
        body = np.asarray(self.words, np.int64).astype(">u2").tobytes()
        checked = header(self.key, len(self.words), self.version)[2:] + body
        return MARKS[0].to_bytes(2) + checked + _crc(checked)


def check_words(words: int) -> None:
    check_range("the weights and other words of a state in flash", words, 1, MOST_WORDS)


def header(key: int, words: int, version: int = VERSION) -> bytes:
    """The first bytes of a slot, before its mark is programmed."""
    return _HEADER.pack(ERASED, MAGIC, version, key, words)


def slot_state(slot: bytes) -> State | None:
    """What a slot holds, if that is a whole state of this version or an earlier one."""
    _, _, version, key, words = _HEADER.unpack(slot[: _HEADER.size].ljust(_HEADER.size))
    end = _HEADER.size + 2 * words
    if not begins_a_state(slot) or slot[end : end + 4] != _crc(slot[2:end]):
        return None
    return State(key, np.frombuffer(slot[_HEADER.size : end], ">i2").tolist(), version)


def begins_a_state(slot: bytes) -> bool:
    """Whether a save wrote the slot's first bytes. It may have been cut short."""
    return any(slot[2:6] == header(0, 0, version)[2:6] for version in range(1, VERSION + 1))


def saved_states(region: bytes) -> list[State]:
    """The whole states in the region, in the order in which a board tries them."""
    slots = [region[start : start + SLOT_BYTES] for start in SLOT_STARTS]
    first, second = (int.from_bytes(slot[:2]) | ERASED >> MARK_BITS << MARK_BITS for slot in slots)
    if second in MARKS and first != MARKS[(MARKS.index(second) + 1) % len(MARKS)]:
        slots.reverse()
    return [state for slot in slots if (state := slot_state(slot))]


def _crc(data: bytes) -> bytes:
    """CRC-32/BZIP2. It is zlib's, with each byte's highest bit first, as flash shifts them."""
    return zlib.crc32(data.translate(_MIRRORED)).to_bytes(4, "little").translate(_MIRRORED)
