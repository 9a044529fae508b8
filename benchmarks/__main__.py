"""Time ASTAD on this machine. Run nothing else meanwhile."""

import argparse
import importlib
import json
import tempfile
from dataclasses import asdict
from pathlib import Path

import torch

from .measure import DEVICE, PRECISION, Options, Row

PARTS = ("attention", "color", "waits", "commands", "features", "scale", "detail", "frame")


def table_line(row: Row) -> str:
    seconds = "" if row.seconds is None else f"{row.seconds:,.0f}" if row.seconds >= 1000 else f"{row.seconds:.3g}"
    ratio = "" if row.ratio is None else f"{row.ratio:.2f}× {row.against}"
    return f"| {row.what} | {seconds} | {ratio} | {'' if row.megabytes is None else f'{row.megabytes:,.0f}'} |"


parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
parser.add_argument("--quick", action="store_true", help="smaller inputs, and on a CPU a 256×128 frame")
parser.add_argument(
    "--offline", action="store_true", help="in `frame`, `features` and `scale`, do without DINOv2's weights"
)
parser.add_argument("--data", type=Path, metavar="DATASET", help="take frames and label maps from here")
parser.add_argument("--json", type=Path, metavar="FILE", help="also write the rows here")
args = parser.parse_args()

machine = torch.cuda.get_device_name() if DEVICE.type == "cuda" else f"{DEVICE.type}, {torch.get_num_threads()} threads"
report: dict = {"version": 1, "machine": machine, "torch": torch.__version__, "precision": str(PRECISION), "rows": []}
print(f"{machine}, torch {torch.__version__}, {PRECISION}\n\n| What | Seconds | Ratio | Peak MB |\n|---|---|---|---|")
for part in args.only:
    with tempfile.TemporaryDirectory(prefix="astad-benchmark-") as scratch:
        options = Options(args.quick, args.offline, args.data, Path(scratch).resolve())
        for row in importlib.import_module(f"benchmarks.{part}").run(options):
            print(table_line(row), flush=True)
            report["rows"].append(asdict(row))
            if args.json:
                args.json.write_text(json.dumps(report, indent=1))
