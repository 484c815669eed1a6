"""Make recordings for tests."""

from fractions import Fraction

import av
import cv2
import numpy as np

from endoscore.edge.media import phantom
from endoscore.edge.scoring.frame import Area
from tests.support import on_screen

SMALL_SCREEN, SMALL_PICTURE = (640, 360), Area(180, 0, 450, 360)
FFMPEG_MATRICES = {"ITU601": 5, "ITU709": 1}


def moving(picture, seconds):
    """Return a picture as a slowly drifting camera sees it."""
    height, width = picture.shape[:2]
    motion = cv2.getRotationMatrix2D((width / 2, height / 2), 2 * np.sin(seconds), 1.1)
    motion[:, 2] += width / 60 * np.array([np.sin(2 * seconds), np.cos(2 * seconds)])
    return cv2.warpAffine(picture, motion, (width, height), borderMode=cv2.BORDER_REFLECT)


def screens_of(view, seconds, fps=25, screen=SMALL_SCREEN, area=SMALL_PICTURE):
    """Yield the time and the screen of each frame. `view` is a picture, or a function of time."""
    for index in range(round(seconds * fps)):
        time = index / fps
        yield time, on_screen(view(time) if callable(view) else moving(view, time), screen, area)


def drawn(start_s):
    return lambda time: phantom.view_at(start_s + time)


HEALTHY, BLURRED, SEVERE = drawn(0.5), drawn(6.4), drawn(20.5)


def write_video(
    path,
    screens,
    fps=25,
    codec="libx264",
    pixels="yuv420p",
    matrix=None,
    full_range=False,
    options=None,
    muxing=None,
    variable=False,
):
    defaults = {"libx264": {"preset": "ultrafast", "crf": "16"}}.get(codec, {"qmax": "3"})
    with av.open(str(path), "w", options=muxing or {}) as file:
        stream = file.add_stream(codec, rate=fps, options=defaults | (options or {}))
        stream.pix_fmt, stream.codec_context.color_range = pixels, 2 if full_range else 1
        if matrix:
            stream.codec_context.colorspace = FFMPEG_MATRICES[matrix]
        for index, (time, screen) in enumerate(screens):
            if index == 0:
                stream.height, stream.width = screen.shape[:2]
            frame = av.VideoFrame.from_ndarray(screen, format="rgb24").reformat(
                format=pixels,
                dst_colorspace=matrix or "ITU601",
                dst_color_range="JPEG" if full_range else "MPEG",
            )
            frame.pts, frame.time_base = round(time * fps) if variable else index, Fraction(1, fps)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path
