"""Adjustments for multiple tests.

SciPy's refuses missing values, and importing `scipy.stats` costs more than most methods take.
"""

from typing import Literal

import numpy as np

from simlib.arrays import Floats


def benjamini_hochberg(p: Floats) -> Floats:
    """Missing p-values are not counted as tests, and get a missing q."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    scaled = p[order] * len(order) / np.arange(1, len(order) + 1)
    q = np.full(len(p), np.nan)
    q[order] = np.minimum(1, np.minimum.accumulate(scaled[::-1])[::-1])
    return q


def adaptive_benjamini_hochberg(p: Floats) -> Floats:
    """Benjamini-Hochberg times min(1, 2 mean(p)), an estimate of the share of true nulls."""
    return benjamini_hochberg(p) * min(1.0, 2 * float(np.nanmean(p)))


def holm(p: Floats) -> Floats:
    """Bounds the chance of any false discovery, and so the false discovery rate too."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    q = np.full(len(p), np.nan)
    q[order] = np.minimum(1, np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)))
    return q


Adjustment = Literal["bh", "holm"]
ADJUSTMENTS = {"bh": benjamini_hochberg, "holm": holm}
