"""Learning a stream of batches, each mixed with rows that are kept of the earlier ones."""

import numpy as np

from fmnn_hdl.data.encoding import Encoding
from fmnn_hdl.data.table import Table
from fmnn_hdl.engines import open_engine
from fmnn_hdl.engines.adapting import labelled_samples, remembered
from fmnn_hdl.errors import UserError
from fmnn_hdl.networks.pulse import PulseNetwork
from fmnn_hdl.training.balance import class_weights
from fmnn_hdl.training.defaults import default_schedule
from fmnn_hdl.training.drift import rule_changed
from fmnn_hdl.training.options import TrainingOptions
from fmnn_hdl.training.reservoir import LATEST_ROWS, Reservoir
from fmnn_hdl.training.starts import Fit, fit

PRESENTATIONS = 32  # for each row of a batch
FEWEST_ROWS = 32  # a smaller batch is learned for as long as one of this size
REPLAYS = 16  # earlier rows that are mixed in, at most, for each row of a batch
GENTLEST_RATE = 5
SETTLED_ROWS = 1024  # after so many, a new start gains little


def reviewed(network: PulseNetwork, kept: Reservoir, batch: Table) -> tuple[Reservoir, bool]:
    """`kept`, which ends with `batch`, less what now misleads, and whether to start anew from it.

    A new start follows a changed rule, and a class or values that the scaling was not made for.
    It is repeated each time that the rows since then double, since the first few tell little.
    """
    encoding, new = network.numbered().encoding, len(batch)
    if _completes_a_block(kept, new):
        for count in sorted({max(new, 2 * FEWEST_ROWS), max(new, LATEST_ROWS)}):
            if rule_changed(encoding, kept.table, count):
                return kept.latest(count), True
    if _outgrows(encoding, kept, batch):
        return kept._replace(settled=new, whole=True), True
    classes = np.unique(encoding.truth(batch)) if encoding.classifies else ()
    if not network.class_modes.taught_classes.issuperset(classes):
        return kept._replace(settled=new), kept.whole
    doubled = kept.settled.bit_length() > (kept.settled - new).bit_length()
    return kept, doubled and kept.whole and kept.settled < SETTLED_ROWS


def _outgrows(encoding: Encoding, kept: Reservoir, batch: Table) -> bool:
    if _completes_a_block(kept, len(batch)):
        try:
            encoding.require_ranges(kept.latest(max(len(batch), FEWEST_ROWS)).table)
            encoding.require_ranges(kept.table)
        except UserError:
            return True
    constant = [each for each in encoding.features if not each.scales[0].gain]
    return any((abs(each.values(batch)[0] - each.scales[0].centre) > 0).any() for each in constant)


def _completes_a_block(kept: Reservoir, new: int) -> bool:
    """Single rows tell too little to be worth a test each."""
    return kept.seen % FEWEST_ROWS < new


def learn_batch(
    network: PulseNetwork, kept: Reservoir, batch: Table, options: TrainingOptions, on: str
) -> tuple[PulseNetwork, Fit]:
    """Go on from `network` with the rows of `batch`, mixed with the earlier rows of `kept`."""
    encoding, spec = network.numbered().encoding, network.spec
    samples, size = labelled_samples(batch, encoding), max(len(batch), FEWEST_ROWS)
    taught, _, _ = remembered(network, samples)
    order = np.random.default_rng([options.seed, kept.seen]).permutation(
        len(kept.keys) - len(batch)
    )
    earlier = encoding.without_outliers(kept.table.take(order[: REPLAYS * size]))
    rows = np.vstack([encoding.samples(earlier), samples])
    # The less that a batch adds to what was learned, the smaller are its steps.
    rate = min(max((kept.settled // size).bit_length() - 2, 1), GENTLEST_RATE)
    schedule = default_schedule(
        spec,
        len(rows),
        options.presentations or PRESENTATIONS * size,
        rate=rate if options.rate is None else options.rate,
        stages=options.stages,
    )
    weights = class_weights(options.class_weight, spec, rows)
    with open_engine(spec, on, network) as engine:
        found = fit(
            engine, rows, schedule, seed=options.seed, resume=network.weights, class_weights=weights
        )
        engine.remember_columns(taught := taught.with_weights(np.asarray(found.weights)))
    return taught if options.keep_examples else taught.without_rows(network, samples), found
