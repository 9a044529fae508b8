"""How much a restyled clip flickers, against its source.

python -m benchmarks.clips SOURCE MIRROR...    each MIRROR is an output of `astad batch SOURCE --mirror`
"""

import argparse
from pathlib import Path

import numpy as np

from astad_core.images import read_image
from astad_core.labels.dataset import open_dataset

BLOCK = 40  # Pixels. Over a block, motion mostly cancels and a change of light does not.


def flicker(root: Path) -> tuple[float, float]:
    """The mean change of a pixel from frame to frame, and the mean jitter of a block, as shares of the brightness."""
    frames = open_dataset(root, labels_optional=True).frames
    clip = np.stack([read_image(frame.image) for frame in frames]).astype(np.float32)  # [T, H, W, 3]
    count, rows, columns = len(clip), clip.shape[1] // BLOCK, clip.shape[2] // BLOCK
    blocks = clip[:, : rows * BLOCK, : columns * BLOCK].reshape(count, rows, BLOCK, columns, BLOCK, 3).mean((2, 4))
    change, jitter = np.abs(np.diff(clip, axis=0)).mean(), np.abs(np.diff(blocks, n=2, axis=0)).mean()
    return float(change / clip.mean()), float(jitter / clip.mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("mirrors", type=Path, nargs="+")
    args = parser.parse_args()
    source_change, source_jitter = flicker(args.source)
    for mirror in args.mirrors:
        change, jitter = flicker(mirror)
        print(f"{mirror}: change {change / source_change:.2f}×, jitter {jitter / source_jitter:.2f}×")


if __name__ == "__main__":
    main()
