"""A saved network in words, with its estimated size on each board."""

from collections.abc import Iterator

from fmnn_hdl.board.catalog import Board, find_board
from fmnn_hdl.build.choice import estimate, fitting, usual_plan
from fmnn_hdl.data.reading.cells import listed, quoted
from fmnn_hdl.networks.network import SavedNetwork
from fmnn_hdl.spec import shape_text

BOARDS = ("icebreaker", "icestick", "ice40_hx8k_b_evn", "tang_nano_9k", "ulx3s_25f")
MOST_LISTED = 40  # columns


def summary(network: SavedNetwork) -> Iterator[str]:
    """The lines that `fmnn show` prints."""
    encoding, shape = network.encoding, shape_text(network.shape)
    yield f"A {network.kind} network, {shape}, with {network.synapses:,} synapses."
    if frames := encoding.frames:
        yield f"It reads frames of {frames.frame:,} rows, every {frames.hop:,}."
    yield "Columns:"
    for feature in encoding.features[:MOST_LISTED]:
        if frames:
            yield f"  {quoted(feature.column)}"
        elif feature.categories:
            yield f"  {quoted(feature.column)}: {listed(feature.categories)}"
        else:
            low, high = feature.scales[0].span(encoding.lowest)
            yield f"  {quoted(feature.column)}: {low:.4g} to {high:.4g}"
    if (more := len(encoding.features) - MOST_LISTED) > 0:
        yield f"  and {more:,} more"
    if encoding.classifies:
        yield f"Classes of {quoted(encoding.target_names[0])}: {listed(encoding.labels, 256)}"
    for name, (low, high) in zip(encoding.target_names, encoding.ranges, strict=False):
        yield f"Target {quoted(name)}: {low:g} to {high:g}"
    yield network.score or "These weights have no score."
    yield "Estimated size, with the serial link:"
    yield from (f"  {name:17} {_size(network, find_board(name))}" for name in BOARDS)


def _size(network: SavedNetwork, board: Board) -> str:
    """Of the arrangement that `build` tries first."""
    if not (plans := fitting(usual_plan(network), board)):
        return "does not fit"
    plan, usage = plans[0], estimate(plans[0], board)
    cells = f"{usage.logic_cells:,} of {board.logic_cells:,} logic cells"
    return f"{plan.arrangement}: {cells}, {usage.brams} of {board.brams} block RAMs"
