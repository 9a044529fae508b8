"""Nodes that build and load a prototype bank."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path

from comfy_api.latest import io, ui

from ..astad_core.errors import AstadError
from ..astad_core.files import FileWatch, file_stamp
from ..astad_core.jobs.folder_bank import BANK_NAME
from ..astad_core.jobs.graph import nodes_of, upstream
from ..astad_core.labels.dataset import Dataset
from ..astad_core.labels.manifest import MIRROR_BOOKS
from ..astad_core.prior.bank import load_bank, save_bank
from ..astad_core.prior.kept import kept_as, learnt_from, reusable_bank
from ..astad_core.prior.learning import RESTYLING_FRAMES
from .host.models import with_progress
from .host.prior import managed_prior
from .host.queue import Prompt
from .paths import confine_read, readable_path, writable_path
from .sockets import BANK, CATEGORY, DATASET, SAVE_DATASET, encoder_input

BANK_SUFFIX = ".safetensors"
# ComfyUI caches a node by its inputs, and cannot see that a file behind the dataset was corrected.
LEARNT_FROM = FileWatch()


def _bank_output() -> io.Output:
    return BANK.Output("bank", tooltip="For DINO Prior Extractor.")


class BuildBank(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ASTADBuildBank",
            display_name="ASTAD Build Bank",
            category=f"{CATEGORY}/prior",
            description="Learns what each class looks like from a labelled dataset, to label real photos better.",
            is_output_node=True,
            hidden=[io.Hidden.prompt, io.Hidden.unique_id],
            inputs=[
                DATASET.Input("dataset", tooltip="From ASTAD Open Dataset."),
                io.Int.Input(
                    "frames",
                    default=RESTYLING_FRAMES,
                    min=1,
                    max=100_000,
                    tooltip="How many, spread over the dataset. More find small and rare classes a little better.",
                ),
                encoder_input(),
                io.String.Input(
                    "keep_as",
                    default="",
                    tooltip=f"A {BANK_SUFFIX} file in the output folder. The bank is saved there, and loaded "
                    "instead of built until a frame that it was learnt from changes.",
                ),
            ],
            outputs=[_bank_output()],
        )

    @classmethod
    def fingerprint_inputs(cls, **_: object) -> object:
        """A run that skipped the node must not stand for a later one that needs its bank."""
        return LEARNT_FROM.changes(), cls._is_used(), not cls._is_used() and cls._runs_alone()

    @classmethod
    def execute(cls, dataset: Dataset, frames: int, encoder: str, keep_as: str) -> io.NodeOutput:
        if not dataset.labelled:
            return io.NodeOutput(
                None, ui=ui.PreviewText("The frames have no label maps, so each gets one overall change.")
            )
        path = writable_path(keep_as, "keep_as") if keep_as.strip() else None
        if path and path.suffix != BANK_SUFFIX:
            raise AstadError(f"`keep_as` must end in {BANK_SUFFIX}.")
        if not path and not cls._is_used():
            if not cls._runs_alone():
                return io.NodeOutput(None, ui=ui.PreviewText("Skipped. Connect it, or name a file in keep_as."))
            path = _unused_path()
        bank = kept_as(path, dataset, frames, encoder) if path else None
        said = f"Already saved as {path}" if path else "Not saved. To keep it, name a file in keep_as"
        if bank is None:
            earlier = (reusable_bank(kept, dataset, frames, encoder) for kept in cls._banks_of_jobs())
            bank = next(filter(None, earlier), None) or managed_prior().bank(dataset, frames, encoder, with_progress)
            if path:
                save_bank(bank, path)
                said = f"Saved as {path}"
        LEARNT_FROM.add([*learnt_from(bank, dataset), *([path] if path else [])])
        known = int((bank.counts[: len(bank.classes)] > 0).sum())
        return io.NodeOutput(bank, ui=ui.PreviewText(f"Knows {known} of {len(bank.classes)} classes. {said}."))

    @classmethod
    def _runs_alone(cls) -> bool:
        """Otherwise it is left over in a graph that does other work, and a bank would be a surprise."""
        return list(Prompt.running().outputs) == [cls.hidden.unique_id]

    @classmethod
    def _is_used(cls) -> bool:
        inputs = (value for node in Prompt.running().graph.values() for value in node["inputs"].values())
        return [cls.hidden.unique_id, 0] in inputs

    @classmethod
    def _banks_of_jobs(cls) -> Iterator[Path]:
        """A job that is under way goes on with its own bank, even if its dataset has grown."""
        graph = cls.hidden.prompt or {}
        for save in nodes_of(graph, SAVE_DATASET):
            folder = graph[save]["inputs"].get("folder")
            if isinstance(folder, str) and cls.hidden.unique_id in upstream(graph, save):
                for books in (".", MIRROR_BOOKS):
                    try:
                        confine_read(kept := writable_path(folder, "folder") / books / BANK_NAME)
                    except AstadError:  # A wrong folder is for Save Dataset to report.
                        continue
                    yield kept


def _unused_path() -> Path:
    """For a bank that would otherwise be lost. The first is the one that ASTAD Load Bank reads by default."""
    paths = (writable_path(f"bank{f'-{number}' if number > 1 else ''}{BANK_SUFFIX}", "keep_as") for number in count(1))
    return next(path for path in paths if not path.exists())


class LoadBank(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ASTADLoadBank",
            display_name="ASTAD Load Bank",
            category=f"{CATEGORY}/prior",
            description="Reads a bank saved by ASTAD Build Bank or by `astad prior --save-bank`.",
            inputs=[io.String.Input("path", default=f"bank{BANK_SUFFIX}", tooltip="In the input or output folder.")],
            outputs=[_bank_output()],
        )

    @classmethod
    def fingerprint_inputs(cls, path: str) -> object:
        return file_stamp(readable_path(path, "path"))

    @classmethod
    def execute(cls, path: str) -> io.NodeOutput:
        return io.NodeOutput(load_bank(readable_path(path, "path")))
