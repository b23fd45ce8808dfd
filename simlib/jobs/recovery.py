"""Repair a folder after a run that was killed or that filled the disk.

Left to itself, Snakemake would ask for `--unlock` and `--rerun-incomplete`, and would then delete
blocks that were finished but that it had not heard of.
"""

import os
import shutil
from base64 import urlsafe_b64decode
from collections.abc import Iterator
from pathlib import Path

from simlib.jobs.work import WORK

_RECORDS = Path(".snakemake")
_MARKERS = _RECORDS / "incomplete"


def repair(root: Path, *, killed: bool) -> None:
    """Only for the holder of the folder's lock. Records of other folders' files are left alone."""
    results = root.absolute() / "results"
    for lock in _RECORDS.glob("locks/*.lock"):
        paths = lock.read_text(encoding="utf-8", errors="replace").splitlines()
        if any(Path(path).absolute().is_relative_to(results) for path in paths):
            lock.unlink()
    unfinished = {marker: path for marker, path in _unfinished() if path.is_relative_to(results)}
    if not killed and not unfinished:
        return
    remove_partial_files(root)
    # Without their stamps, the tables and figures are made again, with or without any records.
    _remove(root / WORK / "current")
    for marker, path in unfinished.items():
        # Work appears whole, under a name that tells its content. The rest may be partial or old.
        if not path.is_relative_to(root.absolute() / WORK):
            _remove(path)
        # A full disk leaves an empty record, of which every later run would warn.
        _remove(_RECORDS / "metadata" / marker.relative_to(_MARKERS))
        marker.unlink()


def remove_partial_files(root: Path) -> None:
    for folder, folders, files in os.walk(root / "results"):
        if Path(folder) == root / WORK / "environments":
            folders.clear()
        for name in files:
            if name.startswith(".partial-"):
                Path(folder, name).unlink(missing_ok=True)


def _unfinished() -> Iterator[tuple[Path, Path]]:
    """Snakemake's markers of started jobs. Each is named by an output's path, in Base64."""
    for marker in _MARKERS.rglob("*"):
        if marker.is_file() and marker.name != "migration_underway":
            name = "".join(part.lstrip("@") for part in marker.relative_to(_MARKERS).parts)
            yield marker, Path(urlsafe_b64decode(name).decode()).absolute()


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
