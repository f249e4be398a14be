"""A board, and the design that it reports."""

import time
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any

import numpy as np

from fmnn_hdl.board.columns import columns_digest
from fmnn_hdl.board.link.connection import Connection
from fmnn_hdl.data.encoding import Encoding
from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware.commands import Op, command
from fmnn_hdl.gateware.flash.core import FAILED, FLASH_STATUS, SAVE
from fmnn_hdl.gateware.interface.arbiter import RELEASE
from fmnn_hdl.gateware.interface.state import Region
from fmnn_hdl.gateware.link.identity import Identity
from fmnn_hdl.spec import NetworkSpec


class BoardChannel(Connection):
    """A connection to a board, which stops its own work from the first command until `close`."""

    def __init__(self, port: str, **options: Any) -> None:
        super().__init__(port, **options)
        try:
            self.design = design = Identity.from_words(self.identity)
        except UserError:
            super().close()
            raise
        self.most_answers, self.gap = design.most_answers, design.gap
        self.unpacks, self._hellos = "unpacker" in design.stages, self.sendings

    def pause(self) -> None:
        time.sleep(0.002)

    def close(self) -> None:
        # A board that hears nothing lets go by itself.
        with closing(self._device), suppress(UserError):
            if self.design.runs_alone and self.sendings > self._hellos:
                self.exchange([RELEASE], [0])
        self._hellos = self.sendings

    def read(self, region: Region) -> np.ndarray:
        """The words of one part of its state."""
        size = self.design.regions[region]
        commands = [region.select, *[Op.READ.word] * size, Op.REWIND.word]
        return self.exchange(commands, [0, *[1] * size, 0])

    def write(self, region: Region, words: Sequence[int]) -> None:
        commands = [region.select, *(command(Op.WRITE, int(x)) for x in words), Op.REWIND.word]
        self.exchange(commands, [0] * len(commands))

    def require(self, wanted: Identity) -> None:
        """Refuse any other design."""
        if self.design.fingerprint != wanted.fingerprint:
            found = str(self.design)
            other = f"you gave {wanted}" if found != str(wanted) else "its other settings differ"
            raise UserError(
                f"The board on {self.port} holds {found}, but {other}. "
                "Build and flash this network first, or use the one that the board was built from."
            )

    def save(self) -> None:
        """Have the board save what it has learned to its flash."""
        if not self.design.remembers:
            raise UserError(
                f"The design on {self.port} cannot save to flash. Keep its weights with "
                "`fmnn pull`, or build it with --remember."
            )
        if self.exchange([SAVE, FLASH_STATUS], [0, 1])[0] & FAILED:
            raise UserError(
                f"The flash of the board on {self.port} did not keep the state: it is "
                "write-protected, worn out or not connected. Keep the weights with `fmnn pull`."
            )

    def may_have_columns(self, encoding: Encoding) -> bool:
        """False if the board was built for other columns."""
        return self.design.columns in (None, columns_digest(encoding))

    def require_columns(self, encoding: Encoding) -> None:
        if not self.may_have_columns(encoding):
            raise UserError(
                f"The board on {self.port} was built with other columns or labels than this "
                "network's, or with them in another order. Name the network that it was built from."
            )

    def capacity(self, spec: NetworkSpec) -> int:
        """The rows that the board can hold, if it has this spec."""
        self.require(Identity.learning(spec))
        return self.design.capacity * self.design.has_trainer
