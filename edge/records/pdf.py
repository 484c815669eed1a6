"""The report, on one page."""

import io
import threading
from collections.abc import Sequence
from contextlib import closing
from functools import cache
from pathlib import Path
from xml.sax.saxutils import escape

from PIL import Image, ImageDraw
from reportlab import platypus, rl_config
from reportlab.graphics.shapes import Drawing, Line, PolyLine, Rect, String
from reportlab.lib.colors import HexColor
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.units import mm
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont

from endoscore.edge.programs.observations import Figure, Part
from endoscore.edge.records.report import RESEARCH, Report, footnotes, result_rows
from endoscore.edge.scoring.scale import Scale
from endoscore.edge.scoring.timeline_chart import COLUMNS, TimelineChart
from endoscore.formatting import minutes_and_seconds

REGULAR, BOLD = "DejaVuSans", "DejaVuSans-Bold"  # they have Latin, Greek and Cyrillic
INK, QUIET, RULE, PAPER = map(HexColor, ("#1B2429", "#55636B", "#CFD7DB", "#F0F3F4"))
MARGIN = 18 * mm
WIDTH = A4[0] - 2 * MARGIN - 12
MAX_FIGURES, MAX_ROWS = 6, 60
PICTURE_PIXELS = 640
DRAWING_SHARE = 0.28  # of the page's width

_drawing = threading.Lock()  # a font keeps its place in its file between documents


@cache
def _font(name: str) -> TTFont:
    pdfmetrics.registerFont(font := TTFont(name, Path(__file__).with_name("fonts") / f"{name}.ttf"))
    return font


def _text(
    text: str, size: float = 9.5, font: str = REGULAR, colour: object = INK
) -> platypus.Paragraph:
    """A letter that the font lacks shows as its number, so that no name silently changes."""
    known = _font(font).face.charToGlyph
    shown = "".join(letter if ord(letter) in known else f"[U+{ord(letter):04X}]" for letter in text)
    style = ParagraphStyle("", fontName=font, fontSize=size, leading=1.35 * size, textColor=colour)
    return platypus.Paragraph(escape(shown), style)


def _table(
    rows: list[list[object]], shares: list[float], *style: tuple[object, ...]
) -> platypus.Table:
    everywhere = (0, 0), (-1, -1)
    plain = [
        ("VALIGN", *everywhere, "TOP"),
        ("LEFTPADDING", *everywhere, 0),
        ("FONT", *everywhere, REGULAR),
    ]
    return platypus.Table(
        rows, [WIDTH * share for share in shares], style=[*plain, *style], hAlign="LEFT"
    )


def _about(report: Report) -> platypus.Table:
    patient = report.patient
    facts = {
        "Patient": patient.name or "not named",
        "Number": patient.number or "none",
        "Born": patient.born or "not given",
        "Performed": report.performed[:16].replace("T", " "),
    }
    labels = [_text(name, 7.5, colour=QUIET) for name in facts]
    values = [
        _text(value, 10, BOLD if name == "Patient" else REGULAR) for name, value in facts.items()
    ]
    return _table(
        [[*labels], [*values]], [0.41, 0.21, 0.16, 0.22], ("BOTTOMPADDING", (0, 0), (-1, 0), -2)
    )


