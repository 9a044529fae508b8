"""The sampling loop: two passes a step, with no separate inversion.

Edit-friendly DDPM inversion draws every noisy latent independently, so replaying it needs only the difference
between the model's predictions for the edited and the unedited latent. docs/method.md derives the update.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ...labels.maps import resize_labels
from ..denoiser import Denoiser
from ..moments import Moments, class_moments, erode
from .adain import HYBRID_STEPS, global_adain, hybrid_adain, preservation
from .passes import ClassOrders, ContentPass, OutputPass
from .reference import Kept, Reference
from .settings import Parts
from .voting import refine_prior


class Target(NamedTuple):
    """One look to give the frames."""

    reference: Reference
    styles: Moments | None = None  # Of clean latents, by frame. They take the reference's place in Hybrid AdaIN.


class Sampled(NamedTuple):
    latents: Tensor  # [B, C, h, w]
    reference_labels: Tensor  # [B, h', w']: the reference's map after each frame's last vote
    alpha: Tensor  # [B, h, w]: Eq. 12, averaged over heads, layers and steps


def sample(
    denoiser: Denoiser,
    latents: Tensor,
    labels: Tensor,
    seeds: Sequence[int],
    targets: Sequence[Target],
    parts: Parts,
    on_step: Callable[[int, Tensor], None] = lambda step, denoised: None,
) -> list[Sampled]:
    """Restyle `latents` `[B, C, h, w]`, whose `labels` `[B, H, W]` may have any size, once for each target.

    The passes on the unedited latents do not depend on the target, so they are made once for all.
    """
    schedule = targets[0].reference.schedule
    noisy = schedule.add_noise(latents, seeds)
    labels = resize_labels(labels, (latents.shape[2], latents.shape[3])).to(latents.device)
    orders = ClassOrders(labels, by_class=parts.attention_filter is not None)
    streams = [_Stream(target, parts, noisy[0], labels, orders) for target in targets]

    for step, (sigma, next_sigma) in enumerate(zip(schedule.sigmas, schedule.sigmas[1:], strict=False)):
        votes = step >= schedule.first_hybrid and parts.voting is not None
        content = ContentPass(votes, injects=step >= schedule.first_injected)
        # Until something is edited, the two passes are the same and cancel, so neither is made.
        untouched = step == 0 and not (content.votes or content.injects)
        content_denoised = denoised = latents if untouched else denoiser(noisy[step], sigma, content)
        carried = (next_sigma / sigma) ** 2
        for stream in streams:
            if not untouched:
                denoised = stream.denoise(denoiser, step, content)
            change = carried * (stream.edited - noisy[step]) + (1 - carried) * (denoised - content_denoised)
            stream.edited = stream.aligned(noisy[step + 1] + change, step)
        on_step(step, denoised)
    return [stream.result() for stream in streams]


class _Stream:
    """The frames on their way to one target."""

    def __init__(self, target: Target, parts: Parts, start: Tensor, labels: Tensor, orders: ClassOrders) -> None:
        self.edited = start
        self._reference, self._parts = target.reference, parts
        self._styles = None if target.styles is None else target.styles.to(start)
        self._labels, self._interior, self._orders = labels, erode(labels), orders
        self._reference_noisy = target.reference.noisy.to(start)
        maps = target.reference.labels, target.reference.contested, target.reference.guesses
        self._prior, self._contested, self._guesses = (ids.to(start.device) for ids in maps)
        self._relabel(self._prior.expand(len(start), -1, -1))
        self._alpha_sum, self._alpha_count = start.new_zeros(labels.shape), 0

    def denoise(self, denoiser: Denoiser, step: int, content: ContentPass) -> Tensor:
        """Vote, then predict the clean latents with the reference injected."""
        reference, voting = self._reference, self._parts.voting
        kept = reference.kept_on(self.edited.device, step)
        if voting and content.features:
            features = list(content.features.values()), [kept[Kept(layer, "features")] for layer in content.features]
            maps = self._labels, self._prior, self._contested
            self._relabel(refine_prior(*features, *maps, reference.class_count, voting.min_similarity))
        output = OutputPass(content, kept, self._orders, self._reference_orders, self._parts.attention_filter)
        denoised = denoiser(self.edited, reference.schedule.sigmas[step], output)
        self._alpha_sum = sum(output.alphas, self._alpha_sum)
        self._alpha_count += len(output.alphas)
        return denoised

    def aligned(self, latents: Tensor, step: int) -> Tensor:
        """The AdaIN that follows `step`."""
        schedule, class_count = self._reference.schedule, self._reference.class_count
        if step < schedule.first_hybrid or not self._parts.adain:
            return global_adain(latents, self._reference_noisy[step + 1])
        if self._styles is None:
            guesses = self._reference_labels.where(self._reference_labels != self._prior, self._guesses)
            style = class_moments(self._reference_noisy[step + 1], guesses, class_count)
        else:
            style = self._styles._replace(variance=self._styles.variance + schedule.sigmas[step + 1] ** 2)
        current = class_moments(latents, self._interior, class_count)
        # AdaIN compounds from step to step. The exponent keeps its total the same at any step count.
        exponent = HYBRID_STEPS / (schedule.steps - schedule.first_hybrid)
        beta = preservation(current, style, self._parts.adain.gamma) ** exponent
        return hybrid_adain(latents, self._interior, current, style, beta)

    def result(self) -> Sampled:
        return Sampled(self.edited, self._reference_labels, torch.div(self._alpha_sum, max(self._alpha_count, 1)))

    def _relabel(self, reference_labels: Tensor) -> None:
        self._reference_labels = reference_labels
        self._reference_orders = ClassOrders(reference_labels, by_class=self._parts.attention_filter is not None)
