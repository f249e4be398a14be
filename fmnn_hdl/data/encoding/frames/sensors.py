"""Which of a sensor's channels a column stands for, and how its values become that one's counts."""

import math
import re
from collections.abc import Sequence

import numpy as np

from fmnn_hdl.data.encoding.features import Feature
from fmnn_hdl.data.encoding.frames.samples import RAW
from fmnn_hdl.data.encoding.frames.timing import RATE_UNIT
from fmnn_hdl.data.encoding.scaling import Scale
from fmnn_hdl.data.reading.cells import PCM, listed, plain_unit, quoted, unit_in
from fmnn_hdl.data.table import Table
from fmnn_hdl.errors import UserError

MOTION = ("ax", "ay", "az", "gx", "gy", "gz")
G, DEGREE = 8192, 32.8  # an MPU-6050's counts for 1 g, and for 1°/s
SPEECH = 1310  # the RMS of a microphone's `sound` at 65 dB SPL
COUNTS = "counts"
# Each unit's spellings, the first letter of the channels that measure it, and their counts for it.
UNITS = {
    "g": ("gs?", "a", G),
    "mg": ("mg", "a", G / 1000),
    "m/s²": ("m/?s/?[2s]|ms[-\N{MINUS SIGN}]2|mps2", "a", G / 9.80665),
    "deg/s": ("/s|dps", "g", DEGREE),
    "mdps": ("mdps", "g", DEGREE / 1000),
    "rad/s": ("rad(ians)?/?s", "g", math.degrees(DEGREE)),
    COUNTS: (rf"counts?|lsb|raw|(?i:{RATE_UNIT.pattern})", "", 1),  # `record` gives the rate there
}
KINDS = {"a": r"a|ac|acc\w*|g ?f|g ?force", "g": r"g|w|gy|gyr\w*|omega|rotation ?rate|angular"}
FASTEST_TURN = 35  # rad/s, which is 2,000°/s: the limit of phones' gyroscopes

Converted = tuple[tuple[Feature, ...], str]  # the channels with their scales, and a note


def _unit(text: str) -> str | None:
    """The key of `UNITS` for which `text` is a spelling, if there is one."""
    return next((x for x in UNITS if re.fullmatch(UNITS[x][0], plain_unit(text))), None)


def _meaning(feature: Feature) -> tuple[str, str, str]:
    """The kind of channel that a column is named for, its axis and its unit; each may be empty."""
    name = re.sub(r"[\[(].*|[Aa]xis|(?<=[a-z])(?=[A-Z])|[\W_]", " ", feature.column).lower()
    name = re.sub(rf"\b({KINDS['a']}|{KINDS['g']})([xyz])\b", r"\1 \2", name)
    unit = feature.unit or unit_in(feature.column)
    if not (found := re.fullmatch(r"(.*)\b([xyz])\b(.*)", name)):
        return "", "", unit
    before, axis, after = found.groups()
    words, unit = (before, unit or after) if _unit(after) else (f"{before} {after}", unit)
    kind = next((x for x in KINDS if re.search(rf"\b({KINDS[x]})\b", words)), "")
    return kind, axis if kind or not words.strip() else "", unit


def _motion_channels(features: Sequence[Feature]) -> list[str]:
    """Each column's channel, or "". A unit outweighs a name, as in `gx [g]`, unless two clash."""
    meanings = [*map(_meaning, features)]
    by_name = [kind + axis for kind, axis, _ in meanings]
    by_unit = [(UNITS[_unit(unit) or COUNTS][1] or kind) + axis for kind, axis, unit in meanings]
    for names in (by_unit, by_name):
        names = [name if name in MOTION else "" for name in names]
        if len({*names} - {""}) == sum(map(bool, names)):
            return names
    columns = listed([each.column for each in features], 12)
    raise UserError(f"Two of {columns} mean the same channel. Leave one out with --ignore.")


def pair_channels(features: Sequence[Feature], sensor: str, *, converted: bool) -> dict[str, str]:
    """The column that each channel feeds, in the sensor's order. Refuses if they would not suit.

    Columns whose names say nothing are paired in order, if there is one for each channel.
    """
    columns, advice = [each.column for each in features], f"`fmnn train --sensor {sensor}`"
    channels, names = list(MOTION), _motion_channels(features)
    if sensor == "i2s":
        is_sound = features[0].unit == PCM or columns[0].casefold().startswith("sound")
        channels = ["sound" if is_sound else "pcm"]
    names = names if any(names) else channels
    if len(names) != len(columns) or not {*names} <= {*channels}:
        raise UserError(
            f"The {sensor} sensor gives {listed(channels)}, but the network takes "
            f"{listed(columns, 12)}. It needs some of those columns, or as many under other names."
        )
    for each in features:
        in_counts = each.scales[0] == RAW and _unit(_meaning(each)[2] or COUNTS) == COUNTS
        if not (converted or in_counts):
            raise UserError(
                f"Column {quoted(each.column)} is not in the whole counts that the sensor gives. "
                f"Use {advice}, which converts it."
            )
    if names != sorted(names):
        raise UserError(
            f"The sensor gives {listed(channels)} in that order, but the network takes "
            f"{listed(columns)}. Use {advice}, which pairs them by meaning."
        )
    return dict(zip(names, columns, strict=True))


