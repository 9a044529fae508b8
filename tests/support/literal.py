"""ASTAD as the paper writes it: a separate inversion, three streams, dense attention maps and exact medians.

It shares no code with the product. `network(x, sigma, attention)` denoises a batch, and calls
`attention(tokens, q, k, v, heads, grid, votes)` in place of each injected self-attention.
"""

import torch
import torch.nn.functional as F

NONE = 255


def dense_map(q, k, heads):
    q, k = (t.unflatten(-1, (heads, -1)).transpose(-2, -3) for t in (q, k))
    return (q @ k.transpose(-1, -2) / q.shape[-1] ** 0.5).softmax(-1)


def weighted_values(weights, v, heads):
    return (weights @ v.unflatten(-1, (heads, -1)).transpose(-2, -3)).transpose(-2, -3).flatten(-2)


def plain_attention(tokens, q, k, v, heads, grid, votes):
    return torch.stack([weighted_values(dense_map(q[i], k[i], heads), v[i], heads) for i in range(len(q))])


def sharpened_map(q, k, heads):
    uniform = 1 / len(k)
    return (1.67 * (dense_map(q, k, heads) - uniform) + uniform).clamp(0, 1)


def threshold(scores, spreads=2.0, kind="median_mad_exact"):
    if kind == "mean_std":
        return scores.mean() + spreads * scores.std(correction=0)
    median = scores.median()
    return median + spreads * (scores - median).abs().median()  # Eq. 6-7


def filtered_attention(q, k, v, content, heads, frame_labels, style_labels, spreads=2.0, kind="median_mad_exact"):
    """Returns the output and α. `spreads=None` is the unfiltered ablation."""
    weights = sharpened_map(q, k, heads)
    if spreads is not None:
        scores = weights.mean(0)
        strong = scores > threshold(scores, spreads, kind)  # Eq. 8
        same = (frame_labels.reshape(-1, 1) == style_labels.reshape(1, -1)) & (style_labels.reshape(1, -1) != NONE)
        weights = weights * (strong & same)  # Eq. 9-10
    alpha = weights.sum(-1)  # Eq. 12
    kept = (1 - alpha.T[..., None]) * content.unflatten(-1, (heads, -1))
    return weighted_values(weights, v, heads) + kept.flatten(-2), alpha.mean(0)  # Eq. 11, 13


def resized(labels, size):
    return F.interpolate(labels[None, None].float(), size=tuple(size), mode="nearest-exact")[0, 0].long()


def vote(layers, labels, prior, best, unsure, min_similarity):
    """`layers` holds (content tokens, style tokens, grid)."""
    maps = []
    for content, style, grid in layers:
        on_grid = resized(labels, grid).flatten()
        classes = [k for k in on_grid.unique().tolist() if k != NONE]
        prototypes = [F.normalize(F.normalize(content[on_grid == k], dim=1).mean(0), dim=0) for k in classes]
        similarity, nearest = (F.normalize(style, dim=1) @ torch.stack(prototypes).T).max(1)  # Eq. 3
        winners = torch.where(similarity >= min_similarity, torch.tensor(classes)[nearest], NONE)
        maps.append(resized(winners.view(grid), prior.shape))
    unanimous = torch.stack([(other == maps[0]) & (other != NONE) for other in maps]).all(0)  # Eq. 4
    return torch.where(unanimous & unsure & torch.isin(best, torch.tensor(classes)), maps[0], prior)  # Eq. 5


def eroded(mask):
    cross = torch.tensor([[0.0, 1, 0], [1, 1, 1], [0, 1, 0]])
    return F.conv2d(mask[None, None].float(), cross[None, None], padding=1)[0, 0] == 5


def aligned(content, style):
    """Eq. 16, on pixels `[C, n]`."""
    deviations = [(t.var(1, correction=0, keepdim=True) + 1e-5).sqrt() for t in (content, style)]
    return deviations[1] * (content - content.mean(1, keepdim=True)) / deviations[0] + style.mean(1, keepdim=True)


def hybrid_adain(x, style, labels, style_labels, gamma, exponent):
    """`labels` are at the latent's size and `style_labels` at the photo's. Each is eroded at its own size."""
    out = x.clone()
    for k in labels.unique().tolist():
        own, other = eroded(labels == k), resized(eroded(style_labels == k), style.shape[1:]).bool()
        if k != NONE and own.any() and other.any():
            shares = own.double().mean(), other.double().mean()
            beta = torch.sigmoid(gamma * (shares[0] - shares[1]) / (shares[0] + shares[1])) ** exponent  # Eq. 14-15
            out[:, own] = beta * x[:, own] + (1 - beta) * aligned(x[:, own], style[:, other])  # Eq. 17
    return out


