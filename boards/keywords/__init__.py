"""An iCEBreaker with an I²S microphone, which is taught three words with its buttons."""

from boards import fmnn
from boards.blank import taught_by_buttons
from boards.keywords.voices import RATE_HZ, heard, spoken
from fmnn_hdl.data.encoding.frames.feature_sets import event_sets
from fmnn_hdl.data.encoding.frames.fitting import with_floor
from fmnn_hdl.model.features import feature_values, find_frames, loudest_blocks

FRAME = 8192  # half a second


def blank_network():
    """Random weights, behind features that span a wide range of words."""
    (frames,), samples = event_sets(1, FRAME, RATE_HZ), heard(spoken(str(n)) for n in range(100))
    starts = find_frames(frames, samples)
    frames = with_floor(frames, loudest_blocks(frames, samples, starts)[1])
    values = feature_values(frames, samples, starts)
    return taught_by_buttons("word", ["sound"], RATE_HZ, frames, values, spread=3)


def build(folder):
    blank_network().save(network := folder / "keywords.json")
    return fmnn("build", network, "--sensor", "i2s", "--buttons", "-o", folder, "--json")
