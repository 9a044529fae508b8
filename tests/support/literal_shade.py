"""SHADE's Eq. 1-6 as the paper writes them: float32, one pass per view, the frozen network on every crop."""

import torch
import torch.nn.functional as F

from astad_core.segment.networks import network_input


def literal_terms(network, frozen, rgb, ids, styles, things):
    """Cross-entropy, 10 × style consistency and retrospection. `styles` is `[B, 2C]`; `things` lists class ids."""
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
        return features[-1], F.interpolate(network.decode(features), labels.shape[1:], mode="bilinear")

    feature, logits = predict()
    with network.first_layer()[-1].register_forward_hook(hallucinate):
        styled_feature, styled_logits = predict()
    with torch.no_grad():
        remembered = frozen.encode(pixels)[-1]

    cross_entropy = sum(F.cross_entropy(view, labels, ignore_index=255) for view in (logits, styled_logits)) / 2
    p, styled_p = logits.softmax(1), styled_logits.softmax(1)
    q = (p + styled_p) / 2
    jsd = sum((view * (view / q).clamp(min=1e-30).log()).sum(1).mean() for view in (p, styled_p)) / 2
    small = F.interpolate(labels[:, None].float(), feature.shape[2:], mode="nearest-exact")[:, 0]
    mask = torch.isin(small.long(), torch.tensor(sorted(things), device=device))
    distance = ((feature - remembered) ** 2 + (styled_feature - remembered) ** 2).mean(1)
    return torch.stack([cross_entropy, 10 * jsd, (mask * distance).sum() / mask.sum().clamp(min=1)])
