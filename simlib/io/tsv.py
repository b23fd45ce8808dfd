"""Write a table of results."""

from pathlib import Path

import pandas as pd

from simlib.io.atomic import replacing


def write_tsv(frame: pd.DataFrame, path: str | Path, *, index: bool = False) -> None:
    with replacing(path) as partial:
        frame.to_csv(partial, sep="\t", index=index, float_format="%.10g", na_rep="NA")
