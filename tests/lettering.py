"""Invented names, in any colour, size, script and place."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

FONTS = [
    f"/usr/share/fonts/truetype/dejavu/DejaVu{name}.ttf"
    for name in ("Sans", "Sans-Bold", "SansMono", "Serif")
]
NAMES = (
    *("HANSEN, METTE", "Søren Åge Bjørk", "Yılmaz Ayşe", "O'Neil J", "010260-1234", "14/03/2026"),
    *("Иванова Ольга", "ΠΑΠΑΔΟΠΟΥΛΟΣ", "Nguyễn Thị Hoa", "ID: 4471902", "Li Wu"),
)
RIGHT_TO_LEFT = "محمد عبدالله", "שרה כהן"
INKS = (255, 255, 255), (0, 0, 0), (255, 255, 0), (0, 255, 0), (40, 40, 255), (150, 150, 150)


def with_a_name(screen, area, rng):
    """Write on the picture or across its edge. Return the screen, the text and its ink."""
    text = str(rng.choice(NAMES + RIGHT_TO_LEFT))
    font = FONTS[0] if text in RIGHT_TO_LEFT else rng.choice(FONTS)
    size = round(area.height * np.exp(rng.uniform(np.log(0.02), np.log(0.12))))
    ink = Image.new("L", screen.shape[1::-1])
    x = area.x + rng.uniform(-0.15, 0.75) * area.width
    y = area.y + rng.uniform(0, 0.92) * area.height
    ImageDraw.Draw(ink).text((x, y), text, 255, ImageFont.truetype(font, size))
    if rng.random() < 0.1:
        ink = ink.rotate(rng.choice([90, 270, 25]), center=(x, y))
    colour = INKS[rng.integers(len(INKS))] if rng.random() < 0.7 else rng.integers(0, 256, 3)
    cover = np.asarray(ink)[..., None] / 255
    return (screen * (1 - cover) + cover * colour).astype(np.uint8), text, cover[..., 0] > 0.5
