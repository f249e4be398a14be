"""Every combination of stages is a whole design, or is refused with the reason."""

import itertools
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pytest
from amaranth.hdl import Fragment

from fmnn_hdl import Schedule, UserError
from fmnn_hdl.design import STAGES, PinOptions, Plan, SensorOptions, Target, assemble
from fmnn_hdl.design.plan import BootTraining
from fmnn_hdl.engines.commands import row_words
from fmnn_hdl.frozen.integer_network import IntegerLayer, IntegerNetwork
from fmnn_hdl.frozen.network import FrozenNetwork
from fmnn_hdl.gateware.commands import ExtendedOp, Op, PlainOp, command
from fmnn_hdl.gateware.link.identity import Identity
from fmnn_hdl.gateware.testing import exchange, simulate
from fmnn_hdl.model.examples import Examples
from fmnn_hdl.targets.ice40 import CHIPS
from tests.board.waveforms import untrained
from tests.export.networks import with_frames
from tests.gestures import renamed

pytestmark = pytest.mark.filterwarnings("ignore:.*created but never used")
TARGET = Target(CHIPS["up5k"], clock_hz=48_000_000, virtual=True)
# Each option's other value, and the stage that it asks for.
OPTIONS = {
    "boot_training": (True, "scorer"),
    "store_bytes": (0, None),
    "lanes": (1, None),
    "in_spram": (True, "flash"),
    "learns": (False, None),
    "decides": (True, "decider"),
    "adapts": (True, "examples"),
    "remembers": (True, "flash"),
    "pins": (PinOptions(inputs="levels"), "pins"),
    "sensor": (SensorOptions("mpu6050", 100), "sensor"),
    "spi": (True, "bus"),
    "bus": ("wishbone", "bus"),
    "link": (False, None),
    "silicon": (True, None),
}
MOST_CLOCKS = 60_000  # most of them go on the search of an empty flash


def learner(inputs):
    """With a small state, since a design reads the flash for all of it as it starts."""
    examples = Examples(1, 1, (0,), ("",))
    return msgspec.structs.replace(untrained((inputs, 1)), trained=True, examples=examples)


def networks():
    table = learner(1)
    layer = IntegerLayer.of([[24]], [5])
    integers = IntegerNetwork(input_bits=(8,), layers=(layer,), classifies=True)
    frozen = FrozenNetwork(encoding=table.encoding, network=integers)
    return [table, frozen, None, renamed(with_frames(learner(2)), ["ax", "ay"])]


def plan_with(network, names):
    options = {name: OPTIONS[name][0] for name in names}
    if "boot_training" in names:
        weights = network.learner.weights if network and network.learner else np.zeros(1)
        row = np.zeros((1, network.shape[0] + 1 if network else 1), np.uint8)
        # It learns nothing that shows: the slowest rate passes no error of this row.
        options["boot_training"] = BootTraining(row, weights, 0, Schedule(1, 1, 7), weights, 1)
    if "silicon" in names:
        options.setdefault("decides", False)
    return Plan(network=network, **options)


def names_of(design):
    return tuple(stage.name for stage in design.stages)


@pytest.fixture(scope="module")
def designs():
    """One design for each list of stages that any options give."""
    found, reasons = {}, set()
    for network, chosen in itertools.product(networks(), range(1 << len(OPTIONS))):
        names = [name for bit, name in enumerate(OPTIONS) if chosen >> bit & 1]
        try:
            design = assemble(plan_with(network, names), TARGET)
        except UserError as refusal:
            reasons.add(str(refusal))
            continue
        assert {OPTIONS[name][1] for name in names} <= {None, *names_of(design)}
        found.setdefault(names_of(design), design)
    assert all(len(reason.split()) > 5 for reason in reasons)
    return found


def covering(designs):
    """A few of them, in which each stage stands directly around each that it can."""
    neighbours = {names: set(itertools.pairwise(names)) for names in designs}
    left = set().union(*neighbours.values())
    while left:
        best = max(neighbours, key=lambda names: len(neighbours[names] & left))
        left -= neighbours[best]
        yield designs[best]


