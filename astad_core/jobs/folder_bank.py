"""The bank that an output folder keeps, so that all of its frames are made with the same one."""

from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import AstadError
from ..files import file_hash, value_hash
from ..labels.dataset import Dataset
from ..prior.bank import PrototypeBank, save_bank
from ..prior.kept import Origin, saved_origin, why_outdated

BANK_NAME = "bank.safetensors"


@dataclass(frozen=True)
class FolderBank:
    path: Path
    dataset: Dataset

    def why_outdated(self) -> str | None:
        origin = saved_origin(self.path) or {}
        return why_outdated(origin, self.dataset) if "frames" in origin else None

    def identity(self) -> str | None:
        """What each frame's record holds. It is None without a bank, and then no frame made with one is done."""
        return None if saved_origin(self.path) is None or self.why_outdated() else file_hash(self.path)[:16]

    def keep(self, bank: PrototypeBank) -> None:
        """Save `bank`, or make sure that it is the one that was saved before."""
        if not bank.origin:
            return
        if "frames" not in bank.origin or why_outdated(bank.origin, self.dataset):  # It is another dataset's.
            bank = replace(bank, origin=_digest(bank.origin))
        if self.identity() is None:
            save_bank(bank, self.path)
        elif saved_origin(self.path) != bank.origin:
            raise AstadError(
                f"The frames in {self.path.parent} were made with another bank. To go on with that one, set `keep_as` "
                f"on ASTAD Build Bank to {self.path}. Or use a new folder."
            )


def _digest(origin: Origin) -> Origin:
    return origin if "sha256" in origin else {"sha256": value_hash(origin)}
