"""What shapes a job's frames, by content: the same however it was asked for, and wherever its files lie.

A setting at its default is left out, so a new option changes no job. A changed default needs a new `version`.
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from ..devices import prior_precision
from ..files import file_hash
from ..prior.infer import PRIOR_VERSION
from ..transfer.restyler import Restyler

Settings = dict[str, Any]

NAMES_SHOWN = 3
LONGEST_TEXT = 200


def method_settings(name: str, method: type[Restyler], device: torch.device) -> Settings:
    """`device` is where the prior runs."""
    precision = prior_precision(device)
    return {"method": name, "algorithm": f"{method.version}.{PRIOR_VERSION}", "prior_precision": precision}


def by_content(names: Sequence[str], hashes: Sequence[str]) -> dict[str, list[str]]:
    """A setting that is compared by its `hashes` alone. The `names` are for people."""
    return {"names": list(names), "hashes": list(hashes)}


def files_setting(paths: Sequence[Path]) -> dict[str, list[str]]:
    return by_content([path.name for path in paths], list(map(file_hash, paths)))


def text_setting(name: str, text: str) -> str | dict[str, list[str]]:
    """A long text, such as the strokes that correct a photo, is known by its hash."""
    if len(text) <= LONGEST_TEXT or name == "class_strengths":
        return text
    return by_content([name], [hashlib.sha256(text.encode(errors="replace")).hexdigest()])


def shown(value: Any, limit: int | None = NAMES_SHOWN) -> str:
    """A setting's value, as messages and reports give it."""
    if value is None:
        return "the default"
    return _some(value["names"], limit) if _is_by_content(value) else str(value)


def differences(old: Settings, new: Settings) -> list[str]:
    """One phrase for each setting that differs, the most telling first."""
    changed = [key for key in sorted(old | new) if _identity(key, old.get(key)) != _identity(key, new.get(key))]
    if "method" in changed:
        changed = ["method"]
    return [_difference(key, old.get(key), new.get(key)) for key in changed]


def _is_by_content(value: Any) -> bool:
    return isinstance(value, dict) and "hashes" in value


def _identity(key: str, value: Any) -> Any:
    if key == "class_strengths" and value:
        return "".join(value.lower().split()) or None
    return value["hashes"] if _is_by_content(value) else value


def _difference(key: str, old: Any, new: Any) -> str:
    if key == "algorithm":
        return "another version of ASTAD made its frames, and this one would make them differently"
    if not (_is_by_content(old) and _is_by_content(new)):
        return f"{key} was {shown(old)}, now {shown(new)}"
    gone, come = _only_in(old, new), _only_in(new, old)
    kinds = {
        "changed": [name for name in come if name in gone],
        "is new": [name for name in come if name not in gone],
        "is gone": [name for name in gone if name not in come],
    }
    phrases = [f"{_some(names)} {kind}" for kind, names in kinds.items() if names]
    return f"{key}: {', '.join(phrases) or 'their order changed'}"


def _only_in(value: dict[str, list[str]], other: dict[str, list[str]]) -> list[str]:
    return [name for name, own in zip(value["names"], value["hashes"], strict=True) if own not in other["hashes"]]


def _some(names: Sequence[str], limit: int | None = NAMES_SHOWN) -> str:
    first = names[:limit]
    return ", ".join(first) + (f" and {len(names) - len(first)} more" if len(first) < len(names) else "")
