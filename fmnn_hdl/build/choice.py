"""Which arrangements may fit a board, fastest first. The tools have the last word."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, product
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import astuple

from fmnn_hdl.board.catalog import Board, find_board
from fmnn_hdl.data.encoding import Encoding, StreamEncoding
from fmnn_hdl.design import Plan, SensorOptions, SensorStage, Target, assemble
from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware.flash.layout import MOST_WORDS
from fmnn_hdl.gateware.folded import clocks_per_tick
from fmnn_hdl.gateware.folded.synapse_memory import spram_lanes
from fmnn_hdl.networks.network import SavedNetwork
from fmnn_hdl.networks.pulse import PulseNetwork
from fmnn_hdl.spec import NetworkSpec, shape_text
from fmnn_hdl.targets.chip import Usage, shortages
from fmnn_hdl.targets.clock import nearest_rate, slowest_clock
from fmnn_hdl.targets.record import ANY_FLASH

MOST_LANES, CELLS_A_LANE = 64, 150  # no more lanes are tried than a chip could hold
MOST_CELLS = 32_000  # a larger design takes so long to route that only --lanes asks for it
LARGER_BOARDS = ("icebreaker", "ice40_hx8k_b_evn", "ulx3s_25f", "ulx3s_85f")
MOST_STORE_BRAMS = 8
SURE_FILL = 0.9  # of the logic cells: up to here the estimate's error does not matter
WORTHWHILE = 0.93  # more lanes must bring a tick down to this share of its clocks
MOST_GROWTH = 1.15  # in a sensor design's cells, for the sake of a slower clock
_CHANGES: dict[str, dict[str, Any]] = {
    "fewer rows in --data, or none (`fmnn train --on PORT` takes any number)": {
        "boot_training": None
    },
    "leaving out --remember and --no-remember": {"remembers": None},
    "leaving out --inference-only, so that it can use SPRAM": {"learns": True},
}


def estimate(plan: Plan, board: Board) -> Usage:
    return assemble(plan, Target.of(board)).usage


def fits(spec: NetworkSpec, board: Board, encoding: Encoding | None = None) -> bool:
    """Whether `build` can put this network on the board, with its learning and the serial link.

    It goes by an estimate, and leaves a margin. A network for a sensor must fit with that too.
    """
    return network_fits(blank_network(spec, encoding), board)


def network_fits(network: SavedNetwork, board: Board) -> bool:
    """As `fits`, for a pulse or a frozen network."""
    return _surely_fits(usual_plan(network), board)


def blank_network(spec: NetworkSpec, encoding: Encoding | None) -> PulseNetwork:
    return PulseNetwork.of(spec, np.zeros(spec.synapses, np.int16), encoding)


def usual_plan(network: SavedNetwork) -> Plan:
    """With the sensor that the network was trained for, if any."""
    encoding = network.encoding
    sensor = encoding.sensor if isinstance(encoding, StreamEncoding) else None
    return Plan(network=network, sensor=SensorOptions(sensor) if sensor else None)


def candidates(plan: Plan, board: Board, lanes: int | None = None) -> list[Plan]:
    """The plans to try in turn. `lanes` fixes the arrangement; 0 is parallel."""
    if plan.remembers and not (plan.learner and board.flash_pins):
        raise UserError(
            "--remember is for a network that learns, on a board whose flash is known to be free. "
            "Where it may hold a boot loader, name a free part with --free-flash."
        )
    if not (plan.network and plan.network.learner):
        return [replace(plan, lanes=lanes or None)]
    if found := fitting(plan, board, lanes):
        return found
    spec, capacity = plan.network.learner.spec, board.chip.capacity

    def overflow(plan: Plan) -> float:
        parts = zip(astuple(estimate(plan, board)), astuple(capacity), strict=True)
        return max(needed / max(available, 1) for needed, available in parts)

    every = chain.from_iterable(_arrangements(spec, plan, board, lanes))
    closest = min((_with_store(spec, each, board) for each in every), key=overflow)
    if lanes is not None and overflow(closest) < 1.5:
        return [closest]
    reason = f"by estimate, {' and '.join(shortages(estimate(closest, board), capacity))}"
    raise too_large(plan, closest, board, reason, forced=lanes is not None)


def fitting(plan: Plan, board: Board, lanes: int | None = None) -> list[Plan]:
    """The `candidates` that fit by estimate. If there are none, it spends no time on advice."""
    if not (plan.network and plan.network.learner):
        return [] if shortages(estimate(plan, board), board.chip.capacity) else [plan]
    spec, room = (
        plan.network.learner.spec,
        _room(board, 1) if lanes is None else board.chip.capacity,
    )
    groups = _arrangements(spec, plan, board, lanes)
    found = [each for group in groups for each in _worthwhile(spec, group, board, room)]
    best = next((each for each in found if not each.remembers), None)
    if best and plan.remembers is None and Target.of(board).is_small:
        # A small chip saves to flash only where that costs no lane and no trainer.
        free = best.lanes, best.has_trainer
        return [x for x in found if not x.remembers or (x.lanes, x.has_trainer) == free]
    return found


def _arrangements(
    spec: NetworkSpec, plan: Plan, board: Board, lanes: int | None = None
) -> Iterator[list[Plan]]:
    """Every arrangement, in groups that differ only in their lanes. The best group comes first.

    A design that is short of room gives up saving to flash, then its trainer, and then block RAM.
    """
    capacity = board.chip.capacity
    most = min(max(spec.shape[1:]), MOST_LANES, capacity.logic_cells // CELLS_A_LANE)
    counts = [*range(1, most + 1), None] if lanes is None else [lanes or None]
    may_remember = bool(plan.learner and board.flash_pins) and plan.remembers is not False
    if may_remember and not plan.remembers:
        may_remember = sum(assemble(plan, Target.of(board)).regions.values()) <= MOST_WORDS
    stores = [plan.store_bytes]
    small = Target.of(board).is_small  # it holds pins or a trainer, but not both
    if plan.sensor or ((plan.pins or plan.spi) and not plan.boot_training and small):
        stores = [0]
    elif plan.has_trainer and not plan.boot_training and not capacity.sprams:
        stores.append(0)
    for store, remembers in product(stores, [True] * may_remember + [False] * (not plan.remembers)):
        yield [replace(plan, store_bytes=store, remembers=remembers, lanes=n) for n in counts]
    if capacity.sprams and may_remember and not plan.boot_training:
        widest = spram_lanes(spec)
        widths = range(1, widest + 1) if plan.sensor else [widest]  # a sensor needs some blocks
        kind = replace(plan, in_spram=True, store_bytes=0, remembers=True)
        wanted = widths if lanes is None else [lanes]
        yield [replace(kind, lanes=count) for count in wanted if 0 < count <= widest]


def _with_store(spec: NetworkSpec, plan: Plan, board: Board) -> Plan:
    """With no SPRAM, the trainer gets the block RAMs that are to spare."""
    if not plan.has_trainer or board.chip.capacity.sprams or plan.boot_training:
        return plan
    others, block = estimate(replace(plan, store_bytes=0), board).brams, board.chip.bram_bytes
    spare = min(board.brams - others - 2, MOST_STORE_BRAMS)
    return replace(plan, store_bytes=max(spare, -(-spec.columns // block)) * block)


def _worthwhile(spec: NetworkSpec, plans: list[Plan], board: Board, room: Usage) -> list[Plan]:
    """Those that fit, from the fastest down, without any that fewer lanes are nearly as fast as."""
    kept, slowest = [], math.inf
    for plan in plans:
        clocks = clocks_per_tick(spec, plan.lanes) if plan.lanes else 1
        if clocks < WORTHWHILE * slowest:
            whole = _with_store(spec, plan, board)
            if not shortages(estimate(whole, board), room):
                kept.append(whole)
                slowest = clocks
    return kept[::-1]


def _room(board: Board, share: float) -> Usage:
    cells = int(share * min(board.logic_cells, MOST_CELLS))
    return msgspec.structs.replace(board.chip.capacity, logic_cells=cells)


def _surely_fits(plan: Plan, board: Board) -> bool:
    room = _room(board, SURE_FILL)
    if not (plan.network and (learner := plan.network.learner)):
        return not shortages(estimate(plan, board), room)
    every = chain.from_iterable(_arrangements(learner.spec, plan, board))
    folded = (_with_store(learner.spec, each, board) for each in every if each.lanes)
    small = (each for each in folded if not shortages(estimate(each, board), room))
    return any(not plan.sensor or _sensor_clock(each, board, None) for each in small)


def _sensor(plan: Plan, board: Board) -> SensorStage:
    stage = assemble(plan, Target.of(board)).find(SensorStage)
    assert stage
    return stage


def _sensor_clock(plan: Plan, board: Board, clock_mhz: float | None) -> int | None:
    """The chosen clock or else the slowest, if the plan then keeps up with its sensor."""
    keeps_up = _sensor(plan, board).keeps_up
    if clock_mhz is None:
        return slowest_clock(board, keeps_up)
    return hertz if keeps_up(hertz := nearest_rate(clock_mhz, board)) else None


def keeping_up(
    plans: list[Plan], board: Board, clock_mhz: float | None
) -> list[tuple[Plan, float | None]]:
    """Those that keep up with their sensor, with their clocks: the slowest and smallest first.

    Those that buy their slow clock with many more cells go behind the others.
    """
    found = [(x, hertz / 1e6) for x in plans if (hertz := _sensor_clock(x, board, clock_mhz))]
    if not found:
        at = f"at {clock_mhz:g} MHz" if clock_mhz else "at any usual clock"
        raise UserError(
            f"On {board.name} {at}, the design cannot keep up with "
            f"{_sensor(plans[0], board).layout.rate_hz:,} samples a second. Use a lower sample "
            "rate, a longer --hop, fewer --hidden neurons or another --clock."
        )
    sized = [(estimate(plan, board).logic_cells, plan, mhz) for plan, mhz in found]

    def rank(each: tuple[int, Plan, float]) -> tuple[float, ...]:
        cells, plan, mhz = each
        fewest = min(size for size, other, _ in sized if other.remembers == plan.remembers)
        return not plan.remembers, cells > MOST_GROWTH * fewest, mhz, plan.lanes or math.inf

    return [(plan, mhz) for _, plan, mhz in sorted(sized, key=rank)]


def too_large(plan: Plan, tried: Plan, board: Board, reason: str, *, forced: bool) -> UserError:
    """Why `tried` failed, and the changes that would make `plan` fit. A user may force lanes."""
    assert plan.network and plan.network.learner
    spec, cures = plan.network.learner.spec, []
    if forced and _surely_fits(plan, board):
        cures.append("leaving out --lanes")
    else:
        for cure, changes in _CHANGES.items():
            chosen = any(getattr(plan, name) is not value for name, value in changes.items())
            if chosen and _surely_fits(replace(plan, **changes), board):
                cures.append(cure)
        all_free = replace(board, record=replace(board.record, free_flash=ANY_FLASH))
        if board.has_flash and not board.flash_base and _surely_fits(plan, all_free):
            cures.append("--free-flash, so that it can use SPRAM")
        if hidden := _most_hidden(plan.network.learner, plan, board):
            cures.append(f"--hidden {','.join(map(str, hidden))}")
    others = (each for each in map(find_board, LARGER_BOARDS) if each.chip != board.chip)
    if other := next((each for each in others if _surely_fits(plan, each)), None):
        cures.append(f"--board {other.name}")
    return UserError(
        f"The {shape_text(spec.shape)} network does not fit {board.name}, {tried.arrangement}: "
        f"{reason}. What should fit: {'; or '.join(cures or ['a network with fewer inputs'])}."
    )


def _most_hidden(network: PulseNetwork, plan: Plan, board: Board) -> tuple[int, ...]:
    """The hidden layers, narrowed in proportion as little as will fit; none if nothing does."""
    spec, encoding = network.spec, network.encoding
    hidden = spec.shape[1:-1]
    for widest in range(max(hidden, default=0) - 1, 0, -1):
        narrower = tuple(-(-size * widest // max(hidden)) for size in hidden)
        smaller = msgspec.structs.replace(spec, shape=(spec.inputs, *narrower, spec.outputs))
        if _surely_fits(replace(plan, network=blank_network(smaller, encoding)), board):
            return narrower
    return ()
