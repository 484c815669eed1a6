"""Load ONNX Runtime, which on ARM can abort the whole process while a core is offline.

It indexes a table of the online cores by each core's number (microsoft/onnxruntime#24221), and
a Jetson's low power modes turn cores off. So nothing imports it until it is about to run.
"""

import subprocess
import sys
from functools import cache
from pathlib import Path
from types import ModuleType

from endoscore.errors import EngineError

CORES = Path("/sys/devices/system/cpu")
# Some releases abort as they are imported, and others with their first session.
TRIAL = """
import onnxruntime, onnxruntime.datasets
model = onnxruntime.datasets.get_example("sigmoid.onnx")
onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
"""


def _cores(state: str) -> str:
    path = CORES / state
    return path.read_text().strip() if path.exists() else ""


@cache
def _aborts(online: str) -> bool:
    """Try it in a process of its own, once for each set of online cores."""
    return subprocess.run([sys.executable, "-c", TRIAL], capture_output=True).returncode < 0


def check_onnx_runtime() -> None:
    """Raise EngineError if ONNX Runtime would abort this process. It is not imported here."""
    online = _cores("online")
    present = _cores("present")
    if online != present and _aborts(online):
        raise EngineError(
            f"ONNX Runtime, which masks text in pictures, crashes with only cores {online} of "
            f"{present} online. Choose a power mode with every core, with `sudo nvpmodel -m`."
        )


def onnx_runtime() -> ModuleType:
    """Import ONNX Runtime, or raise EngineError where that would abort."""
    check_onnx_runtime()
    import onnxruntime

    return onnxruntime
