"""How much of a frame comes back from the real VAE, for an edit whose right answer is known: half the brightness."""

from collections.abc import Iterator

import torch
from support import stand_ins
from support.host import import_comfyui

from astad_core.tensors import from_pixels
from astad_core.transfer.diffusion.detail import restore_detail
from astad_core.transfer.sizing import MEGAPIXELS, resize, working_size

from .inputs import labelled_frame
from .measure import DEVICE, PRECISION, Options, Row


def run(options: Options) -> Iterator[Row]:
    width, height, megapixels = (478, 263, MEGAPIXELS / 16) if options.quick else (1914, 1052, MEGAPIXELS)
    rgb, ids = labelled_frame(options, 0, (width, height))
    frame = from_pixels(rgb)
    small = resize(frame[None], working_size(height, width, megapixels)).clamp(0, 1)
    import_comfyui(cpu=DEVICE.type == "cpu")
    from comfy.cli_args import args

    args.bf16_vae = PRECISION is torch.bfloat16
    with torch.inference_mode():
        vae = stand_ins.real_vae()
        round_trip, edited = vae.decode(vae.encode(torch.cat([small, small / 2]).movedim(1, -1))).movedim(-1, 1)
    results = {
        "upsampled": resize(edited[None], (height, width))[0],
        "with detail restored": restore_detail(frame, torch.from_numpy(ids), round_trip, edited),
    }
    for name, result in results.items():
        decibels = -10 * (result - frame / 2).square().mean().log10().item()
        yield Row(f"half brightness at {width}×{height}, {name}: {decibels:.1f} dB")
