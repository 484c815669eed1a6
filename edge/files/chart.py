"""A recording's score over time, as a picture."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from edge.scoring.stream import NO_GRADE
from edge.scoring.timeline import Summary
from edge.sheets import clock
from engines.manifest import Scale
from engines.runner import Array

NO_GRADE_COLOUR = "#9A9A9A"


def draw_timeline(summary: Summary, timeline: Array, scale: Scale) -> bytes:
    """Draw the score over time: taller and in its colour for each grade, and grey for none."""
    width, left, base, step = 1200, 60, 80 + 30 * len(scale.grades), 30
    image = Image.new("RGB", (width + left + 40, base + 70), "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(16)
    times = timeline["time"]
    span_s = max(times[-1], 1e-3)
    columns = np.minimum(times / span_s * width, width - 1).astype(int)
    # Each column shows its worst frame, so that a short severe stretch is not lost.
    shown = timeline["score"][np.searchsorted(columns, np.arange(width), "right") - 1]
    np.maximum.at(shown, columns, timeline["score"])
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
    image.save(content := io.BytesIO(), "PNG")
    return content.getvalue()
