"""A recording's score over time, as a picture."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from edge.scoring.stream import NO_GRADE
from edge.scoring.summary import Summary
from edge.sheets import clock
from engines.manifest import Scale
from engines.runner import Array

NO_GRADE_COLOUR, FLAG_COLOUR = "#9A9A9A", "#CC3399"


def draw_timeline(summary: Summary, timeline: Array, scale: Scale) -> bytes:
    """Draw the frames' grades over time: taller and in its colour for each, and grey for none."""
    width, left, base, step = 1200, 60, 80 + 30 * len(scale.grades), 30
    image = Image.new("RGB", (width + left + 40, base + 70), "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(16)
    times = timeline["time"]
    span_s = max(times[-1], 1e-3)
    columns = np.minimum(times / span_s * width, width - 1).astype(int)
    # Each column shows its worst frame, so that a short severe stretch is not lost.
    shown = timeline["grade"][np.searchsorted(columns, np.arange(width), "right") - 1]
    np.maximum.at(shown, columns, timeline["grade"])
    for x, grade in enumerate(shown.tolist(), left):
        colour = NO_GRADE_COLOUR if grade == NO_GRADE else scale.grades[grade].colour
        draw.line([x, base, x, base - max(step * (grade + 1), 6)], colour)
    for grade in range(len(scale.grades)):
        draw.text((left - 14, base - step * (grade + 1)), str(grade), "black", font, "rm")
    for share in np.linspace(0, 1, min(int(span_s), 6) + 1):
        draw.text((left + share * width, base + 8), clock(share * span_s), "black", font, "mt")
    top, flagged = base - step * len(scale.grades) - 6, {flag.time for flag in summary.flags}
    for time in summary.key_times:
        x, colour = left + round(time / span_s * width), FLAG_COLOUR if time in flagged else "black"
        draw.polygon([(x - 6, top - 11), (x + 6, top - 11), (x, top)], colour)
    result = "Not assessable" if summary.score is None else f"{scale.name} {summary.score}"
    title = f"{result}, from {summary.scored_seconds:.1f} s of {clock(summary.seconds)}"
    draw.text((left, 18), title, "black", ImageFont.load_default(22))
    key = "Grey: not graded. Black triangles: evidence. Magenta triangles: flags."
    draw.text((left, base + 38), key, "#555555", font)
    image.save(content := io.BytesIO(), "PNG")
    return content.getvalue()
