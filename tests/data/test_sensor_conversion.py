"""Phones' logs and WAV files become a sensor's counts, and columns pair with its channels."""

import numpy as np
import pytest

from boards.gestures.motions import motion
from fmnn_hdl.data.encoding.choices import ColumnChoices
from fmnn_hdl.data.encoding.features import Feature
from fmnn_hdl.data.encoding.frames.samples import RAW
from fmnn_hdl.data.encoding.frames.sensors import pair_channels
from fmnn_hdl.data.encoding.scaling import Scale
from fmnn_hdl.data.reading.paths import with_path_classes
from fmnn_hdl.data.table import Table, read_table
from fmnn_hdl.errors import UserError
from tests.words import write_words

COUNTS = np.vstack([motion(kind, 256) for kind in (2, 5)])
G, METRES, DEGREES, RADIANS = 8192, 8192 / 9.80665, 32.8, 32.8 * 180 / np.pi


def log(force, turn, per_force=1, per_turn=1, counts=COUNTS, hertz=50):
    """A table with the gyroscope first. `force` and `turn` are patterns for the columns' names."""
    columns = {"time [s]": np.arange(len(counts)) / hertz}
    for pattern, values in ((turn, counts[:, 3:] / per_turn), (force, counts[:, :3] / per_force)):
        names = (pattern.format(axis, axis.upper()) for axis in "xyz")
        columns |= dict(zip(names, values.T, strict=True))
    return Table.from_arrays(columns | {"label": np.repeat(["a", "b"], len(counts) // 2)})


def converted(table, **options):
    return ColumnChoices(frame=16, sensor="mpu6050", **options).encoding(table, ["label"])


def samples(encoding, table):
    return encoding.frames_of(table).stream.samples


@pytest.mark.parametrize(
    "table",
    [
        log("Acceleration {0} (m/s^2)", "Gyroscope {0} (rad/s)", METRES, RADIANS),
        log("accelerometerAcceleration{1}(G)", "gyroRotation{1}(rad/s)", G, RADIANS),
        log("acc_{0}_mg", "gyro_{0}_dps", G / 1000, DEGREES),
        log("g{0} [g]", "w{0} [°/s]", G, DEGREES),
        log("a{0} [mg]", "g{0} [mg]", G / 1000, G / 1000),
        log("{1}-axis [m/s²]", "{0} [deg/s]", METRES, DEGREES),
        log("a{1}", "g{1}", METRES, DEGREES),
        log("Ac{1}", "Gy{1}"),
    ],
    ids=lambda table: table.names[-2],
)
def test_a_log_becomes_the_sensors_counts_in_its_order(table):
    encoding = converted(table)
    np.testing.assert_array_equal(samples(encoding, table), COUNTS)
    pairs = pair_channels(encoding.features, "mpu6050", converted=True)
    assert [*pairs.items()][2:4] == [("az", table.names[6]), ("gx", table.names[1])]


def test_later_files_are_converted_from_their_own_units():
    encoding = converted(log("a{0} [g]", "g{0} [rad/s]", G, RADIANS))
    for later in (
        log("a{0}", "g{0}", G, RADIANS),
        log("a{0} [m/s2]", "g{0} [dps]", METRES, DEGREES),
        log("a{0} [50 Hz]", "g{0} [50 Hz]"),
    ):
        np.testing.assert_array_equal(samples(encoding, later), COUNTS)
    with pytest.raises(UserError, match="is in 'ft/s2'"):
        samples(encoding, log("a{0} [ft/s2]", "g{0}"))


def test_the_rate_becomes_the_nearest_that_the_sensor_has():
    encoding = converted(table := log("a{0}", "g{0}", hertz=104))
    assert (encoding.sample_rate, len(samples(encoding, table))) == (100, 493)


def test_no_mean_is_learned_of_an_acceleration_without_gravity():
    def means(counts):
        features = converted(log("a{0} [g]", "g{0} [dps]", G, DEGREES, counts)).frames.features
        return {each.measure.channel for each in features if each.measure.statistic == "mean"}

    assert means(COUNTS) & {0, 1, 2}
    assert not means(COUNTS // 8) & {0, 1, 2}


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (log("a{0}", "g{0}", G, RADIANS), {}, "unit of column 'gx' is not known"),
        (log("a{0}", "g{0}", 0.5), {}, "unit of column 'ax' is not known"),
        (log("mag_{0}", "gravity_{0}"), {}, "no column is named for a channel"),
        (log("a{0}", "acc_{0}"), {}, "mean the same channel"),
        (Table.from_arrays({"ax": COUNTS[:, 0], "label": np.arange(512) // 256}), {}, "rate"),
    ],
)
def test_what_the_data_cannot_tell_is_asked(table, options, message):
    with pytest.raises(UserError, match=message):
        converted(table, **options)


def test_wav_files_of_any_level_become_ordinary_speech(tmp_path):
    table = with_path_classes(read_table(write_words(tmp_path, range(2))))
    sound, labels = table.numbers("sound"), table.words("class").codes
    faint = Table.from_arrays({"mic": sound / 30_000, "class": labels})
    for each, options in ((table, {}), (faint, {"sample_rate": 16_000})):
        encoding = ColumnChoices(frame=1024, sensor="i2s", **options).encoding(each, ["class"])
        blocks = samples(encoding, each)[: 256 * 150].reshape(-1, 256).std(axis=1)
        assert np.sqrt(np.mean(blocks[blocks > 200] ** 2)) == pytest.approx(1310, rel=0.2)
        assert [*pair_channels(encoding.features, "i2s", converted=True)] == ["sound"]


def pairs(names, sensor="mpu6050", scale=RAW, unit=""):
    features = [Feature(name, (scale,), unit=unit) for name in names]
    return pair_channels(features, sensor, converted=False)


def test_counts_pair_by_meaning_or_else_in_order():
    assert pairs(["AY [250 Hz]", "gyro_z"]) == {"ay": "AY [250 Hz]", "gz": "gyro_z"}
    assert pairs(list("uvwpqr"))["gx"] == "p"
    assert pairs(["pcm [8000 Hz]"], "i2s") == {"pcm": "pcm [8000 Hz]"}
    assert pairs(["sound [8000 Hz]"], "i2s") == {"sound": "sound [8000 Hz]"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([["gyro_x", "acc_x"]], "in that order.*train --sensor mpu6050"),
        ([["ax [mg]"]], "not in the whole counts.*train --sensor mpu6050"),
        ([["ax"], "mpu6050", Scale(0.0, 4.0)], "not in the whole counts"),
        ([["sound"], "i2s", RAW, "pcm"], "train --sensor i2s"),
        ([["ax", "temperature"]], "needs some of those columns"),
        ([["ax"], "i2s"], "gives 'pcm'"),
    ],
)
def test_columns_that_would_misread_the_sensor_are_refused(arguments, message):
    with pytest.raises(UserError, match=message):
        pairs(*arguments)
