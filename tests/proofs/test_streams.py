"""The cores' handshakes, for all commands, all stalls and all time."""

import pytest
from amaranth.hdl import Mux, Signal

from fmnn_hdl import NetworkSpec
from fmnn_hdl.gateware import BlockStore, Op, PulseCore, Trainer
from fmnn_hdl.gateware.adaptive.picker import Picker
from fmnn_hdl.gateware.commands import ExtendedOp, is_command
from fmnn_hdl.gateware.interface.state import REGION_BITS
from fmnn_hdl.gateware.link.queue import RowQueue
from fmnn_hdl.gateware.link.unpacker import Unpacker
from fmnn_hdl.gateware.trainer.scorer import Scorer
from tests.proofs.prover import CONTROL, Broken, Claim

pytestmark = pytest.mark.slow

SPEC = NetworkSpec(
    shape=(1, 1, 2),
    hidden_window=1,
    output_window=1,
    fraction_bits=0,
    learn_ticks=2,
    predict_ticks=2,
)
# How to build each, and the answers that a command is due.
CORE_ANSWERS = {Op.PREDICT: SPEC.outputs, Op.READ: 1}
CORES = {
    "parallel": (lambda: PulseCore(SPEC), CORE_ANSWERS),
    "folded": (lambda: PulseCore(SPEC, lanes=1), CORE_ANSWERS),
    "trainer": (
        lambda: Trainer(Scorer(PulseCore(SPEC)), store=BlockStore(size=4)),
        CORE_ANSWERS | {Op.STATUS: 1},
    ),
    # The other stages that have no `Forwarder`.
    "queue": (
        lambda: Unpacker(RowQueue(PulseCore(SPEC, learns=False), depth=2)),
        {Op.PREDICT: SPEC.outputs},
    ),
    "picker": (lambda: Picker(PulseCore(SPEC), spec=SPEC), CORE_ANSWERS | {ExtendedOp.DECIDE: 2}),
}


def obeys_the_handshake(core, due):
    """Its sender obeys the stream's rule, and is otherwise free, as is its receiver."""
    claim = Claim(core)
    m, commands, answers = claim.m, core.commands, core.answers
    offer, word = Signal(), Signal(16)
    claim.free(offer, word, answers.ready)
    with m.If(~commands.valid | commands.ready):
        m.d.sync += [commands.valid.eq(offer), commands.payload.eq(word)]

    held = answers.valid & (answers.payload == claim.earlier(answers.payload))
    with m.If(claim.earlier(answers.valid & ~answers.ready)):
        claim.always(held)

    # A READ of another region is for a stage further out.
    given, elsewhere = commands.payload, Signal()
    with m.If(commands.valid & commands.ready & ~given.op.matches(Op.READ, Op.WRITE)):
        m.d.sync += elsewhere.eq((given.op == Op.REWIND) & given.data[:REGION_BITS].any())

    owed = Signal(range(max(due.values()) + 1))
    with m.If(answers.valid & answers.ready):
        m.d.sync += owed.eq(owed - 1)
    for op, count in due.items():
        with m.If(commands.valid & commands.ready & is_command(given, op)):
            m.d.sync += owed.eq(Mux(elsewhere & (op is Op.READ), 0, count))
    with m.If(owed == 0):
        claim.always(~answers.valid)
    with m.Else():
        claim.always(~commands.ready)
    return claim


def withdraws_its_answer(m, outer, inner):
    m.d.comb += inner.answers.ready.eq(1)


def changes_its_answer(m, outer, inner):
    m.d.comb += outer.answers.payload.eq(inner.answers.payload ^ outer.answers.ready)


def is_ready_too_soon(m, outer, inner):
    m.d.comb += outer.commands.ready.eq(inner.commands.ready | inner.answers.valid)


@pytest.mark.parametrize("kind", CORES)
def test_an_answer_is_held_until_taken_and_no_command_is_taken_while_one_is_due(kind, tmp_path):
    build, due = CORES[kind]
    assert obeys_the_handshake(build(), due).holds(tmp_path, CONTROL)


@pytest.mark.parametrize("fault", [withdraws_its_answer, changes_its_answer, is_ready_too_soon])
@pytest.mark.parametrize("kind", CORES)
def test_a_broken_handshake_is_refuted(kind, fault, tmp_path):
    build, due = CORES[kind]
    assert not obeys_the_handshake(Broken(build(), fault), due).holds(tmp_path, CONTROL)
