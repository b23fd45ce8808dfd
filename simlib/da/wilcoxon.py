"""The Wilcoxon rank-sum test on proportions."""

import numpy as np

from simlib.arrays import Floats
from simlib.da.linear import two_sided_z
from simlib.da.method import Method
from simlib.da.problem import Columns, Problem, on_arrays


def wilcoxon(problem: Problem) -> Columns:
    """The normal approximation, with corrections for ties and continuity."""
    upper = problem.upper_group()
    n, pairs = len(upper), upper.sum() * (~upper).sum()
    ranks = midranks(problem.proportions.T) - (n + 1) / 2
    excess = ranks @ upper
    spread = np.sqrt(pairs * (ranks**2).sum(axis=1) / (n * (n - 1)))
    spread[spread == 0] = np.nan
    statistic = np.sign(excess) * (np.abs(excess) - 0.5) / spread
    return {"effect": 2 * excess / pairs, "p": two_sided_z(statistic), "statistic": statistic}


def midranks(rows: Floats) -> Floats:
    """Ranks within each row, ties averaged; `scipy.stats` takes longer to import than to run."""
    order = np.argsort(rows, axis=1)
    ordered = np.take_along_axis(rows, order, axis=1)
    is_new = np.ones(rows.shape, dtype=bool)
    is_new[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(is_new)
    ties = np.diff(starts, append=rows.size)
    in_order = np.repeat(starts % rows.shape[1] + (ties + 1) / 2, ties).reshape(rows.shape)
    ranks = np.empty(rows.shape)
    np.put_along_axis(ranks, order, in_order, axis=1)
    return ranks


METHOD = Method(
    "wilcoxon",
    "Wilcoxon",
    on_arrays(wilcoxon),
    "relative",
    "rank-biserial correlation",
    "Wilcoxon (1945), Biometrics Bulletin 1:80-83",
    adjusts_for_covariates=False,
    needs_two_groups=True,
)