def freeu(features, boost, low_scale):
    features = features.clone()
    features[:, : features.shape[1] // 2] *= boost
    spectrum = torch.fft.fftshift(torch.fft.fft2(features), dim=(-2, -1))
    row, column = features.shape[2] // 2, features.shape[3] // 2
    spectrum[..., max(row - 1, 0) : row + 1, max(column - 1, 0) : column + 1] *= low_scale
    return torch.fft.ifft2(torch.fft.ifftshift(spectrum, dim=(-2, -1))).real


def posterior_mean(x, denoised, sigma, next_sigma):
    """One DDPM step without its noise, worked out in the model's own variance-preserving space."""
    kept, next_kept = 1 / (1 + sigma**2), 1 / (1 + next_sigma**2)
    epsilon = (x * kept**0.5 - kept**0.5 * denoised) / (1 - kept) ** 0.5
    variance = (1 - next_kept) / (1 - kept) * (1 - kept / next_kept)
    return (next_kept**0.5 * denoised + max(1 - next_kept - variance, 0) ** 0.5 * epsilon) / next_kept**0.5


def invert(network, latent, noise, sigmas):
    """Edit-friendly inversion: the first noisy latent, and the residual that each step must add."""
    noisy = [latent + sigma * draw for sigma, draw in zip(sigmas, noise, strict=True)]
    residuals = [
        noisy[i + 1]
        - posterior_mean(noisy[i], network(noisy[i][None], sigmas[i], plain_attention)[0], *sigmas[i : i + 2])
        for i in range(len(sigmas) - 1)
    ]
    return noisy[0], residuals


def three_stream_step(network, streams, sigma, labels, style_labels, refine, inject, **filtering):
    """Two passes over (output, reference, content): one to vote, one to inject. Returns predictions, map and αs."""
    layers, alphas = [], []

    def record(tokens, q, k, v, heads, grid, votes):
        layers.extend([(tokens[2], tokens[1], grid)] if votes else [])
        return plain_attention(tokens, q, k, v, heads, grid, votes)

    def steer(tokens, q, k, v, heads, grid, votes):
        if not inject:
            return plain_attention(tokens, q, k, v, heads, grid, votes)
        style, content = plain_attention(tokens[1:], q[1:], k[1:], v[1:], heads, grid, votes)
        maps = resized(labels, grid), resized(style_labels, grid)
        output, alpha = filtered_attention(q[0], k[1], v[1], content, heads, *maps, **filtering)
        alphas.append(F.interpolate(alpha.view(1, 1, *grid), labels.shape)[0, 0])
        return torch.stack([output, style, content])

    network(streams, sigma, record)
    style_labels = refine(layers) if refine else style_labels
    return network(streams, sigma, steer), style_labels, alphas


def restyle(network, latents, noises, sigmas, labels, prior, best, unsure, min_similarity=0.5, gamma=8.0, **filtering):
    """`latents` and `noises` are (frame, reference). `min_similarity=None` or `gamma=None` is that ablation.

    `prior`, `best` and `unsure` are at the photo's size. `best` has a class for every pixel, as the authors' prior has.
    """
    whole_prior = best
    prior, best, unsure = (resized(part, latents[1].shape[1:]) for part in (prior, best, unsure))
    unsure = unsure.bool()
    steps = len(sigmas) - 1
    first_hybrid, first_injected = round(steps * 5 / 20), round(steps * 6 / 20)
    (content, content_residuals), (style, style_residuals) = (
        invert(network, latent, noise, sigmas) for latent, noise in zip(latents, noises, strict=True)
    )
    streams, style_labels, all_alphas = torch.stack([content, style, content]), prior, []

    def refine(layers):
        return vote(layers, labels, prior, best, unsure, min_similarity)

    for i in range(steps):
        voter = refine if min_similarity is not None else None
        denoised, style_labels, alphas = three_stream_step(
            network, streams, sigmas[i], labels, style_labels, voter, i >= first_injected, **filtering
        )
        all_alphas += alphas
        residuals = torch.stack([content_residuals[i], style_residuals[i], content_residuals[i]])
        streams = posterior_mean(streams, denoised, sigmas[i], sigmas[i + 1]) + residuals
        if gamma is not None and i >= first_hybrid:
            overruled = resized(style_labels != prior, whole_prior.shape).bool()
            whole = torch.where(overruled, resized(style_labels, whole_prior.shape), whole_prior)
            streams[0] = hybrid_adain(streams[0], streams[1], labels, whole, gamma, 15 / (steps - first_hybrid))
        else:
            flat = streams.flatten(2)
            streams[0] = aligned(flat[0], flat[1]).view_as(content)
    return streams[0], style_labels, torch.stack(all_alphas).mean(0)


def noise_for(seed, levels, latent):
    return torch.randn(levels, *latent.shape, generator=torch.Generator().manual_seed(seed)).to(latent)


def relative_error(actual, expected):
    return ((actual - expected).norm() / expected.norm()).item()
