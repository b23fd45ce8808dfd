"""The file of a fitted model: a NumPy archive of plain arrays, with a format version."""

from pathlib import Path
from typing import Any

import numpy as np

from simlib.errors import InputError
from simlib.io.atomic import replacing

FORMAT_VERSION = 1


def write(path: str | Path, simulator: str, fields: dict[str, Any]) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(
            file, allow_pickle=False, format_version=FORMAT_VERSION, simulator=simulator, **fields
        )


def read(path: str | Path) -> tuple[str, dict[str, Any]]:
    with np.load(path, allow_pickle=False) as archive:
        fields = {name: archive[name] for name in archive.files}
    fields = {name: value.item() if value.ndim == 0 else value for name, value in fields.items()}
    if fields.pop("format_version") > FORMAT_VERSION:
        raise InputError(f"{path} was saved by a newer simlib. Upgrade to open it.")
    return fields.pop("simulator"), fields
