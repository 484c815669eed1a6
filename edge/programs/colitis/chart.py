"""A recording's score over time, as a picture."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from endoscore.edge.scoring.scale import Scale
from endoscore.edge.scoring.summary import Summary
from endoscore.edge.scoring.timeline_chart import COLUMNS, chart_of
from endoscore.formatting import minutes_and_seconds
from endoscore.schema import Array

NO_GRADE_COLOUR, FLAG_COLOUR = "#9A9A9A", "#CC3399"


def draw_timeline(summary: Summary, timeline: Array, scale: Scale) -> bytes:
    """Draw the frames' grades over time: taller and in its colour for each, and grey for none."""
    width = 1200
    left = 60
    base = 80 + 30 * len(scale.grades)
    step = 30
    image = Image.new("RGB", (width + left + 40, base + 70), "white")
    draw = ImageDraw.Draw(image)
    font = ImageFont.load_default(16)
    chart = chart_of(timeline["time"], timeline["grade"])
    span_s = chart.seconds
    unit = width // COLUMNS
    draw.rectangle([left, base - 6, left + width - 1, base], NO_GRADE_COLOUR)
    for run in chart.grades:
        x = left + unit * run.start
        top = base - step * (run.value + 1)
        draw.rectangle([x, top, x + unit * run.width - 1, base], scale.grades[run.value].colour)
    for grade in range(len(scale.grades)):
        draw.text((left - 14, base - step * (grade + 1)), str(grade), "black", font, "rm")
    for share in np.linspace(0, 1, min(int(span_s), 6) + 1):
        draw.text(
            (left + share * width, base + 8),
            minutes_and_seconds(share * span_s),
            "black",
            font,
            "mt",
        )
    top = base - step * len(scale.grades) - 6
    flagged = {flag.time for flag in summary.flags}
    for time in summary.key_times:
        x = left + round(time / span_s * width)
        colour = FLAG_COLOUR if time in flagged else "black"
        draw.polygon([(x - 6, top - 11), (x + 6, top - 11), (x, top)], colour)
    result = "Not assessable" if summary.score is None else f"{scale.name} {summary.score}"
    title = (
        f"{result}, from {summary.scored_seconds:.1f} s of {minutes_and_seconds(summary.seconds)}"
    )
    draw.text((left, 18), title, "black", ImageFont.load_default(22))
    key = "Grey: not graded. Black triangles: evidence. Magenta triangles: flags."
    draw.text((left, base + 38), key, "#555555", font)
    image.save(content := io.BytesIO(), "PNG")
    return content.getvalue()
