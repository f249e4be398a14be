"""Samples from a sensor, for a network of frames or for nothing but the serial link."""

import math
from functools import partial
from typing import TYPE_CHECKING, Any

from amaranth.hdl import Cat, Module, Mux, Signal
from msgspec.structs import replace

from fmnn_hdl.board.pins import OPEN_DRAIN_PORTS, SENSOR_PORTS
from fmnn_hdl.data.encoding import StreamEncoding
from fmnn_hdl.data.encoding.frames.sensors import pair_channels
from fmnn_hdl.data.reading.cells import quoted
from fmnn_hdl.design.adaptive import ExamplesStage
from fmnn_hdl.design.stage import LEDS, Panel
from fmnn_hdl.design.standalone import StandaloneStage
from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware.commands import ExtendedOp
from fmnn_hdl.gateware.parts.memory import BLOCK_ROWS
from fmnn_hdl.gateware.parts.spram import SPRAM_WORDS
from fmnn_hdl.gateware.sensors.catalog import SENSORS
from fmnn_hdl.gateware.sensors.fifo import SampleFifo
from fmnn_hdl.gateware.sensors.layout import LABEL_BITS, SensorLayout
from fmnn_hdl.gateware.sensors.reader import Health
from fmnn_hdl.gateware.standalone.display import FLAG_PINS
from fmnn_hdl.gateware.standalone.layout import PinLayout
from fmnn_hdl.gateware.standalone.sensor_source import SensorSource
from fmnn_hdl.gateware.standalone.sequencer import Sequencer
from fmnn_hdl.gateware.standalone.teaching import Teaching
from fmnn_hdl.spec import check_range

if TYPE_CHECKING:
    from fmnn_hdl.networks.network import SavedNetwork

FULL_SCALE_HZ = 25_000  # for the top of a regressed target's range; an interval then lasts 10 ms
RECORDER_CLASSES = 16
MOST_BACKLOG = 2047  # words, in block RAM
_SPARE_SAMPLES = 16  # such as those that wait to be confirmed
_SENSOR_TOLERANCE = 1.02  # an MPU-6050 has a clock of its own
_RATE_TOLERANCE = 0.01  # between the recordings' rate and the sensor's
_COMMAND_CLOCKS = 32  # for a value's two commands to pass the stages
_BLINK_BITS = 5  # of the intervals


