"""The class-sorted filter against the dense one."""

import pytest
import torch
from einops import rearrange
from hypothesis import example, given
from hypothesis import strategies as st
from support import literal
from support.attention import dino_attention, ours

from astad_core import cpu_kernels
from astad_core.labels.classes import UNLABELLED
from astad_core.transfer.diffusion.attention import rows
from astad_core.transfer.diffusion.attention.threshold import attention_thresholds
from astad_core.transfer.diffusion.freeu import freeu
from astad_core.transfer.diffusion.settings import THRESHOLDS, AttentionFilter

label_lists = st.lists(st.sampled_from([0, 1, 2, 200, UNLABELLED]), min_size=1, max_size=40).map(torch.tensor)


class NotOnCpu(torch.Tensor):
    """Sends real numbers down the route that a GPU takes."""

    is_cpu = False


@given(label_lists, label_lists, st.integers(1, 3), st.integers(1, 9), st.floats(0, 4), st.booleans())
def test_any_labelling_matches_the_dense_filter(frame_labels, style_labels, heads, width, spreads, gpu_route):
    generator = torch.Generator().manual_seed(0)
    q, content = torch.randn(2, len(frame_labels), heads * width, generator=generator, dtype=torch.float64)
    k, v = torch.randn(2, len(style_labels), heads * width, generator=generator, dtype=torch.float64)
    spreads += 0.01  # Or τ would equal one of the weights, and rounding would decide that one.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rows, "CPU_CHUNK_BYTES", 1)
        patch.setattr(rows, "ACCELERATOR_CHUNK_BYTES", 1)
        if gpu_route:
            q, k = q.as_subclass(NotOnCpu), k.as_subclass(NotOnCpu)
        actual = ours(q, k, v, content, heads, frame_labels, style_labels, AttentionFilter(spreads, "median_mad_exact"))
    if len(frame_labels) * len(style_labels) > 2 and len(style_labels) > 1:  # Otherwise the MAD is 0.
        expected = literal.filtered_attention(q, k, v, content, heads, frame_labels, style_labels, spreads)
        torch.testing.assert_close(actual, expected, rtol=1e-9, atol=1e-12)
    assert torch.equal(actual[0][frame_labels == UNLABELLED], content[frame_labels == UNLABELLED])


@given(st.integers(0, 39), st.floats(-400, 400), st.floats(0, 300))
@example(20, -198, 0)  # The row's sum is subnormal.
def test_rows_whose_scores_leave_the_range_of_float32_are_still_exact(row, offset, spread):
    q, k = torch.randn(2, 2, 40, 4, generator=torch.Generator().manual_seed(0))
    k[..., 0], q[0, row, :2] = 1, torch.tensor([offset, spread])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rows, "CPU_CHUNK_BYTES", 1)
        actual = torch.cat([weights.clone() for _, weights in rows.SoftmaxRows(k)(q, slice(3, 30))], dim=1)
    torch.testing.assert_close(actual, (q @ k.mT / 2).softmax(-1)[..., 3:30], rtol=1e-3, atol=1e-9)


def test_rows_are_right_where_a_product_keeps_the_nan_in_its_buffer(monkeypatch):
    def as_on_apple_silicon(buffer, left, right, beta=1, alpha=1):
        return buffer.mul_(beta).add_(left @ right, alpha=alpha)

    monkeypatch.setattr(torch.Tensor, "baddbmm_", as_on_apple_silicon)
    monkeypatch.setattr(torch.Tensor, "new_empty", lambda like, size: like.new_full([size], torch.nan))
    q, k = torch.randn(2, 2, 16, 4, generator=torch.Generator().manual_seed(0)).as_subclass(NotOnCpu)
    ((_, weights),) = rows.SoftmaxRows(k)(q)
    torch.testing.assert_close(weights, (q @ k.mT / 2).softmax(-1))


@pytest.mark.parametrize("upcast", [False, True])
def test_upcasting_reaches_the_portable_filter(monkeypatch, upcast):
    def in_the_tokens_precision(q, k, v):  # As some devices compute it
        return (q @ k.mT / q.shape[-1] ** 0.5).softmax(-1) @ v

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", in_the_tokens_precision)
    q, k, v, content = torch.randn(4, 32, 8, generator=torch.Generator().manual_seed(0)).half()
    huge, labels = [(300 * tokens).as_subclass(NotOnCpu) for tokens in (q, k)], torch.arange(32) % 2
    assert ours(*huge, v, content, 1, labels, labels, upcast=upcast)[0].isfinite().all() == upcast


