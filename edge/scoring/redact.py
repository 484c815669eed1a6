"""Make a picture fit to store: the field of view alone, with no text on it."""

import io
from collections.abc import Iterable

import cv2
import numpy as np
from PIL import Image

from endoscore.edge.scoring.burned_in_text import find_burned_in_text
from endoscore.edge.scoring.frame import Area, Frame
from endoscore.edge.scoring.layout import candidates_in
from endoscore.edge.scoring.regions import find_overlays
from endoscore.edge.scoring.thumbnail import Thumbnail
from endoscore.schema import Array

JPEG_QUALITY = 92
REDACTED = b"endoscore: redacted"  # a JPEG's comment. Pictures of store format 1 and 2 have none.


def blacken(picture: Array, boxes: Iterable[Area], origin: Area | None = None) -> Array:
    """Black out boxes in place. They are measured from the picture's corner, or lie in `origin`."""
    origin = origin or Area(0, 0, *picture.shape[1::-1])
    for box in map(origin.overlap, boxes):
        picture[box._replace(x=box.x - origin.x, y=box.y - origin.y).slices] = 0
    return picture


def field_of_view(frame: Frame, area: Area) -> Array:
    """Return a mask of the area that leaves out its cut corners, and whatever lies over it."""
    thumbnail = Thumbnail.of(frame)
    box = thumbnail.from_screen(area)
    field = np.zeros(thumbnail.rgb.shape[:2], np.uint8)
    candidates = candidates_in(thumbnail, box)
    if not candidates:
        return np.zeros((area.height, area.width), np.uint8)
    hull = max(candidates, key=lambda region: region.area.overlap(box).size).hull
    cv2.fillConvexPoly(field, hull, (1,))
    mask = np.zeros((area.height, area.width), np.uint8)
    corners = hull * thumbnail.step + thumbnail.step // 2 - area[:2]
    cv2.fillConvexPoly(mask, corners.astype(np.int32), (255,))
    overlays = find_overlays(thumbnail.rgb[box.slices], field[box.slices] > 0)
    grown = (Area(box.x + x - 1, box.y + y - 1, w + 3, h + 3) for x, y, w, h in overlays)
    return blacken(mask, map(thumbnail.on_screen, grown), area)


def mucosa_alone(frame: Frame, area: Area) -> Array:
    """Return the area with all but the field of view blacked out. Text on it is still there."""
    picture = frame.rgb(area)
    return cv2.bitwise_and(picture, picture, mask=field_of_view(frame, area))


def jpeg_of(picture: Array, comment: bytes = b"") -> bytes:
    content = io.BytesIO()
    Image.fromarray(picture).save(content, "JPEG", quality=JPEG_QUALITY, comment=comment)
    return content.getvalue()


def jpeg_without_text(picture: Array) -> bytes:
    return jpeg_of(blacken(picture.copy(), find_burned_in_text(picture)), REDACTED)


def fit_to_leave(jpeg: bytes, is_endoscopy: bool) -> bytes:
    """Return a stored picture for export. One that 0.2.0 stored may still hold a panel or text."""
    with Image.open(io.BytesIO(jpeg), formats=["JPEG"]) as image:
        if image.info.get("comment") == REDACTED:
            return jpeg
        picture = np.asarray(image.convert("RGB"))
    frame = Frame.from_rgb(picture)
    return jpeg_without_text(mucosa_alone(frame, frame.screen) if is_endoscopy else picture)
