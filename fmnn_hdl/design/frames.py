"""The front end, which makes a network's rows from a stream of samples."""

from fmnn_hdl.design.stage import Stage
from fmnn_hdl.frame_spec import WORD_BITS
from fmnn_hdl.gateware.commands import Core
from fmnn_hdl.gateware.features.core import COMMANDS, FramedCore
from fmnn_hdl.gateware.features.program import WORD, program_words
from fmnn_hdl.gateware.features.records import record_words
from fmnn_hdl.spec import INPUT_BITS


class FramesStage(Stage):
    name = "frames"
    commands = COMMANDS

    def wanted(self) -> bool:
        return bool(self.plan.network and self.network.encoding.frames)

    def prepare(self) -> None:
        assert self.network.encoding.frames
        self.frames = frames = self.network.encoding.frames
        self.clocks = frames.clocks_per_row + frames.clocks_per_frame
        self.cells = 430 + 330 * bool(frames.onset)
        self.memories = [
            (WORD.size, len(program_words(frames))),
            (WORD_BITS, 1 + record_words(frames) * len(frames.measures)),
            (INPUT_BITS, len(frames.features)),
        ]

    def wrap(self, core: Core) -> FramedCore:
        return FramedCore(core, self.frames)
