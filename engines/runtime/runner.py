"""What every way of running a model offers, and the self-test that it must pass before use."""

import io
from typing import Protocol

import numpy as np

from endoscore.engines.bundle import REFERENCE, Bundle
from endoscore.engines.manifest import Precision
from endoscore.errors import EngineError
from endoscore.schema import Array

Outputs = tuple[Array, ...]  # in the manifest's order, with no batch axis


class Runner(Protocol):
    """Runs a bundle's model."""

    precision: Precision

    def run(self, *inputs: Array) -> Outputs:
        """Run the model on one example. An input that is left out is all zeros."""


def reference_error(runner: Runner, bundle: Bundle) -> float:
    """Return the largest difference from the logits that the bundle was made to give."""
    with np.load(io.BytesIO(bundle.read(REFERENCE))) as reference:
        expected = reference["logits"]
        found = np.array(
            [np.concatenate(runner.run(picture), None) for picture in reference["pictures"]]
        )
    # Only the first outputs count where the order of the rest, such as boxes, turns on rounding.
    return float(np.max(np.abs(found[:, : expected.shape[1]] - expected)))


def self_test(runner: Runner, bundle: Bundle) -> None:
    """Refuse a runner that does not reproduce the bundle's reference outputs."""
    try:
        error = reference_error(runner, bundle)
    except EngineError:
        raise
    except Exception as failure:  # the runtimes' errors share no narrower root
        raise EngineError(
            f"{bundle.path}: cannot run its reference inputs ({failure}). Install another bundle."
        ) from failure
    tolerance = bundle.manifest.tolerance[runner.precision]
    if not error <= tolerance:  # written so that NaN fails
        raise EngineError(
            f"{bundle.path}: the {runner.precision} engine misses its reference outputs by "
            f"{error:.3g} (allowed: {tolerance:.3g}). It is not used; install another bundle."
        )
