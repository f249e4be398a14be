"""The tests of `fmnn check`: does a board give the model's bits?"""

import platform
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from fmnn_hdl.board.channel import BoardChannel
from fmnn_hdl.board.doctor import Check, board_checks
from fmnn_hdl.board.sensor_recorder import SensorRecorder
from fmnn_hdl.engines import Engine, open_engine
from fmnn_hdl.engines.adapting import adapt
from fmnn_hdl.engines.commands import row_words, send, words
from fmnn_hdl.engines.serial import BoardEngine, engine_on, require_network
from fmnn_hdl.errors import UserError
from fmnn_hdl.frame_spec import FrameSpec
from fmnn_hdl.gateware.commands import ExtendedOp, Op, answer_counts, command
from fmnn_hdl.gateware.features import sample_commands
from fmnn_hdl.gateware.interface.state import Region
from fmnn_hdl.gateware.link.framing import MAX_COMMANDS
from fmnn_hdl.model.features import feature_values, find_frames, scaled
from fmnn_hdl.networks.network import SavedNetwork
from fmnn_hdl.networks.pulse import PulseNetwork
from fmnn_hdl.spec import NetworkSpec, Schedule

LINK_FRAMES, SAMPLES = 32, 32
MOST_FRAMES, TAUGHT_ROWS = 16, 4
WORK = 20_000  # rows times synapses in one test, so that a virtual board takes only seconds

NOISY_LINK = "Likely a poor cable or hub. Try another, or build with --baud 115200."
STUCK = "A channel that never changes is likely at the end of its range, or damaged."
UNSTEADY = (
    "A second try gave other bits. Likely the clock is too fast for this chip, or its supply is "
    "weak. Try another USB port, or build with a lower --clock."
)
STEADY = (
    "A second try gave the same bits. Likely a fault in fmnn-hdl or its tools, in {}: please "
    "report it, with this text."
)


def check(network: SavedNetwork, port: str) -> Generator[Check, None, None]:
    """Test the board on `port` against `network`. Its state is as before, whatever is found.

    The findings name no file, column or class, so that they can be made public.
    """
    software = f"fmnn-hdl {version('fmnn-hdl')}, Python {platform.python_version()}"
    yield Check("host", f"{software}, {platform.platform(terse=True)}")
    try:
        with BoardChannel(port, first_wait=0.5) as board:
            found = {each.name: each for each in board_checks(board)}
            yield from found.values()
            yield _link(board)
            if board.design.sensor and not found["sensor"].fix:
                yield _samples(SensorRecorder(board))
            try:
                learner = require_network(board, network)
            except UserError as error:
                yield Check("network", "the board holds another", str(error))
                return
            yield from _logic(board, network, learner)
    except UserError as error:
        yield Check("link", "the board cannot be reached", str(error))


def _link(board: BoardChannel) -> Check:
    """Send the longest requests, of random bytes. A damaged request or reply is sent again."""
    random, before = np.random.default_rng(0), board.sendings
    for _ in range(LINK_FRAMES):
        send(board, command(Op.REWIND) | random.integers(256, size=MAX_COMMANDS) << 4)
    lost = board.sendings - before - LINK_FRAMES
    detail = f"{LINK_FRAMES} requests took {lost} further tries, at {board.baud_rate:,} baud"
    return Check("link", detail, NOISY_LINK * bool(lost), required=False)


def _samples(recorder: SensorRecorder) -> Check:
    """A real sensor has noise, even at rest."""
    values = np.hstack([part[:-1] for part in recorder.parts(SAMPLES) if part]).astype(int)
    spans = dict(zip(recorder.layout.channels, np.ptp(values, axis=1), strict=True))
    detail = f"in {SAMPLES} samples, " + ", ".join(f"{name} spans {x}" for name, x in spans.items())
    return Check("samples", detail, STUCK * (not all(spans.values())), required=False)


