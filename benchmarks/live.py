"""The live box at 1080p: the picture's delay on a monitor that refreshes, and capture to badge.

python -m benchmarks.live [SECONDS [CAPTURE_HZ MONITOR_HZ]]
"""

import sys
import threading
import time
from fractions import Fraction
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import cv2
import numpy as np

from endoscore.edge.live import video_process
from endoscore.edge.live.control import request
from endoscore.edge.live.shared import Shared
from endoscore.edge.live.supervisor import open_box
from endoscore.edge.live.video import outputs
from endoscore.edge.live.video.gst import Gst
from endoscore.edge.live.video.sources import PACED, Source
from endoscore.edge.media import phantom
from endoscore.edge.settings import Settings
from tests.monitors import LIKE_DESKTOP, plug

RATES = {"50": Fraction(50), "59.94": Fraction(60000, 1001), "60": Fraction(60)}
SETTLE_S = 1.0


class Card(Source):
    """Gives a few phantom screens over and over, at a card's steady rate and with no decoding."""

    def __init__(self, rate: Fraction) -> None:
        screens = (phantom.screen_at(8 + step / 10, 1080) for step in range(12))
        self._frames = [
            Gst.Buffer.new_wrapped(cv2.cvtColor(screen, cv2.COLOR_RGB2YUV_I420).tobytes())
            for screen in screens
        ]
        self._rate = rate
        self.count = 0
        caps = "video/x-raw,format=I420,width=1920,height=1080,pixel-aspect-ratio=1/1"
        caps += f",framerate={rate.numerator}/{rate.denominator}"
        super().__init__(f'appsrc name=feed format=time caps="{caps}" ! {PACED}')
        self.pipeline.get_by_name("feed").connect("need-data", self._feed)

    def _feed(self, feed, _) -> None:
        whole = self._frames[self.count % len(self._frames)]
        frame = whole.copy_region(Gst.BufferCopyFlags.MEMORY, 0, whole.get_size())
        frame.pts = int(self.count / self._rate * Gst.SECOND)
        self.count += 1
        feed.emit("push-buffer", frame)


def measure(shared: Shared, settings: Settings, seconds: float, capture: str, monitor: str) -> None:
    video = video_process.VideoProcess(shared, settings, LIKE_DESKTOP)
    refresh_s = float(1 / RATES[monitor])
    card = Card(RATES[capture])
    before_refresh, delays, to_badge = [], [], {}
    measured_from = time.monotonic() + SETTLE_S

    def wait_for_refresh(*_) -> None:
        now = time.monotonic()
        wait_s = refresh_s - now % refresh_s
        if now > measured_from:
            before_refresh.append(video.viewer.delay_s)
            delays.append(video.viewer.delay_s + wait_s)
            if scored_at := shared.status.frame_time:
                to_badge.setdefault(scored_at, now + wait_s - scored_at)
        time.sleep(max(now + wait_s - time.monotonic(), 0))

    video.viewer.watchers.append(wait_for_refresh)
    threading.Timer(SETTLE_S + seconds, setattr, [video, "stopping", True]).start()
    with mock.patch.object(video_process, "open_source", lambda *_: card):
        video.run()

    def figures(times: list[float]) -> str:
        return "/".join(f"{ms:.1f}" for ms in 1000 * np.quantile(times, [0.5, 0.99, 1]))

    in_time = np.mean(np.array(delays) <= refresh_s + 0.005)
    print(
        f"{capture:>5} on {monitor:>5} Hz: {len(delays) / seconds:.1f} shown a second, "
        f"{in_time:.2%} within a refresh and 5 ms. Median/99th/worst ms: to the sink "
        f"{figures(before_refresh)}, to the monitor {figures(delays)}, "
        f"to the badge {figures([*to_badge.values()])}. {len(to_badge) / len(delays):.0%} scored",
        flush=True,
    )


def main(seconds: str = "20", *pairing: str) -> None:
    with TemporaryDirectory() as folder:
        data = Path(folder, "data")
        outputs.DRM = Path(folder, "drm")
        plug(outputs.DRM, "card0-DP-1", "1920x1080")
        settings = Settings().with_options(capture={"source": "phantom"})
        with open_box(data, settings) as box:
            box.start("scorer")
            shared = Shared.open(data)
            while shared.status.state == "starting":
                box.step()
            request(data, "short")
            for capture, monitor in [pairing] if pairing else product(RATES, RATES):
                measure(shared, settings, float(seconds), capture, monitor)


if __name__ == "__main__":
    main(*sys.argv[1:])
