"""Progress bars for a running workflow."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from tqdm import tqdm

from ..jobs.graph import Graph
from ..progress import Track
from ..server.client import OnProgress, Outputs

STAGES = {
    "ASTADBuildBank": "learning the classes",
    "ASTADDinoPriorExtractor": "labelling the photos",
    "ASTADReference": "preparing the reference",
    "ASTADSampler": "restyling",
}


def progress_bar(title: str) -> Track:
    return lambda items, total: tqdm(items, title, total, leave=False, disable=None)


@contextmanager
def node_progress(graph: Graph) -> Iterator[OnProgress]:
    """One bar that follows whichever node is working."""
    with tqdm(desc="loading", total=1, leave=False, disable=None) as bar:

        def show(node_id: str, done: int, total: int) -> None:
            if bar.disable:  # Not a terminal
                return
            stage = STAGES.get(graph.get(node_id, {}).get("class_type", ""), "working")
            if (stage, total) != (bar.desc, bar.total) or done < bar.n:
                bar.set_description_str(stage, refresh=False)
                bar.reset(total)
            bar.update(done - bar.n)

        yield show


@contextmanager
def frame_progress(total: int) -> Iterator[Callable[[int], None]]:
    """A bar of frames done. It starts at the first report, so that setting up does not distort the time left."""
    print("Labelling the photos first. On a CPU, building the bank takes minutes.", file=sys.stderr)
    with ExitStack() as stack:
        bars: list[tqdm] = []

        def show(done: int) -> None:
            if not bars:
                bars.append(stack.enter_context(tqdm(total=total, initial=done, unit="frame", smoothing=0.1)))
            bars[0].update(done - bars[0].n)

        yield show


def prior_notes(graph: Graph, outputs: Outputs) -> list[str]:
    """What the prior said about the classes that no photo shows."""
    extractors = (key for key in outputs if graph.get(key, {}).get("class_type") == "ASTADDinoPriorExtractor")
    return [line for key in extractors for line in outputs[key]["text"]]
