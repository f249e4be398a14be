"""The recipes behind the presets: a spec's fields, its first weights and how long it learns."""

from typing import Any, NamedTuple

Fields = dict[str, Any]

LONG_TABLE = 500  # rows
FEW_INPUTS = 3
MANY_CLASSES = 6
WIDE_INPUT = 48  # inputs
IMAGE_INPUT = 400
_MOST_LONG_INPUTS = 2000  # with more, a long window's sum would not fit 16 bits


class Recipe(NamedTuple):
    """How networks of one kind are built, started and trained.

    Attributes
    ----------
    fields
        Those of `NetworkSpec` that do not depend on the shape.
    passes, fewest, most
        A start makes `passes` over the table, within these limits on its presentations.
    stages
        Each halves the learning rate. None leaves them to the width of the weights.
    hidden_weights, output_weights
        The largest first weight of a neuron with up to eight synapses.
    hidden_bias
        The first bias in a wide hidden layer, below zero so that few neurons fire for any one row.
        None puts them in the middle of their activation.
    output_sum
        What an output's window sums at first, for an average row.
    """

    fields: Fields
    passes: int
    fewest: int
    most: int
    stages: int | None
    hidden_weights: float = 0.2
    output_weights: float = 0.2
    hidden_bias: float | None = None
    output_sum: float = 0.5


_PAPER: Fields = {"bipolar": False, "output_offset": 1, "learn_ticks": 256}
_LONG_WINDOWS: Fields = {
    "hidden_window": 16,
    "output_window": 8,
    "band": 4,
    "dither": True,
    "hidden_offset": None,
    "fraction_bits": 3,
}
_LINEAR: Fields = _LONG_WINDOWS | {
    "linear_output": True,
    "output_slowdown": 3,
    "slack": 2,
    "learn_ticks": 256,
    "predict_ticks": 1024,
}
_SHORT_SAMPLES = Recipe(
    {"hidden_window": 4, "ddfs_bits": 7, "learn_ticks": 16},
    passes=8,
    fewest=12_000,
    most=400_000,
    stages=None,
    output_weights=0.3,
    output_sum=-0.5,
)
RECIPES = {
    "short samples": _SHORT_SAMPLES,
    # So many weights still gain from large steps long after a smaller network has stopped.
    "images": _SHORT_SAMPLES._replace(passes=20, most=1_200_000),
    # With fewer probe ticks, a network learns to be right on those ticks alone.
    "long samples": Recipe(
        _LONG_WINDOWS | {"learn_ticks": 64, "probe_ticks": 24, "predict_ticks": 64},
        passes=32,
        fewest=32_000,
        most=400_000,
        stages=3,
        output_weights=0.3,
        hidden_bias=-0.25,
    ),
    # A curve in a few inputs needs sharp bends. More inputs bring noise, and need small steps.
    "curve": Recipe(
        _LINEAR | {"fraction_bits": 1, "output_slowdown": 2},
        passes=10,
        fewest=24_000,
        most=100_000,
        stages=3,
        hidden_weights=0.8,
        output_weights=0.1,
    ),
    "regression": Recipe(
        _LINEAR | {"fraction_bits": 2, "output_slowdown": 4},
        passes=15,
        fewest=3000,
        most=50_000,
        stages=3,
        hidden_weights=0.3,
        output_weights=0.1,
    ),
    "paper classes": Recipe(
        _PAPER | {"hidden_window": 8, "output_window": 8},
        passes=24,
        fewest=7168,
        most=200_000,
        stages=4,
    ),
    "paper regression": Recipe(
        _PAPER
        | {"hidden_window": 3, "output_window": 1, "fraction_bits": 3, "predict_ticks": 4096},
        passes=24,
        fewest=49_152,
        most=200_000,
        stages=6,
    ),
}


def recipe_name(*, tuned: bool, classifies: bool, inputs: int, long_samples: bool) -> str:
    """The key of a network's recipe in `RECIPES`."""
    if not tuned:
        return "paper classes" if classifies else "paper regression"
    if not classifies:
        return "curve" if inputs <= FEW_INPUTS else "regression"
    if long_samples:
        return "long samples"
    return "images" if inputs >= IMAGE_INPUT else "short samples"


def fields(preset: str, shape: tuple[int, ...], rows: int, *, classifies: bool) -> Fields:
    """The fields of `NetworkSpec` that a preset sets, for a shape and a table of `rows`."""
    inputs = shape[0]
    # Long samples draw sharper boundaries, which only many rows in few columns can determine.
    long = rows >= LONG_TABLE and inputs < WIDE_INPUT
    name = recipe_name(
        tuned=preset == "tuned", classifies=classifies, inputs=inputs, long_samples=long
    )
    chosen = RECIPES[name].fields
    if name in ("short samples", "images"):
        return chosen | _short_sample_widths(shape)
    if name == "long samples" and shape[-1] >= MANY_CLASSES:
        # Each class is rare, and needs a steeper vote. Their counts are small, and often tie.
        chosen = chosen | {"output_window": 16, "predict_ticks": 128}
    too_wide = name == "regression" and inputs > _MOST_LONG_INPUTS
    return changed(chosen, 4 if too_wide else None, None, None)


def _short_sample_widths(shape: tuple[int, ...]) -> Fields:
    # An error moves all of a neuron's weights, so the more it has, the finer their steps must be.
    fraction_bits = sum(max(shape[:-1]) > fan_in for fan_in in (8, 40, 128))
    return {
        "output_window": 8 if shape[-1] == 1 else 4,
        "fraction_bits": fraction_bits,
        "band": 4 if shape[0] > 128 else 2,  # more synapses make a noisier sum
        # Through so many synapses, the offset's errors drive saturated neurons ever further.
        "hidden_offset": None if shape[0] > 128 else 7,
        "output_slowdown": int(fraction_bits == 0),
        # A short probe ends a sample sooner. That matters past 40 sources, where each tick takes
        # many clocks, and up to 8, so that the smallest networks reach their goal soonest.
        "probe_ticks": 8 if fraction_bits == 1 else 4,
        "predict_ticks": 128 if shape[0] < WIDE_INPUT else 32,
        "decisive_ticks": None if shape[0] < WIDE_INPUT else 4,
    }


def changed(fields: Fields, window: int | None, ticks: int | None, offset: int | None) -> Fields:
    """`fields` with what a user chose, and without what no longer suits that."""
    fields = dict(fields)
    if window is not None:
        fields |= {"hidden_window": window, "output_window": window}
        if fields.get("dither") and window < fields["band"] * 2:  # the sweep would drown the sum
            fields |= {"dither": False, "band": 2}
    if ticks is not None:
        fields["learn_ticks"] = ticks
        if ticks < 2 * fields.get("probe_ticks", 0):
            fields["probe_ticks"] = None
    if offset is not None:
        fields["hidden_offset"] = offset
    return fields
