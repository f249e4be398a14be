"""Putting a built bitstream on its board."""

import tempfile
from pathlib import Path
from subprocess import CalledProcessError

from amaranth.build.run import LocalBuildProducts

from fmnn_hdl.board.catalog import Board, find_board
from fmnn_hdl.board.manifest import FIRST_STATE, load_manifest
from fmnn_hdl.board.programmers import NOT_STARTED, PROGRAMMERS, diagnosis, flash_bytes, run
from fmnn_hdl.build.saved_state import region_writes
from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware.flash.layout import REGION_BYTES


def flash(
    folder: Path, programmer: str | None = None, *, forget: bool = False, state: Path | None = None
) -> None:
    """Program the board that `folder` was built for; the programmer's progress is shown.

    `programmer` is one of those in the board's record, by default the first. A board with none is
    programmed by its Amaranth platform. The other options are as for `region_writes`.
    """
    manifest = load_manifest(folder)
    board, base = find_board(manifest.board), manifest.flash_base
    bitstream, record, names = folder / manifest.bitstream, board.record, board.record.programmers
    name = next((each for each in names if (programmer or each).lower() == each.lower()), None)
    if programmer and not name:
        raise UserError(
            f"{programmer!r} is not a choice of programmer for {board.name}. "
            + (f"Name {' or '.join(names)}." if names else "Name none, to use its platform's own.")
        )
    if manifest.state_key is None and (forget or state):
        raise UserError(f"The design in {folder} keeps no state, so there is none to replace.")
    if name is None:  # An unknown one may talk to a boot loader, so it gets only the bitstream.
        if forget or state or manifest.first_state:
            raise UserError(
                f"The programmer of {board.name} cannot write a saved state. With the board's own "
                f"tool, load {bitstream.name}, erase {base:#x} to {base + REGION_BYTES:#x}, and "
                f"write the state (by default {FIRST_STATE}, if the build has one) at {base:#x}."
            )
        return _load_by_platform(board, bitstream)

    with tempfile.TemporaryDirectory() as scratch:
        tool, writes, file = PROGRAMMERS[name], {}, Path(scratch, "state.bin")
        if manifest.state_key is not None:
            file.touch()
            size = tool.read and flash_bytes(run(board, name, tool.read, file, base))
            if size and size < base + REGION_BYTES:  # addresses would wrap round
                raise UserError(
                    f"The flash of {board.name} ends at {size:#x}, but the design saves its state "
                    f"from {base:#x} on. Build with another --free-flash or --no-remember."
                )
            writes = region_writes(file.read_bytes(), folder, forget=forget, state=state)
        if writes and not tool.write:  # it writes from address 0 alone
            if base > (board.flash_base or 0):
                raise UserError(
                    f"{name} can only write from the start of the flash, so it would erase all "
                    f"up to {base:#x}. Build without --free-flash."
                )
            image = bitstream.read_bytes()
            for offset in sorted(writes):
                image = image.ljust(base + offset, b"\xff") + writes.pop(offset)
            (bitstream := file).write_bytes(image)
        # The bitstream goes first: each later step restarts the FPGA, and waits until it runs.
        action = tool.load_directly if record.loads_directly else tool.load
        if NOT_STARTED.search(run(board, name, action, bitstream)) and record.reports_done:
            raise UserError(
                f"The FPGA on {board.name} did not start: its CDONE pin stayed low. Check that "
                "this is the board that is plugged in, and its programming jumpers. "
                f"{record.setup}".strip()
            )
        for offset, image in writes.items():
            file.write_bytes(image)
            run(board, name, tool.write, file, base + offset)


def _load_by_platform(board: Board, bitstream: Path) -> None:
    try:
        board.platform.toolchain_program(LocalBuildProducts(str(bitstream.parent)), bitstream.stem)
    except NotImplementedError:
        raise UserError(
            f"{board.name} names no programmer. Load {bitstream} with the board's own tool."
        ) from None
    except FileNotFoundError as error:
        raise UserError(
            f"The programmer {error.filename or 'for this board'} is not installed, or not on PATH."
        ) from None
    except CalledProcessError as error:
        raise UserError(diagnosis(Path(error.cmd[0]).stem, board)) from None
