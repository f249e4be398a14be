"""Random saved networks of every kind."""

from dataclasses import replace
from itertools import count

import msgspec
import numpy as np

from fmnn_hdl import PulseNetwork
from fmnn_hdl.data.encoding import StreamEncoding, TableEncoding
from fmnn_hdl.data.encoding.features import Feature
from fmnn_hdl.data.encoding.scaling import Scale
from fmnn_hdl.export import Export
from fmnn_hdl.frame_spec import FrameFeature, FrameSpec, Measure, Ratio
from fmnn_hdl.frozen.network import FrozenNetwork
from fmnn_hdl.model.modes import Mode, Modes
from tests.cases import random_case
from tests.frozen.networks import random_network

KINDS = ["parallel", "folded", "frozen", "serial"]


def with_frames(network):
    """The same network, reading bands of two channels in frames of 4 samples, every 3."""
    inputs, encoding = network.shape[0], network.encoding
    bands = (Measure.band(2 * n // inputs, 0.1 + 0.05 * n, 0.1) for n in range(inputs))
    features = tuple(FrameFeature(band, gain=Ratio(1, 0), offset=480) for band in bands)
    frames = FrameSpec(2, 4, 3, features, bipolar=encoding.bipolar)
    channels = tuple(Feature(name, (Scale(0.0, 1.0),)) for name in ("left", "right"))
    targets = encoding.target_names, encoding.labels, encoding.ranges, encoding.levels
    encoding = StreamEncoding(channels, *targets, encoding.bipolar, frames=frames)
    return msgspec.structs.replace(network, encoding=encoding)


def with_modes(network):
    """With a mode for each class that holds the rows whose first input is positive."""
    inputs, owners = network.shape[0], range(max(len(network.encoding.labels), 1))
    low, high = np.array([0] + [-127] * (inputs - 1)), np.full(inputs, 127)
    modes = Modes(inputs, tuple(Mode(n, 1, 1).around(low, high) for n in owners), scaled=False)
    return msgspec.structs.replace(network, modes=modes)


def seed_for(kind, task, start=0):
    """The first seed from `start` that gives a network with this task, and several outputs."""
    for seed in count(start):
        network = random_export(kind, seed).network
        if network.encoding.classifies == (task == "classify") and network.shape[-1] > 1:
            return seed


def random_export(kind, seed, *, frames=False, **options):
    """A pulse network, `parallel` or `folded`, or a frozen one, `frozen` or `serial`."""
    if frames:
        chosen = random_export(kind, seed, **options)
        return replace(chosen, network=with_frames(chosen.network))
    if kind in ("parallel", "folded"):
        inputs, hidden, outputs = np.random.default_rng(seed).integers(1, [7, 4, 4])
        case = random_case(seed, shape=(inputs, hidden, outputs))
        network = PulseNetwork.of(case.spec, case.weights)
        return Export(network=network, lanes=case.lanes * (kind == "folded"), **options)
    integers = random_network(seed)
    features = tuple(Feature(f"x{n}", (Scale(0.0, 1.0),)) for n in range(integers.n_inputs))
    if integers.classifies:
        labels = tuple(map(str, range(max(2, integers.n_outputs))))
        encoding = TableEncoding(features, ("y",), labels)
    else:
        names = tuple(f"y{n}" for n in range(integers.n_answers))
        encoding = TableEncoding(features, names, ranges=((0.0, 1.0),) * len(names))
    network = FrozenNetwork(encoding=encoding, network=integers, pipeline=seed % 3)
    if kind == "serial":
        network = msgspec.structs.replace(network, circuit="serial")
    return Export(network=network, **options)
