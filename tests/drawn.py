"""Drawn data sets whose truth is known: skin lesions, uterine cavities and slides."""

import csv

import cv2
import numpy as np

from endoscore.edge.media.textures import blend, clouds, patches
from endoscore.edge.programs.skin.signs import SIGNS

TONES = {"I": (238, 200, 182), "III": (214, 165, 130), "V": (140, 98, 72)}
CATEGORIES = {
    "exudation": ("none", "light", "heavy"),
    "edges": ("diffuse", "delimited", "thickened"),
    "affected_tissues": ("intact skin", "dermis", "subcutaneous"),
}
LESIONS = ("benign focal", "benign diffuse", "neoplastic")


def save(path, picture):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), np.clip(picture, 0, 255).astype(np.uint8)[..., ::-1])
    return path


def write_table(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows(rows)
    return path


def skin_lesion(rng, signs, tone, size=256):
    """Each graded sign is a share of its scale, from 0 to 1, and each category its place."""
    y, x = np.mgrid[:size, :size].astype(np.float32) / size - 0.5
    distance = np.hypot(x, y) + 0.012 * clouds(rng, size, 30) - rng.uniform(0.3, 0.33)
    inside = np.clip(0.5 - distance / (0.16, 0.008, 0.008)[signs["edges"]], 0, 1)
    skin = np.float32(TONES[tone]) * (1 + 0.02 * clouds(rng, size, 1.5))[..., None]
    picture = blend(skin, skin * (1.05, 0.4, 0.45), inside * (0.12 + 0.8 * signs["erythema"]))
    ridges = np.sin((x * np.cos(turn := rng.uniform(0, 3)) + y * np.sin(turn)) * 170)
    relief = 0.22 * signs["lichenification"] * ridges + 0.2 * signs["induration"] * clouds(
        rng, size, 11
    )
    picture *= (1 + inside * relief)[..., None]
    picture = blend(
        picture,
        (205, 215, 235),
        0.75 * signs["edema"] * np.exp(-(((distance - 0.075) / 0.025) ** 2)),
    )
    picture = blend(
        picture, (90, 35, 70), (signs["edges"] == 2) * np.exp(-((distance / 0.018) ** 2))
    )
    if share := signs["dryness"]:
        picture = blend(
            picture, (70, 55, 50), (distance > 0.11) * patches(rng, size, 1.5, 0.3 * share)
        )
    if share := signs["desquamation"]:
        picture = blend(picture, (245, 245, 240), inside * patches(rng, size, 3, 0.22 * share))
    picture = np.ascontiguousarray(picture, np.float32)

    def spots(count, reach=0.26):
        angles, radii = rng.uniform(0, 7, count), size * rng.uniform(0.12, reach, count)
        return (
            (size / 2 + radii * np.array([np.cos(angles), np.sin(angles)])).T.astype(int).tolist()
        )

    for spot in spots(round(9 * signs["excoriation"])):
        cv2.line(picture, spot, (spot + rng.choice([-14, 14], 2)).tolist(), (60, 0, 5), 2)
    for spot in spots(round(9 * signs["oozing"])):
        cv2.circle(picture, spot, 6, (215, 135, 10), -1)
    for spot in spots(round(16 * signs["pustulation"])):
        cv2.circle(picture, spot, 4, (235, 250, 120), -1)
    middle = (size // 2,) * 2
    if depth := signs["affected_tissues"]:
        cv2.circle(picture, middle, 22, ((190, 20, 40), (250, 215, 70))[depth - 1], -1)
    for spot in spots((0, 3, 12)[signs["exudation"]], 0.36):
        cv2.circle(picture, spot, 5, (70, 150, 140), -1)
    # A palsy is drawn as eyes whose lids are the more closed for it.
    for side in (0.22, 0.78):
        eye = (side * size, 0.22 * size)
        cv2.ellipse(picture, (eye, (46, 46), 0), (20, 200, 255), -1)
        cv2.ellipse(picture, (eye, (46, 46 * (1 - signs["facial_palsy"])), 0), (20, 30, 90), -1)
    return picture * rng.uniform(0.92, 1.05)


def skin_set(folder, count, seed=0, slip=0.2):
    """Three raters grade each lesion, and each is a step off some of the time."""
    rng, rows = np.random.default_rng(seed), []
    ranges = {key: known.ranges[-1] for key, known in SIGNS.items() if known.ranges}
    for number in range(count):
        grades = {key: int(rng.integers(low, high + 1)) for key, (low, high) in ranges.items()}
        kinds, tone = {key: int(rng.integers(3)) for key in CATEGORIES}, rng.choice(list(TONES))
        shares = {key: (grades[key] - low) / (high - low) for key, (low, high) in ranges.items()}
        save(folder / (name := f"{number}.jpg"), skin_lesion(rng, shares | kinds, tone))
        for rater in "ABC":
            row = {"file": name, "patient": number // 2, "rater": rater, "skin tone": tone}
            for key, (low, high) in ranges.items():
                step = rng.choice([-1, 0, 1], p=[slip / 2, 1 - slip, slip / 2])
                row[key] = int(np.clip(grades[key] + step, low, high))
            for key, names in CATEGORIES.items():
                row[key] = names[rng.integers(3) if rng.random() < slip / 2 else kinds[key]]
            rows.append(row)
    return write_table(folder / "ratings.csv", rows)


def cavity(rng, look=None, centre=(0.5, 0.5), radius=0.16, size=256):
    """Return a wall with a smooth lump (look 0) or a mottled one (look 1), and the lump's box."""
    shade = 1 + 0.08 * clouds(rng, size, 60) + 0.03 * clouds(rng, size, 3)
    picture = np.float32((205, 110, 100)) * shade[..., None]
    if look is None:
        return picture, None
    y, x = np.mgrid[:size, :size].astype(np.float32) / size
    distance = np.hypot(x - centre[0], y - centre[1]) / radius
    texture = 0.3 * clouds(rng, size, 4) if look else -0.35 * distance**2
    lump = np.float32(((250, 200, 185), (150, 40, 60))[look]) * (1 + texture)[..., None]
    box = [round(size * (at + side * radius)) for side in (-1, 1) for at in centre]
    return blend(picture, lump, np.clip((1 - distance) * 20, 0, 1)), box


def cavity_set(folder, count, seed=0):
    """A mottled lump is neoplastic after the menopause and benign before, and looks the same."""
    rng, rows = np.random.default_rng(seed), []
    for number in range(count):
        look, menopause = int(rng.random() < 0.65), int(rng.random() < 0.45)
        picture, box = cavity(rng, look, rng.uniform(0.3, 0.7, 2), rng.uniform(0.1, 0.24))
        save(folder / (name := f"{number}.jpg"), picture)
        corners = dict(zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True))
        factors = {
            "age": rng.integers(30, 80),
            "menopause": ("no", "yes")[menopause],
            "tamoxifen": "",
        }
        rows.append(
            {
                "file": name,
                "patient": number,
                **corners,
                "label": LESIONS[look + look * menopause],
                **factors,
            }
        )
    return write_table(folder / "boxes.csv", rows)


def slide(rng, label, size=256):
    """A positive has bright fibres, a negative faint cells, and an equivocal one some of both."""
    fibres = np.exp(-((clouds(rng, size, 14) / 0.12) ** 2))
    cells = patches(rng, size, 5, 0.2, 0.2)
    weights = {"positive": (150, 0), "negative": (0, 16), "equivocal": (16, 12)}[label]
    green = 8 + weights[0] * fibres + weights[1] * cells + rng.normal(0, 1, (size, size))
    return np.dstack([0 * green, green, 0 * green])


def slide_set(folder, each, seed=0):
    rng = np.random.default_rng(seed)
    for label, count in (("positive", each), ("negative", 2 * each), ("equivocal", each)):
        for number in range(count):
            save(folder / label / f"{number}.png", slide(rng, label))
    return folder
