"""Joining a vendor-neutral design's ports to a board's pins."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from amaranth.back import rtlil
from amaranth.hdl import ClockDomain, Const, Fragment, IOPort, Module, Signal, Value
from amaranth.lib import io
from amaranth.lib.wiring import Component

from fmnn_hdl.errors import UserError
from fmnn_hdl.targets.board import Board
from fmnn_hdl.targets.chip import Pin
from fmnn_hdl.targets.clock import ClockSource

CLOCK, IDLE = "clock", "idle"
INPUT_PORTS = ("rx", "buttons", "pins", "cipo", "i2s_sd", "spi_cs_n", "spi_copi", "spi_sck")
OUTPUT_PORTS = ("tx", "leds", "outputs", "cs_n", "sck", "copi", "i2s_sck", "i2s_ws", "irq")
TRISTATE_PORTS = {"spi_cipo": "spi_cipo_oe"}  # each output, and what enables it
OPEN_DRAIN_PORTS = {"scl": "scl_low", "sda": "sda_low"}  # each line, and what pulls it low
_ENABLES = TRISTATE_PORTS | OPEN_DRAIN_PORTS
SENSOR_PORTS = ("scl", "sda", "i2s_sck", "i2s_ws", "i2s_sd")
SPI_PORTS = ("spi_cs_n", "spi_copi", "spi_cipo", "spi_sck", "irq")  # as on an SPI Pmod


@dataclass(frozen=True, kw_only=True)
class Wiring:
    """A user's choice of pins: package pins such as `4`, or connector pins such as `pmod_0:1`.

    `rx` and `tx` are seen from the chip, and default to the board's serial bridge. `sensor`
    (SCL and SDA; or SCK, WS and SD), `spi` (CS_N, COPI, CIPO, SCK and IRQ), `pins` and then
    `outputs` default to `board.free_pins`, in order. Their inputs are pulled up.
    """

    rx: str | None = None
    tx: str | None = None
    pins: Sequence[str] = ()
    outputs: Sequence[str] = ()
    sensor: Sequence[str] = ()
    spi: Sequence[str] = ()

    @property
    def names(self) -> list[str]:
        """Every pin that is named."""
        serial = [name for name in (self.rx, self.tx) if name]
        return [*serial, *self.pins, *self.outputs, *self.sensor, *self.spi]


def assign_pins(widths: Mapping[str, int], board: Board, wiring: Wiring) -> dict[str, list[Pin]]:
    """The pins of each port, lowest bit first, for a design whose ports have these `widths`.

    `leds` gets every LED of the board, be that more or fewer than the design drives.
    """
    if unknown := set(widths) - {*INPUT_PORTS, *OUTPUT_PORTS, *_ENABLES, *_ENABLES.values()}:
        raise ValueError(f"A board has no place for the ports {sorted(unknown)}")
    buttons = widths.get("buttons", 0)
    if buttons > len(board.button_pins):
        raise UserError(
            f"The design needs {buttons} buttons, and {board.name} has {len(board.button_pins)}. "
            "Without --buttons, a sensor's classes are taught by pins."
        )
    if "cs_n" in widths and not board.flash_pins:
        raise UserError(f"{board.name} has no flash that a design may use.")
    ports = {CLOCK: [board.clock_pin] if board.clock_pin else []}
    rx, tx = board.uart or (None, None)
    for port, name, bridge in (("rx", wiring.rx, rx), ("tx", wiring.tx, tx)):
        if port in widths:
            if not (pin := Pin(board.package_pin(name)) if name else bridge):
                raise UserError(
                    f"{board.name} has no serial bridge. Connect a 3.3 V USB serial adapter, and "
                    "name the chip's receiving (rx) and sending (tx) pins."
                )
            ports[port] = [replace(pin, pulled_up=port == "rx")]
    ports["leds"] = board.led_pins(with_buttons=buttons > 0)
    ports["buttons"] = [  # pulled to their level at rest
        replace(pin, pulled_up=pin.inverted, pulled_down=not pin.inverted)
        for pin in board.button_pins[:buttons]
    ]
    ports |= {port: [pin] for port, pin in board.flash_pins.items() if port in widths}
    ports |= _connector_pins(widths, board, wiring, _pins_in_use(ports, board))
    ports[IDLE] = board.idle_pins(_pins_in_use(ports, board))
    return {port: pins for port, pins in ports.items() if pins}


def _connector_pins(
    widths: Mapping[str, int], board: Board, wiring: Wiring, taken: set[str]
) -> dict[str, list[Pin]]:
    """For each list of `wiring`, the pins that it names, or else the next free ones."""
    taken = taken | set(map(board.package_pin, wiring.names))
    free = [name for name in board.free_pins if name not in taken]
    groups = {"sensor": SENSOR_PORTS, "spi": SPI_PORTS, "pins": ["pins"], "outputs": ["outputs"]}
    ports: dict[str, list[Pin]] = {"pins": [], "outputs": []}
    for group, members in groups.items():
        bits = [port for port in members for _ in range(widths.get(port, 0))]
        # A sensor's last output shows the distance, and needs no pin.
        least = len(bits) - ("outputs" in bits and any(port in widths for port in SENSOR_PORTS))
        if not (names := [*map(board.package_pin, getattr(wiring, group))]):
            if least > len(free):
                raise UserError(
                    f"The design needs {least} pins for {group!r}, and {board.name} has "
                    f"{len(free)} free connector pins left. Name pins with --in-pins, --out-pins, "
                    "--sensor-pins and --spi-pins, or use fewer."
                )
            names, free = free[: len(bits)], free[len(bits) :]
        if not least <= len(names) <= len(bits):
            raise UserError(
                f"The design needs {len(bits)} pins for {group!r}, and {len(names)} are named."
            )
        for port, name in zip(bits, names, strict=False):
            is_input = port not in (*OUTPUT_PORTS, *TRISTATE_PORTS)
            ports.setdefault(port, []).append(Pin(name, pulled_up=is_input))
    return ports


def _pins_in_use(ports: dict[str, list[Pin]], board: Board) -> set[str]:
    """The pins in use, once it is known that none serves twice."""
    users: dict[str, str] = {}
    for port, pins in ports.items():
        for bit, pin in enumerate(pins):
            user = bit_name(port, bit)
            if users.setdefault(pin.name, user) != user:
                raise UserError(
                    f"Pin {pin.name} of {board.name} would serve both {users[pin.name]} and "
                    f"{user}. Choose another pin."
                )
    return set(users)


def bit_name(port: str, bit: int) -> str:
    """The name of one bit of a port, in the bitstream's top module."""
    return f"{port}_{bit}"


