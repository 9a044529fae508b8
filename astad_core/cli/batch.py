"""`astad batch`: restyle a whole dataset, one prompt for each chunk."""

import argparse
import sys
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from ..errors import AstadError
from ..frames.frame import Frame
from ..jobs.graph import Graph, nodes_of, set_inputs
from ..jobs.output import OutputFolder
from ..jobs.protocol import BANK_FILE, CHUNK_FRAMES, MAX_CHUNK_FRAMES, READABLE_KEY, WRITABLE_KEY
from ..jobs.report import REPORT_NAME, write_report
from ..labels.dataset import Dataset, open_dataset
from ..labels.formats import AUTO, FORMATS
from ..labels.table import TABLE_SUFFIXES
from ..seeds import chosen_photo
from ..server.client import Outputs
from ..server.cluster import run_on_ray
from ..server.worker import Job, Names, Worker
from ..server.workflows import COMBINE, apply_options, only_node, read_workflow, reference_files, shipped_workflow
from .options import add_label_format
from .progress import frame_progress, node_progress, prior_notes
from .restyle_options import METHODS, add_restyle_options

WORKFLOWS = {"astad": "dataset-batch", "color": "dataset-batch-color"}
FAILURES_PRINTED = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, metavar="DATASET", help="labelled simulator frames")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER", help="use it again to resume")
    parser.add_argument("--workflow", type=Path, metavar="FILE", help="your own graph, in API format")
    add_label_format(parser)
    add_restyle_options(parser, reference_required=False)
    work = parser.add_argument_group("sharing out the work")
    work.add_argument("--chunk", type=int, default=CHUNK_FRAMES, help="frames per prompt (default: %(default)s)")
    work.add_argument("--ray", metavar="ADDRESS", help="a running Ray cluster's address, or 'auto'")
    work.add_argument("--workers", type=int, help="with --ray (default: one for each GPU)")
    parser.set_defaults(seed=None, method=None)  # A --workflow keeps its own.


def run(args: argparse.Namespace) -> int:
    if not args.reference and not args.workflow:
        raise AstadError("Name the photos with --reference, or a graph that loads its own with --workflow.")
    if not 1 <= args.chunk <= MAX_CHUNK_FRAMES:
        raise AstadError(f"--chunk must lie between 1 and {MAX_CHUNK_FRAMES}.")
    if (args.workers and not args.ray) or (args.ray and args.server):
        raise AstadError("--workers goes with --ray, and --ray starts its own servers, so it cannot take --server.")
    dataset = open_dataset(args.dataset, args.label_format)
    if dataset.orphan_images:
        print(f"Left out: {len(dataset.orphan_images)} images have no labels. `astad check` lists them.")
    return 1 if restyle_dataset(args, dataset, dataset.frames, args.output) else 0


def restyle_dataset(args: argparse.Namespace, dataset: Dataset, frames: Sequence[Frame], output: Path) -> int:
    """Restyle whichever of `frames` are not yet in `output`, and return how many failed."""
    args = argparse.Namespace(**{"workflow": None, "chunk": CHUNK_FRAMES, "ray": None} | vars(args))
    folder = OutputFolder(output.absolute())
    folder.check_usable(dataset)
    job = _job(args, dataset, folder.root)

    # An unfinished chunk is redone whole, so that its frames are batched, and so rounded, as they first were.
    missing = folder.missing(frames)
    chunks = _chunks(job, [frame.name for frame in frames])
    # With nothing left, one chunk still goes to the server, which is where changed settings are noticed.
    todo = [names for names in chunks if not missing.isdisjoint(names)] or [chunks[0][:1]]
    _work(job, todo, missing, len(frames))

    manifest = folder.finish()
    write_report(folder, dataset, manifest)
    failed = [frame.name for frame in frames if frame.name not in manifest["frames"]]
    for name in failed[:FAILURES_PRINTED]:
        print(f"Failed: {name}: {manifest['failures'].get(name, 'it was not written')}", file=sys.stderr)
    print(f"{len(frames) - len(failed)} frames are in {output}, and {len(failed)} failed. See {output / REPORT_NAME}")
    return len(failed)


