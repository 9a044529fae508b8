"""Our socket types, and the inputs and outputs that several nodes share."""

from comfy_api.latest import io
from torch import Tensor

from ..astad_core.labels.formats import AUTO, FORMAT_NAMES
from ..astad_core.labels.maps import LabelMaps
from ..astad_core.prior.encoder import ENCODERS
from ..astad_core.transfer.inputs import check_frames

CATEGORY = "ASTAD"
SAVE_DATASET = "ASTADSaveDataset"  # The nodes above it look it up in the prompt.

LABELS = io.Custom("ASTAD_LABELS")  # LabelMaps
DATASET = io.Custom("ASTAD_DATASET")  # Dataset
CHUNK = io.Custom("ASTAD_CHUNK")  # dataset.Loaded
BANK = io.Custom("ASTAD_BANK")  # PrototypeBank
PHOTOS = io.Custom("ASTAD_PHOTOS")  # Photos
REFERENCE = io.Custom("ASTAD_REFERENCE")  # DiffusionLook


def from_image(image: Tensor) -> Tensor:
    """ComfyUI's `[B, H, W, C]`, whether grey or colour, with or without alpha, as RGB `[B, 3, H, W]`."""
    channels = image.float().movedim(-1, 1) if image.ndim == 4 else image.float()[:, None]
    return channels[:, :3] if channels.shape[1] >= 3 else channels[:, :1].expand(-1, 3, -1, -1)


def to_image(frames: Tensor) -> Tensor:
    return frames.cpu().movedim(1, -1)


def labelled_frames(batches: list[Tensor], labels: list[LabelMaps]) -> list[tuple[Tensor, Tensor]]:
    """Each frame `[3, H, W]` of several batches, with its ids `[H, W]`."""
    pairs: list[tuple[Tensor, Tensor]] = []
    for batch, maps in zip(map(from_image, batches), labels, strict=True):
        check_frames(batch, maps)
        pairs += zip(batch, maps.ids, strict=True)
    return pairs


def seed_input(tooltip: str) -> io.Int.Input:
    # ComfyUI would otherwise draw a new seed after every run, which redoes cached work and breaks resuming.
    fixed = io.ControlAfterGenerate.fixed
    return io.Int.Input("seed", default=0, min=0, max=2**53, control_after_generate=fixed, tooltip=tooltip)


def frame_inputs() -> list[io.Input]:
    return [
        io.Image.Input("frames", tooltip="The simulator frames to restyle, at any size."),
        LABELS.Input("labels", tooltip="One label map for each frame, at the frame's size."),
    ]


def strength_inputs() -> list[io.Input]:
    return [
        io.Float.Input(
            "strength", default=1.0, min=0.0, max=1.0, step=0.05, tooltip="How far to go. 0 returns the frame exactly."
        ),
        io.String.Input(
            "class_strengths",
            default="",
            tooltip="Such as 'sky: 0.5, car: light'. A 'light' class keeps its own paint and only follows the scene's "
            "light. Poles, lights, signs, people and riders are 'light' unless you list them.",
        ),
    ]


def encoder_input() -> io.Combo.Input:
    return io.Combo.Input(
        "encoder",
        options=list(ENCODERS),
        advanced=True,
        tooltip="The DINOv2 model that describes the frames. It is downloaded on first use. A bank keeps its own.",
    )


def label_format_inputs() -> list[io.Input]:
    return [
        io.Combo.Input(
            "label_format",
            options=[AUTO, *FORMAT_NAMES],
            tooltip="How the labels are encoded. 'auto' stops and lists the candidates if the files do not settle it.",
        ),
        io.String.Input(
            "table",
            default="",
            advanced=True,
            tooltip="The path of your own table of ids or colours. It takes the place of label_format.",
        ),
    ]


def trust_labels_input() -> io.Boolean.Input:
    tooltip = "Skip the checks that the labels are being read rightly and fit their pictures."
    return io.Boolean.Input("trust_labels", default=False, optional=True, advanced=True, tooltip=tooltip)


def restyled_outputs() -> list[io.Output]:
    return [
        io.Image.Output("image", tooltip="The restyled frames, at their own size."),
        LABELS.Output("labels", tooltip="The frames' labels, still valid pixel for pixel."),
        io.Float.Output(
            "fidelity",
            is_output_list=True,
            tooltip="For each frame: 1 if the edges along label boundaries stayed put, 0 if they moved 4 pixels or "
            "the picture is black.",
        ),
    ]
