"""The full method's whole loop from Python, with no ComfyUI, on the toy network."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import toy_network
from support.streets import class_mean, frames_and_labels, photos

from astad_core.errors import AstadError
from astad_core.transfer.diffusion.batches import by_references, find_variants
from astad_core.transfer.diffusion.restyler import DiffusionRestyler
from astad_core.transfer.diffusion.schedule import Schedule, stable_diffusion_sigmas

FRAMES, LABELS = frames_and_labels(1, 2, 3, width=200, height=110)


class CountedDenoiser:
    passes = 0

    def __call__(self, noisy, sigma, probe):
        self.passes += len(noisy)
        return toy_network.denoiser(noisy, sigma, probe)


def restyler(**options):
    return DiffusionRestyler(model=toy_network.model(CountedDenoiser()), **{"steps": 4, "megapixels": 0.01} | options)


def test_frames_come_back_at_their_size_in_the_photos_light():
    method = restyler()
    result = method.restyle(method.prepare(photos("night")), FRAMES, LABELS)
    assert result.shape == FRAMES.shape
    before, after = (class_mean(images[0], LABELS.ids[0], "sky").mean() for images in (FRAMES, result))
    assert after < before / 2


def test_with_no_model_it_describes_a_job_and_refuses_to_run():
    assert DiffusionRestyler(steps=4, megapixels=0.01) == restyler()
    with pytest.raises(AstadError, match="needs a diffusion model"):
        DiffusionRestyler().prepare(photos("dusk"))


def test_a_look_prepared_with_other_settings_is_refused():
    method = restyler()
    with pytest.raises(AstadError, match="`steps` is 5, but the photos were prepared with 4"):
        replace(method, steps=5).restyle(method.prepare(photos("dusk")), FRAMES, LABELS)


@pytest.mark.parametrize(("room", "prepared_again"), [(1 << 30, 0), (1, 2)])
def test_references_are_kept_as_far_as_memory_allows(room, prepared_again):
    method, several = restyler(), photos("dusk", "night", combination="one_per_frame")
    assert len({several.choice(name) for name in LABELS.names}) == 2
    method.model.reference_bytes = room
    look = method.prepare(several)
    first = method.restyle(look, FRAMES, LABELS)
    assert method.model.denoiser.passes == 2 * 3 + 3 * 6
    assert torch.equal(method.restyle(look, FRAMES, LABELS), first)
    assert method.model.denoiser.passes == (2 + prepared_again) * 3 + 6 * 6


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 1), st.integers(0, 3)), min_size=1), st.integers(1, 4))
def test_every_row_is_sampled_once_beside_rows_that_it_may_share_with(rows, most):
    seeds, pictures, choices = zip(*rows, strict=True)
    frames = find_variants(seeds, lambda row, other: pictures[row] == pictures[other])
    assert len(frames) == len(set(zip(seeds, pictures, strict=True)))
    groups = by_references(frames, choices, most)
    assert sorted(row for group in groups for variants in group for row in variants) == list(range(len(rows)))
    for group in groups:
        (taken,) = {tuple(choices[row] for row in variants) for variants in group}
        assert len(set(taken)) <= most
        assert all(len({rows[row][:2] for row in variants}) == 1 for variants in group)


@pytest.mark.parametrize(
    "sigmas",
    [stable_diffusion_sigmas()[19::20], torch.logspace(-2.7, 1.9, 1000), torch.logspace(1.9, -2.7, 200)],
    ids=["LCM", "EDM", "falling"],
)
def test_a_run_adds_the_same_noise_however_the_model_numbers_its_levels(sigmas):
    ours, usual = Schedule.from_model(sigmas), Schedule.from_model(stable_diffusion_sigmas())
    assert ours.sigmas[:15] == pytest.approx(usual.sigmas[:15], rel=0.03)
    assert set(ours.sigmas[:-1]) <= set(sigmas.tolist())


def test_a_model_with_no_level_near_the_start_is_refused():
    with pytest.raises(AstadError, match=r"1\.09, but this model's nearest is 0\.30"):
        Schedule.from_model(torch.tensor([0.1, 0.3]))
