"""Choose the window and the minimum run on simulated procedures.

python -m benchmarks.procedures WORK/held_out.npz      (from `calibration.starter`)

Each view lasts a while, and takes the severity that the model gave a held-out picture of that
grade, so errors have their real size and persist. Bad views come between.
"""

import sys
from collections.abc import Iterator
from itertools import product

import numpy as np

from edge.scoring.gate import grade_of
from edge.scoring.smoothing import Smoother
from engines.bundle import Bundle

FPS, PROCEDURES = 10, 200
VIEW_S = 0.7  # on average; a new view is an independent error
GOOD_S, BAD_S = 4.0, 1.5
JITTER = 0.1

Frames = list[float | None]


def footage(rng: np.random.Generator, severities: np.ndarray, seconds: float, gaps: bool) -> Frames:
    def frames() -> Iterator[float | None]:
        usable, severity = True, rng.choice(severities)
        for change, turn, jitter in rng.random((round(seconds * FPS), 3)):
            if change < 1 / (VIEW_S * FPS):
                severity = rng.choice(severities)
            if gaps and turn < 1 / ((GOOD_S if usable else BAD_S) * FPS):
                usable = not usable
            yield severity + JITTER * (2 * jitter - 1) if usable else None

    return list(frames())


def main(held_out: str) -> None:
    manifest, rng = Bundle.open().manifest, np.random.default_rng(0)
    with np.load(held_out) as stored:
        healthy, ulcers = (stored["severities"][stored["grades"] == grade] for grade in (0, 3))
    calm = [footage(rng, healthy, 600, gaps=True) for _ in range(PROCEDURES)]
    around = [footage(rng, healthy, 10, gaps=True) for _ in range(5 * PROCEDURES)]
    brief = [some + footage(rng, ulcers, 3, gaps=False) + some for some in around]

    print("window  least run  healthy called 2+  3 s of ulcers called 2+  called 3")
    for window_s, min_run_s in product((2, 2.5, 3, 4), (1, 1.5, 1.8, 2.5)):
        if min_run_s > window_s:
            continue
        timing = manifest.timing.model_copy(update={"window_s": window_s, "min_run_s": min_run_s})

        def score(frames: Frames, timing=timing) -> int:
            smoother, highest = Smoother(timing), 0.0
            for index, severity in enumerate(frames):
                if severity is None:
                    smoother.skip(index / FPS)
                else:
                    highest = max(highest, smoother.add(index / FPS, severity) or 0)
            return grade_of(highest, manifest)

        false, found = (np.array([score(frames) for frames in part]) for part in (calm, brief))
        shares = np.mean(false >= 2), np.mean(found >= 2), np.mean(found == 3)
        print(f"{window_s:6} {min_run_s:10} {shares[0]:18.1%} {shares[1]:24.1%} {shares[2]:9.1%}")


if __name__ == "__main__":
    main(sys.argv[1])
