from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """Research-only frames and photos, kept beside the checkout because they may not be redistributed."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the research data is not here")
    return folder


@pytest.fixture(scope="session", autouse=True)
def own_prior_cache(tmp_path_factory):
    """The user's cache is neither filled nor believed."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ASTAD_PRIOR_CACHE", str(tmp_path_factory.mktemp("prior")))
        yield


@pytest.fixture
def quick_prior(monkeypatch, tmp_path_factory):
    """Jobs that run in this process take a small encoder for the default one."""
    from support.quick_prior import quick_encoder

    monkeypatch.setenv("ASTAD_PRIOR_CACHE", str(tmp_path_factory.mktemp("quick-prior")))
    monkeypatch.setattr("astad_core.jobs.styling.load_encoder", lambda name: quick_encoder())
    monkeypatch.setattr("astad_core.scores.gap.load_encoder", lambda name: quick_encoder())
    monkeypatch.setattr("astad_core.scores.gap_features.PATCHES", 72)
