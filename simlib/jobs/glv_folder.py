"""Put a study's results into a folder of the user's choice, in place of an earlier run's."""

import os
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from simlib.config.glv import GlvSettings
from simlib.errors import InputError, some
from simlib.io.atomic import write_text
from simlib.jobs.glv import study_spec, write_results
from simlib.jobs.work import file_digest

_LISTING = ".simlib-files"
_CONFIG = "config.yaml"
_EDITED = "edited"  # in place of a digest


def write_folder(
    name: str,
    settings: GlvSettings,
    seed: int,
    folder: Path,
    simulate: bool = True,
    source: Path | None = None,
) -> Sequence[str]:
    """Replace the unedited files of an earlier run, touch no others, and return the findings.

    `source` is the config that is being run. If it is the folder's own, it stays as it is.
    """
    folder.mkdir(parents=True, exist_ok=True)
    folder = folder.resolve()
    earlier, kept = _listed(folder), {}
    if source is not None and source.resolve() == (folder / _CONFIG).resolve():
        kept[_CONFIG] = earlier.pop(_CONFIG, _EDITED)
    if read := [file for file in earlier if folder / file in settings.files]:
        raise InputError(f"This would replace its own input {some(read)}. Choose another --output.")
    _refuse_edits(folder, earlier)
    with TemporaryDirectory(prefix=".partial-", dir=folder) as temporary:
        partial = Path(temporary)
        spec = {"name": name, "seed": seed} | study_spec(settings)
        findings = write_results(spec, partial, simulate)
        (partial / "figures" / "section.json").unlink()
        if not kept:
            write_text(_config(name, settings, seed, folder), partial / _CONFIG)
        written = filter(Path.is_file, sorted(partial.rglob("*")))
        files = {str(file.relative_to(partial)): file_digest(file) for file in written}
        if taken := [file for file in files if file not in earlier and (folder / file).exists()]:
            raise InputError(f"{folder} already holds {some(taken)}. Choose another --output.")
        _refuse_edits(folder, earlier)  # those made meanwhile
        for file in earlier:
            (folder / file).unlink(missing_ok=True)
        write_text("\n".join(map("\t".join, (files | kept).items())), folder / _LISTING)
        for file in files:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (partial / file).replace(folder / file)
    return findings


def _listed(folder: Path) -> dict[str, str]:
    """The files of an earlier run that are still there, with the digests that it gave them."""
    listing = folder / _LISTING
    lines = listing.read_text(encoding="utf-8").splitlines() if listing.exists() else []
    files = {
        file: digest
        for file, _, digest in (line.partition("\t") for line in lines)
        if (folder / file).is_file() and (folder / file).resolve().is_relative_to(folder)
    }
    # Version 0.1.0 kept no digests. It wrote the files, then the listing, and then moved them in.
    # An edit upsets that order of times, and so does a copy, which could hide an edit.
    if times := {file: (folder / file).stat() for file in files if not files[file]}:
        listed = listing.stat().st_mtime_ns
        is_dated = any(time.st_mtime_ns < listed for time in times.values())
        for file, time in times.items():
            is_intact = is_dated and time.st_mtime_ns <= listed <= time.st_ctime_ns
            files[file] = file_digest(folder / file) if is_intact else _EDITED
    return files


def _refuse_edits(folder: Path, digests: dict[str, str]) -> None:
    there = (file for file in digests if (folder / file).exists())
    if edited := [file for file in there if file_digest(folder / file) != digests[file]]:
        way_out = f" `simlib glv run {folder / _CONFIG}` runs that config." * (_CONFIG in edited)
        raise InputError(
            f"{some(edited)} in {folder} changed after the last run, and this one would lose the "
            f"changes. Choose another --output, or move those files away.{way_out}"
        )


def _config(name: str, settings: GlvSettings, seed: int, folder: Path) -> str:
    """A config that gives this study again, with paths relative to its own folder."""

    class Dumper(yaml.SafeDumper):
        pass

    Dumper.add_multi_representer(
        Path, lambda dumper, path: dumper.represent_str(os.path.relpath(path, folder))
    )
    config = {"seed": seed, "glv": {name: settings.model_dump(exclude_defaults=True)}}
    return yaml.dump(config, Dumper=Dumper, sort_keys=False, allow_unicode=True)
