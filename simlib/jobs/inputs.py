"""Keep a job from reading other content than its folder is named after."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from simlib.errors import InputError, some


@contextmanager
def unchanged(paths: Sequence[Path], as_planned: Callable[[], bool]) -> Iterator[None]:
    """Around the reading of files or folders. `as_planned` compares their digests with the plan's.

    Their times show an edit that was undone again while they were read.
    """

    def times() -> list[int]:
        files = (file for path in paths for file in (path, *sorted(path.rglob("*"))))
        return [file.stat().st_ctime_ns for file in files if file.is_file()]

    before = times()
    if as_planned():
        yield
        if as_planned() and times() == before:
            return
    raise InputError(f"An input changed during the run, among {some(paths)}. Run again.")
