"""What a colitis bundle says about its model."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from endoscore.edge.scoring.scale import Scale
from endoscore.edge.scoring.site import Gate, SiteProfile
from endoscore.engines.bundle import Bundle
from endoscore.engines.manifest import Manifest
from endoscore.schema import Record

View = Annotated[str, Field(pattern=r"^[a-z -]{1,20}$")]


class Timing(Record):
    """How frames combine into the grade on the monitor, and how the evidence is spaced."""

    flash_s: PositiveFloat
    window_s: PositiveFloat
    min_run_s: PositiveFloat
    gap_s: PositiveFloat
    evidence_count: PositiveInt
    evidence_apart_s: PositiveFloat


class Weighing(Record):
    """What it takes for a procedure to reach one grade.

    Each second of footage adds its severity, less the grade's threshold and the `doubt`, to a sum
    that never falls below zero. That is the log-odds of the grade, up to a factor.
    """

    doubt: float
    most_against: PositiveFloat  # calm mucosa is mostly another place, so it takes off little
    needed: PositiveFloat  # the sum that sets the grade in ten minutes of footage


# For grades 1, 2 and 3 or more, from among those that `benchmarks/procedures.py` finds good enough.
WEIGHINGS = (
    Weighing(doubt=0.0, most_against=0.3, needed=6.0),
    Weighing(doubt=0.2, most_against=0.2, needed=1.0),
    Weighing(doubt=0.0, most_against=0.1, needed=1.0),
)


class ColitisManifest(Manifest):
    """A grading model's scale and thresholds, and its rule for a procedure."""

    OUTPUTS = ("grade_logits", "view_logits")
    LIVE = True
    FORMAT = 2

    program: Literal["colitis"] = "colitis"
    scale: Scale
    views: tuple[View, ...]  # the view head's classes: usable first, and out of the body last
    temperature: PositiveFloat
    site_temperature: PositiveFloat | None = None  # changes certainty, and never a grade
    # The severity at which each grade but the lowest begins.
    thresholds: tuple[float, ...] = Field(alias="cuts")
    gate: Gate
    timing: Timing
    # From format 2. A case that was stored before has none, and is scored by its peak.
    weighings: tuple[Weighing, ...] = WEIGHINGS

    @property
    def logit_counts(self) -> list[int]:
        return [sum(self.scale.heads), len(self.views)]

    @model_validator(mode="after")
    def _thresholds_rise(self) -> "ColitisManifest":
        if len(self.thresholds) != len(self.scale.grades) - 1 or list(self.thresholds) != sorted(
            self.thresholds
        ):
            raise ValueError("cuts must rise, with one between each pair of grades")
        return self


def manifest_at_site(bundle: Bundle, site: SiteProfile | None) -> ColitisManifest:
    """Return the bundle's manifest, with the site's thresholds if they were fitted to it."""
    manifest = bundle.manifest_of(ColitisManifest)
    if site is None or site.fit is None or not site.fits(bundle):
        return manifest
    fitted = {"gate": site.fit.gate, "site_temperature": site.fit.temperature}
    return manifest.model_copy(update=fitted)
