"""The Verilog module and the header that documents it."""

import json
from collections.abc import Iterator

from amaranth.lib import wiring

from fmnn_hdl.data.encoding import Encoding
from fmnn_hdl.design.bus import BUSES
from fmnn_hdl.export.bare import Bare
from fmnn_hdl.export.options import Export
from fmnn_hdl.export.text import answer_lines
from fmnn_hdl.frame_spec import FrameSpec
from fmnn_hdl.gateware.buses.register_map import REGISTERS
from fmnn_hdl.networks.network import SavedNetwork
from fmnn_hdl.spec import shape_text
from fmnn_hdl.toolchain.tools import to_verilog

_STREAM_PORTS = """\
Ports. A word passes on a rising edge at which valid and ready are both high.
  command[15:0], command_valid  in; hold both until command_ready
  answer[15:0], answer_valid    out; held until answer_ready"""
_RESET = """\
  clk, rst                      clock; synchronous reset, active high, which keeps the weights
                                (a WRITE takes effect fully or not at all)"""
_IRQ = "  irq     out; see INTERRUPT"
_BUS_PORTS = {
    "wishbone": "wb_*    Wishbone B4, classic cycles; wb_adr counts 32-bit words",
    "axi-lite": "s_axi_* AXI4-Lite; addresses count bytes",
    "spi": "spi_*   mode 0 or 3, up to clk / 8: an offset (+ 0x80 to write), then bytes, low first",
}


def verilog(export: Export) -> str:
    """Plain Verilog-2005 that starts from the network's weights."""
    module = export.component()
    header = "".join(f"// {line}".rstrip() + "\n" for line in _header(export, module))
    return header + to_verilog(module, export.name)


def _quoted(text: str) -> str:
    """Users' text in ASCII, with nothing that a tool could read as a directive or a line end."""
    return json.dumps(text).replace("`", "\\u0060").replace("*", "\\u002a")


def _header(export: Export, module: wiring.Component) -> Iterator[str]:
    network = export.network
    shape = shape_text(network.shape)
    yield f"Module {export.name}: a {shape} {network.kind} network, from fmnn-hdl."
    yield ""
    if isinstance(module, Bare):
        yield from module.description.splitlines()
    else:
        yield from _ports(export, module)
    yield ""
    yield from describe_rows(export)


def describe_rows(export: Export) -> Iterator[str]:
    """Lines on how values become inputs, and on what the answers mean."""
    network, encoding = export.network, export.network.encoding
    yield from _channels(encoding, encoding.frames) if encoding.frames else _inputs(encoding)
    yield ""
    yield from _answers(network)
    if export.design.plan.learner and encoding.classifies:
        yield "A row with any other class number is not learned."
    yield ""


def _inputs(encoding: Encoding) -> Iterator[str]:
    low = encoding.lowest
    yield f"Inputs, in order: round((x - centre) * gain), clipped to {low}..127, as a signed byte."
    scales = encoding.scales
    if any(scale.points for scale in scales):
        yield "Where (x, input) points are given, interpolate between them and round; clip beyond."
    for number, (each, scale) in enumerate(zip(encoding.describe_inputs(), scales, strict=True)):
        x = _quoted(each.column)
        if each.category is not None:
            x = f"(1 if {x} is {_quoted(each.category)}, else 0)"
        points = " ".join(f"({value!r}, {at})" for value, at in scale.points)
        rule = f"points {points}" if points else f"centre {scale.centre!r}, gain {scale.gain!r}"
        codes = "".join(f", x = {value!r} is missing" for value in scale.missing)
        yield f"  {number}: x = {x}, {rule}, missing {scale.gap}{codes}"
    for number, difference in enumerate(encoding.differences, len(scales)):
        yield f"  {number}: {difference.formula('input')}, clipped"


def _channels(encoding: Encoding, frames: FrameSpec) -> Iterator[str]:
    yield f"A frame is {frames.frame} samples of each channel, and one begins every {frames.hop}."
    yield "Channels, in turn: round((x - centre) * gain), clipped, as a signed 16-bit sample."
    for number, feature in enumerate(encoding.features):
        (scale,) = feature.scales
        rule = f"centre {scale.centre!r}, gain {scale.gain!r}"
        yield f"  {number}: x = {_quoted(feature.column)}, {rule}"


def _ports(export: Export, module: wiring.Component) -> Iterator[str]:
    design, on_bus = export.design, export.interface in BUSES
    if on_bus:
        yield from ["Ports.", f"  {_BUS_PORTS[export.interface]}", _IRQ]
    else:
        yield from ["Ports."] if export.link else _STREAM_PORTS.splitlines()
    yield from _RESET.splitlines()
    ports = module.signature.members
    for port, uses in design.pin_uses.items():
        if port in ports and not port.startswith(("spi_", "irq")):
            yield from (f"  {port}[{bit}]: {_quoted(use)}" for bit, use in enumerate(uses))
    if export.clock_hz:
        yield f"The clock must be {export.clock_hz:,} Hz."
    yield from (_quoted(note.replace("`", "'")) for note in design.notes)
    if on_bus:
        yield from ["", f"Registers. The fingerprint is {export.profile.fingerprint:#06x}."]
        for register in REGISTERS:
            yield f"  {register.offset:#04x} {register.name} ({register.access})"
            for name, low, width, meaning in register.fields:
                yield f"    {f'[{low + width - 1}:{low}]':8}{name:12}{meaning}"
    yield from ["", "Commands, in hexadecimal; x is their data."]
    yield from (f"  {op.pattern} {op.name:14} {op.effect}" for op in design.commands)
    for region, words in design.regions.items():
        yield f"Region {region.value} is the {region.name.lower()}: {words:,} words."
    if export.rows:
        yield f"The trainer holds {export.rows:,} rows."


def _answers(network: SavedNetwork) -> Iterator[str]:
    encoding = network.encoding
    yield from network.describe_answers()
    if encoding.classifies:
        yield f"Classes of {_quoted(encoding.target_names[0])}:"
        yield from (f"  {n}: {_quoted(label)}" for n, label in enumerate(encoding.labels))
        return

    for name, offset, step in answer_lines(network):
        yield f"  {_quoted(name)} = {offset:.12g} + {step:.12g} * answer"
