"""What a board knows of a network's columns: their units, and digests that stand for them.

A pulse rate is stored as a share of full scale. The column's name carries that unit, as in
`x0 [20000 Hz]`, so that it passes from a recording through any training to the build. A
sensor's sample rate is carried in the same way.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from fmnn_hdl.data.encoding import Encoding
from fmnn_hdl.data.reading.cells import fold
from fmnn_hdl.gateware.link.identity import fingerprint
from fmnn_hdl.gateware.standalone.layout import PinLayout

_UNIT = re.compile(r"\s*\[(\d+) Hz\]$", re.IGNORECASE)


def input_name(name: str, layout: PinLayout) -> str:
    """An input column's name, with the unit in which these pins read it."""
    return with_rate(name, layout.full_scale_hz) if layout.pulsed_inputs else name


def target_name(name: str, layout: PinLayout) -> str:
    """A target's name, with the unit in which these pins read it. A class has none."""
    has_unit = layout.pulsed_targets and not layout.classes
    return with_rate(name, layout.full_scale_hz) if has_unit else name


def with_rate(name: str, hertz: int) -> str:
    """A column's name, ending with a pulse rate's full scale or a sensor's sample rate."""
    return f"{_UNIT.sub('', name)} [{hertz} Hz]"


def with_units(encoding: Encoding, layout: PinLayout) -> Encoding:
    """`encoding`, with its columns named as a recording of these pins names them."""
    features = (replace(each, column=input_name(each.column, layout)) for each in encoding.features)
    targets = (target_name(name, layout) for name in encoding.target_names)
    return replace(encoding, features=tuple(features), target_names=tuple(targets))


def recorded_rates(encoding: Encoding) -> dict[str, int]:
    """The full scale or sample rate, in hertz, of each column that names one."""
    names = [*(feature.column for feature in encoding.features), *encoding.target_names]
    return {name: int(unit[1]) for name in names if (unit := _UNIT.search(name))}


def bare_name(name: str) -> str:
    """A column's name without its unit, case or stray spaces."""
    return fold(_UNIT.sub("", name))


def columns_digest(encoding: Encoding) -> int:
    """Sixteen bits that stand for the names and order of the columns, categories and labels.

    Scaling and units are left out. The digest is built into logic, and a network that is trained
    again on the same columns must keep its place and route. A front end is part of the design, so
    it counts, with its gains and offsets.
    """
    inputs = [(bare_name(feature.column), feature.categories) for feature in encoding.features]
    parts = [inputs, [*map(bare_name, encoding.target_names)], encoding.labels]
    return fingerprint(*parts, *filter(None, [encoding.frames])) & 0xFFFF


def state_key(
    network: Any, regions: Mapping[str, Sequence[int]], taught: Sequence[int] = ()
) -> int:
    """What ties a saved state to one pulse network: its spec, its encoding and its first words.

    `taught` are the weights that a design ends with if it learns a table at power-on. A state that
    was saved before would otherwise replace what a new table has taught.
    """
    return fingerprint(network.spec.signature, _in_use(network.encoding), regions, taught)


def _in_use(value: object) -> object:
    """`value` without notes, or fields at their defaults: a new field must not change a key."""
    if isinstance(value, tuple):
        return [*map(_in_use, value)]
    if not isinstance(value, msgspec.Struct):
        return value
    fields = sorted(msgspec.structs.fields(value), key=lambda field: field.encode_name)
    return {
        field.encode_name: _in_use(own)
        for field in fields
        if (own := getattr(value, field.name)) != field.default and field.name != "notes"
    }
