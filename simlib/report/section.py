"""One section of the report, and the folder in which it waits for the page to be put together."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from simlib.io.atomic import replacing, write_text
from simlib.io.tsv import write_tsv


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    title: str = ""


@dataclass(frozen=True)
class Table:
    """Cells are shown as given, so format numbers first."""

    title: str
    caption: str
    cells: pd.DataFrame
    folded: bool = False  # closed until the reader opens it


@dataclass(frozen=True)
class Plate:
    """A figure, how to read it, and the tidy numbers that it shows."""

    name: str  # the file name, without an ending
    title: str
    caption: str
    figure: Figure
    numbers: pd.DataFrame

    def save(self, folder: Path) -> None:
        for ending in ("png", "pdf"):
            with replacing(folder / f"{self.name}.{ending}") as partial:
                self.figure.savefig(partial)
        write_tsv(self.numbers, folder / f"{self.name}.tsv")


Item = Heading | Paragraph | Table | Plate


@dataclass(frozen=True)
class Section:
    """All text is plain: the page escapes it."""

    title: str
    findings: Sequence[str]
    items: Iterable[Item]  # a generator keeps one figure in memory at a time
    citations: Sequence[str] = ()  # the page drops repeats and empty ones
    answers: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by question; shown first

    def save(self, folder: str | Path) -> None:
        """Write the figures, and last the `section.json` that the page is made from."""
        folder = Path(folder)
        content = {
            "title": self.title,
            "answers": self.answers,
            "findings": list(self.findings),
            "items": [_stored(item, folder) for item in self.items],
            "citations": list(self.citations),
        }
        write_text(json.dumps(content, indent=1), folder / "section.json")


def _stored(item: Item, folder: Path) -> dict[str, Any]:
    content = {"kind": type(item).__name__.lower(), **vars(item)}
    if isinstance(item, Plate):
        item.save(folder)
        content["inches"] = item.figure.get_figwidth()
        del content["figure"], content["numbers"]
    if isinstance(item, Table):
        content["cells"] = item.cells.astype(str).fillna("").to_dict("split", index=False)
    return content
