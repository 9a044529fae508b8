"""The shipped workflows."""

from collections.abc import Callable
from typing import Any

from astad_core.server.checkpoint import DEFAULT_CHECKPOINT

from .workflow import CHECKPOINT_DOWNLOAD, Node, Schemas, Workflow

Link = list[str | int]
Labelled = dict[str, Link]  # The links `frames` and `labels`

PATCHES = ("ASTADSemanticVotingHook", "ASTADMadAttentionFilterPatch", "ASTADHybridAdaIN")
NEEDS_CHECKPOINT = f"Needs [the SD1.5 checkpoint]({CHECKPOINT_DOWNLOAD['url']}) in *models/checkpoints*."
CORRECT = "Correct and restyle"
CHOOSE_FILES = "Choose a frame and its label file, upload real photos, then press **Run**."
RUN_DATASET = (
    "Put a dataset in *input/dataset*, upload real photos, then press **Run** once.\n\nResults and a report go to "
    "*output/restyled*. Stop at any time: **Run** resumes."
)


def first_run(schemas: Schemas) -> Workflow:
    flow = Workflow(
        schemas,
        "Press **Run**.\n\nNo files or checkpoint are needed; DINOv2 (350 MB) downloads once.\n\n"
        "A labelled street at noon takes the light of another street, whose labels are never used. "
        "Try another *light* on the photo.",
    )
    frame, photo = _scenes(flow)
    flow.group("Restyle")
    prior = flow.add("ASTADDinoPriorExtractor", photos=photo, **frame)
    result = flow.add("ASTADColorTransfer", photos=prior["photos"], **frame)
    flow.add("PreviewImage", "What the prior sees", images=prior["label_map"])
    _show(flow, frame, result, prior)
    return flow


def color(schemas: Schemas) -> Workflow:
    flow = Workflow(
        schemas, f"{CHOOSE_FILES}\n\nEach class takes the photo's light and colour. No checkpoint is needed."
    )
    frame, prior = _files(flow)
    result = flow.add("ASTADColorTransfer", photos=prior["photos"], **frame)
    _show(flow, frame, result, prior)
    return flow


def full_method(schemas: Schemas) -> Workflow:
    flow = Workflow(schemas, f"{CHOOSE_FILES}\n\n{NEEDS_CHECKPOINT} SD2 and SDXL work too.")
    frame, prior = _files(flow)
    result = _restyle(flow, frame, prior, CORRECT)
    _show(flow, frame, result, prior, alpha=result["alpha"])
    flow.group("After voting", row=1)
    flow.add("PreviewImage", "The photo's labels after voting", images=result["reference_map"])
    return flow


def several_references(schemas: Schemas) -> Workflow:
    flow = Workflow(
        schemas,
        "Press **Run**, then step through the frames in ASTAD Compare.\n\n*hallucinate* gives every frame a fresh mix "
        "of the photos, class by class. Try *pool* and *one_per_frame*. For your own photos, use ASTAD Load Photos.",
    )
    flow.group("Stand-ins for your files")
    scenes = flow.add("ASTADStreetScene", "Labelled frames", seed=1, count=4)
    frame = {"frames": scenes["image"], "labels": scenes["labels"]}
    photos = flow.add("ASTADStreetScene", "Three photos", seed=7, light="varied", count=3)
    flow.group("Restyle")
    prior = flow.add("ASTADDinoPriorExtractor", photos=photos["image"], **frame)
    mixed = flow.add("ASTADCombinePhotos", photos=prior["photos"], combination="hallucinate")
    _show(flow, frame, flow.add("ASTADColorTransfer", photos=mixed["photos"], **frame), mixed)
    return flow


def ablation(schemas: Schemas) -> Workflow:
    flow = Workflow(
        schemas, f"The method beside each of the paper's ablations: one patch left out.\n\n{NEEDS_CHECKPOINT}"
    )
    frame, photo = _scenes(flow)
    model, shared = _reference(flow, flow.add("ASTADDinoPriorExtractor", photos=photo, **frame))
    titles = ("Full method", "Without voting", "Unfiltered injection", "Global AdaIN")
    for title, left_out in zip(titles, (None, *PATCHES), strict=True):
        flow.group(title)
        result = flow.add("ASTADSampler", model=_patched(flow, model, left_out), **shared, **frame)
        flow.add("PreviewImage", title, images=result["image"])
        flow.lift_last()
    return flow


