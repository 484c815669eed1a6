"""Run a model on the CPU."""

import numpy as np

from endoscore.engines.bundle import Bundle
from endoscore.engines.manifest import Precision
from endoscore.engines.runtime.onnx_library import onnx_runtime
from endoscore.engines.runtime.runner import Outputs, self_test
from endoscore.errors import EngineError
from endoscore.schema import Array


class OnnxRunner:
    """Safe to call from many threads, which uses the cores better than threads within a run."""

    def __init__(self, model: bytes, threads: int = 1, precision: Precision = "int8") -> None:
        self.precision = precision
        onnxruntime = onnx_runtime()
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4  # failures arrive as exceptions
        # Spinning between frames would take a core from the picture.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        inputs = self._session.get_inputs()
        self._zeros = {path.name: np.zeros(path.shape, np.float32) for path in inputs}

    @classmethod
    def open(cls, bundle: Bundle, threads: int = 1) -> "OnnxRunner":
        precision = bundle.manifest.cpu_precision
        model = bundle.read(f"{precision}.onnx")
        try:
            runner = cls(model, threads, precision)
        except EngineError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no narrower root
            raise EngineError(
                f"{bundle.path}: ONNX Runtime cannot load the model ({error}). Upgrade it."
            ) from error
        self_test(runner, bundle)
        return runner

    def run(self, *inputs: Array) -> Outputs:
        given = zip(self._zeros, (path[None].astype(np.float32) for path in inputs), strict=False)
        return tuple(output[0] for output in self._session.run(None, self._zeros | dict(given)))
