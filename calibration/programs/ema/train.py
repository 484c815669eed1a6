"""Cross-validate each method on labelled slides, and keep the best as a bundle."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from endoscore.calibration.data.datasets import check_classes
from endoscore.calibration.evaluation.formats import shown
from endoscore.calibration.evaluation.pages import render
from endoscore.calibration.evaluation.results import Evaluation, Table
from endoscore.calibration.evaluation.temperature import fit_temperature
from endoscore.calibration.export.bundling import reference_file, tolerances, write_bundle
from endoscore.calibration.programs.ema import classifiers, evaluation, graphs
from endoscore.calibration.programs.ema.classes import Polarity
from endoscore.calibration.programs.ema.program import Method, Options
from endoscore.calibration.programs.ema.slides import Slide
from endoscore.calibration.training.cluster import rank
from endoscore.calibration.training.run import TrainingRun
from endoscore.console import Stage, say
from endoscore.edge.media.photographs import read_field
from endoscore.edge.programs.ema import fields
from endoscore.edge.programs.ema.manifest import EmaManifest
from endoscore.edge.programs.ema.texture import describe
from endoscore.edge.scoring.analysis import softmax
from endoscore.engines.bundle import REFERENCE
from endoscore.errors import InputError
from endoscore.parallel import in_order
from endoscore.schema import Array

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
    """A trained classifier of any method."""

    scores: Callable[[Array], Array]  # of the slides at these places
    files: Callable[[], dict[str, bytes]]


class Data:
    """The slides that can be read, as each method takes them."""

    def __init__(self, slides: Sequence[Slide], options: Options) -> None:
        def look(slide: Slide) -> tuple[Array, Array, tuple[int, ...]] | None:
            if reason := fields.why_unreadable(green := read_field(slide.path)):
                say(f"{slide.path}: left out: {reason}")
                return None
            small = fields.network_input(green, fields.INPUT_SIZE).round().astype(np.uint8)
            return describe(green, *fields.UNSHARP), small, green.shape[::-1]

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
        self.polarity = Polarity.of(self.classes, options.positive or (), options.negative or ())
        self.labels = np.array([self.classes.index(slide.label) for slide in self.slides])
        self.groups = np.array([slide.group for slide in self.slides])
        features, pictures, sizes = zip(*(seen for _, seen in read), strict=True)
        self.features = np.array(features)
        self.pictures = np.array(pictures)
        [(self.field_size, _)] = Counter(sizes).most_common(1)


def _fit_published(data: Data, method: str, chosen: Array, seed: int) -> Fitted:
    fit, graph_of = PUBLISHED[method.removesuffix(UNDER_SAMPLED)]
    if method.endswith(UNDER_SAMPLED):
        chosen = chosen[
            classifiers.under_sampled(data.labels[chosen], data.classes, data.polarity, seed)
        ]
    model = fit(data.features[chosen], data.labels[chosen], data.groups[chosen], seed)

    def scores(features: Array) -> Array:
        return classifiers.scores_of(model, features, len(data.classes))

    def files() -> dict[str, bytes]:
        # Made-up descriptors around the mean: a bundle holds no slide's own.
        mean = data.features.mean(0)
        spread = data.features.std(0)
        inputs = (mean + spread * np.random.default_rng(0).normal(0, 0.5, (4, len(mean)))).astype(
            np.float32
        )
        return {"fp32.onnx": graph_of(model), REFERENCE: reference_file(inputs, scores(inputs))}

    return Fitted(lambda places: scores(data.features[places]), files)


def _fit_network(
    data: Data, chosen: Array, run: TrainingRun, time_share: float, stage: Stage
) -> Fitted:
    import torch

    from endoscore.calibration.export import to_onnx
    from endoscore.calibration.training.classifier import balanced_cross_entropy, fit_classifier
    from endoscore.calibration.training.cluster import best_device

    shares = np.eye(len(data.classes), dtype=np.float32)[data.labels[chosen]]
    network = fit_classifier(
        *(data.pictures[chosen], shares, len(data.classes)),
        lambda logits, wanted: balanced_cross_entropy(
            logits, wanted, logits.new_tensor(shares.sum(0))
        ),
        run.config(
            NETWORK_DRAWS * len(chosen), data.slides, chosen.tolist(), time_share=time_share
        ),
        stage(f"Training {run.backbone} on {len(chosen)} slides"),
    )

    def scores(places: Array) -> Array:
        batches = torch.from_numpy(data.pictures[places]).to(best_device()).split(16)
        return torch.cat([network(batch)[0] for batch in batches]).cpu().numpy()

    return Fitted(scores, lambda: to_onnx.bundle_files(network, EmaManifest))


def _results(
    metrics: dict[str, dict[str, Any]], best: str, folds: int, classes: tuple[str, ...]
) -> Evaluation:
    headings = "method", *(heading.replace("_", " ") for heading in evaluation.HEADLINE)
    rows = [
        (method, *(shown(its[name]) for name in evaluation.HEADLINE))
        for method, its in metrics.items()
    ]
    compared = Table(f"Methods, in {folds} folds by patient", headings, rows)
    kept = evaluation.tables_of(metrics[best], classes, f"Kept: {best}")
    lowest_kappa, _ = metrics[best]["intervals"]["kappa"]
    return Evaluation({**metrics[best], "method": best}, [compared, *kept], lowest_kappa > 0)


def train(
    slides: Sequence[Slide], run: TrainingRun, options: Options, stage: Stage
) -> Evaluation | None:
    stage(f"Describing {len(slides)} slides")
    data = Data(slides, options)
    wanted = [method.value for method in options.method or Method]
    plain = *data.polarity.positive, *data.polarity.negative
    if flagged := [name for name in data.classes if name not in plain]:
        say(f"Neither positive nor negative, so always flagged for a person: {', '.join(flagged)}.")
    count = min(classifiers.fewest_patients(data.labels, data.groups), MAX_FOLDS)
    folds = classifiers.folds_of(data.labels, data.groups, count, run.seed)
    methods = [
        name + variant for name in PUBLISHED if name in wanted for variant in ("", UNDER_SAMPLED)
    ]
    if "network" in wanted:
        methods.append("network")

    def fit(method: str, fold: int) -> Fitted:
        chosen = np.flatnonzero(folds != fold)
        if method == "network":
            return _fit_network(data, chosen, run, 1 / (count + 1 - fold), stage)
        return _fit_published(data, method, chosen, run.seed)

    metrics: dict[str, dict[str, Any]] = {}
    temperatures = {}
    for method in methods:
        stage(f"Cross-validating in {count} folds: {method}")
        scores = np.zeros((len(folds), len(data.classes)))
        for fold in range(count):
            scores[folds == fold] = fit(method, fold).scores(np.flatnonzero(folds == fold))
        temperatures[method] = fit_temperature(scores, data.labels, among=TEMPERATURES)
        metrics[method] = evaluation.metrics_of(
            data.labels,
            softmax(scores / temperatures[method]),
            data.groups,
            data.classes,
            data.polarity.positive,
        )
    best = max(
        methods, key=lambda method: (metrics[method]["balanced_accuracy"], metrics[method]["kappa"])
    )
    fitted = fit(best, count)  # the fold that holds nothing out
    if rank():
        return None

    stage(f"Exporting: {best}")
    manifest = EmaManifest.model_validate(
        {
            "backbone": run.backbone if best == "network" else f"RIC-LBP and {best}",
            "method": best.removesuffix(UNDER_SAMPLED),
            "input_size": fields.INPUT_SIZE,
            "tolerance": tolerances("int8") if best == "network" else {"fp32": 0.01},
            "files": {},
            "classes": data.classes,
            **data.polarity._asdict(),
            "unsharp": fields.UNSHARP,
            "field_size": data.field_size,
            "temperature": temperatures[best],
            "min_confidence": MIN_CONFIDENCE,
        }
    )
    results = _results(metrics, best, count, data.classes)
    method = (
        f"Cross-validated on {len(folds)} slides, with scaling, tuning and under-sampling inside "
        "the folds. The best method is chosen on the same folds, which flatters it a little."
    )
    write_bundle(
        run.out,
        fitted.files(),
        manifest,
        render("program_card.md", manifest=manifest, results=results, method=method),
    )
    return results
