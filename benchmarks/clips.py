"""Test footage from the shared stills."""

import random
import subprocess
import sys
from pathlib import Path

SHARED = Path(__file__).parents[2] / "shared"
PLAIN_RECIPE = SHARED / "tools/plain_recipe.py"


def make_clip(out: Path, seconds: int, fps: int = 30, layout: str = "hd", seed: int = 0) -> Path:
    """Make a clip that shows a new still every five seconds."""
    stills = sorted((SHARED / "data/colitis/images").iterdir())
    spans = [f"{still}:5" for still in random.Random(seed).sample(stills, seconds // 5)]
    options = ["--layout", layout, "--fps", str(fps)]
    subprocess.run(
        [sys.executable, SHARED / "tools/make_clip.py", out, *options, *spans], check=True
    )
    return out


def recoded(clip: Path, width: int, height: int, interlaced: bool = False) -> Path:
    import av

    out = clip.with_stem(f"{clip.stem}-{height}")
    options = {"preset": "veryfast", "flags": "+ildct" if interlaced else "0"}
    with av.open(str(clip)) as source, av.open(str(out), "w") as copy:
        stream = copy.add_stream("h264", source.streams.video[0].average_rate, options)
        stream.width, stream.height = width, height
        for frame in source.decode(video=0):
            copy.mux(stream.encode(frame.reformat(width, height)))
        copy.mux(stream.encode())
    return out


def looped(clip: Path, times: int) -> Path:
    """Repeat a clip without encoding it again."""
    import av

    out = clip.with_stem(f"{clip.stem}x{times}")
    with av.open(str(out), "w") as longer:
        for repeat in range(times):
            with av.open(str(clip)) as source:
                stream = source.streams.video[0]
                if repeat == 0:
                    copy = longer.add_stream_from_template(stream)
                for packet in filter(lambda packet: packet.size, source.demux(stream)):
                    packet.pts += repeat * stream.duration
                    packet.dts += repeat * stream.duration
                    packet.stream = copy
                    longer.mux(packet)
    return out
