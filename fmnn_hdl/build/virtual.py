"""The virtual board that a build leaves beside its bitstream."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

import msgspec
import numpy as np
from amaranth.back import rtlil

from fmnn_hdl.board.emulator import USUAL_HZ, DeviceFaults, VirtualBoard
from fmnn_hdl.board.manifest import load_manifest
from fmnn_hdl.build.saved_state import virtual_flash
from fmnn_hdl.data.encoding import StreamEncoding
from fmnn_hdl.data.encoding.frames.samples import RAW
from fmnn_hdl.data.table import Table
from fmnn_hdl.design import Design, PinsStage, SensorStage, assemble
from fmnn_hdl.errors import UserError
from fmnn_hdl.files import write_whole
from fmnn_hdl.gateware.folded.synapse_memory import spram_lanes
from fmnn_hdl.gateware.link.framing import MIN_DIVISOR
from fmnn_hdl.gateware.sensors.layout import SensorLayout
from fmnn_hdl.gateware.sensors.reader import SAMPLE_BITS
from fmnn_hdl.gateware.standalone.layout import FEWEST_CLOCKS

logger = logging.getLogger(__name__)

VIRTUAL_DESIGN = "virtual.il"
UNCONNECTED = ((1 << 62, (1 << 64) - 1),)  # pins are pulled up
EASY_HZ = 500_000  # a clock that takes about a tenth of a processor
CLOCK_STEP_HZ = 125_000
MOST_LANES = 16
_HEAD = "# bitstream {}\n# sensor "  # comments: the bitstream's hash, and a `VirtualSensor` or null


class VirtualSensor(msgspec.Struct, frozen=True):
    """What it takes to play a table through a virtual board's sensor and teaching inputs."""

    layout: SensorLayout
    clock_hz: int
    buttons: bool
    encoding: StreamEncoding | None = None

    def scene(self, table: Table, teach: str | None = None) -> np.ndarray:
        """As `VirtualBoard` takes it. `teach` names a column of labels or class numbers."""
        samples, rows = self._samples(table)
        channels = self.layout.sensor.channels
        scene = np.zeros((len(samples), len(channels) + 1), np.int32)
        scene[:, [channels.index(name) for name in self.layout.channels]] = samples
        scene[:, -1] = self.inputs(None)
        if teach:
            labels = self.encoding.labels if self.encoding else ()
            names = [*labels, *map(str, range(len(labels), self.layout.classes))]
            words = table.words(teach)
            for code, text in enumerate(words.texts):
                if text and text not in names:
                    row = np.flatnonzero(words.codes == code)[0]
                    raise table.fault(teach, row, f"the board's classes are {names}.")
                value = self.inputs(names.index(text) if text else None)
                scene[words.codes[rows] == code, -1] = value
        return scene

    def _samples(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """The counts that the network would make of the table, and the row of each sample."""
        encoding, limit = self.encoding, 1 << SAMPLE_BITS - 1
        counted = self.layout.channels
        if encoding:
            raw = [each.column for each in encoding.features if each.scales[0] == RAW]
            counted = [] if encoding.row_columns else raw
        for column in counted:
            values = table.numbers(column)
            if len(bad := np.flatnonzero(values != np.rint(values).clip(-limit, limit - 1))):
                problem = f"a sensor gives whole counts from {-limit:,} to {limit - 1:,}."
                raise table.fault(column, bad[0], problem)
        if encoding is None:
            return np.column_stack([*map(table.numbers, counted)]), np.arange(len(table))
        stream = encoding.frames_of(table).stream
        for note in (*stream.notes, *stream.faults):
            logger.warning(note)
        return stream.samples, stream.rows(np.arange(len(stream.samples)))

    def inputs(self, label: int | None) -> int:
        """The value of the port `buttons` or `pins` that teaches this class, or none."""
        bits = (self.layout.classes - 1).bit_length()
        if self.buttons:
            return 0 if label is None else 2 << label
        return (4 << bits) - 1 if label is None else 2 << bits | label


def _virtual_design(design: Design) -> Design:
    """`design` with the quickest serial link, and the slowest clock that serves its pins or sensor.

    A simulated clock is costly, so a network gets more lanes if it needs them to keep up with its
    sensor. They change no bit.
    """
    plan, clock_hz = design.plan, USUAL_HZ
    if pins := design.find(PinsStage):
        clock_hz = max(clock_hz, FEWEST_CLOCKS * pins.layout.full_scale_hz)
    if plan.sensor:
        widest = min(max(plan.network.shape[1:]), MOST_LANES) if plan.network else 0
        if plan.in_spram and plan.learner:
            widest = spram_lanes(plan.learner.spec)
        more = [n for n in (2, 4, 8, widest) if plan.lanes and plan.lanes < n <= widest]
        plans = [plan, *(replace(plan, lanes=lanes) for lanes in more)]
        stages = [assemble(each, design.target).find(SensorStage) for each in plans]
        clock_hz, plan = next(
            (hz, stage.plan)
            for hz in count(EASY_HZ, CLOCK_STEP_HZ)
            for stage in stages
            if stage and stage.keeps_up(hz)
        )
    target = replace(design.target, clock_hz=clock_hz, divisor=MIN_DIVISOR, virtual=True)
    return assemble(plan, target)


def save_virtual(folder: Path, design: Design) -> None:
    """Leave the virtual board of the design whose bitstream is in `folder`."""
    design, sensor = _virtual_design(design), None
    if stage := design.find(SensorStage):
        encoding = design.plan.network and design.plan.network.encoding
        assert encoding is None or isinstance(encoding, StreamEncoding)
        clock_hz = design.target.clock_hz
        sensor = VirtualSensor(stage.layout, clock_hz, stage.options.buttons, encoding)
    head = _HEAD.format(load_manifest(folder).sha256) + msgspec.json.encode(sensor).decode() + "\n"
    write_whole(folder / VIRTUAL_DESIGN, head + rtlil.convert(design.component(), emit_src=False))


def virtual_board(
    folder: Path,
    pins: Sequence[tuple[int, int]] = UNCONNECTED,
    *,
    samples: Table | None = None,
    teach: str | None = None,
    repeats: bool = True,
    faults: DeviceFaults | None = None,
) -> VirtualBoard:
    """The design that `build` left in `folder`, to be switched on with `with`.

    Its sensor senses `samples`, or is missing without them. `teach` names their column that drives
    the teaching inputs. The other options are as for `VirtualBoard`.
    """
    manifest, path = load_manifest(folder), folder / VIRTUAL_DESIGN
    text = path.read_text(encoding="utf-8") if path.exists() else ""
    if not text.startswith(head := _HEAD.format(manifest.sha256)):
        raise UserError(f"{folder} holds no virtual board for its bitstream. Run `fmnn build`.")
    note, design = text.removeprefix(head).split("\n", 1)
    sensor = msgspec.json.decode(note, type=VirtualSensor | None)
    if samples is not None and not sensor:
        raise UserError(f"The design in {folder} has no sensor. Build it with --sensor.")
    return VirtualBoard(
        design,
        MIN_DIVISOR,
        pins=pins,
        flash=virtual_flash(folder) if manifest.state_key is not None else None,
        flash_base=manifest.flash_base,
        scene=sensor.scene(samples, teach) if sensor and samples is not None else None,
        repeats=repeats,
        clock_hz=sensor.clock_hz if sensor else USUAL_HZ,
        faults=faults,
    )
