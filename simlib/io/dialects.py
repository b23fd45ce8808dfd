"""Tables whose header tells which program wrote them."""

from dataclasses import replace

import numpy as np

from simlib.errors import InputError, some, unknown
from simlib.io.sheet import EMPTY, Sheet
from simlib.io.sources import is_mothur


def recognise(sheet: Sheet, part: str | None) -> tuple[Sheet, str | None, list[str]]:
    """The sheet without the program's bookkeeping, where its taxa are if known, and notes."""
    header = sheet.header
    if is_mothur(sheet):
        return _mothur(sheet, part)
    if {"taxonomy_lvl", "new_est_reads"} <= set(header) or header[1:3] == [
        "NCBI_tax_id",
        "relative_abundance",
    ]:
        raise InputError("This is the profile of one sample. Merge all samples into one table.")
    if _paired(header, "_num", "_frac"):
        note = "This is Bracken's combined output: the counts are its _num columns."
        return _first_of_pairs(sheet, "_num", "_frac"), "rows", [note]
    if {"tot_all", "tot_lvl", "lvl_type", "name"} <= set(header):
        wanted = [j for j, name in enumerate(header) if name not in ("#perc", "tot_all", "tot_lvl")]
        sheet = sheet.with_columns(sorted(wanted, key=lambda j: header[j] != "name"))
        note = "This is a combined Kraken report: the counts are its _all columns."
        return _first_of_pairs(sheet, "_all", "_lvl"), "rows", [note]
    return sheet, None, []


def _mothur(sheet: Sheet, part: str | None) -> tuple[Sheet, str, list[str]]:
    labels = sheet.column(0)
    choices = list(dict.fromkeys(labels))
    label = choices[0] if part is None else part
    if label not in choices:
        raise unknown("mothur label", label, choices)
    sheet = sheet.with_rows(np.array(labels) == label)
    # The header is as long as the longest label's rows.
    used = np.flatnonzero((sheet.kinds[sheet.codes] != EMPTY).any(axis=0))[-1] + 1
    stated = sheet.column(2)[0]
    if stated != str(used - 3):
        raise InputError(f"{sheet.header[2]} is {stated}, but the rows have {used - 3} counts.")
    others = f" (part chooses among {some(choices)})" if len(choices) > 1 else ""
    note = f"This is a mothur shared file, read at the label {label!r}{others}."
    return sheet.with_columns([1, *range(3, used)]), "columns", [note]


def _paired(header: list[str], first: str, second: str) -> bool:
    stems = [
        [name.removesuffix(end) for name in header if name.endswith(end)] for end in (first, second)
    ]
    return bool(stems[0]) and (stems[0] == stems[1] or "taxonomy_lvl" in header)


def _first_of_pairs(sheet: Sheet, first: str, second: str) -> Sheet:
    kept = [j for j, name in enumerate(sheet.header) if not name.endswith(second)]
    sheet = sheet.with_columns(kept)
    return replace(sheet, header=[name.removesuffix(first) for name in sheet.header])
