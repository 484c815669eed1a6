"""The live box at 1080p60: dropped frames, the picture's delay, and capture to badge.

python -m benchmarks.live
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.clips import looped, make_clip
from endoscore.edge.live.control import request
from endoscore.edge.live.shared import Shared
from endoscore.edge.live.supervisor import open_box
from endoscore.edge.live.video.gst import Gst
from endoscore.edge.live.video.pipeline import DESKTOP
from endoscore.edge.live.video_process import VideoProcess
from endoscore.edge.settings import Settings


def main() -> None:
    with TemporaryDirectory() as folder:
        data, clip = Path(folder, "data"), looped(make_clip(Path(folder, "a.mp4"), 10, fps=60), 3)
        settings = Settings().with_options(
            capture={"source": str(clip)}, display={"output": "none"}
        )
        with open_box(data, settings) as box:
            box.start("scorer")
            shared = Shared.open(data)
            while shared.status.state == "starting":
                box.step()
            request(data, "short")
            video = VideoProcess(shared, settings, DESKTOP)
            entered, delays, to_badge = {}, [], {}

            def on_input(_, probed):
                entered[probed.get_buffer().pts] = time.monotonic()
                return Gst.PadProbeReturn.OK

            def on_shown(_, probed):
                now, scored_at = time.monotonic(), shared.status.frame_time
                delays.append(now - entered[probed.get_buffer().pts])
                if scored_at:
                    to_badge.setdefault(scored_at, now - scored_at)
                return Gst.PadProbeReturn.OK

            for name, pad, probe in (("input", "sink", on_input), ("shown", "src", on_shown)):
                element = video.pipeline.get_by_name(name)
                element.get_static_pad(pad).add_probe(Gst.PadProbeType.BUFFER, probe)
            video.run()

    fps = (len(entered) - 1) / np.ptp(list(entered.values()))
    print(f"{len(entered)} frames at {fps:.1f} fps: {len(entered) - len(delays)} dropped")
    print(f"{len(to_badge) / len(entered):.0%} of them had their own result on the badge")
    for name, seconds in (
        ("added to the picture", delays),
        ("capture to badge", [*to_badge.values()]),
    ):
        median, slow = 1000 * np.quantile(seconds, [0.5, 0.99])
        print(f"{name}: median {median:.1f} ms, 99th percentile {slow:.1f} ms")


if __name__ == "__main__":
    main()
