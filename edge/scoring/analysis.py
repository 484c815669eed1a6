"""The heavy work on one frame. It keeps no state, so frames can be analysed side by side."""

from typing import NamedTuple, Protocol

import numpy as np

from endoscore.edge.scoring.frame import Area, Frame
from endoscore.edge.scoring.preprocess import measure_tiles, preprocess
from endoscore.engines.runtime.runner import Outputs, Runner
from endoscore.schema import Array


class Logits(NamedTuple):
    """The two outputs of a network that grades."""

    grade: Array
    view: Array


class Analysis(NamedTuple):
    """A frame's tile statistics and the network's outputs."""

    tiles: Array
    outputs: Outputs

    @property
    def logits(self) -> Logits:
        """Return the outputs of a network that grades."""
        return Logits(*self.outputs)


class Analyser(Protocol):
    """Preprocesses a frame and runs the network, on the CPU or the GPU."""

    route: str  # how frames reach the network, in words for the engineer

    def analyse(self, frame: Frame, area: Area) -> Analysis: ...


class CpuAnalyser:
    """Analyses frames with OpenCV and ONNX Runtime."""

    route = "ONNX Runtime on the CPU"

    def __init__(self, runner: Runner, size: int) -> None:
        self._runner = runner
        self._size = size

    def analyse(self, frame: Frame, area: Area, *other_inputs: Array) -> Analysis:
        picture = preprocess(frame, area, self._size)
        return Analysis(measure_tiles(picture), self._runner.run(picture, *other_inputs))


def softmax(logits: Array) -> Array:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)
