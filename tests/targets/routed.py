"""An ECP5's or a Gowin's netlist after place and route, run in Verilator through its pins.

    with routed_netlists() as netlists:
        ...  # build into `folder`
    chip = RoutedChip(folder, tmp_path, netlists[-1])

It is then used as a `DecompiledChip` is. A cell or mode that has no model here fails the test.
"""

import json
import re
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from fmnn_hdl.targets.chip import Pin
from fmnn_hdl.targets.flow import Flow
from tests.board.decompiled import LOCK_CLOCKS, DecompiledChip

WRITE_MODES = ("NORMAL", "WRITETHROUGH", "READBEFOREWRITE")
# The look-up table of each mode of a Gowin ALU, from Project Apicula's doc/alu.md.
ALU_TABLES = {"0": 0x606A, "1": 0x909A, "2": 0x609A, "C2L": 0, "ONE2C": 0xF}


@contextmanager
def routed_netlists():
    """Collects the netlist of each layout that is packed into a bitstream."""
    netlists, pack = [], Flow.pack

    def keep(flow, layout):
        netlists.append(layout.run.files["routed.json"])
        return pack(flow, layout)

    with patch.object(Flow, "pack", keep):
        yield netlists


class RoutedChip(DecompiledChip):
    """`pll_ratio` is the PLL's output rate over its input's, by the dividers in the netlist."""

    def __init__(self, folder, scratch, netlist):
        self._top = json.loads(netlist)["modules"]["top"]
        self.pll_ratio = None
        super().__init__(folder, scratch)

    def _chip_module(self, folder, scratch):
        ports = self._top["ports"]
        names = {port["bits"][0]: name for name, port in ports.items()}
        cells = [Cell(*each, names, scratch) for each in enumerate(self._top["cells"].values())]
        heads = [f"{port['direction']} {name}" for name, port in ports.items()]
        for cell in cells:
            if cell.kind == "USRMCLK":  # the flash's clock is no port, and so not in the manifest
                heads.append("output sck_0")
                self.manifest.ports["sck"] = [Pin("MCLK")]
            self.pll_ratio = cell.pll_ratio() or self.pll_ratio
        body = "\n".join(cell.verilog() for cell in cells)
        wires = "".join(f"wire {net};\n" for net in sorted(set(re.findall(r"\bn\d+\b", body))))
        memory = Path(__file__).with_name("block_ram.v").read_text()
        return f"{memory}module chip({', '.join(heads)});\n{wires}{body}\nendmodule\n"


