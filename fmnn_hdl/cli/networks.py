"""The commands that make or use a saved network: `new`, `predict`, `adapt` and `show`."""

from pathlib import Path

from fmnn_hdl.cli import common
from fmnn_hdl.cli.common import protect, say
from fmnn_hdl.cli.options import OPTION
from fmnn_hdl.presets import LONG_TABLE
from fmnn_hdl.spec import NetworkSpec, Preset, Task, shape_text


def new(
    output: common.Output,
    shape: str = OPTION("N,N[,N]", "Inputs, hidden layers, outputs.", ...),
    preset: Preset = "tuned",
    task: Task = "classify",
    window: int | None = common.WINDOW,
    offset: int | None = common.OFFSET,
    seed: int = common.SEED,
) -> None:
    """Make an untrained network, with no table.

    Example: fmnn new --shape 2,4,1 -o blank.json
    """
    from fmnn_hdl.networks.pulse import PulseNetwork
    from fmnn_hdl.training.defaults import first_weights

    protect([output], [])
    layers = common.sizes(shape, "--shape")
    # On pins it gets one start and inputs that are not centred, where short samples often stick.
    spec = NetworkSpec.preset(
        preset, layers, task=task, rows=LONG_TABLE, window=window, offset=offset
    )
    PulseNetwork.of(spec, first_weights(spec, seed), trained=False).save(output)
    say(f"Wrote {output}: {shape_text(spec.shape)}, {spec.synapses:,} synapses, random weights.")


def predict(
    network: common.NetworkFile,
    files: common.Files,
    on: str = common.ON,
    scores: bool = OPTION.flag("Add confidence, known, distance, and each class's probability."),
) -> None:
    """Print the network's answer to each row, frame or event, as CSV.

    Example: fmnn predict net.json new.csv --scores
    """
    from fmnn_hdl.engines import inference

    saved = common.load(network)
    table = files.table(saved)
    common.print_csv(inference.predict(saved, table, on, scores=scores))
    say(*saved.encoding.cautions(table))


def adapt(
    network: common.NetworkFile,
    files: common.Files,
    output: common.Output,
    on: str = common.ON,
    keep_examples: bool = common.KEEP_EXAMPLES,
) -> None:
    """Learn labelled rows in the files' order, as the chip does in the field.

    Example: fmnn adapt net.json more.csv -o adapted.json
    """
    from fmnn_hdl.data.reading.paths import with_path_classes
    from fmnn_hdl.engines import adapting

    protect([output], [network, *files.data])
    saved = common.load(network).require_learner("Adapt a pulse network, or freeze it again.")
    encoding = saved.encoding
    table = with_path_classes(files.table(saved), encoding.target_names[0], encoding.labels)
    samples = adapting.labelled_samples(table, encoding)
    with common.working("Adapting"):
        options = {"keep_examples": keep_examples, "keep_better": not encoding.classifies}
        adapting.adapt(saved, samples, on, **options).save(output)
    what = "frames" if encoding.frames else "rows"
    say(*encoding.cautions(table), f"Wrote {output}, which has learned {len(samples):,} {what}.")


def show(
    network: common.NetworkFile,
    plot: Path | None = OPTION("FILE", "Draw the weights in this picture."),
) -> None:
    """Print a saved network's shape, columns, labels, score and size on each board.

    Example: fmnn show net.json --plot weights.png
    """
    from fmnn_hdl.build.summary import summary

    protect([plot], [network])
    saved = common.load(network)
    if plot:
        from fmnn_hdl.training.weight_plot import plot_weights

        plot_weights(saved, plot)
    print("\n".join(summary(saved)))
    if plot:
        say(f"Wrote {plot}.")
