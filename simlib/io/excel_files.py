"""Excel workbooks."""

import re
import zipfile
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from simlib.errors import InputError, some, unknown
from simlib.io.files import blocks, parsing
from simlib.io.limits import check_shape
from simlib.io.sheet import Sheet, make_sheet

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^>/]*>')


def read_excel(path: Path, part: str | None, suits: Callable[[Sheet], bool]) -> Sheet:
    """The sheet named `part`, or else the first that `suits`, or else the first with a table."""
    with parsing("an Excel workbook"):
        _check_extent(path)
        with pd.ExcelFile(path, engine="calamine") as book:
            titles = book.sheet_names
            if part is not None and part not in titles:
                raise unknown("sheet", part, titles)
            sheets = []
            for title in titles if part is None else [part]:
                cells = pd.read_excel(book, title, header=None, dtype=object, na_filter=False)
                if (cells != "").any(axis=1).sum() < 2:
                    continue
                others = f" (part chooses among {some(titles)})" if len(titles) > 1 else ""
                sheets.append(_sheet(cells, f"the Excel sheet {title!r}{others}"))
                if suits(sheets[-1]):
                    return sheets[-1]
    if not sheets:
        raise InputError("There is no table here: it needs a header and at least one row.")
    return sheets[0]


def _sheet(cells: pd.DataFrame, source: str) -> Sheet:
    # True equals 1, and the two must stay different words.
    rows = (
        [str(cell) if isinstance(cell, bool) else cell for cell in row]
        for row in cells.fillna("").to_numpy()
    )
    return make_sheet(enumerate(rows, 1), source)


def _check_extent(path: Path) -> None:
    """The parser allocates the whole rectangle, so one stray, distant cell could fill memory."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            rows, columns, tail = 0, 0, b""
            with archive.open(name) as file:
                for block in blocks(file):
                    if found := _FILLED_CELL.findall(tail + block):
                        letters, numbers = zip(*found, strict=True)
                        rows = max(rows, *map(int, set(numbers)))
                        columns = max(columns, *map(_column_number, set(letters)))
                        check_shape(rows, columns)
                    tail = block[-100:]


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
