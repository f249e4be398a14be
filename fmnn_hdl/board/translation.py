"""A design as C++ that evaluates, in each clock, only the parts whose inputs have changed.

Most of a board waits most of the time. CXXRTL evaluates all of it in every clock, which is too slow
for a sensor's real time. Here Yosys reduces the design to a few kinds of cell. They are grouped by
the module that they came from, and a group runs when a value that it reads has changed.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from graphlib import TopologicalSorter
from itertools import groupby
from typing import Any, NamedTuple

from fmnn_hdl.toolchain.tools import yosys

WORD_BITS = 63  # so that signed and unsigned values alike fit an int64_t
FEWEST_CELLS = 12  # to skip fewer saves less time than it takes to track their changes
BITWISE = {
    "not": "~{A}",
    "and": "{A} & {B}",
    "or": "{A} | {B}",
    "xor": "{A} ^ {B}",
    "mux": "{S} ? {B} : {A}",
}
ARITHMETIC = {
    "add": "{A} + {B}",
    "sub": "{A} - {B}",
    "eq": "{A} == {B}",
    "ne": "{A} != {B}",
    "lt": "{A} < {B}",
    "gt": "{A} > {B}",
    "le": "{A} <= {B}",
    "ge": "{A} >= {B}",
    "logic_not": "!{A}",
    "reduce_or": "!!{A}",
    "reduce_bool": "!!{A}",
    "reduce_and": "!(~{A} & {ones})",
    "reduce_xor": "__builtin_parityll({A} & {ones})",
    "shl": "{B} < 63 ? {A} << {B} : 0",
    **dict.fromkeys(("sshr", "shr", "shift"), "{A} >> ({B} < 63 ? {B} : 63)"),
}
# These become gates: cells with no formula, wide or signed ones that their formula would get wrong,
# and any in a loop of words, which is no loop of bits.
_TO_GATES = (
    "t:*" + "".join(f" t:${kind} %d" for kind in (*BITWISE, *ARITHMETIC, "dff", "mem_v2")),
    f"r:A_WIDTH>{WORD_BITS} r:B_WIDTH>{WORD_BITS} %u r:Y_WIDTH>{WORD_BITS} %u"
    + "".join(f" t:${kind} %d" for kind in BITWISE),
    "t:$shr t:$shift %u r:A_SIGNED>0 r:B_SIGNED>0 %u %i",
)
_LOWERING = f"techmap {' '.join(_TO_GATES)}; " * 4  # some cells take several steps
# Every register starts at its reset value, so `rst` is tied low.
SCRIPT = (
    "read_rtlil design; hierarchy -top top; proc -norom; delete t:$check t:$print; "
    "delete -input top/w:rst; setundef -undriven -zero; memory_collect; memory_nordff; dffunmap; "
    "pmuxtree; flatten -noscopeinfo; opt -purge -noff; wreduce; scc -select; techmap; "
    f"select -clear; {_LOWERING} opt_clean -purge; write_json result"
)
_NAME = re.compile(r"\bv\d+\b")

Bits = Sequence[int | str]  # Yosys's numbers of nets, or constants; the lowest first


def to_cpp(rtlil: str) -> str:
    """`struct Design`, with `p_NAME` for each port of module `top`. design.h says how it is run."""
    top = json.loads(yosys(SCRIPT, design=rtlil))["modules"]["top"]
    return "\n".join(_Netlist(top).lines())


class _Value(NamedTuple):
    """A word of logic, a register or a memory. `place`, such as `v7[v3]`, gets `formula`."""

    place: str
    formula: str
    module: str
    clocked: bool = False


def _ones(width: int) -> str:
    return f"word({(1 << width) - 1}u)"


def _words(width: int) -> list[slice]:
    return [slice(low, min(low + WORD_BITS, width)) for low in range(0, width, WORD_BITS)]


def _number(text: str) -> int:
    return int("0" + text.replace("x", "0"), 2)


def _modules(cells: Iterable[str]) -> list[str]:
    """The module of each cell, from its flattened name. A small one counts with its parent."""
    paths = [name.removeprefix("$flatten").replace("\\", "").rpartition(".")[0] for name in cells]
    sizes = Counter(paths)

    def merged(path: str) -> str:
        return merged(path.rpartition(".")[0]) if path and sizes[path] < FEWEST_CELLS else path

    return [*map(merged, paths)]


class _Netlist:
    def __init__(self, top: dict[str, Any]) -> None:
        self._values: list[_Value] = []
        self._members: dict[str, str] = {}  # what follows a name in its declaration
        self._nets: dict[int | str, tuple[str, int, int]] = {}  # its value, bit, and their number
        self._high = {  # the nets of registers that start at 1
            wire["bits"][n]
            for wire in top["netnames"].values()
            for n, bit in enumerate(wire["attributes"].get("init", "")[::-1])
            if bit == "1"
        }
        self._ports, self._inputs = list(top["ports"]), []
        for name, port in top["ports"].items():
            if port["direction"] == "input":
                formula = f"p_{name} & {_ones(len(port['bits']))}"
                self._inputs.append(_Value(self._name(port["bits"]), formula, ""))
        for cell in top["cells"].values():
            pins = cell["connections"]
            (result,) = (pins[pin] for pin in ("Y", "Q", "RD_DATA") if pin in pins)
            width = _number(cell["parameters"].get("WIDTH", "")) or len(result)
            for start in range(0, len(result), width):
                for part in _words(width):
                    self._name(result[start:][part])
        modules = _modules(top["cells"])
        for cell, module in zip(top["cells"].values(), modules, strict=True):
            kind = cell["type"].strip("$_").lower()
            add = {"dff": self._register, "mem_v2": self._memory}.get(kind, self._logic)
            add(kind, cell["connections"], cell["parameters"], module)
        for name, port in top["ports"].items():
            if port["direction"] == "output":
                self._values.append(_Value(f"p_{name}", self._gather(port["bits"]), ""))

    def _name(self, bits: Bits = ()) -> str:
        self._members[name := f"v{len(self._members)}"] = " = 0"
        self._nets |= {net: (name, bit, len(bits)) for bit, net in enumerate(bits)}
        return name

    def _gather(self, bits: Bits) -> str:
        """An expression for any nets, with a term for each run of a value's bits or of one bit."""
        terms, start = [f"word({sum(1 << n for n, net in enumerate(bits) if net == '1')}u)"], 0
        places = [self._nets.get(net) for net in bits]
        while start < len(places):
            length = 1
            if place := places[start]:
                name, low, width = place
                step = int(places[start + 1 : start + 2] != [place])
                while places[start + length :][:1] == [(name, low + step * length, width)]:
                    length += 1
                term = f"{name} >> {low}" if step else f"-({name} >> {low} & 1)"
                whole = step and length == width
                terms.append(f"({term if whole else f'{term} & {_ones(length)}'}) << {start}")
            start += length
        return f"({' | '.join(terms)})"

    def _held(self, bits: Bits, module: str) -> str:
        """A copy of these nets, which stays as it is while the registers change."""
        self._values.append(_Value(name := self._name(), self._gather(bits), module))
        return name

    def _logic(self, kind: str, pins: dict[str, Bits], given: dict[str, str], module: str) -> None:
        result, operands = pins["Y"], {}
        for pin in {"A", "B"} & set(pins):
            signed = _number(given.get(f"{pin}_SIGNED", ""))
            operands[pin] = [*pins[pin], *list(pins[pin][-1:]) * signed * max(len(result), 64)]
        for part in _words(len(result)):
            taken = part if kind in BITWISE else slice(64)
            formula = (BITWISE | ARITHMETIC)[kind].format(
                **{pin: self._gather(bits[taken]) for pin, bits in operands.items()},
                S=self._gather(pins.get("S", ())),
                ones=_ones(len(pins["A"])),
            )
            name, _, width = self._nets[result[part.start]]
            self._values.append(_Value(name, f"({formula}) & {_ones(width)}", module))

    def _register(self, _: str, pins: dict[str, Bits], given: dict[str, str], module: str) -> None:
        for part in _words(len(pins["Q"])):
            name = self._nets[pins["Q"][part.start]][0]
            first = sum(1 << n for n, net in enumerate(pins["Q"][part]) if net in self._high)
            self._members[name] = f" = {first}"
            self._values.append(_Value(name, self._held(pins["D"][part], module), module, True))

    def _memory(self, _: str, pins: dict[str, Bits], given: dict[str, str], module: str) -> None:
        width, address_bits = _number(given["WIDTH"]), _number(given["ABITS"])
        contents = given["INIT"].lstrip("0x")[::-1]  # C++ fills the rest with zeros
        for part in _words(width):
            rows = (contents[at : at + width][part] for at in range(0, len(contents), width))
            first = ",".join(str(_number(row[::-1])) for row in rows)
            self._members[name := self._name()] = f"[{1 << address_bits}] = {{{first}}}"
            for port in range(_number(given["RD_PORTS"])):
                address = self._gather(pins["RD_ADDR"][port * address_bits :][:address_bits])
                read = self._nets[pins["RD_DATA"][port * width + part.start]][0]
                self._values.append(_Value(read, f"{name}[{address}]", module))
            for port in range(_number(given["WR_PORTS"])):
                address = self._held(pins["WR_ADDR"][port * address_bits :][:address_bits], module)
                data, mask = (
                    self._held(pins[pin][port * width :][part], module)
                    for pin in ("WR_DATA", "WR_EN")
                )
                row = f"{name}[{address}]"
                self._values.append(_Value(row, f"{row} & ~{mask} | {data} & {mask}", module, True))

    def _groups(self) -> list[list[_Value]]:
        """The logic in an order in which it can be evaluated, and then the registers and memories.

        Logic that leaves a module and comes back is in a later group of that module.
        """
        logic = {value.place: value for value in self._values if not value.clocked}
        reads = {
            name: [each for each in _NAME.findall(value.formula) if each in logic]
            for name, value in logic.items()
        }
        depths: dict[str, int] = {}
        for name in TopologicalSorter(reads).static_order():
            own = logic[name].module
            depths[name] = max(
                (depths[x] + (logic[x].module != own) for x in reads[name]), default=0
            )

        def group(value: _Value) -> tuple[bool, int, str]:
            return value.clocked, depths.get(value.place, 0), value.module

        values = [*map(logic.__getitem__, depths), *(x for x in self._values if x.clocked)]
        return [list(each) for _, each in groupby(sorted(values, key=group), group)]

    def lines(self) -> Iterator[str]:
        groups, users = self._groups(), defaultdict(set)
        for number, group in enumerate(groups):
            for name in _NAME.findall(" ".join(f"{x.place} {x.formula}" for x in group)):
                users[name].add(number)
        logic = [group for group in groups if not group[0].clocked]
        local = {x.place for group in logic for x in group if len(users[x.place]) == 1}

        def evaluation(group: list[_Value], number: int | None) -> Iterator[str]:
            by_readers = defaultdict(list)
            for n, (place, formula, *_) in enumerate(group):
                if place in local:
                    yield f"word {place} = {formula};"
                else:
                    yield f"word changed_{n} = update({place}, {formula});"
                    readers = sorted(users[place.partition("[")[0]] - {number})
                    by_readers[", ".join(map(str, readers))].append(f"changed_{n}")
            yield from (f"wake<{each}>({' | '.join(x)});" for each, x in by_readers.items())

        yield '#include "design.h"'
        yield from (f"#define HAS_{name.upper()}" for name in self._ports)
        yield "namespace {"  # so that one process can load several designs
        yield f"struct Design : Groups<Design, {len(logic)}, {len(groups)}> {{"
        yield from (f"word p_{name} = 0;" for name in self._ports)
        yield from (f"word {x}{rest};" for x, rest in self._members.items() if x not in local)
        yield from ("void take_inputs() {", *evaluation(self._inputs, None), "}")
        for number, group in enumerate(groups):
            yield from (f"void group_{number}() {{", *evaluation(group, number), "}")
        table = ", ".join(f"run<&Design::group_{number}>" for number in range(len(groups)))
        yield f"static constexpr void (*TABLE[])(Design &) = {{{table}}};\n}};\n}}"
