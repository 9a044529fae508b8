"""The files of an output folder, each either in its place or set aside."""

import os
import shutil
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ..errors import AstadError
from ..files import PARTIAL_SUFFIX, atomic_path, file_stamp
from ..frames.folders import Confine

ASIDE_FOLDER = ".set-aside"  # Hidden, so that no reader takes it for part of the dataset


@dataclass(frozen=True)
class OutputFiles:
    """Files are named by their POSIX path below `root`."""

    root: Path
    confine: Confine

    def path(self, relative: str) -> Path:
        if PurePosixPath(relative).is_absolute() or ".." in PurePosixPath(relative).parts:
            raise AstadError(f"The records of {self.root} name {relative!r}, which lies outside it. Use a new folder.")
        self.confine(path := self.root / relative)
        return path

    def are_whole(self, sizes: Mapping[str, int]) -> bool:
        """Whether each file has its size, in its place or set aside."""
        return all(self._size(name) == size or self._size(_aside(name)) == size for name, size in sizes.items())

    def write(self, relative: str, content: bytes) -> None:
        with atomic_path(self.path(relative)) as scratch:
            scratch.write_bytes(content)

    def copy_all(self, sources: Mapping[str, Path], confine_source: Confine) -> dict[str, str]:
        """Returns, by name, why any source could not be read. A copy with its source's size and date is left alone."""

        def copy(name: str) -> str | None:
            try:
                confine_source(sources[name])
                size, date = file_stamp(sources[name])
            except (AstadError, OSError) as error:
                return str(error)
            target = self.path(name)
            if not target.is_file() or file_stamp(target) != (size, date):
                with atomic_path(target) as scratch:
                    shutil.copyfile(sources[name], scratch)
                os.utime(target, ns=(date, date))
            return None

        with ThreadPoolExecutor() as pool:
            return {name: error for name, error in zip(sources, pool.map(copy, sources), strict=True) if error}

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            self.path(name).unlink(missing_ok=True)
            self.path(_aside(name)).unlink(missing_ok=True)

    def set_aside(self, names: Iterable[str]) -> None:
        for name in names:
            self._move(name, _aside(name))

    def bring_back(self, sizes: Mapping[str, int]) -> None:
        for name, size in sizes.items():
            if self._size(name) != size:
                self._move(_aside(name), name)

    def remove_partial_files(self) -> None:
        """A killed process leaves the file that it was writing."""
        for folder, _, names in os.walk(self.root):
            for name in names:
                if name.startswith(".") and name.endswith(PARTIAL_SUFFIX):
                    Path(folder, name).unlink(missing_ok=True)

    def _move(self, source: str, target: str) -> None:
        if self._size(source) is not None:
            self.path(target).parent.mkdir(parents=True, exist_ok=True)
            self.path(source).replace(self.path(target))

    def _size(self, relative: str) -> int | None:
        try:
            return os.stat(f"{self.root}/{relative}").st_size  # noqa: PTH116  A Path costs more than the call does.
        except OSError:
            return None


def _aside(relative: str) -> str:
    return f"{ASIDE_FOLDER}/{relative}"
