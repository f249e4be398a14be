"""`fmnn train`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fmnn_hdl.cli import common
from fmnn_hdl.cli.common import NETWORK, RESULTS, say
from fmnn_hdl.cli.options import Panel, given
from fmnn_hdl.spec import Preset, shape_text

LEARNING = Panel("Learning")


def _number(text: str, **more: Any) -> Any:
    return LEARNING("N", f"{text} [default: by the table]", **more)


@dataclass(kw_only=True)
class Learning:
    """The options that go to `TrainingOptions` as they are."""

    preset: Preset | None = NETWORK(None, "[default: tuned]")
    window: int | None = common.WINDOW
    presentations: int | None = _number("Samples in one start.", min=1)
    rate: int | None = _number("Start with one error pulse in 2**N.")
    stages: int | None = _number("Each stage halves the rate.")
    ticks: int | None = _number("How long a sample is learned.")
    predict_ticks: int | None = _number("How long a prediction counts pulses.")
    offset: int | None = common.OFFSET
    seed: int = common.SEED


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None]]:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task, presented = bar.add_task("Learning", total=None), 0

        def advance(count: int, planned: int) -> None:
            nonlocal presented
            presented += count
            run, done = divmod(presented - 1, planned)
            bar.update(task, description=f"Learning, run {run + 1}", completed=done, total=planned)

        yield advance


def train(
    data: common.DataOptions,
    *,
    output: common.Output,
    hidden: str | None = NETWORK("N[,N]", "Hidden layers. [default: by the table's size]"),
    board: str | None = NETWORK("NAME", "Pick the most accurate shape that fits this board."),
    reserve: list[str] = NETWORK("LABEL", "Keep an output for a class that is taught later."),
    resume: Path | None = NETWORK("NET.json", "Go on from this network."),
    balance: bool = LEARNING.flag("Present every class equally often."),
    learning: Learning,
    on: str = common.ON,
    plot: Path | None = RESULTS("FILE", "Draw the run in this picture."),
    json: bool = common.JSON,
) -> None:
    """Train a pulse network, and score it on rows that it has not seen.

    Example: fmnn train iris.csv --target species -o net.json
    """
    common.protect([output, plot], [*data.data, *data.test, resume])
    layers, room = None if hidden is None else common.sizes(hidden, "--hidden"), None

    from fmnn_hdl.training import run
    from fmnn_hdl.training.options import TrainingOptions

    if plot:
        from fmnn_hdl.training import plots

        plots.require_format(plot)
    if board:
        from fmnn_hdl.board.catalog import find_board
        from fmnn_hdl.build.builder import room_on

        room = room_on(find_board(board))
    options = TrainingOptions(
        hidden=layers,
        room=room,
        class_weight="balanced" if balance else None,
        reserve=reserve or (),
        **given(learning) | data.choices,
    )
    old = common.load(resume) if resume else None
    table, targets, test = data.read(old, one_class=bool(reserve))
    with _progress_bar() as bar:
        trained = run.train(
            table, targets, options, test=test, resume=old, on=on, trace=bool(plot), progress=bar
        )
    network, score = trained.network, trained.score
    network.with_score(score).save(output)
    if plot:
        plots.plot_training(trained, table, plot, test=test)

    common.describe_task(network, test)
    say(score)
    if score.on == "rows perhaps learned before":
        say("Use --test for a fair score of a resumed network.")
    say(f"Wrote {output}: {shape_text(network.shape)}, {network.synapses:,} synapses.")
    if json:
        facts = {"task": network.spec.task, "shape": network.shape, "synapses": network.synapses}
        common.print_json(score.as_json() | facts)