class SensorStage(StandaloneStage):
    name = "sensor"
    has_flags = True

    def wanted(self) -> bool:
        return bool(self.plan.sensor)

    def prepare(self) -> None:
        assert self.plan.sensor
        self.options, self.normal_seconds = self.plan.sensor, self.plan.sensor.normal_seconds
        if self.plan.boot_training:
            raise UserError(
                "--sensor needs the memory that a table to learn at power-on would take."
            )
        self.cells = 580
        self.brams, self.sprams = (0, 1) if self.target.spram else (1, 0)  # the FIFO
        if self.plan.network:
            self._feed_network()
        else:
            name, rate_hz = self.options.name, self.options.rate_hz
            classes = max(self.target.buttons - 1, 2) if self.options.buttons else RECORDER_CLASSES
            self.layout = SensorLayout(name, rate_hz or SENSORS[name].usual_hz, classes)
            self.answer_on(PinLayout(0, 0, 0, False, False, False, FULL_SCALE_HZ))
        if (classes := self.layout.classes) > 1 << LABEL_BITS:
            raise UserError(f"--sensor takes up to {1 << LABEL_BITS} classes, not {classes}.")
        if self.normal_seconds:
            check_range("The seconds of --learn-normal", self.normal_seconds, 1, 24 * 3600)
            if not (self.plan.network and self.network.detects_anomalies and self.outputs.taught):
                raise UserError("--learn-normal is for a network that was trained on one class.")
        self.pin_uses = self._pin_uses()

    def _feed_network(self) -> None:
        name, encoding = self.options.name, self.network.encoding
        if not isinstance(encoding, StreamEncoding):
            raise UserError(
                "--sensor needs a network of frames, and this one takes single rows. "
                "Train it with --frame N, on samples such as `fmnn record` saves."
            )
        self.encoding = encoding
        self.pairs = pair_channels(encoding.features, name, converted=encoding.sensor == name)
        channels = enumerate(SENSORS[name].channels)
        unused = sum(1 << number for number, channel in channels if channel not in self.pairs)
        targets, classes = len(encoding.target_names), len(encoding.labels)
        self.layout = SensorLayout(name, self._rate(), max(classes, 2), unused)
        # The teaching inputs name a class. A detector of anomalies learns by its modes alone.
        learns = self.inner.find(ExamplesStage) or self.network.detects_anomalies
        taught = bool(classes and learns and self.inner.has(ExtendedOp.TEACH))
        self.answer_on(PinLayout(0, targets, classes, False, not classes, taught, FULL_SCALE_HZ))

    def _rate(self) -> int:
        own, asked = self.encoding.sample_rate, self.options.rate_hz
        if not (rate_hz := asked or round(own or 0)):
            raise UserError(
                "The network does not know the sample rate of its recordings, and would misread "
                "any other. Give it with --sample-rate."
            )
        if own and abs(rate_hz / own - 1) > _RATE_TOLERANCE:
            raise UserError(
                f"The network was trained at {own:,g} Hz, so it would misread samples at "
                f"{rate_hz:,} Hz. Leave out --sample-rate, or train it again at that rate."
            )
        nearest = min(SENSORS[self.options.name].rates_hz, key=lambda hz: abs(hz - rate_hz))
        if abs(nearest / rate_hz - 1) > _RATE_TOLERANCE:
            raise UserError(
                f"The network was trained at {rate_hz:,} Hz, and the sensor's nearest is "
                f"{nearest:,}. `fmnn train --sensor {self.options.name}` converts the recordings."
            )
        return nearest

    def shown_network(self) -> "SavedNetwork":
        """A regressor answers each target as a share of its range, since a pin carries 0 to 1."""
        ranges = ((0.0, 1.0),) * len(self.encoding.ranges)
        return replace(self.network, encoding=replace(self.encoding, ranges=ranges))

    def backlog(self, clock_hz: int) -> float:
        """The words that gather in the FIFO during a frame; infinite if the design falls behind."""
        layout = self.layout
        if not layout.sensor.keeps_up(rate_hz=layout.rate_hz, clock_hz=clock_hz):
            return math.inf
        if not self.plan.network:
            return MOST_BACKLOG
        frames = self.encoding.frames
        per_sample = frames.clocks_per_row + _COMMAND_CLOCKS * (frames.channels + 1)
        period, pause = clock_hz / layout.rate_hz / _SENSOR_TOLERANCE, self.inner.clocks
        if per_sample + pause / frames.hop > period:
            return math.inf
        return (pause / period + _SPARE_SAMPLES) * (frames.channels + 1)

    def keeps_up(self, clock_hz: int) -> bool:
        return self.backlog(clock_hz) <= (SPRAM_WORDS - 1 if self.target.spram else MOST_BACKLOG)

    def source(self) -> SensorSource:
        clock_hz, spram, layout = self.target.clock_hz, self.target.spram, self.layout
        if not self.keeps_up(clock_hz):
            raise UserError(f"At {clock_hz / 1e6:g} MHz the design cannot keep up with its sensor.")
        # A whole SPRAM also covers a save.
        depth = SPRAM_WORDS if spram else 1 << int(self.backlog(clock_hz)).bit_length()
        fifo = SampleFifo(layout.reader(clock_hz), depth=max(depth, BLOCK_ROWS), spram=spram)
        interval = self.outputs.interval_seconds * clock_hz
        return SensorSource(fifo, self._teaching(), interval_clocks=interval)

    def _teaching(self) -> Teaching:
        teaching = partial(Teaching, classes=self.layout.classes, buttons=self.options.buttons)
        if not self.plan.network:
            return teaching(frame=1)
        frames = self.encoding.frames
        if not frames.onset:
            return teaching(frame=frames.frame)
        # The event may begin as late as the last row of its frame's first block.
        return teaching(frame=frames.frame - frames.onset.block + 1, events=True)

    def connect(self, m: Module, block: Sequencer, panel: Panel) -> None:
        super().connect(m, block, panel)
        answered, latest, blink = block.display.answered, block.display.latest, Signal(_BLINK_BITS)
        m.d.sync += blink.eq(blink + block.source.tick)
        classes = (latest.known & (latest.label == n) for n in range(LEDS - 3))
        panel.leds = Mux(answered, Cat(~latest.known, classes), panel.leds)
        panel.alarm, panel.blink = block.source.status.health != Health.WORKING, blink[-1]

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"sensor": self.layout}

    def _pin_uses(self) -> dict[str, list[str]]:
        layout, buttons = self.layout, self.options.buttons
        uses = {port: [f"sensor {port.removeprefix('i2s_').upper()}"] for port in SENSOR_PORTS}
        uses |= {
            low: [f"high to pull {line.upper()} low"] for line, low in OPEN_DRAIN_PORTS.items()
        }
        saving = "press to save" if buttons else "ground it to save"
        # Where nothing is taught, the same inputs label what `record` saves.
        verb, save = ("teach", saving) if self.outputs.taught else ("record", "unused")
        classes = [f"hold to {verb} class {number}" for number in range(layout.classes)]
        uses["buttons"] = [f"button: {use}" for use in (save, *classes)]
        bits = [f"{verb} the class, bit {bit}" for bit in range((layout.classes - 1).bit_length())]
        uses["pins"] = [*bits, f"ground it to {verb} the class", save]
        if self.plan.network:
            flags = (f"output {flag}" for flag in FLAG_PINS)
            uses["outputs"] = [*self.target_uses("output"), *flags]
        return uses

    def notes(self) -> list[str]:
        if not self.plan.network:
            return [str(self.layout)]
        feeds = (f"{channel} feeds {quoted(column)}" for channel, column in self.pairs.items())
        ranges = [
            f"For {quoted(name)}, no pulses mean {low:g}, and {FULL_SCALE_HZ:,} Hz means {high:g}."
            for name, (low, high) in zip(
                self.encoding.target_names, self.encoding.ranges, strict=False
            )
        ]
        normal = f"With no saved state, it takes its first {self.normal_seconds:g} s for normal."
        return [
            f"{self.layout} Of those, {', '.join(feeds)}.",
            *super().notes(),
            *ranges,
            *[normal] * bool(self.normal_seconds),
        ]
