"""Between full-size frames and the latents that the sampler edits."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ...errors import AstadError
from ...labels.classes import UNLABELLED, ClassSet
from ...labels.maps import LabelMaps, resize_labels
from ...prior.bank import find_bonnet
from ..denoiser import Codec, DiffusionModel
from ..moments import class_moments
from ..sizing import resize, working_size
from ..strength import Strength
from .detail import restore_detail


class Edit(NamedTuple):
    """What the sampler made of one frame."""

    original: Tensor  # [C, h, w]: the frame's latent
    edited: Tensor  # [C, h, w]
    alpha: Tensor  # [h, w]: Eq. 12, averaged over heads, layers and steps
    styled: Tensor  # [K]: the classes that the reference shows
    reference_pixels: Tensor  # [3, H', W']
    reference_labels: Tensor  # [h', w'], after the last vote


def without_bonnet(ids: Tensor, classes: ClassSet) -> Tensor:
    """`ids` `[H, W]` with the camera car unlabelled. Some simulators label it car, and its paint would tint cars."""
    return ids.masked_fill(find_bonnet(ids, classes) & (ids == ids[-1]), UNLABELLED)


def encode_frames(model: DiffusionModel, frames: Tensor, megapixels: float) -> Tensor:
    """The latents of `frames` `[B, 3, H, W]` at working size, on the model's device."""
    small = resize(frames.to(model.device), working_size(frames.shape[2], frames.shape[3], megapixels))
    return model.codec.encode(small.clamp(0, 1)).to(model.device)


def decode_frame(
    codec: Codec, edit: Edit, frame: Tensor, ids: Tensor, classes: ClassSet, strength: Strength, plain: bool = False
) -> Tensor:
    labels = LabelMaps(ids[None], classes, ("",))
    return decode_frames(codec, frame[None], labels, edit.original[None], edit.edited[None], edit.styled, strength)[0]


def decode_frames(
    codec: Codec, frames: Tensor, labels: LabelMaps, latents: Tensor, edited: Tensor, styled: Tensor, strength: Strength
) -> Tensor:
    """`frames` `[B, 3, H, W]` with the edit that turned their `latents` into `edited`."""
    round_trips, small_edits = codec.decode(latents).to(frames), codec.decode(edited).to(frames)
    if not (round_trips.sum() + small_edits.sum() + edited.sum().to(frames)).isfinite():
        raise AstadError(
            "The model or the VAE produced NaN. Start ComfyUI with --fp32-vae and --force-upcast-attention, "
            "or lower cfg and any LoRA strength."
        )
    brightening = small_edits.mean((1, 2, 3)) / round_trips.mean((1, 2, 3)).clamp_min(1e-4)
    restyled_weight, original_weight = strength.weights(labels.classes, brightening)
    restyled_weight = restyled_weight * _dimming(round_trips, small_edits, labels.ids, styled, brightening)

    result = torch.empty_like(frames)
    for i, (frame, ids) in enumerate(zip(frames, labels.ids.to(frames.device), strict=True)):
        restyled, index = restore_detail(frame, ids, round_trips[i], small_edits[i]), ids.int()
        result[i] = restyled_weight[i, :, 0][index] * restyled + original_weight[i, :, 0][index] * frame
    return result.clamp_(0, 1)


def _dimming(before: Tensor, after: Tensor, ids: Tensor, styled: Tensor, brightening: Tensor) -> Tensor:
    """A factor `[B, 256, 1]` by id that darkens what has no style at least as much as its frame.

    Only the early global steps move such pixels, which leaves a white bonnet glowing in a night scene.
    """
    brightness = F.avg_pool2d(torch.stack([before.mean(1), after.mean(1)], dim=1), 8)
    small_ids = resize_labels(ids, (brightness.shape[2], brightness.shape[3])).to(before.device)
    was, became = class_moments(brightness, small_ids, UNLABELLED + 1).mean.unbind(-1)
    factor = (brightening[:, None] * was / became).clamp_max(1).nan_to_num(1)
    exempt = F.pad(styled, (0, UNLABELLED + 1 - len(styled))).to(before.device) | (brightening[:, None] >= 1)
    return factor.masked_fill(exempt, 1)[..., None]
