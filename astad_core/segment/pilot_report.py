"""The pilot's results as one self-contained page, and as a table for the terminal."""

import base64
import io
from pathlib import Path
from typing import Any

from ..files import mark
from ..pages import write_page
from ..scores.gap import MEANING
from .pilot import ARMS, ORIGINAL, PLAIN, RESTYLED

COLORS = {ORIGINAL: "#8c8c8c", PLAIN: "#0072b2", RESTYLED: "#e69f00"}


def points(spread: dict[str, Any], sign: str = "") -> str:
    """A spread of fractions in percentage points: "31.2 ± 0.4"."""
    deviation = "" if spread["deviation"] is None else f" ± {100 * spread['deviation']:.1f}"
    return f"{100 * spread['mean']:{sign}.1f}{deviation}"


def summary_table(results: dict[str, Any]) -> str:
    """mIoU, gains and gaps in Markdown, a column for each real set."""
    sets = results["real"]
    rows = [["mIoU, %", *(real["name"] for real in sets)], ["---"] * (len(sets) + 1)]
    rows += [[arm, *(points(real["arms"][arm]["mean_iou"]) for real in sets)] for arm in sets[0]["arms"]]
    rows += [[f"gain from {gain}", *(points(real["gains"][gain], "+") for real in sets)] for gain in sets[0]["gains"]]
    rows += [[f"gap of {kind}", *(f"{real['gaps'][kind]['gap']:.1f}" for real in sets)] for kind in sets[0]["gaps"]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)


def plot(real: dict[str, Any]) -> str:
    """A base64 PNG: a bar for each arm's mean mIoU and a dot for each seed."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 0.8 + 0.3 * len(real["arms"])), dpi=150, layout="constrained")
    axes = figure.subplots()
    for name, arm in real["arms"].items():
        seeds = [100 * value for value in arm["mean_iou"]["values"]]
        axes.barh(name, 100 * arm["mean_iou"]["mean"], color=COLORS[ARMS[name].frames], height=0.65)
        axes.plot(seeds, [name] * len(seeds), "o", color="black", markerfacecolor="white", markersize=4)
    axes.invert_yaxis()
    axes.set_xlabel("mIoU, % (bar: mean; dots: seeds)")
    axes.spines[["top", "right"]].set_visible(False)
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return base64.b64encode(picture.getvalue()).decode()


def write_report(path: Path, results: dict[str, Any]) -> None:
    template = Path(__file__).with_suffix(".html")
    write_page(path, template, **results, points=points, plot=plot, gap_meaning=MEANING, mark=mark("pilot"))
