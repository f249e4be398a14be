"""Building a plan."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fmnn_hdl.board.bitstream import BuildReport, build_bitstream
from fmnn_hdl.board.catalog import Board
from fmnn_hdl.board.manifest import load_manifest
from fmnn_hdl.board.pins import Wiring
from fmnn_hdl.build.choice import blank_network, candidates, fits, keeping_up, too_large, usual_plan
from fmnn_hdl.build.virtual import save_virtual
from fmnn_hdl.data.encoding import Encoding
from fmnn_hdl.design import FlashStage, Plan, Target, assemble
from fmnn_hdl.design.bus import HEADER
from fmnn_hdl.engines.serial import remember_columns
from fmnn_hdl.errors import UserError
from fmnn_hdl.export.c_header import design_header
from fmnn_hdl.files import write_whole
from fmnn_hdl.networks.pulse import PulseNetwork
from fmnn_hdl.spec import NetworkSpec
from fmnn_hdl.targets.chip import DoesNotFit
from fmnn_hdl.toolchain.tools import MissingTool
from fmnn_hdl.training.sizing import Room

logger = logging.getLogger(__name__)


class Built(NamedTuple):
    plan: Plan
    report: BuildReport


def build(
    plan: Plan,
    board: Board,
    folder: Path,
    *,
    lanes: int | None = None,
    wiring: Wiring = Wiring(),  # noqa: B008 (it is frozen)
    clock_mhz: float | None = None,
) -> Built:
    """Build the fastest arrangement of `plan` that fits, or the one that `lanes` names.

    With a sensor it is the smallest that keeps up at the slowest clock, to save power.
    `lanes=0` is parallel. `folder` gets the bitstream, and what `flash` and `emulate` need.
    """
    board = board.beside(wiring.names)

    def attempt(plan: Plan, clock_mhz: float | None) -> Built:
        logger.info("Building the design: %s.", plan.arrangement)
        design = assemble(plan, Target.of(board))
        flash = design.find(FlashStage)
        header = plan.spi and design_header(design)  # a refusal must leave the folder alone
        report = build_bitstream(
            lambda clock_hz: assemble(plan, Target.of(board, clock_hz)).component(),
            board,
            folder,
            wiring=wiring,
            clock_mhz=clock_mhz,
            state=flash.state if flash else None,
            spills=bool(plan.sensor),
        )
        save_virtual(folder, design)
        if header:
            write_whole(folder / HEADER, header)
        if learner := plan.learner:  # so that `pull` can tell these from weights of another scaling
            weights = plan.boot_training.last_weights if plan.boot_training else learner.weights
            with suppress(OSError):  # the board itself still reports its columns
                remember_columns(PulseNetwork.of(learner.spec, weights, learner.encoding))
        return Built(plan, report)

    plans = candidates(plan, board, lanes)
    paced = keeping_up(plans, board, clock_mhz) if plan.sensor else [(p, clock_mhz) for p in plans]
    for choice, mhz in paced:
        try:
            return attempt(choice, mhz)
        except DoesNotFit as error:
            logger.info("That does not fit.")
            refusal = error
    if not (plan.network and plan.network.learner):
        raise refusal
    raise too_large(plan, choice, board, refusal.reason, forced=lanes is not None)


def room_on(board: Board) -> Room:
    """For `train --board`. Where the estimate is too close to call, it tries a build."""

    def builds(spec: NetworkSpec, encoding: Encoding) -> bool:
        if fits(spec, board, encoding):
            return True
        rx, tx, *_ = [*([] if board.uart else board.free_pins), None, None]
        wiring = Wiring(rx=rx, tx=tx)
        try:
            with tempfile.TemporaryDirectory() as folder:
                build(usual_plan(blank_network(spec, encoding)), board, Path(folder), wiring=wiring)
        except MissingTool:
            raise
        except UserError:
            return False
        return True

    return Room(board.name, lambda spec, encoding: fits(spec, board, encoding), builds)


def build_notes(built: Built, board: Board, folder: Path) -> Iterator[str]:
    """Its size and speed, a line for each pin that is to be wired, and each stage's notes."""
    (plan, report), manifest = built, load_manifest(folder)
    yield (
        f"Wrote {report.bitstream}: {plan.arrangement}, "
        f"{report.logic_cells:,} of {board.logic_cells:,} logic cells, "
        f"{report.brams} of {board.brams} block RAMs, {report.dsps} DSP blocks."
    )
    yield f"It runs at {report.clock_mhz:g} MHz, and meets timing up to {report.fmax_mhz:.1f} MHz."
    design = assemble(plan, Target.of(board, manifest.clock_hz))
    connector = {board.package_pin(name): name for name in board.connector_pins}
    on_the_board = {"leds", *board.flash_pins, *(("rx", "tx") if board.uart else ())}
    for port, uses in design.pin_uses.items():
        if port not in on_the_board:
            for pin, use in zip(manifest.ports.get(port, ()), uses, strict=False):
                yield f"  {connector.get(pin.name, ''):10} pin {pin.name:4} {use}"
    yield from design.notes
    if board.record.setup:
        yield board.record.setup
