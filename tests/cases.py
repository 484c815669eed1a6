"""Stored procedures, made through the real smoother and store, with the phantom for pictures."""

from functools import cache

import cv2
import numpy as np

from edge.scoring.evidence import BestOfSlot
from edge.scoring.frame import Frame
from edge.scoring.gate import grade_of
from edge.scoring.smoothing import Smoother
from edge.scoring.stream import Reading
from edge.scoring.timeline import pack
from edge.video import phantom

# Stretches of seconds at a severity, where None is a bad view.
SCRIPT = [(20, 0.1), (3, None), (12, 1.1), (10, 2.0), (8, 2.9), (3, None), (14, 0.2)]


def readings_of(script, manifest, fps=30):
    """Return the readings of a script, and those of them that get a picture."""
    smoother, slot, readings, kept = Smoother(manifest.timing), BestOfSlot(), [], []
    ends = np.cumsum([0, *(seconds for seconds, _ in script)])
    for time in np.arange(0, ends[-1] - 1e-6, 1 / fps).tolist():
        severity = script[np.searchsorted(ends, time, "right") - 1][1]
        if severity is None:
            smoother.skip(time)
            reading = Reading(time, "blur")
        else:
            certainty, grade = 1 - abs(severity - round(severity)), grade_of(severity, manifest)
            reading = Reading(time, "", severity, certainty, grade)
            if (smoothed := smoother.add(time, severity)) is not None:
                reading = reading._replace(smoothed=smoothed, score=grade_of(smoothed, manifest))
        kept += slot.release(time)
        if slot.wants(reading):
            slot.hold(reading, None)
        readings.append(reading)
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
