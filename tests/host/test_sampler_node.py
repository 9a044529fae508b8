"""ASTAD Sampler inside the real ComfyUI, on stand-in weights."""

import gc
import itertools
import weakref
from dataclasses import replace

import pytest
import torch
from support import graph, literal, stand_ins
from support.graph import is_picture, latent, patched, reference, restyle, scene, unet
from support.host import pack_module
from support.literal import relative_error
from support.literal_unet import SD15_LAYERS, literal_network

from astad_core.seeds import named_seed

SDXL_LAYERS = [("output", b, 0) for b in range(3)] + [("output", b, depth) for b in range(3, 6) for depth in range(2)]


@pytest.fixture(scope="module")
def baseline():
    return latent()


@pytest.fixture
def passes():
    """The batch size of each U-Net pass."""
    sizes = []
    network = unet("tiny").model.diffusion_model
    with network.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0]))):
        yield sizes


@pytest.mark.parametrize(
    ("kind", "layers", "steps"), [("sd15", SD15_LAYERS, 6), ("sd2-v", SD15_LAYERS, 4), ("sdxl", SDXL_LAYERS, 4)]
)
@torch.inference_mode()
def test_a_whole_run_matches_the_literal_method(kind, layers, steps):
    model, inputs = stand_ins.load_unet(kind), scene()
    assert (model.model.model_type.name == "V_PREDICTION") == (kind == "sd2-v")
    prepared = reference(model, kind, steps=steps)
    ours = restyle(patched(model, threshold="median_mad_exact"), kind, reference=prepared, seed=5, **inputs)

    (photo,), [[embedding, options]] = prepared.photos.items, stand_ins.conditioning(kind)
    pictures = torch.cat([inputs["frames"], photo.pixels.movedim(0, -1)[None]])
    latents = model.model.process_latent_in(graph.vae().encode(pictures))
    seeds = named_seed(5, "scene-1"), named_seed(0, "reference")
    noises = [literal.noise_for(seed, steps + 1, latents[0]) for seed in seeds]
    labels, prior = literal.resized(inputs["labels"].ids[0], latents.shape[2:]), photo.labels.long()
    sizes = {"y": model.model.encode_adm(**options, width=graph.WIDTH, height=graph.HEIGHT)} if kind == "sdxl" else {}
    network = literal_network(model, embedding, layers, use_freeu=kind == "sd15", **sizes)
    unsure = torch.ones_like(prior, dtype=torch.bool)
    expected, _, _ = literal.restyle(network, latents, noises, prepared.schedule.sigmas, labels, prior, prior, unsure)

    assert relative_error(model.model.process_latent_in(ours["latent"]["samples"])[0], expected) < 1e-3
    assert relative_error(expected, latents[0]) > 0.05
    assert ours["alpha"].mean() > 0.01


def test_a_frame_costs_38_passes_and_a_second_repeats_none_of_the_references_work(passes):
    small = {"width": 64, "height": 64}
    prepared = reference(unet("tiny"), steps=20, megapixels=0.004)
    assert passes == [1] * 15
    restyle(reference=prepared, **scene(count=2, **small))
    assert passes == [1] * (15 + 2 * 38)


@torch.inference_mode()
def test_strength_zero_returns_the_frame_and_its_latent():
    inputs = scene()
    result = restyle(strength=0.0, **inputs)
    assert torch.equal(result["image"], inputs["frames"])
    torch.testing.assert_close(result["latent"]["samples"], graph.vae().encode(inputs["frames"]))
    assert result["fidelity"] == [1.0]


def test_every_ablation_runs_and_differs_and_patch_order_does_not_matter(baseline):
    subsets = [subset for count in range(3) for subset in itertools.combinations(graph.PATCHES, count)]
    results = [restyle(patched(unet("tiny"), subset)) for subset in subsets]
    results.append(restyle(patched(unet("tiny"), threshold="mean_std")))
    assert all(is_picture(result["image"]) for result in results)
    assert all(relative_error(result["latent"]["samples"], baseline) > 1e-3 for result in results)
    assert torch.equal(latent(patched(unet("tiny"), graph.PATCHES[::-1])), baseline)


@torch.inference_mode()
def test_the_patches_do_nothing_under_a_stock_sampler():
    pack_module("nodes")
    import nodes

    def sampled(model):
        conds, blank = [stand_ins.conditioning()] * 2, {"samples": torch.zeros(1, 4, 8, 8)}
        return nodes.KSampler().sample(model, 0, 2, 1.0, "euler", "normal", *conds, blank)[0]["samples"]

    assert torch.equal(sampled(patched(unet("tiny"))), sampled(unet("tiny")))


def test_a_frame_is_the_same_alone_and_in_a_batch_with_its_own_controlnet_hint(monkeypatch, passes):
    pack_module("nodes")
    import nodes

    inputs, control = scene(count=3, width=250, height=140), stand_ins.control_net()

    def controlled(part):
        conds = [stand_ins.conditioning()] * 2
        positive, _ = nodes.ControlNetApplyAdvanced().apply_controlnet(*conds, control, part["frames"], 1.0, 0.0, 1.0)
        return latent(positive=positive, **part)

    alone = torch.cat([controlled(graph.row(inputs, index)) for index in (1, 2)])
    monkeypatch.setattr(pack_module("nodes.host.model").ComfyModel, "frames_per_pass", lambda *_: 2)
    assert relative_error(controlled(inputs)[1:], alone) < 1e-3
    assert max(passes) == 2
    assert relative_error(latent(**graph.row(inputs, 2)), alone[1:]) > 0.01


