"""Banks and maps that are kept between runs equal fresh ones, and are never stale."""

import pytest
import torch
from support.datasets import write_dataset
from support.quick_prior import quick_encoder

from astad_core.labels.dataset import open_dataset
from astad_core.prior import cached
from astad_core.prior.cached import CachedPrior
from astad_core.scenes import street_scene
from astad_core.tensors import from_pixels

DUSK, NIGHT = (from_pixels(street_scene(5, light, 128, 64)[0]) for light in ("dusk", "night"))


@pytest.fixture
def loads():
    return []


@pytest.fixture
def prior(loads, tmp_path):
    return CachedPrior(lambda name: loads.append(name) or quick_encoder(), torch.device("cpu"), tmp_path / "cache")


def test_a_second_run_loads_no_encoder_and_gets_the_same(prior, loads, tmp_path):
    bank = prior.bank(open_dataset(write_dataset(tmp_path / "sim", "ab")))
    maps = prior.infer(bank, DUSK)
    loads.clear()
    again = prior.bank(open_dataset(write_dataset(tmp_path / "moved", "ab")))
    assert all(map(torch.equal, vars(prior.infer(again, DUSK)).values(), vars(maps).values()))
    assert (loads, torch.equal(again.covariance, bank.covariance)) == ([], True)


def test_any_change_is_worked_out_afresh(prior, loads, tmp_path, monkeypatch):
    bank = prior.bank(open_dataset(write_dataset(tmp_path / "sim", "ab")))
    prior.infer(bank, DUSK)
    other = prior.bank(open_dataset(write_dataset(tmp_path / "sim", "ba")))
    prior.infer(bank, NIGHT)
    prior.infer(bank, DUSK, "cosine")
    prior.infer(prior.bank(open_dataset(tmp_path / "sim"), count=1), DUSK)
    monkeypatch.setattr(cached, "PRIOR_VERSION", 0)
    prior.infer(other, DUSK)
    assert len(loads) == 8


def test_a_damaged_entry_is_replaced_and_old_ones_are_dropped(prior, tmp_path, monkeypatch):
    monkeypatch.setattr(cached, "KEPT_MAPS", 1)
    dataset = open_dataset(write_dataset(tmp_path / "sim", "a"))
    expected = prior.infer(prior.bank(dataset), DUSK).labels
    for path in prior.folder.iterdir():
        path.write_bytes(path.read_bytes()[:99])
    assert torch.equal(prior.infer(prior.bank(dataset), DUSK).labels, expected)
    prior.infer(prior.bank(dataset), NIGHT)
    assert len(list(prior.folder.glob("*.png"))) == 1
