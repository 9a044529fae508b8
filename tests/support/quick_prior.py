"""Real DINOv2 features, on so few patches that a whole job takes a second."""

from functools import cache

from astad_core.prior.encoder import ENCODERS, load_encoder

from .datasets import ENCODER


@cache
def quick_encoder():
    encoder = load_encoder(ENCODER)
    encoder.name, encoder.patch_budget = ENCODERS[0], 128
    return encoder
