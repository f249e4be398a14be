"""The one interface of every core: 16-bit commands in, 16-bit answers out, both in order."""

import enum
from typing import Any, Self

from amaranth.hdl import Module, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from fmnn_hdl.spec import Schedule, check_range

DATA_BITS = 12
EXTENDED_DATA_BITS = 8


class Opcode(enum.IntEnum):
    """A command: its code, its effect in the manual's words, and how many answers it gives.

    A core takes and ignores the commands that it lacks. The three kinds share their codes, so
    compare two commands by `is`, or by their `word`.
    """

    effect: str
    answers: int

    def __new__(cls, code: int, effect: str = "", answers: int = 0) -> Self:
        member = int.__new__(cls, code)
        member._value_, member.effect, member.answers = code, effect, answers
        return member

    @property
    def data_bits(self) -> int:
        return {Op: DATA_BITS, ExtendedOp: EXTENDED_DATA_BITS, PlainOp: 0}[type(self)]

    @property
    def word(self) -> int:
        """With data 0."""
        prefix = {Op: 0, ExtendedOp: 0xF000, PlainOp: 0xFF00}[type(self)]
        return prefix | self << self.data_bits

    @property
    def pattern(self) -> str:
        """Its word in hexadecimal, with an x for each digit of data."""
        return f"{self.word:04X}"[: 4 - self.data_bits // 4].ljust(4, "x")


class Op(Opcode):
    """The commands with twelve bits of data."""

    REWIND = 0x0, "Go back to the first column, and to the start of region x (0 is the weights)"
    VALUE = 0x1, "The low byte is the row's next input; after the inputs, its class or targets"
    PREDICT = 0x2, "End the row, and answer it"
    LEARN = 0x3, "End the row, and learn it at the rate 2^-x"
    SEED = 0x4, "Restart the random pulses and the trainer's order from x, and the replays"
    WRITE = 0x5, "x is the region's next word"
    READ = 0x6, "Answer the region's next word", 1
    STORE = 0x7, "The low byte is the next byte of the stored rows, each as for VALUE"
    ROWS = 0x8, "Twice, high half first: the stored rows less one. SEED must follow"
    LENGTH = 0x9, "Twice, high half first: the presentations at each rate, less one"
    TRAIN = 0xA, "Train at x[6:3] rates, halving from 2^-x[2:0]. Only STATUS and STOP do not wait"
    STATUS = 0xB, "Answer how many rates are left, or 0", 1
    STOP = 0xC, "End the training after the row in hand"
    ALLOW = 0xD, "Begin a self-test in which x rows may be wrong"
    JUDGE = 0xE, "End the row, predict it, and compare that with its targets"
    EXTENDED = 0xF


class ExtendedOp(Opcode):
    """The commands with a byte of data, whose words begin with F."""

    RECORD = 0x0, "x = 0: answer the next sample. x = 1: hand the board back to its own work"
    SAMPLE_HIGH = 0x1, "x is the high byte of the next channel's sample"
    SAMPLE_LOW = 0x2, "x is that sample's low byte, which completes it"
    RESTART = 0x3, "The next sample is the first of a new recording"
    FRAME_READY = 0x4, "Answer 1 if a frame was completed since the last FRAME", 1
    FRAME = 0x5, "Give the newest frame's features as the row's inputs"
    ZEROS = 0x6, "The row's next column is 0, and so are x more"
    PACKED = 0x7, "Of the next x words, each with its top bit set holds two columns or more"
    FLASH = 0x8, "x = 0: answer the flash's status. x = 1: save. x = 2: verify the saved state", 1
    DECIDE = 0x9, "End the row. Answer its class or targets, its trust and, if x = 1, its distance"
    TEACH = 0xA, "Teach the row in hand, even one that was just answered, as class x"
    READ_BOXES = 0xB, "READ, of the modes", 1
    WRITE_BOXES = 0xC, "WRITE, of the modes"
    READ_EXAMPLES = 0xD, "READ, of the examples", 1
    WRITE_EXAMPLES = 0xE, "WRITE, of the examples"
    PLAIN = 0xF


class PlainOp(Opcode):
    """The commands with no data, whose words begin with FF. There is room for 256."""

    REPORT = 0x00, "Answer the state of the board's own work, and its latest answer"


ROW_COMMANDS = Op.REWIND, Op.VALUE, Op.PREDICT  # of every network
LEARNING_COMMANDS = Op.LEARN, Op.SEED, Op.WRITE, Op.READ


class Command(data.Struct):
    data: DATA_BITS  # type: ignore[valid-type]
    op: Op


def command(op: Opcode | int, value: int = 0) -> int:
    """The word for one command; a negative value is sent in two's complement."""
    op = op if isinstance(op, Opcode) else Op(op)
    return op.word | value & (1 << op.data_bits) - 1


def extended_command(op: ExtendedOp, value: int = 0) -> int:
    """The word for one extended command, with a byte of data."""
    return command(ExtendedOp(op), value)


def is_command(given: Command, *ops: Opcode) -> Value:
    """Whether `given` is one of `ops`, whatever its data."""
    return given.as_value().matches(
        *(f"{op.word:016b}"[: 16 - op.data_bits].ljust(16, "-") for op in ops)
    )


def answer_counts(words: Any, *, per_row: int = 1, per_record: int = 0, per_class: int = 1) -> Any:
    """How many answers a command word gives, or each word of a NumPy array.

    PREDICT gives `per_row` of them, and RECORD `per_record`. DECIDE begins with `per_class`: one
    for a classifier, and `per_row` for a regressor.
    """
    counts = {op.word: op.answers for op in (*ExtendedOp, *PlainOp) if op.answers}
    counts |= {command(ExtendedOp.DECIDE, more): per_class + 1 + more for more in (0, 1)}
    counts[ExtendedOp.RECORD.word] = per_record
    by_op = {op: op.answers for op in Op if op.answers} | {Op.PREDICT: per_row}
    extended = sum(count * (words == word) for word, count in counts.items())
    return extended + sum(count * (words >> DATA_BITS == op) for op, count in by_op.items())


class Run(data.Struct):
    """The data of TRAIN."""

    rate: 3  # type: ignore[valid-type]
    stages: 4  # type: ignore[valid-type]
    scoring: 1  # type: ignore[valid-type]  # end the rows with JUDGE, not LEARN


def _wide_command(op: Op, value: int) -> list[int]:
    return [command(op, value >> DATA_BITS), command(op, value)]


def begin_commands(rows: int, seed: int) -> list[int]:
    """Tell a trainer how many rows it holds, and restart its order and the random pulses."""
    check_range("the number of stored rows", rows, 1, 1 << 2 * DATA_BITS)
    return [*_wide_command(Op.ROWS, rows - 1), command(Op.SEED, seed)]


def train_commands(schedule: Schedule, *, scoring: bool = False) -> list[int]:
    """Have a trainer run `schedule`; with `scoring`, it scores the rows and learns nothing."""
    run = Run.const({"rate": schedule.rate, "stages": schedule.stages, "scoring": scoring})
    return [*_wide_command(Op.LENGTH, schedule.length - 1), command(Op.TRAIN, run.as_bits())]


class CoreSignature(wiring.Signature):
    """A network behind two streams, so that boards, simulators and exports take any kind.

    Members
    -------
    commands : In(stream of Command)
        Carried out one at a time. An idle core raises `ready` without waiting for `valid`.
    answers : Out(stream of 16 bits)
        A core takes no further command until the last answer to the one before has been taken.
        So once `commands.ready` is high again, no answer is outstanding.
    """

    def __init__(self) -> None:
        super().__init__(
            {"commands": In(stream.Signature(Command)), "answers": Out(stream.Signature(16))}
        )


class Core(wiring.Component):
    """A component with the members of `CoreSignature`, and any further `members`."""

    commands: stream.Interface
    answers: stream.Interface

    def __init__(self, **members: wiring.Member) -> None:
        super().__init__({**CoreSignature().members, **members} if members else CoreSignature())


class Ports(Core):
    """A core with no logic, whose streams the design around it drives."""

    def elaborate(self, platform: object) -> Module:
        return Module()
