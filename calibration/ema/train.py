"""Cross-validate each method on labelled slides, and keep the best as a bundle."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from calibration.bundling import reference_file, tolerances, write_bundle
from calibration.cluster import rank
from calibration.datasets import check_classes
from calibration.ema import classifiers, evaluation, graphs
from calibration.ema.slides import Slide
from calibration.figures import shown
from calibration.fitting import fit_temperature
from calibration.pages import render
from calibration.plan import Plan
from calibration.results import Results, Table
from edge.parallel import in_order
from edge.programs import ema
from edge.scoring.gate import softmax
from edge.scoring.texture import describe
from edge.video.photographs import read_field
from engines.bundle import REFERENCE
from engines.console import Stage, say
from engines.errors import InputError
from engines.manifest import EmaManifest
from engines.runner import Array

MAX_FOLDS = 10
MIN_CONFIDENCE = 0.9
TEMPERATURES = np.geomspace(0.005, 20, 200)
NETWORK_DRAWS = 15  # for each slide
UNDER_SAMPLED = ", negatives under-sampled"
PUBLISHED = {
    "svm": (classifiers.fit_svm, graphs.svm_graph),
    "adaboost": (classifiers.fit_adaboost, graphs.adaboost_graph),
}


class Fitted(NamedTuple):
    scores: Callable[[Array], Array]  # of the slides at these places
    files: Callable[[], dict[str, bytes]]


class Data:
    """The slides that can be read, as each method takes them."""

    def __init__(self, slides: Sequence[Slide]) -> None:
        def look(slide: Slide) -> tuple[Array, Array, tuple[int, ...]] | None:
            if reason := ema.why_unreadable(green := read_field(slide.path)):
                say(f"{slide.path}: left out: {reason}")
                return None
            small = ema.network_input(green, ema.INPUT_SIZE).round().astype(np.uint8)
            return describe(green, *ema.UNSHARP), small, green.shape[::-1]

        read = [(slide, seen) for slide, seen in in_order(look, slides) if seen]
        self.slides = [slide for slide, _ in read]
        self.classes = check_classes(slide.label for slide in self.slides)
        patients = Counter(
            label for label, _ in {(slide.label, slide.group) for slide in self.slides}
        )
        if len(self.classes) < 2 or min(patients.values()) < 2:
            counts = ", ".join(f"{label} {count}" for label, count in patients.items()) or "none"
            raise InputError(
                f"two classes are needed, each of two patients or more, "
                f"and there are: {counts}. Add slides."
            )
        self.labels = np.array([self.classes.index(slide.label) for slide in self.slides])
        self.groups = np.array([slide.group for slide in self.slides])
        features, pictures, sizes = zip(*(seen for _, seen in read), strict=True)
        self.features, self.pictures = np.array(features), np.array(pictures)
        [(self.field_size, _)] = Counter(sizes).most_common(1)


def _fit_published(data: Data, method: str, chosen: Array, seed: int) -> Fitted:
    fit, graph_of = PUBLISHED[method.removesuffix(UNDER_SAMPLED)]
    if method.endswith(UNDER_SAMPLED):
        chosen = chosen[classifiers.under_sampled(data.labels[chosen], data.classes, seed)]
    model = fit(data.features[chosen], data.labels[chosen], data.groups[chosen], seed)

    def scores(features: Array) -> Array:
        return classifiers.scores_of(model, features, len(data.classes))

    def files() -> dict[str, bytes]:
        # Made-up descriptors around the mean: a bundle holds no slide's own.
        mean, spread = data.features.mean(0), data.features.std(0)
        inputs = (mean + spread * np.random.default_rng(0).normal(0, 0.5, (4, len(mean)))).astype(
            np.float32
        )
        return {"fp32.onnx": graph_of(model), REFERENCE: reference_file(inputs, scores(inputs))}

    return Fitted(lambda places: scores(data.features[places]), files)


def _fit_network(data: Data, chosen: Array, plan: Plan, time_share: float, stage: Stage) -> Fitted:
    import torch

    from calibration import export
    from calibration.classifying import balanced_cross_entropy, fit_classifier
    from calibration.cluster import best_device

    shares = np.eye(len(data.classes), dtype=np.float32)[data.labels[chosen]]
    network = fit_classifier(
        *(data.pictures[chosen], shares, len(data.classes)),
        lambda logits, wanted: balanced_cross_entropy(
            logits, wanted, logits.new_tensor(shares.sum(0))
        ),
        plan.recipe(
            NETWORK_DRAWS * len(chosen), data.slides, chosen.tolist(), time_share=time_share
        ),
        stage(f"Training {plan.backbone} on {len(chosen)} slides"),
    )

    def scores(places: Array) -> Array:
        batches = torch.from_numpy(data.pictures[places]).to(best_device()).split(16)
        return torch.cat([network(batch)[0] for batch in batches]).cpu().numpy()

    return Fitted(scores, lambda: export.bundle_files(network, EmaManifest))


def _results(
    figures: dict[str, dict[str, Any]], best: str, folds: int, classes: tuple[str, ...]
) -> Results:
    headings = "method", *(one.replace("_", " ") for one in evaluation.HEADLINE)
    rows = [
        (method, *(shown(its[name]) for name in evaluation.HEADLINE))
        for method, its in figures.items()
    ]
    compared = Table(f"Methods, in {folds} folds by patient", headings, rows)
    kept = evaluation.tables_of(figures[best], classes, f"Kept: {best}")
    lowest_kappa, _ = figures[best]["intervals"]["kappa"]
    return Results({**figures[best], "method": best}, [compared, *kept], lowest_kappa > 0)


def train(
    slides: Sequence[Slide], plan: Plan, wanted: Sequence[str], stage: Stage
) -> Results | None:
    stage(f"Describing {len(slides)} slides")
    data = Data(slides)
    if flagged := ema.flagged_classes(data.classes):
        say(f"Neither positive nor negative, so always flagged for a person: {', '.join(flagged)}.")
    count = min(classifiers.fewest_patients(data.labels, data.groups), MAX_FOLDS)
    folds = classifiers.folds_of(data.labels, data.groups, count, plan.seed)
    methods = [
        name + variant for name in PUBLISHED if name in wanted for variant in ("", UNDER_SAMPLED)
    ]
    if "network" in wanted:
        methods.append("network")

    def fit(method: str, fold: int) -> Fitted:
        chosen = np.flatnonzero(folds != fold)
        if method == "network":
            return _fit_network(data, chosen, plan, 1 / (count + 1 - fold), stage)
        return _fit_published(data, method, chosen, plan.seed)

    figures: dict[str, dict[str, Any]] = {}
    temperatures = {}
    for method in methods:
        stage(f"Cross-validating in {count} folds: {method}")
        scores = np.zeros((len(folds), len(data.classes)))
        for fold in range(count):
            scores[folds == fold] = fit(method, fold).scores(np.flatnonzero(folds == fold))
        temperatures[method] = fit_temperature(scores, data.labels, among=TEMPERATURES)
        figures[method] = evaluation.figures_of(
            data.labels, softmax(scores / temperatures[method]), data.groups, data.classes
        )
    best = max(
        methods, key=lambda method: (figures[method]["balanced_accuracy"], figures[method]["kappa"])
    )
    fitted = fit(best, count)  # the fold that holds nothing out
    if rank():
        return None

    stage(f"Exporting: {best}")
    manifest = EmaManifest.model_validate(
        {
            "backbone": plan.backbone if best == "network" else f"RIC-LBP and {best}",
            "method": best.removesuffix(UNDER_SAMPLED),
            "input_size": ema.INPUT_SIZE,
            "tolerance": tolerances("int8") if best == "network" else {"fp32": 0.01},
            "files": {},
            "classes": data.classes,
            "unsharp": ema.UNSHARP,
            "field_size": data.field_size,
            "temperature": temperatures[best],
            "min_confidence": MIN_CONFIDENCE,
        }
    )
    results = _results(figures, best, count, data.classes)
    method = (
        f"Cross-validated on {len(folds)} slides, with scaling, tuning and under-sampling inside "
        "the folds. The best method is chosen on the same folds, which flatters it a little."
    )
    write_bundle(
        plan.out,
        fitted.files(),
        manifest,
        render("program_card.md", manifest=manifest, results=results, method=method),
    )
    return results
