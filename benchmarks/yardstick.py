"""A small, fixed segmenter that says what a dataset teaches.

It shares no code with `astad train`, so that figures about pictures do not move when the trainer's defaults do.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.transforms import v2

from astad_core.devices import has_cpu_bfloat16
from astad_core.images import Pixels
from astad_core.labels.classes import CITYSCAPES, UNLABELLED
from astad_core.labels.maps import resize_labels
from astad_core.scores.segmentation import ConfusionMatrix

STEPS, BATCH, CROP, SHORT_SIDE = 300, 6, 128, 192
RATE, BACKBONE_SHARE = 1e-3, 0.1
JITTER = v2.Compose(
    [v2.RandomApply([v2.ColorJitter(0.4, 0.4, 0.4, 0.1)]), v2.RandomApply([v2.GaussianBlur(5, (0.15, 1.15))])]
)
NORMALISE = v2.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))

Example = tuple[Tensor, Tensor]  # Bytes [3, H, W] at the working size, and ids


def shrunk(rgb: Pixels) -> Tensor:
    scale = SHORT_SIDE / min(rgb.shape[:2])
    size = [round(side * scale / 16) * 16 for side in rgb.shape[:2]]
    return F.interpolate(torch.from_numpy(rgb).movedim(-1, 0)[None], size, mode="bilinear", antialias=True)[0]


def train(examples: Sequence[Example], seed: int) -> nn.Module:
    """DeepLabV3+ on ResNet-18. A seed gives the same start, crops and jitter whatever the pictures hold."""
    from segmentation_models_pytorch import DeepLabV3Plus

    torch.manual_seed(seed)
    network = DeepLabV3Plus(
        "tu-resnet18.tv_in1k",
        encoder_weights=True,
        classes=len(CITYSCAPES),
        decoder_atrous_rates=(1, 2, 3),
        decoder_aspp_dropout=0.0,
        upsampling=1,
    ).to(memory_format=torch.channels_last)
    network.decoder.up.align_corners = False
    network.encoder.eval()  # Crops this small would spoil the pretrained statistics.
    head = [*network.decoder.parameters(), *network.segmentation_head.parameters()]
    groups = [{"params": network.encoder.parameters(), "lr": RATE * BACKBONE_SHARE}, {"params": head}]
    optimizer = torch.optim.AdamW(groups, RATE, fused=True)
    schedule = torch.optim.lr_scheduler.PolynomialLR(optimizer, STEPS, 0.9)
    examples = [(picture, resize_labels(ids[None], _size(picture))[0]) for picture, ids in examples]
    order = torch.cat([torch.randperm(len(examples)) for _ in range(STEPS * BATCH // len(examples) + 1)])
    for rows in order.split(BATCH)[:STEPS]:
        pictures, ids = map(torch.stack, zip(*(_crop(*examples[row]) for row in rows), strict=True))
        F.cross_entropy(_logits(network, pictures, ids.shape[1:]), ids.long(), ignore_index=UNLABELLED).backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    return network.eval()


@torch.inference_mode()
def score(network: nn.Module, examples: Sequence[Example]) -> ConfusionMatrix:
    """At twice the working size."""
    matrix = ConfusionMatrix(len(CITYSCAPES))
    for picture, ids in examples:
        size = (2 * picture.shape[1], 2 * picture.shape[2])
        predicted = _logits(network, picture[None] / 255, size)[0].movedim(0, -1).argmax(-1)
        matrix.add(predicted.byte(), resize_labels(ids[None], size)[0])
    return matrix


def _crop(picture: Tensor, ids: Tensor) -> Example:
    top, left = (int(torch.randint(side - CROP + 1, ())) for side in ids.shape)
    picture, ids = (part[..., top : top + CROP, left : left + CROP] for part in (picture, ids))
    picture = JITTER(picture.contiguous() / 255)
    return (picture.flip(-1), ids.flip(-1)) if torch.rand(()) < 0.5 else (picture, ids)


def _logits(network: nn.Module, pictures: Tensor, size: Sequence[int]) -> Tensor:
    with torch.autocast("cpu", enabled=has_cpu_bfloat16(pictures.device)):
        logits = network(NORMALISE(pictures).contiguous(memory_format=torch.channels_last))
    return F.interpolate(logits.float(), size, mode="bilinear")


def _size(picture: Tensor) -> tuple[int, int]:
    return picture.shape[1], picture.shape[2]
