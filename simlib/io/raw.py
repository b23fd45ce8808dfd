"""A table as a reader hands it over."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class RawTable:
    """`values` has samples in rows and may hold several ranks, totals or proportions.

    `annotation` is the text that the file gives for each taxon, in the same order.
    """

    values: pd.DataFrame
    annotation: pd.DataFrame
    notes: list[str]
