"""Read photographs from phones, and fields from microscopes."""

import io
from contextlib import nullcontext
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageCms, ImageOps

from endoscore.edge.media.inputs import Input
from endoscore.edge.media.stills import opened_still
from endoscore.errors import InputError
from endoscore.schema import Array

WORKING_SIDE = 1000  # about what is kept of a photograph's longer side


def read_photograph(path: Input) -> Array:
    """Return it upright, in sRGB, and shrunk as it is decoded where it is large."""
    opened = opened_still(path) if isinstance(path, Path) else nullcontext(Image.fromarray(path))
    with opened as image:
        profile = image.info.get("icc_profile")
        shrunk = max(max(image.size) // WORKING_SIDE, 1)
        shrunk = min(
            shrunk, max(min(image.size) // (WORKING_SIDE // 2), 1)
        )  # a narrow one stays wide enough
        wanted = image.width // shrunk, image.height // shrunk
        image.draft("RGB", wanted)
        ImageOps.exif_transpose(image, in_place=True)
        small = image if image.mode == "RGB" else image.convert("RGB")
        small = small.reduce(max(max(image.size) // max(wanted), 1))
    if profile and profile[16:20] == b"RGB ":  # phones use a wider gamut, and colour is the signal
        try:
            ImageCms.profileToProfile(
                small, io.BytesIO(profile), ImageCms.createProfile("sRGB"), inPlace=True
            )
        except ImageCms.PyCMSError as error:
            raise InputError(f"{path}: its colour profile is damaged. Export it again.") from error
    return np.asarray(small)


def read_field(path: Input) -> Array:
    """Return the green channel from 0 to 255, with the fractions that 16 bits give."""
    if not isinstance(path, Path):
        return path[..., 1].astype(np.float32)
    with opened_still(path):  # for its checks; Pillow would drop the low bits of 16-bit colour
        pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None or pixels.dtype not in (np.uint8, np.uint16):
        raise InputError(f"{path}: damaged, or not of 8 or 16 bits. Export it again.")
    green = cv2.extractChannel(pixels, 1) if pixels.ndim == 3 else pixels
    return green.astype(np.float32) / np.float32(257 if pixels.dtype == np.uint16 else 1)