def on_pins(
    design: Component, board: Board, wiring: Wiring, clock_hz: int
) -> tuple[str, dict[str, list[Pin]]]:
    """The RTLIL of `design` with its clock, reset and pin polarities, and the pins it took."""
    # Elaborated at once, so that a refused wiring leaves no unused component to warn about.
    fragment = Fragment.get(design, None)
    values = {port: Value.cast(getattr(design, port)) for port in design.signature.members}
    ports = assign_pins({port: len(value) for port, value in values.items()}, board, wiring)

    m = Module()
    m.domains.sync = ClockDomain()
    m.submodules.design = fragment
    m.submodules.clock = clock = ClockSource(board, clock_hz)

    if "sck" in values and not board.chip.has_flash_clock_pin:
        m.submodules.flash_clock = board.chip.flash_clock(values["sck"])

    pads: list[Signal | IOPort] = []
    for port, pins in ports.items():
        if port in _ENABLES:
            pads.append(line := IOPort(1, name=bit_name(port, 0)))
            m.submodules[port] = buffer = io.Buffer("io", io.SingleEndedPort(line))
            if port in OPEN_DRAIN_PORTS:
                m.d.comb += values[port].eq(buffer.i)
            else:
                m.d.comb += buffer.o.eq(values[port])
            m.d.comb += buffer.oe.eq(values[_ENABLES[port]])
            continue
        value = clock.pin if port == CLOCK else values.get(port, Const(0))
        for bit, pin in enumerate(pins):
            pad = Signal(name=bit_name(port, bit))
            pads.append(pad)
            if port in (CLOCK, *INPUT_PORTS):
                m.d.comb += value[bit].eq(~pad if pin.inverted else pad)
            else:
                level = value[bit] if bit < len(value) else Const(0)  # spare LEDs, idle pins
                m.d.comb += pad.eq(~level if pin.inverted else level)
    return rtlil.convert(m, ports=pads, emit_src=False), ports
