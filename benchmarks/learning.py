"""How many corrections does a clinic need, whose processor shows other colours?

python -m benchmarks.learning OUT.svg

The starter was trained on these stills in their own colours, so every level is flattered. The
rise, and the harm of wrong corrections, are what this shows.
"""

import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.clips import SHARED
from endoscore.calibration.data.datasets import Example, assign_folds, read_dataset
from endoscore.calibration.programs.colitis.comparison import Comparison, compare_pairs
from endoscore.calibration.programs.colitis.refining import Refiner, Seen
from endoscore.edge.programs.colitis.clinical import MAYO
from endoscore.edge.programs.registry import open_bundle
from tests.drawn import save
from tests.support import read_rgb

COUNTS = (0, 25, 50, 100, 200, 400)
REPEATS = 5
NO_ANCHORS = np.zeros(0)
# Paler, flatter and more orange, and beyond what training varies.
MIX = np.array([[0.9, 0.1, 0.0], [0.3, 0.7, 0.0], [0.1, 0.4, 0.35]])
STYLES = {
    "right": "#0072B2",
    "a third wrong, at random": "#009E73",
    "a third wrong, all too low": "#D55E00",
}


def recoloured(example: Example, folder: Path) -> Example:
    picture = 255 * (read_rgb(example.path) @ MIX.T / 255) ** 0.7
    return replace(example, path=save(folder / example.path.name, picture))


def corrections(seen: list[Seen], way: str, rng: np.random.Generator) -> list[Seen]:
    def said(grade: float) -> float:
        if way == "right" or rng.random() > 1 / 3:
            return grade
        return (
            max(grade - 1, 0)
            if "low" in way
            else rng.choice([one for one in range(4) if abs(one - grade) > 0.5])
        )

    return [
        replace(one, example=replace(one.example, grade=said(one.example.grade))) for one in seen
    ]


def trial(
    refiner: Refiner, annotations: list[Seen], clinic: list[Seen], home: list[Seen]
) -> tuple[float, ...]:
    """Return the kappa at the clinic and in the old colours, and whether it is accepted."""
    models = refiner.current, refiner.fit(annotations, NO_ANCHORS)

    def on(seen: list[Seen], *predictions: list) -> object:
        predictions = predictions or [refiner.predictions(one, seen) for one in models]
        return compare_pairs("", [one.example for one in seen], predictions, len(MAYO.grades))

    at_clinic, at_home, accepted = on(clinic), on(home), (False, False)
    if annotations:
        own = on(
            annotations,
            refiner.predictions(refiner.current, annotations),
            refiner.held_out_predictions(annotations, NO_ANCHORS),
        )
        accepted = [not Comparison(own, reference).refusal for reference in (None, at_home)]
    return at_clinic.values["qwk"][1], at_home.values["qwk"][1], *accepted


def chart(curves: dict[str, np.ndarray]) -> str:
    def at(count: float, kappa: float) -> tuple[float, float]:
        return 60 + 560 * (count / COUNTS[-1]) ** 0.5, 290 - 260 * (kappa - 0.3) / 0.6

    parts = ['<rect width="660" height="340" fill="white"/>']
    for kappa in np.arange(0.3, 0.91, 0.1):
        y = at(0, kappa)[1]
        parts.append(
            f'<path d="M60 {y:.0f}H620" stroke="#dde3e6"/>'
            f'<text x="26" y="{y + 4:.0f}">{kappa:.1f}</text>'
        )
    parts += [
        f'<text x="{at(count, 0)[0]:.0f}" y="308" text-anchor="middle">{count}</text>'
        for count in COUNTS
    ]
    for place, (way, colour) in enumerate(STYLES.items()):
        points = " ".join(
            "{:.0f},{:.0f}".format(*at(*one)) for one in zip(COUNTS, curves[way][:, 0], strict=True)
        )
        parts.append(
            f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2.5"/>'
        )
        parts.append(f'<text x="440" y="{236 + 18 * place}" fill="{colour}">{way}</text>')
    parts.append('<text x="340" y="330" text-anchor="middle">corrections</text>')
    parts.append('<text x="26" y="16">quadratic weighted kappa at the clinic</text>')
    head = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 660 340"'
    head += ' font-family="sans-serif" font-size="13">'
    return "\n".join([head, *parts, "</svg>", ""])


def main(out: str) -> None:
    examples, refiner = read_dataset(SHARED / "data/colitis", MAYO), Refiner(open_bundle())
    with TemporaryDirectory() as folder:
        clinic = refiner.look([recoloured(one, Path(folder)) for one in examples])
    home, strata = refiner.look(examples), [(one.group, round(one.grade)) for one in examples]
    curves = {way: np.zeros((len(COUNTS), 4)) for way in STYLES}
    for seed in range(REPEATS):
        rng, folds = np.random.default_rng(seed), assign_folds(strata, 3, seed)
        tested = [[one for one in seen if not folds[one.example.group]] for seen in (clinic, home)]
        offered = [clinic[at] for at in rng.permutation(len(clinic)) if folds[examples[at].group]]
        for way, curve in curves.items():
            annotations = corrections(offered, way, rng)
            curve += (
                np.array([trial(refiner, annotations[:count], *tested) for count in COUNTS])
                / REPEATS
            )
    print(
        "corrections, kappa at the clinic, in the old colours, accepted, accepted with a reference"
    )
    for way, curve in curves.items():
        print(
            way,
            *(
                f"  {count}: {row.round(2).tolist()}"
                for count, row in zip(COUNTS, curve, strict=True)
            ),
            sep="\n",
        )
    Path(out).write_text(chart(curves))


if __name__ == "__main__":
    main(sys.argv[1])
