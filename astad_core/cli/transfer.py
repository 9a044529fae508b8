"""`astad transfer`: restyle one labelled frame."""

import argparse
import json
import re
from pathlib import Path

from ..errors import AstadError
from ..files import atomic_path
from ..frames.folders import list_photos
from ..images import Pixels, read_image
from ..jobs.graph import set_inputs, upstream
from ..labels.checks import require_same_size
from ..labels.classes import ClassSet
from ..labels.decode import read_labels
from ..labels.manifest import MANIFEST_NAME, manifest_header
from ..server.client import Client
from ..server.connection import attach_checkpoint, connect
from ..server.workflows import apply_options, attach_files, only_node, png_bytes, reference_files, shipped_workflow
from .options import add_label_format
from .progress import node_progress, prior_notes
from .restyle_options import add_restyle_options

WORKFLOWS = {"astad": "full-method", "color": "color"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("frame", type=Path, metavar="FRAME", help="a simulator frame")
    parser.add_argument("labels", type=Path, metavar="LABELS", help="its label file")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT.png")
    add_label_format(parser)
    add_restyle_options(parser)


def run(args: argparse.Namespace) -> int:
    if args.output.suffix.lower() != ".png":
        raise AstadError(f"The output is a PNG, so {args.output} must end in .png.")
    rgb, (ids, classes) = read_image(args.frame), read_labels(args.labels, args.label_format)
    require_same_size(rgb.shape[:2], ids.shape, args.frame, args.labels)
    sources = [args.frame, args.labels, *(photo for path in args.reference for photo in list_photos(path))]
    if args.output.exists() and any(map(args.output.samefile, sources)):
        raise AstadError(f"{args.output} is one of the inputs. Choose another output.")

    photos = reference_files(args.reference, args.max_photos)
    with connect(args) as client:
        result = restyle_frame(client, args, args.frame.stem, rgb, ids, classes, photos)
    with atomic_path(args.output) as scratch:
        scratch.write_bytes(result)
    print(f"Wrote {args.output}")
    return 0


def restyle_frame(
    client: Client,
    args: argparse.Namespace,
    name: str,
    rgb: Pixels,
    ids: Pixels,
    classes: ClassSet,
    photos: dict[str, bytes],
) -> bytes:
    """Run the shipped workflow of `args.method`. The PNG that it returns holds the graph."""
    graph = shipped_workflow(WORKFLOWS[args.method])
    attach_checkpoint(graph, client, args)
    # The labels travel decoded, as a one-frame dataset, since their folder may be what settled their format.
    name = re.sub(r"[^\w. -]", "_", name)
    manifest = json.dumps(manifest_header(classes)).encode()
    folder = client.upload({"frame.png": png_bytes(rgb), f"labels/{name}.png": png_bytes(ids), MANIFEST_NAME: manifest})
    set_inputs(graph, "LoadImage", image=f"{folder}/frame.png")
    set_inputs(graph, "ASTADLoadLabels", image=f"{folder}/labels/{name}.png")
    apply_options(graph, args)
    attach_files(graph, client, photos, args.bank)

    save = only_node(graph, "SaveImage")
    graph = upstream(graph, save)
    with node_progress(graph) as on_progress:
        outputs = client.wait(client.submit(graph), on_progress)
    for note in prior_notes(graph, outputs):
        print(note)
    return client.download(outputs[save]["images"][0])
