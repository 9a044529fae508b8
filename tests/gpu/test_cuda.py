"""The core on a CUDA GPU. These need no download and no ComfyUI."""

import pytest
import torch
from support import toy_network
from support.literal import relative_error
from support.streets import frames_and_labels, photos
from support.toy_network import sampled

from astad_core.tensors import as_bytes
from astad_core.transfer.color import color_transfer
from astad_core.transfer.diffusion.attention import backends, portable
from astad_core.transfer.diffusion.detail import restore_detail
from astad_core.transfer.sizing import resize

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

CUDA = torch.device("cuda")
FRAMES, LABELS = frames_and_labels(1, 2, width=256, height=128)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("width", [40, 64, 80, 160])
def test_the_fused_filter_is_chosen_and_agrees_at_real_and_ragged_sizes(width, dtype):
    pytest.importorskip("triton")
    fused = backends.backend_for(CUDA, dtype, 8, width)
    assert fused is not portable.attend_within_classes
    for tokens in ((8192, 7680), (1913, 517)):
        assert backends.disagreement(fused, CUDA, dtype, 8, width, tokens) < 0.01


def test_the_portable_filter_agrees_with_the_cpu():
    def on_gpu(queries, keys, values, query_order, key_order, tau):
        tokens = (part.cuda() for part in (queries, keys, values))
        return portable.attend_within_classes(*tokens, query_order, key_order, tau.cuda()).cpu()

    assert backends.disagreement(on_gpu, torch.device("cpu"), torch.float32, 8, 40, (2048, 1920)) < 1e-3


def test_a_run_agrees_with_the_cpu_and_repeats_exactly():
    assert relative_error(sampled(CUDA), sampled("cpu")) < 0.01
    assert torch.equal(sampled(CUDA), sampled(CUDA))


def test_with_the_fused_filter_a_step_never_waits_for_the_gpu(monkeypatch):
    pytest.importorskip("triton")
    toy_network.move_weights(monkeypatch, CUDA)

    def half(noisy, sigma, probe):
        return toy_network.denoiser(noisy.half(), sigma, probe).float()

    def watch(step, denoised):
        torch.cuda.set_sync_debug_mode("error" if step < 4 else "default")

    warm = sampled(CUDA, half)
    try:
        assert torch.equal(sampled(CUDA, half, watch), warm)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert relative_error(warm, sampled(CUDA)) < 0.05


def test_full_size_work_agrees_with_the_cpu():
    small = resize(FRAMES[:1], (64, 128))[0]
    inputs = FRAMES[0], LABELS.ids[0], small / 2, torch.ones(256, dtype=torch.bool)
    assert relative_error(restore_detail(*(part.cuda() for part in inputs)).cpu(), restore_detail(*inputs)) < 1e-3
    on_gpu, on_cpu = (color_transfer(frames, LABELS, photos("dusk")).cpu() for frames in (FRAMES.cuda(), FRAMES))
    assert relative_error(on_gpu, on_cpu) < 1e-3


def test_color_gives_bytes_on_a_gpu_as_on_the_cpu():
    on_gpu, on_cpu = (color_transfer(as_bytes(frames), LABELS, photos("dusk")) for frames in (FRAMES.cuda(), FRAMES))
    assert on_gpu.dtype == torch.uint8 and (on_gpu.cpu().int() - on_cpu).abs().max() <= 2
