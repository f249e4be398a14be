"""From a vendor-neutral design to a bitstream that meets timing."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import msgspec
from amaranth.lib.wiring import Component

from fmnn_hdl.board.manifest import Manifest, save_build
from fmnn_hdl.board.pins import Wiring, bit_name, on_pins
from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware.flash.layout import BASE, State
from fmnn_hdl.targets.board import Board
from fmnn_hdl.targets.chip import DoesNotFit, Pin
from fmnn_hdl.targets.clock import BAUD_TOLERANCE, nearest_rate, serial_rates
from fmnn_hdl.targets.flow import Flow, Layout
from fmnn_hdl.targets.memories import spill
from fmnn_hdl.toolchain.tools import tool_versions

logger = logging.getLogger(__name__)

# Each new placement moves the top rate by a few percent, so each retry backs off further.
RETRY_MARGINS = (1.0, 0.98, 0.94, 0.85, 0.5)
SEEDS, NEAR_MISS = (1, 2), 0.92  # A near miss gets a second placement before the clock drops.
SLOW_TO_ROUTE = 8000  # logic cells: a slightly faster clock is not worth routing these again
OSCILLATOR_MARGIN = 1.1  # The chip's own oscillator may run 10% fast.


class BuildReport(msgspec.Struct, frozen=True, kw_only=True):
    """What a build made.

    `fmax_mhz` is nextpnr's figure less the safety margins. `cached` means that no synthesis and
    no place and route had to run.
    """

    bitstream: str
    logic_cells: int
    brams: int
    sprams: int
    dsps: int
    clock_mhz: float
    fmax_mhz: float
    board: str
    cached: bool


class _Attempt(NamedTuple):
    board: Board
    clock_hz: int
    ports: dict[str, list[Pin]]
    layout: Layout

    @property
    def fmax_hz(self) -> float:
        """The fastest nominal clock that is safe."""
        chip, layout = self.board.chip, self.layout
        mhz = min(layout.fmax_mhz / chip.timing_margin, chip.limit_mhz(layout.usage))
        return mhz * 1e6 / (1 if self.board.clock_pin else OSCILLATOR_MARGIN)

    @property
    def meets_timing(self) -> bool:
        return self.clock_hz <= self.fmax_hz

    @property
    def is_slow(self) -> bool:
        return self.layout.usage.logic_cells > SLOW_TO_ROUTE


def build_bitstream(
    make_design: Callable[[int], Component],
    board: Board,
    folder: Path,
    *,
    wiring: Wiring = Wiring(),  # noqa: B008 (it is frozen)
    clock_mhz: float | None = None,
    state: State | None = None,
    spills: bool = False,
) -> BuildReport:
    """Build `make_design(clock_hz)` for `board`, and leave the bitstream in `folder`.

    The design runs in `sync`, with any of the ports `rx`, `tx`, `leds`, `buttons`, `pins` and
    `outputs`, and those of a `FlashCore` or a sensor's reader. LEDs and buttons are active high,
    and inputs arrive unsynchronized. With no `clock_mhz`, the clock is the fastest found that
    meets timing and suits `board.baud`. `state` is as for `save_build`. A design that `spills`
    has its smallest memories built from logic cells if block RAMs run out.

    Raises `DoesNotFit` or another `UserError`, with `folder` left as it was.
    """
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Name a folder for the build.")
    chip, flow, rates = board.chip, Flow(board.chip), serial_rates(board)
    flow.fast = clock_mhz is None or clock_mhz > chip.usual_mhz / 2
    for tool in chip.tools:
        tool_versions(tool)  # a missing extra is reported before any work

    def attempt(clock_hz: int) -> _Attempt:
        design, ports = on_pins(make_design(clock_hz), board, wiring, clock_hz)
        if {"rx", "tx"} & set(ports) and clock_hz not in rates:
            nearest = min(rates, key=lambda hz: abs(hz - clock_hz), default=None)
            raise UserError(
                f"A clock of {clock_hz / 1e6:g} MHz does not divide into {board.baud:,} baud "
                f"within {BAUD_TOLERANCE:.1%}. "
                + (f"Use {nearest / 1e6:g} MHz." if nearest else "Use a lower baud rate.")
            )
        pins = ((bit_name(port, bit), pin) for port in ports for bit, pin in enumerate(ports[port]))
        flow.constraints = "".join(chip.constraint(*each) for each in pins)
        if spills:
            _, usage = flow.synthesize(design)
            excess, spare = usage.brams - board.brams, board.logic_cells - usage.logic_cells
            design = spill(design, chip, brams=excess, cells=spare)
        for seed in SEEDS:
            layout = flow.route(design, mhz=clock_hz / 1e6, seed=seed)
            tried = _Attempt(board, clock_hz, ports, layout)
            if tried.meets_timing or tried.is_slow or tried.fmax_hz < NEAR_MISS * clock_hz:
                break
        return tried

    if clock_mhz is None:
        best = _fastest(attempt, rates or [board.clock_hz], chip.usual_mhz * 1e6)
    else:
        best = attempt(nearest_rate(clock_mhz, board))
    if not best.meets_timing:
        raise UserError(
            f"On {board.name} the design reaches {best.fmax_hz / 1e6:.1f} MHz, which is less than "
            f"its clock of {best.clock_hz / 1e6:g} MHz. Use a slower clock or a smaller network."
        )
    if board.clock_pin is None and "rx" in best.ports:
        logger.warning(
            "%s runs on the chip's own oscillator, which may be 10%% off: more than a serial link "
            "bears. If the link fails, use a platform whose default_clk is a crystal.",
            board.name,
        )
    manifest = Manifest(
        board=board.name,
        chip=chip.name,
        package=chip.package,
        clock_hz=best.clock_hz,
        baud=board.baud,
        ports=best.ports,
        bitstream=chip.bitstream,
        flash_base=board.flash_base or BASE,
    )
    return BuildReport(
        bitstream=str(save_build(folder, flow.pack(best.layout), manifest, state)),
        **msgspec.structs.asdict(best.layout.usage),
        clock_mhz=best.clock_hz / 1e6,
        fmax_mhz=best.fmax_hz / 1e6,
        board=board.name,
        cached=not flow.ran_tools,
    )


def _fastest(attempt: Callable[[int], _Attempt], rates: list[int], guess_hz: float) -> _Attempt:
    """Measure the design at a guessed rate, then build it at the rate that it showed."""

    def highest_up_to(limit: float) -> int:
        return max((hz for hz in rates if hz <= limit), default=rates[0])

    first = latest = attempt(highest_up_to(guess_hz))
    if first.meets_timing and first.is_slow:
        return first
    for margin in RETRY_MARGINS[2:] if first.is_slow else RETRY_MARGINS:
        # One unlucky placement says less of the design than one that met its clock.
        clock_hz = highest_up_to((first if first.meets_timing else latest).fmax_hz * margin)
        if first.meets_timing and clock_hz <= first.clock_hz:
            break
        if clock_hz == latest.clock_hz:
            continue
        try:
            latest = attempt(clock_hz)
        except DoesNotFit:  # A faster clock needs longer timers, which can be the last straw.
            if not first.meets_timing:
                raise
            break
        if latest.meets_timing:
            return latest
    return first if first.meets_timing else latest
