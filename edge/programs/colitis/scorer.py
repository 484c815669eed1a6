"""The one path from a frame to its grade, for training, files and the live loop alike."""

from dataclasses import dataclass

from endoscore.edge.programs.colitis.manifest import ColitisManifest, manifest_at_site
from endoscore.edge.programs.colitis.prediction import Prediction, predict
from endoscore.edge.scoring.locator import LocatedFrame, Locator
from endoscore.edge.scoring.site import SiteProfile
from endoscore.engines.bundle import Bundle


@dataclass(frozen=True, kw_only=True)
class Scorer(Locator):
    """A colitis network with its thresholds, as they apply at one site."""

    manifest: ColitisManifest

    @classmethod
    def on_cpu(cls, bundle: Bundle, site: SiteProfile | None = None) -> "Scorer":
        return cls(Locator.of(bundle).analyser, site, manifest=manifest_at_site(bundle, site))

    def predict_still(self, located: LocatedFrame) -> Prediction:
        return predict(self.analyse(located), self.manifest)
