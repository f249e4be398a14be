"""The commands that make or simulate hardware: `verilog`, `sim`, `build` and `tapeout`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
import typer

from fmnn_hdl.cli import common
from fmnn_hdl.cli.common import protect, say
from fmnn_hdl.cli.options import OPTION, Panel, require_partner
from fmnn_hdl.errors import UserError
from fmnn_hdl.files import replacing, write_whole
from fmnn_hdl.spec import check_range

if TYPE_CHECKING:
    from fmnn_hdl.networks.network import SavedNetwork

MODULE, TEST, BOARD = Panel("The module"), Panel("The testbench"), Panel("The board")
STAGES, BOOT, SPI = Panel("What it holds"), Panel("Learning at power-on"), Panel("SPI")
PINS, SENSOR = Panel("Rows from pins"), Panel("A sensor")
_PIN_LIST = "such as pmod_0:1 or B10. [default: free Pmod pins]"

Form = Literal["pulses", "levels"] | None


@dataclass(kw_only=True)
class Parts:
    """What both a Verilog module and a board's design may hold."""

    lanes: int | None = STAGES("N", "Fold onto N lanes; 0 is parallel. [default: by size]", min=0)
    inference_only: bool = STAGES.flag("Fix the weights, and drop the learning logic.")
    decide: bool = STAGES.flag("Also answer a confidence, `known` and a distance.")
    pins: Form = PINS(None, "Take inputs from pins in this form, and answer on pins.")
    target_pins: Form = PINS(
        None, "Teaching and output pins. [default: levels for classes, else --pins]"
    )
    full_scale: int | None = PINS("HZ", "The pulse rate of a 1. [default: as recorded, or 100000]")
    sensor: str | None = SENSOR("mpu6050|i2s", "Take samples from this sensor.")
    sample_rate: int | None = SENSOR("HZ", "[default: the network's own]")
    buttons: bool = SENSOR.flag("Teach its classes with buttons.")
    learn_normal: float | None = SENSOR(
        "SECONDS", "Learn what is normal at the first power-on, for so long.", min=1
    )

    def plan_fields(self) -> dict[str, Any]:
        from fmnn_hdl.design import PinOptions, SensorOptions

        pins, targets, hertz = self.pins, self.target_pins, self.full_scale
        require_partner("--pins", pins, target_pins=targets, full_scale=hertz)
        sensor, rate, keys, seconds = self.sensor, self.sample_rate, self.buttons, self.learn_normal
        require_partner("--sensor", sensor, sample_rate=rate, buttons=keys, learn_normal=seconds)
        return {
            "learns": not self.inference_only,
            "pins": PinOptions(inputs=pins, targets=targets, full_scale_hz=hertz) if pins else None,
            "sensor": SensorOptions(sensor, rate, keys, seconds or 0) if sensor else None,
        }


@dataclass(kw_only=True)
class Boot:
    """How a table is learned at power-on."""

    seed: int = BOOT("N", "The same seed gives the same bits.", 0, min=0, max=2**32 - 1)
    presentations: int | None = BOOT("N", "Samples to learn. [default: by the table]", min=1)
    balance: bool = BOOT.flag("Repeat the rarer classes' rows.")

    def require(self, option: str, table: Path | None) -> None:
        require_partner(option, table, **vars(self) | {"seed": self.seed or None})

    def training(self, saved: "SavedNetwork", files: list[Path], room: int | None = None) -> Any:
        from fmnn_hdl.build.boot_training import plan_boot_training
        from fmnn_hdl.data.table import read_table

        table = read_table(*files, header=saved.encoding.has_header)
        return plan_boot_training(saved, table, room=room, **vars(self))


