"""Line a simulated table up with a real one."""

import numpy as np
import pandas as pd

from simlib.arrays import Ints
from simlib.errors import InputError, some
from simlib.io import as_counts

FEWEST_SAMPLES = 3


def aligned(table: pd.DataFrame, counts: pd.DataFrame) -> tuple[Ints, Ints]:
    """Both tables' counts over the real table's taxa. A taxon that `counts` lacks is absent."""
    table, counts = as_counts(table), as_counts(counts)
    strangers = counts.columns.difference(table.columns, sort=False)
    if len(strangers):
        raise InputError(
            f"The simulated table has taxa that the real one lacks: {some(strangers)}. Give both "
            "with samples in rows, and the real one as it was when the simulator was fitted."
        )
    counts = counts.reindex(columns=table.columns, fill_value=0)
    return _usable(table, "real"), _usable(counts, "simulated")


def _usable(table: pd.DataFrame, kind: str) -> Ints:
    values = table.to_numpy()
    empty = table.index[~values.any(axis=1)]
    if len(empty):
        raise InputError(
            f"The {kind} table has samples with no reads, and so no composition: {some(empty)}. "
            "Remove them, for example with simlib.filter_table."
        )
    if len(values) < FEWEST_SAMPLES:
        raise InputError(
            f"A comparison needs at least {FEWEST_SAMPLES} samples a table, and the {kind} one "
            f"has {len(values)}."
        )
    return values


def at_most(counts: Ints, n: int, rng: np.random.Generator) -> Ints:
    """`n` of the rows at random, each at most once, or all if there are no more."""
    return counts if len(counts) <= n else counts[rng.choice(len(counts), n, replace=False)]
