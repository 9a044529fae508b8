"""Whether a folder is a job's to write in."""

from itertools import islice
from pathlib import Path

from ..errors import AstadError
from ..frames.named import frame_named
from ..labels.dataset import Dataset
from ..labels.manifest import MANIFEST_VERSION
from .chunks import has_picture
from .folder_bank import BANK_NAME, FolderBank
from .records import Records

SYSTEM_FILES = ("thumbs.db", "desktop.ini", "lost+found")
PICTURES_COMPARED = 64


def require_own_folder(root: Path, dataset: Dataset, records: Records, bank: FolderBank) -> None:
    if dataset.holds(root):
        raise AstadError(f"The output {root} lies in the dataset {dataset.root}. Choose one outside it.")
    if (manifest := records.manifest()) is None:
        # ASTAD Build Bank may have been told to keep this dataset's bank here, and may have run first.
        harmless = (*SYSTEM_FILES, BANK_NAME) if bank.identity() else SYSTEM_FILES
        entries = root.iterdir() if root.exists() else ()
        if any(not entry.name.startswith(".") and entry.name.lower() not in harmless for entry in entries):
            raise AstadError(f"{root} holds files that this job did not write. Choose a new or empty folder.")
    elif manifest["version"] != MANIFEST_VERSION:
        if (root / "images").exists():
            raise AstadError(
                f"An earlier ASTAD made {root}. This one restyles differently, so adding to it would mix two looks. "
                "If it is finished, use it as it is. To restyle again, choose a new folder."
            )
    elif records.has_frames() and not _shares_a_picture(records, dataset):
        raise AstadError(
            f"{root} was made from another dataset: none of its pictures is in {dataset.root} under the same name. "
            "Choose a new folder."
        )


def _shares_a_picture(records: Records, dataset: Dataset) -> bool:
    pairs = ((frame_named(dataset.frames, name), record) for name, record in records.latest())
    shared = ((frame, record) for frame, record in pairs if frame)
    return any(has_picture(frame, record["inputs"]) for frame, record in islice(shared, PICTURES_COMPARED))
