"""A core compiled as the virtual board is, with the models of its flash and its sensor.

    bench = CompiledBench(core, tmp_path)
    bench.power_on(flash)
    bench["flash.erase_clocks"] = 1000
    answers = bench.run(commands)

Ports and the models' fields are read and set by name.
"""

import ctypes
import subprocess
from importlib.resources import files
from pathlib import Path

import numpy as np
from amaranth.back import rtlil

from fmnn_hdl.board.emulator import FLAGS, find_compiler
from fmnn_hdl.board.translation import to_cpp

FIELDS = (
    "flash.base flash.size flash.wake_clocks flash.program_clocks flash.erase_clocks "
    "flash.write_protected flash.violations flash.erases flash.busy flash.running "
    "mpu6050.plugged mpu6050.clock_hz mpu6050.stretch_clocks mpu6050.violations mpu6050.pulling "
    "mpu6050.who_am_i mpu6050.ignores_writes "
    "mpu6050.registers[0x1B] mpu6050.registers[0x1C] mpu6050.registers[0x1D] "
    "microphone.plugged microphone.clock_hz microphone.wake_cycles microphone.violations "
    "microphone.sph0645 microphone.noise scene.next"
).split()
FOREVER = 1 << 30


class CompiledBench:
    def __init__(self, core, folder):
        ports = [name for name, member in core.signature.members.items() if member.is_port]
        self._numbers = {name: number for number, name in enumerate(ports + FIELDS)}
        getters = [f"top.p_{name}" for name in ports] + [f"devices.{f}" for f in FIELDS]
        setters = [f"{place} = value" for place in getters]
        (folder / "accessors.h").write_text(
            "uint32_t get(int n) {\n"
            + "".join(f"if (n == {n}) return {text};\n" for n, text in enumerate(getters))
            + "return 0; }\nvoid set(int n, uint32_t value) {\n"
            + "".join(f"if (n == {n}) {text};\n" for n, text in enumerate(setters))
            + "}\n"
        )
        (folder / "design.cc").write_text(to_cpp(rtlil.convert(core, emit_src=False)))
        options = [*FLAGS, "-shared", "-fPIC", f"-I{folder}", f"-I{files('fmnn_hdl.board')}"]
        source, library = Path(__file__).with_suffix(".cpp"), folder / "bench.so"
        subprocess.run([*find_compiler(), *options, source, "-o", library], check=True)
        self.library = ctypes.CDLL(str(library))
        self.clocks = 0

    def __getitem__(self, name):
        return self.library.get(self._numbers[name])

    def __setitem__(self, name, value):
        self.library.set(self._numbers[name], value)

    def power_on(self, flash=None, seed=0, /, **devices):
        """Cut the power first, if it is on. `flash` is a bytearray, which the model changes."""
        memory = flash and (ctypes.c_uint8 * len(flash)).from_buffer(flash)
        self.library.power_on(ctypes.c_uint64(seed), memory)
        self._memory, self["flash.size"] = memory, len(flash or b"")
        for device, fields in devices.items():
            for name, value in fields.items():
                self[f"{device}.{name}"] = value

    def sense(self, samples, teaching=0):
        """Give the sensor its samples, and the teaching inputs that go with each."""
        rows = np.column_stack([samples, np.broadcast_to(teaching, len(samples))])
        rows = np.ascontiguousarray(rows, np.int32)
        sizes = ctypes.c_size_t(len(rows)), ctypes.c_size_t(rows.shape[1] - 1)
        self.library.set_scene(rows.ctypes, *sizes)

    def run(self, commands=(), *, clocks=None, answers=1 << 18):
        """The signed answers. It runs for `clocks`, or until the commands are carried out."""
        words, found = np.array(commands, np.uint16), np.zeros(answers, np.int16)
        counts = (ctypes.c_size_t * 2)(len(words), answers)
        limits = (0, 50_000_000) if clocks is None else (FOREVER, clocks)
        arguments = words.ctypes, found.ctypes, counts, *map(ctypes.c_uint64, limits)
        self.clocks = self.library.run(*arguments)
        assert clocks is not None or self.clocks < limits[1], "the core hangs"
        return found[: counts[1]].tolist()
