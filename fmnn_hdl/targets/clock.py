"""A board's clock: the rates that it can run at, and the circuit that makes one."""

from collections.abc import Callable
from dataclasses import replace

from amaranth.hdl import ClockDomain, ClockSignal, Module, ResetSignal, Signal
from amaranth.lib import wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In
from amaranth.utils import ceil_log2

from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware.link.framing import BAUD_RATES, MIN_DIVISOR
from fmnn_hdl.targets.board import Board

BAUD_TOLERANCE, RATE_TOLERANCE = 0.015, 0.005
LEAST_USUAL_HZ = 12_000_000  # the slowest that suits every baud rate
MOST_HALVINGS = 3
# An iCE40's block RAM reads as zero for about 3 µs after configuration, and its own oscillator
# takes 100 µs to settle.
RAM_WAKE_SECONDS = 15e-6
OSCILLATOR_WAKE_SECONDS = 100e-6


def halved_rates(board: Board) -> list[int]:
    """The board's own rate, and those that a counter makes of it."""
    return [board.clock_hz >> halvings for halvings in range(MOST_HALVINGS + 1)]


def clock_rates(board: Board) -> list[int]:
    """Every rate that the board can run at, in hertz, lowest first."""
    multiplied = board.chip.pll_settings(board.clock_hz) if board.has_pll else ()
    rates = {*halved_rates(board), *multiplied}
    return sorted(hz for hz in rates if hz <= board.chip.max_mhz * 1e6)


def nearest_rate(clock_mhz: float, board: Board) -> int:
    nearest = min(clock_rates(board), key=lambda hz: abs(hz - clock_mhz * 1e6))
    if not abs(nearest - clock_mhz * 1e6) <= RATE_TOLERANCE * nearest:
        raise UserError(
            f"{board.name} cannot make a clock of {clock_mhz:g} MHz. "
            f"The nearest is {nearest / 1e6:g} MHz."
        )
    return nearest


def suits_baud(clock_hz: int, baud: int) -> bool:
    """Whether a whole number of clocks makes a bit time that a serial bridge accepts."""
    clocks = round(clock_hz / baud)
    return clocks >= MIN_DIVISOR and abs(clock_hz / clocks / baud - 1) <= BAUD_TOLERANCE


def serial_rates(board: Board) -> list[int]:
    """The `clock_rates` that suit the board's baud rate."""
    return [hz for hz in clock_rates(board) if suits_baud(hz, board.baud)]


def slowest_clock(board: Board, enough: Callable[[int], bool] = lambda hz: True) -> int | None:
    """The slowest rate that is `enough`, up to what a design with a front end can reach."""
    least, most = min(board.clock_hz, LEAST_USUAL_HZ), board.chip.usual_mhz * 1e6 / 2
    return next((hz for hz in serial_rates(board) if least <= hz <= most and enough(hz)), None)


def usual_baud(board: Board) -> int:
    """The fastest baud rate that the board's bridge can keep, and that a modest clock suits."""
    bauds = (baud for baud in BAUD_RATES if baud <= board.record.baud)
    return next((x for x in bauds if slowest_clock(replace(board, baud=x))), min(BAUD_RATES))


def fastest_baud(board: Board, clock_hz: int) -> int:
    """The board's own baud rate, or the fastest that suits a clock which that one does not."""
    return next((x for x in BAUD_RATES if x <= board.baud and suits_baud(clock_hz, x)), board.baud)


class ClockSource(wiring.Component):
    """Drives `sync`, holding it in reset until the PLL has locked and block RAM is readable.

    `clock_hz` is one of `clock_rates(board)`. The member `pin` is the board's clock pin,
    unbuffered; a board with none uses the chip's own oscillator.
    """

    pin: In(1)  # type: ignore[valid-type]

    def __init__(self, board: Board, clock_hz: int) -> None:
        self._board, self._clock_hz = board, clock_hz
        super().__init__()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        board, clock_hz, clock = self._board, self._clock_hz, self.pin
        m.domains.wake = ClockDomain(local=True)
        m.domains.free = ClockDomain(local=True, reset_less=True)
        if not board.clock_pin:
            clock = Signal()
            m.submodules.oscillator = board.chip.oscillator(board.clock_hz, clock)
        if clock_hz not in halved_rates(board):
            source, clock, lock, locked = clock, Signal(name="clock"), Signal(), Signal()
            setting = board.chip.pll_settings(board.clock_hz)[clock_hz]
            pin = board.clock_pin.name if board.clock_pin else ""
            m.submodules.pll = board.chip.pll(setting, pin, source, clock, lock)
            m.submodules.lock = FFSynchronizer(lock, locked, o_domain="free")
            m.d.comb += ResetSignal("wake").eq(~locked)
        elif halvings := halved_rates(board).index(clock_hz):
            m.domains.undivided = ClockDomain(local=True, reset_less=True)
            divider = Signal(halvings)
            m.d.comb += ClockSignal("undivided").eq(clock)
            m.d.undivided += divider.eq(divider + 1)
            clock = divider[-1]
        m.d.comb += [ClockSignal(domain).eq(clock) for domain in ("free", "wake", "sync")]

        seconds = RAM_WAKE_SECONDS if board.clock_pin else OSCILLATOR_WAKE_SECONDS
        timer = Signal(ceil_log2(int(seconds * clock_hz) + 1) + 1)
        awake = Signal()
        m.d.wake += [timer.eq(timer + 1), awake.eq(awake | timer[-1])]
        m.d.comb += ResetSignal("sync").eq(~awake)
        return m
