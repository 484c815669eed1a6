"""Stored procedures, made through the real reader and store, with the phantom for pictures."""

from functools import cache

import numpy as np

from endoscore.edge.media import phantom
from endoscore.edge.programs.colitis.evidence import BestOfSlot
from endoscore.edge.programs.colitis.stream import StreamReader
from endoscore.edge.scoring.agreement import soft_labels
from endoscore.edge.scoring.analysis import Analysis
from endoscore.edge.scoring.frame import Frame
from endoscore.edge.scoring.redact import REDACTED, jpeg_of
from endoscore.edge.scoring.timeline import pack

# Stretches of seconds at a severity. None is blur, a word is another bad view, and FREEZE holds
# the picture before it.
SCRIPT = [(20, 0.1), (3, None), (12, 1.1), (10, 2.0), (8, 2.9), (3, None), (14, 0.2)]
FREEZE = "freeze"
MUCOSA = np.full((12, 12, 4), (180, 100, 70, 100), np.float32)


@cache
def _logits(seen, manifest_views, heads, temperature):
    view = seen if isinstance(seen, str) else "blur" if seen is None else manifest_views[0]
    severity = 0 if view != manifest_views[0] else seen
    probabilities = []
    for count in heads:
        level = min(severity, count - 1)
        probabilities += [*soft_labels(np.array([level]), count)[0]]
        severity -= level
    grade_logits = temperature * np.log(np.add(probabilities, 1e-9)) + 30
    return grade_logits, 30.0 * (np.array(manifest_views) == view)


def analysis_of(seen, frame_number, manifest):
    """Return what the network would make of a moving picture of this severity or view."""
    logits = _logits(seen, manifest.views, tuple(manifest.scale.heads), manifest.temperature)
    return Analysis(MUCOSA + 2 * (frame_number % 2), logits)


def frame_results_of(script, manifest, fps=30):
    """Return the readings of a script, and those of them that get a picture."""
    reader, slot, frame_results, kept = StreamReader(manifest), BestOfSlot(), [], []
    ends = np.cumsum([0, *(seconds for seconds, _ in script)])
    for number, time in enumerate(np.arange(0, ends[-1] - 1e-6, 1 / fps).tolist()):
        seen = script[np.searchsorted(ends, time + 1e-9, "right") - 1][1]
        if seen != FREEZE:
            analysis = analysis_of(seen, number, manifest)
        frame_results.append(frame_result := reader.read(time, analysis))
        kept += slot.release(time)
        if slot.wants(frame_result):
            slot.hold(frame_result, None)
    return frame_results, [best[0] for best in (*kept, *slot.release())]


@cache
def phantom_jpeg(grade, variant):
    view = phantom.cut_corners(phantom.view_at((1, 9, 16, 21)[grade] + variant))
    return jpeg_of(view, REDACTED)


def store_procedure(store, bundle, script=SCRIPT, fps=30):
    frame_results, kept = frame_results_of(script, bundle.manifest, fps)
    with store.transaction():
        procedure = store.start(bundle.id, None, bundle.manifest)
        for first in range(0, len(frame_results), 24):
            store.add_frame_results(procedure, pack(frame_results[first : first + 24]))
        for place, frame_result in enumerate(kept):
            store.add_picture(
                procedure,
                frame_result.time,
                "candidate",
                phantom_jpeg(frame_result.grade, place % 4),
            )
        store.end(procedure, "finished")
    return procedure


def store_still(store, bundle, scorer, picture):
    """Store a case in which the scope rests on one picture, as the model really grades it."""
    located = scorer.locate(Frame.from_rgb(picture))
    prediction = scorer.predict_still(located)
    frame_results, kept = frame_results_of([(3, prediction.severity)], bundle.manifest, fps=4)
    with store.transaction():
        procedure = store.start(bundle.id, None, bundle.manifest)
        store.add_frame_results(procedure, pack(frame_results))
        store.add_picture(procedure, kept[0].time, "candidate", located.jpeg(), prediction.levels)
        store.end(procedure, "finished")
    return procedure
