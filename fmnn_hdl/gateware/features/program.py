"""A `FrameSpec` as the words that `FrameFeatures` steps through.

For each channel there are two words for each measure, its tuning and its damping, and then an end
mark. After the last channel there are two words for each feature, its gain and its offset.
"""

from itertools import zip_longest
from typing import Any

from amaranth.hdl import Module, Mux, Signal, signed
from amaranth.lib import data
from amaranth.lib.wiring import Out

from fmnn_hdl.frame_spec import (
    FACTOR_BITS,
    MAX_PARTS,
    OFFSET_BITS,
    SHIFT_BITS,
    STATISTICS,
    FrameSpec,
    Ratio,
)
from fmnn_hdl.gateware.parts.adders import reached
from fmnn_hdl.gateware.parts.memory import loadable_memory, read
from fmnn_hdl.gateware.parts.ports import Block, wires_in

_RATIO = {"factor": FACTOR_BITS, "shift": SHIFT_BITS}

WORD = data.UnionLayout(
    {
        "ratio": data.StructLayout(_RATIO),
        "tuning": data.StructLayout(_RATIO | {"ends_channel": 1, "ends_row": 1}),
        "damping": data.StructLayout(_RATIO | {"statistic": range(len(STATISTICS))}),
        "gain": data.StructLayout(
            _RATIO | {"part": range(MAX_PARTS), "linear": 1, "band": 1, "ends_measure": 1}
        ),
        "offset": signed(OFFSET_BITS),
    }
)


class Program(Block):
    """Shows one word at a time."""

    def __init__(self, spec: FrameSpec) -> None:
        self._words = program_words(spec)
        super().__init__(
            word=Out(WORD),  # undefined until the first `rewind`
            last_gain=Out(1),  # it is the gain of the last feature
            **wires_in("step", "rewind"),  # show the next word, or the first, on the next clock
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.memory = memory = loadable_memory(WORD, len(self._words), self._words)
        counter = Signal(range(len(self._words)), reset_less=True)
        address = Mux(self.rewind, 0, counter + self.step)[: len(counter)]
        m.d.sync += counter.eq(address)
        m.d.comb += self.word.eq(read(m, memory, address))
        m.d.comb += self.last_gain.eq(reached(counter, len(self._words) - 2))
        return m


def program_words(spec: FrameSpec) -> list[dict[str, Any]]:
    words: list[dict[str, Any]] = []
    measures = spec.measures
    for channel in range(spec.channels):
        for measure in (each for each in measures if each.channel == channel):
            damping = Ratio(1, measure.damping)._asdict()
            words.append({"tuning": measure.tuning._asdict()})
            words.append({"damping": damping | {"statistic": STATISTICS.index(measure.statistic)}})
        words.append({"tuning": {"ends_channel": 1, "ends_row": channel == spec.channels - 1}})
    for feature, following in zip_longest(spec.features, spec.features[1:]):
        flags = {
            "part": feature.part,
            "linear": feature.measure.statistic == "mean",
            "band": feature.measure.is_band,
            "ends_measure": following is None or following.measure != feature.measure,
        }
        words += [{"gain": feature.gain._asdict() | flags}, {"offset": feature.offset}]
    return words
