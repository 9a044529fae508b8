import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.literal_prior import literal_prior, tiny_encoder
from support.prior_scenes import CAR, ROAD, block_scene
from transformers import AutoModel

from astad_core.errors import AstadError
from astad_core.labels.classes import CITYSCAPES, UNLABELLED, ClassSet
from astad_core.prior import infer
from astad_core.prior.bank import build_bank
from astad_core.prior.edges import best_class, bilinear_maps, guided_maps
from astad_core.prior.encoder import load_encoder, patch_grid
from astad_core.prior.infer import MATCHINGS, infer_prior
from astad_core.prior.matching import agree_with_peers, discriminant
from astad_core.scenes import LIGHTS, street_scene
from astad_core.tensors import from_pixels

ENCODER = tiny_encoder()
BANK = build_bank(ENCODER, [block_scene(0)], CITYSCAPES)
seeds = st.integers(0, 1000)


def normal(seed, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def share(mask):
    return float(mask.float().mean())


def test_cosine_is_the_papers_equations():
    frame, ids = block_scene(0, bonnet=CAR)
    ids[:9, :33], ids[60, 60] = UNLABELLED, 5
    photo = (block_scene(7)[0] + normal(0, 3, 112, 224)).clamp(0, 1)
    prototypes, expected = literal_prior(ENCODER.model, frame, ids, photo)
    bank = build_bank(ENCODER, [(frame, ids)], CITYSCAPES)
    prior = infer_prior(ENCODER, bank, photo, "cosine")
    assert all(torch.allclose(bank.prototypes[k].double(), prototypes[k], atol=1e-5) for k in prototypes)
    assert share(prior.best == expected) > 0.9999 and len(expected.unique()) > 2
    assert prior.labels.equal(prior.best) and not prior.settled.any()


@given(seeds)
def test_whitened_scores_rank_by_mahalanobis_distance(seed):
    features, means, covariance = normal(seed, 9, 4), normal(seed + 1, 3, 4), normal(seed + 2, 4, 9).cov()
    precision = (0.7 * covariance + 0.3 * covariance.trace() / 4 * torch.eye(4)).inverse()
    offsets = features[:, None] - means
    expected = -(offsets @ precision * offsets).sum(-1) / 2
    weights, biases = discriminant(means, covariance)
    assert torch.allclose((features @ weights + biases).diff(), expected.diff(), atol=1e-3)


def test_peers_win_over_a_doubtful_patch_but_not_a_sure_one():
    scores = torch.tensor([[0, -1.0]] * 8 + [[-0.2, 0], [-3.0, 0]])
    assert agree_with_peers(scores, torch.ones(10, 1)).argmax(1).tolist() == [0] * 9 + [1]


def test_edges_follow_the_photo_inside_a_patch():
    left = (torch.arange(32) < 17).expand(16, 32)
    scores = torch.where(torch.arange(8) < 4, 1.0, -1.0).expand(1, 4, 8).clone()
    scores[..., 4] = -0.5
    guided, blurred = next(guided_maps(scores, left.float().expand(3, -1, -1))), next(bilinear_maps(scores, (16, 32)))
    assert torch.allclose(guided, left * 2.0 - 1, atol=0.02)
    assert not torch.allclose(blurred, left * 2.0 - 1, atol=0.5)


@given(seeds)
def test_best_class_is_the_top_two(seed):
    maps, classes = normal(seed, 4, 3, 5), torch.tensor([1, 7, 9, 254])
    best, first, second = best_class(classes, iter(maps))
    assert best.equal(classes[maps.argmax(0)].byte()) and torch.stack([first, second]).equal(maps.topk(2, 0).values)


@given(st.integers(1, 50_000), st.integers(1, 50_000))
def test_any_shape_stays_near_the_patch_budget(height, width):
    rows, columns = patch_grid(height, width, 2048)
    assert 1024 <= rows * columns <= 3072


def test_a_photo_is_labelled_and_its_bonnet_left_out():
    bank = build_bank(ENCODER, [block_scene(0, bonnet=CAR)], CITYSCAPES)
    photo, truth = block_scene(6, bonnet=UNLABELLED)
    prior = infer_prior(ENCODER, bank, photo)
    assert share(prior.best[:-14] == truth[:-14]) > 0.97 and prior.best.max() < len(CITYSCAPES)
    assert (prior.labels[-10:] == UNLABELLED).all() and prior.settled[-10:].all()
    kept = prior.labels != UNLABELLED
    assert share(kept) > 0.6 and share(prior.labels[kept] == truth[kept]) > 0.995


@pytest.mark.parametrize("matching", MATCHINGS)
@pytest.mark.parametrize("size", [(1, 1), (3, 500), (37, 51), (301, 203)])
def test_maps_have_the_photos_size(matching, size, monkeypatch):
    monkeypatch.setattr(infer, "WORKING_PIXELS", 10_000)
    prior = infer_prior(ENCODER, BANK, torch.zeros(3, *size), matching)
    assert prior.best.shape == prior.labels.shape == prior.settled.shape == size
    assert (prior.best.dtype, prior.labels.dtype, prior.settled.dtype) == (torch.uint8, torch.uint8, torch.bool)


@pytest.mark.parametrize("matching", MATCHINGS)
def test_one_labelled_pixel_is_enough(matching):
    frame, ids = block_scene(0)
    ids[:] = UNLABELLED
    ids[5, 5] = 4
    assert (infer_prior(ENCODER, build_bank(ENCODER, [(frame, ids)], CITYSCAPES), frame, matching).best == 4).all()


def test_the_last_of_255_classes_is_not_taken_for_the_bonnet():
    classes = ClassSet(tuple(map(str, range(255))), ((0, 0, 0),) * 255)
    frame, ids = block_scene(0, bonnet=UNLABELLED)
    ids[ids == ROAD] = 254
    prior = infer_prior(ENCODER, build_bank(ENCODER, [(frame, ids)], classes), frame)
    assert share(prior.best[ids == 254] == 254) > 0.95 and prior.best.max() == 254


def test_half_precision_gives_nearly_the_same_map():
    photo = block_scene(3)[0]
    assert share(infer_prior(tiny_encoder().half(), BANK, photo).best == infer_prior(ENCODER, BANK, photo).best) > 0.99


@pytest.mark.parametrize("chunk_scores", [1 << 30, 1000])
def test_our_cpu_kernels_give_the_same_features_and_in_bfloat16_nearly(monkeypatch, chunk_scores):
    monkeypatch.setattr("astad_core.cpu_kernels.CHUNK_SCORES", chunk_scores)
    encoder, photo = load_encoder("facebook/dinov2-small"), from_pixels(street_scene(0, "day", 224, 112)[0])

    def features(has_bfloat16, mixed_precision):
        for module in ("encoder", "on_cpu"):
            monkeypatch.setattr(f"astad_core.prior.{module}.has_cpu_bfloat16", lambda device: has_bfloat16)
        encoder.mixed_precision = mixed_precision
        return encoder(photo, 128)

    stock = features(False, True)
    assert 0 < (features(True, False) - stock).norm() < 1e-4 * stock.norm()
    assert 1e-3 * stock.norm() < (features(True, True) - stock).norm() < 0.05 * stock.norm()


def test_misuse_is_named():
    photo = block_scene(0)[0]
    with pytest.raises(AstadError, match="built with facebook/dinov2-base"):
        infer_prior(tiny_encoder("other"), BANK, photo)
    with pytest.raises(AstadError, match="whitened, cosine"):
        infer_prior(ENCODER, BANK, photo, "nearest")
    with pytest.raises(AstadError, match="non-finite"):
        infer_prior(ENCODER, BANK, photo * torch.nan)
    with pytest.raises(AstadError, match="Choose one of"):
        load_encoder("someone/else")


def test_the_cache_is_tried_first_and_a_failed_download_is_explained(monkeypatch):
    offline = []

    def unavailable(name, local_files_only=False, **options):
        offline.append(local_files_only)
        raise OSError

    monkeypatch.setattr(AutoModel, "from_pretrained", unavailable)
    with pytest.raises(AstadError, match="could not be downloaded"):
        load_encoder()
    assert offline == [True, False]


def test_with_real_weights_whitening_beats_cosine_across_lights():
    encoder = load_encoder("facebook/dinov2-small")
    encoder.patch_budget = 288
    lights = list(LIGHTS)
    (frame, ids), (photo, truth) = street_scene(0, lights[0], 336, 168), street_scene(1, lights[1], 336, 168)
    bank = build_bank(encoder, [(from_pixels(frame), torch.tensor(ids))], CITYSCAPES)
    whitened, cosine = (
        share(infer_prior(encoder, bank, from_pixels(photo), matching).best == torch.tensor(truth))
        for matching in MATCHINGS
    )
    assert whitened > max(cosine, 0.75)