def dataset_batch(schemas: Schemas, method: str = "astad") -> Workflow:
    flow = Workflow(schemas, RUN_DATASET + (f"\n\n{NEEDS_CHECKPOINT}" if method == "astad" else ""))
    flow.group("Dataset")
    dataset = flow.add("ASTADOpenDataset")
    chunk = flow.add("ASTADLoadFrames", dataset=dataset["dataset"])
    frame = {"frames": chunk["frames"], "labels": chunk["labels"]}
    flow.group("Real photos")
    photos, bank = flow.add("ASTADLoadPhotos"), flow.add("ASTADBuildBank", dataset=dataset["dataset"])
    prior = _corrected(flow, flow.add("ASTADDinoPriorExtractor", photos=photos["photos"], bank=bank["bank"]))
    combined = flow.add("ASTADCombinePhotos", photos=prior["photos"])
    if method == "astad":
        result = _restyle(flow, frame, combined, "Result")
    else:
        flow.group("Result")
        result = flow.add("ASTADColorTransfer", photos=combined["photos"], **frame)
    flow.add("ASTADSaveDataset", images=result["image"], labels=result["labels"], chunk=chunk["chunk"])
    flow.lift_last()
    return flow


def train_and_score(schemas: Schemas) -> Workflow:
    flow = Workflow(
        schemas,
        "Put unlabelled real photos in *input/photos* and labelled ones in *input/real*, then press **Run**.\n\n"
        "It trains a segmenter on *restyled*, which the dataset batch template writes, and on the unlabelled photos. "
        "It then scores it on 16 of the labelled ones. Cancel at any time: **Run** resumes. "
        "It needs the *train* extra: see the Train node's help.",
    )
    flow.group("Training frames")
    frames = flow.add("ASTADOpenDataset", folder="restyled")
    flow.group("Train")
    trained = flow.add("ASTADTrainSegmenter", dataset=frames["dataset"], photos="photos")
    flow.group("Labelled real photos")
    real = flow.add("ASTADLoadFrames", dataset=flow.add("ASTADOpenDataset", folder="real")["dataset"])
    predicted = flow.add("ASTADSegment", segmenter=trained["segmenter"], image=real["frames"])
    flow.group("Score")
    flow.add("ASTADScoreLabels", predicted=predicted["labels"], truth=real["labels"])
    flow.add("PreviewImage", "Predictions", images=predicted["label_map"])
    return flow


def _scenes(flow: Workflow) -> tuple[Labelled, Link]:
    flow.group("Stand-ins for your files")
    scene = flow.add("ASTADStreetScene", "Labelled frame", seed=1)
    photo = flow.add("ASTADStreetScene", "Photo", seed=2, light="dusk")
    return {"frames": scene["image"], "labels": scene["labels"]}, photo["image"]


def _files(flow: Workflow) -> tuple[Labelled, Node]:
    flow.group("Simulator frame")
    picture = flow.add("LoadImage", "Frame", image="frame.png")
    frame = {"frames": picture["IMAGE"], "labels": flow.add("ASTADLoadLabels", image="labels.png")["labels"]}
    flow.group("Real photos")
    photos = flow.add("ASTADLoadPhotos")
    return frame, _corrected(flow, flow.add("ASTADDinoPriorExtractor", photos=photos["photos"], **frame))


def _corrected(flow: Workflow, prior: Node) -> Node:
    flow.group(CORRECT)
    return flow.add("ASTADCorrectLabels", photos=prior["photos"])


def _reference(flow: Workflow, prior: Node) -> tuple[Link, dict[str, Link]]:
    """The unpatched model, and the sampler's other inputs."""
    flow.group("Model", row=1)
    checkpoint = flow.add("CheckpointLoaderSimple", ckpt_name=DEFAULT_CHECKPOINT)
    prompt = flow.add("CLIPTextEncode", "Empty prompt", clip=checkpoint["CLIP"])["CONDITIONING"]
    model, vae = checkpoint["MODEL"], checkpoint["VAE"]
    flow.group("Reference", row=1)
    reference = flow.add("ASTADReference", model=model, vae=vae, conditioning=prompt, photos=prior["photos"])
    return model, {"vae": vae, "positive": prompt, "reference": reference["reference"]}


def _patched(flow: Workflow, model: Link, left_out: str | None = None) -> Link:
    for patch in PATCHES:
        model = model if patch == left_out else flow.add(patch, model=model)["model"]
    return model


def _restyle(flow: Workflow, frame: Labelled, prior: Node, group: str) -> Node:
    model, shared = _reference(flow, prior)
    flow.group("Patches", row=1)
    patched = _patched(flow, model)
    flow.group(group)
    return flow.add("ASTADSampler", model=patched, **shared, **frame)


def _show(flow: Workflow, frame: Labelled, result: Node, prior: Node, **more: Any) -> None:
    flow.group("Result")
    image, labels = result["image"], result["labels"]
    flow.add("ASTADCompare", before=frame["frames"], after=image, labels=labels, photos=prior["photos"], **more)
    flow.add("SaveImage", images=image, filename_prefix="astad")


TEMPLATES: dict[str, Callable[[Schemas], Workflow]] = {
    "1-first-run": first_run,
    "color": color,
    "full-method": full_method,
    "several-references": several_references,
    "ablation": ablation,
    "dataset-batch": dataset_batch,
    "dataset-batch-color": lambda schemas: dataset_batch(schemas, "color"),
    "train-and-score": train_and_score,
}
