"""A design's state, as regions that REWIND selects and READ and WRITE go through."""

import enum

from amaranth.hdl import Module, Mux, Signal, Value
from amaranth.lib import stream

from fmnn_hdl.gateware.commands import ExtendedOp, Op, command, is_command
from fmnn_hdl.gateware.interface.forwarder import Forwarder

REGION_BITS = 4


class Region(enum.IntEnum):
    """A run of words that one stage keeps. Flash holds a design's regions in this order."""

    WEIGHTS = 0
    MODES = 1
    EXAMPLES = 2

    @property
    def select(self) -> int:
        """The command word that chooses it, and goes back to its start."""
        return command(Op.REWIND, self)


# These read and write one region, whichever is selected.
SHORTCUTS = {
    Region.MODES: (ExtendedOp.READ_BOXES, ExtendedOp.WRITE_BOXES),
    Region.EXAMPLES: (ExtendedOp.READ_EXAMPLES, ExtendedOp.WRITE_EXAMPLES),
}


def selected(m: Module, commands: stream.Interface, region: Region) -> Value:
    """Whether READ and WRITE reach `region`.

    Any other command selects the weights again. So the stages agree on the selection, even though
    those further in also get the commands that the outer ones make.
    """
    given, by_default = commands.payload, region is Region.WEIGHTS
    chosen = Signal(init=by_default, name=f"{region.name.lower()}_selected")
    stays = Mux(is_command(given, Op.READ, Op.WRITE), chosen, by_default)
    with m.If(commands.valid & commands.ready):
        m.d.sync += chosen.eq(Mux(given.op == Op.REWIND, given.data[:REGION_BITS] == region, stays))
    return chosen


class StatePort:
    """The strobes with which a stage serves its region. REWIND goes back to its first word.

    `read` starts a hold: `reply` with the next word, and `release`. On `write`, the next word is
    `forwarder.word.data`.
    """

    def __init__(self, m: Module, forwarder: Forwarder, region: Region) -> None:
        own, given = selected(m, forwarder.given, region), forwarder.given.payload
        reads, writes = (
            own & (given.op == op) | is_command(given, shortcut)
            for op, shortcut in zip((Op.READ, Op.WRITE), SHORTCUTS[region], strict=True)
        )
        self.read = forwarder.taken_if(reads, "read", hold=True)
        self.write = forwarder.taken_if(writes, "write")
