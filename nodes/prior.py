"""Nodes that label the reference photos and say how several combine."""

from dataclasses import replace
from functools import partial

from comfy_api.latest import io, ui
from torch import Tensor

from ..astad_core.errors import AstadError
from ..astad_core.labels.checks import require_same_classes
from ..astad_core.labels.classes import CITYSCAPES
from ..astad_core.labels.maps import LabelMaps
from ..astad_core.prior.bank import PrototypeBank, build_bank
from ..astad_core.prior.encoder import Encoder
from ..astad_core.prior.infer import MATCHINGS
from ..astad_core.tensors import draw_labels
from ..astad_core.transfer.choosing import MAX_PHOTOS
from ..astad_core.transfer.corrections import check_photo_labels, label_with_own_maps
from ..astad_core.transfer.photos import COMBINATIONS, Photos, labelled_by, unlabelled_photos
from .host.models import with_progress
from .host.prior import managed_prior
from .sockets import BANK, CATEGORY, LABELS, PHOTOS, encoder_input, from_image, labelled_frames, seed_input, to_image


class DinoPriorExtractor(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ASTADDinoPriorExtractor",
            display_name="DINO Prior Extractor",
            category=f"{CATEGORY}/prior",
            description="Labels real photos by matching their DINOv2 features to those of labelled frames.",
            is_input_list=True,  # Photos of different sizes arrive as a list, and make one reference.
            inputs=[
                io.Image.Input("photos", tooltip="One or more real photos with the look you want."),
                io.Image.Input("frames", optional=True, tooltip="Labelled frames to learn the classes from."),
                LABELS.Input("labels", optional=True, tooltip="The frames' labels."),
                BANK.Input("bank", optional=True, tooltip="Used in place of frames and labels. More accurate."),
                LABELS.Input(
                    "photo_labels",
                    optional=True,
                    tooltip="Your own labels, one map for each photo, in order. They overrule the prior where they "
                    "name another class.",
                ),
                encoder_input(),
                io.Combo.Input(
                    "matching",
                    options=list(MATCHINGS),
                    advanced=True,
                    tooltip="cosine is the paper's Eq. 1-2. whitened is more accurate, and knows when it is unsure.",
                ),
            ],
            outputs=[
                PHOTOS.Output("photos", tooltip="For ASTAD Reference or ASTAD Color Transfer."),
                io.Image.Output("label_map", is_output_list=True, tooltip="Each photo's labels. Dark is unsure."),
                io.String.Output("uncovered", tooltip="The classes that no photo shows."),
            ],
        )

    @classmethod
    def execute(
        cls,
        photos: list[Tensor],
        encoder: list[str],
        matching: list[str],
        frames: list[Tensor] | None = None,
        labels: list[LabelMaps] | None = None,
        bank: list[PrototypeBank] | None = None,
        photo_labels: list[LabelMaps] | None = None,
    ) -> io.NodeOutput:
        pictures = [picture for batch in photos for picture in from_image(batch).cpu()]
        if len(pictures) > MAX_PHOTOS:
            raise AstadError(f"{len(pictures)} photos exceed the limit of {MAX_PHOTOS}. Use ASTAD Load Photos to pick.")
        if not bank and not (frames and labels and len(frames) == len(labels)):
            raise AstadError("There is nothing to learn the classes from. Connect `bank`, or `frames` and `labels`.")
        own_labels = [ids for maps in photo_labels or () for ids in maps.ids]
        if own_labels:
            check_photo_labels(pictures, own_labels)

        if bank and bank[0] is None:  # Its dataset has no labels.
            result = unlabelled_photos(pictures, CITYSCAPES)
        else:
            prior = managed_prior()
            prototypes = bank[0] if bank else _bank_of(prior.encoder(encoder[0]), frames or [], labels or [])
            for maps in photo_labels or ():
                require_same_classes(prototypes.classes, maps.classes, "the frames", "`photo_labels`")
            if own_labels:
                label = partial(label_with_own_maps, prior.encoder(prototypes.encoder_name), label_maps=own_labels)
                result = label(prototypes, pictures, matching=matching[0], track=with_progress)
            else:
                infer = partial(prior.infer, prototypes, matching=matching[0])
                result = labelled_by(infer, prototypes, pictures, with_progress)
        drawn = [to_image(draw_labels(photo.pixels, photo.labels, result.classes)[None]) for photo in result.items]
        uncovered = ", ".join(result.uncovered())
        return io.NodeOutput(result, drawn, uncovered, ui=ui.PreviewText(f"No photo shows: {uncovered or 'none'}"))


def _bank_of(encoder: Encoder, frames: list[Tensor], labels: list[LabelMaps]) -> PrototypeBank:
    pairs = labelled_frames(frames, labels)
    return build_bank(encoder, with_progress(pairs, len(pairs)), labels[0].classes)


class CombinePhotos(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ASTADCombinePhotos",
            display_name="ASTAD Combine Photos",
            category=f"{CATEGORY}/prior",
            description="Sets what each frame takes from several photos. Without this node they are pooled.",
            inputs=[
                PHOTOS.Input("photos", tooltip="From DINO Prior Extractor."),
                io.Combo.Input(
                    "combination",
                    options=list(COMBINATIONS),
                    tooltip="pool: each frame takes one look, such as day or night, from all of its photos. "
                    "one_per_frame: each frame takes one photo. hallucinate: each class of a frame gets a fresh mix of "
                    "one look's photos.",
                ),
                seed_input("With a frame's name, picks its photo or its mix."),
            ],
            outputs=[PHOTOS.Output("photos", tooltip="For ASTAD Reference or ASTAD Color Transfer.")],
        )

    @classmethod
    def execute(cls, photos: Photos, combination: str, seed: int) -> io.NodeOutput:
        return io.NodeOutput(replace(photos, combination=combination, seed=seed))
