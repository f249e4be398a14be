"""Verilog for silicon, which has neither block RAM nor initial values."""

import json

from amaranth.back import rtlil
from amaranth.lib import wiring

from fmnn_hdl.toolchain.tools import written_verilog, yosys

RESET_N = "reset_n"
# Memories become registers, or constant logic if they are never written.
_TO_REGISTERS = (
    "read_rtlil design; proc -norom; flatten; memory_collect; opt_clean; memory_map; "
    "setundef -zero -init; opt -keepdc; dffunmap; opt_clean; write_json result"
)


def silicon_verilog(component: wiring.Component, name: str) -> str:
    """One module, in which the reset gives every register and memory word its initial value.

    The reset is the component's signal `RESET_N`. It is asynchronous and active low, which costs no
    area, since every flip-flop of the process has such a pin.
    """
    design = rtlil.convert(component, name=name, emit_src=False)
    netlist = json.loads(yosys(_TO_REGISTERS, design=design))
    module = netlist["modules"][name]
    initial: dict[int, str] = {}
    for net in module["netnames"].values():
        values = net["attributes"].pop("init", "")[::-1]
        initial |= {bit: one for bit, one in zip(net["bits"], values, strict=False) if one == "1"}
    for cell in module["cells"].values():
        if cell["type"] == "$dff":
            value = "".join(initial.get(bit, "0") for bit in cell["connections"]["Q"])[::-1]
            cell["type"] = "$adff"
            cell["parameters"] |= {"ARST_POLARITY": "0", "ARST_VALUE": value}
            cell["connections"]["ARST"] = module["netnames"][RESET_N]["bits"]
    return written_verilog("read_json design", name, json.dumps(netlist))
