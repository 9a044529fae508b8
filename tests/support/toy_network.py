"""A small float64 network with attention on two grids, for the core and for the literal version alike."""

import torch
import torch.nn.functional as F

from astad_core.transfer.denoiser import PlainModel, Site
from astad_core.transfer.diffusion.reference import prepare_reference
from astad_core.transfer.diffusion.sampler import Target, sample
from astad_core.transfer.diffusion.schedule import Schedule, stable_diffusion_sigmas
from astad_core.transfer.diffusion.settings import Parts

from .literal import plain_attention
from .streets import frames_and_labels, photo

STRIDES = (2, 1, 1, 1)
WIDTH, HEADS = 12, 3


def _weights():
    generator = torch.Generator().manual_seed(0)
    shapes = [(WIDTH, 4, 3, 3), (4, WIDTH, 3, 3)] + [(4 * WIDTH, WIDTH)] * len(STRIDES)
    return [
        torch.randn(s, generator=generator, dtype=torch.float64) * s[1:].numel() ** -0.5
        for s in map(torch.Size, shapes)
    ]


FIRST, LAST, *LAYERS = _weights()


def network(x, sigma, attention):
    hidden = F.conv2d(x / (1 + sigma**2) ** 0.5, FIRST.to(x), padding=1)
    for stride, weight in zip(STRIDES, LAYERS, strict=True):
        grid = F.avg_pool2d(hidden, stride)
        tokens = F.layer_norm(grid.flatten(2).mT, (WIDTH,))
        q, k, v, skip = (tokens @ weight.to(x).T).chunk(4, dim=-1)
        out = attention(tokens, q, k, v, HEADS, tuple(grid.shape[2:]), stride == 1) + 0.2 * skip.tanh()
        hidden = hidden + F.interpolate(out.mT.reshape(grid.shape), hidden.shape[2:])
    return x - sigma * F.conv2d(hidden, LAST.to(x), padding=1).tanh()


def denoiser(noisy, sigma, probe):
    layers = iter(range(len(STRIDES)))

    def attention(tokens, q, k, v, heads, grid, votes):
        site = Site(next(layers), grid, heads)
        if votes:
            probe.observe(site, tokens)
        return probe.attend(site, q, k, v, lambda: plain_attention(tokens, q, k, v, heads, grid, votes))

    return network(noisy, sigma, attention)


class BlockCodec:
    """A latent pixel is the mean colour of its 8×8 block, and that colour's brightness."""

    def encode(self, images):
        colours = F.avg_pool2d(images, 8) * 4 - 2
        return torch.cat([colours, colours.mean(1, keepdim=True)], dim=1)

    def decode(self, latents):
        return F.interpolate((latents[:, :3] + 2) / 4, scale_factor=8, mode="bilinear").clamp(0, 1)


def model(denoiser=denoiser):
    return PlainModel(denoiser, BlockCodec(), stable_diffusion_sigmas())


def move_weights(monkeypatch, device):
    """So that a pass copies nothing to `device`."""
    moved = {"FIRST": FIRST.to(device), "LAST": LAST.to(device), "LAYERS": [weight.to(device) for weight in LAYERS]}
    for name, weights in moved.items():
        monkeypatch.setitem(globals(), name, weights)


def sampled(device, denoiser=denoiser, on_step=lambda step, denoised: None):
    """The latents of two frames after a five-step run on `device`."""
    size = {"width": 256, "height": 128}
    latents = torch.randn(3, 4, 16, 32, generator=torch.Generator().manual_seed(0)).to(device)
    schedule, labels = Schedule((1.2, 0.9, 0.6, 0.3, 0.1, 0.0)), frames_and_labels(1, 2, **size)[1]
    reference = prepare_reference(denoiser, [photo(7, "dusk", **size)], [latents[2:]], 19, schedule, 0)
    return sample(denoiser, latents[:2], labels.ids, [1, 2], [Target(reference)], Parts(), on_step)[0].latents.cpu()
