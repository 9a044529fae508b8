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
from ..astad_core.frames.folders import list_photos
from ..astad_core.labels.dataset import Dataset
from ..astad_core.segment.outcome import outcome
from ..astad_core.segment.recipe import PRESETS, STEP_SETTINGS, VERSION_1_SETTINGS, Recipe
from ..astad_core.segment.runs import RunFolder, checkpoint_in
from ..astad_core.segment.segmenter import load_segmenter
from ..astad_core.segment.stages import Progress, Reporter
from ..astad_core.segment.training import train
from .paths import confine_read, confine_write, readable_path, writable_path
from .segmenting import SEGMENTER, ManagedSegmenter
from .sockets import CATEGORY, DATASET, seed_input

DEFAULT_FOLDER = "segmenters/first"
EVERYDAY_SETTINGS = ("model", "steps", "batch_size", "crop_size", "short_side", "hallucination")
DEFAULTS = PRESETS["accurate"]
LATER_SETTINGS = ("photo_share", *VERSION_1_SETTINGS)  # Optional, since earlier workflows lack them
PHOTO_MAPS = "astad/photo-maps"  # In the output folder
WEIGHTS = ["pretrained", "random"]  # Never a path or a repository: a shared workflow would choose it.


def _recipe_input(setting: Field[Any]) -> io.Input:
    name, rules = setting.name, setting.metadata
    if name == "seed":
        return seed_input(rules["help"])
    if name == "weights":
        tooltip = "The backbone's start. Pretrained weights are downloaded on first use."
        return io.Combo.Input(name, options=WEIGHTS, advanced=True, tooltip=tooltip)
    tooltip = rules["help"] + (" Not for a frozen model." if name in STEP_SETTINGS else "")
    shared = {"default": getattr(DEFAULTS, name), "tooltip": tooltip, "advanced": name not in EVERYDAY_SETTINGS}
    shared["optional"] = name in LATER_SETTINGS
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
            description="Trains a segmenter on frames and unlabelled photos. If cancelled, queueing it again resumes.",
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
                io.String.Input(
                    "photos",
                    default="",
                    optional=True,
                    tooltip="A folder of unlabelled real photos to learn from too, in the input or output folder.",
                ),
                io.String.Input(
                    "teacher",
                    default="",
                    optional=True,
                    advanced=True,
                    tooltip="An earlier run's folder. Its segmenter labels the photos, in place of the prior.",
                ),
            ],
            outputs=[_segmenter_output()],
        )

    @classmethod
    def fingerprint_inputs(cls, folder: str | None = None, photos: str = "", teacher: str = "", **_: Any) -> object:
        """An unfinished run never matches the cache, so neither does one whose folder was deleted."""
        if None in (folder, photos, teacher):  # It arrives over a link.
            return float("nan")
        model = RunFolder(writable_path(folder or "", "folder")).model
        confine_write(model)
        files = [model, *_photos_at(photos), *([_checkpoint_at(teacher, "teacher")] if teacher.strip() else [])]
        return list(map(file_stamp, files)) if model.exists() else float("nan")

    @classmethod
    def execute(
        cls,
        dataset: Dataset,
        folder: str,
        second_dataset: Dataset | None = None,
        photos: str = "",
        teacher: str = "",
        **settings: Any,
    ) -> io.NodeOutput:
        recipe, run = Recipe(**settings), RunFolder(writable_path(folder, "folder"))
        if recipe.weights not in WEIGHTS:  # ComfyUI does not check a value that arrives over a link.
            raise AstadError(f"weights must be {' or '.join(WEIGHTS)}.")
        for path in (run.model, run.state, run.record, run.lock):
            confine_write(path)
        bar = comfy.utils.ProgressBar(recipe.steps)

        def show(progress: Progress) -> None:
            comfy.model_management.throw_exception_if_processing_interrupted()
            bar.update_absolute(*progress.pictures or (progress.done, recipe.steps))

        comfy.model_management.unload_all_models()
        datasets = [dataset] if second_dataset is None else [dataset, second_dataset]
        with torch.inference_mode(False), torch.enable_grad():  # ComfyUI runs every node without gradients.
            train(
                datasets,
                recipe,
                run.root,
                photos=_photos_at(photos),
                teacher=_checkpoint_at(teacher, "teacher") if teacher.strip() else None,
                maps=writable_path(PHOTO_MAPS, "photos"),
                device=comfy.model_management.get_torch_device(),
                on_progress=show,
            )
        managed = ManagedSegmenter(load_segmenter(run.model))
        return io.NodeOutput(managed, ui=ui.PreviewText(outcome(run, managed.loaded(), datasets, Reporter(show))))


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


def _photos_at(text: str) -> list[Path]:
    return list_photos(readable_path(text, "photos"), confine_read) if text.strip() else []


def _checkpoint_at(text: str, input_name: str = "path") -> Path:
    path = checkpoint_in(readable_path(text, input_name))
    confine_read(path)
    return path
