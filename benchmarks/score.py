"""`endoscore score` against the plain recipe, on the same clips in the same run.

python -m benchmarks.score
"""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.clips import PLAIN_RECIPE, SHARED, looped, make_clip

ROUNDS = 3


def score(path: Path) -> tuple[float, int, float]:
    """Return the command's seconds from start to end, its frames, and its peak megabytes."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "edge", "score", path, "--json"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE)
    frames = sum(json.loads(line)["frames"] for line in process.stdout)
    usage = os.wait4(process.pid, 0)[2]
    return time.perf_counter() - started, frames, usage.ru_maxrss / 1000


def plain_ms(clip: Path) -> float:
    printed = subprocess.check_output([sys.executable, PLAIN_RECIPE, clip])
    return json.loads(printed)["ms_per_frame"]


def main() -> None:
    with TemporaryDirectory() as folder:
        short = make_clip(Path(folder, "hd.mp4"), seconds=10)
        clip = looped(short, times=6)
        rounds = [(plain_ms(clip), *score(clip)) for _ in range(ROUNDS)]
        ratio = statistics.median(
            plain * frames / seconds / 1000 for plain, seconds, frames, _ in rounds
        )
        print(f"plain recipe: {statistics.median(plain for plain, *_ in rounds)} ms a frame")
        print(f"score is {ratio:.1f} times as fast on a minute of 1080p, start-up included")
        stills = SHARED / "data/colitis/images"
        for name, path in {
            "one still": min(stills.iterdir()),
            "672 stills": stills,
            "10 s of 1080p": short,
            "1 min of 1080p": clip,
            "4 min of 1080p": looped(short, times=24),
            "10 s of 576 lines": make_clip(Path(folder, "sd.mp4"), 10, layout="sd"),
        }.items():
            seconds, frames, megabytes = score(path)
            print(f"{name}: {seconds:.2f} s, {frames / seconds:.0f} fps, {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
