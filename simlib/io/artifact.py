"""Take a file out of a QIIME 2 artifact."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from simlib.errors import InputError
from simlib.io.files import blocks, parsing


@contextmanager
def payload(path: Path, name: str, types: tuple[str, ...]) -> Iterator[Path]:
    """Yield a temporary copy of the data file `name`, if the artifact is of one of `types`."""
    with TemporaryDirectory() as folder:
        copy = Path(folder) / name
        with parsing("a QIIME 2 artifact"), zipfile.ZipFile(path) as archive:
            about = next(n for n in archive.namelist() if n.split("/")[1:] == ["metadata.yaml"])
            with archive.open(about) as file:
                stated = re.findall(r"^type: *(\S+)", file.read(10_000).decode(), re.MULTILINE)[0]
            if not stated.startswith(types):
                raise InputError(f"This QIIME 2 artifact is a {stated}. Give a {types[0]}.")
            member = about.replace("metadata.yaml", f"data/{name}")
            with archive.open(member) as file, copy.open("wb") as out:
                out.writelines(blocks(file))
        yield copy
