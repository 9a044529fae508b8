"""What comes back from the real VAE, for an edit that only smooths the road."""

from collections.abc import Iterator

import torch
from support import stand_ins
from support.grain import grain_left, smoothed
from support.host import import_comfyui

from astad_core.labels.classes import CITYSCAPES
from astad_core.tensors import from_pixels
from astad_core.transfer.diffusion.detail import restore_detail
from astad_core.transfer.fidelity import fidelity
from astad_core.transfer.sizing import MEGAPIXELS, resize, working_size

from .inputs import labelled_frame
from .measure import DEVICE, PRECISION, Options, Row


def run(options: Options) -> Iterator[Row]:
    width, height, megapixels = (478, 263, MEGAPIXELS / 16) if options.quick else (1914, 1052, MEGAPIXELS)
    rgb, label_map = labelled_frame(options, 0, (width, height))
    frame, ids = from_pixels(rgb), torch.from_numpy(label_map)
    road = ids == CITYSCAPES.names.index("road")
    small = resize(smoothed(frame, road)[None], working_size(height, width, megapixels)).clamp(0, 1)
    import_comfyui(cpu=DEVICE.type == "cpu")
    from comfy.cli_args import args

    args.bf16_vae = PRECISION is torch.bfloat16
    with torch.inference_mode():
        vae = stand_ins.real_vae()
        decoded = vae.decode(vae.encode(small.movedim(1, -1))).movedim(-1, 1)
    results = {
        "plain decode": resize(decoded, (height, width))[0].clamp(0, 1),
        "default": restore_detail(frame, ids, decoded[0], torch.ones(256, dtype=torch.bool)),
    }
    for name, result in results.items():
        figures = (
            f"{grain_left(result, frame, road):.0%} of its grain left, fidelity {fidelity(frame, result, ids):.2f}"
        )
        yield Row(f"road smoothed at {width}×{height}, {name}: {figures}")
