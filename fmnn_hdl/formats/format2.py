"""What release 0.2 wrote to its files and to its boards' flash.

It had one box for each class, and for each class an equal share of the examples.
"""

import re
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from fmnn_hdl.errors import UserError
from fmnn_hdl.model.examples import TAGS, Examples
from fmnn_hdl.model.modes import Byte, Mode, Modes, SignedByte
from fmnn_hdl.networks.pulse import PulseNetwork
from fmnn_hdl.spec import SETTLED, ModeLayout, NetworkSpec

SHARE_FULL = 0x80  # in the first byte of a share's first slot, which otherwise counts its examples


class Box(msgspec.Struct, forbid_unknown_fields=True):
    low: tuple[SignedByte, ...]
    high: tuple[SignedByte, ...]
    limit: Byte


class Share(msgspec.Struct):
    rows: tuple[str, ...] = ()


class Shares(msgspec.Struct):
    rate: int
    shares: tuple[Share, ...]


class Fields(msgspec.Struct):
    """Those of a file that decide its modes and examples."""

    spec: NetworkSpec | None = None
    trained: bool = True
    boxes: tuple[Box, ...] = ()
    examples: Shares | None = None


def migrate(document: dict[str, Any]) -> None:
    """Bring a file of format 1 or 2 to format 3. Other new fields default to what it did."""
    old = msgspec.convert(document, Fields)
    spec, boxes = old.spec, old.boxes
    document.pop("boxes", None)
    if spec and not (boxes or old.trained):
        limit = 4 * spec.inputs >> ModeLayout(spec.inputs, 1, scaled=False).limit_shift
        boxes = (Box((127,) * spec.inputs, (-128,) * spec.inputs, limit),) * _shares(spec)
    if boxes:
        document["modes"] = msgspec.to_builtins(_modes(boxes))
    if spec and old.examples:
        blank = Examples.empty(spec, trained=old.examples.rate > 1)
        rows = [share.rows for share in old.examples.shares]
        document["examples"] = msgspec.to_builtins(_examples(spec, blank, rows))
    match document:
        case {"network": {"layers": [*layers]}}:
            for layer in filter(lambda each: isinstance(each, dict), layers):
                layer["kind"] = "weights"
    if not isinstance(encoding := document.get("encoding"), dict):
        return
    encoding["kind"] = "stream" if encoding.get("frames") else "table"
    encoding.pop("differences" if encoding.get("frames") else "frames", None)
    # Only the names of a recorded stream's columns held its rate.
    if "frames" in encoding and (rate := re.search(r"\[(\d+) Hz\]", str(encoding.get("features")))):
        encoding["sample_rate"] = float(rate[1])


def carried_over(network: PulseNetwork, words: Sequence[int]) -> PulseNetwork:
    """`network` with what a saved state of version 1 holds: weights, then boxes and examples."""
    spec, shares = network.spec, _shares(network.spec)
    weights, boxes, slots = np.split(
        np.array(words), np.cumsum([spec.synapses, shares * (1 + 2 * spec.inputs)])
    )
    examples = network.example_memory
    network = network.with_weights(weights)
    if len(boxes):
        edges = ((127 - x[2::2], x[1::2] - 128, int(x[0])) for x in boxes.reshape(shares, -1))
        saved = [Box(tuple(low.tolist()), tuple(high.tolist()), n) for low, high, n in edges]
        network = replace(network, modes=_modes(saved))
    if len(slots):
        columns, rows = spec.columns - spec.classifies, []
        for header, *own in slots.astype(np.uint8).reshape(shares, -1, max(columns, 2)):
            full, count = divmod(int(header[0]), SHARE_FULL)
            rows.append([row[:columns].tobytes().hex() for row in own[: None if full else count]])
        blank = replace(examples, rows=("",) * len(examples.rows))
        network = replace(network, examples=_examples(spec, blank, rows))
    return network


def _shares(spec: NetworkSpec) -> int:
    return spec.outputs + spec.first_class if spec.classifies else 1


def _modes(boxes: Sequence[Box]) -> Modes:
    """The box of a class that was never taught has each edge at the far end."""
    modes = (
        Mode(owner, box.limit)
        if (set(box.low), set(box.high)) == ({127}, {-128})
        else Mode(owner, box.limit, 255, SETTLED, box.low, box.high)
        for owner, box in enumerate(boxes)
    )
    return Modes(len(boxes[0].low), tuple(modes), scaled=False)


def _examples(spec: NetworkSpec, blank: Examples, shares: Sequence[Sequence[str]]) -> Examples:
    """Put each class's rows in its slots. They were kept without their class."""
    rows = list(blank.rows)
    for number, share in enumerate(shares):
        free = [n for n, x in enumerate(blank.owners) if x == number % TAGS and not rows[n]]
        if len(share) > len(free):
            raise UserError(f"class {number} has {len(share)} examples, and room for {len(free)}")
        for slot, row in zip(free, share, strict=False):
            rows[slot] = row + f"{number:02x}" * spec.classifies
    return replace(blank, rows=tuple(rows), averaged=not any(rows))
