"""The options of every command that restyles."""

import argparse
from pathlib import Path

from ..transfer.choosing import CHOSEN_PHOTOS
from ..transfer.photos import COMBINATIONS

METHODS = {"astad": "ASTADSampler", "color": "ASTADColorTransfer"}  # And the node that does each


def add_server_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--checkpoint",
        metavar="C",
        help="an SD1.5, SD2 or SDXL .safetensors file, or its name in ComfyUI (default: download SD1.5)",
    )
    group = parser.add_argument_group("ComfyUI", "With neither of the first two, a private copy is fetched and cached.")
    where = group.add_mutually_exclusive_group()
    where.add_argument("--comfyui", type=Path, metavar="DIR", help="start your ComfyUI, with its models and nodes")
    where.add_argument("--server", metavar="URL", help="use a running ComfyUI that has this pack")
    group.add_argument(
        "--comfyui-arg", action="append", default=[], metavar="ARG", help="pass on, as in --comfyui-arg=--lowvram"
    )


def add_effort_options(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--steps", type=int, help="diffusion steps (default: 20)")
    parser.add_argument("--megapixels", type=float, help="the size that the model works at (default: 0.5)")


def add_restyle_options(parser: argparse.ArgumentParser, reference_required: bool = True) -> None:
    """An option that is left out stays None, and the workflow's own value holds."""
    parser.add_argument(
        "--reference",
        type=Path,
        nargs="+",
        required=reference_required,
        metavar="PHOTO",
        help="real photos with the look you want, or folders of them",
    )
    parser.add_argument(
        "--method", choices=METHODS, default="astad", help="color needs no checkpoint or GPU (default: astad)"
    )
    look = parser.add_argument_group("the look")
    look.add_argument("--strength", type=float, help="from 0, the frame as it is, to 1 (default: 1)")
    look.add_argument("--class-strengths", metavar="TEXT", help="such as 'sky: 0.5, car: light'")
    look.add_argument(
        "--combine",
        choices=COMBINATIONS,
        help="what a frame takes from several photos (default: pool)",
    )
    look.add_argument(
        "--max-photos", type=int, default=CHOSEN_PHOTOS, help="use this many, the most varied (default: %(default)s)"
    )
    look.add_argument("--bank", type=Path, metavar="FILE", help="a saved prototype bank, in place of building one")
    look.add_argument("--seed", type=int, default=0, help="(default: 0)")
    add_effort_options(look)
    add_server_options(parser)
