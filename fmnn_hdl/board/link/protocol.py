"""The bytes on the wire, as docs/protocol.md describes them."""

import zlib
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from fmnn_hdl.gateware.commands import Op
from fmnn_hdl.gateware.link.framing import HEADER, MAX_COMMANDS, START
from fmnn_hdl.gateware.link.unpacker import PAIR, SMALL_BITS

_RUN, _SECOND, _PACKED = (PAIR[name].offset for name in ("run", "second", "packed"))
_LONGEST_RUN = 1 << SMALL_BITS


class Reply(NamedTuple):
    """What a board sent back: its identity if `hello` is set, or else answers."""

    version: int
    next_sequence: int
    hello: bool
    words: npt.NDArray[np.uint16]


class Request:
    """One frame from the host, which alone can recognize the reply to it.

    `due` says that it has yet to be sent, or is thought to be lost.
    """

    def __init__(self, words: npt.ArrayLike, *, sequence: int = 0, hello: bool = False) -> None:
        payload = np.asarray(words, "<u2")
        if len(payload) > MAX_COMMANDS:
            raise ValueError(f"A frame holds at most {MAX_COMMANDS} words, not {len(payload)}")
        header = HEADER.const({"low": len(payload), "sequence": sequence, "hello": hello})
        body = header.as_bits().to_bytes(2, "little") + payload.tobytes()
        self.sequence, self.due = sequence, True
        self._crc = zlib.crc32(body)
        self.wire = START + _spread(body + self._crc.to_bytes(4, "little"))

    def match(self, wire: bytes) -> Reply | None:
        """Decode the bytes before an `END`; None if they are damaged or answer another request."""
        frame = _gather(wire)
        body, crc = frame[:-4], int.from_bytes(frame[-4:], "little")
        if not body or zlib.crc32(body, self._crc) != crc:
            return None
        words = np.frombuffer(body, "<u2")
        header = HEADER.from_bits(int(words[0]))
        return Reply(header.low, header.sequence, bool(header.hello), words[1:].astype(np.uint16))


def _spread(frame: bytes) -> bytes:
    """Seven bits to a byte, lowest first, padded with zeros."""
    bits = np.unpackbits(np.frombuffer(frame, np.uint8), bitorder="little")
    groups = np.pad(bits, (0, -len(bits) % 7)).reshape(-1, 7)
    return (np.packbits(groups, axis=1, bitorder="little") << 1).tobytes()


def _gather(wire: bytes) -> bytes:
    """The whole 16-bit words that `_spread` put into these bytes."""
    groups = np.unpackbits(np.frombuffer(wire, np.uint8), bitorder="little").reshape(-1, 8)
    bits = groups[:, 1:].ravel()
    return np.packbits(bits[: len(bits) // 16 * 16], bitorder="little").tobytes()


def pack(commands: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`commands` with their columns from 0 to 127 in pairs, and the place where each word began."""
    if (commands >> _PACKED).any():  # such a command would be taken for a pair
        return commands, np.arange(len(commands))
    small = np.append(commands >> SMALL_BITS == Op.VALUE.word >> SMALL_BITS, False)
    # A run of zeros always has a small column after it, which may be its own last zero.
    in_run = (commands == Op.VALUE.word) & small[1:]
    depth = _streak(in_run) % (_LONGEST_RUN + 1)
    places = np.flatnonzero(depth <= 1)
    words, run, small = commands[places], depth[places] == 1, small[places]
    zeros = np.diff(places, append=len(commands))
    fields = np.where(run, zeros - 1 | 1 << _RUN, words - Op.VALUE.word)

    # A run must come first in its pair, so the pairing begins anew with each.
    column = small & ~run
    free = column & ~np.roll(run, 1)
    opens = (run | (_streak(free) % 2 == 1)) & np.append(column[1:], False)
    pairs = fields | np.roll(fields, -1) << _SECOND | 1 << _PACKED
    kept = ~np.roll(opens, 1)
    return np.where(opens, pairs, words)[kept].astype(np.uint16), places[kept]


def _streak(flags: np.ndarray) -> np.ndarray:
    """At each place, how many flags in a row are set up to there."""
    places = np.arange(len(flags))
    return places - np.maximum.accumulate(np.where(flags, -1, places))
