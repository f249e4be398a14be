"""The host's end of the link."""

import errno
import re
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice, product
from typing import Self

import numpy as np
import numpy.typing as npt
import serial

from fmnn_hdl.board.link.protocol import Reply, Request, pack
from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware.commands import ExtendedOp
from fmnn_hdl.gateware.link import framing
from fmnn_hdl.gateware.link.framing import BAUD_RATES, END, MAX_ANSWERS, MAX_COMMANDS, VERSION

Words = npt.NDArray[np.uint16]

SEQUENCES = 1 << framing.SEQUENCE_BITS
WINDOW = 2  # requests in flight. One is on the wire for longer than a bridge holds a reply back.
LONGEST_WAIT = 2.0  # seconds between two sendings of one request
# Seconds without a reply to a hello, at each baud rate. A quick round of all rates comes first,
# which is long enough for an FTDI bridge's 16 ms latency timer.
QUICK_HELLO_PATIENCE = 0.04
HELLO_PATIENCE = 0.7
SILENT_PATIENCE = 15.0  # seconds without a reply, once connected
BUSY_PATIENCE = 600.0  # seconds for one frame, while the board says that it is busy

_IN_USE = "is in use: close the terminal or the other command that holds it"
_OPEN_FAULTS = {
    errno.ENOENT: "does not exist: plug the board in, and run `fmnn doctor` to list the ports; "
    "with no board, use `model`, `sim` or `fmnn emulate`",
    errno.EACCES: "may not be opened by this user: join the group that owns it "
    "(`sudo usermod -aG dialout $USER` on Debian and Ubuntu) and log in again",
    errno.EBUSY: _IN_USE,
    errno.EAGAIN: _IN_USE,
}


def _error_number(error: Exception) -> int:
    """pyserial's errors on Windows have no errno, and only quote the system's error."""
    if quoted := re.search(r"(FileNotFound|Permission)Error\(\d+,", str(error)):
        return errno.ENOENT if quoted[1] == "FileNotFound" else errno.EBUSY  # "Access is denied"
    return getattr(error, "errno", None) or 0


def open_port(port: str) -> serial.SerialBase:
    """Open a device or a pyserial URL for this process alone."""
    try:
        device = serial.serial_for_url(port, exclusive=True, write_timeout=SILENT_PATIENCE)
    except (OSError, ValueError) as error:
        fault = _OPEN_FAULTS.get(
            _error_number(error),
            f"cannot be opened as a serial port ({error}): run `fmnn doctor` to list the ports",
        )
        raise UserError(f"Port {port} {fault}.") from error
    # An FTDI bridge otherwise holds each reply back for 16 ms. Only Linux drivers offer this.
    with suppress(AttributeError, NotImplementedError, ValueError):
        device.set_low_latency_mode(True)
    return device