def verilog(
    network: common.NetworkFile,
    *,
    output: common.Output,
    name: str = MODULE("MODULE", "The module's name.", "fmnn"),
    interface: Literal["stream", "bare", "wishbone", "axi-lite", "spi"] = MODULE(
        None, "Its ports: two streams of words, the network alone, or a bus.", "stream"
    ),
    header: Path | None = MODULE("NET.h", "Also write C: names, scaling, and a bus's driver."),
    clock: float | None = MODULE("MHZ", "Its clock, which pins, a sensor and the link need."),
    parts: Parts,
    with_examples: bool = STAGES.flag("The example memory, to adapt in the field."),
    with_trainer: bool = STAGES.flag("The trainer and its sample memory."),
    rows: int | None = STAGES("N", "The trainer's rows. [default: 256]"),
    with_flash: bool = STAGES.flag("Saving to an SPI flash, and starting from it."),
    with_link: bool = STAGES.flag("A board's serial link, for `--on PORT`."),
    baud: int | None = STAGES("N", "The link's. [default: 115200]"),
    learn: Path | None = BOOT("DATA", "A table to learn, from random weights."),
    boot: Boot,
    testbench: Path | None = TEST("TB.v", "Also write a testbench."),
    data: Path | None = TEST("DATA", "Rows for it to predict."),
) -> None:
    """Write the network as Verilog-2005, starting from its weights.

    Example: fmnn verilog net.json -o net.v --testbench net_tb.v
    """
    from fmnn_hdl import export
    from fmnn_hdl.data.table import read_table

    files, timed = common.files_in(data), parts.pins or parts.sensor or with_link
    learned = common.files_in(learn)
    protect([output, testbench, header], [network, *files, *learned])
    boot.require("--learn", learn)
    require_partner("--with-trainer", with_trainer, rows=rows)
    require_partner("--testbench", testbench, data=data)
    require_partner("--with-link", with_link, baud=baud)
    require_partner("--pins, --sensor or --with-link", timed, clock=clock)
    saved = common.load(network)
    chosen = export.Export(
        network=saved,
        name=name,
        interface=interface,
        adapts=with_examples,
        with_decider=parts.decide,
        rows=(256 if rows is None else rows) if with_trainer else None,
        lanes=parts.lanes,
        remembers=with_flash,
        link=with_link,
        boot_training=boot.training(saved, learned) if learned else None,
        clock_hz=_hertz(clock),
        baud=_checked_baud(baud) or export.Export.baud,
        **parts.plan_fields(),
    )
    with common.working("Writing Verilog"):
        texts = {output: export.verilog(chosen)}
        if header:
            texts[header] = export.c_header(chosen)
    if testbench:
        encoding, inputs, samples = saved.encoding, None, None
        if files:
            table = read_table(*files, header=encoding.has_header)
            inputs = encoding.inputs(table)
            samples = encoding.frames_of(table).stream.samples if encoding.frames else None
        texts[testbench] = export.testbench(chosen, inputs, samples)
    for path, text in texts.items():
        write_whole(path, text)
        say(f"Wrote {path}.")


def sim(
    network: common.NetworkFile,
    files: common.Files,
    vcd: Path = OPTION("FILE", "Where to write the waveforms.", ...),
    rows: int | None = OPTION("N", "Only the first rows.", min=1),
    learn: bool = OPTION.flag("First learn each row once."),
) -> None:
    """Predict in Amaranth's simulator, and record every signal.

    Example: fmnn sim net.json iris.csv --rows 2 --vcd run.vcd
    """
    from fmnn_hdl.engines import inference

    protect([vcd], [network, *files.data])
    saved = common.load(network)
    table = files.table(saved)
    table = table.take(range(len(table))[:rows])
    if len(table) > 10:
        say(f"Simulating {len(table):,} rows, with every signal. --rows N takes only the first.")
    with replacing(vcd) as scratch, common.working("Simulating"):
        if learn:
            answers = inference.learn_in_simulator(saved, table, vcd=scratch)
        else:
            answers = inference.predict(saved, table, "sim", vcd=scratch)
    common.print_csv(answers)
    say(f"Wrote {vcd}.")


