"""What a user may choose about training, and the spec that follows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from fmnn_hdl.data.encoding import Encoding
from fmnn_hdl.data.encoding.choices import ColumnChoices
from fmnn_hdl.data.table import Table
from fmnn_hdl.networks.pulse import outputs_for
from fmnn_hdl.spec import NetworkSpec, Preset, Task, check_range
from fmnn_hdl.training import defaults
from fmnn_hdl.training.balance import ClassWeight
from fmnn_hdl.training.sizing import Room, sized_spec


@dataclass(frozen=True, kw_only=True)
class TrainingOptions(ColumnChoices):
    """A user's choices; None leaves one to the table.

    Attributes
    ----------
    rows
        Choose the defaults for a table of at least this many rows.
    room
        The board that the network is meant for. The hidden layer is sized to it.
    """

    hidden: tuple[int, ...] | None = None
    preset: Preset | None = None
    window: int | None = None
    ticks: int | None = None
    predict_ticks: int | None = None
    offset: int | None = None
    presentations: int | None = None
    rate: int | None = None
    stages: int | None = None
    class_weight: ClassWeight = None
    seed: int = 0
    reserve: Sequence[str] | None = None
    rows: int = 0
    room: Room | None = None

    def __post_init__(self) -> None:
        check_range("the seed", self.seed, 0, 2**32 - 1)

    def scaling(self, table: Table) -> dict[str, Any]:
        rows = max(len(table), self.rows)
        return {
            "spread": defaults.default_spread(rows),
            "bell_spread": defaults.GENTLE_SPREAD * (len(table.names) > defaults.FEW_COLUMNS),
            "differences": rows >= defaults.SHARP_FROM and not self.framed,
            "bipolar": NetworkSpec.preset(self.preset or "tuned", (1, 1)).bipolar,
            "reserve": self.reserve,
            "levels": defaults.LEVELS[self.preset or "tuned"],
        }

    def spec(self, encoding: Encoding, rows: int) -> NetworkSpec:
        task: Task = "classify" if encoding.classifies else "regress"
        outputs, rows = outputs_for(encoding), max(rows, self.rows)
        if self.hidden is not None:
            hidden = self.hidden
        elif encoding.frames:
            # Even a few frames gain from this many neurons. More would not keep up with a sensor.
            usual = 16 if encoding.n_inputs <= 16 else 32 if encoding.n_inputs < 96 else 48
            hidden = (max(usual, min(outputs, 64)),)
        else:
            hidden = defaults.default_hidden(rows, outputs, task)

        def spec_with(hidden: tuple[int, ...]) -> NetworkSpec:
            shape, preset = (encoding.n_inputs, *hidden, outputs), self.preset or "tuned"
            changes = {"window": self.window, "ticks": self.ticks, "offset": self.offset}
            return self._counting(
                NetworkSpec.preset(preset, shape, task=task, rows=rows, **changes)
            )

        if self.room is None:
            return spec_with(hidden)
        chosen = self.hidden is not None
        return sized_spec(spec_with, spec_with(hidden), encoding, rows, self.room, chosen=chosen)

    def _counting(self, spec: NetworkSpec) -> NetworkSpec:
        ticks = spec.predict_ticks if self.predict_ticks is None else self.predict_ticks
        return msgspec.structs.replace(spec, predict_ticks=ticks)

    def allows(self, spec: NetworkSpec) -> bool:
        """Whether `spec`, such as a board's, has the arithmetic that these options ask for."""
        return all(self.arithmetic_agrees(spec).values())

    def arithmetic_agrees(self, spec: NetworkSpec) -> dict[str, bool]:
        return {
            "window": self.window is None or {self.window} == set(spec.windows),
            "ticks": self.ticks in (None, spec.learn_ticks),
            "prediction ticks": self.predict_ticks in (None, spec.predict_ticks),
            "offset": self.offset in (None, spec.hidden_offset),
        }
