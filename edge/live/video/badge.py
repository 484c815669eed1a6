"""The badge: what it shows, how it looks and where it goes."""

from functools import lru_cache
from typing import Literal, NamedTuple

from PIL import Image, ImageDraw, ImageFont

from endoscore.edge.live.status import STALE_AFTER_S, Status
from endoscore.edge.scoring.frame import Area
from endoscore.edge.scoring.frame_result import NO_GRADE, FrameResult
from endoscore.edge.scoring.scale import Scale
from endoscore.edge.settings import Corner

GREY, SLATE, FAULT, RECORDING = "#B4B4B4", "#263238", "#B0106E", "#FF3030"
AMBER, UNTOLD = "#8A4B00", "#FFFFFF"
ACKNOWLEDGE_S = 1.0
DASH_AT_LEAST_S = 0.3  # so that a view on the edge of usable does not flicker
INSET_REMEMBERED_S = 5.0
STARTING_S = 15.0


class Look(NamedTuple):
    """What the badge shows at one moment."""

    kind: Literal["idle", "recording", "fault"]
    symbol: str
    caption: str
    colour: str
    pressed: bool = False


class Badge:
    """Decides by its own clock, so that a grade expires whatever became of the scorer."""

    def __init__(self, now: float) -> None:
        self._started_at = now
        self._no_grade_until = self._inset_until = 0.0
        self._had_grade = False
        self.inset: Area | None = None

    def look(self, status: Status, has_signal: bool, now: float) -> Look:
        if status.inset:
            self.inset = Area(*status.inset)
            self._inset_until = now + INSET_REMEMBERED_S
        elif now > self._inset_until and not status.is_stale(now):
            self.inset = None
        look = self._steady_look(status, has_signal, now)
        if status.press and now - status.pressed_at < ACKNOWLEDGE_S:
            return look._replace(caption=status.press, pressed=True)
        return look

    def _steady_look(self, status: Status, has_signal: bool, now: float) -> Look:
        if not has_signal:
            return Look("fault", "!", "no signal", FAULT)
        if status.is_stale(now) and (status.beat or now - self._started_at > STARTING_S):
            return Look("fault", "!", "not scoring", FAULT)
        if status.state == "fault":
            return Look("fault", "!", status.hint, FAULT)
        if status.state == "starting":
            return Look("idle", "WAIT", status.hint or "starting", SLATE)
        if status.state == "idle" and status.in_body:
            return Look("idle", "OFF", "not recording", AMBER)
        if status.state == "idle":
            notes = {
                "button fault": status.button_fault,
                "engine rolled back": status.rolled_back,
                "disk nearly full": status.disk_low,
            }
            note = status.hint if status.hint in ("no picture", "no signal") else "press to start"
            return Look("idle", "READY", next(filter(notes.get, notes), note), SLATE)
        if status.outlines is not None and status.in_body:  # no count: a 0 would read as "clear"
            return Look("recording", "ON", "searching", UNTOLD)
        has_grade = status.score is not None and now - status.frame_time <= STALE_AFTER_S
        if self._had_grade and not has_grade:
            self._no_grade_until = now + DASH_AT_LEAST_S
        self._had_grade = has_grade
        if has_grade and now >= self._no_grade_until:
            told = ("OK", UNTOLD) if status.blinded else (str(status.score), status.colour)
            return Look("recording", told[0], "recording", told[1])
        return Look("recording", "-", status.hint or "assessing", GREY)


def look_at(frame_result: FrameResult, scale: Scale) -> Look:
    """Return the badge of a recorded frame, which cannot go stale."""
    if (score := frame_result.score) == NO_GRADE:
        return Look("recording", "-", frame_result.reason or "assessing", GREY)
    return Look("recording", str(score), scale.name, scale.grades[score].colour)


def place(screen: Area, corner: Corner, inset: Area | None) -> Area:
    """Return the badge's square: in its corner, or stepped clear of the inset."""
    side = screen.height // 12 * 2
    margin = screen.height // 72 * 2
    x = margin if corner.endswith("left") else screen.width - side - margin
    y = margin if corner.startswith("top") else screen.height - side - margin
    square = Area(x, y, side, side)
    if inset and inset.overlap(Area(x - margin, y - margin, *[side + 2 * margin] * 2)).size:
        y = inset.bottom + margin if corner.startswith("top") else inset.y - side - margin
        # Coarse steps, so that a pixel's doubt about the inset does not make the badge shiver.
        square = square._replace(y=min(max(y // 8 * 8, 0), screen.height - side))
    return square


@lru_cache(64)
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(max(size, 4))


def draw(look: Look, side: int) -> Image.Image:
    """Return the badge as an opaque square: a symbol over a caption."""
    image = Image.new("RGBA", (side, side), look.colour)
    pen = ImageDraw.Draw(image)
    unit = side / 100
    strip = round(side * 0.76)
    ink = "black" if look.kind == "recording" else "white"
    if look.symbol == "-":
        pen.rectangle([28 * unit, 34 * unit, 72 * unit, 44 * unit], ink)
    else:
        size, weight = (74, 1.6) if len(look.symbol) == 1 else (25, 0.4)
        font = _font(round(size * unit))
        stroke = round(weight * unit)
        pen.text((side / 2, strip / 2), look.symbol, ink, font, "mm", stroke_width=stroke)
    if look.kind == "recording":
        pen.ellipse([5 * unit, 5 * unit, 19 * unit, 19 * unit], RECORDING, "black", round(unit))
    paper, ink = ("white", "black") if look.pressed else ("black", "white")
    pen.rectangle([0, strip, side, side], paper)
    caption = look.caption.capitalize()
    fitting = min(
        16 * unit, 16 * unit * 92 * unit / max(_font(round(16 * unit)).getlength(caption), 1)
    )
    pen.text((side / 2, (strip + side) / 2), caption, ink, _font(int(fitting)), "mm")
    border = round((5 if look.pressed else 1) * unit)
    pen.rectangle([0, 0, side - 1, side - 1], None, "white" if look.pressed else "#707070", border)
    return image


@lru_cache(32)
def draw_tag(label: str, colour: str, height: int) -> Image.Image:
    font = _font(height * 3 // 4)
    image = Image.new("RGBA", (round(font.getlength(label) / 2 + height / 4) * 2, height), colour)
    ImageDraw.Draw(image).text((image.width / 2, height / 2), label, "black", font, "mm")
    return image
