"""Declaring ports, and sharing them with a component inside."""

from amaranth.hdl import Module
from amaranth.lib import wiring


class Block(wiring.Component):
    """A component whose members are keywords, so that each is described where it is declared."""

    def __init__(self, **members: wiring.Member) -> None:
        super().__init__(members)


def wires_in(*names: str) -> dict[str, wiring.Member]:
    return dict.fromkeys(names, wiring.In(1))


def wires_out(*names: str) -> dict[str, wiring.Member]:
    return dict.fromkeys(names, wiring.Out(1))


def forward(m: Module, outer: wiring.Component, inner: wiring.Component, *names: str) -> None:
    """Join the members of these names, each in its own direction."""
    for name in names:
        member = outer.signature.members[name]
        own, other = getattr(outer, name), getattr(inner, name)
        if member.is_signature:
            wiring.connect(m, wiring.flipped(own), other)
        else:
            m.d.comb += own.eq(other) if member.flow == wiring.Out else other.eq(own)
