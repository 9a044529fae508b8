"""Eq. 1-2 of ASTAD as the paper writes them, and a tiny encoder to run them on."""

import torch
import torch.nn.functional as F
from transformers import Dinov2Config, Dinov2Model

from astad_core.prior.encoder import ENCODERS, Encoder


def tiny_encoder(name=ENCODERS[0], patch_budget=128):
    """A random DINOv2, whose features follow colour."""
    config = Dinov2Config(hidden_size=24, num_hidden_layers=4, num_attention_heads=2, image_size=56)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return Encoder(name, Dinov2Model(config), patch_budget)


def literal_features(model, picture):
    """Unit features `[D, rows, columns]` of a picture whose sides are multiples of 14."""
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    tokens = model(((picture - mean) / deviation)[None]).last_hidden_state[0, 1:].double()
    return (tokens / tokens.norm(dim=1, keepdim=True)).T.reshape(-1, picture.shape[1] // 14, picture.shape[2] // 14)


def literal_prior(model, frame, ids, photo):
    """The prototypes by class, and the photo's labels."""
    content = literal_features(model, frame).repeat_interleave(14, 1).repeat_interleave(14, 2)
    prototypes = {}
    for k in set(ids.unique().tolist()) - {255}:
        mean = content[:, ids == k].mean(1)
        prototypes[k] = mean / mean.norm()  # Eq. 1
    style = F.interpolate(literal_features(model, photo)[None], photo.shape[1:], mode="bilinear")[0]
    similarities = torch.stack([torch.einsum("dhw,d->hw", style, prototype) for prototype in prototypes.values()])
    return prototypes, torch.tensor(list(prototypes))[similarities.argmax(0)]  # Eq. 2
