"""The colitis program."""

from collections.abc import Collection
from itertools import product
from math import inf
from typing import Any, ClassVar

from endoscore.edge.programs.codes import Examination
from endoscore.edge.programs.colitis import assessment, edits, observations, summary
from endoscore.edge.programs.colitis.clinical import (
    DETAILS,
    EXAMINATIONS,
    MAX_EXTENT_CM,
    MAYO,
    SEGMENTS,
    UCEIS,
)
from endoscore.edge.programs.colitis.corrected import Corrected
from endoscore.edge.programs.colitis.drawing import colon
from endoscore.edge.programs.colitis.evidence import BestOfSlot
from endoscore.edge.programs.colitis.manifest import ColitisManifest, manifest_at_site
from endoscore.edge.programs.colitis.results import ColitisResults
from endoscore.edge.programs.colitis.stream import StreamReader
from endoscore.edge.programs.content import CaseContent
from endoscore.edge.programs.findings import ON_A_PICTURE, Edit, Findings
from endoscore.edge.programs.interface import Assessment, VideoProgram
from endoscore.edge.programs.observations import Grades, Observation, Part
from endoscore.edge.programs.reader import Keeper, Reader, Stream
from endoscore.edge.scoring.locator import LocatedFrame
from endoscore.edge.scoring.scale import Scale
from endoscore.edge.scoring.site import SiteProfile
from endoscore.edge.scoring.summary import Summary
from endoscore.edge.scoring.timeline import Span
from endoscore.engines.bundle import Bundle
from endoscore.schema import Array


class Colitis(VideoProgram[ColitisManifest]):
    """Grades each frame of a colonoscopy, and weighs the frames into one grade."""

    MANIFEST = ColitisManifest
    RESULTS = ColitisResults
    title = "Colitis"
    examination = EXAMINATIONS["colonoscopy"]
    segments = SEGMENTS
    shared_with_hub = True
    ranges: ClassVar = {"extent": ("The extent, in cm,", MAX_EXTENT_CM)}
    uceis = UCEIS
    details = DETAILS

    @property
    def scale(self) -> Scale:
        return self.manifest.scale

    @property
    def is_mayo(self) -> bool:
        return self.scale.name == MAYO.name

    @property
    def scale_title(self) -> str:
        published = "Mayo endoscopic subscore, Schroeder et al. 1987"
        return published if self.is_mayo else self.scale.name

    def at_site(self, bundle: Bundle, site: SiteProfile | None) -> "Colitis":
        return Colitis(manifest_at_site(bundle, site))

    def reader(self, bundle: Bundle, site: SiteProfile | None = None) -> Reader:
        from endoscore.edge.programs.colitis.reader import GradeReader

        return GradeReader(bundle, site)

    def stream(self, first_item: int = 1) -> Stream:
        return StreamReader(self.manifest)

    def keeper(self) -> Keeper:
        return BestOfSlot[LocatedFrame]()

    def summarise(self, timeline: Array, kept: Collection[float]) -> Summary:
        return summary.summarise(timeline, kept, self.manifest)

    def stretch(self, timeline: Array, time: float) -> Span:
        return edits.stretch_to_exclude(timeline, time, self.manifest)

    def accepts(self, edit: Edit) -> bool:
        scale = self.scale
        a_grade = (None, *range(len(scale.grades)))
        levels = product(*(map(str, range(count)) for count in scale.heads))
        allowed: dict[str, Any] = {
            "grade": (None,) if scale.descriptors else a_grade,
            "levels": map("".join, levels) if scale.descriptors else (),
            **dict.fromkeys(("own", "overall", *SEGMENTS), a_grade),
            **{name: (None, *choices) for name, (_, choices) in DETAILS.items()},
            "journal": (0, 1),
            "exclude": (None,),
            "segment": SEGMENTS,
            "extent": (None, *range(MAX_EXTENT_CM + 1)),
            **{item: (None, *range(len(levels))) for item, levels in UCEIS.items()},
        }
        timed = edit.kind in (*ON_A_PICTURE, "exclude", "segment")
        spanned = edit.until is None or (edit.start is not None and edit.start <= edit.until < inf)
        return (
            edit.value in allowed.get(edit.kind, ())
            and (edit.start is not None) == timed
            and 0 <= (edit.start or 0) < inf
            and spanned
            and (edit.kind != "exclude" or edit.until is not None)
        )

    def assess(self, content: CaseContent, findings: Findings) -> Assessment:
        return assessment.ColitisAssessment(findings, Corrected(content, findings, self.manifest))

    def observations(self, results: ColitisResults, grades: Grades) -> list[Observation]:
        return list(observations.observations_of(self.manifest, results, grades))

    def examination_of(self, results: ColitisResults) -> Examination:
        return EXAMINATIONS[str(results.entered["procedure"])]

    def drawing(self, results: ColitisResults) -> list[Part]:
        return colon(results.segments)


PROGRAM = Colitis
