"""Between full-size frames and the latents that the sampler edits."""

from dataclasses import replace
from typing import NamedTuple

import torch.nn.functional as F
from torch import Tensor

from ...errors import AstadError
from ...images import Pixels
from ...labels.classes import UNLABELLED, ClassSet
from ...labels.maps import LabelMaps
from ...prior.bank import find_bonnet
from ..color import ColorLook, ColorRestyler
from ..denoiser import Codec, DiffusionModel
from ..sizing import resize, working_size
from ..strength import LIGHT_ONLY, Strength
from .detail import restore_detail


class Edit(NamedTuple):
    """What the sampler made of one frame."""

    original: Tensor  # [C, h, w]: the frame's latent
    edited: Tensor  # [C, h, w]
    alpha: Tensor  # [h, w]: Eq. 12, averaged over heads, layers and steps
    styled: Tensor  # [K]: the classes that could take texture from the reference
    reference_pixels: Pixels  # [H', W', 3]
    reference_labels: Tensor  # [h', w'], after the last vote
    color: ColorLook  # Of the same photos


def without_bonnet(ids: Tensor, classes: ClassSet) -> Tensor:
    """`ids` `[H, W]` with the camera car unlabelled. Some simulators label it car, and its paint would tint cars."""
    return ids.masked_fill(find_bonnet(ids, classes) & (ids == ids[-1]), UNLABELLED)


def encode_frames(model: DiffusionModel, frames: Tensor, megapixels: float) -> Tensor:
    """The latents of `frames` `[B, 3, H, W]` at working size, on the model's device."""
    small = resize(frames.to(model.device), working_size(frames.shape[2], frames.shape[3], megapixels))
    return model.codec.encode(small.clamp(0, 1)).to(model.device)


def decode_frame(codec: Codec, edit: Edit, frame: Tensor, labels: LabelMaps, strength: Strength, plain: bool) -> Tensor:
    """`frame` `[3, H, W]` with its `edit`. `labels` holds that frame alone."""
    decoded = codec.decode(edit.edited[None]).to(frame)
    if not (decoded.sum() + edit.edited.sum().to(frame)).isfinite():
        raise AstadError(
            "The model or the VAE produced NaN. Start ComfyUI with --fp32-vae and --force-upcast-attention, "
            "or lower `cfg` and any LoRA strength."
        )
    labels = replace(labels, ids=labels.ids.to(frame.device))
    if plain:
        restyled = resize(decoded, (frame.shape[1], frame.shape[2]))[0].clamp(0, 1)
    else:
        restyled = _with_detail(decoded[0].clamp(0, 1), edit, frame, labels, strength)
    return frame.lerp(restyled, strength.amounts(labels.classes).to(frame)[labels.ids[0].int(), 0])


def _with_detail(decoded: Tensor, edit: Edit, frame: Tensor, labels: LabelMaps, strength: Strength) -> Tensor:
    """The `light` classes, and whatever has no style of its own, are as `color` makes them.

    Only the early global steps move the latter, which would leave a bonnet glowing in a night scene.
    """
    classes, strengths = labels.classes, strength.parse(labels.classes)
    in_full = (f"{classes.names[class_id]}: {LIGHT_ONLY if own is None else 1}" for class_id, own in strengths.items())
    color = ColorRestyler(class_strengths=", ".join(in_full))
    guide = color.apply(color.steady_fit(edit.color, frame[None], labels), frame[None], labels)[0]

    restyled = F.pad(edit.styled, (0, UNLABELLED + 1 - len(classes)))
    restyled[[class_id for class_id, own in strengths.items() if own is None]] = False
    ids = without_bonnet(labels.ids[0], classes)
    return restore_detail(guide, ids, decoded, restyled.to(frame.device), classes.sky)
