"""The part of the C header that stands for a network's `Encoding`: names and scaling."""

import math
import re
import textwrap
from collections.abc import Iterable, Iterator

import numpy as np

from fmnn_hdl.data.encoding import Encoding, StreamEncoding
from fmnn_hdl.data.encoding.features import Feature
from fmnn_hdl.data.reading.cells import quoted, unit_in
from fmnn_hdl.data.table import Table
from fmnn_hdl.errors import UserError
from fmnn_hdl.export import integer_scaling
from fmnn_hdl.export.integer_scaling import IntegerScale, input_scale, target_scale
from fmnn_hdl.export.text import answer_lines, defines, filled
from fmnn_hdl.networks.network import SavedNetwork

_PLAIN = re.compile(r"[ !#-)+->@-\[\]-~]")  # not " or \, nor the * of a comment or a trigraph's ?
_MOST_ZERO = 1 << 60  # counts


def encoding_parts(network: SavedNetwork) -> Iterator[str]:
    """The sections of the header, in order."""
    encoding, features = network.encoding, network.encoding.features
    yield _names_part(encoding)
    numbers = [] if encoding.frames else [each for each in features if not each.categories]
    regressed = () if encoding.classifies else encoding.target_names
    scales = {x.column: input_scale(x.column, x.scales[0], encoding.lowest) for x in numbers}
    scales |= {name: target_scale(encoding, number) for number, name in enumerate(regressed)}
    if regressed or not encoding.frames:
        yield _scaling_part(scales)
    if isinstance(encoding, StreamEncoding):
        yield _stream_facts(encoding)
        if not encoding.sensor:
            yield filled("samples.h", channels=_rows(map(_channel, features)))
    else:
        yield _inputs_part(encoding)
    if regressed:
        meanings = (f"{{{zero!r}, {step!r}}}," for _, zero, step in answer_lines(network))
        yield filled("targets.h", first_target_scale=len(numbers), meanings=_rows(meanings))


def _string(text: str) -> str:
    """Users' text as a string literal in ASCII."""
    characters = map(chr, text.encode())
    escaped = (each if _PLAIN.match(each) else f"\\{ord(each):03o}" for each in characters)
    return f'"{"".join(escaped)}"'


def _rows(items: Iterable[str], empty: str = "0") -> str:
    """An array's items, one a line. C has no empty array."""
    return "\n".join(f"    {item}" for item in items) or f"    {empty}"


def _names(texts: Iterable[str]) -> str:
    return _rows(f"{_string(text)}, /* {number} */" for number, text in enumerate(texts))


def _wrapped(items: Iterable[object]) -> str:
    return textwrap.indent(textwrap.fill(", ".join(map(str, items)), 96), "    ")


def _names_part(encoding: Encoding) -> str:
    columns: list[str] = []
    categories: list[str] = []
    first_input = numbers = 0
    for column, each in enumerate(encoding.features):
        first = len(categories) if each.categories else numbers
        columns.append(f"{{{first_input}, {len(each.categories)}, {first}, {each.others:d}}},")
        for number, category in enumerate(each.categories):
            categories.append(f"{_string(category)}, /* {number} of column {column} */")
        first_input, numbers = first_input + len(each.scales), numbers + (not each.categories)
    return filled(
        "names.h",
        columns=_rows(columns),
        column_names=_names(each.column for each in encoding.features),
        units=_names(each.unit or unit_in(each.column) for each in encoding.features),
        category_names=_rows(categories),
        target_names=_names(encoding.target_names),
        labels=_names(encoding.labels),
    )


def _scaling_part(scales: dict[str, IntegerScale]) -> str:
    lines: list[str] = []
    entries = []
    for name, (decimals, own, last) in scales.items():
        remark = f"{_string(name)}, in units of 1e{-decimals}"
        entries.append(f"{{{last}LL, {len(lines)}, {len(own)}, {decimals}}}, /* {remark} */")
        for first, offset, slope in own:
            lines.append(f"{{{first}LL, {offset:#018x}ULL, {slope % 2**64:#018x}ULL}},")
    return filled(
        "scaling.h",
        lines=_rows(lines, "{0, 0, 0}"),
        scales=_rows(entries, "{0, 0, 1, 0}"),
        most_units=f"{integer_scaling.MOST_UNITS}LL",
        fraction_bits=integer_scaling.FRACTION_BITS,
    )


def _inputs_part(encoding: Encoding) -> str:
    indicators = (x.quantize(np.array([0.0, 1.0]), encoding.lowest) for x in encoding.scales)
    empty = {x.column: np.array([""] if x.categories else [np.nan]) for x in encoding.features}
    updates = ""
    for number, difference in enumerate(encoding.differences, len(encoding.scales)):
        gaps = f"is_gap[{difference.first}] || is_gap[{difference.second}] ? 0 : "
        value = gaps * difference.heeds_gaps + f"fmnn_clip_({difference.formula('inputs')})"
        updates += f"  inputs[{number}] = {value};\n"
    return filled(
        "inputs.h",
        input_bias=integer_scaling.INPUT_BIAS,
        indicators=_wrapped(f"{{{no},{yes}}}" for no, yes in indicators),
        gaps=_wrapped(encoding.inputs(Table.from_arrays(empty))[0]),
        differences=updates,
    )


def _stream_facts(encoding: StreamEncoding) -> str:
    frames = encoding.frames
    facts: dict[str, object] = {
        "frame": f"{frames.frame} /* samples of each channel */",
        "hop": frames.hop,
        "events": f"{bool(frames.onset):d} /* if 1, a frame begins only where an event does */",
    }
    if rate := encoding.sample_rate:
        facts["sample_rate"] = f"{rate:.12g} /* Hz; another rate gives wrong answers */"
    if encoding.sensor:
        facts["sensor"] = f"{_string(encoding.sensor)} /* its counts are the samples */"
    return defines(facts) + "\n"


def _channel(feature: Feature) -> str:
    (scale,) = feature.scales
    (mantissa, exponent), zero = math.frexp(scale.gain), scale.centre * scale.gain
    if mantissa != 0.5 or zero % 2 or abs(zero) > _MOST_ZERO:
        raise UserError(
            f"Channel {quoted(feature.column)} has the centre {scale.centre:g} and the gain "
            f"{scale.gain:g}. A header needs a power of two, and an even number of counts as zero."
        )
    return f"{{{int(zero)}LL, {exponent - 1}}}, /* {_string(feature.column)} */"