def build(
    network: Annotated[
        Path | None,
        typer.Argument(metavar="NET.json", help="Leave it out to record from a --sensor first."),
    ] = None,
    *,
    output: common.Output,
    board: str = BOARD("NAME", "One of `fmnn boards`, or FILE.py:CLASS.", "icebreaker"),
    clock: float | None = BOARD("MHZ", "[default: the fastest; with a sensor, the slowest]"),
    baud: int | None = BOARD("N", "[default: the board's fastest]"),
    rx: str | None = BOARD("PIN", "For a board with no serial bridge."),
    tx: str | None = BOARD("PIN", "For a board with no serial bridge."),
    free_flash: str | None = BOARD("START-END", "Flash with no boot loader or data, for saves."),
    parts: Parts,
    remember: bool | None = STAGES(None, "Save what it learns to flash. [default: if that fits]"),
    data: Path | None = BOOT("DATA", "A table to learn, from random weights."),
    boot: Boot,
    in_pins: str | None = PINS("PIN,PIN", f"Inputs, {_PIN_LIST}"),
    out_pins: str | None = PINS("PIN,PIN", f"Outputs, {_PIN_LIST}"),
    sensor_pins: str | None = SENSOR("PIN,PIN", f"Its wires, {_PIN_LIST}"),
    spi: bool = SPI.flag("Serve a microcontroller, and write its C driver."),
    spi_pins: str | None = SPI("PIN,PIN", f"Its wires, {_PIN_LIST}"),
    json: bool = common.JSON,
) -> None:
    """Build a bitstream that meets timing, in the folder that -o names.

    Example: fmnn build net.json --board icebreaker -o board
    """
    from fmnn_hdl.board.catalog import find_board
    from fmnn_hdl.board.manifest import MANIFEST
    from fmnn_hdl.board.pins import Wiring
    from fmnn_hdl.build import Plan, build
    from fmnn_hdl.build.builder import build_notes
    from fmnn_hdl.build.carry_over import prepare_carry_over
    from fmnn_hdl.design import Target, assemble
    from fmnn_hdl.design.bus import HEADER
    from fmnn_hdl.targets.clock import fastest_baud

    target = find_board(board)
    target = target.with_free_flash(free_flash) if free_flash else target
    target = replace(target, baud=_checked_baud(baud) or fastest_baud(target, _hertz(clock)))
    written = [target.chip.bitstream, MANIFEST, *[HEADER] * spi]
    files, lanes, fixed = common.files_in(data), parts.lanes, parts.inference_only
    protect([output / name for name in written], [network, *files])
    boot.require("--data", data)
    has_pins = parts.pins or parts.sensor
    require_partner("--pins or --sensor", has_pins, in_pins=in_pins, out_pins=out_pins)
    require_partner("--sensor", parts.sensor, sensor_pins=sensor_pins)
    require_partner("--spi", spi, spi_pins=spi_pins)
    saved, decides = common.load(network) if network else None, parts.decide or None
    plan = Plan(network=saved, spi=spi, decides=decides, remembers=remember, **parts.plan_fields())
    assemble(plan, Target.of(target))  # refuses an impossible plan before any long work
    require_partner("a network", network, data=data, lanes=lanes, inference_only=fixed)
    if files and saved:
        if fixed or parts.sensor:
            raise UserError("--data cannot go with --inference-only or --sensor.")
        room = target.brams * target.chip.bram_bytes
        plan = replace(plan, boot_training=boot.training(saved, files, room))
    ins, outs, lines, spi_lines = (
        names.replace(",", " ").split() if names else ()
        for names in (in_pins, out_pins, sensor_pins, spi_pins)
    )
    wiring = Wiring(rx=rx, tx=tx, pins=ins, outputs=outs, sensor=lines, spi=spi_lines)
    built = build(plan, target, output, lanes=lanes, wiring=wiring, clock_mhz=clock)
    if network:
        prepare_carry_over(output, assemble(built.plan, Target.of(target)), network)
    say(*build_notes(built, target, output))
    if json:
        plan = built.plan
        arrangement = {"arrangement": plan.arrangement, "lanes": plan.lanes}
        arrangement["remembers"] = bool(plan.remembers)
        common.print_json(msgspec.to_builtins(built.report) | arrangement)


def tapeout(
    network: common.NetworkFile,
    output: Path = OPTION("DIR", "Its folder.", ..., "--output", "-o", file_okay=False),
    name: str | None = OPTION("tt_um_NAME", "The top module. [default: from the fingerprint]"),
    author: str = OPTION("NAME", "For the shuttle's data sheet.", "Anonymous"),
    known: bool | None = OPTION(None, "Judge if rows are known. [default: if that adds no tile]"),
) -> None:
    """Write the network as a Tiny Tapeout project, for IHP's 130 nm process.

    Example: fmnn tapeout net.json -o chip --author "Ada Lovelace"
    """
    from fmnn_hdl.export.tapeout import fitted_project
    from fmnn_hdl.targets.asic.process import room

    with common.working("Mapping it to cells"):
        project = fitted_project(common.load(network), name, known)
        copies = project.write(output, author.strip() or "Anonymous")
    if copies:
        say(f"Copies of the files that were replaced are in {copies}")
    say(
        f"Wrote {output}: {project.name} takes {project.tiles} tiles, with about "
        f"{project.area:,.0f} of the {room(project.tiles):,.0f} µm² of cells that they hold.",
        "No layout was run. Push it to GitHub, whose action makes and checks one.",
    )


def _hertz(clock_mhz: float | None) -> int:
    check_range("--clock", clock_mhz or 0, 0, 1000)
    return round((clock_mhz or 0) * 1e6)


def _checked_baud(baud: int | None) -> int | None:
    from fmnn_hdl.gateware.link.framing import BAUD_RATES

    if baud not in (None, *BAUD_RATES):
        raise UserError(f"--baud must be one of {', '.join(map(str, BAUD_RATES))}, not {baud}.")
    return baud
