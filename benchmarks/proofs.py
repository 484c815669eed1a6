"""Train each further program on a stand-in, and print its held-out figures. None is clinical.

python -m benchmarks.proofs NAME WORK [TRAIN OPTIONS]
"""

import csv
import subprocess
import sys
from itertools import product
from pathlib import Path

import cv2

from benchmarks.clips import SHARED
from tests import drawn


def colitis_as_erythema(folder: Path) -> Path:
    source = SHARED / "data/colitis"
    with (source / "labels.csv").open() as file:
        rows = [
            {"file": source / row["file"], "patient": row["group"], "erythema 0-3": row["grade"]}
            for row in csv.DictReader(file)
        ]
    return drawn.write_table(folder / "ratings.csv", rows)


def quartered_fields(folder: Path) -> Path:
    """Each field is one patient, so its four quarters are held out together."""
    for field in (SHARED / "data/fluorescence").glob("*/*"):
        picture = cv2.imread(str(field))[..., ::-1]
        for y, x in product((0, 483), (0, 648)):
            quarter = picture[y : y + 483, x : x + 648]
            drawn.save(folder / field.parent.name / field.stem / f"{y}-{x}.png", quarter)
    return folder


PROOFS = {
    "drawn-skin": ("skin", lambda folder: drawn.skin_set(folder, 800)),
    "colitis-as-skin": ("skin", colitis_as_erythema),
    "polyps": ("hysteroscopy", lambda _: SHARED / "data/polyps/boxes.csv"),
    "drawn-cavities": ("hysteroscopy", lambda folder: drawn.cavity_set(folder, 500)),
    "fields": ("ema", lambda _: SHARED / "data/fluorescence"),
    "quartered-fields": ("ema", quartered_fields),
}


def main(name: str, work: str, *options: str) -> None:
    (program, make), folder = PROOFS[name], Path(work, f"{name} data")
    folder.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", "endoscore", "train", make(folder), "--program", program]
    subprocess.run([*command, "--out", Path(work, name), *options], check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
