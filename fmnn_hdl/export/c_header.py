"""The C header: a network's names and scaling, and a driver for its registers."""

import json
import re
from binascii import crc_hqx
from collections.abc import Iterator

from fmnn_hdl.design import Design
from fmnn_hdl.design.adaptive import DeciderStage
from fmnn_hdl.design.bus import BusStage, bus_profile
from fmnn_hdl.export.c_encoding import encoding_parts
from fmnn_hdl.export.options import Export
from fmnn_hdl.export.text import defines, filled
from fmnn_hdl.gateware.buses import register_map
from fmnn_hdl.gateware.commands import DATA_BITS, ExtendedOp
from fmnn_hdl.gateware.flash.core import FAILED, SAVE
from fmnn_hdl.gateware.interface.state import Region
from fmnn_hdl.spec import DISTANCE_UNIT, SLOWEST_RATE, shape_text

_SAVE_READS = 1_000_000  # of STATUS: several seconds on the fastest SPI
_PREFIX = re.compile(r'"(?:[^"\\]|\\.)*"|\b(fmnn|FMNN)(?=_)')  # text in quotes is passed over


def c_header(export: Export) -> str:
    """One C99 file, whose names begin with the module's. It has a driver if that has a bus."""
    return design_header(export.design, export.name)


def design_header(design: Design, name: str = Export.name) -> str:
    """The same for any design, such as a board's."""
    network, encoding = design.stages[0].network, design.stages[0].network.encoding
    sizes: dict[str, object] = {
        "columns": len(encoding.features),
        "inputs": encoding.n_inputs,
        "targets": len(encoding.target_names),
        "classes": len(encoding.labels),
        "answers": network.answers_per_row,
    }
    if learner := design.plan.learner:
        lowest, highest = learner.spec.weight_limits
        sizes |= {"weights": learner.synapses, "lowest_weight": f"({lowest})"}
        sizes |= {"highest_weight": highest, "slowest_rate": SLOWEST_RATE}
    parts = [*encoding_parts(network), *([_driver(design)] if design.find(BusStage) else [])]
    title = (
        f"For module {name}: a {shape_text(network.shape)} {network.kind} network, from fmnn-hdl."
    )
    text = filled("header.h", title=title, sizes=defines(sizes), parts="\n".join(parts))
    names = {"fmnn": name, "FMNN": name.upper()}
    return _PREFIX.sub(lambda found: names.get(found[0], found[0]), text)


def _driver(design: Design) -> str:
    profile, regions = bus_profile(design), design.regions
    patience = design.patience + _SAVE_READS * profile.has(ExtendedOp.FLASH)
    words = {f"op_{op.name}": op.word for op in profile.commands}
    words |= {"op_data": (1 << DATA_BITS) - 1, "fingerprint": profile.fingerprint}
    features = {
        "on_spi": int(design.plan.spi),
        "has_modes": int(design.find(DeciderStage) is not None),
        "has_examples": int(Region.EXAMPLES in regions),
        "distance_limit": DISTANCE_UNIT,
    }
    driver = filled(
        "driver.h",
        registers=defines(dict(_registers())),
        commands=defines({name: f"{word:#06x}u" for name, word in words.items()} | features),
        save=f"{SAVE:#06x}u",
        save_failed=FAILED,
        patience=f"{min(patience, 2**32 - 1)}UL",
    )
    backup = filled(
        "backup.h",
        words=", ".join(f"{regions.get(region, 0)}UL" for region in Region),
        regions=len(Region),
        bytes=sum(regions.values()) + regions.get(Region.WEIGHTS, 0) + 2,  # with the checksum
        key=f"{crc_hqx(json.dumps(regions).encode(), profile.fingerprint) or 1:#06x}",
    )
    return driver + backup if regions else driver


def _registers() -> Iterator[tuple[str, object]]:
    for register in register_map.REGISTERS:
        yield register.name, f"{register.offset:#04x}u /* {register.access} */"
        for field in register.fields:
            yield f"{register.name}_{field.name}", f"{field.mask:#x}UL /* {field.meaning} */"
            if field.width > 1 and len(register.fields) > 1:
                yield f"{register.name}_{field.name}_shift", field.low
    yield "status_errors", f"{register_map.STATUS.mask(*register_map.ERRORS):#x}UL"
