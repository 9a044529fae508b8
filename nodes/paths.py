"""A workflow is untrusted: every path in one must stay inside the folders that ComfyUI's operator allowed."""

from pathlib import Path

import folder_paths

from ..astad_core.errors import AstadError
from ..astad_core.files import file_stamp
from ..astad_core.jobs.protocol import READABLE_KEY, TEMPORARY, UPLOAD_FOLDER, WRITABLE_KEY


def _allowed(key: str) -> list[Path]:
    """The operator's own folders, from extra_model_paths.yaml."""
    return [Path(folder) for folder in folder_paths.folder_names_and_paths.get(key, ([], None))[0]]


def _write_roots() -> list[Path]:
    return [Path(folder_paths.get_output_directory()), *_allowed(WRITABLE_KEY)]


def _read_roots() -> list[Path]:
    return [Path(folder_paths.get_input_directory()), *_allowed(READABLE_KEY), *_write_roots()]


def _confine(path: Path, roots: list[Path], verb: str, key: str) -> None:
    if not any(folder_paths.is_within_directory(str(root), str(path)) for root in roots):
        raise AstadError(
            f"{str(path)!r} leads outside the folders that workflows may {verb}. Use ComfyUI's "
            f"{'input' if key == READABLE_KEY else 'output'} folder, or list yours under {key} in "
            "extra_model_paths.yaml."
        )


def confine_read(path: Path) -> None:
    uploads = Path(folder_paths.get_temp_directory(), UPLOAD_FOLDER)
    _confine(path, [*_read_roots(), uploads], "read", READABLE_KEY)


def confine_write(path: Path) -> None:
    _confine(path, _write_roots(), "write to", WRITABLE_KEY)


def _typed(text: str, input_name: str) -> Path:
    """Windows' "Copy as path" adds quotes."""
    if not (cleaned := text.strip().strip('"')):
        raise AstadError(f"{input_name} is empty. Enter a path.")
    return Path(cleaned)


def readable_path(text: str, input_name: str) -> Path:
    """The existing file or folder that `text` names: absolute, or below the input folder or another allowed one."""
    roots = [Path(folder_paths.get_temp_directory())] if text.endswith(TEMPORARY) else _read_roots()
    candidates = [root / _typed(text.removesuffix(TEMPORARY), input_name) for root in roots]
    for path in candidates:
        confine_read(path)
        if path.exists():
            return path
    raise AstadError(f"{input_name}: {text!r} was not found in ComfyUI's input folder or in any other allowed folder.")


def writable_path(text: str, input_name: str) -> Path:
    """Where `text` leads: absolute, or below the output folder."""
    path = _write_roots()[0] / _typed(text, input_name)
    confine_write(path)
    return path


def label_format_of(label_format: str, table: str) -> str:
    """What the core takes for the two label format inputs."""
    return str(readable_path(table, "table")) if table.strip() else label_format


def table_stamp(table: str) -> tuple[int, int] | None:
    return file_stamp(readable_path(table, "table")) if table.strip() else None
