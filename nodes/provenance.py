"""The hashes of the models and files that a workflow names, for the manifest."""

from functools import lru_cache
from pathlib import Path

import folder_paths

from ..astad_core.files import file_hash, file_stamp
from .loaders import photos_at
from .paths import readable_path


def file_hashes(class_type: str, input_name: str, text: str) -> list[str]:
    return [_hash(path, file_stamp(path)) for path in _files(class_type, input_name, text)]


def _files(class_type: str, input_name: str, text: str) -> list[Path]:
    if not text.strip():
        return []
    if (class_type, input_name) == ("ASTADLoadPhotos", "path"):
        return photos_at(text)
    if (class_type, input_name) in (("ASTADLoadBank", "path"), ("ASTADOpenDataset", "table")):
        return [readable_path(text, input_name)]
    if input_name == "image" and folder_paths.exists_annotated_filepath(text):
        return [Path(folder_paths.get_annotated_filepath(text))]
    if Path(text).suffix.lower() in folder_paths.supported_pt_extensions:
        found = (folder_paths.get_full_path(kind, text) for kind in folder_paths.folder_names_and_paths)
        return [Path(path) for path in found if path][:1]
    return []


@lru_cache(maxsize=4096)
def _hash(path: Path, stamp: tuple[int, int]) -> str:
    """A checkpoint takes seconds to hash, and every chunk asks."""
    return file_hash(path)
