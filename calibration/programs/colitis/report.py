"""The evaluation as one page that needs no other file."""

import base64
import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from endoscore.calibration.evaluation.pages import render
from endoscore.calibration.programs.colitis.grading_metrics import GradingMetrics, Outcome
from endoscore.console import printable
from endoscore.edge.media.inputs import is_still
from endoscore.edge.media.stills import read_still
from endoscore.edge.programs.colitis.scorer import Scorer

WORST = 12
THUMBNAIL = (360, 360)


def _thumbnail(scorer: Scorer, case: Outcome) -> str | None:
    if not is_still(case.example.path):
        return None
    image = Image.open(io.BytesIO(scorer.locate(read_still(case.example.path)).jpeg()))
    image.thumbnail(THUMBNAIL)
    image.save(small := io.BytesIO(), "JPEG", quality=88)
    return base64.b64encode(small.getvalue()).decode()


def _mistakes(cases: Sequence[Outcome]) -> list[Outcome]:
    missed_by = {
        place: abs(case.severity - case.example.grade)
        for place, case in enumerate(cases)
        if case.example.grade is not None
        and case.severity is not None
        and case.score is not None
        and abs(case.score - case.example.grade) >= 1
    }
    return [cases[place] for place in sorted(missed_by, key=lambda at: -missed_by[at])[:WORST]]


def key_to_page(cases: Sequence[Outcome]) -> list[str]:
    """The page is passed around and a file is often named after its patient, so it numbers them."""
    marked = [case for case in cases if case.example.spans]
    return [
        f"{noun} {number} on the page is {printable(case.example.path)}"
        for noun, its in (("Recording", marked), ("Mistake", _mistakes(cases)))
        for number, case in enumerate(its, 1)
    ]


def evaluation_page(
    title: str, scorer: Scorer, cases: Sequence[Outcome], metrics: GradingMetrics
) -> str:
    counts, confidence, correct = metrics.reliability
    filled = counts > 0
    points = np.array(
        [counts[filled], *(total[filled] / counts[filled] for total in (confidence, correct))]
    )
    return render(
        "evaluation.html",
        title=title,
        scale=scorer.manifest.scale,
        metrics=metrics,
        confusion=metrics.confusion.tolist(),
        points=points.T.tolist(),
        mistakes=[(case, _thumbnail(scorer, case)) for case in _mistakes(cases)],
        marked=[case for case in cases if case.example.spans],
    )
