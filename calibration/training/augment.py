"""Vary a batch of pictures as scopes, processors and recorders do, whatever their grade.

Pictures are batch x 3 x height x width, from 0 to 1, on the device that trains.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional


def _uniform(like: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    return torch.empty(len(like), channels, 1, 1, device=like.device).uniform_(low, high)


def _sometimes(like: Tensor, share: float) -> Tensor:
    return _uniform(like, 0, 1) < share


def _coordinates(pictures: Tensor) -> tuple[Tensor, Tensor]:
    steps = torch.linspace(0, 1, pictures.shape[-1], device=pictures.device)
    return steps.view(1, 1, 1, -1), steps.view(1, 1, -1, 1)


def _resampled(pictures: Tensor, share: float) -> Tensor:
    small = functional.interpolate(pictures, scale_factor=share, mode="bilinear", antialias=True)
    return functional.interpolate(small, pictures.shape[-1], mode="bilinear")


def erase(pictures: Tensor, boxes: Tensor) -> Tensor:
    """Fill each box, given as shares of the picture, with a flat shade of the picture's colour."""
    x, y = _coordinates(pictures)
    left, top, right, bottom = boxes.T[..., None, None, None]
    depth = torch.minimum(torch.minimum(x - left, right - x), torch.minimum(y - top, bottom - y))
    cover = (1 + depth / 0.03).clamp(0, 1) * (right > left)
    fill = pictures.mean((2, 3), keepdim=True) * _uniform(pictures, 0.2, 1.3)
    return torch.lerp(pictures, fill, cover)


def reframe(pictures: Tensor, crops: Tensor, size: int, upright: Tensor | None = None) -> Tensor:
    """Cut out each crop (centre x, centre y and side), and turn and mirror all but the upright."""
    count = len(pictures)
    device = pictures.device
    free = 1 if upright is None else ~upright
    turns = torch.randint(4, (count,), device=device) * free
    turns = turns + 0.07 * torch.randn(count, device=device)
    cos, sin = (crops[:, 2] * part(turns * math.pi / 2) for part in (torch.cos, torch.sin))
    mirror = 1 - 2 * torch.randint(2, (count,), device=device) * free
    x, y = (2 * crops[:, :2] - 1).T
    affine = torch.stack([cos * mirror, -sin, x, sin * mirror, cos, y], 1).view(count, 2, 3)
    grid = functional.affine_grid(affine, [count, 3, size, size], align_corners=False)
    return functional.grid_sample(pictures, grid, padding_mode="reflection", align_corners=False)


def not_tissue(pictures: Tensor) -> Tensor:
    """Return a mask of what is dark and grey, such as the scope's own shaft."""
    red, green, _ = _resampled(pictures, 0.25).split(1, dim=1)
    grey = (0.1 - (red - green) / (red + green + 0.1)) / 0.04
    dark = (0.55 - red) / 0.1  # a white patch would pass for fibrin
    return torch.minimum(grey, dark).clamp(0, 1)


def with_hardware(pictures: Tensor, donors: Tensor) -> Tensor:
    """Put the donor's shaft in view, which would otherwise be seen only beside health."""
    return torch.lerp(pictures, donors, not_tissue(donors))


def beside(pictures: Tensor, donors: Tensor) -> Tensor:
    """Let the donor's mucosa take up to half of each picture, along a soft and winding border."""
    count, _, size, _ = pictures.shape
    coarse = torch.randn(count, 1, 3, 3, device=pictures.device)
    coarse[:, :, 1, 1] -= 1  # the middle, where a grader aims, mostly stays
    field = functional.interpolate(coarse, size, mode="bicubic", align_corners=True)
    ranked = field[:, :, ::8, ::8].flatten(1).sort().values
    places = (ranked.shape[1] * _uniform(pictures, 0.5, 0.8)).long().view(-1, 1)
    cover = ((field - ranked.gather(1, places).view(-1, 1, 1, 1)) * 2.5 + 0.5).clamp(0, 1)
    alike = pictures.mean((2, 3), keepdim=True) / (donors.mean((2, 3), keepdim=True) + 0.01)
    return torch.lerp(pictures, (donors * alike**0.6).clamp(max=1), cover)


def retint(pictures: Tensor, own: Tensor, other: Tensor) -> Tensor:
    """Move pictures from their own source's usual colour to another's. Black and white stay."""
    wanted = other * own[:, :1] / other[:, :1]
    powers = wanted.clamp(0.02, 0.98).log() / own.clamp(0.02, 0.98).log()
    return pictures ** powers.clamp(0.6, 1.6)[..., None, None]


def relight(pictures: Tensor, donors: Tensor) -> Tensor:
    """Give each picture the light and shade of another: its lumen, its folds and its shadows.

    Polyps are photographed against the wall and inflammation down the bowel, so the scene alone
    would tell them apart. Red carries the shading, and little of the mucosa's pattern.
    """
    own = _resampled(pictures[:, :1], 1 / 16)
    evened = pictures * (0.75 / (own + 0.02)).clamp(max=2.2) ** 0.8
    red = donors[:, :1]
    shading = torch.lerp(_resampled(red, 1 / 4), _resampled(red, 1 / 2), _uniform(red, 0, 1))
    level = shading.flatten(1).quantile(0.7, dim=1).view(-1, 1, 1, 1).clamp(min=0.2)
    return (evened * (shading / level).clamp(max=1.2) ** _uniform(red, 0.9, 1.3)).clamp(0, 1)