class Cell:
    def __init__(self, number, cell, names, scratch):
        self.names = names  # of the nets that are the chip's ports
        self.name, self.kind, self.scratch = f"cell{number}", cell["type"], scratch
        self.ports = {port: bits[0] for port, bits in cell["connections"].items() if bits}
        self.settings = {name: value.strip() for name, value in cell["parameters"].items()}

    def net(self, port, unconnected="1'b1"):
        bit = self.ports.get(port)
        return unconnected if bit is None else self.names.get(bit, f"n{bit}")

    def number(self, setting):
        return int(self.settings[setting].replace("x", "0"), 2)

    def drive(self, **values):
        driven = (port for port in values if port in self.ports)
        return " ".join(f"assign {self.net(port)} = {values[port]};" for port in driven)

    def pll_ratio(self):
        n = self.number
        if self.kind == "EHXPLLL":
            return n("CLKFB_DIV") * n("CLKOP_DIV") / n("CLKI_DIV") / n("CLKOS_DIV")
        return (n("FBDIV_SEL") + 1) / (n("IDIV_SEL") + 1) if self.kind == "rPLL" else None

    def verilog(self):
        net, setting = self.net, self.settings.get
        match self.kind:
            case "TRELLIS_COMB" if setting("MODE", "LOGIC") == "LOGIC" and "OFX" not in self.ports:
                return self.drive(F=self.table(self.number("INITVAL"), "ABCD"))
            case "TRELLIS_COMB" if setting("MODE") == "CCU2":
                table, on = self.number("INITVAL"), int(setting("CCU2_INJECT1") == "NO")
                half, generate = self.table(table, "ABCD"), self.table(table, "AB")
                carry = net("FCI", "1'b0")
                return self.drive(
                    F=f"{half} ^ (1'b{on} & {carry})",
                    FCO=f"{half} ? {carry} : 1'b{on} & {generate}",
                )
            case "TRELLIS_FF" if setting("SRMODE", "LSR_OVER_CE") == "LSR_OVER_CE":
                data = net("DI" if setting("SD") == "1" else "M", "1'b0")
                enable = "1'b1" if setting("CEMUX") == "1" else self.control("CE")
                reset = self.control("LSR") if "LSR" in self.ports else "1'b0"
                first = setting("REGSET") == "SET"
                return self.flip_flop(self.control("CLK"), data, enable, reset, first)
            case "TRELLIS_IO":
                return self.pad("B", net("T", "1'b0") if setting("DIR") != "INPUT" else None)
            case "DP16KD":
                return self.ecp5_memory()
            case "USRMCLK":
                return f"assign sck_0 = {net('PADDO')} & ~{net('PADDT')};"
            case "EHXPLLL":
                return self.pll("CLKI", "CLKOS", "RST")
            case "DCCA":
                return self.drive(CLKO=net("CLKI"))

            case "LUT1" | "LUT2" | "LUT3" | "LUT4":
                bits = (self.settings["INIT"] * 16)[-16:]  # as gowin_pack fills a short table
                return self.drive(F=self.table(int(bits, 2), ["I0", "I1", "I2", "I3"]))
            case "ALU":
                if "RAW_ALU_LUT" in self.settings:
                    table = self.number("RAW_ALU_LUT")
                else:
                    mode = setting("ALU_MODE")
                    table = ALU_TABLES[mode if mode in ALU_TABLES else str(int(mode, 2))]
                half, carry = self.table(table, ["I0", "I1", "I2", "I3"]), net("CIN")
                generate = self.table(table, ["I0", "I1"])
                return self.drive(SUM=f"{half} ^ {carry}", COUT=f"{half} ? {carry} : {generate}")
            case "DFF" | "DFFE" | "DFFR" | "DFFRE" | "DFFS" | "DFFSE":
                reset = net("RESET", net("SET", "1'b0"))
                return self.flip_flop(net("CLK"), net("D"), net("CE"), reset, "S" in self.kind)
            case "IBUF" | "OBUF" | "BUFG":
                return self.drive(O=net("I"))
            case "IOBUF":
                return self.pad("IO", net("OEN"))
            case "TBUF":
                return self.drive(O=f"{net('OEN')} ? 1'bz : {net('I')}")
            case "SDP":
                return self.gowin_memory()
            case "rPLL":
                return self.pll("CLKIN", "CLKOUT", "RESET")
            case "GOWIN_GND" | "GOWIN_VCC":
                return self.drive(G="1'b0", V="1'b1")
            case "GSR" | "PINCFG":
                return ""
        raise NotImplementedError(f"{self.kind} {self.settings}")

    def table(self, bits, inputs):
        index = ", ".join(self.net(port) for port in reversed(inputs))
        return f"(1'(16'd{bits & 0xFFFF} >> {{{index}}}))"

    def control(self, port):
        """An ECP5's control input: high if unconnected, and then perhaps inverted."""
        return "~" * (self.settings.get(f"{port}MUX") == "INV") + self.net(port)

    def flip_flop(self, clock, data, enable, reset, first):
        q, first = self.name, f"1'b{int(first)}"
        update = f"always @(posedge {clock}) {q} <= {reset} ? {first} : {enable} ? {data} : {q};"
        return f"reg {q} = {first}; {update} {self.drive(Q=q)}"

    def pad(self, pad, floats):
        out = f"assign {self.net(pad)} = {floats} ? 1'bz : {self.net('I')};" if floats else ""
        return out + self.drive(O=self.net(pad))

    def pll(self, source, output, reset):
        """A wire, which locks after a while."""
        age, clock = self.name, self.net(source)
        return (
            f"integer {age} = 0; always @(posedge {clock}) "
            f"if ({age} < {LOCK_CLOCKS} && !{self.net(reset)}) {age} <= {age} + 1; "
            + self.drive(**{output: clock, "LOCK": f"{age} == {LOCK_CLOCKS}"})
        )

    def bus(self, name, width):
        def tied(port):
            return "1'b1" if self.settings.get(f"{port}MUX") == "1" else "1'b0"

        ports = [f"{name}{bit}" for bit in reversed(range(width))]
        return "{" + ", ".join(self.net(port, tied(port)) for port in ports) + "}"

    def ecp5_memory(self):
        """Each INITVAL is 16 words of 18 bits, each in 20. At 36 bits, A writes and B reads."""
        setting, name = self.settings, self.name
        assert setting["REGMODE_A"] == setting["REGMODE_B"] == "NOREG"
        assert setting["CSDECODE_A"] == setting["CSDECODE_B"] == "0b000"
        assert not any(port.startswith("CS") for port in self.ports)
        assert setting["RESETMODE"] == "SYNC" or not {"RSTA", "RSTB"} & set(self.ports)
        rows = [self.number(f"INITVAL_{row:02X}") for row in range(64)]
        first = [row >> 20 * (n // 2) + 9 * (n % 2) & 511 for row in rows for n in range(32)]
        sizes, ports = {}, {}
        for side in "AB":
            sizes[f"WIDTH_{side}"] = self.number(f"DATA_WIDTH_{side}")
            sizes[f"MODE_{side}"] = WRITE_MODES.index(setting.get(f"WRITEMODE_{side}", "NORMAL"))
            controls = {"enable": "CE", "write": "WE", "reset": "RST"}
            lines = {ours: self.control(theirs + side) for ours, theirs in controls.items()}
            lines |= {"address": self.bus(f"AD{side}", 14), "in": self.bus(f"DI{side}", 18)}
            ports |= {f"{line}_{side.lower()}": value for line, value in lines.items()}
        outputs = {f"DO{s}{bit}": f"{name}_{s.lower()}[{bit}]" for s in "AB" for bit in range(18)}
        if sizes["WIDTH_A"] == 36:
            ports |= {"write_a": "1'b1", "write_b": "1'b0"}
            ports["in_a"] = f"{{{ports['in_b']}, {ports['in_a']}}}"
        if sizes["WIDTH_B"] == 36:
            outputs = {f"DO{'AB'[bit // 18]}{bit % 18}": f"{name}_b[{bit}]" for bit in range(36)}
        return self.memory(first, sizes, ports, outputs)

    def gowin_memory(self):
        """Port A writes, and B reads. nextpnr has put the data pins on the 9-bit bytes' places."""
        assert self.number("READ_MODE") == self.number("BLK_SEL_0") == self.number("BLK_SEL_1") == 0
        bits = len(self.settings["INIT_RAM_00"]) // 32  # of a byte
        rows = [self.number(f"INIT_RAM_{row:02X}") for row in range(64)]
        first = [row >> bits * n & (1 << bits) - 1 for row in rows for n in range(32)]
        widths = [self.number(f"BIT_WIDTH_{side}") for side in (0, 1)]
        width_a, width_b = (width if width < 8 else width // 8 * 9 for width in widths)
        ports = {"write_a": "1'b1", "in_a": self.bus("DI", 36), "reset_b": self.net("RESETB")}
        for side in "AB":
            selected = f"{self.bus(f'BLKSEL{side}', 3)} == 0"
            ports[f"enable_{side.lower()}"] = f"{self.net(f'CE{side}')} && {selected}"
            ports[f"address_{side.lower()}"] = self.bus(f"AD{side}", 14)
        offset = 0 if width_b == 36 else 18
        outputs = {f"DO{offset + bit}": f"{self.name}_b[{bit}]" for bit in range(36 - offset)}
        return self.memory(first, {"WIDTH_A": width_a, "WIDTH_B": width_b}, ports, outputs)

    def memory(self, first, sizes, ports, outputs):
        name, file = self.name, self.scratch.resolve() / f"{self.name}.hex"
        file.write_text("".join(f"{byte:x}\n" for byte in first))
        clock = self.net("CLKB", self.net("CLKA"))  # a ROM's other port has no clock
        ports = {"write_b": "1'b0", "reset_a": "1'b0", "in_b": "36'd0"} | ports
        ports |= {"clock": clock, "out_a": f"{name}_a", "out_b": f"{name}_b"}
        settings = ", ".join(f".{key}({value})" for key, value in sizes.items())
        wired = ", ".join(f".{key}({value})" for key, value in ports.items())
        return (
            f'wire [35:0] {name}_a, {name}_b; block_ram #({settings}, .FILE("{file}")) {name} '
            f"({wired}); {self.drive(**outputs)}"
        )
