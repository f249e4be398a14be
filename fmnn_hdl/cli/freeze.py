"""`fmnn freeze`."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from fmnn_hdl.cli import common
from fmnn_hdl.cli.common import RESULTS, say
from fmnn_hdl.cli.options import Panel, given
from fmnn_hdl.errors import UserError
from fmnn_hdl.spec import shape_text

SIZE, IMPORTING = Panel("Size"), Panel("Importing")
CIRCUIT, STEPS = Panel("The circuit"), Panel("Training step neurons")
LIMITED_THRIFT = 0.0005  # with a limit on the size, only gains too small to measure are passed over


def _bits(what: str) -> Any:
    return SIZE("N", f"Bits of {what}. [default: the fewest that keep the accuracy]")


@dataclass(kw_only=True)
class Search:
    """The options that go to `Controls` as they are."""

    thrift: float | None = SIZE("N", "Accuracy to give for half the logic. [default: 0.007]")
    max_cells: int | None = SIZE("N", "Pick the most accurate circuit of at most N logic cells.")
    lut_inputs: int = SIZE("4|5|6|0", "Inputs of a LUT neuron; 0 for none.", 4)
    input_bits: int | None = _bits("an input")
    weight_bits: int | None = _bits("a step neuron's weight")
    activation_bits: int | None = _bits("an imported neuron")
    steepness: float | None = STEPS("N", "The sigmoid's first lambda. [default: 2.0]")
    final_steepness: float | None = STEPS("N", "Its last lambda. [default: 16.0]")
    learning_rate: float | None = STEPS("N", "The size of a step. [default: 0.03]")
    derivative_offset: float | None = STEPS("N", "Added to each derivative. [default: 0.002]")
    initial_range: float | None = STEPS("N", "The largest first weight. [default: 0.5]")
    held_out: float | None = RESULTS("N", "The share of rows that judge each size. [default: 0.2]")
    seed: int = common.SEED


def freeze(
    data: common.DataOptions,
    *,
    output: common.Output,
    board: str | None = SIZE("NAME", "Pick the most accurate network that fits this board."),
    hidden: str | None = SIZE("N[,N]", "Layers of step neurons. [default: searched]"),
    source: Path | None = IMPORTING(
        "FILE", "An ONNX model or pulse network to convert.", None, "--from"
    ),
    input_scale: str | None = IMPORTING(
        "SCALE",
        "The ONNX model expects each column times this, such as 0.01 or 1/255, or scaled as this "
        "names: standard, minmax (0 to 1), symmetric (-1 to 1), maxabs or robust. "
        "[default: the scaling that the table shows]",
    ),
    standardized: bool = IMPORTING.flag("The same as --input-scale standard."),
    circuit: Literal["parallel", "serial"] | None = CIRCUIT(None, "[default: by size]"),
    units: int | None = CIRCUIT("N", "The serial circuit's accumulators. [default: 1]"),
    pipeline: int | None = CIRCUIT(
        "N", "The parallel circuit's ranks of registers. [default: by depth]"
    ),
    search: Search,
    plot: Path | None = RESULTS("FILE", "Draw accuracy against logic cells in this picture."),
    json: bool = common.JSON,
) -> None:
    """Train or import a network with fixed weights, which needs a fraction of the logic.

    Example: fmnn freeze iris.csv --target species -o net.json
    """
    common.protect([output, plot], [*data.data, *data.test, source])
    layers, fits = None if hidden is None else common.sizes(hidden, "--hidden"), None

    from fmnn_hdl.frozen import freezing
    from fmnn_hdl.frozen.circuits.size import estimated_cells
    from fmnn_hdl.frozen.controls import Controls
    from fmnn_hdl.frozen.settings import Settings

    if plot:
        from fmnn_hdl.training import plots, size_plot

        plots.require_format(plot)
    if board:
        from fmnn_hdl.board.catalog import find_board
        from fmnn_hdl.build.choice import network_fits

        fits = partial(network_fits, board=find_board(board))
    if search.thrift is None and (board or search.max_cells):
        search.thrift = LIMITED_THRIFT
    controls = Controls(hidden=layers, **given(search))
    choices: dict[str, Any] = {"circuit": circuit, "units": units, "pipeline": pipeline}
    settings = Settings(controls=controls, fits=fits, reserve=(), **choices, **data.choices)
    from_pulses = source is not None and source.suffix.lower() == ".json"
    if (standardized or input_scale is not None) and (from_pulses or not source):
        option = "--standardized" if standardized else "--input-scale"
        raise UserError(f"{option} describes an ONNX model. Name one with --from.")
    if plot and source and not from_pulses:
        raise UserError("--plot draws the sizes that training tries. An ONNX model has only one.")
    pulse = common.load(source).learner if source and from_pulses else None
    if from_pulses and not pulse:
        raise UserError(
            f"{source} is frozen already. Give --from a pulse network or an ONNX model."
        )
    table, targets, scored = data.read(pulse)
    if pulse:
        known = pulse.encoding.target_names
        if targets and [*map(table.find, targets)] != [*map(table.find, known)]:
            raise UserError(f"{source} predicts {', '.join(known)}. Leave out --target.")
        frozen = freezing.freeze_pulses(pulse, table, settings, test=scored)
    elif source:
        scaling: dict[str, Any] = {"standardized": standardized, "input_scale": input_scale}
        frozen = freezing.freeze_onnx(source, table, targets, settings, test=scored, **scaling)
    else:
        frozen = freezing.freeze(table, targets, settings, test=scored)
    saved, network = frozen.network, frozen.network.network
    saved.with_score(frozen.score).save(output)
    if plot:
        size_plot.plot_sizes(list(frozen.trials), plot)

    common.describe_task(saved, scored)
    if frozen.before is None:
        say(frozen.score)
    else:
        say(f"Before: {frozen.before.headline}", f"After:  {frozen.score}")
        if not (frozen.before.beats_baseline or from_pulses):
            say("Check that the columns have the order and the units that the model learned.")
    neurons = (
        f"{len(network.luts):,} neurons of one LUT"
        if network.luts
        else f"{network.synapses:,} synapses of up to {network.weight_bits} bits"
    )
    say(
        f"Wrote {output}: {shape_text(network.shape)}, {neurons}, up to "
        f"{max(network.input_bits)}-bit inputs, {saved.circuit} circuit. "
        f"In parallel it takes about {estimated_cells(network, search.lut_inputs):,} logic cells."
    )
    if json:
        common.print_json(frozen.as_json())
