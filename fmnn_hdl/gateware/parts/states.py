"""A state machine with a flip-flop for each state, for where `m.FSM()` decodes too slowly."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

from amaranth.hdl import Cat, Elaboratable, Module, Signal, Value, ValueLike


def raised(*work: Any) -> list[Any]:
    """Statements that drive these wires high. A statement among them is passed on as it is."""
    return [each.eq(1) if isinstance(each, Value) else each for each in work]


class OneHotStates(Elaboratable):
    """Adds itself to `m`. `during` and `go` are used as `m.State` and `m.next` are.

    The first state that is described is the one at reset. Of several `go`, the last one wins.
    `open` is high in the state that is being described.
    """

    def __init__(self, m: Module) -> None:
        m.submodules.states = self
        self._m = m
        self._states: dict[str, Signal] = {}
        self._moves: list[dict[str, Signal]] = []  # out of each state, by where they lead

    @contextmanager
    def during(self, name: str, then: str | None = None) -> Iterator[None]:
        """Describe a state. If no `go` applies, it leads to `then`, or else it stays."""
        self._states[name] = self.open = Signal(init=not self._states, name=name.lower())
        self._moves.append({})
        with self._m.If(self.open):
            self.go(then or name)
            yield

    def steps(self, then: str, **work: Sequence[Any]) -> None:
        """Describe states of one clock each, which follow one another. Their work is `raised`."""
        for name, following in pairwise([*work, then]):
            with self.during(name, following):
                self._m.d.comb += raised(*work[name])

    def go(self, name: str, when: ValueLike = 1) -> None:
        moves = self._moves[-1]
        moves.setdefault(name, Signal(name=f"to_{name.lower()}"))
        with self._m.If(when):
            self._m.d.comb += [move.eq(target == name) for target, move in moves.items()]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        for name in sorted(set(self._states).union(*self._moves)):
            entering = Cat(moves[name] for moves in self._moves if name in moves)
            m.d.sync += self._states[name].eq(entering.any())
        return m
