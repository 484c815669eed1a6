"""`endoscore score` against the plain recipe, on the same clips in the same run.

python -m benchmarks.score [--hour]
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.clips import PLAIN_RECIPE, SHARED, looped, make_clip, recoded
from benchmarks.timing import in_turns

ROUNDS = 3
ENDOSCORE = [sys.executable, "-m", "endoscore"]
STILLS = SHARED / "data/colitis/images"


def score(path: Path) -> tuple[float, int, float]:
    """Return the command's seconds from start to end, its frames, and its peak megabytes."""
    started = time.perf_counter()
    command = [*ENDOSCORE, "score", path, "--json"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE)
    frames = sum(json.loads(line)["frames"] for line in process.stdout)
    usage = os.wait4(process.pid, 0)[2]
    return time.perf_counter() - started, frames, usage.ru_maxrss / 1000


def plain_ms(clip: Path) -> float:
    printed = subprocess.check_output([sys.executable, PLAIN_RECIPE, clip])
    return json.loads(printed)["ms_per_frame"]


def many_stills(folder: Path, count: int) -> Path:
    folder.mkdir()
    for number, still in zip(range(count), cycle(sorted(STILLS.iterdir()))):
        shutil.copy(still, folder / f"{number}{still.suffix}")
    return folder


def compare(clip: Path) -> None:
    rounds = [(plain_ms(clip), *score(clip)) for _ in range(ROUNDS)]
    ratios = [plain * frames / seconds / 1000 for plain, seconds, frames, _ in rounds]
    print(f"plain recipe: {statistics.median(plain for plain, *_ in rounds)} ms a frame")
    print("score, on a minute of 1080p with start-up:", *(f"{one:.1f} x" for one in sorted(ratios)))


def start_up() -> None:
    run = partial(subprocess.run, capture_output=True, check=True)
    helping, one_still = in_turns(
        partial(run, [*ENDOSCORE, "--help"]),
        partial(run, [*ENDOSCORE, "score", min(STILLS.iterdir())]),
        rounds=7,
    )
    print(f"--help: {helping:.0f} ms; one still: {one_still:.0f} ms")


def main(folder: Path, with_hour: bool) -> None:
    short = make_clip(folder / "hd.mp4", seconds=10)
    minute = looped(short, times=6)
    # A child's peak memory starts at its parent's, so the encoder gets a process of its own.
    with ProcessPoolExecutor(1) as pool:
        large = pool.submit(recoded, short, 3840, 2160).result()
    start_up()
    compare(minute)
    interlaced = recoded(make_clip(folder / "sd.mp4", 10, 25, "sd"), 720, 576, interlaced=True)
    inputs = {
        "1,000 stills": many_stills(folder / "some", 1000),
        "10,000 stills": many_stills(folder / "many", 10_000),
        "10 s of 576i": interlaced,
        "10 s of 1080p": short,
        "1 min of 1080p": minute,
        "10 s of 4K": large,
    }
    if with_hour:
        inputs["an hour of 576i"] = looped(interlaced, times=360)
    for name, path in inputs.items():
        seconds, frames, megabytes = score(path)
        print(
            f"{name}: {seconds:.1f} s, {frames / seconds:.0f} fps, {megabytes:.0f} MB", flush=True
        )


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        main(Path(name), "--hour" in sys.argv)
