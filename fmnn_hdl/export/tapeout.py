"""A saved network as a Tiny Tapeout project."""

import json
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np

from fmnn_hdl.design.bus import HEADER
from fmnn_hdl.errors import UserError
from fmnn_hdl.export.c_header import c_header
from fmnn_hdl.export.module import describe_rows
from fmnn_hdl.export.options import Export
from fmnn_hdl.export.testbench import bus_steps, expected_exchange
from fmnn_hdl.export.text import filled
from fmnn_hdl.files import backup_folder, write_whole
from fmnn_hdl.gateware.buses import register_map as regs
from fmnn_hdl.gateware.commands import ExtendedOp, Op
from fmnn_hdl.networks.network import SavedNetwork
from fmnn_hdl.spec import shape_text
from fmnn_hdl.targets.asic import process
from fmnn_hdl.targets.asic.netlist import silicon_verilog
from fmnn_hdl.targets.asic.pins import UIO, TapeoutPins

logger = logging.getLogger(__name__)

SHUTTLE = "ttihp26a"
# These belong to a shuttle, so a copy of a later one's template keeps its own.
_SHUTTLE_FILES = (".github/workflows/gds.yaml", "src/config.json", "test/requirements.txt")
_TEST_ROWS = 3  # a netlist simulates slowly


@dataclass(frozen=True)
class Project:
    """`network` behind an SPI port, in the top module `name`. It has `known` if it has modes."""

    network: SavedNetwork
    name: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"tt_um_\w+", self.name, re.ASCII):
            raise UserError(
                f"--name must be tt_um_ and then letters, digits or underscores, not {self.name!r}."
            )

    @cached_property
    def export(self) -> Export:
        return Export(network=self.network, interface="spi", silicon=True)

    @cached_property
    def verilog(self) -> str:
        return silicon_verilog(TapeoutPins(self.export.component(), self._answer_shift), self.name)

    @cached_property
    def area(self) -> float:
        """Of its cells, in square micrometres."""
        return process.cell_area(self.verilog)

    @property
    def tiles(self) -> str:
        return process.tiles_for(self.area)

    def write(self, folder: Path, author: str) -> Path | None:
        """Write the project. If that changes any files, return a folder with copies of them."""
        files = {folder / name: text for name, text in self._files(author).items()}
        if not (folder / "info.yaml").exists() and (found := [*filter(Path.exists, files)]):
            raise UserError(f"{found[0]} would be lost. Name a new folder, or a project's.")
        copies = backup_folder() / "tapeout" / f"{datetime.now():%Y%m%d-%H%M%S.%f}"
        for path, text in files.items():
            name = path.relative_to(folder).as_posix()
            if path.exists() and (name in _SHUTTLE_FILES or path.read_bytes() == text.encode()):
                continue
            if path.exists():
                write_whole(copies / name, path.read_bytes())
            write_whole(path, text)
        return copies if copies.exists() else None

    @property
    def _answer_shift(self) -> int | None:
        network = self.network
        return None if network.encoding.classifies else max(network.top_answer.bit_length() - 8, 0)

    def _files(self, author: str) -> dict[str, str]:
        network, export, shift = self.network, self.export, self._answer_shift
        classifies, shape = network.encoding.classifies, shape_text(network.shape)
        does = "learns on the chip by back-propagation" if network.learner else "has fixed weights"
        pins = {f"{port}[{n}]": "" for port in ("ui", "uo", "uio") for n in range(8)}
        pins |= {f"uo[{n}]": f"{'CLASS' if classifies else 'ANSWER'}{n}" for n in range(8)}
        pins |= {f"uio[{n}]": use for n, use in enumerate(UIO)}
        commands = [f"{op.pattern} {op.name:12} {op.effect}" for op in export.design.commands]
        facts = {
            "name": self.name,
            "title": f"Neural network {shape}",
            "author": json.dumps(author, ensure_ascii=False),  # JSON is also YAML
            "description": f"A {shape} neural network that {does}.",
            "clock_hz": process.CLOCK_HZ,
            "clock_mhz": process.CLOCK_HZ // 1_000_000,
            "tiles": self.tiles,
            "shuttle": SHUTTLE,
            "pinout": "\n".join(f'  {pin}: "{use}"' for pin, use in pins.items()),
            "registers": regs.manual_table(),
            "remarks": "" if network.modes else "It does not judge rows, so `known` is always 1.",
            "rows": "\n".join(
                ["Commands; x is their data.", *commands, "", *describe_rows(export)]
            ),
            "fingerprint": f"{export.profile.fingerprint:#06x}",
            "question": f"0x{(ExtendedOp.DECIDE if classifies else Op.PREDICT).word:04X}",
            "answer": "the class" if shift is None else f"ANSWER, divided by {1 << shift}",
            "patience": export.design.patience,
        }
        templates = ["info.yaml", "docs/info.md", "test/Makefile", "test/tb.v", "test/test.py"]
        return {
            path: filled(f"tapeout/{Path(path).name}.in", **facts)
            for path in (*templates, *_SHUTTLE_FILES)
        } | {
            f"src/{self.name}.v": self.verilog,
            "test/steps.json": json.dumps(list(self._test_steps())).replace("], ", "],\n "),
            HEADER: c_header(export),
        }

    def _test_steps(self) -> Iterator[tuple[str, int, int, int]]:
        """An action, and its register's offset, size in bytes, and word."""
        encoding, shift = self.network.encoding, self._answer_shift
        size = (_TEST_ROWS, encoding.n_inputs)
        inputs = np.random.default_rng(0).integers(encoding.lowest, 128, size, np.int8)
        commands, answers = expected_exchange(self.export, inputs)
        yield "WRITE", regs.INTERRUPT.offset, 1, regs.INTERRUPT.word(enable=1)
        for action, register, word in bus_steps(self.export, commands, answers.tolist()):
            yield action, register.offset, register.size, word
            if register is (regs.RESULT if shift is None else regs.ANSWER):
                shown = regs.RESULT.layout.from_bits(word).label if shift is None else word >> shift
                yield "PINS", 0, 0, shown & 0xFF


def fitted_project(
    network: SavedNetwork, name: str | None = None, known: bool | None = None
) -> Project:
    """The smallest project for `network`. By default it has `known` if that takes no more tiles."""
    if learner := network.learner:  # refuse a hopeless one before any tool runs
        ring_bits = learner.synapses * (learner.spec.weight_bits + learner.spec.ddfs_bits - 1)
        process.tiles_for(ring_bits * process.FLIP_FLOP)
    if known and not network.modes:
        raise UserError("--known needs a trained network, whose modes say which rows are known.")
    if known is False and network.detects_anomalies:
        raise UserError("An anomaly detector's answer is `known`, so it cannot be left out.")
    name = name or f"tt_um_fmnn_{Export(network=network).profile.fingerprint:04x}"
    whole = Project(network, name)
    if known or network.detects_anomalies:
        return whole
    # With no modes the chip knows every row. The model does so only for a trained network.
    network = learner.with_weights(learner.weights) if learner else network
    small = Project(msgspec.structs.replace(network, modes=None), name)
    if known is None and network.modes:
        if process.room(small.tiles) >= whole.area:
            return whole
        logger.warning(
            "The chip gives no `known` or distance: with them it would outgrow %s tiles, at "
            "%s µm². --known adds them.",
            small.tiles,
            f"{whole.area:,.0f}",
        )
    return small
