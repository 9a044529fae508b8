"""Nodes that open a dataset, load a chunk of it and save the restyled frames."""

from dataclasses import replace
from itertools import groupby

from comfy_api.latest import io, ui
from comfy_execution.graph_utils import ExecutionBlocker
from server import PromptServer
from torch import Tensor

from ..astad_core.errors import AstadError
from ..astad_core.frames.folders import folder_dates
from ..astad_core.frames.named import frames_listed
from ..astad_core.jobs.chunks import Chunk, within_memory
from ..astad_core.jobs.graph_settings import graph_settings
from ..astad_core.jobs.output import OutputFolder
from ..astad_core.jobs.overlap import Overlap
from ..astad_core.jobs.protocol import CHUNK_FRAMES, MAX_CHUNK_FRAMES, SENDER_FINISHES
from ..astad_core.jobs.report import write_report
from ..astad_core.jobs.saving import Outcome, match_results
from ..astad_core.labels.dataset import Dataset, open_dataset
from ..astad_core.labels.maps import LabelMaps
from .paths import confine_read, confine_write, label_format_of, readable_path, table_stamp, writable_path
from .provenance import ComfyHost
from .restyled import RestyledLabels, known_scores
from .sockets import CATEGORY, CHUNK, DATASET, LABELS, from_image, label_format_inputs, to_image

# ComfyUI runs one prompt at a time, so overlapping means outliving a prompt.
OVERLAP = Overlap(is_idle=lambda: not PromptServer.instance.prompt_queue.get_tasks_remaining())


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
            ],
            outputs=[
                DATASET.Output("dataset", tooltip="For loading frames, building a bank or training."),
                io.Int.Output("frame_count", tooltip="How many frames have labels."),
            ],
        )

    @classmethod
    def fingerprint_inputs(cls, folder: str, table: str, **_: object) -> object:
        return folder_dates(readable_path(folder, "folder"), confine_read), table_stamp(table)

    @classmethod
    def execute(cls, folder: str, label_format: str, table: str) -> io.NodeOutput:
        dataset = open_dataset(readable_path(folder, "folder"), label_format_of(label_format, table), confine_read)
        return io.NodeOutput(dataset, len(dataset))


class LoadFrames(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ASTADLoadFrames",
            display_name="ASTAD Load Frames",
            category=f"{CATEGORY}/dataset",
            description="Loads one chunk of a dataset, so that memory stays flat. Queue one prompt for each chunk.",
            inputs=[
                DATASET.Input("dataset", tooltip="From ASTAD Open Dataset."),
                io.Int.Input(
                    "chunk",
                    default=0,
                    min=0,
                    max=10**9,
                    control_after_generate=io.ControlAfterGenerate.increment,
                    tooltip="Which chunk, from 0. It starts at frame chunk × count, in order of name.",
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
    def execute(cls, dataset: Dataset, chunk: int, count: int, names: str) -> io.NodeOutput:
        listed = frames_listed(dataset.frames, names)
        frames, start = listed or dataset.frames, chunk * count
        if start >= len(frames):
            raise AstadError(f"There are {len(frames)} frames, so the last chunk is {(len(frames) - 1) // count}.")
        upcoming = next(within_memory(dataset, frames[start + count : start + 2 * count]), [])
        read = replace(
            OVERLAP.read(dataset, frames[start : start + count], upcoming),
            ends_job=start + count >= len(frames),
            only=frozenset(frame.name for frame in listed) or None,
        )
        by_size = groupby(sorted(read.sources, key=lambda source: source.ids.shape), lambda source: source.ids.shape)
        batches = [read.batch(list(sources)) for _, sources in by_size]
        if not batches:
            return io.NodeOutput([ExecutionBlocker(None)], [ExecutionBlocker(None)], read)
        labels = [maps for _, maps in batches]
        labels[0] = replace(labels[0], unreadable=tuple(read.failures.values()))
        return io.NodeOutput([to_image(images) for images, _ in batches], labels, read)


class SaveDataset(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ASTADSaveDataset",
            display_name="ASTAD Save Dataset",
            category=f"{CATEGORY}/dataset",
            description="Writes a chunk's frames and labels into a dataset that trains as it is. It skips finished "
            "chunks, refuses changed settings, and writes the manifest and a report after the last chunk.",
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
            ],
        )

    @classmethod
    def check_lazy_status(
        cls, images: list, labels: list, chunk: list[Chunk], folder: list[str], wait: list[bool]
    ) -> list[str]:
        """Runs before any restyling, so a wrong folder or a finished chunk costs no GPU time."""
        if images[0] is not None and labels[0] is not None:
            return []
        missing = cls._claimed(chunk[0], folder[0]).missing(source.frame for source in chunk[0].sources)
        return ["images", "labels"] if missing else []

    @classmethod
    def execute(
        cls, images: list[Tensor], labels: list[LabelMaps], chunk: list[Chunk], folder: list[str], wait: list[bool]
    ) -> io.NodeOutput:
        (read,) = chunk
        output = cls._claimed(read, folder[0])
        results = []
        if images[0] is not None and labels[0] is not None:
            results = match_results(
                read, [from_image(batch) for batch in images], labels, [*map(known_scores, images, labels)]
            )
            if isinstance(labels[0], RestyledLabels):
                output.adopt(labels[0].photos)
        outcome = Outcome.of(output, read, results)
        OVERLAP.write(lambda: outcome.save(output))
        finishes = read.ends_job and not (cls.hidden.extra_pnginfo or {}).get(SENDER_FINISHES)
        if wait[0] or finishes:
            OVERLAP.wait()
        text = str(outcome)
        if finishes:
            text += f"\nThe whole job: {output.finish(read.only)}"
            write_report(output)
        return io.NodeOutput(ui=ui.PreviewText(text))

    @classmethod
    def _claimed(cls, chunk: Chunk, folder: str) -> OutputFolder:
        output = OutputFolder(writable_path(folder, "folder"), chunk.dataset, chunk.variants, confine_write)
        output.claim(graph_settings(cls.hidden.prompt, cls.hidden.unique_id, ComfyHost()))
        return output
