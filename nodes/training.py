"""Nodes that train and load a segmenter."""

from dataclasses import Field, fields
from pathlib import Path
from typing import Any

import comfy.model_management
import comfy.utils
import torch
from comfy_api.latest import io, ui

from ..astad_core.errors import AstadError
from ..astad_core.files import file_stamp
from ..astad_core.labels.dataset import Dataset
from ..astad_core.segment.recipe import PRESETS, Recipe
from ..astad_core.segment.runs import RunFolder, checkpoint_in
from ..astad_core.segment.segmenter import load_segmenter
from ..astad_core.segment.training import Progress, train
from .paths import confine_read, confine_write, readable_path, writable_path
from .segmenting import SEGMENTER, ManagedSegmenter
from .sockets import CATEGORY, DATASET, seed_input

DEFAULT_FOLDER = "segmenters/first"
EVERYDAY_SETTINGS = ("model", "steps", "batch_size", "crop_size", "short_side", "hallucination")
WEIGHTS = ["pretrained", "random"]  # Never a path or a repository: a shared workflow would choose it.


def _recipe_input(setting: Field[Any]) -> io.Input:
    name, rules = setting.name, setting.metadata
    if name == "seed":
        return seed_input(rules["help"])
    if name == "weights":
        tooltip = "The backbone's start. Pretrained weights are downloaded on first use."
        return io.Combo.Input(name, options=WEIGHTS, advanced=True, tooltip=tooltip)
    tooltip = f"{rules['help']} SHADE's paper: {getattr(PRESETS['paper'], name)}."
    shared = {"default": setting.default, "tooltip": tooltip, "advanced": name not in EVERYDAY_SETTINGS}
    if "choices" in rules:
        return io.Combo.Input(name, options=list(rules["choices"]), **shared)
    if setting.type is bool:
        return io.Boolean.Input(name, **shared)
    low, high = rules["limits"]
    if setting.type is int:
        return io.Int.Input(name, min=low, max=high, **shared)
    return io.Float.Input(name, min=low, max=high, step=low or 0.1, **shared)


def _segmenter_output() -> io.Output:
    return SEGMENTER.Output("segmenter", tooltip="For ASTAD Segment.")


class TrainSegmenter(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ASTADTrainSegmenter",
            display_name="ASTAD Train Segmenter",
            category=f"{CATEGORY}/segment",
            description="Trains a segmenter with SHADE. Cancel at any time: queueing it again resumes.",
            is_output_node=True,
            inputs=[
                DATASET.Input("dataset", tooltip="The labelled frames to learn from."),
                DATASET.Input("second_dataset", optional=True, tooltip="More frames, with the same classes."),
                io.String.Input(
                    "folder",
                    default=DEFAULT_FOLDER,
                    tooltip="Where the run is kept, inside the output folder. Other settings need another folder.",
                ),
                *map(_recipe_input, fields(Recipe)),
            ],
            outputs=[_segmenter_output()],
        )

    @classmethod
    def execute(
        cls, dataset: Dataset, folder: str, second_dataset: Dataset | None = None, **settings: Any
    ) -> io.NodeOutput:
        recipe, run = Recipe(**settings), RunFolder(writable_path(folder, "folder"))
        if recipe.weights not in WEIGHTS:  # ComfyUI does not check a value that arrives over a link.
            raise AstadError(f"weights must be {' or '.join(WEIGHTS)}.")
        for path in (run.model, run.state, run.record, run.lock):
            confine_write(path)
        bar = comfy.utils.ProgressBar(recipe.steps)

        def show(progress: Progress) -> None:
            comfy.model_management.throw_exception_if_processing_interrupted()
            bar.update_absolute(progress.done)

        comfy.model_management.unload_all_models()
        datasets = [dataset] if second_dataset is None else [dataset, second_dataset]
        with torch.inference_mode(False), torch.enable_grad():  # ComfyUI runs every node without gradients.
            train(datasets, recipe, run.root, device=comfy.model_management.get_torch_device(), on_progress=show)
        return io.NodeOutput(ManagedSegmenter(load_segmenter(run.model)), ui=ui.PreviewText(recipe.note()))


class LoadSegmenter(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ASTADLoadSegmenter",
            display_name="ASTAD Load Segmenter",
            category=f"{CATEGORY}/segment",
            description="Reads a segmenter made by ASTAD Train Segmenter or by `astad train`.",
            inputs=[
                io.String.Input(
                    "path",
                    default=DEFAULT_FOLDER,
                    tooltip="A run's folder or its model.safetensors, in the input or output folder.",
                )
            ],
            outputs=[_segmenter_output()],
        )

    @classmethod
    def fingerprint_inputs(cls, path: str) -> object:
        return file_stamp(_checkpoint_at(path))

    @classmethod
    def execute(cls, path: str) -> io.NodeOutput:
        return io.NodeOutput(ManagedSegmenter(load_segmenter(_checkpoint_at(path))))


def _checkpoint_at(text: str) -> Path:
    path = checkpoint_in(readable_path(text, "path"))
    confine_read(path)
    return path
