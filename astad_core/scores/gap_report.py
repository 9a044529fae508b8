"""Gaps as a table for the terminal, and as one self-contained page."""

from collections.abc import Sequence
from pathlib import Path

from ..files import mark
from ..pages import write_page
from .gap import MEANING, Gap, Gaps

FLOOR = "half of the photos against the rest"


def verdict(gap: Gap) -> str:
    """Of a dataset against the first. A change counts if it is over twice its noise."""
    if abs(gap.change) <= 2 * gap.change_noise:
        return "no clear change"
    return "closer" if gap.change < 0 else "further"


def gap_table(gaps: Gaps, names: Sequence[str]) -> str:
    """A line for each dataset and for the floor, then one for each class, with a column for each dataset."""
    named = [*zip(names, gaps.datasets, strict=True), *([(FLOOR, gaps.floor)] if gaps.floor else [])]
    classes = gaps.datasets[0].by_class
    width = max(map(len, [*classes, *(name for name, _ in named)]))
    lines = [f"{name:{width}}  {gap.gap:6.2f} ± {gap.noise:.2f}" for name, gap in named]
    for row, gap in enumerate(gaps.datasets[1:], 1):
        lines[row] += f"  {gap.change:+.2f} ± {gap.change_noise:.2f}, {verdict(gap)}"
    by_class = [
        f"{name:{width}}" + "".join(f"  {gap.by_class[name]:6.2f}" for gap in gaps.datasets) for name in classes
    ]
    return "\n".join([*lines, "", *(by_class or ["No class is shared, so whole pictures were compared."])])


def write_gap_report(
    path: Path, gaps: Gaps, names: Sequence[str], samples: Sequence[Sequence[str]], photos: Sequence[Sequence[str]]
) -> None:
    """`samples` holds a few of each dataset's pictures, and `photos` a few pairs with their labels, as data URLs."""
    write_page(
        path,
        Path(__file__).with_suffix(".html"),
        mark=mark("gap"),
        meaning=MEANING,
        floor_name=FLOOR,
        verdict=verdict,
        gaps=gaps,
        datasets=list(zip(names, gaps.datasets, samples, strict=True)),
        widest=max(gap.gap + gap.noise for gap in filter(None, [*gaps.datasets, gaps.floor])) or 1,
        photos=photos,
    )
