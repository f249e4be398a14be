"""The engine on a board, behind a serial port."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from operator import attrgetter
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from fmnn_hdl.board.channel import BoardChannel
from fmnn_hdl.board.columns import columns_digest, with_units
from fmnn_hdl.data.encoding.frames.stream import FrameTable
from fmnn_hdl.engines.commands import CommandEngine, predict_rows, send, wait_until_trained
from fmnn_hdl.errors import UserError
from fmnn_hdl.files import backup_folder
from fmnn_hdl.formats.file import load_network
from fmnn_hdl.gateware.commands import Op, command
from fmnn_hdl.gateware.interface.state import Region
from fmnn_hdl.gateware.link.identity import Identity, fingerprint
from fmnn_hdl.networks.network import SavedNetwork
from fmnn_hdl.networks.pulse import PulseNetwork
from fmnn_hdl.spec import NetworkSpec

logger = logging.getLogger(__name__)

_OUTLINE = attrgetter("shape", "task", "bipolar")  # of a spec
_SCALING = attrgetter("scales", "differences", "ranges")  # of an encoding


def engine_on(board: BoardChannel, spec: NetworkSpec) -> CommandEngine:
    """An engine that takes the board as it is, and saves none of its weights."""
    return CommandEngine(spec, board, capacity=board.capacity(spec))


def require_network(board: BoardChannel, network: SavedNetwork) -> PulseNetwork | None:
    """Refuse a board that cannot run `network`. Return the network if both can learn."""
    learner = network.learner if board.design.spec else None
    board.require(Identity.learning(learner.spec) if learner else network.fixed_identity())
    if learner and network.encoding.frames and not board.may_have_columns(network.encoding):
        raise UserError(
            f"The board on {board.port} was built with other features of frames, channels or "
            "labels than this network's. Build and flash this network first."
        )
    return learner


def _data_path(folder: str, *key: object) -> Path:
    return backup_folder() / folder / f"{fingerprint(*key):08x}.json"


def _remembered_path(spec: NetworkSpec, weights: np.ndarray) -> Path:
    """Where these weights are, with their columns, if this computer put them on a board."""
    return _data_path("trained-on-boards", spec.signature[1], weights.tolist())


def remember_columns(network: PulseNetwork) -> None:
    """Keep a copy of a network that goes onto a board, which does not know its own scaling."""
    network.save(_remembered_path(network.spec, network.weights))


def _read_adaptation(board: BoardChannel, network: PulseNetwork) -> PulseNetwork:
    """`network` with the modes and the examples of the board, as far as it has them."""
    regions = board.design.regions
    if Region.MODES in regions:
        modes = network.class_modes.of_kind(scaled=not board.design.old_modes)
        network = replace(network, modes=modes.with_state(board.read(Region.MODES)))
    if Region.EXAMPLES in regions:
        state = board.read(Region.EXAMPLES)
        network = replace(network, examples=network.example_memory.with_state(network.spec, state))
    return network


class BoardEngine(CommandEngine):
    """Stops a board's own learning, and saves its weights unless they are those of `known`.

    With `restore`, the board gets them back on `close`, also after a failure.
    """

    def __init__(
        self, board: BoardChannel, spec: NetworkSpec, known: PulseNetwork | None, *, restore: bool
    ) -> None:
        super().__init__(spec, board, capacity=board.capacity(spec))
        send(board, [command(Op.STOP)])
        if board.design.has_trainer:
            wait_until_trained(board)
        self.original, self._restore, self._changed = self.read(), restore, False
        self._board = board
        if known is None or not np.array_equal(self.original, known.weights):
            if not (path := _remembered_path(spec, self.original)).exists():
                named = known if known and board.may_have_columns(known.encoding) else None
                found = PulseNetwork.of(spec, self.original, named.encoding if named else None)
                found = _read_adaptation(board, found) if named else found
                found.save(path := _data_path("from-boards", found))
            logger.warning("The weights that were on the board are saved in %s", path)

    def remember_columns(self, network: PulseNetwork) -> None:
        """Also give the board the network's modes and examples, as far as it has them."""
        remember_columns(network)
        board, regions = self._board, self._board.design.regions
        if self._restore or not board.may_have_columns(network.encoding):
            return
        for region in (region for region in (Region.MODES, Region.EXAMPLES) if region in regions):
            state, scaled = network.region_words(region), network.class_modes.scaled
            other_kind = region is Region.MODES and scaled == board.design.old_modes
            if other_kind or len(state) != regions[region]:
                logger.warning(
                    "The board keeps its own %s, since it was built for another kind. Build this "
                    "network and flash it, to give the board all of it.",
                    region.name.lower(),
                )
            else:
                board.write(region, state)

    def _load(self, weights: np.ndarray) -> None:
        self._changed = True
        super()._load(weights)

    def close(self) -> None:
        try:
            if self._restore and self._changed:
                send(self._channel, [command(Op.STOP)])
                self.load(self.original)
        finally:
            super().close()


def board_engine(
    spec: NetworkSpec,
    port: str,
    known: PulseNetwork | None = None,
    allows: Callable[[NetworkSpec], bool] | None = None,
) -> BoardEngine:
    """An engine that may overwrite the board's weights, because they are safe in a file."""
    with ExitStack() as on_failure:
        board = on_failure.enter_context(BoardChannel(port))
        built = board.design.spec
        if built and allows and _OUTLINE(built) == _OUTLINE(spec) and allows(built):
            spec = built
        # Pins and sensors keep the scaling that they were built with, which suits no other weights.
        suits = known and known.trained
        if known and board.design.sensor:
            suits = board.may_have_columns(known.encoding)
        restore = board.design.runs_alone and not suits
        engine = BoardEngine(board, spec, known, restore=restore)
        on_failure.pop_all()
    if restore:
        logger.warning("The board will go on with its own weights, until you build again.")
    return engine


def predict_on_board(
    network: SavedNetwork, inputs: np.ndarray | FrameTable, port: str
) -> np.ndarray:
    """Answer with the network's own weights, and leave the board with those that it had."""
    with BoardChannel(port) as board, ExitStack() as stack:
        if learner := require_network(board, network):
            engine = stack.enter_context(BoardEngine(board, learner.spec, learner, restore=True))
            if not np.array_equal(engine.original, learner.weights):
                engine.load(learner.weights)
        return predict_rows(board, inputs, network.answers_per_row)


def pull(network: SavedNetwork, port: str) -> PulseNetwork:
    """`network` with the board's weights, modes and examples, once it has finished learning."""
    network = network.require_learner("There is nothing to pull.")
    with BoardChannel(port) as board:
        engine = engine_on(board, network.spec)
        if board.design.has_trainer:
            wait_until_trained(board)
        weights = engine.read()
        if board.may_have_columns(network.encoding):
            network = _read_adaptation(board, network)
    encoding, path = network.encoding, _remembered_path(network.spec, weights)
    if path.exists():  # it knows better than the board, which `train` can give other columns
        own = load_network(path).encoding
        rescaled = _SCALING(own) != _SCALING(encoding) and (weights != network.weights).any()
        if rescaled or columns_digest(own) != columns_digest(encoding):
            raise UserError(
                f"The board on {port} was built or last trained with other columns or scaling "
                f"than this network's. Its weights are saved with their own in {path}."
            )
    else:
        board.require_columns(encoding)
    if layout := board.design.pins:
        encoding = with_units(encoding, layout)
    return replace(network.with_weights(weights), encoding=encoding)
