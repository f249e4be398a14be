"""The engine for anything that takes a core's commands."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from fmnn_hdl.data.encoding.frames.stream import FrameTable
from fmnn_hdl.engines.engine import Engine
from fmnn_hdl.gateware.commands import (
    DATA_BITS,
    ExtendedOp,
    Op,
    answer_counts,
    begin_commands,
    command,
    train_commands,
)
from fmnn_hdl.gateware.features import sample_commands
from fmnn_hdl.spec import NetworkSpec, Schedule

_BATCH = 1 << 15  # command words built at a time; a board's queue must last while the next are


class Channel(Protocol):
    """A way to reach a core."""

    def exchange(self, commands: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """Run the commands, of which each gives that many answers, and return those."""

    def pause(self) -> None:
        """Let the core run for a while."""

    def close(self) -> None: ...


def words(op: Op, values: np.ndarray | Sequence[int]) -> np.ndarray:
    """One command for each value."""
    return (np.asarray(values, np.int32) & (1 << DATA_BITS) - 1 | command(op)).astype(np.uint16)


def row_words(rows: np.ndarray, ending: int) -> np.ndarray:
    """The commands that present each row of bytes and then end it with the command `ending`."""
    values = words(Op.VALUE, rows.astype(np.uint8))
    return np.column_stack([values, np.full(len(rows), ending, np.uint16)]).ravel()


def frame_words(frames: FrameTable, ending: int) -> np.ndarray:
    """The commands that give a front end the samples of these frames, and end each as a row."""
    stream, sent = frames.stream, 0
    parts: list[Sequence[int] | np.ndarray] = []
    firsts = stream.restarts[np.searchsorted(stream.restarts, frames.starts, "right") - 1]
    for first, last in zip(firsts.tolist(), frames.ends.tolist(), strict=True):
        if not first < sent <= last:
            parts.append([command(ExtendedOp.RESTART)])
            sent = first
        parts.append(sample_commands(stream.samples[sent : last + 1]))
        parts.append([command(ExtendedOp.FRAME), ending])
        sent = last + 1
    return np.concatenate(parts, dtype=np.uint16, casting="unsafe")


def send(channel: Channel, commands: np.ndarray | Sequence[int], per_row: int = 1) -> np.ndarray:
    """Run commands and return their answers; a PREDICT gives `per_row` of them."""
    commands = np.asarray(commands, np.uint16)
    return channel.exchange(commands, answer_counts(commands, per_row=per_row))


def wait_until_trained(channel: Channel) -> None:
    while send(channel, [command(Op.STATUS)]).any():
        channel.pause()


def predict_rows(channel: Channel, inputs: np.ndarray | FrameTable, per_row: int) -> np.ndarray:
    """A core's answers to each row of bytes, or to each frame of raw samples."""
    ending = command(Op.PREDICT)
    rows = (
        frame_words(inputs, ending) if isinstance(inputs, FrameTable) else row_words(inputs, ending)
    )
    commands = np.append(command(Op.REWIND), rows)
    return send(channel, commands, per_row).reshape(len(inputs), per_row)


def write_commands(weights: np.ndarray) -> list[int]:
    """Give a pulse core all of its weights."""
    return [command(Op.REWIND), *words(Op.WRITE, weights).tolist()]


class CommandEngine(Engine):
    """Drives a pulse core. Rows that fit its trainer's `capacity` are stored; more are streamed."""

    def __init__(self, spec: NetworkSpec, channel: Channel, *, capacity: int) -> None:
        self.spec, self._channel, self._capacity = spec, channel, capacity

    def _send(self, *parts: np.ndarray | Sequence[int]) -> np.ndarray:
        return send(self._channel, np.concatenate([[command(Op.REWIND)], *parts]))

    def _load(self, weights: np.ndarray) -> None:
        send(self._channel, write_commands(weights))

    def read(self) -> np.ndarray:
        return self._send([command(Op.READ)] * self.spec.synapses)

    def _begin(self, samples: np.ndarray, seed: int) -> None:
        if len(samples) <= self._capacity:
            self._send(words(Op.STORE, samples.ravel()), begin_commands(len(samples), seed))
        else:
            self._seed(seed)

    def _learn(self, samples: np.ndarray, schedule: Schedule) -> None:
        if len(samples) <= self._capacity:
            self._send(train_commands(schedule))
            wait_until_trained(self._channel)
        else:
            super()._learn(samples, schedule)

    def _seed(self, seed: int) -> None:
        self._send([command(Op.SEED, seed)])

    def _present(self, samples: np.ndarray, order: np.ndarray, rate: int) -> None:
        batch = max(1, _BATCH // self.spec.columns)
        for start in range(0, len(order), batch):
            self._send(row_words(samples[order[start : start + batch]], command(Op.LEARN, rate)))

    def _predict(self, inputs: np.ndarray) -> np.ndarray:
        return predict_rows(self._channel, inputs, self.spec.outputs)

    def close(self) -> None:
        self._channel.close()
