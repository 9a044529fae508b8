"""The options of every command that restyles, and the typed values that they stand for."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..errors import AstadError
from ..jobs.graph import Graph, nodes_of
from ..jobs.styling import Styling, pick_photos
from ..server.connection import ServerOptions
from ..server.styling import ServedStyling
from ..server.workflows import apply_options, read_workflow, shipped_workflow
from ..transfer.choosing import CHOSEN_PHOTOS
from ..transfer.methods import METHODS, make_restyler
from ..transfer.photos import COMBINATIONS
from ..transfer.restyler import Graphs

DEFAULT_METHOD = "astad"
EFFORT_OPTIONS = ("steps", "megapixels", "plain_decode")
METHOD_OPTIONS = ("strength", "class_strengths", *EFFORT_OPTIONS)


def add_server_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "ComfyUI", "The full method runs in one. With neither --comfyui nor --server, a private copy is fetched."
    )
    group.add_argument(
        "--checkpoint",
        metavar="C",
        help="an SD1.5, SD2 or SDXL .safetensors file, or its name in ComfyUI (default: download SD1.5)",
    )
    where = group.add_mutually_exclusive_group()
    where.add_argument("--comfyui", type=Path, metavar="DIR", help="start your ComfyUI, with its models and nodes")
    where.add_argument("--server", metavar="URL", help="use a running ComfyUI that has this pack")
    group.add_argument(
        "--comfyui-arg", action="append", default=[], metavar="ARG", help="pass on, as in --comfyui-arg=--fp32-vae"
    )


def add_effort_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the full method")
    group.add_argument("--steps", type=int, help="diffusion steps (default: 20)")
    group.add_argument("--megapixels", type=float, help="the size that the model works at (default: 0.5)")
    group.add_argument(
        "--plain-decode",
        action="store_const",
        const=True,
        help="the paper's output: the decoded latent, scaled up, with no detail restored",
    )


def add_restyle_options(parser: argparse.ArgumentParser, reference_required: bool = True) -> None:
    """An option that is left out stays None, so that the method's or the workflow's own value holds."""
    parser.add_argument(
        "--reference",
        type=Path,
        nargs="+",
        required=reference_required,
        metavar="PHOTO",
        help="real photos with the look you want, or folders of them",
    )
    parser.add_argument(
        "--method", choices=METHODS, help=f"color needs no ComfyUI, checkpoint or GPU (default: {DEFAULT_METHOD})"
    )
    look = parser.add_argument_group("the look")
    look.add_argument("--strength", type=float, help="from 0, the frame as it is, to 1 (default: 1)")
    look.add_argument("--class-strengths", metavar="TEXT", help="such as 'sky: 0.5, car: light'")
    look.add_argument("--combine", choices=COMBINATIONS, help="what a frame takes from several photos (default: pool)")
    look.add_argument(
        "--max-photos", type=int, help=f"use at most this many: typical ones of each look (default: {CHOSEN_PHOTOS})"
    )
    look.add_argument("--bank", type=Path, metavar="FILE", help="a saved prototype bank, in place of learning one")
    look.add_argument("--seed", type=int, help="(default: 0)")
    add_effort_options(parser)
    add_server_options(parser)


def add_trust_labels(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--trust-labels", action="store_true", help="skip the check that labels fit their pictures")


def given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def server_from(args: argparse.Namespace) -> ServerOptions:
    """Paths become absolute, since Ray's workers have another working directory."""
    is_file = args.checkpoint and Path(args.checkpoint).is_file()
    checkpoint = Path(args.checkpoint).absolute() if is_file else args.checkpoint
    return ServerOptions(args.server, args.comfyui and args.comfyui.absolute(), tuple(args.comfyui_arg), checkpoint)


def styling_from(
    args: argparse.Namespace, template: Callable[[Graphs], str], workflow: Path | None = None
) -> Styling | ServedStyling:
    """It runs in this process, unless the method needs a checkpoint or the user names a ComfyUI or a `workflow`."""
    name, options, server = args.method or DEFAULT_METHOD, given(args, *METHOD_OPTIONS), server_from(args)
    restyler = None if workflow else make_restyler(name, options, args.seed or 0)
    references = [path.absolute() for path in args.reference or ()]
    photos = (
        pick_photos(references, CHOSEN_PHOTOS if args.max_photos is None else args.max_photos) if references else ()
    )
    bank = args.bank and args.bank.absolute()
    if restyler and not restyler.needs_checkpoint and server == ServerOptions():
        return Styling(restyler, photos, bank, args.combine or Styling.combination, args.seed or 0)

    graph = _own_graph(workflow, args.method) if workflow else shipped_workflow(template(_graphs_of(name)))
    options |= given(args, "seed") | ({"combination": args.combine} if args.combine else {})
    apply_options(graph, options | ({} if photos else given(args, "max_photos")))
    return ServedStyling(graph, server, photos, bank)


def _graphs_of(method: str) -> Graphs:
    if (graphs := METHODS[method].graphs) is None:
        raise AstadError(f"The {method} method has no node, so it cannot run in ComfyUI. Leave out ComfyUI's options.")
    return graphs


def _own_graph(workflow: Path, method: str | None) -> Graph:
    graph = read_workflow(workflow)
    if method and not nodes_of(graph, _graphs_of(method).node):
        raise AstadError(f"{workflow} has no {_graphs_of(method).node} node for --method {method}. Leave that out.")
    return graph
