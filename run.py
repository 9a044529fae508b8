"""Set up a private environment in .venv, then run the demo or the tests in it.

python run.py demo [OPTION...]    the options are those of `astad demo`
python run.py test [OPTION...]    the options are pytest's
python run.py setup               only install what the tests need
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
EXTRAS = {"demo": "", "test": "[train,cluster,dev]", "setup": "[train,cluster,dev]"}


def install(extras: str) -> None:
    """Skipped while pyproject.toml is as it was at the last install."""
    stamp, wanted = ENVIRONMENT / f"installed{extras}", (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing into {ENVIRONMENT}. PyTorch is a large download.", flush=True)
    venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", "--editable", f".{extras}"], cwd=ROOT, check=True)
    stamp.write_bytes(wanted)


def main() -> int:
    command, *options = sys.argv[1:] or [""]
    if command not in EXTRAS:
        sys.exit(__doc__)
    install(EXTRAS[command])
    if command == "demo":
        return subprocess.call([PYTHON, "-m", "astad_core", "demo", *options])
    if command == "test":
        # The tests' models are small, so two processes with a thread each beat one process with two.
        pytest = [str(PYTHON.with_name("pytest")), "--numprocesses", "2", "--dist", "loadfile", *options]
        return subprocess.call(pytest, cwd=ROOT, env={"OMP_NUM_THREADS": "1"} | dict(os.environ))
    return 0


if __name__ == "__main__":
    sys.exit(main())
