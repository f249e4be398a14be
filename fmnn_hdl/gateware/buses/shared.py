"""A board's core, shared between SPI and the host on the serial link."""

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib.wiring import Out

from fmnn_hdl.gateware.buses.profile import CoreProfile
from fmnn_hdl.gateware.buses.spi import SpiTarget
from fmnn_hdl.gateware.commands import Core, Ports
from fmnn_hdl.gateware.interface.arbiter import Arbiter
from fmnn_hdl.gateware.parts.ports import forward


class SpiCore(Core):
    """A core that serves an `SpiTarget`, except while a host holds it.

    Each of SPI's commands is a turn of an `Arbiter`. While a host has the core they are refused
    with `overrun`, since SPI's row and its place in the weights are lost.
    Its two streams are the host's, `pads` are the target's, and `timed_out` is the arbiter's.
    """

    def __init__(self, core: Core, profile: CoreProfile, *, clock_hz: int) -> None:
        self._core, self._clock_hz, self._spi_side = core, clock_hz, Ports()
        self._target = SpiTarget(self._spi_side, profile, lockable=True)
        members = self._target.signature.members
        self.pads = {name: members[name] for name in members if name != "locked"}
        super().__init__(**self.pads, timed_out=Out(1))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.target = target = self._target
        forward(m, self, target, *self.pads)
        arbiter = Arbiter(m, self, self._core, tick=1, tick_hz=self._clock_hz)
        commands, answers, locked = self._spi_side.commands, self._spi_side.answers, target.locked
        sending = Signal()
        m.d.sync += [locked.eq(arbiter.hosted | self.commands.valid), sending.eq(0)]
        with m.If(sending):
            arbiter.send(commands.payload.as_value())
        with m.Elif(arbiter.held):
            arbiter.release()
        with m.Elif(commands.valid & ~locked):
            m.d.sync += sending.eq(arbiter.seize())
        idle = self.commands.ready & ~locked
        m.d.comb += [
            commands.ready.eq(Mux(commands.valid, sending | locked, idle)),
            answers.valid.eq(self._core.answers.valid & arbiter.held),
            answers.payload.eq(arbiter.answer),
            arbiter.accepting.eq(answers.ready | locked),
            self.timed_out.eq(arbiter.timed_out),
        ]
        return m
