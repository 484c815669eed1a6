"""What turns a video's analyses into readings and kept frames, for each program that has video."""

from typing import Any

from edge.scoring.evidence import BestOfSlot
from edge.scoring.stream import StreamReader
from edge.scoring.tracking import BestOfLesion, LesionReader
from engines.manifest import ColitisManifest, LiveManifest


def reader_for(manifest: LiveManifest, first_lesion: int = 1) -> StreamReader | LesionReader:
    if isinstance(manifest, ColitisManifest):
        return StreamReader(manifest)
    return LesionReader(manifest, first_lesion)


def keeper_for(manifest: LiveManifest) -> BestOfSlot[Any] | BestOfLesion[Any]:
    return BestOfSlot() if isinstance(manifest, ColitisManifest) else BestOfLesion()
