"""Fit a site profile to a survey. This runs on the box, so it uses no PyTorch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calibration.datasets import Example
from calibration.fitting import analyse_picture, fit_temperature
from calibration.survey import Survey
from edge.parallel import in_order
from edge.scoring.analysis import Analysis
from edge.scoring.frame import Colour, Frame
from edge.scoring.gate import grade_chances, judge, measure
from edge.scoring.scorer import Scorer
from edge.scoring.site import EngineFit, SiteProfile, manifest_at_site
from edge.video.stills import read_still
from engines.bundle import Bundle
from engines.errors import InputError
from engines.manifest import ColitisManifest, Gate

MIN_FOOTAGE_S = 15
MIN_GRADED = 30
MOST_SHIFT = 2.0  # unlabelled footage may be mostly bad, so it can move a limit only so far


@dataclass(frozen=True)
class Calibration:
    profile: SiteProfile
    changes: list[tuple[str, str, str]]  # what, before and after


def _too_little(seconds: float) -> InputError:
    return InputError(
        f"too little footage: {seconds:.0f} s of moving, usable view, and {MIN_FOOTAGE_S} s is the "
        "least. Record a few minutes inside the bowel."
    )


def _fit_gate(analyses: Sequence[Analysis], manifest: ColitisManifest, sample_s: float) -> Gate:
    gate = manifest.gate
    verdicts = [judge(analysis, manifest) for analysis in analyses]
    floor = gate.min_usable / MOST_SHIFT
    likely = [one for one, seen in enumerate(verdicts) if seen.in_body and seen.usable >= floor]
    if len(likely) * sample_s < MIN_FOOTAGE_S:
        raise _too_little(len(likely) * sample_s)
    usable = [verdicts[one].usable for one in likely]
    sharpness = np.median([measure(analyses[one].tiles).sharpness for one in likely])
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
    analysed = in_order(lambda one: analyse_picture(scorer.analyser, read_still(one.path)), graded)
    logits = [analysis.logits.grade for _, analysis in analysed]
    grades, scale = np.array([one.grade for one in graded], float), scorer.manifest.scale
    return fit_temperature(np.array(logits), grades, lambda one: grade_chances(one, scale))


def _describe(
    colour: Colour, manifest: ColitisManifest, analyses: Sequence[Analysis]
) -> dict[str, str]:
    verdicts = [judge(analysis, manifest) for analysis in analyses]
    severities = [verdict.severity for verdict in verdicts if not verdict.reason]
    return {
        "colour": f"{colour.matrix}, {'full' if colour.full_range else 'limited'} range",
        "least sharpness": f"{manifest.gate.min_sharpness:.1f}",
        "least usable": f"{manifest.gate.min_usable:.2f}",
        "temperature": f"{manifest.site_temperature or manifest.temperature:.2f}",
        "assessable": f"{len(severities) / len(verdicts):.0%}",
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
            for _, done in in_order(lambda one: scorer.analyser.analyse(one, one.screen), frames)
        ]

    declared, colour = survey.samples[0].colour, survey.colour()
    before = analyse(declared)
    after = before if colour == declared else analyse(colour)
    profile = SiteProfile(
        screen=survey.screen[2:],
        picture=survey.picture(),
        text_masks=survey.text_masks(),
        matrix="bt601" if colour.matrix == "rgb" else colour.matrix,
        full_range=colour.full_range,
        fit=EngineFit(
            engine=bundle.id,
            gate=_fit_gate(after, manifest, survey.sample_s),
            temperature=manifest.temperature
            if graded is None
            else _fit_temperature(scorer, graded),
        ),
    )
    was = _describe(declared, manifest, before)
    now = _describe(colour, manifest_at_site(bundle, profile), after)
    x, y, width, height = profile.picture
    changes = [
        ("picture", "found as it plays", f"{width} x {height} at {x}, {y}"),
        ("text masks", "none", str(len(profile.text_masks))),
        *((name, was[name], now[name]) for name in was),
    ]
    return Calibration(profile, changes)
