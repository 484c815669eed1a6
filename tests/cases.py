"""Stored procedures, made through the real reader and store, with the phantom for pictures."""

from functools import cache

import cv2
import numpy as np

from edge.scoring.agreement import soft_labels
from edge.scoring.analysis import Analysis
from edge.scoring.evidence import BestOfSlot
from edge.scoring.frame import Frame
from edge.scoring.stream import StreamReader
from edge.scoring.timeline import pack
from edge.video import phantom

# Stretches of seconds at a severity. None is blur, a word is another bad view, and FREEZE holds
# the picture before it.
SCRIPT = [(20, 0.1), (3, None), (12, 1.1), (10, 2.0), (8, 2.9), (3, None), (14, 0.2)]
FREEZE = "freeze"
MUCOSA = np.full((12, 12, 4), (180, 100, 70, 100), np.float32)


@cache
def _logits(seen, manifest_views, heads, temperature):
    view = seen if isinstance(seen, str) else "blur" if seen is None else manifest_views[0]
    severity = 0 if view != manifest_views[0] else seen
    chances = []
    for count in heads:
        level = min(severity, count - 1)
        chances += [*soft_labels(np.array([level]), count)[0]]
        severity -= level
    grade_logits = temperature * np.log(np.add(chances, 1e-9)) + 30
    return grade_logits, 30.0 * (np.array(manifest_views) == view)


def analysis_of(seen, frame_number, manifest):
    """Return what the network would make of a moving picture of this severity or view."""
    logits = _logits(seen, manifest.views, tuple(manifest.scale.heads), manifest.temperature)
    return Analysis(MUCOSA + frame_number % 2, logits)


def readings_of(script, manifest, fps=30):
    """Return the readings of a script, and those of them that get a picture."""
    reader, slot, readings, kept = StreamReader(manifest), BestOfSlot(), [], []
    ends = np.cumsum([0, *(seconds for seconds, _ in script)])
    for number, time in enumerate(np.arange(0, ends[-1] - 1e-6, 1 / fps).tolist()):
        seen = script[np.searchsorted(ends, time + 1e-9, "right") - 1][1]
        if seen != FREEZE:
            analysis = analysis_of(seen, number, manifest)
        readings.append(reading := reader.read(time, analysis))
        kept += slot.release(time)
        if slot.wants(reading):
            slot.hold(reading, None)
    return readings, [best[0] for best in (*kept, *slot.release())]


@cache
def _jpeg(grade, variant):
    view = phantom.cut_corners(phantom.view_at((1, 9, 16, 21)[grade] + variant))
    return cv2.imencode(".jpg", view[..., ::-1])[1].tobytes()


def store_procedure(store, bundle, script=SCRIPT, fps=30):
    readings, kept = readings_of(script, bundle.manifest, fps)
    with store.transaction():
        procedure = store.start(bundle.id, None, bundle.manifest)
        for first in range(0, len(readings), 24):
            store.add_readings(procedure, pack(readings[first : first + 24]))
        for place, reading in enumerate(kept):
            store.add_picture(procedure, reading.time, "candidate", _jpeg(reading.grade, place % 4))
        store.end(procedure, "finished")
    return procedure


def store_still(store, bundle, scorer, picture):
    """Store a case in which the scope rests on one picture, as the model really grades it."""
    shot = scorer.locate(Frame.from_rgb(picture))
    verdict = scorer.judge_still(shot)
    readings, kept = readings_of([(3, verdict.severity)], bundle.manifest, fps=4)
    with store.transaction():
        procedure = store.start(bundle.id, None, bundle.manifest)
        store.add_readings(procedure, pack(readings))
        store.add_picture(procedure, kept[0].time, "candidate", shot.jpeg(), verdict.levels)
        store.end(procedure, "finished")
    return procedure
