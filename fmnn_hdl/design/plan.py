"""What a design is to do, and what it is built for."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple, Self

import numpy as np

from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware.flash.layout import BASE
from fmnn_hdl.gateware.link.framing import MIN_DIVISOR
from fmnn_hdl.gateware.parts.spram import SimulatedSpram, Spram
from fmnn_hdl.gateware.sensors.catalog import SENSORS
from fmnn_hdl.gateware.trainer.store import BlockStore, SpramStore, Store
from fmnn_hdl.spec import Schedule
from fmnn_hdl.targets.board import Board
from fmnn_hdl.targets.chip import Chip

if TYPE_CHECKING:
    from fmnn_hdl.networks.network import SavedNetwork
    from fmnn_hdl.networks.pulse import PulseNetwork

Form = Literal["pulses", "levels"]
SMALL_CHIP = 1280  # logic cells


@dataclass(frozen=True)
class Target:
    """What a design is built for.

    Parameters
    ----------
    chip
        None is for Verilog that suits any chip.
    flash_base
        Where saved states lie in flash.
    buttons
        How many the board has.
    clock_hz
        Pins, sensors and a shared SPI port keep time by it.
    divisor
        Clocks in one bit on the serial link.
    virtual
        Whether it is to be simulated, and so may hold no vendor cell.
    """

    chip: Chip | None = None
    flash_base: int = BASE
    buttons: int = 0
    clock_hz: int = 0
    divisor: int = MIN_DIVISOR
    virtual: bool = False

    @classmethod
    def of(cls, board: Board, clock_hz: int = 0) -> Self:
        base, divisor = board.flash_base or BASE, round(clock_hz / board.baud)
        return cls(board.chip, base, len(board.button_pins), clock_hz, divisor)

    @property
    def is_small(self) -> bool:
        """Whether the stages must leave out what a board can work without."""
        return bool(self.chip and self.chip.capacity.logic_cells <= SMALL_CHIP)

    @property
    def spram(self) -> type[Spram] | None:
        if self.chip and self.chip.capacity.sprams:
            return SimulatedSpram if self.virtual else Spram
        return None

    @property
    def spram_store(self) -> type[Store]:
        return BlockStore if self.virtual else SpramStore


@dataclass(frozen=True, kw_only=True)
class PinOptions:
    """How a board takes rows from its pins.

    Parameters
    ----------
    inputs
        What the input pins carry.
    targets
        What the teaching and output pins carry. By default classes are levels, and a regressed
        target is like the inputs.
    full_scale_hz
        The pulse rate that stands for 1. An interval lasts 250 of its periods, even for levels.
        By default it is the one that the network was recorded with, or else 100 kHz.
    """

    inputs: Form = "pulses"
    targets: Form | None = None
    full_scale_hz: int | None = None

    def __post_init__(self) -> None:
        if not {self.inputs, self.targets or "levels"} <= {"pulses", "levels"}:
            raise UserError(f"Pins carry 'pulses' or 'levels', not as in {self}.")


@dataclass(frozen=True)
class SensorOptions:
    """How a board takes samples from a sensor.

    Parameters
    ----------
    name
        One of `SENSORS`.
    rate_hz
        By default the network's own, or with no network the sensor's usual one.
    buttons
        Whether it is taught by the board's buttons, and not by pins.
    normal_seconds
        If it starts with no saved state, it learns the modes of this much normal running.
    """

    name: str
    rate_hz: int | None = None
    buttons: bool = False
    normal_seconds: float = 0

    def __post_init__(self) -> None:
        if self.name not in SENSORS:
            raise UserError(f"--sensor must be one of {', '.join(SENSORS)}, not {self.name!r}.")
        if self.rate_hz is not None:
            SENSORS[self.name].check_rate(self.rate_hz)


class BootTraining(NamedTuple):
    """A table for a chip to learn alone, with what the model says that it will end with."""

    samples: np.ndarray
    first_weights: np.ndarray
    seed: int
    schedule: Schedule
    last_weights: np.ndarray
    mistakes: int


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What a design is to do.

    Parameters
    ----------
    network
        None is for a board that only records its `sensor`.
    lanes
        None for a parallel pulse network, and for a frozen one.
    silicon
        Whether flip-flops are what costs. A learner with no lanes is then a ring, which visits one
        synapse a clock, and the modes are constants.
    in_spram
        Whether a folded network's synapses are in SPRAM. It then needs `learns` and `remembers`,
        since its weights come from flash. It has no trainer, and with no sensor a queue of rows.
    learns
        Whether a pulse network has its learning logic.
    boot_training
        What the board learns at power-on, from random weights.
    store_bytes
        The trainer's block RAM. None uses SPRAM, or leaves that to a sensor. With 0 there is no
        trainer, and a host streams the rows.
    decides, adapts
        Whether it carries out DECIDE, and has an example memory. By default it has them where a
        sensor, pins or a bus need them.
    remembers
        Whether it saves its state to flash, and boots from it. `build` takes None as: if it fits.
    pins, sensor
        Have it take rows from pins, or samples from a sensor, and answer on pins.
    spi, bus
        Have it serve a controller on SPI, or on a bus inside the chip.
    link
        Whether a host reaches it over the serial link.
    """

    network: "SavedNetwork | None" = None
    lanes: int | None = None
    silicon: bool = False
    in_spram: bool = False
    learns: bool = True
    boot_training: BootTraining | None = None
    store_bytes: int | None = None
    decides: bool | None = None
    adapts: bool | None = None
    remembers: bool | None = None
    pins: PinOptions | None = None
    sensor: SensorOptions | None = None
    spi: bool = False
    bus: Literal["wishbone", "axi-lite"] | None = None
    link: bool = True

    def __post_init__(self) -> None:
        if self.pins and self.sensor:
            raise UserError("--sensor cannot be used with --pins: a design has one source of rows.")
        if self.spi and self.link and (self.pins or self.sensor):
            raise UserError(
                "--spi cannot be used with --pins or --sensor: "
                "the serial link shares a core with only one other user."
            )

    @property
    def learner(self) -> "PulseNetwork | None":
        """The network, if it learns in this design."""
        return self.network.learner if self.network and self.learns else None

    @property
    def classifies(self) -> bool:
        return bool(self.network and self.network.encoding.classifies)

    @property
    def has_trainer(self) -> bool:
        room = not self.sensor if self.store_bytes is None else self.store_bytes > 0
        return bool(self.learner) and room and not self.in_spram

    @property
    def arrangement(self) -> str:
        if self.network is None:
            return "a recorder"
        return self.network.arrangement(self.lanes) + " in SPRAM" * self.in_spram
