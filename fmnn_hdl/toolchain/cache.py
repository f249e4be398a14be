"""Runs of the tools, remembered by a hash of all that goes into them."""

import hashlib
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from platformdirs import user_cache_path

from fmnn_hdl.files import write_whole
from fmnn_hdl.toolchain.tools import Run, writable

CACHE_ENTRIES = 600


def remembered(key: object, run: Callable[[], Run]) -> Run:
    """What `run` gives. It is called only if the cache has no whole result for this `key`."""
    entry = results_folder() / f"{hashlib.sha256(msgspec.msgpack.encode(key)).hexdigest()}.result"
    with suppress(OSError, zlib.error, msgspec.DecodeError):
        os.utime(entry)
        return msgspec.msgpack.decode(zlib.decompress(entry.read_bytes()), type=Run)
    write_whole(entry, zlib.compress(msgspec.msgpack.encode(result := run()), 1))
    with suppress(OSError):  # Another build may be pruning too.
        entries = sorted(entry.parent.glob("[!.]*"), key=lambda path: path.stat().st_mtime)
        for oldest in entries[:-CACHE_ENTRIES]:
            oldest.unlink()
    return result


def results_folder() -> Path:
    return writable(user_cache_path("fmnn-hdl", appauthor=False) / "builds")
