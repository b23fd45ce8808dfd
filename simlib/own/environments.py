"""The conda environment of a user's method.

Snakemake's `conda:` would be ignored without `--sdm conda`, and needs conda itself on PATH.
"""

import os
import shutil
import subprocess
from pathlib import Path

from simlib.errors import InputError
from simlib.own.settings import OwnMethod

_MANAGERS = ("micromamba", "mamba", "conda")


def _manager() -> str:
    for name in _MANAGERS:
        if path := shutil.which(name):
            return path
    raise InputError("A method with `conda` needs micromamba, mamba or conda on PATH.")


def _prefix(marker: str) -> Path:
    return Path(marker).absolute().with_name("env")


def check_programs(settings: OwnMethod) -> None:
    if settings.conda is not None:
        _manager()
    elif settings.command is not None:
        program = settings.command[0]
        if not shutil.which(settings.folder / program if "/" in program else program):
            raise InputError(
                f"{settings.name} runs {program!r}, which is not an executable on PATH or in the "
                "config's folder. Install it, or give the method a `conda` environment file."
            )


def create(file: str, marker: str) -> None:
    """Build the environment beside `marker`, and write the marker last."""
    prefix = _prefix(marker)
    shutil.rmtree(prefix, ignore_errors=True)
    command = [_manager(), "env", "create", "--yes", "--quiet", "--prefix", str(prefix)]
    built = subprocess.run(
        [*command, "--file", str(Path(file).absolute())], capture_output=True, text=True
    )
    if built.returncode:
        raise InputError(f"Could not build the environment {file}:\n{built.stdout}{built.stderr}")
    Path(marker).touch()


def variables_of(marker: str | None) -> dict[str, str]:
    """The environment variables once it is activated, which is too slow to do for each data set."""
    if marker is None:
        return dict(os.environ)
    command = [_manager(), "run", "--prefix", str(_prefix(marker)), "env", "-0"]
    listing = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    pairs = (os.fsdecode(entry).partition("=") for entry in listing.split(b"\0"))
    return {name: value for name, equals, value in pairs if equals}
