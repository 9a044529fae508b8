"""Nodes that label images with a segmenter and score label maps."""

import comfy.model_management
import torch
from comfy.model_patcher import ModelPatcher
from comfy_api.latest import io, ui
from torch import Tensor

from ..astad_core.errors import AstadError
from ..astad_core.labels.checks import require_same_classes
from ..astad_core.labels.maps import LabelMaps
from ..astad_core.scores.segmentation import ConfusionMatrix, SegmentationScores
from ..astad_core.segment.segmenter import Segmenter
from ..astad_core.tensors import draw_labels
from .host.models import with_progress
from .sockets import CATEGORY, LABELS, from_image, to_image

SEGMENTER = io.Custom("ASTAD_SEGMENTER")  # ManagedSegmenter
WORKING_BYTES = 2 << 30


class ManagedSegmenter:
    """A segmenter that ComfyUI moves on and off its device."""

    def __init__(self, segmenter: Segmenter) -> None:
        manager = comfy.model_management
        self._segmenter = segmenter
        self._patcher = ModelPatcher(segmenter.network, manager.get_torch_device(), manager.unet_offload_device())

    def loaded(self) -> Segmenter:
        comfy.model_management.load_models_gpu([self._patcher], memory_required=WORKING_BYTES, force_full_load=True)
        return self._segmenter


class Segment(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ASTADSegment",
            display_name="ASTAD Segment",
            category=f"{CATEGORY}/segment",
            description="Gives every pixel of an image a class.",
            inputs=[
                SEGMENTER.Input("segmenter", tooltip="From ASTAD Train Segmenter or ASTAD Load Segmenter."),
                io.Image.Input("image", tooltip="Photos or frames, at any size."),
            ],
            outputs=[
                LABELS.Output("labels", tooltip="The predicted classes, at the image's size."),
                io.Image.Output("label_map", tooltip="The prediction drawn over the image."),
            ],
        )

    @classmethod
    def execute(cls, segmenter: ManagedSegmenter, image: Tensor) -> io.NodeOutput:
        model, pictures = segmenter.loaded(), from_image(image).cpu()
        ids = torch.stack([model.segment(picture).cpu() for picture in with_progress(pictures, len(pictures))])
        drawn = [draw_labels(picture, found, model.classes) for picture, found in zip(pictures, ids, strict=True)]
        names = tuple(f"image{index}" for index in range(len(ids)))
        return io.NodeOutput(LabelMaps(ids, model.classes, names), to_image(torch.stack(drawn)))


class ScoreLabels(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ASTADScoreLabels",
            display_name="ASTAD Score Labels",
            category=f"{CATEGORY}/segment",
            description="Scores predicted labels against true ones, over all the maps together.",
            is_input_list=True,  # Frames of different sizes arrive as a list, and make one score.
            is_output_node=True,
            inputs=[
                LABELS.Input("predicted", tooltip="From ASTAD Segment."),
                LABELS.Input("truth", tooltip="The true labels, in the same order. Unlabelled pixels are skipped."),
            ],
            outputs=[
                io.Float.Output("mean_iou", tooltip="From 0 to 1, over the classes that the truth holds."),
                io.Float.Output("accuracy", tooltip="The share of labelled pixels predicted rightly."),
                io.String.Output("table", tooltip="Each class's IoU, and which classes are absent."),
            ],
        )

    @classmethod
    def execute(cls, predicted: list[LabelMaps], truth: list[LabelMaps]) -> io.NodeOutput:
        classes = predicted[0].classes
        for maps in predicted + truth:
            require_same_classes(classes, maps.classes, "the prediction", maps.names[0])
        guesses, answers = ([ids for maps in side for ids in maps.ids] for side in (predicted, truth))
        if len(guesses) != len(answers):
            raise AstadError(f"predicted has {len(guesses)} maps but truth has {len(answers)}. Connect one for each.")
        matrix = ConfusionMatrix(len(classes))
        for guess, answer in zip(guesses, answers, strict=True):
            matrix.add(guess, answer)
        scores = SegmentationScores.of(matrix, classes, "truth")
        table = scores.table()
        if unreadable := [message for maps in truth for message in maps.unreadable]:
            table = "\n".join([f"Left out as unreadable ({len(unreadable)}):", *unreadable, table])
        return io.NodeOutput(scores.mean_iou, scores.accuracy, table, ui=ui.PreviewText(table))
