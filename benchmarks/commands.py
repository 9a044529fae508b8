"""The other commands, each in a new process, on a few small pictures and on ten times as many large ones."""

import os
from collections.abc import Iterator

from astad_core.cache import PRIOR_CACHE
from astad_core.images import write_png
from astad_core.scenes import street_scene

from .inputs import labelled_frame, run_astad
from .measure import Options, Row, seconds

CASES = ((10, 5, (640, 360)), (100, 50, (1920, 1080)))  # Frames, photos, and the size of both
QUICK_RUN = ("--preset", "quick", "--steps", 50, "--batch-size", 6, "--crop-size", 128, "--short-side", 256)


def run(options: Options) -> Iterator[Row]:
    for frame_count, photo_count, size in CASES[: 1 if options.quick else 2]:
        scratch = options.scratch / str(frame_count)
        os.environ[PRIOR_CACHE] = str(scratch / "cache")
        frames, photos, model = scratch / "frames", scratch / "photos", ("--model", scratch / "train")
        for index in range(frame_count):
            for folder, pixels in zip(("images", "labels"), labelled_frame(options, index, size), strict=True):
                write_png(frames / folder / f"{index:03}.png", pixels)
        for index in range(photo_count):
            write_png(photos / f"{index}.png", street_scene(index, "dusk", *size)[0])
        trainids = ("--label-format", "trainids")
        restyle = ("batch", frames, *trainids, "--reference", photos, "--method", "color")
        commands = {  # By the name of their output
            "check": ("check", frames, *trainids),
            "gap": ("gap", frames, *trainids, "--photos", photos),
            "prior": ("prior", photos, *trainids, "--bank", frames),
            "batch": restyle,
            "batch --mirror": (*restyle, "--mirror"),
            "batch --variants 3": (*restyle, "--variants", 3),
            "train": ("train", frames, *trainids, *QUICK_RUN),
            "predict": ("predict", photos, *model),
            "evaluate.json": ("evaluate", frames, *trainids, *model),
            "export.onnx": ("export", model[1]),
        }
        for name, arguments in commands.items():
            what = f"astad {name.partition('.')[0]}, {frame_count} frames and {photo_count} photos"
            yield Row(what, seconds(run_astad, *arguments, "-o", scratch / name))
