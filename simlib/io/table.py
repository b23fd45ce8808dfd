"""Read a count table."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from simlib.errors import InputError
from simlib.io.validate import as_counts


@dataclass(frozen=True)
class LoadedTable:
    counts: pd.DataFrame
    taxonomy: pd.DataFrame | None
    notes: list[str]


def load_table(
    path: str | Path,
    *,
    taxa_in: str | None = None,
    rank: str | None = None,
    depth: int | None = None,
    metadata: pd.DataFrame | str | Path | None = None,
) -> LoadedTable:
    path = Path(path)
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if path.suffix == ".biom":
        import biom

        frame = biom.load_table(path)
    elif path.suffix == ".rda":
        import rdata

        frame = next(iter(rdata.read_rda(path).values()))
        frame = frame if isinstance(frame, pd.DataFrame) else frame.to_pandas()
    else:
        sep = "," if ".csv" in path.suffixes else "\t"
        frame = pd.read_csv(path, sep=sep, index_col=0, dtype={0: str})
    counts = as_counts(frame.T if taxa_in == "rows" and path.suffix != ".biom" else frame)
    return LoadedTable(counts.rename_axis(index="sample", columns=None), None, [])


def read_table(path: str | Path, **options: Any) -> pd.DataFrame:
    return load_table(path, **options).counts
