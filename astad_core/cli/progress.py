"""Progress on the terminal."""

import sys

from tqdm import tqdm

from ..progress import Track, Watcher


def progress_bar(title: str) -> Track:
    return lambda items, total: tqdm(items, title, total, leave=False, disable=None)


class Terminal(Watcher):
    """One bar for the job and one for the work in hand. Off a terminal, each stage is named once instead."""

    def __init__(self) -> None:
        self._stage: tqdm | None = None
        self._frames: tqdm | None = None
        self._said: set[str] = set()

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        for bar in (self._stage, self._frames):
            if bar is not None:
                bar.close()

    def stage(self, title: str, done: int, total: int) -> None:
        if not sys.stderr.isatty():
            self.note(f"{title.capitalize()}…")
            return
        if self._stage is None:
            self._stage = tqdm(desc=title, total=total, leave=False)
        if (title, total) != (self._stage.desc, self._stage.total) or done < self._stage.n:
            self._stage.set_description_str(title, refresh=False)
            self._stage.reset(total)
        self._stage.update(done - self._stage.n)

    def frames(self, done: int, total: int) -> None:
        if self._frames is None:  # It starts at the first report, so that setting up does not distort the time left.
            self._frames = tqdm(total=total, initial=done, unit="frame", smoothing=0.1)
        self._frames.update(done - self._frames.n)

    def note(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            tqdm.write(text)
