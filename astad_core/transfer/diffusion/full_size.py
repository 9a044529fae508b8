"""Between full-size frames and the latents that the sampler edits."""

from typing import NamedTuple

import torch.nn.functional as F
from torch import Tensor

from ...errors import AstadError
from ...labels.classes import UNLABELLED, ClassSet
from ...prior.bank import find_bonnet
from ..color import ColorRestyler
from ..color.curves import Curves
from ..denoiser import Codec, DiffusionModel
from ..sizing import resize, working_size
from ..sky import sky_class
from ..strength import LIGHT_ONLY, Strength
from .detail import restore_detail


class Edit(NamedTuple):
    """What the sampler made of one frame."""

    original: Tensor  # [C, h, w]: the frame's latent
    edited: Tensor  # [C, h, w]
    alpha: Tensor  # [h, w]: Eq. 12, averaged over heads, layers and steps
    styled: Tensor  # [K]: the classes that could take texture from the reference
    reference_pixels: Tensor  # [3, H', W']
    reference_labels: Tensor  # [h', w'], after the last vote
    light: Curves  # What `color` makes of the frame


def without_bonnet(ids: Tensor, classes: ClassSet) -> Tensor:
    """`ids` `[H, W]` with the camera car unlabelled. Some simulators label it car, and its paint would tint cars."""
    return ids.masked_fill(find_bonnet(ids, classes) & (ids == ids[-1]), UNLABELLED)


def encode_frames(model: DiffusionModel, frames: Tensor, megapixels: float) -> Tensor:
    """The latents of `frames` `[B, 3, H, W]` at working size, on the model's device."""
    small = resize(frames.to(model.device), working_size(frames.shape[2], frames.shape[3], megapixels))
    return model.codec.encode(small.clamp(0, 1)).to(model.device)


def decode_edit(codec: Codec, edit: Edit, like: Tensor) -> Tensor:
    """The edited picture `[3, h, w]` at working size."""
    decoded = codec.decode(edit.edited[None])[0].to(like)
    if not (decoded.sum() + edit.edited.sum().to(like)).isfinite():
        raise AstadError(
            "The model or the VAE produced NaN. Start ComfyUI with --fp32-vae and --force-upcast-attention, "
            "or lower `cfg` and any LoRA strength."
        )
    return decoded.clamp(0, 1)


def guide_restyler(strength: Strength, classes: ClassSet) -> ColorRestyler:
    """`color` at full strength, with the same classes set to `light`. Its result guides `with_detail`."""
    entries = strength.parse(classes).items()
    return ColorRestyler(
        class_strengths=", ".join(f"{classes.names[k]}: {LIGHT_ONLY if v is None else 1}" for k, v in entries)
    )


def with_detail(
    decoded: Tensor, guide: Tensor, ids: Tensor, classes: ClassSet, edit: Edit, strength: Strength
) -> Tensor:
    """`decoded` at the size of `guide` `[3, H, W]`.

    Only the early global steps move what has no style of its own, which leaves a bonnet glowing in a night scene.
    Such pixels, and the `light` classes, stay as in the guide.
    """
    restyled = F.pad(edit.styled, (0, UNLABELLED + 1 - len(edit.styled)))
    restyled[[class_id for class_id, value in strength.parse(classes).items() if value is None]] = False
    return restore_detail(guide, without_bonnet(ids, classes), decoded, restyled.to(guide.device), sky_class(classes))
