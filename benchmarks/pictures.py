"""Contact sheets of `color`, with figures for its casts, skies, clipping and fringes.

python -m benchmarks.pictures FRAMES --look NAME PHOTO... [--look NAME PHOTO...]... -o FOLDER [--bank FILE]
"""

import argparse
from pathlib import Path

import torch
from torch import Tensor
from torchvision.utils import make_grid

from astad_core.frames.listing import spread
from astad_core.images import write_png
from astad_core.labels.dataset import open_dataset
from astad_core.scores.flaws import Samples, clipped_share, fringes, grey_tints
from astad_core.tensors import from_pixels, to_pixels
from astad_core.transfer.fidelity import Crossings
from astad_core.transfer.photos import Photos
from astad_core.transfer.sky import with_night_sky

from .references import colorer, labeller

SHEET_FRAMES, SHEET_COLUMNS = 20, 4
COLUMNS = ("Cast on grey cars", "Sky's cast beside the photos'", "Sky's distance from the photos'", "Clipped, %")


def sky_color(photos: Photos, name: str) -> Tensor:
    """In the photos that this frame draws."""
    sky, chosen = photos.classes.names.index("sky"), [photos.items[index] for index in photos.choice(name)]
    return torch.cat([photo.pixels[:, with_night_sky(photo, photos.classes) == sky] for photo in chosen], 1).mean(1)


def figures(frame: Tensor, restyled: Tensor, ids: Tensor, photos: Photos, name: str) -> list[float]:
    """As in COLUMNS, in levels."""
    car, sky = map(photos.classes.names.index, ("car", "sky"))
    samples = Samples.of(frame, restyled, ids)
    judged, _, tints = grey_tints(samples)
    cast = tints[judged == car].sum(0)
    error = (restyled[:, ids == sky].mean(1) - sky_color(photos, name)).nan_to_num()
    levels = (cast.max() - cast.min(), error.max() - error.min(), error.abs().max())
    return [*(255 * float(level) for level in levels), 100 * clipped_share(samples)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.pictures", description=__doc__)
    parser.add_argument("frames", type=Path, metavar="FRAMES", help="simulator frames of one size, with trainIds")
    parser.add_argument("--look", nargs="+", action="append", required=True, metavar="NAME PHOTO")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER", help="gets NAME.png for each")
    parser.add_argument("--bank", type=Path, metavar="FILE", help="a saved bank (default: learn one from FRAMES)")
    args = parser.parse_args()
    dataset = open_dataset(args.frames, "trainids")
    label, sky = labeller(dataset, args.bank), dataset.classes.names.index("sky")
    print(
        "| Photos |", " | ".join(COLUMNS), "| Sky's edge with a new fringe, % |\n" + "|---" * (len(COLUMNS) + 2) + "|"
    )
    for look, *paths in args.look:
        photos = label(list(map(Path, paths)))
        color, results, rows, fringed = colorer(photos), [], [], []
        for frame in spread(dataset.frames, SHEET_FRAMES):
            rgb, ids = dataset.read(frame)
            pair = from_pixels(rgb), from_pixels(color(rgb, ids, frame.name))
            results.append(pair[1])
            rows.append(figures(*pair, torch.tensor(ids), photos, frame.name))
            fringed.append(fringes(Crossings.of(*pair, torch.tensor(ids)), only=sky))
        write_png(args.output / f"{look}.png", to_pixels(make_grid(results, SHEET_COLUMNS)))
        worst = (f"{max(column):.1f}" for column in zip(*rows, strict=True))
        print(f"| {look} |", " | ".join(worst), f"| {100 * torch.cat(fringed).float().mean():.2f} |", flush=True)


if __name__ == "__main__":
    main()
