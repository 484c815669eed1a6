"""Read screenshots as a person would."""

import re
from functools import cache

import numpy as np
from PIL import ImageColor

from endoscore.edge.live.video import badge

LIT = 40  # of 255; black is 0 or 16


@cache
def _reader():
    from rapidocr import RapidOCR

    return RapidOCR(
        params={
            "Global.use_cls": False,
            "Global.log_level": "error",
            "Det.limit_side_len": 320,
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,
        }
    )


def plain(text):
    return re.sub(r"\W", "", text.lower())


def words(screen):
    """Return each line of text, with its centre."""
    found = _reader()(np.ascontiguousarray(screen[..., ::-1]))
    if not found.txts:
        return []
    return [(text, box.mean(axis=0)) for text, box in zip(found.txts, found.boxes, strict=True)]


def find(screen, text):
    """Return where the text is, preferring a line that holds nothing else."""
    lines = [(plain(line), centre) for line, centre in words(screen)]
    holding = [each for each in lines if plain(text) in each[0]]
    return tuple(min(holding, key=lambda each: len(each[0]))[1]) if holding else None


def _span(mask):
    """Return the first and the last true place."""
    places = np.flatnonzero(mask)
    return (places[0], places[-1] + 1) if places.size else (0, 0)


def picture_box(screen):
    """Return the left, top, right and bottom of what is lit, leaving the badge's corner aside."""
    lit = screen.max(axis=2) > LIT
    height, width = lit.shape
    left, right = _span(lit[: height // 2].mean(axis=0) > 0.3)
    top, bottom = _span(lit[:, width // 3 :].mean(axis=1) > 0.3)
    return left, top, right, bottom


def is_whole(screen):
    """Whether vivid's eight rows of squares are all there. Each has one that is pure green."""
    _, top, _, bottom = picture_box(screen)
    middles = np.linspace(top, bottom, 17)[1::2].astype(int)
    red, green, blue = np.moveaxis(screen[middles], 2, 0)
    is_green = (green > 200) & (red < 80) & (blue < 80)
    return bool((is_green.mean(axis=1) > 0.01).sum() >= 7)  # text or the badge may cover one


def badge_corner(screen):
    height, width = screen.shape[:2]
    return screen[height * 2 // 3 :, : width // 3]


def badge_has(screen, colour):
    distance = np.abs(badge_corner(screen).astype(int) - ImageColor.getrgb(colour)).max(axis=2)
    return (distance < 24).mean() > 0.03


def shows_fault(screen):
    return badge_has(screen, badge.FAULT)


def is_blank(screen):
    """Whether all is black, but for the badge."""
    rest = screen.copy()
    badge_corner(rest)[:] = 0
    return rest.max() <= LIT
