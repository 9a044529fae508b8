"""bfloat16 on a processor: who chooses it, and how far it moves the result."""

from unittest.mock import Mock

import pytest
import torch
from support import stand_ins
from support.graph import is_picture, latent, patched, reference, restyle, scene
from support.host import pack_module
from support.literal import relative_error

from astad_core.devices import default_device, has_cpu_bfloat16
from astad_core.server.server import started_server


@pytest.fixture
def native(monkeypatch):
    """Sets whether the processor claims bfloat16. PyTorch emulates it where it does not have it."""
    return lambda answer: monkeypatch.setattr(pack_module("nodes.host.precision"), "has_cpu_bfloat16", lambda _: answer)


def precisions_used(model):
    seen = set()
    with model.model.diffusion_model.register_forward_pre_hook(lambda _, inputs: seen.add(inputs[0].dtype)):
        reference(model, megapixels=0.004)
    return seen


def test_only_bfloat16_weights_on_a_processor_that_has_it_are_computed_in_it(native):
    half = stand_ins.load_unet("tiny", dtype=torch.bfloat16)
    overruled = half.clone()
    overruled.set_model_compute_dtype(torch.float32)
    native(True)
    assert precisions_used(half) == {torch.bfloat16}
    assert precisions_used(overruled) == precisions_used(stand_ins.load_unet("tiny")) == {torch.float32}
    native(False)
    assert precisions_used(half) == {torch.float32}


@pytest.mark.parametrize(("kind", "takes_ours"), [("tiny", True), ("sd2-v", False)])
def test_the_chunked_attention_serves_all_but_a_model_that_asks_for_float32(native, monkeypatch, kind, takes_ours):
    native(True)
    module = pack_module("nodes.host.precision")
    monkeypatch.setattr(module, "chunked_attention", spy := Mock(wraps=module.chunked_attention))
    reference(stand_ins.load_unet(kind, dtype=torch.bfloat16), kind, megapixels=0.004)
    assert spy.called == takes_ours


def test_bfloat16_moves_the_result_far_less_than_another_seed_does(native):
    native(True)
    half, exact = stand_ins.load_unet("tiny", dtype=torch.bfloat16), latent()
    rounded = latent(patched(half), reference=reference(half))
    assert 0 < relative_error(rounded, exact) < relative_error(latent(seed=1), exact) / 10


def test_a_float32_control_net_guides_a_bfloat16_model(native):
    native(True)
    half = stand_ins.load_unet("tiny", dtype=torch.bfloat16)
    control = stand_ins.control_net().set_cond_hint(scene()["frames"].movedim(-1, 1))
    [[embedding, options]], prepared = stand_ins.conditioning(), reference(half)
    guided = restyle(patched(half), reference=prepared, positive=[[embedding, options | {"control": control}]])
    assert is_picture(guided["image"])
    assert relative_error(guided["latent"]["samples"], latent(patched(half), reference=prepared)) > 0.05


def arguments_of(client):
    return client.request("GET", "/system_stats").json()["system"]["argv"]


def test_our_server_picks_bfloat16_where_it_is_native_unless_the_user_names_a_precision(server):
    assert ("--bf16-unet" in arguments_of(server.client)) == has_cpu_bfloat16(default_device())
    with started_server(arguments=["--fp32-vae"]) as client:  # ComfyUI refuses two precisions for one model.
        assert not {"--bf16-unet", "--bf16-vae"} & set(arguments_of(client))
