"""BIOM tables, alone or inside a QIIME 2 artifact."""

from collections.abc import Iterable
from pathlib import Path

import biom
import h5py
import pandas as pd
from scipy import sparse


def write_biom(chunks: Iterable[pd.DataFrame], path: Path) -> None:
    blocks, samples = [], []
    for chunk in chunks:
        blocks.append(sparse.csr_matrix(chunk.to_numpy(), dtype=float))
        samples.extend(chunk.index)
    table = biom.Table(sparse.vstack(blocks).T, list(chunk.columns), samples, type="OTU table")
    with h5py.File(path, "w") as file:
        table.to_hdf5(file, "simlib")
