"""Helpers for testbenches in Amaranth's simulator. `ctx` is the testbench's own argument.

A line is a `Pulse`, which carries -1, 0 or 1 on each clock, or a single wire, which carries 0 or 1.
"""

import math
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

from amaranth.hdl import Module, Signal, Value
from amaranth.sim import Simulator

from fmnn_hdl.errors import UserError
from fmnn_hdl.files import replacing
from fmnn_hdl.gateware.commands import Core, Op, command
from fmnn_hdl.gateware.parallel.network import Network
from fmnn_hdl.gateware.pulse import Pulse
from fmnn_hdl.spec import INPUT_BITS, LEVEL_BITS, SLOWEST_RATE, NetworkSpec, check_range

Result = TypeVar("Result")

_CLOCK_PERIOD = 1e-6
_MOST_LAPS = 3  # of a weight counter; an access is over in two and a few clocks


def simulate(
    design: Any,
    testbench: Callable[[Any], Awaitable[Result]],
    *,
    background: Iterable[Callable[[Any], Awaitable[None]]] = (),
    vcd: Path | str | None = None,
) -> Result:
    """Run `testbench` on `design` with a 1 MHz clock, and return what it returns.

    The testbenches in `background` run beside it until it ends. Waveforms go to `vcd` even if a
    testbench fails, which is when they are wanted most.
    """
    results = []

    async def keep_result(ctx: Any) -> None:
        results.append(await testbench(ctx))

    # The count of clocks helps in a waveform, and gives even a combinational block a clock.
    bench, clocks = Module(), Signal(32)
    bench.submodules.design = design
    bench.d.sync += clocks.eq(clocks + 1)
    simulator = Simulator(bench)
    simulator.add_clock(_CLOCK_PERIOD)
    simulator.add_testbench(keep_result)
    for watcher in background:
        simulator.add_testbench(watcher, background=True)
    files = ExitStack()
    try:
        if vcd is not None:
            scratch = files.enter_context(replacing(Path(vcd)))
            file = files.enter_context(scratch.open("w", encoding="utf-8"))
            files.enter_context(simulator.write_vcd(file))
        simulator.run()
    finally:
        files.close()
    return results[0]


def pulse_at(rate: float, tick: int) -> int:
    """-1, 0 or 1: that tick of an even train with `rate` pulses a tick."""
    if not -1 <= rate <= 1:
        raise UserError(f"a rate must be from -1 to 1 pulses a tick, not {rate}")
    return math.floor(rate * (tick + 1) + 0.5) - math.floor(rate * tick + 0.5)


def _line_values(line: Any) -> tuple[int, ...]:
    """What each bit pattern of a line stands for."""
    if isinstance(line, Pulse):
        return (0, 1, 0, -1)
    if (width := len(Value.cast(line))) != 1:
        raise UserError(f"a line must be a Pulse or one wire, not {width} bits: index the port")
    return (0, 1)


def set_pulse(ctx: Any, line: Any, value: int) -> None:
    """Put -1, 0 or 1 on a line."""
    if value not in (values := _line_values(line)):
        raise UserError(f"this line carries one of {sorted(set(values))}, not {value}")
    ctx.set(Value.cast(line), values.index(value))


def get_pulse(ctx: Any, line: Any) -> int:
    """What a line carries: -1, 0 or 1."""
    return _line_values(line)[ctx.get(Value.cast(line))]


async def drive_pulses(
    ctx: Any, trains: Iterable[tuple[Any, Sequence[int]]], ticks: int, *, watch: Sequence[Any] = ()
) -> list[list[int]]:
    """Play a train on each line for `ticks` clocks; return the trains of the lines in `watch`.

    A line falls silent when its train ends, and at the latest when the clocks are over.
    """
    trains = list(trains)
    seen: list[list[int]] = [[] for _ in watch]
    for tick in range(ticks):
        for line, train in trains:
            set_pulse(ctx, line, train[tick] if tick < len(train) else 0)
        for line, pulses in zip(watch, seen, strict=True):
            pulses.append(get_pulse(ctx, line))
        await ctx.tick()
    for line, _ in trains:
        set_pulse(ctx, line, 0)
    return seen


