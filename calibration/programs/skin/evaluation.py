"""The acceptance of each sign: against its limit, the best constant answer, and the raters."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any

import cv2
import numpy as np

from endoscore.calibration.evaluation.metrics import bootstrap, overall
from endoscore.calibration.evaluation.results import Evaluation, Table
from endoscore.calibration.programs.skin.labels import Rated
from endoscore.edge.media.photographs import read_photograph
from endoscore.edge.programs.skin.manifest import Sign, SkinManifest
from endoscore.edge.programs.skin.reader import network_input, why_unreadable
from endoscore.edge.programs.skin.signs import by_sign
from endoscore.edge.scoring.agreement import confusion, ratio
from endoscore.engines.runtime.runner import Runner
from endoscore.parallel import in_order
from endoscore.schema import Array

MAX_RMAE, MIN_BALANCED_ACCURACY = 20.0, 60.0  # per cent, and both strict
MIN_PHOTOGRAPHS = 10


def _turned(picture: Array, degrees: float) -> Array:
    turn = cv2.getRotationMatrix2D((len(picture) / 2,) * 2, degrees, 1)
    return cv2.warpAffine(picture, turn, picture.shape[:2], borderMode=cv2.BORDER_REFLECT)


def _lit(*gains: float) -> Callable[[Array], Array]:
    return lambda picture: cv2.transform(picture, np.diag(gains))


CHANGES: dict[str, list[Callable[[Array], Array]]] = {
    "lighting": [
        _lit(0.75, 0.75, 0.75),
        _lit(1.2, 1.2, 1.2),
        _lit(1.08, 1, 0.9),
        _lit(0.92, 1, 1.1),
    ],
    "rotation": [np.rot90, lambda picture: _turned(picture, 30)],
}


def rmae(truth: Array, predicted: Array, sign: Sign) -> float:
    return 100 * ratio(np.abs(predicted - truth).sum(), len(truth) * (len(sign.levels) - 1))


def balanced_accuracy(truth: Array, predicted: Array, sign: Sign) -> float:
    return 100 * overall(confusion(truth, predicted, len(sign.levels)))["balanced_accuracy"]


def _difference(pairs: Sequence[tuple[float, float]], sign: Sign) -> float:
    """Return the RMAE between two opinions or, for categories, how often they differ."""
    one, other = np.reshape(pairs, (-1, 2)).T
    return rmae(one, other, sign) if sign.graded else 100 * ratio((one != other).sum(), len(one))


def why_withheld(sign: Sign, value: float, constant: float, count: int) -> str:
    if count < MIN_PHOTOGRAPHS:
        return f"only {count} held-out photographs"
    if sign.graded and not value < MAX_RMAE:
        return f"its error of {value:.1f}% is not under {MAX_RMAE:g}%"
    if not sign.graded and not value > MIN_BALANCED_ACCURACY:
        return f"its balanced accuracy of {value:.1f}% is not over {MIN_BALANCED_ACCURACY:g}%"
    return (
        ""
        if (value < constant if sign.graded else value > constant)
        else "no better than a constant answer"
    )


def _metrics(sign: Sign, photographs: Sequence[Rated], probabilities: Array) -> dict[str, Any]:
    """`chances` is photographs x versions x levels, the first version being the plain one."""
    truth = np.array([photograph.consensus(sign) for photograph in photographs], float)
    rated = np.flatnonzero(~np.isnan(truth)).tolist()
    photographs = [photographs[at] for at in rated]
    truth = truth[rated]
    probabilities = probabilities[rated]
    measure, name = (rmae, "rmae") if sign.graded else (balanced_accuracy, "balanced_accuracy")
    predicted = probabilities.argmax(axis=2)
    levels = np.arange(len(sign.levels))
    constants = [measure(truth, np.full(len(truth), level), sign) for level in levels]
    value = measure(truth, predicted[:, 0], sign)
    constant = (min if sign.graded else max)(constants)

    def among(drawn: Array) -> dict[str, float]:
        return {name: measure(truth[drawn], predicted[drawn, 0], sign)}

    groups, tones = (
        np.array([getattr(photograph, part) for photograph in photographs])
        for part in ("group", "tone")
    )
    opinions = [photograph.ratings[sign.key] for photograph in photographs]
    answers = probabilities @ levels if sign.graded else predicted
    versions = np.split(
        answers[:, 1:], np.cumsum([len(its) for its in CHANGES.values()])[:-1], axis=1
    )
    withheld = why_withheld(sign, value, constant, len(truth))
    return {
        name: value,
        "interval": bootstrap(among, groups)[name] if len(truth) else (np.nan, np.nan),
        "constant": constant,
        **({"rmae_continuous": rmae(truth, answers[:, 0], sign)} if sign.graded else {}),
        "passed": not withheld,
        "reason": withheld or None,
        "photographs": len(truth),
        "between_raters": _difference(
            [pair for its in opinions for pair in combinations(its, 2)], sign
        ),
        "from_raters": _difference(
            [
                (judged, own)
                for its, own in zip(opinions, predicted[:, 0], strict=True)
                for judged in its
            ],
            sign,
        ),
        "by_skin_tone": {
            str(tone): {**among(tones == tone), "photographs": (tones == tone).sum()}
            for tone in sorted(set(tones) - {""})
        },
        **{
            f"moves_with_{change}": _difference(
                [
                    (row[0], judged)
                    for row, its in zip(answers, moved, strict=True)
                    for judged in its
                ],
                sign,
            )
            for change, moved in zip(CHANGES, versions, strict=True)
        },
    }


def _percent(value: float) -> str:
    return "undefined" if np.isnan(value) else f"{value:.1f}%"


def _tables(metrics: dict[str, dict[str, Any]], assessed: int, refused: int) -> list[Table]:
    def main(measured: dict[str, Any]) -> str:
        return next(iter(measured))

    def with_interval(measured: dict[str, Any]) -> str:
        low, high = map(_percent, measured["interval"])
        return f"{_percent(measured[main(measured)])} ({low} to {high})"

    acceptance = [
        (
            key,
            "error" if main(measured) == "rmae" else "balanced accuracy",
            with_interval(measured),
            _percent(measured["constant"]),
            f"withheld: {measured['reason']}" if measured["reason"] else "passed",
        )
        for key, measured in metrics.items()
    ]
    spreads = ("between_raters", "from_raters", "moves_with_lighting", "moves_with_rotation")
    spread = [
        (key, *(_percent(measured[name]) for name in spreads)) for key, measured in metrics.items()
    ]
    by_tone = [
        (key, tone, _percent(its[main(measured)]), str(its["photographs"]))
        for key, measured in metrics.items()
        for tone, its in measured["by_skin_tone"].items()
    ]
    title = (
        f"Acceptance on {assessed} photographs ({refused} more were refused), with 95% intervals"
    )
    differences = ("sign", "rater from rater", "model from rater", "with lighting", "with rotation")
    tables = [
        Table(title, ("sign", "measure", "model", "best constant", ""), acceptance),
        Table(
            "How far answers differ: relative error, or the share of categories",
            differences,
            spread,
        ),
        Table("By skin tone", ("sign", "tone", "model", "photographs"), by_tone),
    ]
    return [table for table in tables if table.rows]


def evaluate(
    runner: Runner, manifest: SkinManifest, signs: Sequence[Sign], photographs: Sequence[Rated]
) -> Evaluation:
    changes = [_lit(1, 1, 1), *(change for its in CHANGES.values() for change in its)]

    def logits_of(rated: Rated) -> list[Array] | None:
        if why_unreadable(photograph := read_photograph(rated.path), manifest.input_size):
            return None
        picture = network_input(photograph, manifest.input_size)
        return [runner.run(change(picture))[0] for change in changes]

    read = [(rated, logits) for rated, logits in in_order(logits_of, photographs) if logits]
    logits = np.reshape([its for _, its in read], (len(read), len(changes), *manifest.logit_counts))
    probabilities = dict(zip(manifest.signs, by_sign(logits, manifest.signs), strict=True))
    metrics = {
        sign.key: _metrics(sign, [rated for rated, _ in read], probabilities[sign])
        for sign in signs
    }
    refused = len(photographs) - len(read)
    return Evaluation(
        {"photographs": len(read), "refused": refused, "signs": metrics},
        _tables(metrics, len(read), refused),
    )
