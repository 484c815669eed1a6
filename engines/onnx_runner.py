"""Run a model on the CPU."""

import numpy as np
import onnxruntime

from engines.bundle import CPU_MODEL, Bundle
from engines.errors import EngineError
from engines.manifest import Precision
from engines.runner import INPUT, OUTPUTS, Array, Logits, prove


class OnnxRunner:
    """Safe to call from many threads, which uses the cores better than threads within a run."""

    precision: Precision = "int8"

    def __init__(self, model: bytes, threads: int = 1) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4  # failures arrive as exceptions
        # Spinning between frames would take a core from the picture.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    @classmethod
    def open(cls, bundle: Bundle, threads: int = 1) -> "OnnxRunner":
        model = bundle.read(CPU_MODEL)
        try:
            runner = cls(model, threads)
        except Exception as error:  # ONNX Runtime's errors share no narrower root
            raise EngineError(
                f"{bundle.path}: ONNX Runtime cannot load {CPU_MODEL} ({error}). Upgrade it."
            ) from error
        prove(runner, bundle)
        return runner

    def run(self, picture: Array) -> Logits:
        outputs = self._session.run(OUTPUTS, {INPUT: picture[None].astype(np.float32)})
        return Logits(*(output[0] for output in outputs))
