"""The two-pass sampler against the literal method, on a toy network in float64."""

import pytest
import torch
from support import literal, toy_network

from astad_core.labels.classes import UNLABELLED
from astad_core.labels.maps import resize_labels
from astad_core.seeds import named_seed
from astad_core.transfer.diffusion import sampler
from astad_core.transfer.diffusion.reference import prepare_reference
from astad_core.transfer.diffusion.schedule import Schedule
from astad_core.transfer.diffusion.settings import AttentionFilter, HybridAdain, Parts, Voting
from astad_core.transfer.moments import class_moments, erode
from astad_core.transfer.photos import Photo

CLASSES = 5
EXACT = AttentionFilter(threshold="median_mad_exact")
ALPHA_BAR = (1 - torch.linspace(0.00085**0.5, 0.012**0.5, 1000, dtype=torch.float64) ** 2).cumprod(0)
SIGMAS = ((1 - ALPHA_BAR) / ALPHA_BAR).sqrt()


def scene(blocks, size, seed):
    """Labels made of `blocks`, and a latent in which each class has a look of its own."""
    labels = resize_labels(torch.tensor([blocks], dtype=torch.uint8), size)[0]
    looks = torch.randn(256, 4, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    latent = 1.5 * looks[labels.long()].permute(2, 0, 1)
    return labels, latent + 0.4 * literal.noise_for(seed, 1, latent)[0] + 0.1 * seed


# Class 3 is only in the frame, and class 4 only in the reference.
LABELS, LATENT = scene([[0, 0, 1, 3], [2, 2, 1, UNLABELLED]], (16, 16), 1)
TRUTH, STYLE = scene([[1, 1, 0], [2, 4, 0], [2, 2, 2]], (16, 16), 2)
# At the photo's size: a prior with mistakes for the vote to find, and edges that run beside the latent pixels' centres.
BEST = resize_labels(TRUTH[None], (128, 128))[0].roll((4, 13), dims=(0, 1))
UNSURE = torch.arange(128)[:, None].expand(128, 128) < 88
PRIOR = BEST.masked_fill(UNSURE & (torch.arange(128) < 24), UNLABELLED)


def reference(steps=20, denoiser=toy_network.denoiser):
    photo = Photo(torch.zeros(3, 128, 128), PRIOR, BEST.masked_fill(~UNSURE, UNLABELLED))
    return prepare_reference(denoiser, [photo], [STYLE[None]], CLASSES, Schedule.from_model(SIGMAS, steps), seed=3)


def run(parts, steps=20, denoiser=toy_network.denoiser, labels=LABELS, styles=None):
    target = sampler.Target(reference(steps), styles)
    return sampler.sample(denoiser, LATENT[None], labels[None], [11], [target], parts)[0]


def test_default_schedule_is_the_last_twenty_of_fifty_steps():
    schedule = Schedule.from_model(SIGMAS)
    assert schedule.sigmas == (*SIGMAS[range(381, 0, -20)].tolist(), 0)
    assert (schedule.first_hybrid, schedule.first_injected) == (5, 6)


@pytest.mark.parametrize(
    ("parts", "options", "steps"),
    [
        (Parts(attention_filter=EXACT), {}, 20),
        (Parts(attention_filter=EXACT), {}, 7),
        (Parts(attention_filter=EXACT), {}, 2),
        (Parts(attention_filter=EXACT), {}, 1),
        (Parts(None, EXACT), {"min_similarity": None}, 8),
        (Parts(attention_filter=None), {"spreads": None}, 8),
        (Parts(attention_filter=EXACT, adain=None), {"gamma": None}, 8),
        (Parts(None, None, None), {"min_similarity": None, "spreads": None, "gamma": None}, 8),
        (Parts(attention_filter=AttentionFilter(threshold="mean_std")), {"kind": "mean_std"}, 8),
        (
            Parts(Voting(0.8), AttentionFilter(0.5, "median_mad_exact"), HybridAdain(2.0)),
            {"min_similarity": 0.8, "spreads": 0.5, "gamma": 2.0},
            8,
        ),
    ],
    ids=[
        "full",
        "7 steps",
        "2 steps",
        "1 step",
        "no voting",
        "no filter",
        "global adain",
        "nothing",
        "mean/std",
        "settings",
    ],
)
def test_a_whole_run_matches_the_literal_method(parts, options, steps):
    sigmas = Schedule.from_model(SIGMAS, steps).sigmas
    noises = literal.noise_for(11, steps + 1, LATENT), literal.noise_for(named_seed(3, "reference"), steps + 1, STYLE)
    maps = LABELS.long(), PRIOR.long(), BEST.long(), UNSURE
    latent, style_labels, alpha = literal.restyle(
        toy_network.network, (LATENT, STYLE), noises, sigmas, *maps, **options
    )

    ours = run(parts, steps)
    assert literal.relative_error(ours.latents[0], latent) < 1e-9
    assert literal.relative_error(ours.alpha[0], alpha) < 1e-9
    assert torch.equal(ours.reference_labels[0].long(), style_labels)
    assert literal.relative_error(latent, LATENT) > 0.05


def test_the_vote_repairs_the_prior_only_where_it_may():
    refined = run(Parts()).reference_labels[0]
    prior, best, unsure = (resize_labels(part[None], (16, 16))[0] for part in (PRIOR, BEST, UNSURE))
    assert (refined == TRUTH).sum() > (prior == TRUTH).sum() + 10
    protected = ~unsure | (best == 4)
    assert torch.equal(refined[protected], prior[protected])


def test_a_photos_class_keeps_its_share_where_it_is_thin_or_the_prior_is_unsure():
    best = (torch.arange(128) // 8 % 2).byte().expand(128, -1)  # Stripes one latent pixel wide
    photo = Photo(torch.zeros(3, 128, 128), best.masked_fill(UNSURE, UNLABELLED), best.masked_fill(~UNSURE, UNLABELLED))
    prepared = prepare_reference(toy_network.denoiser, [photo], [STYLE[None]], 2, Schedule((1.0, 0.0)), seed=3)
    assert prepared.by_photo.share.flatten().tolist() == [0.5, 0.5]


def test_with_nothing_to_edit_the_loop_returns_the_latent(monkeypatch):
    monkeypatch.setattr(sampler, "global_adain", lambda latents, style: latents)
    result = run(Parts(), labels=torch.full_like(LABELS, UNLABELLED))
    assert literal.relative_error(result.latents[0], LATENT) < 1e-12
    assert not result.alpha.any()


def test_a_frame_costs_38_passes_and_a_photo_15():
    sigmas = []

    def counted(noisy, sigma, probe):
        sigmas.append(sigma)
        return toy_network.denoiser(noisy, sigma, probe)

    reference(denoiser=counted)
    assert len(sigmas) == 15
    run(Parts(), denoiser=counted)
    assert len(sigmas) == 15 + 38


def test_a_frame_is_the_same_alone_and_in_a_batch():
    other_labels, other = scene([[4, 0], [1, 1]], (16, 16), 5)
    latents, labels = torch.stack([other, LATENT]), torch.stack([other_labels, LABELS])
    (batch,) = sampler.sample(toy_network.denoiser, latents, labels, [4, 11], [sampler.Target(reference())], Parts())
    assert literal.relative_error(batch.latents[1], run(Parts()).latents[0]) < 1e-12
    schedule = Schedule.from_model(SIGMAS)
    assert torch.equal(schedule.add_noise(latents, [4, 11])[:, 1], schedule.add_noise(LATENT[None], [11])[:, 0])


def test_given_styles_take_the_place_of_the_references():
    styles = class_moments(LATENT[None] + 2, erode(LABELS[None]), CLASSES)
    result = run(Parts(), styles=styles)
    reached = class_moments(result.latents, erode(LABELS[None]), CLASSES)
    assert torch.allclose(reached.mean, styles.mean, atol=0.2)
