"""Find lesions in stills and recordings."""

import io
from contextlib import closing
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageFont

from edge.files.reading import Result, Wanted, damage_note, follow
from edge.programs.hysteroscopy import CAUTION, colour_of
from edge.scoring.analysis import CpuAnalyser
from edge.scoring.frame import Area
from edge.scoring.lesions import BOX_KEYS, Lesion, box_record, lesions_in, why_not_searched
from edge.scoring.scorer import Locator, Shot
from edge.scoring.site import SiteProfile
from edge.scoring.stream import Reading
from edge.sheets import as_csv
from edge.video.inputs import is_still, open_recording
from edge.video.stills import read_still
from engines.bundle import Bundle
from engines.console import OnProgress
from engines.manifest import HysteroscopyManifest
from engines.onnx_runner import OnnxRunner

BOX_COLUMNS = (*BOX_KEYS, "label", "confidence")


def annotated(jpeg: bytes, lesions: list[Lesion], classes: tuple[str, ...]) -> bytes:
    image = Image.open(io.BytesIO(jpeg))
    pen, line = ImageDraw.Draw(image), max(image.height // 200, 2)
    font = ImageFont.load_default(8 * line)
    for lesion in lesions:
        box, label = lesion.on_screen(Area(0, 0, *image.size)), classes[lesion.kind]
        colour, text = colour_of(label, classes), f"{label} {lesion.confidence:.2f}"
        pen.rectangle([box.x, box.y, box.right, box.bottom], None, colour, line)
        pen.text(
            (box.x + 2 * line, box.y + line),
            text,
            colour,
            font,
            stroke_width=2,
            stroke_fill="black",
        )
    image.save(content := io.BytesIO(), "JPEG", quality=92)
    return content.getvalue()


class LesionFinder:
    columns: tuple[str, ...] = (
        "frames",
        "assessable",
        "reason",
        "note",
        "lesion",
        "time",
        *BOX_COLUMNS,
    )
    headings: tuple[str, ...] = ("searched", "marked, which never excludes neoplasia")
    frame_columns: tuple[str, ...] = ("time", "assessable", "reason", "lesion", *BOX_COLUMNS)

    def __init__(self, bundle: Bundle, site: SiteProfile | None) -> None:
        self._manifest = bundle.manifest_of(HysteroscopyManifest)
        self._locator = Locator(
            CpuAnalyser(OnnxRunner.open(bundle), self._manifest.input_size), site
        )

    def _box(self, lesion: Lesion, time: float, shot: Shot) -> dict[str, Any]:
        box = box_record(lesion, shot.picture or shot.frame.screen, self._manifest.classes)
        return {"lesion": lesion.number, "time": time, **box}

    def _frame_rows(self, path: Path, reading: Reading, shot: Shot) -> str:
        boxes = [self._box(one, reading.time, shot) for one in reading.lesions] or [{}]
        start = str(path), reading.time, int(reading.in_body), reading.reason
        return as_csv((*start, *map(box.get, self.frame_columns[3:])) for box in boxes)

    def _still(self, path: Path) -> tuple[Reading, Shot]:
        shot = self._locator.locate(read_still(path))
        analysis = self._locator.analyse(shot)
        if (reason := why_not_searched(analysis)) or analysis is None:
            return Reading(0.0, reason), shot
        found = enumerate(lesions_in(analysis.outputs, self._manifest.min_confidence), 1)
        lesions = tuple(one._replace(number=number) for number, one in found)
        return Reading(0.0, "", in_body=True, lesions=lesions), shot

    def read(self, path: Path, wanted: Wanted, on_progress: OnProgress | None = None) -> Result:
        boxes, files, rows, classes = {}, {}, io.StringIO(), self._manifest.classes
        frames, searched, damage = 0, 0, None

        def keep(reading: Reading, shot: Shot) -> None:
            lesions = [reading.best] if reading.best else list(reading.lesions)
            boxes.update({one.number: self._box(one, reading.time, shot) for one in lesions})
            if wanted.evidence and reading.in_body:
                name = f"lesion{reading.best.number}.jpg" if reading.best else "annotated.jpg"
                files[name] = annotated(shot.jpeg(), lesions, classes)

        def count(reading: Reading, shot: Shot) -> None:
            nonlocal frames, searched
            frames, searched = frames + 1, searched + reading.in_body
            rows.write(self._frame_rows(path, reading, shot) if wanted.frames else "")

        if is_still(path):
            reading, shot = self._still(path)
            keep(reading, shot)
            count(reading, shot)
        else:
            with closing(open_recording(path)) as recording:
                for reading, shot in follow(self._locator, self._manifest, recording, keep):
                    count(reading, shot)
                    if on_progress and recording.duration_s:
                        on_progress(min(reading.time / recording.duration_s, 1))
            damage = recording.damage
        found, share = [boxes[number] for number in sorted(boxes)], round(searched / frames, 4)
        reason, note = None if searched else reading.reason, damage_note(damage, reading.time)
        record = {"score": None, "boxes": found, "frames": frames, "assessable": share}
        start = frames, share, reason, note.get("warning")
        told = ", ".join(f"{box['label']} {box['confidence']:.2f}" for box in found)
        return Result(
            {**record, "reason": reason, "caution": CAUTION, **note},
            [(*start, *map(box.get, self.columns[4:])) for box in found or [{}]],
            [f"{share:.0%}", told or reason or "nothing"],
            rows.getvalue(),
            files,
        )
