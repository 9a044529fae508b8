"""ASTAD beside ComfyUI's other patches, prompts and model families: it composes, or refuses by name."""

import pytest
import torch
from support import stand_ins
from support.graph import is_picture, latent, patched, reference, restyle, scene, unet
from support.host import import_comfyui
from support.literal import relative_error

import_comfyui()


@pytest.fixture(scope="module")
def baseline():
    return latent()


def with_lora(seed):
    import comfy.sd

    generator, key = torch.Generator().manual_seed(seed), "lora_unet_output_blocks_2_1_transformer_blocks_0_attn1_to_v"
    up, down = torch.randn(2, 320, 4, generator=generator) / 4
    lora = {f"{key}.lora_up.weight": up, f"{key}.lora_down.weight": down.T}
    return comfy.sd.load_lora_for_models(unet("tiny"), None, lora, 1.0, 0.0)[0]


def test_a_lora_works_and_a_reference_of_other_weights_is_refused(baseline):
    prepared = reference(with_lora(0))
    assert relative_error(latent(patched(with_lora(0)), reference=prepared), baseline) > 1e-3
    for other in (unet("tiny"), with_lora(1), stand_ins.load_unet("tiny", seed=1)):
        with pytest.raises(ValueError, match="made with other weights"):
            restyle(patched(other), reference=prepared)


def test_a_reloaded_checkpoint_still_fits_its_reference(baseline):
    assert torch.equal(latent(patched(stand_ins.load_unet("tiny"))), baseline)


def test_guidance_between_equal_prompts_changes_nothing(baseline):
    assert relative_error(latent(negative=stand_ins.conditioning(), cfg=4.0), baseline) < 1e-3


def test_guidance_with_a_long_prompt_is_the_same_joined_or_split(baseline, monkeypatch):
    options = {"positive": stand_ins.conditioning(tokens=231, seed=1), "negative": stand_ins.conditioning(), "cfg": 2.0}
    sizes, model = [], unet("tiny")
    with model.model.diffusion_model.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0]))):
        joined = latent(**options)
        monkeypatch.setattr(model.model, "memory_required", lambda *_, **__: 1e15)  # As when VRAM is short
        split = latent(**options)
    assert (sizes[0], sizes[-1]) == (2, 1)
    assert relative_error(split, joined) < 1e-3
    assert relative_error(joined, baseline) > 0.01


def test_guidance_needs_a_negative():
    with pytest.raises(ValueError, match="no negative conditioning"):
        restyle(cfg=2.0)


def test_perturbed_attention_guidance_composes(baseline):
    from comfy_extras.nodes_pag import PerturbedAttentionGuidance

    # This stand-in has no middle block to perturb, so the rerun that PAG adds must cancel exactly.
    (model,) = PerturbedAttentionGuidance.execute(patched(unet("tiny")), 3.0).args
    assert relative_error(latent(model), baseline) < 1e-3


def test_another_packs_attention_in_the_same_slot_is_still_called(baseline):
    model = unet("tiny").clone()
    model.set_model_attn1_replace(lambda q, k, v, extra: v, "output", 3)
    result = restyle(patched(model))
    assert is_picture(result["image"])
    assert relative_error(result["latent"]["samples"], baseline) > 1e-3


def test_patches_that_move_tokens_are_refused_by_name():
    from comfy_extras.nodes_tomesd import TomePatchModel

    (model,) = TomePatchModel.execute(patched(unet("tiny")), 0.3).args
    with pytest.raises(ValueError, match=r"\(TomePatchModel\)"):
        restyle(model)


def test_area_conditioning_is_refused_and_a_mask_works():
    [[embedding, options]] = stand_ins.conditioning(seed=1)
    with pytest.raises(ValueError, match="area conditioning"):
        restyle(positive=[[embedding, options | {"area": (8, 8, 0, 0)}]])
    masked = [embedding, options | {"mask": (scene()["labels"].ids == 10).float()}]
    assert is_picture(restyle(positive=[*stand_ins.conditioning(), masked])["image"])


def test_inpainting_models_are_refused():
    with pytest.raises(ValueError, match="SD15 model is an inpainting variant"):
        patched(stand_ins.load_unet("inpainting"))


def test_flux_is_refused_by_name():
    import comfy.model_patcher
    import comfy.supported_models

    shape = {"in_channels": 16, "out_channels": 16, "vec_in_dim": 8, "context_in_dim": 8, "hidden_size": 16}
    shape |= {"mlp_ratio": 1, "num_heads": 1, "depth": 1, "depth_single_blocks": 1, "axes_dim": [4, 6, 6]}
    shape |= {"theta": 10_000, "patch_size": 2, "qkv_bias": True, "guidance_embed": True, "txt_ids_dims": []}
    config = comfy.supported_models.Flux({"image_model": "flux", **shape})
    config.set_inference_dtype(torch.float32, None)
    flux = comfy.model_patcher.ModelPatcher(config.get_model({}), torch.device("cpu"), torch.device("cpu"))
    for use in (patched, reference, restyle):
        with pytest.raises(ValueError, match="does not support Flux"):
            use(flux)
