"""Monitors for the video process: the kernel's files about them, and a sink that keeps nothing."""

from dataclasses import replace

from endoscore.edge.live.video.pipeline import AT_ONCE, DESKTOP, JETSON, Mixer

SINK = f"fakesink name=monitor {AT_ONCE}"
LIKE_DESKTOP = replace(DESKTOP, monitor=SINK)
# The Jetson's graph, with the stock elements that NVIDIA's derive from.
STOCK_MIXER = Mixer("compositor background=black", "videoconvert", "video/x-raw,format=RGBA")
LIKE_JETSON = replace(JETSON, monitor=SINK, mixer=STOCK_MIXER)


def plug(drm, connector, mode):
    """Put a monitor on a connector, or with no mode take it off."""
    folder = drm / connector
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "modes").write_text(f"{mode}\n640x480\n" if mode else "")
    (folder / "status").write_text("connected\n" if mode else "disconnected\n")
