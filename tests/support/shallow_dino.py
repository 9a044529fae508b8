"""Tiny random networks in place of DINOv2, for tests of training with photos."""

import pytest
from support.literal_prior import tiny_encoder

from astad_core.segment import fitting, lessons, transformer


@pytest.fixture
def shallow_dino(monkeypatch, tmp_path):
    monkeypatch.setitem(transformer.DINO_SHAPES, "small", (64, 2))
    monkeypatch.setattr(lessons, "load_encoder", tiny_encoder)
    encoder = fitting.Encoder
    monkeypatch.setattr(fitting, "Encoder", lambda name, model, **options: encoder(name, model, 128, **options))
    monkeypatch.setenv("ASTAD_CACHE", str(tmp_path / "cache"))
