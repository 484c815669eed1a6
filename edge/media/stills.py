"""Read still pictures."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from endoscore.edge.media.inputs import Input, is_dicom
from endoscore.edge.scoring.frame import Frame
from endoscore.errors import InputError
from endoscore.schema import Array

FORMATS = ("JPEG", "PNG", "BMP", "TIFF")
MAX_PIXELS = 64_000_000
TOO_LARGE = f"over the limit of {MAX_PIXELS // 10**6} megapixels. Shrink it."


def check_size(path: Path | str, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{path}: {width} x {height} is {TOO_LARGE}")


def checked_picture(given: object) -> Array:
    """Return a caller's array, or say exactly why it is not a picture."""
    picture = np.asarray(given)
    if picture.ndim != 3 or picture.shape[2] != 3 or not picture.size:
        raise InputError(
            f"a picture is an array of height x width x 3, in RGB, and this {type(given).__name__} "
            f"has the shape {picture.shape}. For a file, give its path."
        )
    if picture.dtype != np.uint8:
        raise InputError(
            f"a picture is an array of uint8, from 0 to 255, and this one is of {picture.dtype}. "
            "Scale it to that range, then use .astype(numpy.uint8)."
        )
    check_size("the array", picture.shape[1], picture.shape[0])
    return np.ascontiguousarray(picture)


def _formats_for(file: IO[bytes]) -> tuple[str, ...]:
    if file.read(8)[4:] != b"ftyp":
        return FORMATS
    import pi_heif  # slow to load, and only phones need it

    pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    return ("HEIF",)


@contextmanager
def opened_still(path: Path, content: IO[bytes] | None = None) -> Iterator[Image.Image]:
    """Open a picture, and explain whatever goes wrong while it is decoded."""
    try:
        with content or path.open("rb") as file, Image.open(file, "r", _formats_for(file)) as image:
            check_size(path, *image.size)
            yield image
    except Image.DecompressionBombError as error:  # Pillow's own limit, which is above ours
        raise InputError(f"{path}: {TOO_LARGE}") from error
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


def read_still(path: Input) -> Frame:
    if not isinstance(path, Path):
        return Frame.from_rgb(path)
    if is_dicom(path):
        from endoscore.edge.media.dicom import pictures_in

        return Frame.from_rgb(next(pictures_in(path)))
    return Frame.from_rgb(decode_still(path))
