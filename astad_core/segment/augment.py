"""Random changes to one crop. Each takes its generator, because torchvision's random transforms use the global one."""

import numpy as np
from PIL import Image, ImageFilter

from ..images import Pixels
from ..labels.classes import UNLABELLED

JITTER = 0.4  # Brightness, contrast and saturation change by up to this share.
HUE_TURN = 0.1
BLUR_RADII = (0.15, 1.3)
MAX_PASTE_GAIN = 3.0


def window_start(
    size: tuple[int, ...], side: int, random: np.random.Generator, holding: np.ndarray | None = None
) -> tuple[int, int]:
    """The top and left of a square in a picture of `size`. It holds a random pixel of the mask `holding`, if given."""
    last = np.maximum(np.array(size[:2]) - side, 0)
    if holding is None or not holding.any():
        top, left = random.integers(last + 1)
    else:
        pixel = np.unravel_index(random.choice(np.flatnonzero(holding)), holding.shape)
        top, left = np.clip(pixel - random.integers(side // 4, side - side // 4, 2), 0, last)
    return int(top), int(left)


def cut(rgb: Pixels, ids: Pixels, start: tuple[int, int], window: int, side: int) -> tuple[Pixels, Pixels]:
    """The square of `window` pixels at `start`, resized to `side`. What lies outside the picture is unlabelled."""
    area = np.s_[start[0] : start[0] + window, start[1] : start[1] + window]
    rgb, ids = rgb[area], ids[area]
    if ids.shape != (window, window):  # Mirrored pixels keep the crop's style; black ones would not.
        padding = [(0, window - length) for length in ids.shape]
        rgb, ids = np.pad(rgb, [*padding, (0, 0)], "symmetric"), np.pad(ids, padding, constant_values=UNLABELLED)
    return (
        np.asarray(Image.fromarray(rgb).resize((side, side), Image.Resampling.BILINEAR)),
        np.asarray(Image.fromarray(ids).resize((side, side), Image.Resampling.NEAREST)),
    )


def paste(crop: tuple[Pixels, Pixels], donor: tuple[Pixels, Pixels], classes: np.ndarray) -> tuple[Pixels, Pixels]:
    """`crop` with the donor's pixels of `classes` on top, in the crop's light so that colour does not betray them."""
    (rgb, ids), (donor_rgb, donor_ids) = crop, donor
    pasted = np.isin(donor_ids, classes)
    gain = (rgb[::4, ::4].mean((0, 1)) + 1) / (donor_rgb[::4, ::4].mean((0, 1)) + 1)
    rgb = rgb.copy()
    rgb[pasted] = (donor_rgb[pasted] * gain.clip(1 / MAX_PASTE_GAIN, MAX_PASTE_GAIN)).clip(0, 255)
    return rgb, np.where(pasted, donor_ids, ids)


def distort(rgb: Pixels, ids: Pixels, blur_share: float, random: np.random.Generator) -> tuple[Pixels, Pixels]:
    """Colour jitter, blur and flip, as in SHADE."""
    from torchvision.transforms.v2 import functional as transforms

    image = Image.fromarray(rgb)
    if random.random() < 0.5:
        for adjust in (transforms.adjust_brightness, transforms.adjust_contrast, transforms.adjust_saturation):
            image = adjust(image, random.uniform(1 - JITTER, 1 + JITTER))
        image = transforms.adjust_hue(image, random.uniform(-HUE_TURN, HUE_TURN))
    if random.random() < blur_share:
        image = image.filter(ImageFilter.GaussianBlur(random.uniform(*BLUR_RADII)))
    if random.random() < 0.5:
        image, ids = transforms.horizontal_flip(image), ids[:, ::-1]
    return np.asarray(image), ids