class _Trial(NamedTuple):
    """What the board's `run` should give. `block` is the logic that it tests."""

    name: str
    what: str
    block: str
    expected: ArrayLike
    run: Callable[[], ArrayLike]

    def finding(self) -> Check:
        name, what, block, expected, run = self
        wanted, found = np.ravel(expected), np.ravel(run())
        if not len(wrong := np.flatnonzero(wanted != found)):
            return Check(name, f"{what}: all {len(wanted):,} words are the model's")
        first, bits = wrong[0], int(np.bitwise_or.reduce(wanted ^ found)) & 0xFFFF
        detail = (
            f"{what}: {len(wrong):,} of {len(wanted):,} words differ, in bits {bits:#06x}; "
            f"word {first} is {found[first]}, not {wanted[first]}"
        )
        cause = STEADY.format(block) if np.array_equal(np.ravel(run()), found) else UNSTEADY
        return Check(name, detail, cause)


def _logic(
    board: BoardChannel, network: SavedNetwork, learner: PulseNetwork | None
) -> Iterator[Check]:
    # The model goes first: while it compiles, a board may stop waiting and go back to its work.
    trials = list(_Trials(board, network))
    if learner:
        with suppress(UserError):  # a faulty board may give words that no file can hold
            BoardEngine(board, learner.spec, learner, restore=False)  # which saves unknown weights
    before = _state(board)
    try:
        for trial in trials:
            yield (finding := trial.finding())
            if finding.fix:  # each relies on those before it, so further faults would mislead
                break
    finally:
        _load(board, before)
    if before:
        kept = _state(board) == before
        fix = "" if kept else "Switch the board off and on: it starts from its saved state."
        yield Check("state", f"what it had learned is {'not ' * (not kept)}back", fix)


def _state(board: BoardChannel) -> dict[Region, list[int]]:
    return {x: board.read(x).tolist() for x in map(Region, board.design.regions)}


def _load(board: BoardChannel, state: dict[Region, list[int]]) -> None:
    for region, own in state.items():
        board.write(region, own)


