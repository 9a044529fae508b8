"""A self-contained page about a restyled dataset."""

import base64
import io
import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..errors import AstadError
from ..files import atomic_path
from ..images import read_image
from ..labels.dataset import Dataset, spread
from .output import OutputFolder
from .sources import frame_named

REPORT_NAME = "report.html"
WORST_SHOWN = 12
OTHERS_SHOWN = 6
FAILURES_SHOWN = 200
THUMBNAIL = (640, 640)


def write_report(folder: OutputFolder, dataset: Dataset, manifest: dict[str, Any]) -> None:
    import jinja2

    scores = {name: record["fidelity"] for name, record in manifest["frames"].items()}
    ranked = sorted(scores, key=scores.__getitem__)

    def pair(name: str) -> dict[str, Any]:
        frame = frame_named(dataset, name)
        before = _thumbnail(frame.image, dataset) if frame else None
        return {"name": name, "score": scores[name], "pictures": [before, _thumbnail(folder.image_path(name), dataset)]}

    with ThreadPoolExecutor() as pool:
        worst = list(pool.map(pair, ranked[:WORST_SHOWN]))
        others = list(pool.map(pair, spread(ranked[WORST_SHOWN:], OTHERS_SHOWN)))
    template = jinja2.Template(Path(__file__).with_name(REPORT_NAME).read_text("utf-8"), autoescape=True)
    page = template.render(
        manifest=manifest,
        median=statistics.median(scores.values()) if scores else None,
        histogram=np.histogram(list(scores.values()), bins=20, range=(0, 1))[0].tolist(),
        failures=list(manifest["failures"].items())[:FAILURES_SHOWN],
        sections={"Lowest fidelity first": worst, "A spread of the rest": others},
    )
    with atomic_path(folder.path(REPORT_NAME)) as scratch:
        scratch.write_text(page, "utf-8", errors="replace")


def _thumbnail(path: Path, dataset: Dataset) -> str | None:
    """A data URL, or None if the file has gone since it was restyled."""
    try:
        dataset.confine(path)
        picture = Image.fromarray(read_image(path))
    except AstadError:
        return None
    picture.thumbnail(THUMBNAIL, reducing_gap=1.0)
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
