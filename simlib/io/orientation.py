"""Whether taxa are in rows or in columns. The table's shape is never evidence."""

from collections.abc import Iterator, Sequence

import pandas as pd

from simlib.errors import InputError, some
from simlib.io import names

_OTHER = {"rows": "columns", "columns": "rows"}
_SAMPLE_SIZE = 200
Clue = tuple[str, str]


def find_taxa(
    corner: str,
    rows: Sequence[str],
    columns: Sequence[str],
    taxonomy_in: str | None = None,
    samples: pd.Index | None = None,
) -> Clue:
    """Where the taxa are, and why. Only a strong clue overrules another."""
    sides = {"rows": rows, "columns": columns}
    strong = [
        *_matches(sides, samples),
        *_looks(sides, names.SEQUENCES, "are DNA sequences"),
        *_looks(sides, names.LINEAGES, "are lineages"),
    ]
    by_ids = [
        *([(taxonomy_in, f"the {taxonomy_in} have a taxonomy")] if taxonomy_in else []),
        *_looks(sides, names.NUMBERED_TAXA, "are numbered taxa"),
        *_looks(sides, names.LATIN_NAMES, "are Latin names", share=0.25),
        *_sample_looks(sides, names.NUMBERED_SAMPLES),
    ]
    # Anonymised samples have hashes too.
    by_ids = by_ids or list(_looks(sides, names.HASHES, "are hashes"))
    by_corner = list(_corner(corner))
    if by_corner and not by_ids:
        # People also write "Sample" to label the header line. S1 is enough for doubt, no more.
        by_ids = _sample_looks(sides, names.SHORT_SAMPLES)
    clues = strong or [*by_corner, *by_ids]
    if len({side for side, _ in clues}) == 1:
        return clues[0]
    conflict = f" ({', but '.join(dict(clues).values())})" if clues else ""
    raise InputError(
        f"Cannot tell whether the taxa are the rows ({some(rows, 3)}) or the columns "
        f'({some(columns, 3)}){conflict}. Set taxa_in to "rows" or "columns" '
        "(on the command line, --taxa-in rows or --taxa-in columns)."
    )


def _matches(sides: dict[str, Sequence[str]], samples: pd.Index | None) -> Iterator[Clue]:
    if samples is None:
        return
    share = {side: pd.Index(ids).isin(samples).mean() for side, ids in sides.items()}
    for side in sides:
        if share[side] >= 0.5 and share[_OTHER[side]] == 0:
            yield _OTHER[side], f"the IDs of the {side} match the metadata"


def _looks(
    sides: dict[str, Sequence[str]], look: str, verdict: str, share: float = 0.5
) -> Iterator[Clue]:
    alike = {
        side: names.look_like(ids[:: 1 + len(ids) // _SAMPLE_SIZE], look).mean() >= share
        for side, ids in sides.items()
    }
    for side in sides:
        if alike[side] and not alike[_OTHER[side]]:
            yield side, f"the IDs of the {side} {verdict}"


def _sample_looks(sides: dict[str, Sequence[str]], look: str) -> list[Clue]:
    return [(_OTHER[side], why) for side, why in _looks(sides, look, "are those of samples")]


def _corner(corner: str) -> Iterator[Clue]:
    if corner in names.SAMPLE_ID:
        yield "columns", f"the first column is headed {corner!r}"
    elif corner in names.TAXON_CORNER:
        yield "rows", f"the first column is headed {corner!r}"