def _organ(parts: Sequence[Part], scale: Scale) -> Drawing:
    side = (DRAWING_SHARE - 0.02) * WIDTH
    drawing = Drawing(side, side)

    def on_page(x: float, y: float) -> tuple[float, float]:
        return side * x / 100, side * (1 - y / 100)

    for part in parts:
        colour = RULE if part.grade is None else HexColor(scale.grades[part.grade].colour)
        points = [value for point in part.points for value in on_page(*point)]
        line = {"strokeWidth": 0.14 * side, "strokeLineCap": 1, "strokeLineJoin": 1}
        drawing.add(PolyLine(points, strokeColor=colour, **line))
    for part in parts:
        x, y = on_page(*part.points[len(part.points) // 2])
        numeral = "-" if part.grade is None else str(part.grade)
        drawing.add(String(x, y - 3.5, numeral, fontName=BOLD, fontSize=10, textAnchor="middle"))
        name = {"fontName": REGULAR, "fontSize": 6.5, "fillColor": QUIET, "textAnchor": "middle"}
        drawing.add(String(*on_page(*part.name_at), part.name, **name))
    return drawing


def _results(report: Report) -> list[platypus.Flowable]:
    if not (rows := result_rows(report)):
        return []
    heading: list[object] = [
        _text(name, 7.5, colour=QUIET) for name in ("Result", "Clinician", "Model")
    ]
    cells: list[list[object]] = [
        [_text(name), _text(own, font=BOLD), _text(model)] for name, own, model in rows[:MAX_ROWS]
    ]
    scale = report.procedure.program.scale
    left = 1 - DRAWING_SHARE if report.drawing else 1
    shares = [left * share for share in (0.44, 0.29, 0.27)]
    table = _table([heading, *cells], shares, ("LINEBELOW", (0, 0), (-1, -1), 0.4, RULE))
    if report.drawing and scale:
        table = _table(
            [[table, _organ(report.drawing, scale)]], [left + 0.02, DRAWING_SHARE - 0.02]
        )
    more = _text(f"{len(rows) - MAX_ROWS} more results are in the text and FHIR exports.", 8)
    return [table, more] if len(rows) > MAX_ROWS else [table]


def _timeline(chart: TimelineChart, scale: Scale) -> Drawing:
    left = 12
    base = 12
    height = 48
    drawing = Drawing(WIDTH, base + height + 12)
    unit = (WIDTH - left) / COLUMNS
    step = height / len(scale.grades)

    def label(x: float, y: float, text: str, anchor: str = "start") -> None:
        drawing.add(
            String(
                x,
                y,
                text,
                fontName=REGULAR,
                fontSize=min(step + 1, 7),
                fillColor=QUIET,
                textAnchor=anchor,
            )
        )

    drawing.add(Rect(left, base, WIDTH - left, height, fillColor=PAPER, strokeColor=None))
    for start, width, grade in chart.grades:
        colour = HexColor(scale.grades[grade].colour)
        drawing.add(
            Rect(
                left + start * unit,
                base,
                width * unit,
                step * (grade + 1),
                fillColor=colour,
                strokeColor=None,
            )
        )
    for grade in range(len(scale.grades)):
        label(0, base + step * (grade + 1) - 5, str(grade))
    for (start, width, _), name in chart.segments:
        x = left + start * unit
        drawing.add(Line(x, base, x, base + height + 10, strokeColor=QUIET, strokeWidth=0.4))
        label(x + 2, base + height + 3, name[: int(width * unit / 4)])
    label(left, 2, "0:00")
    label(WIDTH / 2, 2, "The grade over time, as corrected. A gap is not assessable.", "middle")
    label(WIDTH, 2, minutes_and_seconds(chart.seconds), "end")
    return drawing


def _picture(report: Report, figure: Figure, side: float) -> platypus.Image:
    with Image.open(io.BytesIO(report.jpeg(figure))) as image:
        image.thumbnail((PICTURE_PIXELS, PICTURE_PIXELS), reducing_gap=1)
        if figure.corners:
            box = [
                share * length for share, length in zip(figure.corners, image.size * 2, strict=True)
            ]
            ImageDraw.Draw(image).rectangle(box, outline="#56B4E9", width=3)
        image.save(content := io.BytesIO(), "JPEG", quality=88)
    return platypus.Image(
        io.BytesIO(content.getvalue()), side, 0.85 * side, "proportional", hAlign="LEFT"
    )


def _pictures(report: Report) -> list[platypus.Flowable]:
    if not (figures := report.figures):
        return []
    across = 2 if len(figures) < 3 else 3
    cells: list[object] = [
        [
            _picture(report, figure, WIDTH / across - 8),
            platypus.Spacer(0, 2),
            _text(figure.caption, 8, colour=QUIET),
        ]
        for figure in figures[:MAX_FIGURES]
    ]
    cells += [""] * (-len(cells) % across)
    rows = [cells[first : first + across] for first in range(0, len(cells), across)]
    more = _text(f"{len(figures) - MAX_FIGURES} more pictures are in the DICOM export.", 8)
    table = _table(rows, [1 / across] * across)
    return [table, more] if len(figures) > MAX_FIGURES else [table]


def _story(report: Report) -> list[platypus.Flowable]:
    title = f"{report.examination.procedure.display} report"
    title += "" if report.status == "final" else f" ({report.status.replace('-', ' ')})"
    accession = report.patient.accession and f"Accession {report.patient.accession}"
    scale = report.procedure.program.scale
    parts = [
        [
            _text(title, 18, BOLD),
            _text(" · ".join(filter(None, (report.institution, accession))), colour=QUIET),
        ],
        [_about(report)],
        _results(report),
        [_timeline(report.chart, scale)] if report.chart and scale else [],
        _pictures(report),
        [_text(note, 8.5) for note in footnotes(report)],
        [_text(report.signature, font=BOLD)],
        [
            _text(line, 7.5, colour=QUIET)
            for line in (RESEARCH, f"{report.software}, case {report.procedure.id}.")
        ],
    ]
    return [flowable for part in parts if part for flowable in (*part, platypus.Spacer(0, 4 * mm))]


def pdf_of(report: Report) -> bytes:
    margins = dict.fromkeys(("leftMargin", "rightMargin", "topMargin", "bottomMargin"), MARGIN)
    content = io.BytesIO()
    title = f"{report.examination.procedure.display} report"
    # Invariant: no date of making goes in, so that one report is always the same bytes.
    page = platypus.SimpleDocTemplate(
        content, pagesize=A4, title=title, author="", invariant=1, **margins
    )
    with _drawing:
        _font(REGULAR)
        _font(BOLD)
        # In Python, ASCII85 takes longer than all the rest.
        ascii85 = rl_config.useA85
        rl_config.useA85 = 0
        try:
            page.build([platypus.KeepInFrame(0, 0, _story(report), mode="shrink")])
        finally:
            rl_config.useA85 = ascii85
    return content.getvalue()


def first_page_as_png(pdf: bytes) -> bytes:
    import pypdfium2

    with _drawing, closing(pypdfium2.PdfDocument(pdf)) as document:  # PDFium is not thread-safe
        document[0].render(scale=2).to_pil().save(content := io.BytesIO(), "PNG", compress_level=1)
    return content.getvalue()
