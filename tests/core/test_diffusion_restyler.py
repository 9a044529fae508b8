"""The full method's whole loop from Python, with no ComfyUI, on the toy network."""

from dataclasses import replace
from unittest.mock import Mock

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import toy_network
from support.streets import CLASS, class_mean, frames_and_labels, photos

from astad_core.errors import AstadError
from astad_core.labels.maps import Draw
from astad_core.transfer.diffusion.batches import by_references, find_variants
from astad_core.transfer.diffusion.restyler import DiffusionRestyler
from astad_core.transfer.diffusion.schedule import Schedule, stable_diffusion_sigmas
from astad_core.transfer.sizing import resize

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


def restyled(frames=FRAMES, labels=LABELS, light="night", **options):
    method = restyler(**options)
    return method.restyle(method.prepare(photos(light)), frames, labels)


@pytest.mark.parametrize("plain_decode", [False, True])
@pytest.mark.parametrize("size", [(110, 200), (5, 7)])
def test_strength_zero_returns_the_frame_exactly(size, plain_decode):
    frames, labels = FRAMES[..., : size[0], : size[1]], replace(LABELS, ids=LABELS.ids[:, : size[0], : size[1]])
    assert torch.equal(restyled(frames, labels, strength=0, plain_decode=plain_decode), frames)
    result, sky = (
        restyled(frames, labels, class_strengths="sky: 0", plain_decode=plain_decode),
        labels.ids == CLASS["sky"],
    )
    assert torch.equal(result.movedim(1, -1)[sky], frames.movedim(1, -1)[sky])


def test_a_frame_is_decoded_once_and_the_plain_decode_is_that_picture_scaled_up():
    method = restyler(plain_decode=True)
    codec = method.model.codec = Mock(wraps=method.model.codec)
    edits = method.fit(method.prepare(photos("night")), FRAMES, LABELS)
    default = replace(method, plain_decode=False).apply(edits, FRAMES, LABELS)
    assert codec.decode.call_count == len(FRAMES)
    expected = resize(codec.decode(torch.stack([edit.edited for edit in edits])), (110, 200)).clamp(0, 1)
    torch.testing.assert_close(method.apply(edits, FRAMES, LABELS), expected)
    assert (default - expected).abs().mean() > 0.01
    with pytest.raises(AstadError, match="numbers only"):
        restyled(plain_decode=True, class_strengths="car: light")


def test_a_bonnet_labelled_car_tints_no_other_car_and_dims_with_the_scene():
    frames, ids = FRAMES.clone(), LABELS.ids.clone()
    ids[:, 70:] = CLASS["road"]
    frames[:, :, -24:], ids[:, -24:] = torch.tensor([0.9, 0.0, 0.1])[:, None, None], 255
    ids[:, 30:70, 60:140] = CLASS["car"]
    method = restyler(megapixels=0.03)
    look = method.prepare(photos("night"))
    unlabelled, as_car = replace(LABELS, ids=ids), replace(LABELS, ids=ids.clone())
    as_car.ids[:, -24:] = CLASS["car"]
    edits, expected = (method.fit(look, frames, labels) for labels in (as_car, unlabelled))
    assert edits[0].styled[CLASS["car"]]
    assert torch.equal(edits[0].edited, expected[0].edited)
    assert method.apply(edits, frames, as_car)[:, 0, -20:].mean() < 0.6


def test_nan_from_the_model_is_an_error_not_a_black_picture():
    method = replace(restyler(), model=toy_network.model(lambda *inputs: toy_network.denoiser(*inputs) * torch.nan))
    with pytest.raises(AstadError, match="--fp32-vae"):
        method.restyle(method.prepare(photos("dusk")), FRAMES, LABELS)


@pytest.mark.parametrize(("room", "passes"), [(1 << 30, 19 + 3 * 19), (1, 3 * 38)])
def test_three_variants_share_the_frames_passes_if_memory_allows_and_equal_three_runs(room, passes):
    method, frames = restyler(steps=20), FRAMES[[0, 0, 0]]
    labels = replace(LABELS.rows([0, 0, 0]), given_draws=tuple(Draw("scene", variant) for variant in range(3)))
    method.model.reference_bytes = room
    look = method.prepare(photos("dusk", "night", "overcast", combination="one_per_frame"))
    together = method.restyle(look, frames, labels)
    assert method.model.denoiser.passes == 3 * 15 + passes
    for row in range(3):
        assert torch.equal(method.restyle(look, frames[:1], labels.rows([row]))[0], together[row])
        assert (together[row] - together[row - 1]).abs().mean() > 0.02


def test_frames_of_a_clip_share_their_noise_but_not_their_passes():
    method, clip = restyler(), replace(LABELS, given_draws=(Draw("clip"),) * 3)
    method.restyle(method.prepare(photos("dusk")), FRAMES, clip)
    assert len(set(method.noise_seeds(clip))) == 1
    assert method.model.denoiser.passes == 3 + 3 * 6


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
