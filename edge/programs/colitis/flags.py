"""What a person should look at before they accept a score."""

from typing import NamedTuple

import numpy as np

from endoscore.edge.programs.colitis.manifest import ColitisManifest
from endoscore.edge.programs.colitis.prediction import NOT_COLITIS
from endoscore.edge.scoring.frame_result import FROZEN, NO_GRADE
from endoscore.edge.scoring.summary import Flag
from endoscore.edge.scoring.timeline import durations, episodes
from endoscore.formatting import minutes_and_seconds
from endoscore.schema import Array

EPISODE_GAP_S = 1.5
MIN_MILD_S = MIN_NOT_COLITIS_S = 1.0  # anything worse than mild need only outlast a flash
MIN_FLASHES_S = 1.0  # in all
MAX_IN_A_SEGMENT = 2
MAX_WORSE, MAX_NOT_COLITIS = 12, 4  # with a picture each; a last flag counts the rest
MIN_SCORED_S, MIN_SCORED_SHARE = 10.0, 0.25  # the share is of the time inside the body

SUBJECTS = {"glimpse": "A glimpse", "frozen": "A frozen view", "stretch": "A stretch"}


class _Views(NamedTuple):
    """A timeline in which each frozen frame says what the picture showed as it froze."""

    times: Array
    seconds: Array
    frozen: Array
    grades: Array
    not_colitis: Array
    has_picture: Array

    @classmethod
    def of(cls, timeline: Array, pictured: Array) -> "_Views":
        ungraded = np.flatnonzero(timeline["grade"] == NO_GRADE)
        reasons = timeline["reason"][ungraded]
        frozen, not_colitis, has_picture = np.zeros((3, len(timeline)), bool)
        frozen[ungraded] = reasons == FROZEN.encode()
        not_colitis[ungraded] = reasons == NOT_COLITIS.encode()
        has_picture[pictured] = True
        moving = np.maximum.accumulate(np.where(frozen, 0, np.arange(len(timeline))))
        times = np.ascontiguousarray(timeline["time"])
        grades = timeline["grade"][moving]
        return cls(times, durations(timeline), frozen, grades, not_colitis[moving], has_picture)


def _time_of_picture(views: _Views, rows: Array) -> float | None:
    pictured = rows[views.has_picture[rows]]
    return float(views.times[pictured[views.grades[pictured].argmax()]]) if len(pictured) else None


def _grade_that_lasts(views: _Views, rows: Array, flash_s: float) -> int:
    """Return the highest grade that the frames reach for longer than a flash."""
    at_or_above = np.bincount(views.grades[rows], views.seconds[rows])[::-1].cumsum()[::-1]
    return int(np.count_nonzero(at_or_above > flash_s)) - 1


def _looked_worse(views: _Views, worse: Array, score: int, manifest: ColitisManifest) -> list[Flag]:
    """Flag the frames that are `worse`, by episode, and then any flashes that add up."""
    timing = manifest.timing
    flags = []
    flashes = worse & (views.grades > 1)

    def flag(kind: str, subject: str, rows: Array, grade: int) -> Flag:
        seconds = round(float(views.seconds[rows].sum()), 2)
        when = f"{seconds:.1f} s at {minutes_and_seconds(views.times[rows[0]])}"
        text = f"{subject} of {when} looked like {manifest.scale.name} {grade}."
        time = _time_of_picture(views, rows)
        return Flag(kind=kind, text=text, time=time, grade=grade, seconds=seconds)

    for episode in episodes(views.times, worse, EPISODE_GAP_S):
        grade = _grade_that_lasts(views, episode, timing.flash_s)
        rows = episode[views.grades[episode] >= grade]
        seconds = views.seconds[rows].sum()
        if grade <= score or (grade == 1 and seconds < MIN_MILD_S):
            continue
        kind = "glimpse" if seconds < timing.window_s else "stretch"
        if views.seconds[rows[views.frozen[rows]]].sum() > seconds / 2:
            kind = "frozen"
        flags.append(flag(kind, SUBJECTS[kind], rows, grade))
        flashes[episode] &= grade == 1
    rows = np.flatnonzero(flashes)
    if views.seconds[rows].sum() > MIN_FLASHES_S:
        grade = _grade_that_lasts(views, rows, MIN_FLASHES_S)
        flags.append(flag("flashes", "A run of flashes", rows[views.grades[rows] >= grade], grade))
    return sorted(flags, key=lambda flag: (flag.grade, flag.seconds), reverse=True)


def _not_colitis(views: _Views) -> list[Flag]:
    flags = []
    for rows in episodes(views.times, views.not_colitis, EPISODE_GAP_S):
        if (seconds := round(views.seconds[rows].sum(), 2)) >= MIN_NOT_COLITIS_S:
            when = f"{seconds:.1f} s at {minutes_and_seconds(views.times[rows[0]])}"
            text = f"{when} looked like a polyp or a tumour, and was not graded."
            time = _time_of_picture(views, rows)
            flags.append(Flag(kind="not colitis", text=text, time=time, seconds=seconds))
    return sorted(flags, key=lambda flag: flag.seconds or 0, reverse=True)


def _at_most(flags: list[Flag], count: int, what: str) -> list[Flag]:
    if len(flags) <= count:
        return flags
    text = f"{len(flags) - count} more, shorter or milder, looked {what}."
    return [*flags[:count], Flag(kind="more", text=text, grade=flags[count].grade)]


def flags_of(
    timeline: Array, pictured: Array, score: int | None, scored_s: float, manifest: ColitisManifest
) -> tuple[Flag, ...]:
    """Return the flags, worst first. `pictured` are the rows whose picture was kept."""
    views = _Views.of(timeline, pictured)
    worse = _looked_worse(views, views.grades > (score or 0), score or 0, manifest)
    flags = _at_most(worse, MAX_WORSE, "worse than the score")
    flags += _at_most(_not_colitis(views), MAX_NOT_COLITIS, "like a polyp or a tumour")
    inside_s = views.seconds[timeline["in_body"] & ~views.frozen].sum()
    if score is not None and scored_s < max(MIN_SCORED_S, MIN_SCORED_SHARE * inside_s):
        text = (
            f"The score rests on only {scored_s:.1f} s of {minutes_and_seconds(views.times[-1])}."
        )
        flags.append(Flag(kind="little footage", text=text, seconds=scored_s))
    return tuple(flags)


def flags_in_segments(
    timeline: Array,
    pictured: Array,
    segment_of: Array,
    grades: list[int],
    manifest: ColitisManifest,
) -> list[Flag]:
    """Flag what looked worse than its own segment, though another segment gave the score."""
    views = _Views.of(timeline, pictured)
    flags = []
    for place, grade in enumerate(grades):
        worse = (segment_of == place) & (views.grades > max(grade, 0))
        flags += _looked_worse(views, worse, max(grade, 0), manifest)[:MAX_IN_A_SEGMENT]
    return flags
