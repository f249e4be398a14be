"""What becomes of the states in a board's flash when the board gets a bitstream."""

import hashlib
import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import BinaryIO

from fmnn_hdl.board.manifest import FIRST_STATE, load_manifest
from fmnn_hdl.build.carry_over import carried_over
from fmnn_hdl.errors import UserError
from fmnn_hdl.files import backup_folder, write_whole
from fmnn_hdl.gateware.flash import layout
from fmnn_hdl.gateware.flash.layout import REGION_BYTES, SLOT_BYTES, SLOT_STARTS, VERSION, State

logger = logging.getLogger(__name__)

VIRTUAL_FLASH = "virtual-flash.bin"
# A save erases only the blocks that it fills, and few states reach the upper half of a slot. So
# those halves can keep the states of the designs that the board had before.
SHELF_BYTES = SLOT_BYTES // 2
SHELF_STARTS = [start + SHELF_BYTES for start in SLOT_STARTS]
_ERASED = b"\xff" * 256  # writing it erases the sector that it starts


def region_writes(
    region: bytes, folder: Path, *, forget: bool = False, state: Path | None = None
) -> dict[int, bytes]:
    """What to write at which offsets of a flash's `region`, in order, for the design in `folder`.

    The design's newest state is kept, unless it is to `forget` it or to start from the file
    `state`. Other networks' states move to the shelves. Whatever could be lost is first copied to
    the user's data folder.
    """
    manifest, afresh = load_manifest(folder), bool(forget or state)
    if manifest.state_version != VERSION:
        raise UserError(
            f"{folder} was built by another release. Run `fmnn build` again; "
            "`fmnn flash` then carries the board's saved state over."
        )
    own_name = manifest.state_key, VERSION
    given = state or (folder / FIRST_STATE if manifest.first_state else None)
    first = _read_state(given) if given else None
    first = first and carried_over(folder, first, named=bool(state))
    if given and (first is None or (first.key, first.version) != own_name):
        raise UserError(
            f"{given} is not a saved state of the network that {folder} was built from."
        )
    if len(region) < REGION_BYTES:
        if first and not afresh:
            raise UserError(
                "This design needs its first state in flash, but the programmer cannot read "
                "whether a saved state is there. `--forget` writes over any, with no copy."
            )
        logger.warning("The programmer cannot read the flash, so no saved state was copied.")
        return {SLOT_BYTES: _ERASED, 0: _image(first)} if afresh else {}

    in_slots = layout.saved_states(region)
    shelved = (layout.slot_state(region[at : at + SHELF_BYTES]) for at in SHELF_STARTS)
    newest: dict[tuple[int | None, int], State] = {}
    for each in filter(None, (*in_slots, *shelved)):
        key, _, version = carried_over(folder, each)
        newest.setdefault((key, version), each)
    own = newest.pop(own_name, None)
    if own and own != first and afresh:
        logger.warning("This network's saved state is replaced. A copy is in %s", _copy(own))
    elif own and own.version != VERSION:
        logger.info("The state that an earlier release saved is carried over.")
    elif own and own != first:
        logger.info("The board keeps this network's saved state. `--forget` starts afresh.")
    if not afresh and {(each.key, each.version) for each in in_slots} == {own_name}:
        return {}
    for each in filter(None, (own, *newest.values())):
        path = _copy(each)
        if each is not own and each in in_slots:
            logger.warning(
                "The flash holds another network's saved state. A copy is in %s; "
                "`fmnn flash DIR --state FILE` puts it back.",
                path,
            )
    start = carried_over(folder, own) if own and not afresh else first
    others = [x for x in newest.values() if max(len(_image(x)), len(_image(start))) <= SHELF_BYTES]
    shelves = dict(zip_longest(SHELF_STARTS, others[: len(SHELF_STARTS)]))
    return _changes(region, shelves | {SLOT_BYTES: None, 0: start})


def _changes(region: bytes, wanted: dict[int, State | None]) -> dict[int, bytes]:
    """The writes that leave these states, or none, at these offsets."""
    writes = {at: _image(x) for at, x in wanted.items() if layout.slot_state(region[at:]) != x}
    starts = (region[at : at + len(_ERASED)] for at in (*SLOT_STARTS, *writes))
    if any(start != _ERASED and not layout.begins_a_state(start) for start in starts):
        logger.warning(
            "The flash holds other data where this design saves its state. A copy is in %s",
            _write_backup("data", region),
        )
    return writes


def _image(state: State | None) -> bytes:
    return state.image() if state else _ERASED


def _read_state(path: Path) -> State | None:
    try:
        with path.open("rb") as file:
            return layout.slot_state(file.read(SLOT_BYTES))
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from None


def _copy(state: State) -> Path:
    return _write_backup(f"state-{state.key:08x}", state.image())


def _write_backup(stem: str, image: bytes) -> Path:
    name = f"{stem}-{hashlib.sha256(image).hexdigest()[:8]}.bin"
    write_whole(path := backup_folder() / "from-boards" / name, image)
    return path


@contextmanager
def virtual_flash(folder: Path) -> Iterator[BinaryIO]:
    """The state region of the folder's virtual board, as `flash` would leave it."""
    import fcntl  # absent on Windows

    path = folder / VIRTUAL_FLASH
    with ExitStack() as stack:
        region = path.read_bytes() if path.is_file() else b""
        file: BinaryIO
        try:
            file = stack.enter_context(open(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b"))
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            logger.warning("%s is in use or read-only, so this board's saves will not last.", path)
            file = stack.enter_context(tempfile.TemporaryFile())
        file.write(region := region.ljust(REGION_BYTES, b"\xff"))
        for offset, image in region_writes(region, folder).items():
            file.seek(offset)
            file.write(image + b"\xff" * (-len(image) % layout.BLOCK_BYTES))
        yield file
