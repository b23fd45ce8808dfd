"""Tables about samples."""

from pathlib import Path

import pandas as pd

from simlib.errors import InputError, some
from simlib.io.validate import as_labels


def read_frame(path: str | Path) -> pd.DataFrame:
    return pd.read_csv(path, sep="," if str(path).endswith(".csv") else "\t")


def read_metadata(path: str | Path) -> pd.DataFrame:
    sep = "," if str(path).endswith(".csv") else "\t"
    return pd.read_csv(path, sep=sep, index_col=0, dtype={0: str}).rename_axis("sample")


def align_metadata(metadata: pd.DataFrame, samples: pd.Index) -> pd.DataFrame:
    """The rows of `metadata` for these samples, in their order. Every sample must have one."""
    metadata = metadata.set_axis(as_labels(metadata.index, "metadata sample"))
    missing = samples.difference(metadata.index, sort=False)
    if len(missing):
        spare = metadata.index.difference(samples, sort=False)
        only_there = f" Only the metadata have {some(spare)}." if len(spare) else ""
        raise InputError(
            f"The metadata lack {len(missing):,} of the table's {len(samples):,} samples: "
            f"{some(missing)}.{only_there} Make the IDs agree, or add the missing rows."
        )
    return metadata.loc[samples]
