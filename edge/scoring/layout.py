"""Find the endoscopic picture on a processor's screen: the region that is tissue, and moves."""

from collections import deque
from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np

from endoscore.edge.scoring.frame import Area, Frame
from endoscore.edge.scoring.frame_result import NO_PICTURE, TWO_PICTURES
from endoscore.edge.scoring.regions import Region, find_regions, upright_seams
from endoscore.edge.scoring.thumbnail import Thumbnail, sampled
from endoscore.schema import Array

MIN_ROWS = 16
MIN_PICTURE_SHARE = 0.04
ANY_COLOUR = 0.1  # dye and narrow-band light hide the colour of tissue, so size counts a little
RIVAL_SHARE = 0.4  # a picture that is smaller than this, beside another, is a thumbnail
ASPECTS = (0.8, 1.6)  # of a field of view
INSET_SHARES = (0.004, 0.2)
LOOK_EVERY_S = 0.2
REMEMBER_S = 4.0
MIN_MOTION, MOTION_RATIO = 0.5, 8.0  # mean levels between looks, and against any rival's


class Layout(NamedTuple):
    """Where the picture and the scope-position inset lie on a screen."""

    picture: Area | None
    inset: Area | None = None
    problem: str = NO_PICTURE  # why, if there is no picture


def find_inset(thumbnail: Thumbnail) -> Area | None:
    """Find the flat green of a scope-position inset, which neither tissue nor dye has."""
    hsv = cv2.cvtColor(thumbnail.rgb, cv2.COLOR_RGB2HSV)
    green = cv2.inRange(hsv, (70, 150, 100), (88, 255, 255))
    outlines, _ = cv2.findContours(green, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        return None
    outline = max(outlines, key=cv2.contourArea)
    inset = Area(*cv2.boundingRect(outline))
    is_box = cv2.contourArea(outline) > 0.7 * inset.size
    fits = INSET_SHARES[0] < inset.size / green.size < INSET_SHARES[1]
    return thumbnail.on_screen(inset) if is_box and fits else None


def _weight(region: Region) -> float:
    return cv2.contourArea(region.hull) * (ANY_COLOUR + region.tissue)


def _are_halves(one: Region, other: Region) -> bool:
    """A shaft or a shadow can part a picture. Two whole ones would make a far longer box."""
    both = one.area.union(other.area)
    is_filled = one.area.size + other.area.size > 0.75 * both.size
    return is_filled and ASPECTS[0] < both.width / both.height < ASPECTS[1]


def _joined(one: Region, other: Region) -> Region:
    hull = cv2.convexHull(np.vstack([one.hull, other.hull]))
    return Region(one.area.union(other.area), hull, one.tissue)


def candidates_in(thumbnail: Thumbnail, within: Area | None = None) -> list[Region]:
    """Return the likeliest picture, and then any other that could as well be the live one."""
    if min(thumbnail.rgb.shape[:2]) < MIN_ROWS:
        return []
    least = MIN_PICTURE_SHARE * thumbnail.rgb[..., 0].size
    regions = [region for region in find_regions(thumbnail.rgb) if region.area.size >= least]
    if within:
        regions = [one for one in regions if 2 * one.area.overlap(within).size > one.area.size]
    regions.sort(key=_weight, reverse=True)
    rivals = [region for region in regions if _weight(region) >= RIVAL_SHARE * _weight(regions[0])]
    return [_joined(*rivals)] if len(rivals) == 2 and _are_halves(*rivals) else rivals


def _exact_area(frame: Frame, thumbnail: Thumbnail, region: Region) -> Area:
    """Move each side to the pixel, so that the crop is the same whatever lies around it."""
    rough = thumbnail.on_screen(region.area).overlap(frame.screen)
    _, _, width, height = frame.screen
    reach = 2 * thumbnail.step + 1
    rows = np.linspace(rough.y, rough.bottom, 40, dtype=int)[10:-10]
    columns = np.linspace(rough.x, rough.right, 40, dtype=int)[10:-10]

    def edge(near: int, length: int, upright: bool) -> int:
        places = np.arange(near - reach, near + reach)
        inside = places.clip(0, length - 1)
        strip = sampled(frame, rows, inside) if upright else sampled(frame, inside, columns)
        strip = (strip if upright else strip.swapaxes(0, 1)).astype(np.int16)
        strip[:, places != inside] = 0  # a screen's own edge is a step to black
        steps = np.abs(np.diff(strip, axis=1)).sum(axis=(0, 2))
        return int(places[steps.argmax() + 1].clip(0, length))

    left, right = (edge(x, width, upright=True) for x in (rough.x, rough.right))
    top, bottom = (edge(y, height, upright=False) for y in (rough.y, rough.bottom))
    return Area(left, top, right - left, bottom - top) if left < right and top < bottom else rough


def find_layout(frame: Frame) -> Layout:
    """Return the layout of a still, in which nothing tells which of two pictures is live."""
    thumbnail = Thumbnail.of(frame)
    candidates = candidates_in(thumbnail)
    inset = find_inset(thumbnail)
    if len(candidates) != 1:
        return Layout(None, inset, TWO_PICTURES if candidates else NO_PICTURE)
    return Layout(_exact_area(frame, thumbnail, candidates[0]), inset)


def _is_framed(rgb: Array, area: Area) -> bool:
    """Tell whether each side is the screen's edge or a seam, so that no part lies in the dark."""

    def has_sides(rgb: Array, rows: slice, columns: slice) -> bool:
        seams = upright_seams(rgb)[rows]
        inner = [x for x in (columns.start, columns.stop) if 1 < x < rgb.shape[1] - 1]
        return all(seams[:, x - 2 : x + 2].any(axis=1).mean() > 0.3 for x in inner)

    rows, columns = area.slices
    return has_sides(rgb, rows, columns) and has_sides(cv2.transpose(rgb), columns, rows)


class LayoutTracker:
    """Follow the layout through a video.

    A dark lumen hides part of the picture for a while, so the picture is all that was lit there
    in the last few seconds. It changes place only for tissue that moves.
    """

    def __init__(self) -> None:
        self._screen: Area | None = None
        self._looked_at = -np.inf
        self._seen: deque[Area] = deque(maxlen=round(REMEMBER_S / LOOK_EVERY_S))
        self._greens: deque[Array] = deque(maxlen=3)
        self._layout = Layout(None)

    def follow(self, frame: Frame) -> Layout:
        if frame.screen != self._screen:
            self._screen = frame.screen
            self._looked_at = -np.inf
            self._seen.clear()
            self._greens.clear()
            self._layout = Layout(None)
        is_blank = self._layout.picture is None and self._layout.problem == NO_PICTURE
        if is_blank or frame.time - self._looked_at >= LOOK_EVERY_S:
            self._looked_at = frame.time
            self._layout = self._look(frame)
        return self._layout

    def _motion(self, region: Region) -> float:
        """The less of the last two changes, since a photograph changes once as it is taken."""
        if len(self._greens) < 3:
            return 0.0
        first, second, third = (green[region.area.slices] for green in self._greens)
        return min(float(cv2.absdiff(second, other).mean()) for other in (first, third))

    def _moving(self, candidates: list[Region]) -> Region | None:
        """Return the one that moves, if the others stand still."""
        fastest, *others = sorted(candidates, key=self._motion, reverse=True)
        least = max([MIN_MOTION, *(MOTION_RATIO * self._motion(other) for other in others)])
        return fastest if self._motion(fastest) > least else None

    def _live(self, candidates: list[Region], known: Area | None) -> Region | None:
        if not candidates:
            return None
        moving = self._moving(candidates)
        if known is None:
            return candidates[0] if len(candidates) == 1 else moving
        if moving and moving.tissue > 0.5 and moving.area.size > RIVAL_SHARE / 2 * known.size:
            return moving
        staying = (region for region in candidates if _likeness(region.area, known) > 0.5)
        return next(staying, None)

    def _look(self, frame: Frame) -> Layout:
        thumbnail = Thumbnail.of(frame)
        self._greens.append(cv2.extractChannel(thumbnail.rgb, 1))
        candidates = candidates_in(thumbnail)
        known = self._layout.picture
        if live := self._live(candidates, known and thumbnail.from_screen(known)):
            area = _exact_area(frame, thumbnail, live)
            if known and _likeness(area, known) < 0.85:
                is_apart = area.overlap(known).size < 0.5 * min(area.size, known.size)
                if is_apart or _is_framed(thumbnail.rgb, live.area):
                    self._seen.clear()
            self._seen.append(area)
        picture = reduce(Area.union, self._seen) if self._seen else None
        return Layout(picture, find_inset(thumbnail), TWO_PICTURES if candidates else NO_PICTURE)


def _likeness(area: Area, other: Area) -> float:
    return area.overlap(other).size / area.union(other).size
