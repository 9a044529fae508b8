"""Nodes that build and load a prototype bank."""

from comfy_api.latest import io

from ..astad_core.errors import AstadError
from ..astad_core.files import file_stamp
from ..astad_core.labels.dataset import Dataset
from ..astad_core.prior.bank import load_bank, save_bank
from ..astad_core.prior.learning import BANK_FRAMES, learn_bank
from .host.models import ManagedEncoder, with_progress
from .paths import readable_path, writable_path
from .sockets import BANK, CATEGORY, DATASET, encoder_input

BANK_SUFFIX = ".safetensors"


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
            inputs=[
                DATASET.Input("dataset", tooltip="From ASTAD Open Dataset."),
                io.Int.Input(
                    "frames", default=BANK_FRAMES, min=1, max=100_000, tooltip="How many, spread over the dataset."
                ),
                encoder_input(),
                io.String.Input(
                    "keep_as",
                    default="",
                    advanced=True,
                    tooltip=f"A {BANK_SUFFIX} file in the output folder. The bank is saved there, and once the file "
                    "exists it is loaded instead of built.",
                ),
            ],
            outputs=[_bank_output()],
        )

    @classmethod
    def execute(cls, dataset: Dataset, frames: int, encoder: str, keep_as: str) -> io.NodeOutput:
        path = writable_path(keep_as, "keep_as") if keep_as.strip() else None
        if path and path.suffix != BANK_SUFFIX:
            raise AstadError(f"keep_as must end in {BANK_SUFFIX}.")
        if path and path.exists():
            bank = load_bank(path)
            if (bank.encoder_name, bank.classes) != (encoder, dataset.classes):
                raise AstadError(f"{keep_as} holds a bank of another encoder or other classes. Choose a new name.")
            return io.NodeOutput(bank)
        managed = ManagedEncoder(encoder)
        bank = learn_bank(managed.encoder, dataset, frames, with_progress)
        if path:
            save_bank(bank, path)
        return io.NodeOutput(bank)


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
