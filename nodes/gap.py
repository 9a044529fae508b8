"""ASTAD Gap."""

from comfy_api.latest import io, ui
from torch import Tensor

from ..astad_core.errors import AstadError
from ..astad_core.labels.maps import LabelMaps
from ..astad_core.scores.gap import measure_gaps
from ..astad_core.scores.gap_features import GAP_ENCODER, Labelled
from ..astad_core.scores.gap_report import gap_table
from ..astad_core.transfer.photos import Photos
from .host.models import ManagedEncoder, with_progress
from .sockets import CATEGORY, LABELS, PHOTOS, labelled_frames


class MeasureGap(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ASTADGap",
            display_name="ASTAD Gap",
            category=CATEGORY,
            description="Measures how far frames look from the photos, overall and class by class. Lower is closer.",
            is_input_list=True,  # Frames of different sizes arrive as a list, and make one figure.
            is_output_node=True,
            inputs=[
                PHOTOS.Input("photos", tooltip="From DINO Prior Extractor. Four or more also give the floor."),
                io.Image.Input("frames", tooltip="The frames to measure, such as restyled ones."),
                LABELS.Input("labels", tooltip="One label map for each frame, at the frame's size."),
                io.Image.Input("originals", optional=True, tooltip="The same frames before restyling, to compare."),
            ],
            outputs=[
                io.Float.Output("gap", tooltip="In percent of the photos' own variance. Real photos score near 0."),
                io.String.Output("table", tooltip="The gap with its noise, the floor, and each class's gap."),
            ],
        )

    @classmethod
    def execute(
        cls, photos: list[Photos], frames: list[Tensor], labels: list[LabelMaps], originals: list[Tensor] | None = None
    ) -> io.NodeOutput:
        classes = labels[0].classes
        for part in photos:
            for maps in labels:
                part.check_classes(maps.classes)
        given = {"originals": originals, "frames": frames}
        datasets = {name: _labelled(name, batches, labels) for name, batches in given.items() if batches}
        real = [(photo.pixels, photo.labels) for part in photos for photo in part.items]
        managed = ManagedEncoder(GAP_ENCODER)
        tracked = [with_progress(pairs, len(pairs)) for pairs in (real, *datasets.values())]
        gaps = measure_gaps(tracked[1:], tracked[0], classes, managed.encoder)
        table = gap_table(gaps, list(datasets))
        return io.NodeOutput(gaps.datasets[-1].gap, table, ui=ui.PreviewText(table))


def _labelled(name: str, batches: list[Tensor], labels: list[LabelMaps]) -> list[Labelled]:
    if len(batches) != len(labels):
        raise AstadError(f"`{name}` holds {len(batches)} batches but `labels` {len(labels)}. Connect one for each.")
    return labelled_frames(batches, labels)
