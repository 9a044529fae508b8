"""Checkpoints, samplings and start-up flags that other people's ComfyUI has."""

import gc
from unittest.mock import Mock

import pytest
import torch
from support import stand_ins
from support.graph import is_picture, patched, reference, restyle, unet
from support.host import import_comfyui, pack_module

import_comfyui()


@torch.inference_mode()  # As ComfyUI loads it
def scaled_fp8(factor=1):
    import comfy.sd

    weights = stand_ins.unet_weights("tiny")
    for key in [key for key in weights if key.endswith("attn1.to_v.weight")]:
        scale = weights[key].abs().max() / 400
        weights[key] = (weights[key] / scale).to(torch.float8_e4m3fn)
        weights[key.removesuffix("weight") + "scale_weight"] = scale * factor
    weights["scaled_fp8"] = torch.zeros(2, dtype=torch.float8_e4m3fn)
    return comfy.sd.load_diffusion_model_state_dict(weights, {"dtype": torch.float32})


def test_a_scaled_fp8_checkpoint_runs_and_is_told_from_one_with_other_scales():
    prepared = reference(scaled_fp8())
    assert is_picture(restyle(patched(scaled_fp8()), reference=prepared)["image"])
    with pytest.raises(ValueError, match="made with other weights"):
        restyle(patched(scaled_fp8(factor=2)), reference=prepared)


@pytest.mark.parametrize("sampling", ["lcm", "edm"])
def test_lcm_and_edm_models_start_at_the_usual_noise_level(sampling):
    from comfy_extras.nodes_model_advanced import ModelSamplingContinuousEDM, ModelSamplingDiscrete

    if sampling == "lcm":
        (model,) = ModelSamplingDiscrete().patch(unet("tiny"), "lcm", False)
    else:
        (model,) = ModelSamplingContinuousEDM().patch(unet("tiny"), "edm", 80.0, 0.002)
    prepared = reference(model)
    assert prepared.schedule.sigmas[0] == pytest.approx(1.09, abs=0.01)
    assert is_picture(restyle(patched(model), reference=prepared)["image"])
    with pytest.raises(ValueError, match="made with other weights"):
        restyle(reference=prepared)


def test_flow_sampling_is_refused():
    from comfy_extras.nodes_model_advanced import ModelSamplingSD3

    with pytest.raises(ValueError, match="flow sampling"):
        reference(ModelSamplingSD3().patch(unet("tiny"), 3.0)[0])


@pytest.mark.parametrize("allowed", [True, False])
def test_comfyui_counts_a_references_pinned_memory_and_gets_it_back(monkeypatch, allowed):
    import comfy.model_management as manager

    driver = Mock(**{"cudaHostRegister.return_value": 0, "cudaHostUnregister.return_value": 0})
    monkeypatch.setattr(torch.cuda, "cudart", lambda: driver)
    monkeypatch.setattr(manager, "MAX_PINNED_MEMORY", 1e12 if allowed else -1)  # -1 is --disable-pinned-memory
    prepared = reference(unet("tiny"))
    held = sum(grid.nbytes for grid in prepared.references([(0,)])[0].grids)
    assert (held if allowed else 0) == manager.TOTAL_PINNED_MEMORY
    del prepared
    gc.collect()
    assert manager.TOTAL_PINNED_MEMORY == 0


@pytest.mark.parametrize("forced", [False, True])
def test_force_upcast_attention_reaches_the_filter(monkeypatch, forced):
    import comfy.ldm.modules.attention as attention

    monkeypatch.setattr(attention, "FORCE_UPCAST_ATTENTION_DTYPE", {torch.float16: torch.float32} if forced else None)
    passes = pack_module("astad_core.transfer.diffusion.passes")
    monkeypatch.setattr(passes, "filtered_attention", spy := Mock(wraps=passes.filtered_attention))
    model = stand_ins.load_unet("tiny", dtype=torch.float16)
    model.model.manual_cast_dtype = None  # On a CPU, ComfyUI would compute in float32 all the same.
    restyle(patched(model), reference=reference(model, megapixels=0.004))
    assert {call.args[-1] for call in spy.call_args_list} == {forced}
