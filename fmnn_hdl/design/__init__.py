"""A design is a list of stages, built for a target. `assemble` makes the list from a plan."""

from dataclasses import replace

from fmnn_hdl.design.adaptive import DeciderStage, ExamplesStage, PickerStage
from fmnn_hdl.design.bus import BusStage
from fmnn_hdl.design.flash import FlashStage
from fmnn_hdl.design.frames import FramesStage
from fmnn_hdl.design.link import LinkStage, QueueStage, UnpackerStage
from fmnn_hdl.design.network import NetworkStage
from fmnn_hdl.design.pins import PinsStage
from fmnn_hdl.design.plan import PinOptions, Plan, SensorOptions, Target
from fmnn_hdl.design.sensor import SensorStage
from fmnn_hdl.design.stage import Design, Stage
from fmnn_hdl.design.trainer import BootStage, ScorerStage, TrainerStage

__all__ = [
    "STAGES",
    "Design",
    "FlashStage",
    "PinOptions",
    "PinsStage",
    "Plan",
    "SensorOptions",
    "SensorStage",
    "Stage",
    "Target",
    "assemble",
]

# From the inside out: each wraps the core that those before it have made.
STAGES: list[type[Stage]] = [
    NetworkStage,
    ScorerStage,
    TrainerStage,
    BootStage,
    ExamplesStage,
    DeciderStage,
    PickerStage,
    FramesStage,
    QueueStage,
    FlashStage,
    PinsStage,
    SensorStage,
    BusStage,
    UnpackerStage,
    LinkStage,
]


def assemble(plan: Plan, target: Target = Target()) -> Design:  # noqa: B008 (it is frozen)
    """The stages that `plan` asks for. It refuses an impossible plan, and makes no gateware yet."""
    if plan.network and plan.sensor and plan.sensor.normal_seconds:
        plan = replace(plan, network=plan.network.with_blank_modes())
    design = Design(plan, target)
    for kind in STAGES:
        if (stage := kind(design)).wanted():
            stage.prepare()
            design = Design(plan, target, (*design.stages, stage))
    return design
