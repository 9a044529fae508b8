"""`astad batch`: restyle a whole dataset."""

import argparse
from pathlib import Path

from ..errors import AstadError
from ..jobs.cluster import Cluster
from ..jobs.job import Job
from ..jobs.protocol import CHUNK_FRAMES
from ..jobs.report import REPORT_NAME
from ..jobs.summary import Summary
from .options import add_dataset_options, dataset_from
from .progress import Terminal
from .restyle_options import add_restyle_options, add_trust_labels, styling_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, metavar="DATASET", help="simulator frames and their labels")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER", help="use it again to resume")
    parser.add_argument("--workflow", type=Path, metavar="FILE", help="your own graph, in API format")
    parser.add_argument(
        "--mirror",
        action="store_true",
        help="write the dataset's own tree with only its pictures replaced; frames then need no label maps",
    )
    parser.add_argument("--variants", type=int, default=1, metavar="N", help="give each frame N looks (default: 1)")
    add_dataset_options(parser)
    add_trust_labels(parser)
    add_restyle_options(parser, reference_required=False)
    work = parser.add_argument_group("sharing out the work")
    work.add_argument(
        "--chunk",
        type=int,
        default=CHUNK_FRAMES,
        help="frames at a time; fewer if they are large (default: %(default)s)",
    )
    work.add_argument("--ray", metavar="ADDRESS", help="a running Ray cluster's address, or 'auto'")
    work.add_argument("--workers", type=int, help="with --ray (default: one for each GPU)")


def run(args: argparse.Namespace) -> int:
    if not args.reference and not args.workflow:
        raise AstadError("Name the photos with --reference, or a graph that loads its own with --workflow.")
    if (args.workers and not args.ray) or (args.ray and args.server):
        raise AstadError("--workers goes with --ray, and --ray starts its own servers, so it cannot take --server.")
    styling = styling_from(args, lambda graphs: graphs.dataset, args.workflow)
    dataset = dataset_from(args, args.dataset, labels_optional=args.mirror)
    print("\n".join(dataset.summary), flush=True)
    job = Job(dataset, styling, args.output, args.variants, args.mirror, args.trust_labels)
    return 0 if run_job(job, args.chunk, Cluster(args.ray, args.workers) if args.ray else None).complete else 1


def run_job(job: Job, chunk: int = CHUNK_FRAMES, cluster: Cluster | None = None) -> Summary:
    """With progress bars, and the summary printed at the end."""
    with Terminal() as terminal:
        summary = job.run(terminal, chunk, cluster)
    print(f"{summary}\nReport: {job.output / job.folder.tree.books / REPORT_NAME}")
    return summary
