"""Nodes that read a label file, or photos."""

from pathlib import Path

import folder_paths
import torch
from comfy_api.latest import io

from ..astad_core.errors import AstadError
from ..astad_core.files import file_stamp
from ..astad_core.frames.folders import list_photos
from ..astad_core.images import IMAGE_SUFFIXES
from ..astad_core.images.video import VIDEO_SUFFIXES
from ..astad_core.labels.decode import read_labels
from ..astad_core.labels.maps import LabelMaps
from ..astad_core.labels.plausibility import read_checked_labels
from ..astad_core.transfer.choosing import CHOSEN_PHOTOS, MAX_PHOTOS, choose_photos
from ..astad_core.transfer.photos import read_photo
from .paths import confine_read, label_format_of, readable_path, table_stamp
from .sockets import CATEGORY, LABELS, label_format_inputs, to_image, trust_labels_input


class LoadLabels(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        inputs = Path(folder_paths.get_input_directory())
        files = sorted(path.name for path in inputs.iterdir() if path.suffix.lower() == ".png")
        return io.Schema(
            node_id="ASTADLoadLabels",
            display_name="ASTAD Load Labels",
            category=f"{CATEGORY}/load",
            description="Reads a label file exactly. Load Image cannot: it loses palette indices and shifts grey ids.",
            search_aliases=["load mask", "segmentation map", "label map"],
            inputs=[
                io.Combo.Input("image", options=files, upload=io.UploadType.image, tooltip="The label file."),
                *label_format_inputs(),
                trust_labels_input(),
            ],
            outputs=[LABELS.Output("labels", tooltip="A class for every pixel.")],
        )

    @classmethod
    def validate_inputs(cls, image: str) -> bool:
        """Files in subfolders are not among the options. `execute` checks, so that the node shows the reason."""
        return True

    @classmethod
    def fingerprint_inputs(cls, image: str, table: str, **_: object) -> object:
        return file_stamp(Path(folder_paths.get_annotated_filepath(image))), table_stamp(table)

    @classmethod
    def execute(cls, image: str, label_format: str, table: str, trust_labels: bool = False) -> io.NodeOutput:
        if not folder_paths.exists_annotated_filepath(image):
            raise AstadError(f"`image`: {image!r} is not in the input folder. Upload it.")
        path = Path(folder_paths.get_annotated_filepath(image))
        read = read_labels if trust_labels else read_checked_labels
        ids, classes = read(path, label_format_of(label_format, table), confine_read)
        return io.NodeOutput(LabelMaps(torch.tensor(ids)[None], classes, (path.stem,)))


class LoadPhotos(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ASTADLoadPhotos",
            display_name="ASTAD Load Photos",
            category=f"{CATEGORY}/load",
            description="Reads real photos of any sizes, uploaded or from folders. Of many it keeps a typical few.",
            inputs=[
                io.String.Input(
                    "path",
                    default="photos",
                    multiline=True,
                    dynamic_prompts=False,
                    extra_dict={"suffixes": sorted(IMAGE_SUFFIXES | VIDEO_SUFFIXES)},  # For js/uploads.js
                    tooltip="Folders, photos or videos inside the input folder, one to a line. Uploads are added here.",
                ),
                io.Int.Input(
                    "max_photos",
                    default=CHOSEN_PHOTOS,
                    min=1,
                    max=MAX_PHOTOS,
                    tooltip="Beyond this many, typical photos of each look, such as day and night, are kept.",
                ),
            ],
            outputs=[io.Image.Output("photos", is_output_list=True, tooltip="The photos, at most a megapixel each.")],
        )

    @classmethod
    def fingerprint_inputs(cls, path: str, **_: object) -> object:
        return [(str(photo), file_stamp(photo)) for photo in photos_at(path)]

    @classmethod
    def execute(cls, path: str, max_photos: int) -> io.NodeOutput:
        chosen = choose_photos(photos_at(path), max_photos)
        return io.NodeOutput([to_image(read_photo(photo)[None]) for photo in chosen])


def photos_at(text: str) -> list[Path]:
    """The photos that the lines of `text` name, each once."""
    lines = [line for line in text.splitlines() if line.strip()]
    if not lines:
        raise AstadError("`path` is empty. Upload photos, or name a folder of them.")
    found = (photo for line in lines for photo in list_photos(readable_path(line, "path"), confine_read))
    return list(dict.fromkeys(found))
