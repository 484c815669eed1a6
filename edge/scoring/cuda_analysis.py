"""Analyse frames on the GPU, which fetches them from shared memory itself."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import numpy as np

from endoscore.edge.scoring.analysis import Analysis
from endoscore.edge.scoring.cuda_preprocess import CudaPreprocessor
from endoscore.edge.scoring.frame import Area, Frame
from endoscore.engines.runtime.cuda import Gpu
from endoscore.engines.runtime.cuda_graph import CudaGraph
from endoscore.engines.runtime.runner import Outputs
from endoscore.errors import EngineError
from endoscore.schema import Array

BLACK, RED = (0, 0, 0), (200, 90, 70)
GRAPH_TOLERANCE = 0.01  # in logits; the graph runs the very same kernels

Launch = Callable[[], None]


class GpuNetwork(Protocol):
    """A network whose input lies in the GPU's memory."""

    input_address: int

    def enqueue(self) -> None:
        """Queue one run on the GPU's stream, and wait for nothing."""

    def collect(self) -> Outputs:
        """Wait for the stream, and return the last run's outputs."""


class CudaAnalyser:
    """Takes frames whose planes are views of `memory`, each within `frame_bytes` of it."""

    def __init__(
        self, gpu: Gpu, network: GpuNetwork, size: int, memory: Array, frame_bytes: int, cache: Path
    ) -> None:
        self._network = network
        self.preprocessor = CudaPreprocessor(
            gpu, network.input_address, size, memory, frame_bytes, cache
        )
        self._launch, launching = self._best_launch(gpu)
        self.route = f"TensorRT FP16 on {gpu.name}, {self.preprocessor.route}, {launching}"

    def _enqueue(self) -> None:
        self.preprocessor.enqueue()
        self._network.enqueue()

    def _logits_of(self, colour: tuple[int, int, int], launch: Launch) -> Array:
        self.preprocessor.aim_at_colour(colour)
        launch()
        return self._network.collect()[0]

    def _best_launch(self, gpu: Gpu) -> tuple[Launch, str]:
        """Return the graph's launch if it answers as a direct one does, and which it is."""
        expected = self._logits_of(RED, self._enqueue)
        self._logits_of(BLACK, self._enqueue)  # so that a graph that does nothing is found out
        try:
            graph = CudaGraph(gpu, self._enqueue)
        except EngineError as refusal:
            with suppress(EngineError):  # TensorRT may report the capture's error once more
                self._logits_of(BLACK, self._enqueue)
            return self._enqueue, f"launched directly ({refusal})"
        found = self._logits_of(RED, graph.launch)
        if not np.allclose(found, expected, rtol=0, atol=GRAPH_TOLERANCE):
            return self._enqueue, "launched directly (the graph gave other answers)"
        return graph.launch, "one CUDA graph"

    def analyse(self, frame: Frame, area: Area) -> Analysis:
        self.preprocessor.aim_at(frame, area)
        self._launch()
        outputs = self._network.collect()
        return Analysis(self.preprocessor.tiles.copy(), outputs)
