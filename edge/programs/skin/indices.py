"""SCORAD, PASI, EASI and SALT. An item that is missing or out of range gives no total."""

import math
from bisect import bisect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

REGIONS = {"head": 0.1, "arms": 0.2, "trunk": 0.3, "legs": 0.4}
REGIONS_UNDER_EIGHT = {**REGIONS, "head": 0.2, "legs": 0.3}
AREA_BANDS = (10, 30, 50, 70, 90)
SCALP = {"top": 0.40, "back": 0.24, "left": 0.18, "right": 0.18}
SCORAD_SIGNS = ("erythema", "edema", "oozing", "excoriation", "lichenification", "dryness")
PASI_SIGNS = ("erythema", "induration", "desquamation")
EASI_SIGNS = ("erythema", "edema", "excoriation", "lichenification")
SPELLINGS = {"oedema": "edema", "sleep": "sleep_loss", "pruritus": "itch", "extent": "area"}

Values = Mapping[str, float]


class IndexItem(NamedTuple):
    """The range of one number that an index takes."""

    highest: float
    unit: str = ""
    step: float | None = None  # only a sign has one

    @property
    def scale(self) -> str:
        return f"0-{self.highest:g}"


PERCENT = IndexItem(100, "%")


class Index(NamedTuple):
    """A severity index: its items, and its formula."""

    items: dict[str, IndexItem]
    highest: int
    compute: Callable[[Values], dict[str, float]]


def area_score(percent: float) -> int:
    return 1 + bisect(AREA_BANDS, percent) if percent else 0


def _by_region(signs: tuple[str, ...], sign: IndexItem) -> dict[str, IndexItem]:
    each = {"area": PERCENT, **dict.fromkeys(signs, sign)}
    return {f"{region}.{name}": item for region in REGIONS for name, item in each.items()}


def _regional(values: Values, signs: tuple[str, ...], weights: Values) -> dict[str, float]:
    parts = {
        region: weight
        * area_score(values[f"{region}.area"])
        * sum(values.get(f"{region}.{sign}", 0) for sign in signs)
        for region, weight in weights.items()
    }
    return {"total": sum(parts.values()), **parts}


def _scorad(values: Values) -> dict[str, float]:
    objective = values["area"] / 5 + 7 * sum(values[sign] for sign in SCORAD_SIGNS) / 2
    return {"total": objective + values["itch"] + values["sleep_loss"], "objective": objective}


def _easi(values: Values) -> dict[str, float]:
    return _regional(values, EASI_SIGNS, REGIONS_UNDER_EIGHT if values["age"] < 8 else REGIONS)


INDICES = {
    "scorad": Index(
        {"area": PERCENT, **dict.fromkeys(SCORAD_SIGNS, IndexItem(3, step=1))}
        | dict.fromkeys(("itch", "sleep_loss"), IndexItem(10)),
        103,
        _scorad,
    ),
    "pasi": Index(
        _by_region(PASI_SIGNS, IndexItem(4, step=1)),
        72,
        lambda values: _regional(values, PASI_SIGNS, REGIONS),
    ),
    "easi": Index(
        {"age": IndexItem(120, "years"), **_by_region(EASI_SIGNS, IndexItem(3, step=0.5))},
        72,
        _easi,
    ),
    "salt": Index(
        dict.fromkeys(SCALP, PERCENT),
        100,
        lambda values: {"total": sum(weight * values[part] for part, weight in SCALP.items())},
    ),
}


def flattened(given: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield `head.area` for `{"Head": {"area": ...}}`. The `signs` of a result count as given."""
    for key, value in given.items():
        name = "_".join(key.lower().replace("-", " ").split())
        if name in ("signs", "regions") and isinstance(value, dict):
            yield from flattened(value, prefix)
        elif name in REGIONS and isinstance(value, dict) and not prefix:
            yield from flattened(value, f"{name}.")
        else:
            yield prefix + SPELLINGS.get(name, name), value


def _checked(given: Any, item: IndexItem) -> float | str:
    """Return the item's value, or what is wrong with it."""
    if isinstance(given, dict):
        if (scale := given.get("scale", item.scale)) != item.scale:
            return f"is graded {str(scale)[:20]}, and this index needs {item.scale}"
        given = given.get("value")
    if given is None or given == "":
        return "is missing"
    value = math.nan
    if isinstance(given, str | int | float) and not isinstance(given, bool):
        with suppress(ValueError):
            value = float(str(given).strip().removesuffix(item.unit).replace(",", "."))
    if math.isnan(value):
        return "is not a number"
    if not 0 <= value <= item.highest:
        return f"is {value:g}, outside {item.scale}"
    return (
        f"is {value:g}, not a step of {item.step:g}" if item.step and value % item.step else value
    )


def compute(name: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the total and its parts, or a total of None and each item's problem."""
    index = INDICES[name]
    checked = {key: _checked(given.get(key), item) for key, item in index.items.items()}
    values = {key: outcome for key, outcome in checked.items() if not isinstance(outcome, str)}
    problems = {
        key: outcome
        for key, outcome in checked.items()
        # A region with nothing on it has no signs to grade.
        if isinstance(outcome, str)
        and not (outcome == "is missing" and values.get(f"{key.partition('.')[0]}.area") == 0)
    }
    parts = {} if problems else index.compute(values)
    totals = {"total": None} | {part: round(value, 2) for part, value in parts.items()}
    return {"index": name, **totals, "scale": f"0-{index.highest}", "problems": problems}
