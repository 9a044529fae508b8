"""SHADE's objective in the plainest way, as its authors' code computes it: float32, and one pass per view."""

import torch
import torch.nn.functional as F

from astad_core.segment.network import network_input

THINGS = (6, 7, *range(11, 19))  # Lights, signs, people and vehicles


def literal_terms(network, frozen, rgb, ids, styles):
    """Cross-entropy, 10 × style consistency, retrospection and 0.4 × the auxiliary loss. `styles` is `[B, 2C]`."""
    device = next(network.parameters()).device
    images = torch.from_numpy(rgb).to(device).permute(0, 3, 1, 2) / 255
    pixels = network_input(images, network.stride).contiguous()
    labels = torch.from_numpy(ids).to(device).long()

    def hallucinate(_module, _inputs, x):
        mean, variance = x.mean((2, 3), keepdim=True), x.var((2, 3), correction=0, keepdim=True)
        new_mean, new_deviation = styles[:, :, None, None].chunk(2, dim=1)
        return new_deviation * (x - mean.detach()) / (variance.detach() + 1e-6).sqrt() + new_mean

    def predict():
        features = network.encode(pixels)
        logits = F.interpolate(network.decode(features), labels.shape[1:], mode="bilinear")
        return features[-1], logits, network.auxiliary_logits(features)

    feature, logits, coarse = predict()
    with network.first_layer()[-1].register_forward_hook(hallucinate):
        styled_feature, styled_logits, styled_coarse = predict()
    with torch.no_grad():
        remembered = frozen.encode(pixels)[-1]

    cross_entropy = sum(F.cross_entropy(view, labels, ignore_index=255) for view in (logits, styled_logits)) / 2
    p, styled_p = logits.softmax(1), styled_logits.softmax(1)
    q = (p + styled_p) / 2
    jsd = sum((view * (view / q).clamp(min=1e-30).log()).sum(1).mean() for view in (p, styled_p)) / 2
    one_hot = F.one_hot(labels.clamp(max=19), 20).permute(0, 3, 1, 2).float()
    share, winner = F.adaptive_avg_pool2d(one_hot, feature.shape[2:]).max(1)
    mask = torch.isin(winner, torch.tensor(THINGS, device=device)) & (share >= 0.75)
    distances = (torch.cat([feature, styled_feature]) - remembered.repeat(2, 1, 1, 1)).square().mean(1)
    retrospection = distances[mask.repeat(2, 1, 1)].mean().nan_to_num()
    auxiliary = torch.zeros_like(jsd)
    if coarse is not None:
        small = F.interpolate(labels[:, None].float(), coarse.shape[2:])[:, 0].long()
        auxiliary = F.cross_entropy(torch.cat([coarse, styled_coarse]), small.repeat(2, 1, 1), ignore_index=255)
    return torch.stack([cross_entropy, 10 * jsd, retrospection, 0.4 * auxiliary])
