"""Which of a dataset's frames are trained on, and which are scored."""

from dataclasses import replace

from ..labels.dataset import Dataset

HELD_OUT = ("val", "test")


def training_split(dataset: Dataset) -> Dataset:
    """All but the validation and test frames. A dataset of nothing else was named on purpose, and is taken whole."""
    frames = tuple(frame for frame in dataset.frames if frame.split not in HELD_OUT)
    return replace(dataset, frames=frames) if frames else dataset


def validation_split(dataset: Dataset) -> Dataset | None:
    """The validation frames, if there are any and `training_split` leaves them out."""
    frames = tuple(frame for frame in dataset.frames if frame.split == "val")
    return replace(dataset, frames=frames) if frames and len(training_split(dataset)) < len(dataset) else None


def scoring_split(dataset: Dataset) -> Dataset:
    """The validation frames, or else the test frames, or else all."""
    for split in HELD_OUT:
        if frames := tuple(frame for frame in dataset.frames if frame.split == split):
            return replace(dataset, frames=frames)
    return dataset


def split_note(whole: Dataset, part: Dataset) -> str:
    """Such as "2 frames (the train split of 5)"."""
    splits = " and ".join(sorted({frame.split or "unsplit" for frame in part.frames}))
    return f"{len(part)} frame{'s' * (len(part) > 1)}" + (
        f" (the {splits} split of {len(whole)})" if len(part) < len(whole) else ""
    )
