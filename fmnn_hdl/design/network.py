"""The innermost stage: the network itself, and about what it takes of a chip."""

from typing import Any

import msgspec
from amaranth.hdl import Module, Shape, ShapeLike

from fmnn_hdl.board.columns import columns_digest
from fmnn_hdl.design.plan import Plan, Target
from fmnn_hdl.design.stage import Stage
from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware import PulseCore
from fmnn_hdl.gateware.commands import LEARNING_COMMANDS, ROW_COMMANDS, Core
from fmnn_hdl.gateware.folded import clocks_per_tick
from fmnn_hdl.gateware.folded.datapath import MOST_PASSES_IN_LOGIC
from fmnn_hdl.gateware.folded.encoders import encoder_layout, encoder_rows
from fmnn_hdl.gateware.folded.firing import entry_layout, list_address_bits
from fmnn_hdl.gateware.folded.hidden_errors import ROUNDS_KEPT
from fmnn_hdl.gateware.folded.neurons import neuron_layout
from fmnn_hdl.gateware.folded.passes import passes, queues_turns, synapse_rows
from fmnn_hdl.gateware.folded.synapse_memory import synapse_layout
from fmnn_hdl.gateware.folded.turns import count_shape
from fmnn_hdl.gateware.folded.windows import sum_shape, window_slots
from fmnn_hdl.gateware.interface.state import Region
from fmnn_hdl.gateware.link.identity import Identity
from fmnn_hdl.gateware.parts.spram import SPRAM_BLOCKS, SPRAM_WIDTH, SPRAM_WORDS
from fmnn_hdl.gateware.parts.tally import tally_shape
from fmnn_hdl.spec import NetworkSpec
from fmnn_hdl.targets.chip import Chip, Usage

COLUMN_CLOCKS = 8  # to hand one of a row's inputs on
_SETUP_TICKS = 16  # to clear the network and drain its pipeline


def row_clocks(plan: Plan, spec: NetworkSpec, ticks: int) -> int:
    """The most clocks for handing a pulse network a row, and running that many ticks on it."""
    per_tick = clocks_per_tick(spec, plan.lanes) if plan.lanes else 1
    per_tick *= spec.synapses if plan.silicon and plan.learner else 1
    return (ticks + spec.settle_ticks + _SETUP_TICKS) * per_tick + COLUMN_CLOCKS * (spec.inputs + 3)


def is_loaded_at_boot(plan: Plan, target: Target) -> bool:
    """Whether the network starts from zero, and a script in block RAM gives it its weights.

    On an FPGA, flip-flops that start high cost an inverter each, and fix the weights in the layout.
    """
    return bool(plan.learner and target.chip and not plan.lanes)


class NetworkStage(Stage):
    name = "network"

    def prepare(self) -> None:
        plan = self.plan
        if not (plan.network or plan.sensor):
            raise UserError("Name a network to build, or a --sensor to record from.")
        if plan.lanes and not self.network.learner:
            raise UserError("A frozen network has no lanes. Choose its circuit with `fmnn freeze`.")
        if plan.in_spram and not (plan.lanes and plan.remembers and self.target.spram):
            raise UserError("Weights in SPRAM need a chip that has it, a folded network and flash.")
        if plan.network:
            self.commands, self.clocks = ROW_COMMANDS, self._most_clocks()
        if plan.learner:
            self.commands = ROW_COMMANDS + LEARNING_COMMANDS
            self.regions, self.volatile = {Region.WEIGHTS: plan.learner.synapses}, plan.in_spram

    def wrap(self, core: None) -> Core:
        plan, boot = self.plan, self.plan.boot_training
        if not (learner := plan.learner):
            return (
                plan.network.row_core(lanes=plan.lanes, learns=False) if plan.network else _Idle()
            )
        if plan.in_spram:
            return PulseCore(learner.spec, lanes=plan.lanes, spram=self.target.spram)
        weights = boot.first_weights if boot else learner.weights
        first = None if is_loaded_at_boot(plan, self.target) else weights
        return PulseCore(learner.spec, weights=first, lanes=plan.lanes, ring=plan.silicon)

    def _most_clocks(self) -> int:
        if not (pulse := self.network.learner):
            return self.network.most_clocks(None) + COLUMN_CLOCKS * (self.network.shape[0] + 3)
        spec, brief = pulse.spec, pulse.spec.decisive_ticks
        in_vain = row_clocks(self.plan, spec, brief) if brief else 0
        return in_vain + row_clocks(self.plan, spec, max(spec.predict_ticks, spec.learn_ticks))

    def identity(self) -> dict[str, Any]:
        if not (network := self.plan.network):
            return {}
        learner = self.plan.learner
        own = Identity.learning(learner.spec) if learner else network.fixed_identity()
        return msgspec.structs.asdict(own) | {"columns": columns_digest(network.encoding)}

    def usage(self, chip: Chip) -> list[Usage]:
        plan, network = self.plan, self.plan.network
        if network is None:
            return []
        if network.learner is None:
            cells, memories = network.fixed_size()
            return [Usage(cells, 0), *(chip.memory_usage(*shape) for shape in memories)]
        spec = network.learner.spec
        if plan.lanes:
            return [
                folded_usage(spec, chip, plan.lanes, learns=plan.learns, in_spram=plan.in_spram)
            ]
        return [parallel_usage(spec, chip, learns=plan.learns)]


