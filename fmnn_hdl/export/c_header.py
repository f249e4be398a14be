"""The C header: a network's names and scaling, and a driver for its registers."""

import json
import re
from binascii import crc_hqx
from collections.abc import Iterator

from fmnn_hdl.design import Design
from fmnn_hdl.design.adaptive import DeciderStage
from fmnn_hdl.design.bus import bus_profile
from fmnn_hdl.export.c_encoding import encoding_parts
from fmnn_hdl.export.options import BUSES, Export
from fmnn_hdl.export.text import defines, filled
from fmnn_hdl.gateware.buses import register_map
from fmnn_hdl.gateware.buses.profile import CoreProfile
from fmnn_hdl.gateware.commands import DATA_BITS, ExtendedOp
from fmnn_hdl.gateware.flash.core import FAILED, SAVE
from fmnn_hdl.gateware.interface.state import Region
from fmnn_hdl.spec import DISTANCE_UNIT, SLOWEST_RATE, shape_text

_SAVE_READS = 1_000_000  # of STATUS: several seconds on the fastest SPI
_PREFIX = re.compile(r'"(?:[^"\\]|\\.)*"|\b(fmnn|FMNN)(?=_)')  # text in quotes is passed over


def c_header(export: Export, design: Design | None = None) -> str:
    """One C99 file, whose names begin with the module's. It has a driver if that has a bus.

    Give the `design` if it has more stages than the export's own, as a board's does.
    """
    network = export.network
    parts = list(encoding_parts(network))
    if export.interface in BUSES:
        parts.append(_driver(design or export.design))
    title = f"For module {export.name}: a {shape_text(network.shape)} {network.kind} network"
    text = filled(
        "header.h", title=f"{title}, from fmnn-hdl.", sizes=_sizes(export), parts="\n".join(parts)
    )
    names = {"fmnn": export.name, "FMNN": export.name.upper()}
    return _PREFIX.sub(lambda found: names.get(found[0], found[0]), text)


def _sizes(export: Export) -> str:
    network, encoding = export.network, export.network.encoding
    sizes: dict[str, object] = {
        "columns": len(encoding.features),
        "inputs": encoding.n_inputs,
        "targets": len(encoding.target_names),
        "classes": len(encoding.labels),
        "answers": network.answers_per_row,
    }
    if learner := export.design.plan.learner:
        lowest, highest = learner.spec.weight_limits
        sizes |= {
            "weights": learner.synapses,
            "lowest_weight": f"({lowest})",
            "highest_weight": highest,
            "slowest_rate": SLOWEST_RATE,
        }
    return defines(sizes)


def _driver(design: Design) -> str:
    profile = bus_profile(design)
    patience = design.patience + _SAVE_READS * profile.has(ExtendedOp.FLASH)
    features = {
        "on_spi": int(design.plan.spi),
        "has_modes": int(design.find(DeciderStage) is not None),
        "has_examples": int(Region.EXAMPLES in design.regions),
        "distance_limit": DISTANCE_UNIT,
    }
    driver = filled(
        "driver.h",
        registers="\n".join(_registers()),
        commands=_commands(profile),
        features=defines(features),
        save=f"{SAVE:#06x}u",
        save_failed=FAILED,
        patience=f"{min(patience, 2**32 - 1)}UL",
    )
    return driver + (_backup(design.regions, profile.fingerprint) if design.regions else "")


def _backup(regions: dict[Region, int], fingerprint: int) -> str:
    """A weight takes two bytes, any other word one, and the checksum two."""
    return filled(
        "backup.h",
        words=", ".join(f"{regions.get(region, 0)}UL" for region in Region),
        regions=len(Region),
        bytes=sum(regions.values()) + regions.get(Region.WEIGHTS, 0) + 2,
        key=f"{crc_hqx(json.dumps(regions).encode(), fingerprint) or 1:#06x}",
    )


def _registers() -> Iterator[str]:
    for register in register_map.REGISTERS:
        yield defines({register.name: f"{register.offset:#04x}u /* {register.access} */"})
        for field in register.fields:
            name = f"{register.name}_{field.name}"
            yield defines({name: f"{field.mask:#x}UL /* {field.meaning} */"})
            if field.width > 1 and len(register.fields) > 1:
                yield defines({f"{name}_shift": field.low})
    yield defines({"status_errors": f"{register_map.STATUS.mask(*register_map.ERRORS):#x}UL"})


def _commands(profile: CoreProfile) -> str:
    words = {f"op_{op.name}": op.word for op in profile.commands}
    words |= {"op_data": (1 << DATA_BITS) - 1, "fingerprint": profile.fingerprint}
    return defines({name: f"{word:#06x}u" for name, word in words.items()})