def sensor_rate(sensor: str, rate: float | None, *, chosen: bool) -> float:
    """The sensor's nearest rate to the recordings'. Sound gets at most 16 kHz, unless `chosen`."""
    from fmnn_hdl.gateware.sensors.catalog import SENSORS  # Amaranth loads slowly

    if sensor not in SENSORS:
        raise UserError(f"--sensor must be one of {', '.join(SENSORS)}, not {sensor!r}.")
    if not rate:
        raise UserError("The recordings do not say their sample rate. Give it with --sample-rate.")
    wanted = min(rate, SENSORS[sensor].usual_hz) if sensor == "i2s" and not chosen else rate
    return float(min(SENSORS[sensor].rates_hz, key=lambda hz: abs(hz - wanted)))


def as_motion(table: Table, features: Sequence[Feature]) -> Converted:
    """The columns that an MPU-6050 can deliver, in its order."""
    found = dict(zip(_motion_channels(features), features, strict=True))
    if not (paired := {name: found[name] for name in MOTION if name in found}):
        raise UserError(
            f"{table.source}: no column is named for a channel of the sensor. Name them "
            f"{listed(MOTION)}, with their units, as in `ax [m/s²]` and `gx [deg/s]`."
        )
    converted, notes = [], []
    for channel, each in paired.items():
        stated = _meaning(each)[2]
        if not (unit := _unit(stated) if stated else _likely_unit(table, paired, channel)):
            known = [name for name in UNITS if UNITS[name][1] in (channel[0], "")]
            raise UserError(
                f"{table.source}: the unit of column {quoted(each.column)} is not known. End its "
                f"name with one of {listed(known)}, as in `{channel} [{known[0]}]`."
            )
        converted.append(Feature(each.column, (Scale(0.0, float(UNITS[unit][2])),), unit=unit))
        notes.append(f"{channel} from {quoted(each.column)} in {unit}")
    unused = [each.column for each in features if each not in paired.values()]
    rest = f" It has no channel for {listed(unused)}." if unused else ""
    return tuple(converted), f"The sensor's counts are made: {', '.join(notes)}.{rest}"


def _likely_unit(table: Table, paired: dict[str, Feature], channel: str) -> str | None:
    """Gravity tells an accelerometer's unit. A gyroscope's shows if it is too large for rad/s."""
    forces = [table.numbers(paired[name].column) for name in MOTION[:3] if name in paired]
    gravity = np.nanmedian(np.linalg.norm(forces, axis=0)) if len(forces) == 3 else 0
    units = [x for x in UNITS if UNITS[x][1] != "g" and 0.7 < gravity * UNITS[x][2] / G < 1.5]
    if channel[0] == "a" or units == [COUNTS]:
        return next(iter(units), None)
    turns = (table.numbers(paired[name].column) for name in MOTION[3:] if name in paired)
    fastest = max(np.nanquantile(abs(each), 0.999) for each in turns)
    return "deg/s" if units and FASTEST_TURN < fastest <= math.degrees(FASTEST_TURN) else None


def lacks_gravity(features: Sequence[Feature], samples: np.ndarray) -> bool:
    """True of a phone's linear acceleration, whose means are not those that a sensor would give."""
    forces = samples[:: len(samples) // 10_000 + 1, :3].astype(float)
    has_all = _motion_channels(features)[:3] == [*MOTION[:3]]
    return has_all and bool(np.median(np.linalg.norm(forces, axis=1)) < G / 2)


def as_sound(table: Table, features: Sequence[Feature]) -> Converted:
    """A file does not say how loud its sound was, so it is taken to be ordinary speech."""
    if len(features) > 1:
        raise UserError(
            f"{table.source} has {len(features)} channels, and a microphone gives one. Leave the "
            "others out with --ignore."
        )
    if _unit(table.unit(column := features[0].column)) == COUNTS:
        return tuple(features), "The sound is in the microphone's own counts."
    values = table.signal(column)
    blocks = np.resize(values, (max(len(values) // 256, 1), 256))[:: len(values) // 5_000_000 + 1]
    if not (powers := np.nan_to_num(blocks.var(axis=1))).any():
        raise UserError(f"{table.source} holds only silence.")
    gain = float(f"{SPEECH / np.sqrt(powers[powers > powers.mean() / 40].mean()):.2g}")  # no pauses
    scale = Scale(float(np.rint(np.nanmean(blocks) * gain) / gain), gain)
    note = f"The sound is multiplied by {gain:g}, to what the microphone gives at 65 dB SPL."
    return (Feature(column, (scale,), unit=PCM),), note


def in_learned_unit(table: Table, feature: Feature) -> np.ndarray:
    """A converted column's values, from a table that may give them in another unit."""
    values, (scale,) = table.signal(feature.column), feature.scales
    unit, learned = _unit(table.unit(feature.column)), _unit(feature.unit)
    if not unit or not (unit == COUNTS or (learned and UNITS[learned][1] in (UNITS[unit][1], ""))):
        table.require_unit(feature.column, feature.unit or COUNTS)
    elif unit != learned:
        return values * (UNITS[unit][2] / scale.gain) + scale.centre
    return values
