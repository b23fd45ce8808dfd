"""Put a study's results into a folder of the user's choice, in place of an earlier run's."""

import os
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from simlib.config.glv import GlvSettings
from simlib.errors import InputError, some
from simlib.jobs.glv import write_results

_LISTING = ".simlib-files"
_CONFIG = "config.yaml"


def write_folder(
    name: str, settings: GlvSettings, seed: int, folder: Path, simulate: bool
) -> Sequence[str]:
    """Replace the files of an earlier run, touch no others, and return the findings."""
    folder.mkdir(parents=True, exist_ok=True)
    listing, folder = folder / _LISTING, folder.resolve()
    earlier = set(listing.read_text(encoding="utf-8").splitlines()) if listing.exists() else set()
    earlier = {file for file in earlier if (folder / file).resolve().is_relative_to(folder)}
    if read := [file for file in earlier if folder / file in settings.files]:
        raise InputError(f"This would replace its own input {some(read)}. Choose another --output.")
    with TemporaryDirectory(prefix=".partial-", dir=folder) as temporary:
        partial = Path(temporary)
        findings = write_results(name, settings, seed, partial, simulate)
        (partial / "figures" / "section.json").unlink()
        (partial / _CONFIG).write_text(_config(name, settings, seed, folder), encoding="utf-8")
        files = {str(file.relative_to(partial)) for file in partial.rglob("*") if file.is_file()}
        if taken := sorted(file for file in files - earlier if (folder / file).exists()):
            raise InputError(f"{folder} already holds {some(taken)}. Choose another --output.")
        for file in earlier:
            (folder / file).unlink(missing_ok=True)
        listing.write_text("\n".join(sorted(files)), encoding="utf-8")
        for file in files:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (partial / file).replace(folder / file)
    return findings


def _config(name: str, settings: GlvSettings, seed: int, folder: Path) -> str:
    """A config that gives this study again, with paths relative to its own folder."""

    class Dumper(yaml.SafeDumper):
        pass

    Dumper.add_multi_representer(
        Path, lambda dumper, path: dumper.represent_str(os.path.relpath(path, folder))
    )
    config = {"seed": seed, "glv": {name: settings.model_dump(exclude_defaults=True)}}
    return yaml.dump(config, Dumper=Dumper, sort_keys=False, allow_unicode=True)
