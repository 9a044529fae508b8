"""As much of a GPU as a stand-in device can show: where tensors live, and when the host waits."""

import pytest
import torch
from support import graph, stand_ins, toy_network
from support.host import pack_module
from support.literal import relative_error
from support.prior_scenes import block_scene
from support.second_device import DEVICE, SecondDevice
from support.training import TINY, block_dataset, block_frame

from astad_core.labels.classes import CITYSCAPES
from astad_core.prior.bank import build_bank
from astad_core.prior.encoder import load_encoder
from astad_core.prior.infer import infer_prior
from astad_core.segment.objective import Objective
from astad_core.segment.scoring import evaluate
from astad_core.segment.segmenter import Segmenter
from astad_core.segment.training import starting_network
from astad_core.transfer.diffusion.attention import filter as attention_filter

MEMORY = 1e11


@pytest.fixture
def second():
    torch._C._set_only_lift_cpu_tensors(True)  # Or `torch.tensor(..., device=DEVICE)` would bypass Python.
    with SecondDevice() as mode:
        yield mode
    torch._C._set_only_lift_cpu_tensors(False)


def test_the_stand_in_refuses_mixed_tensors_and_notices_waits(second):
    remote = torch.arange(3.0, device=DEVICE)
    with pytest.raises(RuntimeError, match="two devices"):
        remote + torch.ones(3)
    assert not second.waits
    assert (remote.sum().item(), remote[remote > 1].tolist()) == (3, [2])
    assert len(second.waits) == 3


def test_the_sampler_node_gives_the_cpus_result(second, monkeypatch):
    pack_module("nodes")
    import comfy.model_management as manager

    import nodes

    # ComfyUI knows how to ask only real devices for their memory.
    monkeypatch.setattr(manager, "get_total_memory", lambda *_: MEMORY)
    monkeypatch.setattr(
        manager, "get_free_memory", lambda dev=None, torch_free_too=False: (MEMORY, 0) if torch_free_too else MEMORY
    )
    inputs, conds = graph.scene(count=2, width=150, height=130), [stand_ins.conditioning()] * 2
    photos = graph.photos("dusk", "night", combination="hallucinate")

    def restyled(device):
        model, control = stand_ins.load_unet("tiny"), stand_ins.control_net()
        model.load_device = control.load_device = control.control_model_wrapped.load_device = device
        positive, negative = nodes.ControlNetApplyAdvanced().apply_controlnet(
            *conds, control, inputs["frames"], 1, 0, 1
        )
        reference = graph.reference(model, photos=photos)
        options = {"reference": reference, "positive": positive, "negative": negative, "cfg": 2.0}
        result = graph.restyle(graph.patched(model), **options, **inputs)
        assert next(model.model.parameters()).device == device
        manager.current_loaded_models.clear()
        return [result[name] for name in ("image", "alpha", "reference_map")] + [result["latent"]["samples"]]

    for actual, expected in zip(restyled(DEVICE), restyled(torch.device("cpu")), strict=True):
        assert actual.is_cpu
        assert relative_error(actual, expected) < 1e-3


@pytest.mark.parametrize(("portable", "waits_per_step"), [(False, 0), (True, 2)])
def test_within_a_step_only_the_portable_filter_waits(second, monkeypatch, portable, waits_per_step):
    """The fused one cannot run here, so its place is taken by zeros. The toy network injects on two grids."""
    if not portable:
        shaped = lambda queries, *_: queries.new_zeros(*queries.shape[:3], queries.shape[3] + 1)  # noqa: E731
        monkeypatch.setattr(attention_filter, "backend_for", lambda *_: shaped)
    toy_network.move_weights(monkeypatch, DEVICE)
    counts = []
    toy_network.sampled(DEVICE, on_step=lambda *_: counts.append(len(second.waits)))
    assert counts[-1] - counts[-3] == 2 * waits_per_step


def test_the_bank_and_the_prior_are_the_cpus(second):
    def labels(device):
        encoder = load_encoder("facebook/dinov2-small").to(device)
        encoder.patch_budget, encoder.mixed_precision = 128, False
        return infer_prior(encoder, build_bank(encoder, [block_scene(0)], CITYSCAPES), block_scene(3)[0]).best

    actual, expected = labels(DEVICE), labels("cpu")
    assert len(expected.unique()) == 3
    assert (actual == expected).float().mean() > 0.999


def test_a_segmenters_losses_and_scores_are_the_cpus(second, tmp_path):
    dataset, (rgb, ids) = block_dataset(tmp_path), block_frame(0, (32, 32))

    @torch.no_grad()
    def measured(device):
        network = starting_network(TINY, len(CITYSCAPES))
        objective, styles = Objective(network, TINY, CITYSCAPES).to(device), torch.ones(2, 128, device=device)
        terms = objective(rgb[None].repeat(2, 0), ids[None].repeat(2, 0), styles)
        return terms.cpu(), evaluate(Segmenter(network.eval(), TINY, CITYSCAPES), dataset).accuracy

    torch.testing.assert_close(measured(DEVICE), measured("cpu"))
