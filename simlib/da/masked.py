"""Least squares for each taxon over the samples in which it is present."""

import numpy as np

from simlib.arrays import Floats
from simlib.da.linear import standardise, weighted_grams


class MaskedDesign:
    """`present` is samples by taxa, 0 or 1.

    As in R's `lm`, a column that is a combination of earlier ones over a taxon's samples is
    dropped from that taxon's fit. Its coefficient is 0, and `estimable` is False there.
    """

    def __init__(self, design: Floats, present: Floats) -> None:
        self.standard = standardise(design)
        # Gauss-Jordan inversion of all Gram matrices together, skipping empty pivots.
        swept = weighted_grams(present.T, self.standard)
        self.estimable = np.empty(swept.shape[:2], dtype=bool)  # taxa by columns
        for k in range(design.shape[1]):
            self.estimable[:, k] = swept[:, k, k] > 1e-11 * len(design)
            reciprocal = 1 / np.where(self.estimable[:, k], swept[:, k, k], np.inf)
            row = swept[:, k] * reciprocal[:, None]
            swept -= swept[:, :, k, None] * row[:, None, :]
            swept[:, k] = swept[:, :, k] = row
            swept[:, k, k] = -reciprocal
        scales = design[:, 1:].std(axis=0)
        to_design = np.diag(np.append(1, 1 / scales))
        to_design[0, 1:] = -design[:, 1:].mean(axis=0) / scales
        self.solver = to_design @ -swept

    def coefficients(self, responses: Floats) -> Floats:
        """Taxa by design columns, for responses that are 0 wherever the taxon is absent."""
        return np.einsum("jkl,jl->jk", self.solver, responses.T @ self.standard)
