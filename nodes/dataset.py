"""Nodes that open a dataset, load a chunk of it and save the restyled frames."""

from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
import torch
from comfy_api.latest import io, ui
from comfy_execution.graph_utils import ExecutionBlocker
from torch import Tensor

from ..astad_core.errors import AstadError
from ..astad_core.frames.folders import folder_dates
from ..astad_core.jobs.graph import settings_of
from ..astad_core.jobs.output import OutputFolder
from ..astad_core.jobs.overlap import Overlap
from ..astad_core.jobs.protocol import CHUNK_FRAMES, MAX_CHUNK_FRAMES
from ..astad_core.jobs.report import write_report
from ..astad_core.jobs.saving import match_results, save_chunk
from ..astad_core.jobs.sources import Chunk, frames_named
from ..astad_core.labels.dataset import Dataset, open_dataset
from ..astad_core.labels.maps import LabelMaps
from ..astad_core.tensors import from_pixels
from .paths import confine_read, confine_write, label_format_of, readable_path, table_stamp, writable_path
from .provenance import file_hashes
from .sockets import CATEGORY, CHUNK, DATASET, LABELS, from_image, label_format_inputs, to_image

OVERLAP = Overlap()  # ComfyUI runs one prompt at a time, so overlapping means outliving a prompt.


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
        listed = frames_named(dataset, filter(str.strip, names.replace("\r\n", "\n").split("\n")))
        frames, start = listed or dataset.frames, chunk * count
        if start >= len(frames):
            raise AstadError(f"There are {len(frames)} frames, so the last chunk is {(len(frames) - 1) // count}.")
        read = OVERLAP.read(dataset, frames[start : start + count], frames[start + count : start + 2 * count])

        images: list[Any] = []
        labels: list[Any] = []
        for _, group in groupby(sorted(read.sources, key=lambda s: s.ids.shape), key=lambda s: s.ids.shape):
            rgb, ids, own_names = zip(*((s.rgb, s.ids, s.frame.name) for s in group), strict=True)
            images.append(to_image(from_pixels(np.stack(rgb))))
            labels.append(LabelMaps(torch.from_numpy(np.stack(ids)), dataset.classes, own_names))
        nothing = [ExecutionBlocker(None)]
        ends_dataset = not listed and start + count >= len(frames)
        return io.NodeOutput(images or nothing, labels or nothing, replace(read, ends_dataset=ends_dataset))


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
            hidden=[io.Hidden.prompt, io.Hidden.unique_id],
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
        skipped = images[0] is None or labels[0] is None
        results = [] if skipped else match_results(read, [from_image(batch) for batch in images], labels)
        OVERLAP.write(lambda: save_chunk(output, read, results))
        if wait[0] or read.ends_dataset:
            OVERLAP.wait()
        if read.ends_dataset:
            write_report(output, read.dataset, output.finish())
        lines = [
            f"{len(read.sources)} frames {'were already done' if skipped else 'restyled'}.",
            *read.failures.values(),
        ]
        return io.NodeOutput(ui=ui.PreviewText("\n".join(lines)))

    @classmethod
    def _claimed(cls, chunk: Chunk, folder: str) -> OutputFolder:
        output = OutputFolder(writable_path(folder, "folder"), confine_write)
        output.claim(chunk.dataset, settings_of(cls.hidden.prompt, cls.hidden.unique_id, file_hashes))
        return output