@pytest.mark.parametrize(("hints", "shared"), [([0, 0], True), ([0, 1], False)])
def test_variants_share_the_frames_passes_unless_their_hints_differ(passes, hints, shared):
    inputs, draw = scene(count=2), pack_module("astad_core.labels.maps").Draw
    labels = replace(inputs["labels"].rows([0, 0]), given_draws=(draw("a", 0), draw("a", 1)))
    control = stand_ins.control_net().set_cond_hint(inputs["frames"][hints].movedim(-1, 1))
    [[embedding, options]] = stand_ins.conditioning()
    prepared = reference(unet("tiny"), photos=graph.photos("dusk", "night"))
    positive = [[embedding, options | {"control": control}]]
    result = restyle(reference=prepared, positive=positive, frames=inputs["frames"][[0, 0]], labels=labels)
    assert len(passes) == 2 * 3 + (3 + 2 * 3 if shared else 2 * 6)
    assert result["labels"].photos is prepared.photos
    assert result["labels"].seeds == (named_seed(0, "a"),) * 2


def test_half_precision_stays_finite_and_close():
    results, small = [], scene(width=64, height=64)
    for dtype in (torch.float32, torch.float16):
        model = stand_ins.load_unet("tiny", dtype=dtype)
        model.model.manual_cast_dtype = None  # On a CPU, ComfyUI would compute in float32 all the same.
        # Hybrid AdaIN is left out: on a latent this small, it scales up the difference between a class's two pixels.
        results.append(latent(patched(model, graph.PATCHES[:2]), reference=reference(model, megapixels=0.004), **small))
    assert 0 < relative_error(results[1], results[0]) < 0.02


@pytest.mark.parametrize("case", ["unlabelled", "nothing in common", "one-pixel class"])
def test_awkward_labels_give_a_picture(case):
    inputs = scene()
    ids = torch.full_like(inputs["labels"].ids, 255 if case == "unlabelled" else 16)
    if case == "one-pixel class":
        ids[0, 4, 4] = 10
    assert is_picture(restyle(frames=inputs["frames"], labels=replace(inputs["labels"], ids=ids))["image"])


@pytest.mark.parametrize(("width", "height", "channels"), [(1242, 375, 3), (97, 131, 1), (131, 67, 4)])
def test_odd_sizes_grey_and_rgba_come_back_at_their_size(width, height, channels):
    inputs = scene(width=width, height=height)
    frames = torch.cat([inputs["frames"], torch.ones(1, height, width, 1)], dim=-1)[..., :channels]
    result = restyle(frames=frames, labels=inputs["labels"])
    assert result["image"].shape == (1, height, width, 3)
    assert result["alpha"].shape == (1, height, width)
    assert torch.equal(result["labels"].ids, inputs["labels"].ids)
    assert is_picture(result["image"])
    assert is_picture(result["reference_map"])


def test_mismatched_labels_are_named():
    with pytest.raises(ValueError, match=r"128×128 but its labels \(scene-1\) are 200×128"):
        restyle(labels=scene(width=200)["labels"])


def test_running_out_of_memory_splits_the_batch_and_then_names_the_remedy(monkeypatch, baseline):
    monkeypatch.setattr(pack_module("nodes.host.model").ComfyModel, "frames_per_pass", lambda *_: 4)
    limit = 1

    def allocate(_, inputs):
        if len(inputs[0]) > limit:
            torch.empty(1 << 60, dtype=torch.uint8)

    with unet("tiny").model.diffusion_model.register_forward_pre_hook(allocate):
        assert relative_error(latent(**scene(count=2))[:1], baseline) < 1e-3
        limit = 0
        with pytest.raises(ValueError, match="Lower `megapixels`"):
            restyle()


def test_cancelling_stops_the_run_and_leaves_nothing_behind(baseline, passes):
    import comfy.model_management as manager

    cancelling = unet("tiny").model.diffusion_model.register_forward_hook(
        lambda *_: manager.interrupt_current_processing()
    )
    with cancelling, pytest.raises(manager.InterruptProcessingException):
        restyle()
    assert len(passes) <= 2
    assert torch.equal(latent(), baseline)


def test_no_cycle_keeps_a_model_in_memory_after_its_run():
    gc.disable()
    try:
        model = stand_ins.load_unet("tiny")
        restyle(patched(model), reference=reference(model))
        alive = weakref.ref(model)
        del model
        assert alive() is None
    finally:
        gc.enable()


def test_one_photo_per_frame_equals_that_photo_alone():
    several, inputs = graph.photos("dusk", "night", combination="one_per_frame"), scene(count=3)
    choices = [several.choice(name) for name in inputs["labels"].names]
    assert set(choices) == {(0,), (1,)}
    together = latent(reference=reference(unet("tiny"), photos=several), **inputs)
    alone = replace(several, items=several.items[choices[2][0] :][:1], combination="pool")
    assert torch.equal(latent(reference=reference(unet("tiny"), photos=alone), **graph.row(inputs, 2)), together[2:])


def test_pooled_and_hallucinated_photos_each_give_their_own_result():
    three = graph.photos("overcast", "overcast", "overcast")
    choices = replace(three, items=three.items[:1]), three, replace(three, combination="hallucinate")
    first_alone, pooled, mixed = (latent(reference=reference(unet("tiny"), photos=photos)) for photos in choices)
    assert 0.01 < relative_error(pooled, first_alone) < 2
    assert 0.01 < relative_error(mixed, pooled) < 2
