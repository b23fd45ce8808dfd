"""What counts as a count table."""

import numpy as np
import pandas as pd

from simlib.errors import InputError


def as_counts(table: pd.DataFrame) -> pd.DataFrame:
    """The table as int64 counts with samples in rows and text labels, or an `InputError`."""
    values = table.to_numpy()
    if (values < 0).any() or (values != np.round(values)).any():
        raise InputError("Counts must be whole numbers, zero or above.")
    return pd.DataFrame(
        values.astype(np.int64), index=table.index.astype(str), columns=table.columns.astype(str)
    )
