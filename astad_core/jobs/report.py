"""A self-contained page about a restyled dataset."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from ..data_urls import data_url
from ..errors import AstadError
from ..frames.listing import spread
from ..frames.named import frame_named
from ..images import read_image
from ..labels.classes import ClassSet
from ..labels.overlay import overlay
from ..pages import write_page
from ..scores.frame import MEANINGS, Scores, overall
from ..scores.gap import MEANING
from ..tensors import to_pixels
from ..threads import on_every_core
from ..transfer.photos import Photo, Photos
from .folder_gap import job_gap
from .folder_photos import PHOTOS_NAME, kept_photos
from .output import OutputFolder
from .records import Manifest, Record
from .settings import shown
from .summary import Summary

REPORT_NAME = "report.html"
WORST_SHOWN = 12
OTHERS_SHOWN = 6
NAMES_SHOWN = 200


def write_report(folder: OutputFolder) -> None:
    """The job must have been finished."""
    manifest = folder.records.manifest() or {}
    photos = kept_photos(folder.book(PHOTOS_NAME))
    scores = {name: _scores_in(record) for name, record in manifest["frames"].items()}
    ranked = sorted(scores, key=lambda name: overall(scores[name]))
    sections = {
        "The worst frames": ranked[:WORST_SHOWN],
        "A spread of the rest": spread(ranked[WORST_SHOWN:], OTHERS_SHOWN),
    }

    def pair(name: str) -> dict[str, Any]:
        return {"name": name, "scores": scores[name], "pictures": _before_and_after(folder, name)}

    with ThreadPoolExecutor(1) as beside:  # Loading the gap's model leaves the other cores idle.
        pairs = {heading: beside.submit(list, on_every_core(pair, names)) for heading, names in sections.items()}
        gap = job_gap(folder, photos) if photos and scores else None
    write_page(
        folder.book(REPORT_NAME),
        Path(__file__).with_name(REPORT_NAME),
        summary=Summary.of(manifest),
        names_shown=NAMES_SHOWN,
        scores=_distributions(list(scores.values())),
        looks=_looks(photos, manifest) if photos else [],
        classes=_legend(photos.classes) if photos else {},
        gap=gap,
        gap_meaning=MEANING,
        sections={heading: drawn.result() for heading, drawn in pairs.items()},
        settings={key: shown(value, limit=None) for key, value in manifest["settings"].items()},
    )


def _scores_in(record: Record) -> Scores:
    return {name: record[name] for name in MEANINGS if name in record}


def _distributions(by_frame: list[Scores]) -> list[dict[str, Any]]:
    found = {name: [scores[name] for scores in by_frame if name in scores] for name in MEANINGS}
    return [
        {
            "name": name,
            "meaning": MEANINGS[name],
            "median": np.median(values),
            "histogram": np.histogram(values, bins=20, range=(0, 1))[0].tolist(),
        }
        for name, values in found.items()
        if values
    ]


def _looks(photos: Photos, manifest: Manifest) -> list[list[dict[str, Any]]]:
    listed = manifest["settings"].get("photos")
    names = listed["names"] if isinstance(listed, dict) else []
    if len(names) != len(photos.items):  # They came from other nodes than ASTAD Load Photos.
        names = [f"Photo {number}" for number in range(1, len(photos.items) + 1)]

    def pictures(photo: Photo) -> list[str]:
        rgb = to_pixels(photo.pixels)
        return [data_url(rgb), data_url(overlay(rgb, photo.labels.numpy(), photos.classes))]

    return [[{"name": names[i], "pictures": pictures(photos.items[i])} for i in look] for look in photos.looks]


def _legend(classes: ClassSet) -> dict[str, str]:
    return {name: bytes(color).hex() for name, color in zip(classes.names, classes.colors, strict=True)}


def _before_and_after(folder: OutputFolder, name: str) -> list[str | None]:
    """Data URLs, with None for a file that has gone since."""
    frame = frame_named(folder.dataset.frames, name)
    assert frame, "finishing sets aside the frames that the dataset lacks"

    def thumbnail(path: Path) -> str | None:
        try:
            folder.dataset.confine(path)
            return data_url(read_image(path))
        except AstadError:
            return None

    return [thumbnail(frame.image), thumbnail(folder.root / folder.tree.pictures(frame)[0])]
