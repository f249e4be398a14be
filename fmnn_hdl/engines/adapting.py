"""Learning labelled rows as they come, with the bits that a chip's example memory gives."""

import logging

import numpy as np
from msgspec.structs import replace

from fmnn_hdl.data.encoding import Encoding
from fmnn_hdl.data.reading.cells import NUMBER_GAPS
from fmnn_hdl.data.table import Table
from fmnn_hdl.engines import open_engine
from fmnn_hdl.engines.engine import checked_rows
from fmnn_hdl.errors import UserError
from fmnn_hdl.networks import readout
from fmnn_hdl.networks.pulse import PulseNetwork
from fmnn_hdl.spec import check_range

logger = logging.getLogger(__name__)


def labelled_samples(table: Table, encoding: Encoding) -> np.ndarray:
    """The samples of the rows or frames that have a target. In the field, most have none."""
    table = encoding.labelled(table)
    labelled = encoding.has_values(table)
    for texts, codes in map(table.words, encoding.target_names):
        gaps = [text.casefold() in NUMBER_GAPS and text not in encoding.labels for text in texts]
        labelled &= ~np.array(gaps)[codes]
    if not labelled.any():
        raise UserError(f"{table.source} has no row with a target, so there is nothing to learn.")
    table = table.take(np.flatnonzero(labelled))
    encoding.require_target_ranges(table)
    return encoding.samples(encoding.without_outliers(table))


def adapt(
    network: PulseNetwork,
    samples: np.ndarray,
    on: str = "model",
    *,
    keep_examples: bool = False,
    keep_better: bool = False,
) -> PulseNetwork:
    """Return `network` after TEACH of each sample in turn, from power-on.

    `samples` are rows of bytes: the inputs, then the class or the levels. `on` names the engine.
    The modes and examples are the chip's with `keep_examples`; otherwise they are changed so that
    they show no row. The weights are the chip's too, unless `keep_better` keeps the old ones for
    suiting the samples better. Weights wander while they learn, and training averages that out.
    """
    taught, rows, order = remembered(network, samples)
    spec, samples = network.spec, rows[len(rows) - len(samples) :]
    with open_engine(spec, on, network) as engine:
        engine.load(network.weights)
        engine.learn_in_order(rows, order, taught.example_memory.rate)
        taught = taught.with_weights(engine.read())
        if keep_better and _loss(network, samples) < _loss(taught, samples):
            logger.info("The weights stay as they were, since they suit these rows better.")
            engine.load(network.weights)
            taught = taught.with_weights(network.weights)
        engine.remember_columns(taught)
    return taught if keep_examples else taught.without_rows(network, samples)


def _loss(network: PulseNetwork, samples: np.ndarray) -> float:
    inputs, targets = np.hsplit(samples, [network.spec.inputs])
    return readout.loss(network.spec, network.answers(inputs.view(np.int8)), targets)


def remembered(
    network: PulseNetwork, samples: np.ndarray
) -> tuple[PulseNetwork, np.ndarray, np.ndarray]:
    """`network` with the modes and examples that `samples` leave, and what is to be learned.

    That is its old examples followed by `samples`, and the order in which a chip learns them.
    """
    spec = network.spec
    samples = checked_rows(samples, spec.inputs, spec.columns - spec.inputs)
    classes = samples[:, -1] * spec.classifies
    check_range("a class", int(classes.max(initial=0)), 0, max(len(network.encoding.labels) - 1, 0))
    modes = network.class_modes.taught(samples[:, : spec.inputs].view(np.int8), classes)
    examples, rows, order = network.example_memory.taught(spec, samples)
    return replace(network, modes=modes, examples=examples), rows, order
