"""Read still pictures."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from edge.scoring.frame import Frame
from edge.video.inputs import is_dicom
from engines.errors import InputError
from engines.runner import Array

FORMATS = ("JPEG", "PNG", "BMP", "TIFF")
MAX_PIXELS = 64_000_000

Image.MAX_IMAGE_PIXELS = None  # the lower limit above is checked before any decoding


def check_size(path: Path, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(
            f"{path}: {width} x {height} is over the limit of {MAX_PIXELS // 10**6} megapixels. "
            "Shrink it."
        )


def _formats_for(file: IO[bytes]) -> tuple[str, ...]:
    if file.read(8)[4:] != b"ftyp":
        return FORMATS
    import pillow_heif  # slow to load, and only phones need it

    pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    return ("HEIF",)


@contextmanager
def opened_still(path: Path, content: IO[bytes] | None = None) -> Iterator[Image.Image]:
    """Open a picture, and explain whatever goes wrong while it is decoded."""
    try:
        with content or path.open("rb") as file, Image.open(file, "r", _formats_for(file)) as image:
            check_size(path, *image.size)
            yield image
    except UnidentifiedImageError as error:
        cause = (
            "not a JPEG, PNG, BMP, TIFF or HEIC picture" if path.stat().st_size else "empty file"
        )
        raise InputError(f"{path}: {cause}. Export it again.") from error
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError, TypeError) as error:
        cause = getattr(error, "strerror", None) or f"damaged picture ({str(error).strip()})"
        raise InputError(f"{path}: {cause}. Check the file.") from error


def decode_still(path: Path, content: IO[bytes] | None = None) -> Array:
    with opened_still(path, content) as image:
        ImageOps.exif_transpose(image, in_place=True)
        return np.asarray(image.convert("RGB"))


def read_still(path: Path) -> Frame:
    if is_dicom(path):
        from edge.video.dicom import pictures_in

        return Frame.from_rgb(next(pictures_in(path)))
    return Frame.from_rgb(decode_still(path))
