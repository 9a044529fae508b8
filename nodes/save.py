"""ASTAD Save Dataset. js/job.js draws its progress."""

import shutil
from collections.abc import Mapping
from typing import Any
from weakref import WeakValueDictionary

from comfy_api.latest import io
from torch import Tensor

from ..astad_core.jobs.chunks import Chunk
from ..astad_core.jobs.graph import nodes_of
from ..astad_core.jobs.graph_settings import graph_settings
from ..astad_core.jobs.output import OutputFolder
from ..astad_core.jobs.protocol import SENDER_FINISHES
from ..astad_core.jobs.report import REPORT_NAME, write_report
from ..astad_core.jobs.saving import Outcome, match_results
from ..astad_core.labels.dataset import Dataset
from ..astad_core.labels.maps import LabelMaps
from ..astad_core.labels.plausibility import require_plausible
from .dataset import OVERLAP, Loaded, Step
from .paths import confine_write, writable_path
from .provenance import ComfyHost, UpstreamError
from .publishing import temporary_path
from .restyled import RestyledLabels, known_scores
from .sockets import CATEGORY, CHUNK, LABELS, SAVE_DATASET, from_image, trust_labels_input

Switches = Mapping[str, list[bool]]

_CHECKED: WeakValueDictionary[int, Dataset] = WeakValueDictionary()


class SaveDataset(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id=SAVE_DATASET,
            display_name="ASTAD Save Dataset",
            category=f"{CATEGORY}/dataset",
            description="Writes the restyled frames and their labels into a dataset that trains as it is, with a "
            "manifest and a report. It skips finished frames, and refuses changed settings.",
            is_output_node=True,
            is_input_list=True,
            hidden=[io.Hidden.prompt, io.Hidden.unique_id, io.Hidden.extra_pnginfo],
            inputs=[
                io.Image.Input("images", lazy=True, tooltip="The restyled frames."),
                LABELS.Input("labels", lazy=True, tooltip="The labels that came out of the restyling node."),
                CHUNK.Input("chunk", tooltip="From ASTAD Load Frames."),
                io.String.Input("folder", default="restyled", tooltip="A new folder, inside the output folder."),
                io.Boolean.Input(
                    "wait",
                    default=True,
                    advanced=True,
                    tooltip="Off: write while the next chunk is sampled. A failed write then fails the next prompt.",
                ),
                io.Boolean.Input(
                    "whole_dataset",
                    default=True,
                    optional=True,
                    socketless=True,
                    tooltip="On: one run does every chunk that is not done. Off, or left out of an API prompt: only "
                    "the chunk that ASTAD Load Frames names.",
                ),
                io.Boolean.Input(
                    "mirror",
                    default=False,
                    optional=True,
                    tooltip="Write the source's own tree with only its pictures replaced, so that depth, boxes and "
                    "every other file come along. Off: images/ and labels/.",
                ),
                trust_labels_input(),
            ],
        )

    @classmethod
    def check_lazy_status(
        cls, images: list, labels: list, chunk: list[Loaded], folder: list[str], **switches: Any
    ) -> list[str]:
        """Runs before any restyling, so a wrong folder or a finished chunk costs no GPU time."""
        if images[0] is not None and labels[0] is not None:
            return []
        try:
            output = cls._claimed(chunk[0].read, folder[0], switches)
        except UpstreamError:  # The node that names the file will raise this itself, and so get the blame.
            return ["images", "labels"]
        return ["images", "labels"] if output.missing(source.frame for source in chunk[0].read.sources) else []

    @classmethod
    def execute(
        cls,
        images: list[Tensor],
        labels: list[LabelMaps],
        chunk: list[Loaded],
        folder: list[str],
        wait: list[bool],
        **switches: list[bool],
    ) -> io.NodeOutput:
        read, step = chunk[0].read, chunk[0].step
        output = cls._claimed(read, folder[0], switches)
        results = []
        if images[0] is not None and labels[0] is not None:
            results = match_results(
                read, [from_image(batch) for batch in images], labels, [*map(known_scores, images, labels)]
            )
            if isinstance(labels[0], RestyledLabels):
                output.adopt(labels[0].photos)
        outcome = Outcome.of(output, read, results)
        OVERLAP.write(lambda: outcome.save(output))
        if wait[0]:
            OVERLAP.wait()
        if step and _is_on(switches, "whole_dataset"):
            return cls._go_on(step, read, output, outcome)
        if read.ends_job and not (cls.hidden.extra_pnginfo or {}).get(SENDER_FINISHES):
            return _finish(read, output, f"{outcome}\nThe whole job: ")
        return io.NodeOutput(ui={"text": [str(outcome)]})

    @classmethod
    def _go_on(cls, step: Step, read: Chunk, output: OutputFolder, outcome: Outcome) -> io.NodeOutput:
        walk, prompt, total = step.walk, step.prompt, len(step.walk.frames)
        if (start := walk.next_unfinished(step.end, output.missing)) is None:
            return _finish(read, output, f"Finished {output.root.name}: ", done=total, total=total)
        # Any other Save Dataset in the graph has a chain of its own.
        others = set(nodes_of(prompt.graph, SAVE_DATASET)) - {cls.hidden.unique_id}
        prompt.queue_successor(start, [node for node in prompt.outputs if node not in others])
        job = {"done": start, "total": total, "chain": prompt.link.first}
        return io.NodeOutput(ui={"text": [f"{start:,} of {total:,} frames.\n{outcome}"], "astad_job": [job]})

    @classmethod
    def _claimed(cls, chunk: Chunk, folder: str, switches: Switches) -> OutputFolder:
        root, mirror = writable_path(folder, "folder"), _is_on(switches, "mirror")
        output = OutputFolder(root, chunk.dataset, chunk.variants, confine_write, mirror)
        if not _is_on(switches, "trust_labels"):
            _check_labels(chunk.dataset)
        output.claim(graph_settings(cls.hidden.prompt, cls.hidden.unique_id, ComfyHost()))
        return output


def _is_on(switches: Switches, name: str) -> bool:
    """An optional input that a prompt leaves out is off."""
    return switches.get(name, [False])[0]


def _check_labels(dataset: Dataset) -> None:
    """Once for each opening of a dataset, not for each chunk."""
    if _CHECKED.get(id(dataset)) is not dataset:
        require_plausible(dataset)
        _CHECKED[id(dataset)] = dataset


def _finish(read: Chunk, output: OutputFolder, heading: str, **progress: int) -> io.NodeOutput:
    OVERLAP.wait()
    summary = output.finish(read.only)
    write_report(output)
    copy = temporary_path(".html")  # ComfyUI serves no folder that the operator has added.
    shutil.copyfile(output.book(REPORT_NAME), copy)
    return io.NodeOutput(ui={"text": [f"{heading}{summary}"], "astad_job": [{"report": copy.name, **progress}]})
