"""The bytes on the wire, as docs/protocol.md describes them."""

import zlib
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from fmnn_hdl.gateware.link.framing import HEADER, MAX_COMMANDS, START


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
