"""Write the results of scoring files as tables and pictures."""

import csv
import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from edge.files import Scored
from edge.scoring.stream import NO_GRADE
from edge.scoring.timeline import readings_in
from engines.manifest import Scale

FRAME_COLUMNS = ("input", "time", "assessable", "reason", "score", "severity", "grade")
NO_GRADE_COLOUR = "#9A9A9A"


def spreadsheet_text(value: object) -> object:
    """Keep a spreadsheet from taking text, such as a file's name, for a formula."""
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky else value


class Sheet:
    def __init__(self, file: TextIO) -> None:
        self._writer = csv.writer(file)

    def add(self, row: tuple[Any, ...]) -> None:
        self._writer.writerow(map(spreadsheet_text, row))


@contextmanager
def open_sheet(path: Path | None, columns: tuple[str, ...]) -> Iterator[Sheet | None]:
    if path is None:
        yield None
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    # Line buffering keeps the finished rows if a long run is killed.
    with path.open("w", 1, encoding="utf-8", errors="replace", newline="") as file:
        sheet = Sheet(file)
        sheet.add(columns)
        yield sheet


def result_columns(scale: Scale) -> tuple[str, ...]:
    at_grade = (f"seconds_at_{grade}" for grade in range(len(scale.grades)))
    return ("input", "score", "severity", "frames", "assessable", "reason", "note", *at_grade)


def result_row(scored: Scored) -> tuple[Any, ...]:
    summary = scored.summary
    figures = summary.score, summary.severity, summary.frames, summary.assessable
    return (str(scored.path), *figures, summary.reason, scored.warning, *summary.seconds_at_grade)


def frame_rows(scored: Scored) -> Iterator[tuple[Any, ...]]:
    for reading in readings_in(scored.timeline):
        score, grade = (None if one == NO_GRADE else one for one in (reading.score, reading.grade))
        severity = None if math.isnan(reading.severity) else round(reading.severity, 3)
        assessable = int(not reading.reason)
        yield str(scored.path), reading.time, assessable, reading.reason, score, severity, grade


def clock(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    return f"{minutes}:{second:02}"


def draw_timeline(scored: Scored, scale: Scale) -> Image.Image:
    """Draw the score over time: taller and in its colour for each grade, and grey for none."""
    width, left, base, step = 1200, 60, 80 + 30 * len(scale.grades), 30
    image = Image.new("RGB", (width + left + 40, base + 70), "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(16)
    summary, times = scored.summary, scored.timeline["time"]
    span_s = max(times[-1], 1e-3)
    columns = np.minimum(times / span_s * width, width - 1).astype(int)
    # Each column shows its worst frame, so that a short severe stretch is not lost.
    shown = scored.timeline["score"][np.searchsorted(columns, np.arange(width), "right") - 1]
    np.maximum.at(shown, columns, scored.timeline["score"])
    for x, grade in enumerate(shown.tolist(), left):
        colour = NO_GRADE_COLOUR if grade == NO_GRADE else scale.grades[grade].colour
        draw.line([x, base, x, base - max(step * (grade + 1), 6)], colour)
    for grade in range(len(scale.grades)):
        draw.text((left - 14, base - step * (grade + 1)), str(grade), "black", font, "rm")
    for share in np.linspace(0, 1, min(int(span_s), 6) + 1):
        draw.text((left + share * width, base + 8), clock(share * span_s), "black", font, "mt")
    for evidence in summary.evidence:
        x, y = left + round(evidence.time / span_s * width), base - step * len(scale.grades) - 6
        draw.polygon([(x - 6, y - 11), (x + 6, y - 11), (x, y)], "black")
    result = "Not assessable" if summary.score is None else f"{scale.name} {summary.score}"
    title = f"{result}, with {summary.assessable:.0%} of frames assessable"
    draw.text((left, 18), title, "black", ImageFont.load_default(22))
    draw.text((left, base + 38), "Grey: no score. Triangles: evidence frames.", "#555555", font)
    return image


def write_evidence(scored: Scored, scale: Scale, parent: Path) -> None:
    """Write one input's pictures to a new folder, so that none overwrites another's."""
    if not scored.pictures and scored.summary.frames == 1:
        return
    names = (scored.path.name + (f" ({copy})" if copy > 1 else "") for copy in count(1))
    folder = next(path for name in names if not (path := parent / f"{name} evidence").exists())
    folder.mkdir(parents=True)
    for rank, evidence in enumerate(scored.summary.evidence, 1):
        name = f"{rank}_grade{evidence.score}_at_{evidence.time:.1f}s.jpg"
        (folder / name).write_bytes(scored.pictures[evidence.time])
    if scored.summary.frames > 1:
        draw_timeline(scored, scale).save(folder / "timeline.png")
