"""Block RAMs."""

from collections.abc import Iterable
from typing import Any

from amaranth.hdl import Module, ShapeLike, ValueLike
from amaranth.lib.memory import Memory

BLOCK_ROWS = 256
_BLOCK_RAM = {"ram_style": "block", "no_rw_check": 1}


def scratch_memory(shape: ShapeLike, depth: int) -> Memory:
    """A block RAM of zeros. The design must ignore a word read on the clock that writes it."""
    return Memory(shape=shape, depth=max(depth, 2), init=[], attrs=_BLOCK_RAM)


def loadable_memory(shape: ShapeLike, depth: int, init: Iterable[Any] = ()) -> Memory:
    """A block RAM that a build fills after place and route, so new contents need no new build.

    Read ports must be synchronous. On the chip, reading an address in the clock that writes it
    gives an undefined word: no logic is spent on that case, so the design must ignore that word.
    The depth is rounded up to whole block RAMs, and the words after `init` are zero.
    """
    return Memory(
        shape=shape,
        depth=max(1, -(-depth // BLOCK_ROWS)) * BLOCK_ROWS,
        init=init,
        attrs=_BLOCK_RAM | {"fmnn_patch": 1},
    )


def read(m: Module, memory: Memory, address: ValueLike, enable: ValueLike = 1) -> Any:
    """The word at `address`, a clock later. Call this and `write` outside any `m.If`."""
    port = memory.read_port()
    m.d.comb += [port.addr.eq(address), port.en.eq(enable)]
    return port.data


def write(
    m: Module, memory: Memory, address: ValueLike, word: ValueLike, enable: ValueLike
) -> None:
    port = memory.write_port()
    m.d.comb += [port.addr.eq(address), port.data.eq(word), port.en.eq(enable)]