class Connection:
    """A board that has answered a hello. Close it, or use it as a context manager.

    Parameters
    ----------
    port : str
        A device, or any URL that pyserial opens.
    first_wait : float
        Seconds before a request is first sent again, beside its time on the wire. The wait
        then doubles.
    opener : callable
        Turns `port` into an open pyserial port.

    Attributes
    ----------
    identity : tuple of int
        The words that the board's `Link` was built with.
    baud_rate : int
        The first of `BAUD_RATES` at which the board answered.
    most_answers : int
        What the board has room for in one frame.
    gap : int
        Idle bytes after a request, in which the board can usually run it and reply. With any, a
        request that gives no answers is followed by the next before its reply has come.
    unpacks : bool
        Whether the board has an `Unpacker`.
    sendings : int
        How often a request was sent, repeats included.
    """

    most_answers, gap, unpacks, sendings = framing.USUAL_ANSWERS, 0, False, 0

    def __init__(
        self,
        port: str,
        *,
        first_wait: float = 0.1,
        opener: Callable[[str], serial.SerialBase] = open_port,
    ) -> None:
        self.port, self._first_wait, self._device = port, first_wait, opener(port)
        self._sequence: int | None = None  # unknown while a frame is under way
        try:
            self.identity = self._find_board()
        except BaseException:
            self._device.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._device.close()

    def exchange(self, commands: npt.ArrayLike, answers: npt.ArrayLike) -> npt.NDArray[np.int16]:
        """Run each command once, in order, and return all their answers.

        `answers[i]` is how many answers `commands[i]` gives, `most_answers` at most.
        """
        words, counts = np.asarray(commands, np.uint16), np.asarray(answers, np.int64)
        if words.ndim != 1 or words.shape != counts.shape:
            raise ValueError(f"Commands of shape {words.shape} have counts of shape {counts.shape}")
        if ((counts < 0) | (counts > self.most_answers)).any():
            raise ValueError(f"A command must give 0 to {self.most_answers} answers")
        pairs, places = pack(words) if self.unpacks else (words, slice(None))
        packed = len(pairs) < len(words)
        words, before = pairs, np.append(0, np.cumsum(counts[places]))
        found, start = [], 0
        silent: list[Words] = []  # frames with no answers, which can be sent ahead
        while start < len(words):
            fitting = int(np.searchsorted(before, before[start] + self.most_answers, "right")) - 1
            stop = min(start + MAX_COMMANDS - packed, fitting)
            frame = words[start:stop]
            frame = np.insert(frame, 0, ExtendedOp.PACKED.word + len(frame)) if packed else frame
            if expected := before[stop] - before[start]:
                found += [self._run(silent, 0), self._run([frame], expected)]
                silent = []
            else:
                silent.append(frame)
            start = stop
        return np.concatenate([*found, self._run(silent, 0)]).view(np.int16)

    def _run(self, frames: list[Words], expected: int) -> Words:
        """The board keeps only its last frame's answers, so several frames must give none."""
        if not frames:
            return np.empty(0, np.uint16)
        # After an interrupted exchange, only the board knows whether the last frame ran.
        if self._sequence is None and self._find_board() != self.identity:
            raise UserError(f"The board on {self.port} now holds another design: start again.")
        first, self._sequence = self._sequence, None
        assert first is not None
        requests = (Request(each, sequence=n % SEQUENCES) for n, each in enumerate(frames, first))
        window, flying = WINDOW if self.gap else 1, list[Request]()
        while flying := flying + list(islice(requests, window - len(flying))):
            reply = self._ask(flying, SILENT_PATIENCE)
            if reply is None:
                raise UserError(
                    f"The board on {self.port} stopped answering: check its cable and power, "
                    "and that nothing is flashing it."
                )
            ran = (reply.next_sequence - flying[0].sequence) % SEQUENCES
            if reply.hello or not 0 < ran <= len(flying):
                raise UserError(
                    f"The board on {self.port} was restarted or used by another program, "
                    "and has lost its place: start again."
                )
            del flying[:ran]
            if len(reply.words) != expected:
                raise UserError(
                    f"The board on {self.port} gave {len(reply.words)} answers where {expected} "
                    "were due, so it holds another design: build and flash this network."
                )
            answers = reply.words
        self._sequence = (first + len(frames)) % SEQUENCES
        return answers

    def _find_board(self) -> tuple[int, ...]:
        """Learn the baud rate and the next sequence number, and return the identity."""
        # Random words make this request, and so the reply to it, unlike any earlier host's.
        hello = Request(np.frombuffer(secrets.token_bytes(4), np.uint16), hello=True)
        for patience, rate in product((QUICK_HELLO_PATIENCE, HELLO_PATIENCE), BAUD_RATES):
            try:
                self._device.baudrate = self.baud_rate = rate
            except (OSError, ValueError, NotImplementedError):  # not a rate of this bridge
                continue
            self._heard = b""  # at another rate, it was noise
            if reply := self._ask([hello], patience):
                break
        else:
            raise UserError(
                f"No board answers on {self.port} at {', '.join(map(str, BAUD_RATES))} baud: "
                "flash it with `fmnn flash`, and check the port's name. An FT2232H shows two "
                "ports, and the link is on the second. An iCESugar needs both jumpers on J5."
            )
        if reply.version != VERSION:
            raise UserError(
                f"The board on {self.port} speaks version {reply.version} of the protocol, and "
                f"this program version {VERSION}: build and flash it again. `fmnn flash` keeps "
                "what it has saved. For what it has not, first run `fmnn save` or `fmnn pull` with "
                "the release that built it."
            )
        self._sequence = reply.next_sequence
        return tuple(reply.words.tolist())

    def _ask(self, requests: list[Request], patience: float) -> Reply | None:
        """Send until a reply comes; None after `patience` seconds with no sign of work."""
        size = sum(len(request.wire) + self.gap for request in requests)
        wait = min(self._first_wait, patience) + 10 * size / self.baud_rate
        silent = total = 0.0
        oldest, *ahead = requests
        while silent < patience:
            if total > BUSY_PATIENCE:
                raise UserError(
                    f"The board on {self.port} has been busy for {BUSY_PATIENCE:.0f} s, probably "
                    "with a long training: try again later, or restart it."
                )
            silent, total = silent + wait, total + wait
            for frame in self._send(requests, wait):
                if not frame:  # It is busy with the oldest, and so did not hear the others.
                    silent = 0.0
                    for request in ahead:
                        request.due = True
                elif reply := oldest.match(frame):
                    return reply
                elif reply := next(filter(None, (each.match(frame) for each in ahead)), None):
                    if reply.next_sequence != oldest.sequence:
                        return reply
                    break  # The oldest was lost.
            for request in requests:
                request.due = True
            wait = min(2 * wait, LONGEST_WAIT)
        return None

    def _send(self, requests: list[Request], wait: float) -> Iterator[bytes]:
        """Send those that are due, and yield the frames of the next `wait` seconds or so."""
        device = self._device
        try:
            if device.timeout != wait:
                device.timeout = wait
            for request in requests:
                if request.due:
                    request.due, self.sendings = False, self.sendings + 1
                    device.write(request.wire + bytes(self.gap))
            deadline = time.monotonic() + wait
            while True:
                while END in self._heard:
                    frame, self._heard = self._heard.split(END, 1)
                    yield frame
                if time.monotonic() > deadline or not (more := device.read(device.in_waiting or 1)):
                    break
                self._heard = self._heard[-4 * MAX_ANSWERS :] + more  # longer than any reply
        except OSError as error:
            raise UserError(
                f"Port {self.port} vanished ({error}): check the cable, and do not flash the "
                "board while it is in use."
            ) from error
