"""Dispatch to one module per command. Each has `add_arguments(parser)` and `run(args) -> exit status`."""

import argparse
import atexit
import gc
import importlib
import io
import signal
import sys

from ..errors import AstadError, as_flags

COMMANDS = {
    "demo": "restyle a generated street scene, with no files of your own",
    "transfer": "restyle one labelled frame",
    "prior": "infer label maps for real photos",
    "check": "inspect a dataset before spending GPU time on it",
    "batch": "restyle a whole dataset",
    "gap": "measure how far datasets are from unlabelled photos",
    "train": "train a segmenter, with or without SHADE",
    "evaluate": "score a segmenter on a labelled dataset",
    "predict": "label photos with a trained segmenter",
    "export": "write a trained segmenter as ONNX",
    "pilot": "measure whether restyled frames help",
}


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    # Searching PyTorch's million objects for cycles would add a second to loading it, and half a second to leaving.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(gc.freeze)
    parser = argparse.ArgumentParser(prog="astad", description="Make labelled simulator frames look like real photos.")
    subparsers = parser.add_subparsers(dest="command", required=True)
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary.capitalize() + ".")
        if argv[:1] == [name]:  # Some commands take seconds to import.
            command = importlib.import_module(f".{name}", __package__)
            command.add_arguments(subparser)
    args = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # File names may not fit a pipe's encoding.
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up on `kill` as on Ctrl-C.
    try:
        return command.run(args)
    except (AstadError, OSError) as error:
        message = as_flags(str(error), subparsers.choices[args.command].format_usage())
        print(f"astad {args.command}: {message}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
