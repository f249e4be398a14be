"""Rows from pins: a network's scaling, as the look-up tables that tie it to them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fmnn_hdl.board.columns import recorded_rates
from fmnn_hdl.data.encoding import Encoding
from fmnn_hdl.data.reading.cells import listed, quoted
from fmnn_hdl.design.adaptive import ExamplesStage
from fmnn_hdl.design.standalone import StandaloneStage
from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware.standalone.layout import COUNT_BITS, FULL_COUNT, PinLayout
from fmnn_hdl.gateware.standalone.pin_source import PinSource
from fmnn_hdl.spec import LEVEL_BITS, check_range

DEFAULT_FULL_SCALE = 100_000
LOWEST_FULL_SCALE = 100  # Hz, at which an interval lasts 2.5 s
HIGHEST_FULL_SCALE = 30_000_000
_TOP = ((1 << COUNT_BITS) - 1) / FULL_COUNT  # the highest value that a pin can read
_LEEWAY = 0.1
_IN_SHARES = (
    "but a pin carries 0 to 1: its rate as a share of full scale, or its level. "
    "Train on a table in those units, such as `fmnn record` makes."
)


class PinsStage(StandaloneStage):
    name = "pins"

    def wanted(self) -> bool:
        return bool(self.plan.pins)

    def prepare(self) -> None:
        encoding, options = self.network.encoding, self.plan.pins
        assert options
        _require_shares(encoding)
        targets = options.targets or ("levels" if encoding.classifies else options.inputs)
        self.layout = layout = PinLayout(
            inputs=encoding.n_inputs,
            targets=len(encoding.target_names),
            classes=len(encoding.labels),
            pulsed_inputs=options.inputs == "pulses",
            pulsed_targets=targets == "pulses",
            taught=bool(self.inner.find(ExamplesStage)),
            full_scale_hz=_full_scale(encoding, options.full_scale_hz),
        )
        self.cells = 60 + sum(22 if column.pulsed else 4 * column.pins for column in layout.columns)
        self.memories = [(8, len(layout.columns) << layout.reading_bits)]
        self.reports = not self.target.is_small
        self.answer_on(layout)

        form = "pulses" if layout.pulsed_inputs else "level"
        inputs = [f"input {feature.column} ({form})" for feature in encoding.features]
        inputs += [*self.target_uses("teach"), "ground it to learn"] * layout.taught
        self.pin_uses = {"pins": inputs, "outputs": self.target_uses("output")}

    def source(self) -> PinSource:
        values = np.concatenate(list(_values(self.network.encoding, self.layout))).astype(np.uint8)
        return PinSource(self.layout, values.tolist(), clock_hz=self.target.clock_hz)

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"pins": self.layout}

    def notes(self) -> list[str]:
        return [str(self.layout), *super().notes()]


def _full_scale(encoding: Encoding, hertz: int | None) -> int:
    recorded = recorded_rates(encoding)
    if len(set(recorded.values())) > 1:
        raise UserError(
            f"The columns {listed(list(recorded))} were recorded at different full scales, "
            "and a board has one. Record them together."
        )
    if hertz is None:
        hertz = next(iter(recorded.values()), DEFAULT_FULL_SCALE)
    check_range("The full scale, in hertz,", hertz, LOWEST_FULL_SCALE, HIGHEST_FULL_SCALE)
    for name, own in recorded.items():
        if own != hertz:
            raise UserError(
                f"Column {quoted(name)} was recorded at a full scale of {own:,} Hz, so the "
                f"network would misread pins at {hertz:,} Hz. Leave out --full-scale."
            )
    return hertz


def _require_shares(encoding: Encoding) -> None:
    if encoding.frames:
        raise UserError("--pins gives single rows, and this network takes frames. Use --sensor.")
    if encoding.differences:
        raise UserError(
            "This network takes the difference of two columns, which pins cannot give it. "
            "Train it on a table whose columns run from 0 to 1."
        )
    for feature in encoding.features:
        name = quoted(feature.column)
        if feature.categories:
            raise UserError(
                f"Column {name} holds text, which no pin can carry. "
                "Train again with --ignore, or with a column of 0 and 1 in its place."
            )
        low, high = feature.scales[0].span()
        centred = -_LEEWAY <= (low + high) / 2 <= _TOP + _LEEWAY
        if high - low > 4 * _TOP or (high > low and not centred):
            raise UserError(f"Column {name} runs from {low:.4g} to {high:.4g}, {_IN_SHARES}")
    for target, (low, high) in zip(encoding.target_names, encoding.ranges, strict=False):
        if low < 0 or high > _TOP:
            raise UserError(f"Column {quoted(target)} runs from {low:g} to {high:g}, {_IN_SHARES}")


def _values(encoding: Encoding, layout: PinLayout) -> Iterator[np.ndarray]:
    """For each column that comes in, what the host would make of each reading in a table."""
    readings = np.arange(1 << layout.reading_bits)
    for feature in encoding.features:
        yield feature.scales[0].quantize(readings / layout.input.full, encoding.lowest)
    if layout.taught and layout.classes:
        yield layout.class_of(readings)
    elif layout.taught:
        for meanings in encoding.from_levels(np.arange(1 << LEVEL_BITS)[:, None]).T:
            yield np.abs(readings[:, None] / layout.target.full - meanings).argmin(axis=1)
