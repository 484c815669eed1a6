"""The heavy work on one frame. It keeps no state, so frames can be analysed side by side."""

from typing import NamedTuple, Protocol

from edge.scoring.frame import Area, Frame
from edge.scoring.shrink import measure_tiles, shrink
from engines.runner import Array, Logits, Runner


class Analysis(NamedTuple):
    tiles: Array
    logits: Logits


class Analyser(Protocol):
    route: str  # how frames reach the network, in words for the engineer

    def analyse(self, frame: Frame, area: Area) -> Analysis: ...


class CpuAnalyser:
    route = "ONNX Runtime on the CPU"

    def __init__(self, runner: Runner, size: int) -> None:
        self._runner, self._size = runner, size

    def analyse(self, frame: Frame, area: Area) -> Analysis:
        picture = shrink(frame, area, self._size)
        return Analysis(measure_tiles(picture), self._runner.run(picture))