@pytest.mark.parametrize("kind", THRESHOLDS)
def test_a_frame_has_the_same_threshold_alone_as_in_a_batch(kind):
    generator = torch.Generator().manual_seed(0)
    q = torch.randn(3, 2, 300, 8, generator=generator) * torch.tensor([0.3, 0.6, 1]).view(3, 1, 1, 1)
    k, settings = torch.randn(2, 200, 8, generator=generator), AttentionFilter(threshold=kind)
    together = attention_thresholds(q, k, settings)
    torch.testing.assert_close(together, torch.cat([attention_thresholds(one, k, settings) for one in q.split(1)]))
    assert len(together.unique()) == 3


@pytest.mark.parametrize("layer", [2, 6, 10])
def test_the_sampled_threshold_is_close_on_real_attention(layer):
    q, k, _, _, heads, _, _ = case = dino_attention(layer)
    head_q, head_k = (rearrange(tokens, "n (heads d) -> heads n d", heads=heads) for tokens in (q, k))
    exact = literal.threshold(literal.sharpened_map(q, k, heads).mean(0))
    assert exact > 0
    assert attention_thresholds(head_q[None], head_k, AttentionFilter()).item() == pytest.approx(exact.item(), rel=0.15)
    expected, alpha = literal.filtered_attention(*case)
    assert literal.relative_error(ours(*case)[0], expected) < 0.01
    assert alpha.mean() > 0.1


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_stays_finite_and_close(dtype):
    case = dino_attention(6)
    output, _ = ours(*(tokens.to(dtype) for tokens in case[:4]), *case[4:])
    assert output.dtype == dtype
    assert literal.relative_error(output.float(), ours(*case)[0]) < 0.02


def chunked(q, k, v, heads):
    by_head = (tokens.unflatten(2, (heads, -1)).transpose(1, 2) for tokens in (q, k, v))
    return cpu_kernels.chunked_attention(*by_head).transpose(1, 2).flatten(2)


@given(st.lists(st.integers(1, 9), min_size=1, max_size=3), st.integers(1, 9), st.booleans())
def test_the_product_by_convolution_is_the_ordinary_one(shape, outputs, has_bias):
    generator = torch.Generator().manual_seed(0)
    sizes = shape, (outputs, shape[-1]), (outputs,)
    arguments = [torch.randn(size, generator=generator) for size in sizes][: 2 + has_bias]
    torch.testing.assert_close(cpu_kernels.linear(*arguments), torch.nn.functional.linear(*arguments))


@given(st.integers(1, 2), st.integers(1, 3), st.integers(1, 20), st.integers(1, 20), st.integers(1, 60), st.booleans())
def test_chunked_attention_is_plain_attention_however_it_is_cut(batch, heads, query_count, key_count, chunk, huge):
    generator = torch.Generator().manual_seed(0)
    counts = query_count, key_count, key_count
    q, k, v = (torch.randn(batch, n, heads * 5, generator=generator, dtype=torch.float64) for n in counts)
    q[:, -1] *= 10_000 if huge else 1  # Its powers would overflow, after earlier chunks have gone well.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cpu_kernels, "CHUNK_SCORES", chunk)
        actual = chunked(q, k, v, heads)
    torch.testing.assert_close(actual, literal.plain_attention(None, q, k, v, heads, None, False))


@pytest.mark.parametrize("layer", [3, 6])  # Layer 3's scores reach the hundreds.
def test_chunked_attention_in_bfloat16_is_close_on_real_attention(layer):
    q, k, v, _, heads, _, _ = dino_attention(layer)
    actual = chunked(*(tokens[None].bfloat16() for tokens in (q, k, v)), heads)[0]
    assert (
        literal.relative_error(actual.float(), literal.weighted_values(literal.dense_map(q, k, heads), v, heads))
        < 0.025
    )


def test_the_threshold_leaves_the_global_generator_alone():
    q, k = torch.randn(2, 2, 301, 8)
    state = torch.get_rng_state()
    attention_thresholds(q[None], k, AttentionFilter())
    assert torch.equal(state, torch.get_rng_state())


@given(st.integers(1, 9), st.integers(1, 9), st.floats(0.1, 1))
def test_freeu_equals_the_fourier_version(height, width, scale):
    features = torch.randn(2, 6, height, width, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(freeu(features, 1.3, scale), literal.freeu(features, 1.3, scale))
