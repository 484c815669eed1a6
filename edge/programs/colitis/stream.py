"""Turn the analyses of a video's frames, in order, into their results."""

from endoscore.edge.programs.colitis.manifest import ColitisManifest
from endoscore.edge.programs.colitis.prediction import Prediction, grade_of, predict
from endoscore.edge.programs.colitis.smoothing import Smoother
from endoscore.edge.scoring.analysis import Analysis
from endoscore.edge.scoring.frame_result import FROZEN, FrameResult
from endoscore.edge.scoring.freeze import FreezeWatch

# These can look the same from frame to frame while the scope moves.
FEATURELESS = ("blur", "wall contact", "dark", "glare", "out of body")


def frame_result_of(time: float, prediction: Prediction, reason: str) -> FrameResult:
    seen = FrameResult(time, reason, usable=prediction.usable, in_body=prediction.in_body)
    if reason:
        return seen
    certainty = float(prediction.probabilities[prediction.grade])
    return seen._replace(
        severity=prediction.severity,
        certainty=certainty,
        grade=prediction.grade,
        levels=prediction.levels,
    )


class StreamReader:
    """Gates and grades a video's frames, and smooths them for the monitor."""

    def __init__(self, manifest: ColitisManifest) -> None:
        self._manifest = manifest
        self._freeze = FreezeWatch()
        self._smoother = Smoother(manifest.timing)

    def read(self, time: float, analysis: Analysis | str) -> FrameResult:
        prediction = predict(analysis, self._manifest)
        frozen = isinstance(analysis, Analysis) and self._freeze.is_frozen(time, analysis.tiles)
        reason = FROZEN if frozen and prediction.reason not in FEATURELESS else prediction.reason
        frame_result = frame_result_of(time, prediction, reason)
        if reason:
            self._smoother.skip(time)
        elif (smoothed := self._smoother.add(time, prediction.severity)) is not None:
            return frame_result._replace(
                smoothed=smoothed, score=grade_of(smoothed, self._manifest)
            )
        return frame_result
