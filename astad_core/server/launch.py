"""Run ComfyUI for no longer than the process that started it, even if that one is killed.

Usage: python launch.py PARENT_PID COMFYUI_MAIN [ARGUMENT...]
It runs in ComfyUI's Python, so it imports nothing of ours.
"""

import os
import runpy
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil


def exit_with(parent_id: int) -> None:
    with suppress(psutil.Error):
        parent = psutil.Process(parent_id)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=exit_with, args=(int(sys.argv[1]),), daemon=True).start()
    sys.argv = sys.argv[2:]
    sys.path[0] = str(Path(sys.argv[0]).parent)
    runpy.run_path(sys.argv[0], run_name="__main__")
