"""The hysteroscopy program."""

from collections.abc import Iterator
from itertools import starmap
from pathlib import Path
from typing import ClassVar

from endoscore.edge.programs.codes import Code, Examination
from endoscore.edge.programs.content import CaseContent, Item
from endoscore.edge.programs.findings import Edit, Findings
from endoscore.edge.programs.hysteroscopy.clinical import CAUTION, FACTORS, MAX_AGE
from endoscore.edge.programs.hysteroscopy.detections import item_of
from endoscore.edge.programs.hysteroscopy.manifest import HysteroscopyManifest
from endoscore.edge.programs.hysteroscopy.tracking import BestOfLesion, LesionReader
from endoscore.edge.programs.interface import Assessment, Labels, VideoProgram
from endoscore.edge.programs.items import (
    NO_PICTURE_AT,
    REJECTED,
    ItemResults,
    ItemReview,
    Question,
    ReviewedItem,
    is_answer,
)
from endoscore.edge.programs.observations import Figure, Grades, Observation
from endoscore.edge.programs.reader import Keeper, Reader, Stream
from endoscore.edge.scoring.frame import Area
from endoscore.edge.scoring.frame_result import FrameResult
from endoscore.edge.scoring.lesions import Outline
from endoscore.edge.scoring.locator import LocatedFrame
from endoscore.edge.scoring.site import SiteProfile
from endoscore.engines.bundle import Bundle
from endoscore.formatting import minutes_and_seconds

MAX_OUTLINES = 8
MISSED = 1_000_000  # the first number of a lesion that the model did not mark


def _factor(name: str, value: float) -> str:
    if name == "age":
        return f"age {value:g}"
    return f"{name.replace('_', ' ')} {'yes' if value else 'no'}"


class LesionReview(ItemReview):
    """The lesions that the model marked, and the pictures that the clinician kept."""

    noun = "marked area"

    @property
    def items(self) -> list[Item]:
        """A lesion that the model missed is classed on the clinician's own picture, or on none."""
        own = {picture.time for picture in self.content.pictures if picture.kind != "candidate"}
        titles = {time: f"picture at {minutes_and_seconds(time)}" for time in sorted(own)}
        titles[NO_PICTURE_AT] = "another lesion"
        missed = [
            Item(MISSED + place, time, {"answers": {}, "title": title})
            for place, (time, title) in enumerate(titles.items())
        ]
        return [*self.content.items, *missed]

    @property
    def signed_lines(self) -> list[ReviewedItem]:
        return [
            line for line in self.lines if line.model or (line.clinician and not line.is_rejected)
        ]

    def figure(self, line: ReviewedItem, data: Path) -> Figure:
        caption = line.title.capitalize() or f"Lesion {line.number}"
        return Figure(data / line.file, caption, corners=tuple(line.content.get("corners", ())))

    def notes(self) -> list[str]:
        summary = self.content.summary
        length = minutes_and_seconds(summary.seconds)
        factors = ", ".join(starmap(_factor, self.findings.entries.items()))
        return [
            f"{summary.assessable:.0%} of the recording ({length}) was assessable.",
            f"Clinical factors: {factors or 'none entered'}.",
            *([] if self.content.items else ["The model marked no area."]),
            CAUTION,
        ]

    def annotations(self, grade: int | None, rater: str) -> Iterator[tuple[str, Labels]]:
        known = {name: self.findings.entries.get(name, "") for name in FACTORS}
        for line in self.lines:
            # Beside another lesion, whose box nobody judged, it would teach a miss.
            if (label := line.clinician.get("label")) and line.content.get("alone"):
                box = {} if line.is_rejected else {**line.content["box"], "label": label}
                yield line.file, {name: str(value) for name, value in (box | known).items()}


class Hysteroscopy(VideoProgram[HysteroscopyManifest]):
    """Outlines lesions in the uterine cavity, and classes each by its best frame."""

    MANIFEST = HysteroscopyManifest
    RESULTS = ItemResults
    title = "Hysteroscopy"
    examination = Examination(
        Code("project", "hyst-report", "Hysteroscopy study"),
        Code("project", "hysteroscopy", "Hysteroscopy"),
        Code("snomed", "35039007", "Uterus"),
    )
    outlines_things = True
    ranges: ClassVar = {"age": ("Age", MAX_AGE)}
    factors = FACTORS
    caution = CAUTION

    @property
    def _questions(self) -> list[Question]:
        return [Question("label", "Class", (*self.manifest.classes, REJECTED))]

    def reader(self, bundle: Bundle, site: SiteProfile | None = None) -> Reader:
        from endoscore.edge.programs.hysteroscopy.reader import LesionFinder

        return LesionFinder(bundle, site)

    def stream(self, first_item: int = 1) -> Stream:
        return LesionReader(self.manifest, first_item)

    def keeper(self) -> Keeper:
        return BestOfLesion[LocatedFrame]()

    def outlines(self, frame_result: FrameResult, located: LocatedFrame) -> list[Outline]:
        outlines = []
        _, _, width, height = located.frame.screen
        for lesion in frame_result.lesions[:MAX_OUTLINES]:
            box = lesion.on_screen(located.area)
            label = self.manifest.classes[lesion.kind]
            shares = box.x / width, box.y / height, box.right / width, box.bottom / height
            corners = tuple(round(share, 4) for share in shares)
            outlines.append(Outline(corners, self.manifest.colour_of(label), label[:30]))
        return outlines

    def item(self, frame_result: FrameResult, located: LocatedFrame) -> Item | None:
        if frame_result.best is None:
            return None
        stored = Area(0, 0, located.area.width, located.area.height)
        content = item_of(frame_result.best, stored, self.manifest.classes)
        content["alone"] = len(frame_result.lesions) == 1
        return Item(frame_result.best.number, frame_result.time, content)

    def accepts(self, edit: Edit) -> bool:
        if edit.kind != "entries":
            return is_answer(edit, self._questions)
        return all(
            name in FACTORS and value in (None, *range(MAX_AGE + 1 if name == "age" else 2))
            for name, value in edit.entered.items()
        )

    def entering(
        self,
        values: dict[str, float | None],
        content: CaseContent,
        findings: Findings,
        data: Path,
        bundle: Path | None,
    ) -> Edit:
        from endoscore.edge.programs.hysteroscopy.reinference import lesions_with

        if not self.accepts(edit := Edit.entries(values)):
            return edit
        merged = (findings.entries | values).items()
        known = {name: value for name, value in merged if value is not None}
        reread = lesions_with(known, content, self.manifest.classes, data, bundle)
        return Edit.entries(values, reread)

    def assess(self, content: CaseContent, findings: Findings) -> Assessment:
        return LesionReview(findings, content, self._questions)

    def observations(self, results: ItemResults, grades: Grades) -> list[Observation]:
        code = Code("project", "lesion-class", "Appearance, not histology")
        observations = []
        for item in results.items:
            subject = item.title or f"lesion {item.number}"
            label = item.answers["label"]
            if grades.is_signed or not item.model:
                said = "box rejected" if label == REJECTED else label
                observations.append(Observation(subject, code, "clinician", said))
            if item.model:
                observations.append(Observation(subject, code, "model", item.model["label"]))
        return observations


PROGRAM = Hysteroscopy
