"""A control that knows the truth: do the null taxa keep their shares of the null taxa's reads?

Neither a greater depth nor a change in other taxa can move the mean of such a share, however
skewed it is. So its slope on the variable must average zero over a scenario's data sets.
"""

from typing import Any

import numpy as np
import pandas as pd

# The truth is broken beyond either shift, in standard errors of one data set, at its p-value.
# The second lets a handful of data sets show a gross fault.
LIMITS = ((0.07, 0.005), (0.3, 0.025))
_FLIPS = 1999


def check_truth(slopes: pd.DataFrame) -> dict[str, Any]:
    """From `null_slopes` of a scenario's data sets, stacked with their `replicate`.

    `null_shift` is the root mean square of the taxa's mean slopes, in standard errors of one data
    set, free of Monte Carlo error since it multiplies different data sets only. `design_effect`
    says how much more the slopes vary than those of independent samples would.
    """
    by_taxon = slopes.groupby("hypothesis")
    variance = by_taxon["variance"].transform("mean")
    usable = (by_taxon["tested"].transform("mean") >= 0.5) & (variance > 1e-30)
    scaled = slopes.assign(z=slopes["slope"] / np.sqrt(variance))[usable]
    z = scaled.pivot(index="replicate", columns="hypothesis", values="z")
    known, values = z.notna().to_numpy(dtype=float), z.fillna(0).to_numpy()
    products, pairs = values @ values.T, known @ known.T
    for matrix in (products, pairs):
        np.fill_diagonal(matrix, 0)
    shift = p = np.nan
    if pairs.any():
        shift = np.sqrt(max(products.sum() / pairs.sum(), 0))
        # Whole data sets are flipped, since their taxa are correlated.
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (_FLIPS, len(z)))
        flipped = np.einsum("ij,ij->i", signs @ products, signs)
        p = (1 + np.sum(flipped >= products.sum() - 1e-9)) / (1 + _FLIPS)
    return {
        "truth_broken": any(shift > most and p <= level for most, level in LIMITS),
        "null_shift": shift,
        "null_shift_p": p,
        "design_effect": z.var().mean(),
    }
