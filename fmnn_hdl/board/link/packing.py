"""The host's side of an `Unpacker`."""

import numpy as np

from fmnn_hdl.gateware.commands import Op
from fmnn_hdl.gateware.link.unpacker import PAIR, SMALL_BITS

_RUN, _SECOND, _PACKED = (PAIR[name].offset for name in ("run", "second", "packed"))
_LONGEST_RUN = 1 << SMALL_BITS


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
