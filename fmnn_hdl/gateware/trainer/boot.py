"""Commands that a core is given at power-on."""

from collections.abc import Sequence

from amaranth.hdl import Module, Signal
from amaranth.lib.wiring import Out

from fmnn_hdl.gateware.commands import Core
from fmnn_hdl.gateware.interface.forwarder import Forwarder
from fmnn_hdl.gateware.parts.adders import reached
from fmnn_hdl.gateware.parts.memory import loadable_memory, read


class Boot(Core):
    """A core that first plays a script from block RAM, after each reset. It drops any answers."""

    def __init__(self, core: Core, *, script: Sequence[int]) -> None:
        self._core, self._script = core, script
        super().__init__(booted=Out(1))  # the core is ready after the script's last command

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.script = script = loadable_memory(16, len(self._script), self._script)
        forwarder = Forwarder(m, self, self._core, held=True)
        position, fetched = Signal(range(len(self._script) + 1)), Signal()
        m.d.comb += self.booted.eq(~forwarder.held)
        word, ended = read(m, script, position), Signal()
        m.d.sync += [ended.eq(at_end := reached(position, len(self._script))), fetched.eq(~at_end)]
        with m.If(ended):
            forwarder.release()
        with m.If(fetched), m.If(forwarder.send(word)):
            m.d.sync += [position.eq(position + 1), fetched.eq(0)]
        return m
