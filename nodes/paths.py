"""A workflow is untrusted: every path in one must stay inside the folders that ComfyUI's operator allowed."""

from pathlib import Path

import folder_paths

from ..astad_core.errors import AstadError
from ..astad_core.files import file_stamp
from ..astad_core.jobs.graph import nodes_of
from ..astad_core.jobs.protocol import READABLE_KEY, UPLOAD_FOLDER, WRITABLE_KEY
from .host.queue import Prompt
from .sockets import SAVE_DATASET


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


def _unquoted(text: str) -> str:
    """Windows' "Copy as path" adds quotes."""
    return text.strip().strip('"')


def _typed(text: str, input_name: str) -> Path:
    if not _unquoted(text):
        raise AstadError(f"`{input_name}` is empty. Enter a path.")
    return Path(_unquoted(text))


def readable_path(text: str, input_name: str) -> Path:
    """The existing file or folder that `text` names: absolute, or below exactly one allowed folder.

    As elsewhere in ComfyUI, " [input]", " [output]" or " [temp]" at its end says which.
    """
    name, root = _marked(text.strip())
    candidates = [own / _typed(name, input_name) for own in ([root] if root else _read_roots())]
    confine_read(candidates[0])
    found = list({path.resolve(): path for path in candidates if path.exists()}.values())
    for path in found:
        confine_read(path)
    if not found:
        raise AstadError(f"`{input_name}`: {text!r} was not found in ComfyUI's input folder or any other allowed one.")
    if len(found) > 1:
        found = [path for path in found if not _is_being_written(path)] or found
    if len(found) > 1:
        raise AstadError(
            f"`{input_name}`: {name!r} could be {' or '.join(map(str, found))}. Write '{name} [input]', "
            f"'{name} [output]', or the full path."
        )
    return found[0]


def _is_being_written(path: Path) -> bool:
    """A job may give its output the name of its source. That output is not what the job means to read."""
    graph = Prompt.running().graph
    folders = (graph[save]["inputs"].get("folder") for save in nodes_of(graph, SAVE_DATASET))
    return any((_write_roots()[0] / _unquoted(text)).is_relative_to(path) for text in folders if isinstance(text, str))


def _marked(text: str) -> tuple[str, Path | None]:
    """`text` without its mark, and the folder that the mark names."""
    for kind in ("input", "output", "temp"):
        if text.endswith(mark := f" [{kind}]"):
            return text.removesuffix(mark), Path(folder_paths.get_directory_by_type(kind))
    return text, None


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
