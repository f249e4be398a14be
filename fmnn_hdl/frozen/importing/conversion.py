"""Freezing a dense float network with the fewest bits that keep its answers."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from fmnn_hdl.data.encoding.choices import ColumnChoices
from fmnn_hdl.data.encoding.scaling import FULL_SCALE
from fmnn_hdl.data.reading.cells import quoted
from fmnn_hdl.data.table import Table
from fmnn_hdl.frozen.controls import Controls
from fmnn_hdl.frozen.distillation import nearby_rows
from fmnn_hdl.frozen.importing import matching
from fmnn_hdl.frozen.importing.dense import Clip, DenseModel, FloatLayer
from fmnn_hdl.frozen.importing.interpretation import interpret
from fmnn_hdl.frozen.importing.quantizing import Widths, fewest_bits, quantize
from fmnn_hdl.frozen.network import FrozenNetwork
from fmnn_hdl.frozen.reference import winners

CALIBRATION_ROWS = 4096
ABSENT_ROOM = 3  # a class that the table lacks may lie outside its range
# The share of rows that may change class, and the error allowed as a share of the answers' spread.
TOLERANCE = {True: 0.003, False: 0.01}


class Import:
    """A float model that reads the columns of a table, and answers with its labels or units.

    Parameters
    ----------
    input_scale
        What the model expects: each column times a factor, or a scaling named in `scaling.NAMED`.
        By default the table decides.

    Attributes
    ----------
    encoding
        Its ranges are wide enough for the model's answers to survive clipping.
    """

    def __init__(
        self,
        model: DenseModel,
        table: Table,
        targets: Sequence[str],
        choices: ColumnChoices = ColumnChoices(),  # noqa: B008 (it is frozen)
        input_scale: float | str | None = None,
    ) -> None:
        self.table, self.model = table, model
        self.encoding = own = matching.encoding_for(model, table, targets, choices)
        orders, truth = matching.label_orders(model, own, table), own.truth(table)
        truth = np.array(own.labels)[truth] if orders else truth
        found = interpret(model, self._values(table), truth, orders, input_scale)
        self.model, self._absent = found.model, [x for x in found.labels if x not in own.labels]
        self.encoding = replace(own, labels=found.labels, notes=own.notes + found.notes)
        self._tolerance = TOLERANCE[own.classifies]
        self._fit_ranges()

    def _fit_ranges(self) -> None:
        """Fill gaps as the model does. Span whole columns where clipping would change answers."""
        encoding, values, gaps = self.encoding, self._values(self.table), self._gaps()
        centres, gains = self._lines
        self.encoding = encoding = matching.rescaled(encoding, gaps)
        clipped = self._answers(self.model, self._decoded(encoding.inputs(self.table)))
        spoils = self._difference(clipped, self._answers(self.model, values)) > self._tolerance / 2
        if self._absent:
            note = (
                f"{self.table.source} has no row of {', '.join(map(quoted, self._absent))}, so the "
                f"inputs span {ABSENT_ROOM} times each column's range. Add such rows to check them."
            )
            encoding = replace(encoding, notes=(*encoding.notes, note))
        if self._absent or spoils or abs((gaps - centres) * gains).max() > FULL_SCALE + 0.5:
            room = ABSENT_ROOM if self._absent else 1
            self.encoding = matching.rescaled(encoding, gaps, np.vstack([values, gaps]), room)

    def predict(self, table: Table) -> np.ndarray:
        """The float model's own class numbers, or values in the targets' units."""
        return self._answers(self.model, self._values(table))

    def freeze(self, controls: Controls) -> FrozenNetwork:
        """The narrowest network that answers as the model does, on the table's rows and near them.

        The table's own targets are not consulted.
        """
        rng, classifies = np.random.default_rng(controls.seed), self.encoding.classifies
        chosen = rng.permutation(len(self.table))[: 4 * CALIBRATION_ROWS]
        real, values = self.encoding.inputs(self.table)[chosen], self._values(self.table)[chosen]
        classes = self._answers(self.model, values) if classifies else None
        rows, nearby = (nearby_rows(real, classes, CALIBRATION_ROWS, rng) for _ in range(2))
        # Some rows stray further, or few or correlated rows would leave weights undetermined.
        stray = FULL_SCALE if self._absent else 24
        for each in [rows, nearby] if self._absent else [rows]:
            moved = each[::4] + rng.integers(-stray, stray + 1, each[::4].shape)
            each[::4] = moved.clip(-FULL_SCALE, FULL_SCALE)
        checked = [(real, values), (nearby, self._decoded(nearby))]
        model = self._simplified([x for _, x in checked])
        checks = [(inputs, self._answers(model, x)) for inputs, x in checked]
        *sums, outputs = model.sums(self._decoded(rows))
        if not classifies:
            outputs = self.encoding.to_levels(outputs)

        def network(widths: Widths) -> FrozenNetwork:
            whole = quantize(model, rows, [*sums, outputs], widths, classifies=classifies)
            return FrozenNetwork(encoding=self.encoding, network=whole)

        def difference(widths: Widths) -> float:
            whole = network(widths)
            return max(self._difference(whole.meaning(whole.answers(x)), y) for x, y in checks)

        curved = any(not isinstance(layer.activation, Clip) for layer in model.hidden.values())
        tolerance = 0 if self._absent else self._tolerance  # no row shows that class's needs
        return network(fewest_bits(difference, tolerance, controls, curved=curved))

    def _simplified(self, row_sets: list[np.ndarray]) -> DenseModel:
        """The model without a quantizer's rounding, or any clipping that changes too few answers.

        A quantized model has both after every operator, and each would cost a layer.
        """
        layers = self.model.hidden.items()
        clips = {k: x._replace(rounds=False) for k, (_, x) in layers if isinstance(x, Clip)}
        model = self.model._replace(
            hidden={k: FloatLayer(x, clips.get(k, y)) for k, (x, y) in layers}
        )
        wanted = [(rows, self._answers(model, rows)) for rows in row_sets]
        for number, clip in clips.items():
            if np.isfinite(clip.high).any():
                other = model.without_activation(number)
                changes = (self._difference(self._answers(other, x), y) for x, y in wanted)
                model = other if max(changes) <= self._tolerance / 2 else model
        return model

    @property
    def _lines(self) -> np.ndarray:
        """The inputs' centres, and their gains."""
        return np.array([(x.centre, x.gain) for x in self.encoding.scales]).T

    def _difference(self, found: np.ndarray, wanted: np.ndarray) -> float:
        if self.encoding.classifies:
            return float(np.mean(found != wanted))
        errors = np.sqrt(np.square(found - wanted).mean(0))
        return float(np.max(errors / np.maximum(wanted.std(0), 1e-12)))

    def _answers(self, model: DenseModel, values: np.ndarray) -> np.ndarray:
        outputs = model.outputs(values)
        return winners(outputs) if self.encoding.classifies else outputs

    def _values(self, table: Table) -> np.ndarray:
        """The columns in their own units, with their gaps filled."""
        values = np.column_stack([x for each in self.encoding.features for x in each.values(table)])
        return np.where(np.isnan(values), self._gaps(), values)

    def _gaps(self) -> np.ndarray:
        """What the model puts in place of each missing value, or else what the encoding does."""
        own = self._decoded(np.array([scale.gap for scale in self.encoding.scales]))
        return np.where(np.isnan(self.model.gaps), own, self.model.gaps)

    def _decoded(self, inputs: np.ndarray) -> np.ndarray:
        centres, gains = self._lines
        return centres + inputs / np.where(gains == 0, np.inf, gains)
