"""What every way of running a model offers, and the proof that it must give before use."""

import io
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from engines.bundle import REFERENCE, Bundle
from engines.errors import EngineError
from engines.manifest import Precision

Array = NDArray[Any]

INPUT = "picture"  # float32, 1 x size x size x 3, RGB from 0 to 255
OUTPUTS = ("grade_logits", "view_logits")


class Logits(NamedTuple):
    grade: Array
    view: Array


class Runner(Protocol):
    precision: Precision

    def run(self, picture: Array) -> Logits:
        """Run the network on one RGB picture of the bundle's input size."""


def reference_error(runner: Runner, bundle: Bundle) -> float:
    """Return the largest difference from the logits that the bundle was made to give."""
    with np.load(io.BytesIO(bundle.read(REFERENCE))) as reference:
        found = [np.concatenate(runner.run(picture)) for picture in reference["pictures"]]
        return float(np.max(np.abs(found - reference["logits"])))


def prove(runner: Runner, bundle: Bundle) -> None:
    """Refuse a runner that does not reproduce the bundle's reference outputs."""
    error = reference_error(runner, bundle)
    tolerance = bundle.manifest.tolerance[runner.precision]
    if not error <= tolerance:  # written so that NaN fails
        raise EngineError(
            f"{bundle.path}: the {runner.precision} engine misses its reference outputs by "
            f"{error:.3g} (allowed: {tolerance:.3g}). It is not used; install another bundle."
        )
