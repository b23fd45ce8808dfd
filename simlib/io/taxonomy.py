"""Lineages: split into ranks, shown in figures, and used to merge taxa."""

from collections.abc import Iterable

import pandas as pd


def taxon_labels(taxonomy: pd.DataFrame | None, taxa: Iterable[str]) -> list[str]:
    return [taxon[:30] for taxon in taxa]


def collapse(counts: pd.DataFrame, taxonomy: pd.DataFrame, rank: str) -> pd.DataFrame:
    return counts.T.groupby(taxonomy[rank].fillna("unassigned")).sum().T
