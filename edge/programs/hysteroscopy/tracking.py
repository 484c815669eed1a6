"""Follow lesions through a video, so that an outline is steady and each lesion is counted once."""

from dataclasses import dataclass
from itertools import count
from math import exp
from typing import Generic, TypeVar

import numpy as np

from endoscore.edge.programs.hysteroscopy.detections import lesions_in, why_not_searched
from endoscore.edge.programs.hysteroscopy.manifest import HysteroscopyManifest
from endoscore.edge.scoring.analysis import Analysis
from endoscore.edge.scoring.frame_result import FROZEN, FrameResult
from endoscore.edge.scoring.freeze import FreezeWatch
from endoscore.edge.scoring.lesions import Lesion, iou
from endoscore.edge.scoring.timeline import SLOT_S
from endoscore.schema import Array

SHOW_AFTER_S = 0.15
HOLD_S = 0.3  # an outline outlasts so long a miss
REMEMBER_S = 3.0  # a lesion that is back within this time keeps its number
GLIDE_S = 0.08
KEEP_SHARE = 0.5  # of the threshold: following a lesion takes less confidence than finding it
SAME_PLACE = 0.2
MAX_FOLLOWED = 12

Held = TypeVar("Held")


@dataclass
class _Track:
    corners: Array
    votes: Array
    since: float
    seen_at: float
    confidence: float = 0.0
    number: int = 0  # until it is first shown

    def see(self, lesion: Lesion, time: float) -> None:
        if time - self.seen_at > HOLD_S:
            self.since = time
        self.corners += (lesion.corners - self.corners) * (1 - exp((self.seen_at - time) / GLIDE_S))
        self.votes += lesion.confidence * np.array(lesion.probabilities)
        self.seen_at = time
        self.confidence = lesion.confidence


class LesionReader:
    """Gives each frame of a video its lesions, numbered and steadied."""

    def __init__(self, manifest: HysteroscopyManifest, first_number: int = 1) -> None:
        self._threshold = manifest.min_confidence
        self._numbers = count(first_number)
        self._tracks: list[_Track] = []
        self._freeze = FreezeWatch()

    def _follow(self, found: list[Lesion], time: float) -> None:
        free = self._tracks = [
            track
            for track in self._tracks
            if time - track.seen_at < (REMEMBER_S if track.number else HOLD_S)
        ]
        for lesion in found:
            shared = iou(np.array(lesion.corners), np.array([track.corners for track in free]))[0]
            is_sure = lesion.confidence >= self._threshold
            if shared.max(initial=0) >= SAME_PLACE:
                track = free[shared.argmax()]
                if not (is_sure or (track.number and time - track.seen_at <= HOLD_S)):
                    continue
                free = [other for other in free if other is not track]
            elif is_sure and len(self._tracks) < MAX_FOLLOWED:
                track = _Track(
                    np.array(lesion.corners), np.zeros(len(lesion.probabilities)), time, time
                )
                self._tracks = [*self._tracks, track]
            else:
                continue
            track.see(lesion, time)
            if not track.number and time - track.since >= SHOW_AFTER_S:
                track.number = next(self._numbers)

    def read(self, time: float, analysis: Analysis | str) -> FrameResult:
        if (reason := why_not_searched(analysis)) or isinstance(analysis, str):
            return FrameResult(time, reason)
        self._follow(lesions_in(analysis.outputs, KEEP_SHARE * self._threshold), time)
        lesions = tuple(
            Lesion(
                tuple(track.corners.tolist()),
                track.confidence if track.seen_at == time else 0.0,  # a held outline is no evidence
                tuple((track.votes / track.votes.sum()).tolist()),
                track.number,
            )
            for track in self._tracks
            if track.number and time - track.seen_at <= HOLD_S
        )
        reason = FROZEN if self._freeze.is_frozen(time, analysis.tiles) else ""
        return FrameResult(time, reason, usable=1.0, in_body=True, lesions=lesions)


class BestOfLesion(Generic[Held]):
    """Keeps each lesion's surest frame. Those that it gives up name, as `best`, whose they are."""

    def __init__(self) -> None:
        self._confidence: dict[int, float] = {}
        self._held: dict[int, tuple[FrameResult, Held]] = {}

    def _improved(self, frame_result: FrameResult) -> list[Lesion]:
        return [
            lesion
            for lesion in frame_result.lesions
            if lesion.confidence > self._confidence.get(lesion.number, 0)
        ]

    def wants(self, frame_result: FrameResult) -> bool:
        return bool(self._improved(frame_result))

    def hold(self, frame_result: FrameResult, picture: Held) -> None:
        for lesion in self._improved(frame_result):
            self._confidence[lesion.number] = lesion.confidence
            self._held[lesion.number] = frame_result._replace(best=lesion), picture

    def release(self, time: float | None = None) -> list[tuple[FrameResult, Held]]:
        due = [
            number
            for number, (frame_result, _) in self._held.items()
            if time is None or time // SLOT_S != frame_result.time // SLOT_S
        ]
        return [self._held.pop(number) for number in due]
