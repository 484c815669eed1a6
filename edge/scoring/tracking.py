"""Follow lesions through a video, so that an outline is steady and each lesion is counted once."""

from dataclasses import dataclass
from itertools import count
from math import exp
from typing import Generic, TypeVar

import numpy as np

from edge.scoring.analysis import Analysis
from edge.scoring.evidence import SLOT_S
from edge.scoring.lesions import Lesion, lesions_in, overlaps, why_not_searched
from edge.scoring.stream import FROZEN, FreezeWatch, Reading
from engines.manifest import HysteroscopyManifest
from engines.runner import Array

SHOW_AFTER_S = 0.15
HOLD_S = 0.3  # an outline outlasts so long a miss
REMEMBER_S = 3.0  # a lesion that is back within this time keeps its number
GLIDE_S = 0.08
KEEP_SHARE = 0.5  # of the threshold: following a lesion takes less confidence than finding it
SAME_PLACE = 0.2
MAX_FOLLOWED = 12

Picture = TypeVar("Picture")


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
        self.votes += lesion.confidence * np.array(lesion.chances)
        self.seen_at, self.confidence = time, lesion.confidence


class LesionReader:
    def __init__(self, manifest: HysteroscopyManifest, first_number: int = 1) -> None:
        self._threshold, self._numbers = manifest.min_confidence, count(first_number)
        self._tracks: list[_Track] = []
        self._freeze = FreezeWatch()

    def _follow(self, found: list[Lesion], time: float) -> None:
        free = self._tracks = [
            one
            for one in self._tracks
            if time - one.seen_at < (REMEMBER_S if one.number else HOLD_S)
        ]
        for lesion in found:
            shared = overlaps(np.array(lesion.corners), np.array([one.corners for one in free]))[0]
            is_sure = lesion.confidence >= self._threshold
            if shared.max(initial=0) >= SAME_PLACE:
                track = free[shared.argmax()]
                if not (is_sure or (track.number and time - track.seen_at <= HOLD_S)):
                    continue
                free = [one for one in free if one is not track]
            elif is_sure and len(self._tracks) < MAX_FOLLOWED:
                track = _Track(np.array(lesion.corners), np.zeros(len(lesion.chances)), time, time)
                self._tracks = [*self._tracks, track]
            else:
                continue
            track.see(lesion, time)
            if not track.number and time - track.since >= SHOW_AFTER_S:
                track.number = next(self._numbers)

    def read(self, time: float, analysis: Analysis | None) -> Reading:
        if (reason := why_not_searched(analysis)) or analysis is None:
            return Reading(time, reason)
        self._follow(lesions_in(analysis.outputs, KEEP_SHARE * self._threshold), time)
        lesions = tuple(
            Lesion(
                tuple(one.corners.tolist()),
                one.confidence if one.seen_at == time else 0.0,  # a held outline is no evidence
                tuple((one.votes / one.votes.sum()).tolist()),
                one.number,
            )
            for one in self._tracks
            if one.number and time - one.seen_at <= HOLD_S
        )
        reason = FROZEN if self._freeze.is_frozen(time, analysis.tiles) else ""
        return Reading(time, reason, usable=1.0, in_body=True, lesions=lesions)


class BestOfLesion(Generic[Picture]):
    """Keeps each lesion's surest frame. Those that it gives up name, as `best`, whose they are."""

    def __init__(self) -> None:
        self._confidence: dict[int, float] = {}
        self._held: dict[int, tuple[Reading, Picture]] = {}

    def _improved(self, reading: Reading) -> list[Lesion]:
        return [
            one for one in reading.lesions if one.confidence > self._confidence.get(one.number, 0)
        ]

    def wants(self, reading: Reading) -> bool:
        return bool(self._improved(reading))

    def hold(self, reading: Reading, picture: Picture) -> None:
        for lesion in self._improved(reading):
            self._confidence[lesion.number] = lesion.confidence
            self._held[lesion.number] = reading._replace(best=lesion), picture

    def release(self, time: float | None = None) -> list[tuple[Reading, Picture]]:
        due = [
            number
            for number, (reading, _) in self._held.items()
            if time is None or time // SLOT_S != reading.time // SLOT_S
        ]
        return [self._held.pop(number) for number in due]
