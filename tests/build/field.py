"""A sensor design's bitstream on a stream of labelled samples, against the host."""

import numpy as np

from fmnn_hdl.build.saved_state import region_writes
from fmnn_hdl.build.virtual import VirtualSensor
from fmnn_hdl.design import SensorStage
from fmnn_hdl.engines.adapting import adapt
from fmnn_hdl.engines.serial import pull
from fmnn_hdl.gateware.flash.layout import REGION_BYTES, saved_states
from fmnn_hdl.model.features import find_frames, frame_features
from tests.board.decompiled import DecompiledChip
from tests.designs import on_up5k

UNLABELLED = -1
_STEP = 50_000


def on_the_host(network, samples, labels):
    """Each frame's class and `known`, by the network as it then is; and the last network."""
    frames, answers, taught, now = network.encoding.frames, [], [], network
    labelling = (
        slice(frames.onset.block - 1, frames.onset.block) if frames.onset else slice(frames.frame)
    )
    for start, row in zip(
        find_frames(frames, samples), frame_features(frames, samples), strict=True
    ):
        label, trust = now.decisions(row[None])[0].tolist()
        answers.append((label, trust >> 8))
        own = set(labels[start:][labelling].tolist())
        if len(own) == 1 and own != {UNLABELLED}:
            taught.append([*row.view(np.uint8), *own])
            now = adapt(network, np.array(taught, np.uint8), keep_examples=True)
    return answers, now, len(taught)


def scene_of(stage, samples, labels):
    """The samples, then too few for another frame, the last of them with a request to save."""
    frames, buttons = stage.network.encoding.frames, stage.options.buttons
    sensor = VirtualSensor(stage.layout, 0, buttons=buttons)
    pins = [sensor.inputs(None if label == UNLABELLED else label) for label in labels]
    rest = frames.frame // 4 if frames.onset else frames.hop - 1
    resting = np.tile([*samples[-1], sensor.inputs(None)], (rest, 1))
    resting[-1, -1] = 1 if buttons else resting[-1, -1] >> 1
    return np.vstack([np.column_stack([samples, pins]), resting]), sensor.inputs(None)


def run_in_the_field(plan, folder, samples, labels):
    """Check the answers on the pins, and all that was learned after a save and a power cycle.

    The samples end with a frame. Returns a sentence on what was checked.
    """
    expected, learned, taught = on_the_host(plan.network, samples, labels)
    sensor = on_up5k(plan).find(SensorStage)
    scene, idle = scene_of(sensor, samples, labels)
    chip = DecompiledChip(folder, folder)
    for offset, image in region_writes(b"\xff" * REGION_BYTES, folder).items():
        chip.flash[offset : offset + len(image)] = image
    first = saved_states(bytes(chip.flash))[:1]
    chip.power_on(scene)
    patience = chip.manifest.clock_hz * (2 + len(scene) / sensor.layout.rate_hz)
    while saved_states(bytes(chip.flash))[:1] == first:
        assert chip.clock < patience, "it never saves"
        chip.run(_STEP, pins=idle)
    chip.run(_STEP, pins=idle)

    bits, toggle, answers = sensor.outputs.output_pins, 0, []
    for change in chip.changes:
        if change.outputs >> bits + 2 & 1 != toggle:
            toggle ^= 1
            answers.append((change.outputs % (1 << bits), change.outputs >> bits & 1))
    assert answers == expected

    chip.power_on()
    with chip.serial_port(pins=idle) as port:
        pulled = pull(plan.network, port)
    assert pulled.layers == learned.layers != plan.network.layers
    assert (pulled.modes, pulled.examples) == (learned.modes, learned.examples)
    return (
        f"{len(answers)} answers, and the weights, boxes and examples after {taught} taught frames "
        "and a power cycle, equal the host's"
    )
