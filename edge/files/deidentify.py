"""Copy a recording as a video of the mucosa alone: no text, sound, metadata or view of the room."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from fractions import Fraction
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
import numpy as np

from endoscore.console import OnProgress
from endoscore.edge.media.inputs import open_recording
from endoscore.edge.programs.interface import VideoProgram
from endoscore.edge.programs.reader import follow
from endoscore.edge.scoring.burned_in_text import find_burned_in_text
from endoscore.edge.scoring.frame import Area
from endoscore.edge.scoring.frame_result import FrameResult
from endoscore.edge.scoring.locator import LocatedFrame, Locator
from endoscore.edge.scoring.redact import blacken
from endoscore.errors import InputError
from endoscore.parallel import in_order
from endoscore.schema import Array

MAX_HEIGHT = 720
SEARCH_EVERY_S = 0.5  # text is masked for this long before and after it is found
TIME_BASE = Fraction(1, 1000)
KEY_FRAME_EVERY = 15  # so that a seek decodes little


class Shown(NamedTuple):
    """A frame of the copy."""

    result: FrameResult
    picture: Array


def _fields_of_view(frames: Iterable[tuple[FrameResult, LocatedFrame]]) -> Iterator[Shown]:
    """Yield the frames from inside the body, at the first one's size."""
    size = None
    for result, located in frames:
        if result.in_body:
            _, _, width, height = located.area
            scale = min(MAX_HEIGHT / height, 1) / 2
            size = size or (2 * round(scale * width), 2 * round(scale * height))
            yield Shown(result, cv2.resize(located.mucosa(), size, interpolation=cv2.INTER_AREA))


def _without_text(frames: Iterable[Shown]) -> Iterator[Shown]:
    """Search each part's first frame, and mask the part with its own and its neighbours' text."""
    parts = (
        list(part) for _, part in groupby(frames, lambda one: one.result.time // SEARCH_EVERY_S)
    )
    found: deque[list[Area]] = deque(maxlen=3)
    waiting: list[Shown] = []

    def masked() -> Iterator[Shown]:
        boxes = [box for its in found for box in its]
        return (one._replace(picture=blacken(one.picture, boxes)) for one in waiting)

    for part, boxes in in_order(lambda part: find_burned_in_text(part[0].picture), parts, 1):
        found.append(boxes)
        yield from masked()
        waiting = part
    if waiting:
        found.append(find_burned_in_text(waiting[-1].picture))
        yield from masked()


def deidentified(
    path: Path, locator: Locator, program: VideoProgram[Any], on_progress: OnProgress
) -> Iterator[Shown]:
    with closing(open_recording(path)) as recording:
        frames = follow(locator, program.stream(), program.keeper(), recording, lambda *_: None)
        for shown in _without_text(_fields_of_view(frames)):
            on_progress(min(shown.result.time / (recording.duration_s or np.inf), 1))
            yield shown


def write_video(frames: Iterable[Shown], out: Path, source: Path) -> None:
    """Each frame keeps its time, so the last view stands in for any that were left out."""
    draft = out.with_name(f".{out.name}")
    try:
        with av.open(str(draft), "w", options={"movflags": "faststart"}) as file:
            options = {"preset": "veryfast", "crf": "20", "g": str(KEY_FRAME_EVERY), "bf": "0"}
            stream = file.add_stream("libx264", 30, options, time_base=TIME_BASE)
            assert isinstance(stream, av.VideoStream)
            last = -1
            for result, picture in frames:
                if last < 0:
                    stream.height, stream.width = picture.shape[:2]
                frame = av.VideoFrame.from_ndarray(picture, "rgb24")
                frame.pts = last = max(round(result.time / TIME_BASE), last + 1)
                frame.time_base = TIME_BASE
                file.mux(stream.encode(frame))
            if last < 0:
                raise InputError(f"{source}: no frame shows the inside of the body.")
            file.mux(stream.encode())
        draft.replace(out)
    finally:
        draft.unlink(missing_ok=True)
