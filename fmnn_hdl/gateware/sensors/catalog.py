"""The sensors that `build --sensor` knows. To add one, add it to `SENSORS`."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware.sensors import i2c, i2s
from fmnn_hdl.gateware.sensors.i2c_program import I2cSensor
from fmnn_hdl.gateware.sensors.reader import Reader

# By WHO_AM_I. All are sold as GY-521 modules, and agree in the registers that are used here.
MPU6050_CHIPS = {0x68: "MPU-6050", 0x70: "MPU-6500", 0x72: "MPU-6052C", 0x98: "ICM-20689"}


def mpu6050(rate_hz: int) -> I2cSensor:
    """InvenSense's MPU-6050 with AD0 low, at ±4 g (8,192 counts a g) and ±1,000°/s (32.8)."""
    bandwidths = {1: 188, 2: 98, 3: 44, 4: 21, 5: 10, 6: 5}  # in Hz, by DLPF_CFG
    low_pass = next((code for code, hz in bandwidths.items() if hz <= rate_hz / 2), 6)
    setup = {
        0x6B: 0x01,  # PWR_MGMT_1: awake, on the X gyroscope's clock
        0x1A: low_pass,  # CONFIG; with the filter on, the base rate is 1 kHz
        0x1D: low_pass,  # ACCEL_CONFIG_2: later chips filter the accelerometer apart
        0x19: 1000 // rate_hz - 1,  # SMPLRT_DIV
        0x1B: 0x10,  # GYRO_CONFIG
        0x1C: 0x08,  # ACCEL_CONFIG
        0x38: 0x01,  # INT_ENABLE: data ready
    }
    return I2cSensor(
        address=0x68,
        identity=(0x75, *MPU6050_CHIPS),
        setup=setup,
        ready=(0x3A, 0),  # INT_STATUS
        data=0x3B,
        words=("ax", "ay", "az", None, "gx", "gy", "gz"),  # the fourth is the temperature
        wake_seconds=0.07,  # as Linux waits for the slowest of these gyroscopes
        read_back=setup.keys() - {0x1D},  # which the MPU-6050 itself does not document
    )


class Sensor(NamedTuple):
    """A kind of sensor. `describe` gives its registers for a sample rate, and is None for I²S."""

    usual_hz: int
    rates_hz: Sequence[int]
    describe: Callable[[int], I2cSensor] | None
    chips: Mapping[int, str] = {}

    @property
    def channels(self) -> list[str]:
        return self.describe(self.usual_hz).channels if self.describe else list(i2s.CHANNELS)

    def delivered(self, unused: int = 0) -> list[str]:
        """The channels less those whose bits are set in `unused`. A microphone gives only one."""
        names = [name for n, name in enumerate(self.channels) if not unused >> n & 1]
        return names if self.describe else names[-1:]

    def fault(self, identity: int) -> str:
        """Why a reader says that the sensor is missing, though a chip answers with `identity`."""
        if identity in self.chips:
            return f"An {self.chips[identity]} answers, but its set-up does not read back."
        known = ", ".join(f"{name} (0x{value:02X})" for value, name in self.chips.items())
        return f"A chip answers with the identity 0x{identity:02X}. These are supported: {known}."

    def check_rate(self, rate_hz: int) -> None:
        if rate_hz not in self.rates_hz:
            nearest = min(self.rates_hz, key=lambda hz: abs(hz - rate_hz))
            raise UserError(
                f"The sensor cannot take {rate_hz:,} samples a second. The nearest is {nearest:,}."
            )

    def keeps_up(self, *, rate_hz: int, clock_hz: int) -> bool:
        """Whether its bus carries this rate, with this clock."""
        if self.describe:
            return rate_hz <= i2c.fastest_rate(self.describe(rate_hz), clock_hz)
        return rate_hz <= i2s.fastest_rate(clock_hz)

    def reader(self, *, rate_hz: int, clock_hz: int, unused: int = 0) -> Reader:
        self.check_rate(rate_hz)
        channels = self.delivered(unused)
        if not self.describe:
            return i2s.I2sReader(rate_hz=rate_hz, clock_hz=clock_hz, channel=channels[0])
        sensor = self.describe(rate_hz)
        words = [name if name in channels else None for name in sensor.words]
        return i2c.I2cReader(sensor._replace(words=words), rate_hz=rate_hz, clock_hz=clock_hz)


# A board names its sensor by its place here, so new ones go at the end.
SENSORS = {
    "mpu6050": Sensor(100, [hz for hz in range(4, 1001) if 1000 % hz == 0], mpu6050, MPU6050_CHIPS),
    # An ICS-43434 has no mode between these two ranges.
    "i2s": Sensor(16_000, [*range(8_000, 18_751), *range(23_000, 48_001)], None),
}
