"""The sampling loop: two passes a step, with no separate inversion.

Edit-friendly DDPM inversion draws every noisy latent independently, so replaying it needs only the difference
between the model's predictions for the edited and the unedited latent. docs/method.md derives the update.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ...labels.maps import resize_labels
from ..adain import HYBRID_STEPS, global_adain, hybrid_adain, preservation
from ..denoiser import Denoiser
from ..moments import Moments, class_moments, erode
from .passes import ContentPass, OutputPass, SortedTokensByGrid
from .reference import Kept, Reference
from .settings import Parts
from .voting import refine_prior


class Sampled(NamedTuple):
    latents: Tensor  # [B, C, h, w]
    reference_labels: Tensor  # [B, h', w']: the reference's map after each frame's last vote
    alpha: Tensor  # [B, h, w]: Eq. 12, averaged over heads, layers and steps


def sample(
    denoiser: Denoiser,
    latents: Tensor,
    labels: Tensor,
    seeds: Sequence[int],
    reference: Reference,
    method: Parts,
    styles: Moments | None = None,
    on_step: Callable[[int, Tensor], None] = lambda step, denoised: None,
) -> Sampled:
    """Restyle `latents` `[B, C, h, w]`, whose `labels` `[B, H, W]` may have any size.

    `styles`, the statistics of clean latents, take the place of the reference's in Hybrid AdaIN.
    """
    schedule, class_count, device = reference.schedule, reference.class_count, latents.device
    noisy, style_noisy = schedule.add_noise(latents, seeds), reference.noisy.to(latents)
    labels = resize_labels(labels, (latents.shape[2], latents.shape[3])).to(device)
    prior, contested = reference.labels.to(device), reference.contested.to(device)
    styles = None if styles is None else styles.to(latents)
    interior = erode(labels)

    filters = method.attention_filter is not None
    style_labels = prior.expand(len(latents), -1, -1)
    frame_layouts, style_layouts = SortedTokensByGrid(labels, filters), SortedTokensByGrid(style_labels, filters)
    alpha_sum, alpha_count = latents.new_zeros(labels.shape), 0
    edited = noisy[0]

    for step, (sigma, next_sigma) in enumerate(zip(schedule.sigmas, schedule.sigmas[1:], strict=False)):
        hybrid = step >= schedule.first_hybrid
        kept = {name: grid.to(device, non_blocking=True) for name, grid in reference.kept.get(step, {}).items()}
        content = ContentPass(votes=hybrid and method.voting is not None, injects=step >= schedule.first_injected)
        # Until something is edited, the two passes are the same and cancel, so neither is made.
        untouched = step == 0 and not (content.votes or content.injects)
        content_denoised = latents if untouched else denoiser(noisy[step], sigma, content)

        if method.voting and content.features:
            frame_features = list(content.features.values())
            style_features = [kept[Kept(layer, "features")] for layer in content.features]
            style_labels = refine_prior(
                frame_features, style_features, labels, prior, contested, class_count, method.voting.min_similarity
            )
            style_layouts = SortedTokensByGrid(style_labels, filters)

        output = OutputPass(content, kept, frame_layouts, style_layouts, method.attention_filter)
        denoised = latents if untouched else denoiser(edited, sigma, output)
        alpha_sum, alpha_count = sum(output.alphas, alpha_sum), alpha_count + len(output.alphas)

        carried = (next_sigma / sigma) ** 2
        edited = noisy[step + 1] + carried * (edited - noisy[step]) + (1 - carried) * (denoised - content_denoised)

        if hybrid and method.adain:
            if styles is None:
                target = class_moments(style_noisy[step + 1], erode(style_labels), class_count)
            else:
                target = styles._replace(variance=styles.variance + next_sigma**2)
            current = class_moments(edited, interior, class_count)
            # AdaIN compounds from step to step. The exponent keeps its total the same at any step count.
            exponent = HYBRID_STEPS / (schedule.steps - schedule.first_hybrid)
            beta = preservation(current, target, method.adain.gamma) ** exponent
            edited = hybrid_adain(edited, interior, current, target, beta)
        else:
            edited = global_adain(edited, style_noisy[step + 1])
        on_step(step, denoised)

    return Sampled(edited, style_labels, torch.div(alpha_sum, max(alpha_count, 1)))
