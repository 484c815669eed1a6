"""Choose what it takes for a procedure to reach each grade, on simulated procedures.

python -m benchmarks.procedures

For grades 1 and 2, it lists the weighings that best meet both of that grade's aims. The model card
measures the chosen ones on other random procedures, made of the same held-out views.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from endoscore.calibration.programs.colitis.starter.procedures import Simulator, timeline_of
from endoscore.edge.programs.colitis.manifest import Weighing
from endoscore.edge.programs.colitis.weighing import Footage, share_needed, strongest_stretch
from endoscore.edge.programs.registry import open_bundle

RUNS = 600
DOUBTS, MOST_AGAINST = (-0.3, -0.2, -0.1, 0, 0.1, 0.2, 0.3), (0.1, 0.2, 0.4, 0.8)
NEEDED = np.geomspace(0.3, 20, 80)
# For each grade: the scenario that should reach it, how often it may not, and a healthy one may.
AIMS = {1: ("mild_proctitis", 0.15, 0.15), 2: ("ulcer_in_glimpses", 0.02, 0.01)}


def main() -> None:
    manifest, rng, simulator = open_bundle().manifest, np.random.default_rng(1), Simulator.read()

    def footages(scenario) -> list[Footage]:
        return [Footage.of(timeline_of(scenario(rng), rng, manifest)) for _ in range(RUNS)]

    def reaching(procedures: list[Footage], grade: int, weighing: Weighing) -> np.ndarray:
        threshold = manifest.thresholds[grade - 1]
        sums = [
            strongest_stretch(footage, threshold, weighing)[0] / share_needed(footage.seconds.sum())
            for footage in procedures
        ]
        return (np.array(sums) >= NEEDED[:, None]).mean(axis=1)

    healthy = footages(simulator.healthy)
    lingering = footages(replace(simulator, view_s=2 * simulator.view_s).healthy)
    print("grade  doubt  most against  needed  missed  false  false, views twice as long")
    for grade, (scenario, may_miss, may_overcall) in AIMS.items():
        diseased, rows = footages(getattr(simulator, scenario)), []
        for doubt, most_against in product(DOUBTS, MOST_AGAINST):
            weighing = Weighing(doubt=doubt, most_against=most_against, needed=1)
            found, false, slow = (
                reaching(part, grade, weighing) for part in (diseased, healthy, lingering)
            )
            excess = np.maximum((1 - found) / may_miss, false / may_overcall)
            best = excess.argmin()
            setting = f"{grade:5} {doubt:6} {most_against:13} {NEEDED[best]:7.2f}"
            rates = f"{1 - found[best]:7.1%} {false[best]:6.1%} {slow[best]:6.1%}"
            rows.append((excess[best], f"{setting} {rates}"))
        print(*(row for _, row in sorted(rows)[:8]), sep="\n")


if __name__ == "__main__":
    main()
