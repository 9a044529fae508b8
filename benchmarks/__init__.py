"""Run from the checkout: `python -m benchmarks --help`. They borrow the tests' stand-ins and literal versions."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
