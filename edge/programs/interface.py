"""What capture, engines, the store, review and records need to know of a program."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from endoscore.edge.programs.codes import Examination
from endoscore.edge.programs.content import CaseContent, Item
from endoscore.edge.programs.findings import Edit, Findings
from endoscore.edge.programs.observations import Figure, Grades, Observation, Part, Results
from endoscore.edge.programs.reader import ForReview, Keeper, Reader, Stream
from endoscore.edge.scoring.frame_result import FrameResult
from endoscore.edge.scoring.lesions import Outline
from endoscore.edge.scoring.locator import LocatedFrame
from endoscore.edge.scoring.scale import Scale
from endoscore.edge.scoring.site import SiteProfile
from endoscore.edge.scoring.summary import Summary, coverage_of
from endoscore.edge.scoring.timeline import Span
from endoscore.edge.scoring.timeline_chart import TimelineChart
from endoscore.engines.bundle import Bundle
from endoscore.engines.manifest import Manifest
from endoscore.errors import ReviewError
from endoscore.schema import Array

OwnManifest = TypeVar("OwnManifest", bound=Manifest)
Labels = dict[str, str]  # a picture's columns in a data set's table


@dataclass(frozen=True)
class Assessment(ABC):
    """A case as the clinician has corrected it: what review shows, and what is signed."""

    findings: Findings

    @property
    @abstractmethod
    def shown(self) -> set[float]:
        """Return the times of the pictures that are on show, which signing keeps."""

    @abstractmethod
    def results(self) -> Results:
        """Return what a signature would vouch for."""

    @abstractmethod
    def figures(self, data: Path) -> list[Figure]:
        """Return the pictures for the report, from a box's data folder."""

    @abstractmethod
    def annotations(self, grade: int | None, rater: str) -> Iterator[tuple[str, Labels]]:
        """Yield each picture's file and labels, where the signer gave a word of their own."""

    @property
    def grade(self) -> int | None:
        """Return the whole case's grade, if it has one."""
        return None

    @property
    def proposed_grade(self) -> int | None:
        """Return what signing offers first."""
        return self.grade

    def why_not(self, edit: Edit) -> str:
        """Say why an edit, of a kind that the program accepts, does not fit this case."""
        return ""

    @property
    def chart(self) -> TimelineChart | None:
        return None

    def notes(self) -> list[str]:
        """Return the sentences that go under the report's results."""
        return []

    def why_not_signable(self) -> str:
        return ""

    def table(self, signer: str) -> list[tuple[object, ...]]:
        """Return the results of a batch, with their header."""
        raise ReviewError("Only a batch is exported as csv. Choose another format.")


class Program(ABC, Generic[OwnManifest]):
    """One clinical job, with the manifest of the model that does it."""

    MANIFEST: ClassVar[type[Manifest]]
    RESULTS: ClassVar[type[Results]]
    title: ClassVar[str]
    # What the report is of. A batch of many patients' samples has none, and is exported as a table.
    examination: ClassVar[Examination | None]
    segments: ClassVar[Sequence[str]] = ()  # which the clinician can mark as they go
    indices: ClassVar[Mapping[str, Collection[str]]] = {}  # each with the items that are typed in
    ranges: ClassVar[Mapping[str, tuple[str, int]]] = {}  # each typed number's title and limit
    shared_with_hub: ClassVar[bool] = False

    def __init__(self, manifest: OwnManifest) -> None:
        self.manifest = manifest

    @property
    def name(self) -> str:
        return self.manifest.program

    @property
    def scale(self) -> Scale | None:
        """Return what the whole case is graded on, if it has one grade."""
        return None

    @property
    def scale_title(self) -> str:
        """Return the scale's name in full, as it stands where a grade is signed."""
        return self.scale.name if self.scale else ""

    @abstractmethod
    def reader(self, bundle: Bundle, site: SiteProfile | None = None) -> Reader:
        """Return what scores this program's files."""

    @abstractmethod
    def accepts(self, edit: Edit) -> bool:
        """Tell whether a case of this program can take such a correction."""

    @abstractmethod
    def assess(self, content: CaseContent, findings: Findings) -> Assessment:
        """Lay the clinician's findings over the model's."""

    @abstractmethod
    def observations(self, results: Any, grades: Grades) -> list[Observation]:
        """Code a case's results, which are of the program's own `RESULTS`."""

    def examination_of(self, results: Any) -> Examination | None:
        """Return what these results are of, where that can differ from case to case."""
        return self.examination

    def drawing(self, results: Any) -> list[Part]:
        """Return the organ, with each part's grade."""
        return []

    def grading(self, grade: int | None) -> Edit:
        """Return the edit that gives the whole case a grade, and brings all else in line."""
        return Edit("overall", grade)

    def summarise(self, timeline: Array, kept: Collection[float]) -> Summary:
        """Combine the frames, of which those at the `kept` times have a picture."""
        return coverage_of(timeline)

    def entering(
        self,
        values: dict[str, float | None],
        content: CaseContent,
        findings: Findings,
        data: Path,
        bundle: Path | None,
    ) -> Edit:
        """Return the edit that enters these numbers. `bundle` is the one that the settings name."""
        return Edit.entries(values)


class VideoProgram(Program[OwnManifest]):
    """A program that runs on an endoscope's video."""

    outlines_things: ClassVar[bool] = False  # the monitor then shows those, and no grade

    def at_site(self, bundle: Bundle, site: SiteProfile | None) -> "VideoProgram[OwnManifest]":
        """Return the program with whatever was fitted to this site's processor."""
        return self

    @abstractmethod
    def stream(self, first_item: int = 1) -> Stream:
        """Return a reader for one video, which numbers any items from `first_item`."""

    @abstractmethod
    def keeper(self) -> Keeper:
        """Return a chooser of one video's pictures."""

    def outlines(self, frame_result: FrameResult, located: LocatedFrame) -> list[Outline]:
        return []

    def item(self, frame_result: FrameResult, located: LocatedFrame) -> Item | None:
        """Return the item that a kept picture shows, if it is kept for one."""
        return None

    def stretch(self, timeline: Array, time: float) -> Span:
        """Return the span around a frame in which the view looked the same."""
        return time, time


class StillProgram(Program[OwnManifest]):
    """A program whose case is some still pictures, added by hand."""

    max_items: ClassVar[int]
    advice: ClassVar[str]  # to whoever adds the pictures

    def unreadable(self, name: str, cause: str) -> ForReview | None:
        """Return what takes the place of a picture that cannot be read, if anything must."""
        return None
