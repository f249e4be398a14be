"""The default shape, schedule and first weights: all follow from the table's size and the spec."""

import numpy as np

from fmnn_hdl.presets import RECIPES, Recipe, recipe_name
from fmnn_hdl.spec import MAX_STAGE, SLOWEST_RATE, NetworkSpec, Schedule, Task, check_range

QUIET_FROM = 16  # hidden neurons; a narrower layer needs every one of them from the start
SHARP_FROM = 1000  # rows; fewer cannot pin down a sharp boundary
FEW_COLUMNS = 12  # with more, each adds little to a sum, and none needs a steep scale
GENTLE_SPREAD = 3.0  # standard deviations, which hold all of a bell-shaped column
# Of a regressed target's minimum and maximum. The paper's output votes, and is linear only to 160.
LEVELS = {"tuned": (16, 240), "paper": (16, 160)}
MAX_PRESENTATIONS = 2 * MAX_STAGE


def _recipe(spec: NetworkSpec) -> Recipe:
    """The recipe whose arithmetic is nearest to the spec's, wherever that came from."""
    tuned = spec.linear_output or (spec.classifies and spec.band is not None)
    classifies = spec.classifies and not spec.linear_output
    name = recipe_name(
        tuned=tuned, classifies=classifies, inputs=spec.inputs, long_samples=spec.dither
    )
    return RECIPES[name]


def default_spread(rows: int) -> float:
    """Standard deviations from an input's centre to its full scale.

    Weights are bounded, so fewer allow sharper boundaries, which only a long table can pin down.
    """
    return GENTLE_SPREAD if rows < SHARP_FROM else 2.0


def default_hidden(rows: int, outputs: int, task: Task) -> tuple[int, ...]:
    """One hidden layer, with a neuron for every 40 to 80 rows, within what the outputs can use."""
    fewest = max(4 if task == "classify" else 16, min(outputs, 64))
    most = min(max(16, 8 * outputs), 64)
    return (max(fewest, 1 << min(max(rows // 40, 1), most).bit_length() - 1),)


def default_schedule(
    spec: NetworkSpec,
    rows: int,
    presentations: int | None = None,
    *,
    gentle: bool = False,
    rate: int | None = None,
    stages: int | None = None,
) -> Schedule:
    """Stages of equal length; `gentle` leaves out the two fastest, for trained weights."""
    recipe = _recipe(spec)
    if presentations is None:
        presentations = min(max(recipe.passes * rows, recipe.fewest), max(3 * rows, recipe.most))
    check_range("the presentations", presentations, 1, MAX_PRESENTATIONS)
    rate = 2 * gentle if rate is None else rate
    check_range("the rate", rate, 0, SLOWEST_RATE)
    if stages is None:
        # Coarse weights take more halvings of the rate to come to rest.
        usual = recipe.stages or max(11 - spec.weight_bits, 2)
        stages = min(max(usual - 2 * gentle, 1), SLOWEST_RATE + 1 - rate, presentations)
    check_range("the number of stages", stages, 1, SLOWEST_RATE + 1 - rate)
    return Schedule(min(-(-presentations // stages), MAX_STAGE), stages, rate)


def first_weights(spec: NetworkSpec, random: np.random.Generator | int) -> np.ndarray:
    """Small random weights, with each bias placing its neuron on the slope of its activation."""
    random, recipe = np.random.default_rng(random), _recipe(spec)
    quiet_bias = recipe.hidden_bias if min(spec.shape[1:-1], default=0) >= QUIET_FROM else None
    layers = []
    for layer, ((fan_in, neurons), window) in enumerate(
        zip(spec.layers, spec.windows, strict=True)
    ):
        hidden = layer < len(spec.layers) - 1
        size = (recipe.hidden_weights if hidden else recipe.output_weights) * min(
            1, (8 / fan_in) ** 0.5
        )
        weights = random.uniform(-size, size, (neurons, fan_in))
        if hidden:
            weights[:, -1] += quiet_bias or 0.5 / window
        else:
            weights[:, -1] = recipe.output_sum / (1 if spec.linear_output else window)
        if layer > 0 or not spec.bipolar:  # these inputs do not average zero
            mean_input = 0.15 if layer and quiet_bias else 0.5
            weights[:, -1] -= weights[:, :-1].sum(axis=1) * mean_input
        layers.append(weights.ravel())
    counters = np.rint(np.concatenate(layers) * spec.unit_weight)
    return counters.clip(*spec.weight_limits).astype(np.int16)
