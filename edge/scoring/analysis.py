"""The heavy work on one frame. It keeps no state, so frames can be analysed side by side."""

from typing import NamedTuple, Protocol

from edge.scoring.frame import Area, Frame
from edge.scoring.shrink import measure_tiles, shrink
from engines.runner import Array, Outputs, Runner


class Logits(NamedTuple):
    grade: Array
    view: Array


class Analysis(NamedTuple):
    tiles: Array
    outputs: Outputs

    @property
    def logits(self) -> Logits:
        """Return the outputs of a network that grades."""
        return Logits(*self.outputs)


class Analyser(Protocol):
    route: str  # how frames reach the network, in words for the engineer

    def analyse(self, frame: Frame, area: Area) -> Analysis: ...


class CpuAnalyser:
    route = "ONNX Runtime on the CPU"

    def __init__(self, runner: Runner, size: int) -> None:
        self._runner, self._size = runner, size

    def analyse(self, frame: Frame, area: Area, *other_inputs: Array) -> Analysis:
        picture = shrink(frame, area, self._size)
        return Analysis(measure_tiles(picture), self._runner.run(picture, *other_inputs))
