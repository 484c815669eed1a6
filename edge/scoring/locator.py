"""The one path from a frame to its analysis, for training, files and the live loop alike."""

from dataclasses import dataclass
from typing import NamedTuple

from endoscore.edge.scoring.analysis import Analyser, Analysis
from endoscore.edge.scoring.burned_in_text import find_burned_in_text
from endoscore.edge.scoring.frame import Area, Frame
from endoscore.edge.scoring.layout import LayoutTracker, find_layout
from endoscore.edge.scoring.preprocess import preprocess
from endoscore.edge.scoring.redact import redacted_jpeg
from endoscore.edge.scoring.site import SiteProfile
from endoscore.schema import Array


class LocatedFrame(NamedTuple):
    """A frame, and where on it things are."""

    frame: Frame
    picture: Area | None
    inset: Area | None = None
    text_masks: tuple[Area, ...] = ()
    earlier: tuple[Array, ...] = ()  # the screen some seconds before, to tell text from glints

    @property
    def area(self) -> Area:
        """Return the picture or, where none was found, the whole screen."""
        return self.picture or self.frame.screen

    def network_input(self, size: int) -> Array:
        return preprocess(self.frame, self.area, size)

    def copy(self) -> "LocatedFrame":
        return self._replace(frame=self.frame.copy())

    def jpeg(self) -> bytes:
        masks = *self.text_masks, *find_burned_in_text(self.frame, self.earlier)
        return redacted_jpeg(self.frame, self.area, masks)


def locate(
    frame: Frame, site: SiteProfile | None = None, tracker: LayoutTracker | None = None
) -> LocatedFrame:
    """Find the picture. A video passes its tracker, which remembers the frames before."""
    site = site if site and site.describes(frame) else None
    frame = site.recolour(frame) if site else frame
    layout = tracker.follow(frame) if tracker else find_layout(frame)
    earlier = tracker.screens.before(frame) if tracker else ()
    if site:
        return LocatedFrame(frame, site.picture, layout.inset, site.text_masks, earlier)
    return LocatedFrame(frame, layout.picture, layout.inset, (), earlier)


@dataclass(frozen=True)
class Locator:
    """Finds the picture on a site's screen, and runs a network on it."""

    analyser: Analyser
    site: SiteProfile | None = None

    def locate(self, frame: Frame, tracker: LayoutTracker | None = None) -> LocatedFrame:
        return locate(frame, self.site, tracker)

    def analyse(self, located: LocatedFrame) -> Analysis | None:
        return self.analyser.analyse(located.frame, located.picture) if located.picture else None
