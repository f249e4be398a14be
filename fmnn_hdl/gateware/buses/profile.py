"""What the core behind the registers takes, and refusing what it would ignore or misread."""

from dataclasses import dataclass

from amaranth.hdl import Const, Module, Signal, Value

from fmnn_hdl.gateware.commands import (
    LEARNING_COMMANDS,
    ROW_COMMANDS,
    Command,
    ExtendedOp,
    Op,
    Opcode,
    is_command,
)
from fmnn_hdl.gateware.parts.adders import reached
from fmnn_hdl.spec import MAX_INPUTS, MAX_NEURONS, check_range


@dataclass(frozen=True, kw_only=True)
class CoreProfile:
    """The rows and the commands that a core takes. A bus refuses all others.

    Parameters
    ----------
    inputs
        Bytes in a row that is predicted.
    targets
        Further bytes in a row that is learned: 1 for a class, or one for each output. With 0, the
        core does not learn.
    classes
        How many classes DECIDE chooses from. With 0, the core has no DECIDE.
    more_commands
        Those of a trainer, a front end or another component around the core.
    fingerprint
        What the ID register holds.
    """

    inputs: int
    targets: int = 0
    classes: int = 0
    more_commands: tuple[Opcode, ...] = ()
    fingerprint: int = 0

    def __post_init__(self) -> None:
        check_range("the number of inputs", self.inputs, 1, MAX_INPUTS)
        check_range("the number of targets", self.targets, 0, MAX_NEURONS)
        check_range("the number of classes", self.classes, 0, MAX_NEURONS)
        check_range("the fingerprint", self.fingerprint, 0, 0xFFFF)

    @property
    def commands(self) -> tuple[Opcode, ...]:
        learning = LEARNING_COMMANDS if self.targets else ()
        deciding = (ExtendedOp.DECIDE,) if self.classes else ()
        return (*ROW_COMMANDS, *learning, *deciding, *self.more_commands)

    def has(self, op: Opcode) -> bool:
        # The kinds share their numbers, so `in` would confuse them.
        return any(each is op for each in self.commands)


def judge(m: Module, profile: CoreProfile, word: Command, passed: Value) -> tuple[Value, ...]:
    """Count the values of a row, and judge the next command by them, with no latency.

    `passed` is a strobe for the core taking `word`. Returns whether the row has all its inputs;
    whether the core lacks the command; and whether that would end a row too soon, or overfill it.
    """

    def is_one_of(*ops: Opcode) -> Value:
        return is_command(word, *filter(profile.has, ops))

    value, frame, teach = map(is_one_of, (Op.VALUE, ExtendedOp.FRAME, ExtendedOp.TEACH))
    asks, learns = is_one_of(Op.PREDICT, ExtendedOp.DECIDE), is_one_of(Op.LEARN)

    # The count starts again for the targets.
    count = Signal(range(max(profile.inputs, profile.targets)))
    begun, has_inputs, has_targets, just_asked = Signal(), Signal(), Signal(), Signal()
    last_input = reached(count, profile.inputs - 1)
    last_target = reached(count, profile.targets - 1) if profile.targets else Const(0)
    ends = asks | learns | teach | frame | is_one_of(Op.REWIND)
    with m.If(passed & value):
        m.d.sync += [begun.eq(1), has_inputs.eq(has_inputs | last_input)]
        m.d.sync += has_targets.eq(has_inputs & last_target)
    m.d.sync += count.eq(count + (passed & value))
    with m.If(passed & (ends | value & last_input & ~has_inputs)):
        m.d.sync += count.eq(0)
    with m.If(passed & ends):
        m.d.sync += [begun.eq(frame), has_inputs.eq(frame), has_targets.eq(0), just_asked.eq(asks)]

    # TEACH brings its own class, and may follow the question about its row.
    full = has_targets if profile.targets else has_inputs
    teachable = has_inputs | just_asked & ~begun if profile.classes else full
    too_soon = asks & ~has_inputs | learns & ~full | teach & ~teachable
    return has_inputs, ~is_one_of(*profile.commands), too_soon | value & full | frame & begun