class _Idle(Core):
    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.d.comb += self.commands.ready.eq(1)
        return m


# The logic cells below are fitted to synthesis results, and the block RAMs are exact.


def parallel_usage(spec: NetworkSpec, chip: Chip, *, learns: bool) -> Usage:
    """Of a parallel `PulseCore` alone."""
    neurons, fan_in = sum(spec.shape[1:]), max(spec.shape[:-1]) + 1
    each = spec.ddfs_bits + (16 + spec.weight_bits if learns else 2)
    brams = sum(-(-count * (fan_in.bit_length() + 1) // 20) for count in spec.shape[1:])
    cells = each * spec.synapses + 35 * neurons + 18 * spec.inputs
    return Usage(round(cells * chip.adder_ratio), brams)


def folded_usage(
    spec: NetworkSpec, chip: Chip, lanes: int, *, learns: bool, in_spram: bool
) -> Usage:
    """Of a folded `PulseCore` alone."""
    neurons, hidden, rows = sum(spec.shape[1:]), sum(spec.shape[1:-1]), synapse_rows(spec, lanes)
    count, synapse = _bits(count_shape(spec)), _bits(synapse_layout(spec))
    queues = queues_turns(spec, lanes)
    memories = [
        (_bits(encoder_layout(spec, lanes)), encoder_rows(spec)),
        *[(_bits(entry_layout(spec)), 2 << list_address_bits(spec))] * (1 + queues),
        (count, neurons * window_slots(spec)),
        (_bits(sum_shape(spec)), neurons),
        (_bits(neuron_layout(spec, learns=learns)), neurons),
        *[(lanes * synapse, rows)] * (not in_spram),
    ]
    address_bits = rows.bit_length() + 2 * (list_address_bits(spec) + neurons.bit_length())
    cells = 88 * len(spec.layers) + 8.6 * address_bits + 6.5 * spec.predict_ticks.bit_length()
    cells += 45 * bool(spec.decisive_ticks) + 20 * in_spram
    weighted = lanes * chip.adder_ratio
    cells += 1.12 * weighted * (2 * count + synapse) + 70 * lanes * in_spram
    cells += queues * (40 + lanes * count)
    if learns:
        cells += 110 + weighted * (13 + 1.4 * spec.weight_bits)
        cells += 0 if spec.classifies else 41 + 22 * spec.outputs
        if (pass_count := len(passes(spec, lanes))) > MOST_PASSES_IN_LOGIC:
            memories.append((2 * lanes, pass_count))
        else:
            cells += 2 * neurons + 1.5 * weighted * pass_count
    if learns and hidden:
        cells += 45
        copies = 2 if len(spec.layers) > 2 and max(spec.shape[2:]) > lanes else 1  # one a read port
        memories += [(_bits(tally_shape(max(spec.shape[2:]))), hidden * ROUNDS_KEPT)] * copies
    # The blocks lie side by side, and cannot be stacked: too many rows count as too many blocks.
    blocks = -(-lanes * synapse // SPRAM_WIDTH) + SPRAM_BLOCKS * (rows > SPRAM_WORDS)
    used = [chip.memory_usage(*memory) for memory in memories]
    return Usage(
        round(cells + sum(each.logic_cells for each in used)),
        sum(each.brams for each in used),
        in_spram * blocks,
    )


def _bits(shape: ShapeLike) -> int:
    return Shape.cast(shape).width
