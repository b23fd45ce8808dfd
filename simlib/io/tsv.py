"""Write a table of results."""

from pathlib import Path
from typing import Any

import pandas as pd

from simlib.io.atomic import replacing

TSV: dict[str, Any] = {"sep": "\t", "float_format": "%.10g", "na_rep": "NA"}


def write_tsv(frame: pd.DataFrame, path: str | Path, *, index: bool = False) -> None:
    with replacing(path) as partial:
        frame.to_csv(partial, index=index, **TSV)