class _Trials:
    """The same made-up rows and modes, on the board and on the model."""

    def __init__(self, board: BoardChannel, network: SavedNetwork) -> None:
        self._board, self._random = board, np.random.default_rng(0)
        count, inputs = np.clip(WORK // network.synapses, 8, 256), network.shape[0]
        # Rows near the middle saturate few neurons, and so show small faults.
        rows = self._random.integers(network.encoding.lowest, 128, (count, inputs))
        self._rows = (rows >> np.arange(count)[:, None] % 3).astype(np.int8)
        self._classes = self._random.integers(len(network.encoding.labels) or 1, size=count)

        # All these rows would be equally far from a real network's modes.
        modes = network.class_modes.of_kind(scaled=not board.design.old_modes)
        edges = self._random.integers(8, 48, (len(modes.boxes), 2, inputs)) * [[-1], [1]]
        boxes = (replace(x, limit=64).around(*e) for x, e in zip(modes.boxes, edges, strict=True))
        self._network = replace(network, modes=replace(modes, boxes=tuple(boxes)))

    def __iter__(self) -> Iterator[_Trial]:
        design, network = self._board.design, self._network
        rows, learner = self._rows, network.learner if design.spec else None
        what = f"{len(rows)} rows"
        if learner:
            yield self._memory(learner)
        run = partial(self._run, row_words(rows, command(Op.PREDICT)))
        yield _Trial("predictions", what, "the network", network.answers(rows), run)
        if design.decides:
            run = partial(self._run, row_words(rows, command(ExtendedOp.DECIDE, 1)))
            expected = network.decisions(rows, distance=True)
            yield _Trial("decisions", what, "the confidence or the modes", expected, run)
        if frames := network.encoding.frames:
            yield self._front_end(frames)
        if learner:
            yield self._learning(learner)
        # Examples that cannot be read could not be put back either.
        if design.adapts or (design.decides and "examples" not in design.stages):
            yield self._teaching()

    def _state_of(self, network: SavedNetwork) -> dict[Region, list[int]]:
        return {x: network.region_words(x) for x in map(Region, self._board.design.regions)}

    def _run(self, commands: np.ndarray) -> np.ndarray:
        """Give the board the network, and then these commands."""
        _load(self._board, self._state_of(network := self._network))
        commands, per_row = np.append(command(Op.REWIND), commands), network.answers_per_row
        per_class = 1 if network.encoding.classifies else per_row
        counts = answer_counts(commands, per_row=per_row, per_class=per_class)
        return self._board.exchange(commands, counts)

    def _samples(self, spec: NetworkSpec) -> np.ndarray:
        levels = self._random.integers(256, size=(len(self._rows), spec.outputs))
        targets = self._classes if spec.classifies else levels
        return np.column_stack([self._rows, targets]).astype(np.uint8)

    def _memory(self, learner: PulseNetwork) -> _Trial:
        spec, engine = learner.spec, engine_on(self._board, learner.spec)
        pattern = self._random.integers(*spec.weight_limits, spec.synapses, endpoint=True)

        def stored(weights: np.ndarray) -> np.ndarray:
            engine.load(weights)
            return engine.read()

        both = pattern, ~pattern
        return _Trial("memory", "each weight's bits", "memory", both, lambda: [*map(stored, both)])

    def _front_end(self, spec: FrameSpec) -> _Trial:
        """Quiet noise with bursts at three levels, which makes frames of any kind, and events."""
        levels = np.repeat([2, 2, 2, 7, 2, 2, 2, 2, 10, 2, 2, 2, 2, 13, 2, 2], spec.frame // 2 + 1)
        noise = self._random.uniform(-1, 1, (len(levels), spec.channels))
        samples = (noise * 2.0 ** levels[:, None]).astype(np.int16)
        starts = find_frames(spec, samples)
        starts = starts[:: len(starts) // MOST_FRAMES + 1]
        rows = scaled(spec, feature_values(spec, samples, starts))
        # A detector's network answers the same to every row, so its distance must show a fault.
        network, decides = self._network, self._board.design.decides
        ask = command(ExtendedOp.DECIDE, 1) if decides else command(Op.PREDICT)
        answers = network.decisions(rows, distance=True) if decides else network.answers(rows)
        ending = command(ExtendedOp.FRAME_READY), command(ExtendedOp.FRAME), ask
        parts = np.split(samples, starts + spec.frame)[:-1]
        commands = [word for part in parts for word in (*sample_commands(part), *ending)]
        return _Trial(
            "features",
            f"{len(starts)} {'events' if spec.onset else 'frames'} from raw samples",
            "the front end",
            np.insert(answers, 0, 1, axis=1),
            partial(self._run, np.array([command(ExtendedOp.RESTART), *commands])),
        )

    def _learning(self, learner: PulseNetwork) -> _Trial:
        design, spec, samples = self._board.design, learner.spec, self._samples(learner.spec)

        def learned(engine: Engine) -> np.ndarray:
            engine.load(learner.weights)
            engine.learn_in_order(samples, np.arange(len(samples)), rate=1)
            engine.begin(samples[: design.capacity if design.has_trainer else None], seed=1)
            engine.learn(Schedule(len(samples) // 2, stages=2))
            return engine.read()

        what, run = f"weights after {2 * len(samples)} rows", engine_on(self._board, spec)
        expected = learned(open_engine(spec))
        return _Trial("learning", what, "the learning logic", expected, partial(learned, run))

    def _teaching(self) -> _Trial:
        network, rows, classes = self._network, self._rows[:TAUGHT_ROWS], self._classes
        if self._board.design.adapts and (learner := network.learner):
            samples = self._samples(learner.spec)[:TAUGHT_ROWS]
            after: SavedNetwork = adapt(learner, samples, keep_examples=True)
            rows = samples[:, : learner.example_memory.layout(learner.spec).given]
        else:
            after = replace(network, modes=network.class_modes.taught(rows, classes[:TAUGHT_ROWS]))
        endings = command(ExtendedOp.TEACH) + classes[:TAUGHT_ROWS]
        lessons = np.column_stack([words(Op.VALUE, rows.astype(np.uint8)), endings])

        def taught() -> np.ndarray:
            self._run(np.append(command(Op.SEED), lessons))
            return np.concatenate([*_state(self._board).values()])

        what, expected = f"the state after {len(rows)} rows", [*self._state_of(after).values()]
        block = "the example memory or the modes"
        return _Trial("teaching", what, block, np.concatenate(expected), taught)
