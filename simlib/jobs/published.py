"""Which files in `results/` are ours, outside `work/`. No other is ever replaced or removed.

A part is what one rule writes there. Its listing names the files, and the key of the settings and
code that they came from.
"""

import fcntl
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from simlib.errors import InputError, some
from simlib.jobs import TIMESTAMP, first_release

_LISTINGS = ".simlib"


class Part:
    def __init__(self, results: Path, name: str) -> None:
        self.results, self.name = results, name
        self._file = results / _LISTINGS / f"{name}.json"
        self.listing = json.loads(self._file.read_bytes()) if self._file.exists() else {"files": []}

    def record(self, files: Iterable[str], **more: Any) -> None:
        self.listing |= {"files": sorted(files)} | more
        partial = self._file.with_suffix(".new")
        partial.write_text(json.dumps(self.listing), encoding="utf-8")
        partial.replace(self._file)

    def withdraw(self) -> None:
        Path(self.results, "work/current", self.name, self.listing["key"]).unlink(missing_ok=True)
        _remove(self.results, self.listing["files"])
        self._file.unlink(missing_ok=True)

    @contextmanager
    def writing(self, outputs: Any) -> Iterator[None]:
        """List a job's outputs. Those in its folder `staged` then go to the same place in results.

        Snakemake empties a folder that is an output, so none may be where users keep files.
        """
        staged = outputs.get("staged")
        declared = {str(Path(file).relative_to(self.results)) for file in outputs if file != staged}
        earlier = set(self.listing["files"])
        self.record(earlier | declared)
        yield
        if staged is None:
            return
        found = (file for file in Path(staged).rglob("*") if file.is_file())
        files = {str(file.relative_to(staged)) for file in found if file.name != TIMESTAMP}
        _refuse(self.results, files - earlier)
        self.record(earlier | files)
        _remove(self.results, earlier)
        # The outputs come last, since they tell Snakemake that the job is done.
        for file in sorted(files, key=declared.__contains__):
            (self.results / file).parent.mkdir(parents=True, exist_ok=True)
            try:
                os.link(Path(staged, file), self.results / file)
            except OSError:
                shutil.copyfile(Path(staged, file), partial := Path(staged, ".copy"))
                shutil.move(partial, self.results / file)
        self.record(files)


def _parts(results: Path) -> list[Part]:
    return [Part(results, file.stem) for file in (results / _LISTINGS).glob("*.json")]


def check_free(results: Path, outputs: Iterable[Path]) -> None:
    """Refuse outputs that would take the place of someone else's files."""
    files = {str(file.relative_to(results)) for file in outputs if os.path.lexists(file)}
    if files:
        files.difference_update(*(part.listing["files"] for part in _parts(results)))
        _refuse(results, files.difference(first_release.results_files(results)))
    work = results / "work"
    if not any((work / name).exists() for name in ("lock", "current")):
        found = (str(file.relative_to(results)) for file in work.rglob("*") if file.is_file())
        _refuse(results, (file for file in found if not re.search("[0-9a-f]{16}", file)))


def _refuse(results: Path, files: Iterable[str]) -> None:
    if taken := sorted(file for file in files if os.path.lexists(results / file)):
        raise InputError(
            f"{results.absolute()} holds {some(taken)}, which simlib did not write. "
            "Move them, or work in another folder."
        )


def check_demo_may_replace(results: Path) -> None:
    if parts := _parts(results):
        is_free = any(part.listing.get("demo") for part in parts)
    else:
        page = results / "report.html"
        is_demo = page.exists() and b"config/demo/table.tsv" in page.read_bytes()
        is_free = is_demo or not first_release.results_files(results)
    if not is_free:
        raise InputError(
            f"{results.absolute()} holds a study's results, which the demo would replace. "
            "Name that study's config, or run the demo in another folder."
        )


def withdraw_outdated(stamps: list[str], *, all_parts: bool = False, **notes: Any) -> Part:
    """Remove the files of each stamp's part, unless they have its key. Returns the last part.

    With `all_parts`, the parts that have no stamp here are dropped, and go too.
    """
    own = Path(stamps[-1])
    results, keys = own.parents[3], {Path(each).parent.name: Path(each).name for each in stamps}
    (results / _LISTINGS).mkdir(exist_ok=True)
    with (results / _LISTINGS / "lock").open("w") as lock:
        with suppress(OSError):  # some file systems have no locks
            fcntl.flock(lock, fcntl.LOCK_EX)
        _remove(results, first_release.results_files(results))
        for part in _parts(results):
            if (all_parts or part.name in keys) and part.listing["key"] != keys.get(part.name):
                part.withdraw()
        part = Part(results, own.parent.name)
        part.record(part.listing["files"], key=own.name, **notes)
    return part


def _remove(folder: Path, files: Iterable[str]) -> None:
    emptied: set[Path] = set()
    for file in map(Path, files):
        if not file.is_absolute() and ".." not in file.parts:
            (folder / file).unlink(missing_ok=True)
            emptied.update(file.parents[:-1])
    for parent in sorted(emptied, reverse=True):
        with suppress(OSError):
            (folder / parent).rmdir()
