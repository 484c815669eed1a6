"""The scales, the views and the segments of a colonoscopy for colitis."""

from collections.abc import Mapping

from endoscore.edge.programs.codes import Code, Examination
from endoscore.edge.programs.colitis.manifest import Timing
from endoscore.edge.scoring.scale import Grade, Scale

# Okabe-Ito colours, which stay apart for colour-blind readers and all carry a black numeral.
MAYO = Scale(
    name="Mayo",
    grades=(
        Grade(name="normal or inactive", colour="#009E73"),
        Grade(name="mild", colour="#56B4E9"),
        Grade(name="moderate", colour="#F0E442"),
        Grade(name="severe", colour="#D55E00"),
    ),
)

INPUT_SIZE = 192

# The classes of the view head. All but the first are reasons to give no grade.
VIEWS = (
    "usable",
    "blur",
    "wall contact",
    "dark",
    "glare",
    "water or bubbles",
    "stool",
    "dye",
    "narrow-band light",
    "instrument",
    "not colitis",  # a large polyp or a tumour
    "out of body",
)

# The longest window in which three seconds of ulcers show as a 3. A two-second look gets a grade.
TIMING = Timing(
    flash_s=0.25, window_s=3.0, min_run_s=1.8, gap_s=0.5, evidence_count=6, evidence_apart_s=2.0
)

SEGMENT_CODES = {
    "rectum": Code("snomed", "34402009", "Rectum"),
    "sigmoid": Code("snomed", "60184004", "Sigmoid colon"),
    "descending": Code("snomed", "32622004", "Descending colon"),
    "transverse": Code("snomed", "485005", "Transverse colon"),
    "ascending": Code("snomed", "9040008", "Ascending colon"),
}
SEGMENTS = tuple(SEGMENT_CODES)
MAX_EXTENT_CM = 200

COLON = Code("snomed", "71854001", "Colon")
EXAMINATIONS = {
    "colonoscopy": Examination(
        Code("loinc", "18746-8", "Colonoscopy study"),
        Code("snomed", "73761001", "Colonoscopy"),
        COLON,
    ),
    "sigmoidoscopy": Examination(
        Code("loinc", "18753-4", "Flexible sigmoidoscopy study"),
        Code("snomed", "44441009", "Sigmoidoscopy"),
        COLON,
    ),
}
# What an endoscopy report says beside the grade: each with its title and its choices.
DETAILS = {
    "procedure": ("Procedure", tuple(EXAMINATIONS)),
    "reached": ("Extent reached", (*SEGMENTS, "caecum", "ileum")),
    "preparation": ("Bowel preparation", ("good", "fair", "poor")),
    "biopsies": ("Biopsies", ("taken", "none")),
}

# Entered by the clinician. It is never derived from the Mayo score.
UCEIS = {
    "vessels": ("normal", "patchy loss", "lost"),
    "bleeding": ("none", "clots", "some liquid", "frank"),
    "ulcers": ("none", "erosions", "shallow", "deep"),
}


def modified_mayo(grades: Mapping[str, int | None], extent_cm: int | None) -> float | None:
    """Return the MMES of Lobatón et al., which needs every segment, and the extent of disease."""
    seen = [grade for segment in SEGMENTS if (grade := grades.get(segment)) is not None]
    if len(seen) < len(SEGMENTS):
        return None
    inflamed = sum(grade > 0 for grade in seen)
    if not inflamed:
        return 0.0
    return None if extent_cm is None else round(sum(seen) * extent_cm / 10 / inflamed, 1)