async def drive_rates(
    ctx: Any,
    rates: Iterable[tuple[Any, float]],
    ticks: int,
    *,
    watch: Sequence[Any] = (),
    settle: int = 0,
) -> list[float]:
    """Drive each line at its rate for `settle + ticks` clocks.

    Returns the rates of the lines in `watch` over the last `ticks`.
    """
    clocks = settle + ticks
    trains = [(line, [pulse_at(rate, tick) for tick in range(clocks)]) for line, rate in rates]
    seen = await drive_pulses(ctx, trains, clocks, watch=watch)
    return [sum(pulses[settle:]) / ticks for pulses in seen]


async def measure_rate(ctx: Any, line: Any, ticks: int) -> float:
    """The pulses a tick on `line`, over the next `ticks` clocks."""
    return (await drive_rates(ctx, (), ticks, watch=[line]))[0]


async def strobe(ctx: Any, wire: Any) -> None:
    """Raise a wire, such as a block's `clear`, for one clock."""
    await drive_pulses(ctx, [(wire, [1])], 1)


async def _visit_weights(ctx: Any, network: Network, begin: Any, data: list[int]) -> list[int]:
    access, found = network.access, []
    clock = ctx.tick().sample(access.found, access.value, access.done)
    await strobe(ctx, access.rewind)
    for weight in data:
        ctx.set(access.data, weight)
        await strobe(ctx, begin)
        for _ in range(_MOST_LAPS << network.spec.weight_bits):
            shown, value, done = (await clock)[2:]
            if shown:
                found.append(value)
            if done:
                break
        else:
            raise UserError("the weights did not answer: build the network with learns=True")
    return found


async def read_weights(ctx: Any, network: Network) -> list[int]:
    """Read a bare network's weights through `access`; `ctx.get(network.weights)` takes no time."""
    return await _visit_weights(ctx, network, network.access.read, [0] * network.spec.synapses)


async def write_weights(ctx: Any, network: Network, weights: Iterable[int]) -> None:
    """Replace a bare network's weights through `access`."""
    await _visit_weights(ctx, network, network.access.write, network.spec.checked_weights(weights))


async def exchange(ctx: Any, core: Core, commands: Iterable[int]) -> list[int]:
    """Give a core command words, wait until it is idle, and return its answers."""
    answers = []
    clock = ctx.tick().sample(core.commands.ready, core.answers.valid, core.answers.payload)

    async def until_ready() -> None:
        ready = False
        while not ready:
            *_, ready, valid, answer = await clock
            if valid:
                answers.append(answer - (answer >> 15 << 16))

    ctx.set(core.answers.ready, 1)
    for word in commands:
        ctx.set(core.commands.valid, 1)
        ctx.set(core.commands.payload.as_value(), int(word))
        await until_ready()
    ctx.set(core.commands.valid, 0)
    await until_ready()
    return answers


def _row(spec: NetworkSpec, inputs: list[Any], targets: list[Any]) -> list[int]:
    """A row's columns, checked: a core would take a wrong row without complaint."""
    if len(inputs) != spec.inputs:
        raise UserError(f"this network takes {spec.inputs} inputs, not {len(inputs)}")
    if len(targets) not in (0, taught := spec.columns - spec.inputs):
        plural = "s" * (taught > 1)
        raise UserError(f"this network takes {taught} target{plural}, not {len(targets)}")
    for value in inputs + targets:
        if value != int(value):
            raise UserError(f"a row holds whole numbers, not {value}: a rate is input / 128")
    for value in inputs:
        check_range("an input", value, -(1 << INPUT_BITS - 1), (1 << INPUT_BITS - 1) - 1)
    values = spec.first_class + spec.outputs if spec.classifies else 1 << LEVEL_BITS
    for value in targets:
        check_range("a target", value, 0, values - 1)
    return list(map(int, inputs + targets))


async def present(
    ctx: Any, core: Core, inputs: Iterable[int], targets: Iterable[int] = (), *, rate: int = 0
) -> list[int]:
    """Give a `PulseCore` or `Trainer` one row: to learn if it has targets, or else to answer.

    The answer is each output's pulses in `spec.predict_ticks`. Learning uses one error pulse in
    2**rate.
    """
    check_range("the rate", rate, 0, SLOWEST_RATE)
    targets = list(targets)
    values = [command(Op.VALUE, value) for value in _row(core.spec, list(inputs), targets)]
    ending = command(Op.LEARN, rate) if targets else command(Op.PREDICT)
    return await exchange(ctx, core, [*values, ending])
