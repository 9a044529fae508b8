"""How a job stands: what is done, and by name whatever is not."""

from collections.abc import Sequence
from dataclasses import dataclass

from .files import ASIDE_FOLDER
from .records import Manifest

NAMES_SHOWN = 5


@dataclass(frozen=True)
class Summary:
    done: int
    failed: dict[str, str]  # With the reason
    missing: list[str]  # Not tried yet
    left_out: dict[str, str]  # Pictures that are no part of the job, with the reason
    set_aside: list[str]  # Restyled earlier, from a source that has since gone or changed

    @classmethod
    def of(cls, manifest: Manifest) -> "Summary":
        parts = manifest["failures"], manifest["missing"], manifest["left_out"], list(manifest["set_aside"])
        return cls(len(manifest["frames"]), *parts)

    @property
    def complete(self) -> bool:
        return not self.failed and not self.missing

    @property
    def totals(self) -> dict[str, int]:
        counts = {"failed": self.failed, "missing": self.missing, "left out": self.left_out}
        return {"done": self.done} | {title: len(names) for title, names in counts.items()}

    @property
    def lists(self) -> dict[str, list[tuple[str, str]]]:
        """Under each title, the names with their reasons."""
        aside = f"Its source is gone, changed or unreadable. The picture is kept in {ASIDE_FOLDER}."
        return {
            "Failed": list(self.failed.items()),
            "Missing": [(name, "Run the job again to do it.") for name in self.missing],
            "Left out": list(self.left_out.items()),
            "Set aside": [(name, aside) for name in self.set_aside],
        }

    def __str__(self) -> str:
        lines = [", ".join(f"{count:,} {title}" for title, count in self.totals.items()) + "."]
        for title, entries in self.lists.items():
            lines += listed(title, entries)
        return "\n".join(lines)


def listed(title: str, entries: Sequence[tuple[str, str]]) -> list[str]:
    """A line for each of the first few names with its reason."""
    more = [f"{title}: {len(entries) - NAMES_SHOWN:,} more"] if len(entries) > NAMES_SHOWN else []
    return [f"{title}: {name}: {reason}" for name, reason in entries[:NAMES_SHOWN]] + more
