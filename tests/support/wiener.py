"""A denoiser that needs no training: the best linear filter for latents with a given spectrum."""

import torch


def wiener_denoiser(latents):
    """Fit the radially averaged spectrum of `latents` `[B, C, h, w]`. Returns `denoise(noisy, sigma)`."""
    radius = _radius(latents)
    power = torch.fft.fft2(latents, norm="ortho").abs().square().mean(0)
    # Real latents follow a power law in frequency, channel by channel.
    design = torch.stack([torch.ones_like(radius), radius.log()], dim=-1)[radius > 0]
    scale, slope = torch.linalg.lstsq(design, power[:, radius > 0].log().T + 0.577 / len(latents)).solution

    def denoise(noisy, sigma):
        spectrum = (scale.view(-1, 1, 1) + slope.view(-1, 1, 1) * _radius(noisy).clamp_min(1e-4).log()).exp()
        return torch.fft.ifft2(torch.fft.fft2(noisy) * spectrum / (spectrum + sigma**2)).real

    return denoise


def _radius(latents):
    return torch.hypot(torch.fft.fftfreq(latents.shape[2])[:, None], torch.fft.fftfreq(latents.shape[3]))
