"""The one path from a frame to its analysis, for training, files and the live loop alike."""

from dataclasses import dataclass
from typing import NamedTuple

from endoscore.edge.scoring.analysis import Analyser, Analysis, CpuAnalyser
from endoscore.edge.scoring.frame import Area, Frame
from endoscore.edge.scoring.frame_result import NO_PICTURE
from endoscore.edge.scoring.layout import LayoutTracker, find_layout
from endoscore.edge.scoring.preprocess import preprocess
from endoscore.edge.scoring.redact import blacken, jpeg_without_text, mucosa_alone
from endoscore.edge.scoring.site import SiteProfile
from endoscore.engines.bundle import Bundle
from endoscore.engines.runtime.onnx_runner import OnnxRunner
from endoscore.schema import Array


class LocatedFrame(NamedTuple):
    """A frame, and where on it things are."""

    frame: Frame
    picture: Area | None
    inset: Area | None = None
    text_masks: tuple[Area, ...] = ()
    problem: str = NO_PICTURE  # why, if there is no picture

    @property
    def area(self) -> Area:
        """Return the picture or, where none was found, the whole screen."""
        return self.picture or self.frame.screen

    def network_input(self, size: int) -> Array:
        return preprocess(self.frame, self.area, size)

    def copy(self) -> "LocatedFrame":
        return self._replace(frame=self.frame.copy())

    def mucosa(self) -> Array:
        """Return the field of view, in which there may still be text."""
        return blacken(mucosa_alone(self.frame, self.area), self.text_masks, self.area)

    def jpeg(self) -> bytes:
        """Return the picture as it may be stored. Finding text is too slow for every frame."""
        return jpeg_without_text(self.mucosa())


def locate(
    frame: Frame, site: SiteProfile | None = None, tracker: LayoutTracker | None = None
) -> LocatedFrame:
    """Find the picture. A video passes its tracker, which remembers the frames before."""
    site = site if site and site.describes(frame) else None
    frame = site.recolour(frame) if site else frame
    layout = tracker.follow(frame) if tracker else find_layout(frame)
    if site:
        return LocatedFrame(frame, site.picture, layout.inset, site.text_masks)
    return LocatedFrame(frame, layout.picture, layout.inset, (), layout.problem)


@dataclass(frozen=True)
class Locator:
    """Finds the picture on a site's screen, and runs a network on it."""

    analyser: Analyser
    site: SiteProfile | None = None

    @staticmethod
    def of(bundle: Bundle, site: SiteProfile | None = None) -> "Locator":
        """Return one that runs the bundle on the CPU."""
        return Locator(CpuAnalyser(OnnxRunner.open(bundle), bundle.manifest.input_size), site)

    def locate(self, frame: Frame, tracker: LayoutTracker | None = None) -> LocatedFrame:
        return locate(frame, self.site, tracker)

    def analyse(self, located: LocatedFrame) -> Analysis | str:
        """Return the frame's analysis or, where it has no one picture, the reason."""
        if located.picture is None:
            return located.problem
        return self.analyser.analyse(located.frame, located.picture)
