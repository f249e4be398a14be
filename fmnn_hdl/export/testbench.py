"""A Verilog testbench that holds an exported module to the model's answers."""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice

import numpy as np
from amaranth.hdl import Fragment, Shape
from amaranth.lib import wiring

from fmnn_hdl.engines import open_engine
from fmnn_hdl.engines.commands import CommandEngine, predict_rows, row_words
from fmnn_hdl.errors import UserError
from fmnn_hdl.export.options import Export
from fmnn_hdl.export.text import filled
from fmnn_hdl.gateware import Op, command
from fmnn_hdl.gateware.buses import register_map as regs
from fmnn_hdl.gateware.commands import DATA_BITS, ExtendedOp, answer_counts
from fmnn_hdl.gateware.features import sample_commands
from fmnn_hdl.model.features import find_frames, frame_features
from fmnn_hdl.spec import Schedule

_ROWS, _FRAMES, _NOISE = 8, 2, 2000
_SEARCHED = 8  # frames' worth of samples, in which events are looked for
_SCHEDULE = Schedule(length=_ROWS // 2, stages=2)

Step = tuple[str, regs.Register, int]
_WAIT: Step = ("WAIT", regs.STATUS, 0)
_NEXT: Step = ("WRITE", regs.CONTROL, regs.CONTROL.word(next=1))


class Transcript:
    """A `Channel` that notes the commands, and answers zeros."""

    def __init__(self) -> None:
        self.commands: list[int] = []

    def exchange(self, commands: np.ndarray, answers: np.ndarray) -> np.ndarray:
        # The command after a TRAIN waits for it to end, so the testbench need not ask.
        self.commands += commands[commands >> DATA_BITS != Op.STATUS].tolist()
        return np.zeros(answers.sum(), np.int16)

    def pause(self) -> None: ...

    def close(self) -> None: ...


def testbench(
    export: Export, inputs: np.ndarray | None = None, samples: np.ndarray | None = None
) -> str:
    """A testbench that exits non-zero on a mismatch or a hang.

    It predicts `inputs`, or else extreme and random rows. A module that learns then has all its
    weights read, learns a few rows, and is read and asked again. A network of frames also predicts
    the first frames of `samples`, or else of noise.
    """
    if export.pins or export.sensor or export.remembers or export.link:
        raise UserError(
            "The testbench has no models of pins, sensors, flash or a serial port. "
            "Write it for the module without them."
        )
    if export.boot_training:
        raise UserError("The testbench starts from the file's weights. Write it without --learn.")
    network, random = export.network, np.random.default_rng(0)
    low, count = network.encoding.lowest, network.encoding.n_inputs
    if inputs is None:
        ends = [[low] * count, [127] * count]
        inputs = np.vstack([ends, random.integers(low, 128, (_ROWS - 2, count))]).astype(np.int8)
    if export.interface == "bare":
        return _bare(export, inputs)
    return replay(export, *expected_exchange(export, inputs, samples), export.design.patience)


def expected_exchange(
    export: Export, inputs: np.ndarray, samples: np.ndarray | None = None
) -> tuple[list[int], np.ndarray]:
    """The commands that a testbench sends, and the model's answers to them."""
    network, random, transcript = export.network, np.random.default_rng(1), Transcript()
    predict_rows(transcript, inputs, network.answers_per_row)
    expected = [network.answers(inputs).ravel()]
    if frames := network.encoding.frames:
        if samples is None:
            size = 2 * frames.frame, frames.channels
            samples = random.integers(-_NOISE, _NOISE, size, np.int16)
            samples[: frames.frame // 2 * bool(frames.onset)] = 0  # so that an event begins
        samples = samples[: _SEARCHED * frames.frame]
        features = frame_features(frames, samples)[:_FRAMES]
        ask = command(ExtendedOp.FRAME), command(Op.PREDICT)
        for part in np.split(samples, find_frames(frames, samples)[:_FRAMES] + frames.frame)[:-1]:
            transcript.commands += [*sample_commands(part).tolist(), *ask]
        expected.append(network.answers(features).ravel())
    if export.design.has(ExtendedOp.DECIDE):
        transcript.commands += row_words(inputs, command(ExtendedOp.DECIDE)).tolist()
        expected.append(network.decisions(inputs).ravel())

    if learner := export.design.plan.learner:
        spec = learner.spec
        rows = inputs[: min(_ROWS, export.rows or _ROWS)]
        highest = len(network.encoding.labels) or 256
        targets = random.integers(highest, size=(len(rows), spec.columns - spec.inputs))
        model = open_engine(spec)
        model.load(learner.weights)
        for engine in (CommandEngine(spec, transcript, capacity=export.rows or 0), model):
            before = engine.read()
            engine.begin(np.hstack([rows, targets]).astype(np.uint8), seed=1)
            engine.learn(_SCHEDULE)
            answers = [before, engine.read(), engine.predict(rows).ravel()]
        expected += answers
    return transcript.commands, np.concatenate(expected)


def bus_steps(export: Export, commands: Sequence[int], expected: Sequence[int]) -> Iterator[Step]:
    """The accesses that give `commands`, and read their answers."""
    profile, answers, per_row = export.profile, iter(expected), export.network.answers_per_row
    yield from [("EXPECT", regs.ID, profile.fingerprint), _WAIT]
    for are_values, words in groupby(commands, lambda word: word >> DATA_BITS == Op.VALUE):
        if are_values:
            row = bytes(word & 0xFF for word in islice(words, profile.inputs))
            for start in range(0, len(row), regs.WORD_BYTES):
                four = row[start : start + regs.WORD_BYTES]
                yield "WRITE", regs.ROW, int.from_bytes(four, "little")
        for word in words:
            yield from [("WRITE", regs.COMMAND, word), _WAIT]
            count = answer_counts(
                word, per_row=per_row, per_class=1 if profile.classes else per_row
            )
            if profile.classes and word & ~1 == ExtendedOp.DECIDE.word:
                result = regs.RESULT.word(label=next(answers)) | next(answers)
                yield from [("EXPECT", regs.RESULT, result), _NEXT, _WAIT]
                count -= 2
            for _ in range(count):
                yield from [("EXPECT", regs.ANSWER, next(answers) & 0xFFFF), _NEXT, _WAIT]


def replay(export: Export, commands: Sequence[int], answers: np.ndarray, patience: int) -> str:
    """A testbench that sends `commands`, and expects `answers` at most `patience` clocks apart."""
    module = export.component()
    if export.interface == "stream":
        sent = [*commands, command(Op.REWIND)]  # taken only once the last answer has been
        steps = [f"16'h{word & 0xFFFF:04x}" for word in sent + answers.tolist()]
        body = filled("stream_tb.v", commands=len(sent))
        return _around(export, module, body, steps, 16, patience)
    accesses = bus_steps(export, commands, answers.tolist())
    steps = [f"{{{action}, 8'h{at.offset:02x}, 32'h{word:08x}}}" for action, at, word in accesses]
    masks = {"ready": regs.STATUS.mask("ready"), "errors": regs.STATUS.mask(*regs.ERRORS)}
    body = filled("bus_tb.v", bus=filled(f"{export.interface}_tb.v"), answers=len(answers), **masks)
    return _around(export, module, body, steps, 42, patience)


def _bare(export: Export, inputs: np.ndarray) -> str:
    module = export.component()
    clocks, members = module.clocks(inputs), module.signature.members
    given, shown = ([x for x in members if members[x].flow is f] for f in (wiring.In, wiring.Out))
    widths = {name: len(getattr(module, name)) for name in given + shown}
    values = (", ".join(f"{n}'h{ports.get(x, 0):x}" for x, n in widths.items()) for ports in clocks)
    steps = [f"{{1'b{shown[0] in x:d}, {text}}}" for x, text in zip(clocks, values, strict=True)]
    top = sum(map(widths.__getitem__, shown)) - 1
    body = filled("bare_tb.v", given=", ".join(given), shown=", ".join(shown), top_shown=top)
    return _around(export, module, body, steps, 1 + sum(widths.values()), patience=1)


def _around(
    export: Export, module: wiring.Component, body: str, steps: list[str], width: int, patience: int
) -> str:
    """The module, its clock and a table of `steps`, around the `body` that follows them."""
    Fragment.get(module, None)  # or Amaranth warns that it was never used
    network, members = export.network, module.signature.members
    combinational = export.interface == "bare" and getattr(network, "pipeline", None) == 0
    declarations = []
    for name, port in members.items():
        vector = f"[{Shape.cast(port.shape).width - 1}:0] {name}"
        is_given = port.flow is wiring.In
        declarations.append(
            f"  reg {vector} = {port.init or 0};" if is_given else f"  wire {vector};"
        )
    return filled(
        "tb.v",
        name=export.name,
        count=len(steps),
        patience=patience,
        top_bit=width - 1,
        declarations="\n".join(declarations),
        ports=", ".join(f".{x}({x})" for x in ["clk", "rst"] * (not combinational) + [*members]),
        body=body,
        steps="\n".join(f"    steps[{n}] = {step};" for n, step in enumerate(steps)),
    )
