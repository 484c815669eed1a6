"""How much of a screen's surroundings and text gets through, on real pictures.

python -m benchmarks.redaction [STILLS]
"""

import io
import sys
from difflib import SequenceMatcher
from functools import cache

import cv2
import numpy as np
from PIL import Image

from endoscore.edge.programs.colitis.scorer import Scorer
from endoscore.edge.scoring.burned_in_text import find_burned_in_text
from endoscore.edge.scoring.frame import Area, Frame
from endoscore.edge.scoring.locator import locate
from endoscore.edge.scoring.redact import blacken
from endoscore.engines.bundle import Bundle
from endoscore.schema import Array
from tests.lettering import with_a_name
from tests.screens import SURROUNDINGS, composed
from tests.support import SHARED, read_rgb

READABLE_LETTERS = 3  # in a row


@cache
def _recogniser():
    from rapidocr import RapidOCR

    threads = "EngineConfig.onnxruntime.intra_op_num_threads"
    return RapidOCR(params={"Global.log_level": "error", threads: 1})


def stored(screen: Array) -> Array:
    """Return the stored picture, in its place on a black screen."""
    located = locate(Frame.from_rgb(screen))
    kept = np.zeros_like(screen)
    kept[located.area.slices] = Image.open(io.BytesIO(located.jpeg()))
    return kept


def is_readable(kept: Array, text: str, ink: Array) -> bool:
    """Show a recogniser exactly where the line was, which is more than a stranger would know."""
    x, y, width, height = cv2.boundingRect(ink.view("u1"))
    line = kept[Area(max(x - 4, 0), max(y - 4, 0), width + 8, height + 8).slices]
    for turned in [line] if width > height else [np.rot90(line), np.rot90(line, 3)]:
        read = "".join(_recogniser()(turned[..., ::-1].copy(), use_det=False).txts or ()).lower()
        if SequenceMatcher(None, read, text.lower()).find_longest_match().size >= READABLE_LETTERS:
            return True
    return False


def covered_share(screen: Array) -> float:
    picture = locate(Frame.from_rgb(screen)).mucosa()
    masked = blacken(picture.copy(), find_burned_in_text(picture))
    return 1 - masked.any(axis=2).sum() / max(picture.any(axis=2).sum(), 1)


def text_free_mucosa(count: int) -> list[Array]:
    """Cut the part of real screens on which processors do not write."""
    paths = [*SHARED.glob("data/colitis-screens/*.jpg"), *SHARED.glob("data/polypgen/stills/C1/*")]
    chosen = np.random.default_rng(0).permutation(sorted(paths))[:count]
    return [picture[40:-90, len(picture[0]) * 2 // 5 : -60] for picture in map(read_rgb, chosen)]


def surroundings(pictures: list[Array]) -> None:
    scorer = Scorer.on_cpu(Bundle.open())

    def grade(seed: int, kind: str | None) -> int:
        screen, _ = composed(pictures[seed], np.random.default_rng(seed), kind, pictures)
        return scorer.predict_still(scorer.locate(Frame.from_rgb(screen))).grade

    clean = [grade(seed, None) for seed in range(len(pictures))]
    for kind in SURROUNDINGS:
        changed = [grade(seed, kind) != its for seed, its in enumerate(clean)]
        print(f"{kind}: {np.mean(changed):.1%} of {len(changed)} grades differ")


def text(pictures: list[Array]) -> None:
    legible = 0
    readable = []
    covered = []
    for seed, picture in enumerate(pictures):
        rng = np.random.default_rng([2, seed])
        clean, area = composed(picture, rng)
        screen, name, ink = with_a_name(clean, area, rng)
        legible += bool(ink.any() and is_readable(screen, name, ink))
        if ink.any() and is_readable(stored(screen), name, ink):
            readable.append(seed)
        if seed % 3 == 0:
            covered.append(covered_share(clean))
    print(f"readable: {len(readable)} of {len(pictures)} invented lines, and {legible} before")
    print(f"covered: {np.mean(covered):.2%} of the mucosa of {len(covered)} clean pictures")


if __name__ == "__main__":
    mucosa = text_free_mucosa(int(sys.argv[1]) if sys.argv[1:] else 500)
    surroundings(mucosa[:150])
    text(mucosa)
