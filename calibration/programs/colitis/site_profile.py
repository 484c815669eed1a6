"""Fit a site profile to a survey. This runs on the box, so it uses no PyTorch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from endoscore.calibration.data.datasets import Example
from endoscore.calibration.evaluation.temperature import fit_temperature
from endoscore.calibration.site.survey import Survey
from endoscore.edge.media.stills import read_still
from endoscore.edge.programs.colitis.manifest import ColitisManifest, manifest_at_site
from endoscore.edge.programs.colitis.prediction import grade_probabilities, predict
from endoscore.edge.programs.colitis.scorer import Scorer
from endoscore.edge.scoring.analysis import Analysis
from endoscore.edge.scoring.frame import Colour, Frame
from endoscore.edge.scoring.preprocess import measure
from endoscore.edge.scoring.site import EngineFit, Gate, SiteProfile
from endoscore.engines.bundle import Bundle
from endoscore.errors import InputError
from endoscore.parallel import in_order
from endoscore.schema import Array

MIN_FOOTAGE_S = 15
MIN_GRADED = 30
MOST_SHIFT = 2.0  # unlabelled footage may be mostly bad, so it can move a limit only so far


@dataclass(frozen=True)
class Calibration:
    """A new site profile, and what it changes."""

    profile: SiteProfile
    changes: list[tuple[str, str, str]]  # what, before and after


def _too_little(seconds: float) -> InputError:
    return InputError(
        f"too little footage: {seconds:.0f} s of moving, usable view, and {MIN_FOOTAGE_S} s is the "
        "least. Record a few minutes inside the bowel."
    )


def _fit_gate(analyses: Sequence[Analysis], manifest: ColitisManifest, sample_s: float) -> Gate:
    gate = manifest.gate
    predictions = [predict(analysis, manifest) for analysis in analyses]
    floor = gate.min_usable / MOST_SHIFT
    likely = [
        place for place, seen in enumerate(predictions) if seen.in_body and seen.usable >= floor
    ]
    if len(likely) * sample_s < MIN_FOOTAGE_S:
        raise _too_little(len(likely) * sample_s)
    usable = [predictions[place].usable for place in likely]
    sharpness = np.median([measure(analyses[place].tiles).sharpness for place in likely])
    limits = gate.min_sharpness / MOST_SHIFT, gate.min_sharpness * MOST_SHIFT
    return gate.model_copy(
        update={
            "min_usable": round(min(float(np.quantile(usable, 0.25)), gate.min_usable), 3),
            "min_sharpness": round(float(np.clip(sharpness / 8, *limits)), 3),
        }
    )


def _fit_temperature(scorer: Scorer, graded: Sequence[Example]) -> float:
    if len(graded) < MIN_GRADED:
        raise InputError(
            f"only {len(graded)} graded stills, and {MIN_GRADED} are needed. Add some."
        )

    def logits_of(example: Example) -> Array:
        located = scorer.locate(read_still(example.path))
        return scorer.analyser.analyse(located.frame, located.area).logits.grade

    logits = [its for _, its in in_order(logits_of, graded)]
    grades = np.array([example.grade for example in graded], float)
    scale = scorer.manifest.scale
    return fit_temperature(
        np.array(logits), grades, lambda scaled: grade_probabilities(scaled, scale)
    )


def _describe(
    colour: Colour, manifest: ColitisManifest, analyses: Sequence[Analysis]
) -> dict[str, str]:
    predictions = [predict(analysis, manifest) for analysis in analyses]
    severities = [prediction.severity for prediction in predictions if not prediction.reason]
    return {
        "colour": f"{colour.matrix}, {'full' if colour.full_range else 'limited'} range",
        "least sharpness": f"{manifest.gate.min_sharpness:.1f}",
        "least usable": f"{manifest.gate.min_usable:.2f}",
        "temperature": f"{manifest.site_temperature or manifest.temperature:.2f}",
        "assessable": f"{len(severities) / len(predictions):.0%}",
        "mean severity": f"{np.mean(severities):.2f}" if severities else "none",
    }


def calibrate(survey: Survey, bundle: Bundle, graded: Sequence[Example] | None) -> Calibration:
    if len(survey.samples) * survey.sample_s < MIN_FOOTAGE_S or survey.screen is None:
        raise _too_little(len(survey.samples) * survey.sample_s)
    scorer = Scorer.on_cpu(bundle)
    manifest = scorer.manifest

    def analyse(colour: Colour) -> list[Analysis]:
        frames = (Frame(sample.planes, colour) for sample in survey.samples)
        return [
            done
            for _, done in in_order(
                lambda frame: scorer.analyser.analyse(frame, frame.screen), frames
            )
        ]

    declared = survey.samples[0].colour
    colour = survey.colour()
    before = analyse(declared)
    after = before if colour == declared else analyse(colour)
    profile = SiteProfile(
        screen=survey.screen[2:],
        picture=survey.picture(),
        text_masks=survey.text_masks(),
        matrix="bt601" if colour.matrix == "rgb" else colour.matrix,
        full_range=colour.full_range,
    )
    temperature = manifest.temperature
    if graded is not None:
        temperature = _fit_temperature(replace(scorer, site=profile), graded)
    gate = _fit_gate(after, manifest, survey.sample_s)
    fit = EngineFit(engine=bundle.id, gate=gate, temperature=temperature)
    profile = profile.model_copy(update={"fit": fit})
    was = _describe(declared, manifest, before)
    now = _describe(colour, manifest_at_site(bundle, profile), after)
    x, y, width, height = profile.picture
    changes = [
        ("picture", "found as it plays", f"{width} x {height} at {x}, {y}"),
        ("text masks", "none", str(len(profile.text_masks))),
        *((name, was[name], now[name]) for name in was),
    ]
    return Calibration(profile, changes)
