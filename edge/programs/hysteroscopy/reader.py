"""Find lesions in stills and recordings."""

import io
from contextlib import closing
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageFont

from endoscore.console import OnProgress
from endoscore.edge.media.inputs import Input, is_still, name_of, open_recording
from endoscore.edge.media.stills import read_still
from endoscore.edge.programs.hysteroscopy.clinical import CAUTION
from endoscore.edge.programs.hysteroscopy.detections import box_record, lesions_in, why_not_searched
from endoscore.edge.programs.hysteroscopy.manifest import HysteroscopyManifest
from endoscore.edge.programs.hysteroscopy.tracking import BestOfLesion, LesionReader
from endoscore.edge.programs.reader import FileResult, Wanted, damage_note, follow
from endoscore.edge.scoring.frame import Area
from endoscore.edge.scoring.frame_result import FrameResult
from endoscore.edge.scoring.lesions import BOX_KEYS, Lesion
from endoscore.edge.scoring.locator import LocatedFrame, Locator
from endoscore.edge.scoring.site import SiteProfile
from endoscore.engines.bundle import Bundle
from endoscore.formatting import as_csv

BOX_COLUMNS = (*BOX_KEYS, "label", "confidence")


def annotated(jpeg: bytes, lesions: list[Lesion], manifest: HysteroscopyManifest) -> bytes:
    image = Image.open(io.BytesIO(jpeg))
    pen = ImageDraw.Draw(image)
    line = max(image.height // 200, 2)
    font = ImageFont.load_default(8 * line)
    for lesion in lesions:
        box = lesion.on_screen(Area(0, 0, *image.size))
        label = manifest.classes[lesion.kind]
        colour = manifest.colour_of(label)
        text = f"{label} {lesion.confidence:.2f}"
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
    """Finds the lesions in a still, or each lesion's best frame in a recording."""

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
        self._locator = Locator.of(bundle, site)

    def _box(self, lesion: Lesion, time: float, located: LocatedFrame) -> dict[str, Any]:
        box = box_record(lesion, located.area, self._manifest.classes)
        return {"lesion": lesion.number, "time": time, **box}

    def _frame_rows(self, path: Input, frame_result: FrameResult, located: LocatedFrame) -> str:
        boxes = [
            self._box(lesion, frame_result.time, located) for lesion in frame_result.lesions
        ] or [{}]
        start = name_of(path), frame_result.time, int(frame_result.in_body), frame_result.reason
        return as_csv((*start, *map(box.get, self.frame_columns[3:])) for box in boxes)

    def _still(self, path: Input) -> tuple[FrameResult, LocatedFrame]:
        located = self._locator.locate(read_still(path))
        analysis = self._locator.analyse(located)
        if (reason := why_not_searched(analysis)) or isinstance(analysis, str):
            return FrameResult(0.0, reason), located
        found = enumerate(lesions_in(analysis.outputs, self._manifest.min_confidence), 1)
        lesions = tuple(lesion._replace(number=number) for number, lesion in found)
        return FrameResult(0.0, "", in_body=True, lesions=lesions), located

    def read(
        self, path: Input, wanted: Wanted, on_progress: OnProgress | None = None
    ) -> FileResult:
        boxes = {}
        files = {}
        rows = io.StringIO()
        frames = 0
        searched = 0
        damage = None

        def keep(frame_result: FrameResult, located: LocatedFrame) -> None:
            lesions = [frame_result.best] if frame_result.best else list(frame_result.lesions)
            boxes.update(
                {lesion.number: self._box(lesion, frame_result.time, located) for lesion in lesions}
            )
            if wanted.evidence and frame_result.in_body:
                name = (
                    f"lesion{frame_result.best.number}.jpg"
                    if frame_result.best
                    else "annotated.jpg"
                )
                files[name] = annotated(located.jpeg(), lesions, self._manifest)

        def count(frame_result: FrameResult, located: LocatedFrame) -> None:
            nonlocal frames, searched
            frames = frames + 1
            searched = searched + frame_result.in_body
            rows.write(self._frame_rows(path, frame_result, located) if wanted.frames else "")

        if not isinstance(path, Path) or is_still(path):
            frame_result, located = self._still(path)
            keep(frame_result, located)
            count(frame_result, located)
        else:
            with closing(open_recording(path)) as recording:
                stream = LesionReader(self._manifest)
                keeper = BestOfLesion[LocatedFrame]()
                for frame_result, located in follow(self._locator, stream, keeper, recording, keep):
                    count(frame_result, located)
                    if on_progress and recording.duration_s:
                        on_progress(min(frame_result.time / recording.duration_s, 1))
            damage = recording.damage
        found = [boxes[number] for number in sorted(boxes)]
        share = round(searched / frames, 4)
        reason = None if searched else frame_result.reason
        note = damage_note(damage, frame_result.time)
        record = {"score": None, "boxes": found, "frames": frames, "assessable": share}
        start = frames, share, reason, note.get("warning")
        told = ", ".join(f"{box['label']} {box['confidence']:.2f}" for box in found)
        return FileResult(
            {**record, "reason": reason, "caution": CAUTION, **note},
            [(*start, *map(box.get, self.columns[4:])) for box in found or [{}]],
            [f"{share:.0%}", told or reason or "nothing"],
            rows.getvalue(),
            files,
        )
