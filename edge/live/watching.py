"""Look at a live source without disturbing the box."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from endoscore.edge.live import locks
from endoscore.edge.live.shared import Shared
from endoscore.edge.live.supervisor import open_box
from endoscore.edge.scoring.frame import Frame
from endoscore.edge.settings import Settings, read_settings
from endoscore.errors import DeviceError

WAIT_FOR_FRAME_S = 8.0
LOOK_EVERY_S = 0.05


def live_frames(source: str, data: Path | None, seconds: float) -> Iterator[Frame]:
    """Yield copies of some frames: the running box's if there is one, since it owns the card."""
    with ExitStack() as stack:
        box = None
        if data is None or not locks.is_running(data, ("video",)):
            settings = (read_settings(data) if data else Settings()).with_options(
                capture={"source": source}, display={"output": "none", "loop_through": True}
            )
            data = Path(stack.enter_context(TemporaryDirectory()))
            box = stack.enter_context(open_box(data, settings))
            box.start("video")
        shared = Shared.open(data)
        origin = None
        seen_at = time.monotonic()
        while not box or box.step(0) is None:
            time.sleep(LOOK_EVERY_S)
            frame = shared.ring.take(pin=False)
            if frame and (frame := frame.copy()) and shared.ring.is_intact():
                origin = origin or frame.time
                seen_at = time.monotonic()
                if frame.time - origin > seconds:
                    return
                yield Frame(frame.planes, frame.colour, frame.time - origin, frame.interlaced)
            elif time.monotonic() - seen_at > WAIT_FOR_FRAME_S:
                raise DeviceError(shared.signal.problem or f"{source}: no frames arrive.")
