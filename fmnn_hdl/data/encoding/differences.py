"""Further inputs that magnify what little tells two almost equal inputs apart.

Weights are bounded, so a neuron cannot take such a difference for itself.
"""

from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from fmnn_hdl.data.encoding.features import Feature, Selection
from fmnn_hdl.data.encoding.outcomes import Outcomes
from fmnn_hdl.data.encoding.scaling import FULL_SCALE
from fmnn_hdl.data.table import Table
from fmnn_hdl.spec import MAX_INPUTS

LEAST_CORRELATION = 0.99
MOST_DIFFERENCES = 4
MOST_COLUMNS = 100  # the pairs of more are not searched
MOST_GAIN = 32  # at which one step of an input is an eighth of the range


class Difference(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The input `gain * (inputs[first] - sign * inputs[second] - centre)`, clipped to ±127.

    If it `heeds_gaps`, it is 0 where either column has a gap.
    """

    first: int
    second: int
    sign: int
    centre: int
    gain: int
    heeds_gaps: bool = False

    def __post_init__(self) -> None:
        if abs(self.sign) != 1 or abs(self.centre) > 255 or not 1 <= self.gain <= MOST_GAIN:
            raise ValueError(
                f"a difference has a sign of ±1, a centre within ±255 and a gain up to {MOST_GAIN}"
            )

    def of(self, inputs: Sequence[np.ndarray], gaps: Sequence[np.ndarray]) -> np.ndarray:
        """Return its values, given each earlier input's, and where that has a gap."""
        apart = inputs[self.first].astype(int) - self.sign * inputs[self.second].astype(int)
        if self.heeds_gaps:
            apart[gaps[self.first]] = apart[gaps[self.second]] = self.centre
        return (self.gain * (apart - self.centre)).clip(-FULL_SCALE, FULL_SCALE).astype(np.int8)

    def formula(self, array: str) -> str:
        """Its value before clipping, as an expression that is also valid C."""
        pair = f"{array}[{self.first}] {'-' if self.sign > 0 else '+'} {array}[{self.second}]"
        return f"{self.gain} * ({pair} {'+' if self.centre < 0 else '-'} {abs(self.centre)})"


def _pairable_inputs(
    table: Table, features: Sequence[Feature], rows: Selection
) -> dict[int, np.ndarray]:
    """The inputs of the number columns that have no gap, by their numbers."""
    owners = [feature for feature in features for _ in feature.scales]
    numbers = {at: each for at, each in enumerate(owners) if not each.categories}
    if len(numbers) > MOST_COLUMNS or len(owners) + MOST_DIFFERENCES > MAX_INPUTS:
        return {}
    columns = {at: table.numbers(each.column) for at, each in numbers.items()}
    # Such a table can come from pins, which look up one column at a time.
    if len(numbers) == len(owners) and all(0 <= x.min() <= x.max() < 1.1 for x in columns.values()):
        return {}
    return {
        at: numbers[at].scales[0].quantize(values[rows], -FULL_SCALE)
        for at, values in columns.items()
        if not (np.isnan(values).any() or numbers[at].scales[0].missing)
    }


def fit_differences(
    table: Table, features: Sequence[Feature], rows: Selection, outcomes: Outcomes, spread: float
) -> Iterator[Difference]:
    """Pair each input with the most alike before it, if the target follows their difference."""
    inputs = _pairable_inputs(table, features, rows)
    numbers = [number for number, values in inputs.items() if np.ptp(values.astype(int))]
    if len(numbers) < 2:
        return
    columns = np.array([inputs[number] for number in numbers], np.int16)
    with np.errstate(divide="ignore", invalid="ignore"):
        correlations = np.atleast_2d(np.corrcoef(columns[:, :: -(-columns.shape[1] // 20_000)]))
    for later in range(1, len(numbers)):
        earlier = int(np.nan_to_num(abs(correlations[later, :later])).argmax())
        if not abs(correlation := correlations[later, earlier]) >= LEAST_CORRELATION:
            continue
        sign = int(np.sign(correlation))
        apart = columns[later] - sign * columns[earlier]
        lowest, centre, highest = np.quantile(apart, [0.02, 0.5, 0.98])
        # Within one step there is only rounding, which follows the columns themselves.
        if highest - lowest > 2 and outcomes.follow(apart):
            gain = FULL_SCALE / (spread * apart.clip(lowest, highest).std())
            gain = int(np.clip(gain, 1, MOST_GAIN))
            yield Difference(numbers[later], numbers[earlier], sign, round(centre), gain, True)
