"""Nodes that open a dataset and load a chunk of it."""

from dataclasses import dataclass, replace
from itertools import groupby

from comfy_api.latest import io
from comfy_execution.graph_utils import ExecutionBlocker
from server import PromptServer

from ..astad_core.errors import AstadError
from ..astad_core.frames.folders import folder_dates
from ..astad_core.frames.named import frames_listed
from ..astad_core.jobs.chunks import Chunk
from ..astad_core.jobs.graph import nodes_of
from ..astad_core.jobs.overlap import Overlap
from ..astad_core.jobs.protocol import CHUNK_FRAMES, MAX_CHUNK_FRAMES, MAX_VARIANTS, SENDER_FINISHES
from ..astad_core.jobs.walk import Walk
from ..astad_core.labels.dataset import Dataset, open_dataset
from ..astad_core.tensors import as_unit
from .host.queue import Prompt
from .paths import confine_read, label_format_of, readable_path, table_stamp
from .sockets import CATEGORY, CHUNK, DATASET, LABELS, SAVE_DATASET, label_format_inputs, to_image

# ComfyUI runs one prompt at a time, so overlapping means outliving a prompt.
OVERLAP = Overlap(is_idle=lambda: not PromptServer.instance.prompt_queue.get_tasks_remaining())


@dataclass(frozen=True)
class Step:
    """One prompt of a run over a whole dataset."""

    walk: Walk
    end: int  # The index of the first frame that it has not loaded
    prompt: Prompt


@dataclass(frozen=True)
class Loaded:
    read: Chunk
    step: Step | None  # None if the prompt is for this chunk alone


def _pattern_input(name: str, meaning: str) -> io.Input:
    return io.String.Input(name, default="", optional=True, advanced=True, tooltip=f"{meaning} Empty works it out.")


class OpenDataset(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ASTADOpenDataset",
            display_name="ASTAD Open Dataset",
            category=f"{CATEGORY}/dataset",
            description="Pairs a dataset's images with their labels and settles the label format.",
            inputs=[
                io.String.Input(
                    "folder",
                    default="dataset",
                    tooltip="A dataset in its native layout, or with images/ and labels/, inside the input folder.",
                ),
                *label_format_inputs(),
                _pattern_input("pictures", "Which files are the pictures, such as rgb/*.jpg."),
                _pattern_input("labels", "Which are the label maps, such as seg/*_mask.png; * is what a pair shares."),
                io.Boolean.Input(
                    "unlabelled",
                    default=False,
                    optional=True,
                    advanced=True,
                    tooltip="Also take pictures that have no label map. ASTAD Save Dataset can only mirror those.",
                ),
            ],
            outputs=[
                DATASET.Output("dataset", tooltip="For loading frames, building a bank or training."),
                io.Int.Output("frame_count", tooltip="How many frames it has."),
            ],
        )

    @classmethod
    def fingerprint_inputs(cls, folder: str, table: str, **_: object) -> object:
        return folder_dates(readable_path(folder, "folder"), confine_read), table_stamp(table)

    @classmethod
    def execute(
        cls, folder: str, label_format: str, table: str, unlabelled: bool = False, **patterns: str
    ) -> io.NodeOutput:
        root, chosen = readable_path(folder, "folder"), label_format_of(label_format, table)
        dataset = open_dataset(root, chosen, confine_read, labels_optional=unlabelled, **patterns)
        return io.NodeOutput(dataset, len(dataset), ui={"text": list(dataset.summary)})


class LoadFrames(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ASTADLoadFrames",
            display_name="ASTAD Load Frames",
            category=f"{CATEGORY}/dataset",
            description="Loads a dataset one chunk at a time, so that memory stays flat.",
            hidden=[io.Hidden.unique_id],
            inputs=[
                DATASET.Input("dataset", tooltip="From ASTAD Open Dataset."),
                io.Int.Input(
                    "chunk",
                    default=0,
                    min=0,
                    max=10**9,
                    control_after_generate=io.ControlAfterGenerate.fixed,
                    tooltip="Which chunk, from 0. It starts at frame chunk × count, in order of name. Not used while "
                    "ASTAD Save Dataset does the whole dataset.",
                ),
                io.Int.Input("count", default=CHUNK_FRAMES, min=1, max=MAX_CHUNK_FRAMES, tooltip="Frames per chunk."),
                io.String.Input(
                    "names",
                    default="",
                    multiline=True,
                    dynamic_prompts=False,
                    advanced=True,
                    tooltip="Frame names, one to a line. If given, chunks are cut from these alone.",
                ),
                io.Int.Input(
                    "variants",
                    default=1,
                    min=1,
                    max=MAX_VARIANTS,
                    optional=True,
                    advanced=True,
                    tooltip="How many looks each frame gets. Each is saved in a folder of its own.",
                ),
            ],
            outputs=[
                io.Image.Output("frames", is_output_list=True, tooltip="One batch for each size of frame."),
                LABELS.Output("labels", is_output_list=True, tooltip="Their labels and names."),
                CHUNK.Output("chunk", tooltip="For ASTAD Save Dataset: what was read, and what could not be."),
            ],
        )

    @classmethod
    def fingerprint_inputs(cls, **_: object) -> object:
        return float("nan")  # The files are behind a link, which this method cannot see, so always read them.

    @classmethod
    def execute(cls, dataset: Dataset, chunk: int, count: int, names: str, variants: int = 1) -> io.NodeOutput:
        listed = frames_listed(dataset.frames, names)
        walk, step = Walk(dataset, listed or dataset.frames, count, variants), None
        if cls._feeds_whole_dataset(prompt := Prompt.running()):
            prompt.take_over()
            start = prompt.link.start
            frames = walk.piece(start)
            step = Step(walk, start + len(frames), prompt)
        else:
            start, total = chunk * count, len(walk.frames)
            if not (frames := list(walk.frames[start : start + count])):
                raise AstadError(f"There are {total} frames, so the last `chunk` is {(total - 1) // count}.")
        end = start + len(frames)
        read = replace(
            OVERLAP.read(dataset, frames, walk.piece(end)),
            variants=variants,
            ends_job=end >= len(walk.frames),
            only=frozenset(frame.name for frame in listed) or None,
        )
        by_size = groupby(sorted(read.sources, key=lambda source: source.ids.shape), lambda source: source.ids.shape)
        batches = [read.batch(list(sources)) for _, sources in by_size]
        if not batches:
            return io.NodeOutput([ExecutionBlocker(None)], [ExecutionBlocker(None)], Loaded(read, step))
        labels = [maps for _, maps in batches]
        labels[0] = replace(labels[0], unreadable=tuple(read.failures.values()))
        return io.NodeOutput([to_image(as_unit(images)) for images, _ in batches], labels, Loaded(read, step))

    @classmethod
    def _feeds_whole_dataset(cls, prompt: Prompt) -> bool:
        if (prompt.extra_data.get("extra_pnginfo") or {}).get(SENDER_FINISHES):
            return False
        saves = (
            prompt.graph[save]["inputs"] for save in nodes_of(prompt.graph, SAVE_DATASET) if save in prompt.outputs
        )
        return any(save.get("whole_dataset") and save["chunk"][0] == cls.hidden.unique_id for save in saves)
