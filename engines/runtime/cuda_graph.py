"""Record a stream's work as a CUDA graph, so that hundreds of kernels cost one launch."""

from collections.abc import Callable
from ctypes import byref, c_ulonglong, c_void_p

from endoscore.engines.runtime.cuda import Gpu
from endoscore.errors import EngineError

CAPTURE_MODE_THREAD_LOCAL = 1  # what other threads do cannot spoil the capture


def _check(status: int, call: str) -> None:
    if status:
        raise EngineError(f"{call} gave CUDA error {status}")


class CudaGraph:
    """What `enqueue` puts on the GPU's stream. It goes to the driver, as pycuda has no graphs.

    Arguments are recorded by value, so whatever changes must lie in memory that the work reads.
    The work must have run once before, because libraries set themselves up at their first run.
    If it cannot be captured, EngineError is raised, and the stream is left fit for use.
    """

    def __init__(self, gpu: Gpu, enqueue: Callable[[], None]) -> None:
        self._driver = gpu.driver
        self._stream = c_void_p(gpu.stream.handle)
        self._executable = c_void_p()
        recorded = c_void_p()
        try:
            self._record(enqueue, recorded)
            status = self._driver.cuGraphInstantiateWithFlags(
                byref(self._executable), recorded, c_ulonglong(0)
            )
            _check(status, "cuGraphInstantiateWithFlags")
        finally:
            if recorded:
                self._driver.cuGraphDestroy(recorded)
        gpu.cleanup.callback(self._driver.cuGraphExecDestroy, self._executable)

    def _record(self, enqueue: Callable[[], None], recorded: c_void_p) -> None:
        status = self._driver.cuStreamBeginCapture_v2(self._stream, CAPTURE_MODE_THREAD_LOCAL)
        _check(status, "cuStreamBeginCapture")
        try:
            enqueue()
        except Exception as error:  # the libraries' errors share no narrower root
            raise EngineError(f"the capture raised {type(error).__name__}") from error
        finally:
            status = self._driver.cuStreamEndCapture(self._stream, byref(recorded))
        _check(status, "cuStreamEndCapture")

    def launch(self) -> None:
        """Queue the recorded work on the stream."""
        if status := self._driver.cuGraphLaunch(self._executable, self._stream):
            raise EngineError(f"the CUDA graph failed with error {status}. Run `endoscore doctor`.")
