"""Read still pictures."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from edge.scoring.frame import Frame
from engines.errors import InputError

SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff"})
FORMATS = ("JPEG", "PNG", "BMP", "TIFF")
MAX_PIXELS = 64_000_000

Image.MAX_IMAGE_PIXELS = None  # the lower limit above is checked before any decoding


def read_still(path: Path) -> Frame:
    try:
        with Image.open(path, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise InputError(
                    f"{path}: {image.width} x {image.height} is over the limit of "
                    f"{MAX_PIXELS // 10**6} megapixels. Shrink it."
                )
            ImageOps.exif_transpose(image, in_place=True)
            return Frame.from_rgb(np.asarray(image.convert("RGB")))
    except UnidentifiedImageError as error:
        cause = "not a JPEG, PNG, BMP or TIFF picture" if path.stat().st_size else "empty file"
        raise InputError(f"{path}: {cause}. Export it again.") from error
    except (OSError, SyntaxError, ValueError) as error:
        cause = getattr(error, "strerror", None) or f"damaged picture ({error})"
        raise InputError(f"{path}: {cause}. Check the file.") from error
