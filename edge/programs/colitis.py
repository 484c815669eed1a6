"""Ulcerative colitis: the Mayo endoscopic subscore of white-light colonoscopy."""

from engines.manifest import Grade, Scale, Timing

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
    "out of body",
)

# `benchmarks/procedures.py` shows how the window and the minimum run were chosen.
TIMING = Timing(
    flash_s=0.25, window_s=3.0, min_run_s=1.8, gap_s=0.5, evidence_count=6, evidence_apart_s=2.0
)