def _work(job: Job, chunks: list[Names], missing: set[str], total: int) -> None:
    notes: dict[str, None] = {}
    with frame_progress(total) as show_done:

        def on_chunk(names: Names, outputs: Outputs) -> None:
            missing.difference_update(names)
            show_done(total - len(missing))
            notes.update(dict.fromkeys(prior_notes(job.graph, outputs)))

        if job.args.ray:
            run_on_ray(job, chunks, on_chunk)
        else:
            with closing(Worker(job)) as worker, node_progress(job.graph) as on_progress:
                worker.run(chunks, on_chunk, on_progress)
    for note in notes:
        print(note)


def _job(args: argparse.Namespace, dataset: Dataset, output: Path) -> Job:
    graph = read_workflow(args.workflow) if args.workflow else shipped_workflow(WORKFLOWS[args.method or "astad"])
    if args.method and not nodes_of(graph, METHODS[args.method]):
        raise AstadError(
            f"{args.workflow} has no {METHODS[args.method]} node for --method {args.method}. Leave that out."
        )
    # Other datasets in a user's graph, such as the bank's, keep their own folders.
    opener = graph[only_node(graph, "ASTADLoadFrames")]["inputs"]["dataset"][0]
    only_node(graph, "ASTADSaveDataset")
    readable = _folders_of(dataset)
    chosen = args.label_format.strip()
    inputs = {"folder": str(dataset.root.resolve()), "label_format": AUTO, "table": ""}
    if chosen.lower().endswith(TABLE_SUFFIXES):
        readable.append(Path(chosen).resolve())
        inputs["table"] = str(readable[-1])
    elif chosen.lower() in FORMATS:
        inputs["label_format"] = chosen.lower()
    graph[opener]["inputs"] |= inputs
    set_inputs(graph, "ASTADSaveDataset", folder=str(output))
    if len(nodes_of(graph, "ASTADBuildBank")) == 1:
        set_inputs(graph, "ASTADBuildBank", keep_as=str(output / BANK_FILE))
    apply_options(graph, args)

    # Ray's workers have another working directory.
    for option in ("bank", "comfyui"):
        setattr(args, option, getattr(args, option) and getattr(args, option).absolute())
    if args.checkpoint and Path(args.checkpoint).is_file():
        args.checkpoint = str(Path(args.checkpoint).absolute())
    photos = reference_files(args.reference, args.max_photos)
    return Job(args, graph, photos, {READABLE_KEY: readable, WRITABLE_KEY: [output]}, output)


def _folders_of(dataset: Dataset) -> list[Path]:
    """The dataset's folder and those that its links lead to. The user named it, so our own server may read them."""
    files = [path for frame in dataset.frames for path in frame.sources]
    folders = {*dataset.folders, *(path.parent for path in files)}
    folders |= {path.resolve().parent for path in files if path.is_symlink()}
    root = dataset.root.resolve()
    return [root, *sorted({real for real in map(Path.resolve, folders) if not real.is_relative_to(root)})]


def _chunks(job: Job, names: Names) -> list[Names]:
    """Frames that take the same photo go together, since the server keeps one photo prepared."""
    groups = defaultdict(list)
    seed = _one_photo_seed(job.graph)
    for name in names:
        groups[chosen_photo(seed, name, len(job.photos)) if job.photos and seed is not None else 0].append(name)
    size = job.args.chunk
    return [group[start : start + size] for group in groups.values() for start in range(0, len(group), size)]


def _one_photo_seed(graph: Graph) -> int | None:
    combiners = (graph[node_id]["inputs"] for node_id in nodes_of(graph, COMBINE))
    return next((inputs["seed"] for inputs in combiners if inputs["combination"] == "one_per_frame"), None)
