"""Random pulses from a linear feedback shift register (LFSR)."""

from typing import Self

from amaranth.hdl import Cat, Const, Module, Signal, Value
from amaranth.lib.wiring import In

from fmnn_hdl.gateware.parts.ports import Block, wires_out
from fmnn_hdl.spec import (
    LFSR_BITS,
    LFSR_TAPS,
    OFFSET_TAPS,
    RATE_TAPS,
    SEED_BITS,
    SLOWDOWN_TAPS,
    SLOWEST_RATE,
    NetworkSpec,
    check_range,
    lfsr_start,
)


class RandomPulses(Block):
    """The pulses that offset the derivative and those that set the learning rate.

    The outputs are registered: they show the LFSR of the tick before.

    Parameters
    ----------
    hidden_offset, output_offset : int or None
        Each offset fires with probability G = 2**-offset, or never.
    output_slowdown : int

    Members
    -------
    seed : In(12)
    restart : In(1)
        Start again from `seed`.
    tick : In(1), high if left alone
    step : In(1)
        Shift the LFSR on this tick.
    rate : In(range(8))
    hidden, output : Out(1)
        The two offsets.
    passing : Out(1)
        Fires with probability 2**-rate.
    updating : Out(1)
        Fires with probability 2**-output_slowdown.
    """

    def __init__(
        self, *, hidden_offset: int | None, output_offset: int | None = 0, output_slowdown: int = 0
    ) -> None:
        check_range("hidden_offset", hidden_offset or 0, 0, len(OFFSET_TAPS))
        check_range("output_offset", output_offset or 0, 0, len(OFFSET_TAPS))
        check_range("output_slowdown", output_slowdown, 0, len(SLOWDOWN_TAPS))
        self._halvings = hidden_offset, output_offset, output_slowdown
        super().__init__(
            seed=In(SEED_BITS),
            restart=In(1),
            tick=In(1, init=1),
            step=In(1),
            rate=In(range(SLOWEST_RATE + 1)),
            **wires_out("hidden", "output", "passing", "updating"),
        )

    @classmethod
    def of(cls, spec: NetworkSpec) -> Self:
        """The one that a network of this spec learns with."""
        return cls(
            hidden_offset=spec.hidden_offset,
            output_offset=spec.output_offset,
            output_slowdown=spec.output_slowdown,
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        lfsr = Signal(LFSR_BITS, init=lfsr_start(0))

        def bits(taps: tuple[int, ...]) -> Value:
            return Cat(lfsr[tap] for tap in taps)

        with m.If(self.restart):
            m.d.sync += lfsr.eq(lfsr_start(self.seed))
        with m.Elif(self.tick & self.step):
            m.d.sync += lfsr.eq(Cat(bits(LFSR_TAPS).xor(), lfsr))

        unused = Cat(self.rate.matches(*range(halvings + 1)) for halvings in range(SLOWEST_RATE))
        with m.If(self.tick):
            m.d.sync += self.passing.eq((bits(RATE_TAPS) | unused).all())
        ports = self.hidden, self.output, self.updating
        sources = OFFSET_TAPS, OFFSET_TAPS, SLOWDOWN_TAPS
        for port, taps, halvings in zip(ports, sources, self._halvings, strict=True):
            if halvings:
                with m.If(self.tick):
                    m.d.sync += port.eq(bits(taps[:halvings]).all())
            else:
                m.d.comb += port.eq(Const(halvings == 0))
        return m