async def time_limit(ctx):
    await ctx.delay(MOST_CLOCKS * 1e-6)
    raise TimeoutError


@pytest.mark.slow
def test_every_design_elaborates_and_describes_itself(designs):
    assert {name for names in designs for name in names} == {kind.name for kind in STAGES}
    for design in designs.values():
        assert design.plan.silicon or design.usage.logic_cells > 0
        assert Identity.from_words(design.identity.words()).stages == names_of(design)[1:]
    for design in covering(designs):
        Fragment.get(design.component(), None)


@pytest.mark.slow
def test_a_row_gets_the_models_answer_through_any_two_stages(designs):
    """The link and the buses have tests of their own. With no flash, SPRAM holds no weights."""
    others = {"link", "bus", "queue", "unpacker"}
    chosen = {names: each for names, each in designs.items() if not others & {*names}}
    for design in covering({names: each for names, each in chosen.items() if each.plan.network}):
        # Amaranth's simulator is slow with memories as large as SPRAM.
        design = assemble(design.plan, replace(TARGET, chip=CHIPS["hx8k"]))
        network, core = design.plan.network, design.component()
        rows = np.random.default_rng(0).integers(-99, 99, (1, network.shape[0]), np.int8)
        words, expected = [*row_words(rows, command(Op.PREDICT))], [*network.answers(rows).flat]
        if design.has(ExtendedOp.DECIDE):
            words += [*row_words(rows, command(ExtendedOp.DECIDE))]
            expected += [*network.decisions(rows).flat]

        async def testbench(ctx, core=core, words=words):
            return await exchange(ctx, core, [command(Op.REWIND), *words])

        assert simulate(core, testbench, background=[time_limit]) == expected, names_of(design)


@pytest.mark.slow
def test_the_manuals_table_of_commands_is_that_of_the_stages(designs):
    owners = {}
    for stage in (stage for design in designs.values() for stage in design.stages):
        for op in stage.commands:
            owners.setdefault(op.word, (op, set()))[1].add(stage.name)
    owners[ExtendedOp.DECIDE.word][1].remove("picker")  # the decider's stand-in in silicon
    assert len(owners) == len(Op) + len(ExtendedOp) + len(PlainOp) - 2  # two are prefixes
    table = "".join(
        f"| `{op.pattern}` | {op.name} | {', '.join(sorted(names))} | {op.effect} |\n"
        for _, (op, names) in sorted(owners.items())
    )
    manual = Path(__file__).parents[2] / "docs/commands.md"
    assert table in manual.read_text(encoding="utf-8"), table


@pytest.mark.parametrize(
    ("names", "reason"),
    [
        (["pins", "spi"], "only one other user"),
        (["pins", "sensor"], "one source of rows"),
        (["bus"], "Only SPI can share"),
        (["learns", "remembers"], "learning logic can save"),
        (["in_spram", "lanes"], "a folded network and flash"),
        (["silicon"], "a trained network with no modes"),
        (["sensor"], "needs a network of frames"),
    ],
)
def test_a_refusal_gives_the_reason(names, reason):
    with pytest.raises(UserError, match=reason):
        assemble(plan_with(untrained((1, 1)), names), TARGET)


def test_a_state_that_flash_cannot_hold_is_refused_with_the_list():
    with pytest.raises(UserError, match="state in flash must be from 1 to 131,063, not 135,160"):
        assemble(Plan(network=untrained((784, 170, 10)), lanes=16, remembers=True))


@pytest.mark.parametrize(("network", "name"), [(0, "pins"), (0, "spi"), (3, "sensor")])
def test_a_design_that_keeps_time_needs_a_clock(network, name):
    with pytest.raises(UserError, match="clock_hz"):
        assemble(plan_with(networks()[network], [name])).component()
