"""Run from the checkout: `python -m benchmarks --help`. They borrow the tests' stand-ins and literal versions."""

import os
import sys
from pathlib import Path

from astad_core.server.server import ENVIRONMENT

os.environ.update(ENVIRONMENT | dict(os.environ))  # The baseline gets the huge pages that our server has.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
