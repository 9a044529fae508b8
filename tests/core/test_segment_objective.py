"""The training objective on each family of network."""

import copy
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support.literal_shade import literal_terms
from support.training import CAR, ROAD, TINY, block_frame

from astad_core.labels.classes import CITYSCAPES
from astad_core.segment.networks import build_network
from astad_core.segment.objective import Objective
from astad_core.segment.segmenter import Segmenter, load_segmenter

SIGN = 7
RGB, IDS = (np.stack(part) for part in zip(block_frame(1, (64, 64)), block_frame(2, (64, 64)), strict=True))


@pytest.fixture(scope="module")
def resnet():
    return build_network(TINY, len(CITYSCAPES))


def styles_for(network):
    channels = len(network.first_layer()[0].weight)
    return torch.rand(2, 2 * channels, generator=torch.Generator().manual_seed(0)) + 0.1


@pytest.mark.parametrize(
    ("model", "decoder"), [("deeplabv3plus-resnet18", "full"), ("segformer-b0", "light"), ("dinov2-small", "light")]
)
def test_losses_and_gradients_match_the_literal_equations_and_the_checkpoint_reloads(model, decoder, tmp_path):
    recipe = replace(TINY, model=model, decoder=decoder)
    network = build_network(recipe, len(CITYSCAPES))
    objective = Objective(network, recipe, CITYSCAPES)
    network.eval()  # One pass per view equals one joint pass only when batch statistics play no part.
    ids = IDS.copy()
    ids[0][ids[0] == CAR], ids[1, 32:] = ROAD, CAR  # Only the second crop needs the frozen network.
    ids[1, 32:, :40] = SIGN
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]

    ours = objective(RGB, ids, styles_for(network))
    literal = literal_terms(network, objective.frozen, RGB, ids, styles_for(network))

    assert (literal > 0).tolist() == [True, True, True, decoder == "full"]
    torch.testing.assert_close(ours, literal, rtol=1e-3, atol=1e-5)
    found, expected = (
        torch.cat([part.flatten() for part in torch.autograd.grad(terms.sum(), trained)]) for terms in (ours, literal)
    )
    assert (found - expected).norm() < 1e-2 * expected.norm()

    segmenter, image = Segmenter(network, recipe, CITYSCAPES), torch.from_numpy(RGB[0, :37, :51]).permute(2, 0, 1) / 255
    segmenter.save(tmp_path / "model.safetensors")
    loaded = load_segmenter(tmp_path / "model.safetensors")
    assert (loaded.recipe, loaded.classes) == (recipe, CITYSCAPES)
    assert loaded.segment(image).shape == (37, 51)
    assert torch.equal(loaded.segment(image), segmenter.segment(image))


@pytest.mark.parametrize(("hallucination", "style", "retrospection"), list(product([False, True], [0, 10], [0, 1])))
def test_each_part_switches_off(resnet, hallucination, style, retrospection):
    recipe = replace(TINY, hallucination=hallucination, style_weight=style, retrospection_weight=retrospection)
    with torch.no_grad():
        terms = Objective(resnet, recipe, CITYSCAPES)(RGB, IDS, styles_for(resnet) if hallucination else None)
    assert (terms > 0).tolist() == [True, bool(hallucination and style), bool(retrospection), False]


@pytest.mark.parametrize("label", [ROAD, 255], ids=["no things", "no labels"])
def test_crops_without_things_or_labels_stay_finite(resnet, label):
    network = copy.deepcopy(resnet)
    terms = Objective(network, TINY, CITYSCAPES)(RGB, np.full_like(IDS, label), styles_for(network))
    terms.sum().backward()
    assert terms.isfinite().all()
    assert terms[2] == 0
    assert (terms[0] == 0) == (label == 255)
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


@pytest.mark.parametrize("keep_statistics", [False, True])
def test_with_kept_statistics_retrospection_starts_at_zero(resnet, keep_statistics):
    objective = Objective(copy.deepcopy(resnet), replace(TINY, keep_statistics=keep_statistics), CITYSCAPES)
    assert (objective(RGB, IDS, None)[2] < 1e-8) == keep_statistics


def test_balance_weighs_each_pixel_by_its_classs_frequency(resnet):
    objective = Objective(copy.deepcopy(resnet), replace(TINY, balance=0.5), CITYSCAPES)
    frequencies = torch.linspace(0.01, 0.5, 19)
    objective.balance(frequencies)
    logits = objective.network.eval()(torch.from_numpy(RGB).permute(0, 3, 1, 2) / 255)
    expected = F.cross_entropy(logits, torch.from_numpy(IDS).long(), frequencies**-0.5, ignore_index=255)
    torch.testing.assert_close(objective(RGB, IDS, None)[0], expected)


def test_a_resnets_style_is_hallucinated_after_the_max_pool(resnet):
    assert resnet.first_layer()(torch.zeros(2, 3, 32, 32)).shape == (2, 64, 8, 8)


def test_building_a_network_leaves_the_global_generator_alone():
    before = torch.get_rng_state()
    build_network(replace(TINY, model="segformer-b0"), 2)
    assert torch.equal(torch.get_rng_state(), before)
