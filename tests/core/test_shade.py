"""SHADE's pieces against the paper's equations, written out."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from astad_core.shade import losses
from astad_core.shade.basis import farthest_points
from astad_core.shade.hallucination import dirichlet_weights, styles_of, with_styles

seeds = st.integers(0, 2**32)


def normal(seed, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


@given(seeds, st.integers(3, 20), st.integers(1, 25))
def test_each_point_is_the_farthest_from_those_before(seed, size, count):
    points = normal(seed, size, 3).tolist()
    centre = [sum(axis) / size for axis in zip(*points, strict=True)]
    expected = [max(range(size), key=lambda i: math.dist(points[i], centre))]
    while len(expected) < min(size, count):
        expected.append(max(range(size), key=lambda i: min(math.dist(points[i], points[j]) for j in expected)))
    assert farthest_points(torch.tensor(points, dtype=torch.float64), count).tolist() == expected


def test_copies_are_still_distinct_choices():
    assert sorted(farthest_points(torch.ones(4, 2), 9).tolist()) == [0, 1, 2, 3]


@pytest.mark.parametrize("size", [1, 4, 64, 1024])
def test_weights_are_dirichlet_with_concentration_one_over_the_basis_size(size):
    before = torch.get_rng_state()
    weights = dirichlet_weights(2000, size, seed=1)
    assert torch.equal(torch.get_rng_state(), before)
    assert (weights >= 0).all()
    torch.testing.assert_close(weights.sum(1), torch.ones(2000))
    # With concentrations that sum to 1, the expected sum of squares is (1 + 1/size) / 2.
    assert weights.square().sum(1).mean() == pytest.approx((1 + 1 / size) / 2, abs=0.02)
    assert torch.equal(weights, dirichlet_weights(2000, size, seed=1))


@given(seeds)
def test_hallucination_is_equation_5(seed):
    features, styles = 3 * normal(seed, 2, 3, 4, 5) + 1, normal(seed + 1, 2, 6).abs() + 0.1
    restyled = with_styles(features, styles)
    for row in range(2):
        for channel in range(3):
            x = features[row, channel]
            expected = styles[row, 3 + channel] * (x - x.mean()) / x.std(correction=0) + styles[row, channel]
            torch.testing.assert_close(restyled[row, channel], expected, atol=1e-5, rtol=1e-5)
    torch.testing.assert_close(styles_of(restyled), styles, atol=1e-4, rtol=1e-4)


def test_a_dead_channel_takes_the_new_mean():
    assert torch.equal(with_styles(torch.zeros(1, 1, 2, 2), torch.tensor([[0.5, 2.0]])), torch.full((1, 1, 2, 2), 0.5))


@given(seeds)
def test_style_consistency_is_equation_1(seed):
    log_probs = (3 * normal(seed, 2, 1, 4, 1, 3)).log_softmax(2)
    expected = 0.0
    for p, other in zip(*log_probs.exp()[:, 0, :, 0].mT.tolist(), strict=True):
        for a, b in zip(p, other, strict=True):
            q = (a + b) / 2
            expected += (a * math.log(a / q) + b * math.log(b / q)) / 2
    assert float(losses.style_consistency(log_probs)) == pytest.approx(expected)


def test_certain_and_opposite_views_diverge_by_log_2_with_finite_gradients():
    logits = torch.tensor([[1e4, -1e4], [-1e4, 1e4]]).view(2, 1, 2, 1, 1).requires_grad_()
    divergence = losses.style_consistency(logits.log_softmax(2))
    divergence.backward()
    assert divergence.item() == pytest.approx(math.log(2))
    assert logits.grad.isfinite().all()