def recolour(pictures: Tensor) -> Tensor:
    """Change exposure, gamma, white balance and saturation, as another processor would."""

    def factor(spread: float, channels: int = 1) -> Tensor:
        return _uniform(pictures, -spread, spread, channels).exp()

    grey = pictures.mean(1, keepdim=True)
    pictures = (grey + (pictures - grey) * factor(0.3)).clamp(0, 1) ** factor(0.25)
    veil = _uniform(pictures, -0.04, 0.08)
    return ((pictures * (1 - veil) + veil) * factor(0.25) * factor(0.06, 3)).clamp(0, 1)


def _compressed(pictures: Tensor) -> Tensor:
    """Quantise the brightness in 8 x 8 cosine blocks and halve the colour, as codecs do."""
    count, _, size, _ = pictures.shape
    index = torch.arange(8.0, device=pictures.device)
    basis = functional.normalize(torch.cos((index + 0.5) * index[:, None] * math.pi / 8), dim=1)
    grey = pictures.mean(1, keepdim=True)
    blocks = grey.view(count, size // 8, 8, size // 8, 8).transpose(2, 3)
    step = _uniform(pictures, 0.005, 0.05)[..., None] * (1 + 0.3 * (index + index[:, None]))
    blocks = basis.T @ ((basis @ blocks @ basis.T / step).round() * step) @ basis
    return blocks.transpose(2, 3).reshape(grey.shape) + _resampled(pictures - grey, 0.5)


def degrade(pictures: Tensor, sides: Tensor) -> Tensor:
    """Soften or sharpen, add noise and compress, never so much that the view is unreadable."""
    # A close crop is soft already, so it is softened less. Lost vessels are a sign of disease,
    # and a network that has only seen crisp healthy wall takes any soft video for inflamed.
    softness = _uniform(pictures, -0.8, 1.6).clamp(max=1) * sides.view(-1, 1, 1, 1)
    far = _sometimes(pictures, 0.5) & (softness > 0)
    soft = torch.where(far, _resampled(pictures, 0.5), _resampled(pictures, 0.75))
    pictures = torch.lerp(pictures, soft, softness * _sometimes(pictures, 0.75))
    clarity = _uniform(pictures, -0.35, 0.2) * _sometimes(pictures, 0.5)  # structure enhancement
    pictures = torch.lerp(pictures, _resampled(pictures, 1 / 8), clarity)
    moved = pictures.roll(torch.randint(-2, 3, (2,)).tolist(), (2, 3))  # as between two fields
    pictures = torch.lerp(pictures, moved, 0.5 * _sometimes(pictures, 0.15))
    noise = _uniform(pictures, 0, 0.02) * _sometimes(pictures, 0.3)
    pictures = pictures + noise * torch.randn_like(pictures)
    # Rolled, because the blocks of real footage do not line up with the network's patches.
    shift = int(torch.randint(8, ()))
    compressed = _compressed(pictures.roll((shift, shift), (2, 3))).roll((-shift, -shift), (2, 3))
    return torch.where(_sometimes(pictures, 0.4), compressed, pictures).clamp(0, 1)


def _burned_in_text(pictures: Tensor) -> Tensor:
    """Return a mask of lines of small strokes, as a name or a date makes at this size."""
    count, _, size, _ = pictures.shape
    x, y = _coordinates(pictures)
    left = _uniform(pictures, -0.1, 0.6) * _sometimes(pictures, 0.5)
    top = _uniform(pictures, 0, 0.9)
    line = (y - top) / _uniform(pictures, 0.04, 0.08)
    in_line = (line > 0) & (line < _uniform(pictures, 0.7, 5)) & (line % 1 < 0.7)
    across = (x > left) & (x < left + _uniform(pictures, 0.15, 0.45))
    noise = torch.rand(count, 1, size // 3, size * 2 // 3, device=pictures.device)
    strokes = (functional.interpolate(noise, size, mode="bilinear") * 5 - 2.3).clamp(0, 1)
    return strokes * in_line * across * _sometimes(pictures, 0.25)


def overlay(pictures: Tensor) -> Tensor:
    """Add what processors draw: cut corners, an inset in some corner, and text."""
    x, y = _coordinates(pictures)
    from_corner = torch.minimum(x, 1 - x) + torch.minimum(y, 1 - y)
    pictures = pictures * (from_corner >= _uniform(pictures, -0.1, 0.28))
    across, down = ((along - _sometimes(pictures, 0.5).float()).abs() for along in (x, y))
    inset = (across < _uniform(pictures, 0.2, 0.38)) & (down < _uniform(pictures, 0.2, 0.34))
    shades = [_uniform(pictures, level - 0.05, level + 0.05) for level in (0.05, 0.68, 0.53)]
    green = torch.cat(shades, 1) * _sometimes(pictures, 0.6)
    pictures = torch.where(inset & _sometimes(pictures, 0.06), green, pictures)
    return torch.lerp(pictures, _uniform(pictures, 0.8, 1), _burned_in_text(pictures))
