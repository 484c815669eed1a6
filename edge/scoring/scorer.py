"""The one path from a frame to its analysis, for training, files and the live loop alike."""

from dataclasses import dataclass
from typing import NamedTuple

from edge.scoring.analysis import Analyser, Analysis, CpuAnalyser
from edge.scoring.frame import Area, Frame
from edge.scoring.gate import Verdict, judge
from edge.scoring.layout import LayoutTracker, find_layout
from edge.scoring.lettering import find_lettering
from edge.scoring.redact import redacted_jpeg
from edge.scoring.site import SiteProfile, manifest_at_site
from engines.bundle import Bundle
from engines.manifest import ColitisManifest
from engines.onnx_runner import OnnxRunner
from engines.runner import Array


class Shot(NamedTuple):
    """A frame, and where on it things are."""

    frame: Frame
    picture: Area | None
    inset: Area | None = None
    text_masks: tuple[Area, ...] = ()
    earlier: tuple[Array, ...] = ()  # the screen some seconds before, to tell text from glints

    def copy(self) -> "Shot":
        return self._replace(frame=self.frame.copy())

    def jpeg(self) -> bytes:
        masks = *self.text_masks, *find_lettering(self.frame, self.earlier)
        return redacted_jpeg(self.frame, self.picture or self.frame.screen, masks)


@dataclass(frozen=True)
class Locator:
    analyser: Analyser
    site: SiteProfile | None = None

    def locate(self, frame: Frame, tracker: LayoutTracker | None = None) -> Shot:
        """Find the picture. A video passes its tracker, which remembers the frames before."""
        site = self.site if self.site and self.site.describes(frame) else None
        frame = site.recolour(frame) if site else frame
        layout = tracker.follow(frame) if tracker else find_layout(frame)
        picture, masks = (site.picture, site.text_masks) if site else (layout.picture, ())
        earlier = tracker.screens.before(frame) if tracker else ()
        return Shot(frame, picture, layout.inset, masks, earlier)

    def analyse(self, shot: Shot) -> Analysis | None:
        return self.analyser.analyse(shot.frame, shot.picture) if shot.picture else None


@dataclass(frozen=True, kw_only=True)
class Scorer(Locator):
    manifest: ColitisManifest

    @classmethod
    def on_cpu(cls, bundle: Bundle, site: SiteProfile | None = None) -> "Scorer":
        manifest = manifest_at_site(bundle, site)
        return cls(
            CpuAnalyser(OnnxRunner.open(bundle), manifest.input_size), site, manifest=manifest
        )

    def judge_still(self, shot: Shot) -> Verdict:
        return judge(self.analyse(shot), self.manifest)
