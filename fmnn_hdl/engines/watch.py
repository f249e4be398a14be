"""Following the answers of a board that works on its own."""

import time

import numpy as np

from fmnn_hdl.board.channel import BoardChannel
from fmnn_hdl.board.sensor_recorder import PATIENCE_SECONDS, report, sensor_fault
from fmnn_hdl.engines.inference import scored_columns
from fmnn_hdl.engines.serial import require_network
from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware.commands import ExtendedOp, command
from fmnn_hdl.gateware.interface.arbiter import RELEASE
from fmnn_hdl.gateware.sensors.fifo import DROPPED_BITS
from fmnn_hdl.gateware.sensors.reader import Health
from fmnn_hdl.networks.network import SavedNetwork
from fmnn_hdl.spec import CONFIDENCE_BITS

LONGEST_PAUSE = 0.05  # seconds between two looks at the board


class Watcher:
    """Looks at a board's latest answer again and again. The board goes on as if it were alone.

    Attributes
    ----------
    pause
        The seconds that may pass between two calls of `look`, for no answer to be missed.
    teachable
        The classes that the board can be taught, by their numbers.
    """

    def __init__(self, board: BoardChannel, network: SavedNetwork) -> None:
        design, frames = board.design, network.encoding.frames
        require_network(board, network)
        board.require_columns(network.encoding)
        if not design.report_words:
            raise UserError(
                f"The design on {board.port} reports no answers of its own. Build it with "
                "--sensor, or with --pins for a chip larger than an HX1K. "
                "Or send it rows with `fmnn predict --on`."
            )
        self._board, self._network, self._missed, self._dropped = board, network, 0, 0
        self.teachable = {
            number: label
            for number, label in enumerate(network.encoding.labels)
            if design.adapts or (design.decides and number == network.normal)
        }
        period = frames.hop / design.sensor.rate_hz if frames and design.sensor else LONGEST_PAUSE
        self.pause = min(period / 4, LONGEST_PAUSE)
        board.exchange([RELEASE], [0])  # in case a host that was killed still holds the board
        self._report, self._worked = report(board), time.monotonic()

    def look(self) -> dict[str, list[str]] | None:
        """The answer that has come since the last look, as `predict --scores` would print it."""
        before = self._report
        self._report = now = report(self._board)
        if now.health == Health.WORKING:
            self._worked = time.monotonic()
        new = (now.count - before.count) % 256
        answer = now.answer if new else ()
        self._missed += new - bool(answer)
        self._dropped += (now.dropped - before.dropped) % (1 << DROPPED_BITS)
        return self._columns(answer) if answer else None

    def _columns(self, answer: tuple[int, ...]) -> dict[str, list[str]]:
        network, words = self._network, np.array([answer])
        if not self._board.design.decides:
            return network.encoding.columns(network.meaning(words))
        meanings = words[:, 0] if network.encoding.classifies else network.meaning(words[:, :-2])
        known, confidence = np.divmod(words[:, -2], 1 << CONFIDENCE_BITS)
        return scored_columns(network, meanings, confidence, known, words[:, -1])

    @property
    def fault(self) -> str | None:
        """Why there are no answers, once the sensor has had its time to start."""
        sensor = self._board.design.sensor
        if sensor is None or time.monotonic() < self._worked + PATIENCE_SECONDS:
            return None
        state, cause = sensor_fault(sensor, self._report)
        return f"The {state}. {cause}"

    @property
    def health(self) -> str:
        """With what the board and the watch have lost, since the watch began."""
        missed = f" {self._missed:,} answers came too quickly to be shown." * bool(self._missed)
        if not (sensor := self._board.design.sensor):
            return f"The board reads its pins.{missed}"
        state = "does not work" if self.fault else "works"
        return f"The {sensor.name} {state}, and {self._dropped:,} samples were dropped.{missed}"

    def teach(self, number: int) -> bool:
        """Teach the frame or event that was answered last. False if there is none."""
        if self._report.answer:
            self._board.exchange([command(ExtendedOp.TEACH, number)], [0])
        return bool(self._report.answer)
