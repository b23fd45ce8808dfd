"""Linear models with a random intercept for each subject, fitted to many responses at once."""

from collections.abc import Callable

import numpy as np

from simlib.arrays import Floats, Ints
from simlib.da.linear import Fit, least_squares
from simlib.errors import InputError

# The search is over asinh(subject SD / residual SD), up to a ratio of about 1,500.
GRID = np.linspace(0, 8, 17)


def random_intercept(design: Floats, subjects: Ints, responses: Floats) -> Fit:
    """REML estimates, with Satterthwaite's degrees of freedom from the observed information."""
    ordinary = least_squares(design, responses)
    noisy = ~np.isnan(ordinary.errors[0])
    # An orthonormal design and residuals in place of responses keep the Gram matrices well scaled.
    basis, triangle = np.linalg.qr(design)
    model = _Model(basis, subjects, ordinary.residuals[:, noisy])
    best = _minimise(model.deviance, noisy.sum())
    to_design = np.linalg.inv(triangle)
    shifts, variances = model.estimates(best, to_design)

    # Var(ln variance) has a part from the residual SD, and one from the ratio of the two SDs.
    # Both functions are even, so central differences hold at a ratio of zero too.
    step = 1e-3
    below, above = (model.estimates(best + side, to_design)[1] for side in (-step, step))
    slope = np.log(above / below) / (2 * step)
    bend = model.deviance(best - step) - 2 * model.deviance(best) + model.deviance(best + step)
    curvature = np.maximum(bend / step**2, 1e-6)

    coefficients, errors = ordinary.coefficients, ordinary.errors
    coefficients[:, noisy] += shifts
    errors[:, noisy] = np.sqrt(variances)
    degrees_of_freedom = np.full(errors.shape, float(model.residual_df))
    degrees_of_freedom[:, noisy] = np.maximum(1, 1 / (1 / model.residual_df + slope**2 / curvature))
    return Fit(coefficients, errors, responses - design @ coefficients, degrees_of_freedom)


class _Model:
    """Sums of squares of (design, response) within subjects, and between those of each size."""

    def __init__(self, design: Floats, subjects: Ints, responses: Floats) -> None:
        columns = design.shape[1]
        values = np.column_stack([design, responses])
        sizes = np.bincount(subjects)
        by_subject = values[np.argsort(subjects, kind="stable")]
        means = np.add.reduceat(by_subject, np.cumsum(sizes) - sizes) / sizes[:, None]
        deviations = values - means[subjects]
        between_only = columns - np.linalg.matrix_rank(deviations[:, :columns], tol=1e-8)
        if len(sizes) <= between_only:
            raise InputError(
                f"The {len(sizes)} subjects are too few to tell their variation from the terms "
                "that are constant within a subject. Add subjects or drop such covariates."
            )
        self.residual_df = len(design) - columns
        self.sizes, self.subjects_of_size = np.unique(sizes, return_counts=True)
        self.within = _grams(deviations, columns)
        self.between = np.stack([_grams(means[sizes == size], columns) for size in self.sizes], 1)

    def deviance(self, position: Floats) -> Floats:
        """Minus twice the restricted log-likelihood, with the residual variance profiled out."""
        inflation, factor = self._factorise(position)
        logs = 2 * np.log(factor.diagonal(axis1=1, axis2=2))
        determinants = np.log(inflation) @ self.subjects_of_size + logs[:, :-1].sum(axis=1)
        return determinants + self.residual_df * logs[:, -1]

    def estimates(self, position: Floats, to_design: Floats) -> tuple[Floats, Floats]:
        """Coefficients and their variances, as design columns by responses."""
        factor = self._factorise(position)[1]
        root = to_design @ np.linalg.inv(factor[:, :-1, :-1]).mT
        coefficients = np.einsum("jkl,jl->kj", root, factor[:, -1, :-1])
        return coefficients, (root**2).sum(axis=2).T * factor[:, -1, -1] ** 2 / self.residual_df

    def _factorise(self, position: Floats) -> tuple[Floats, Floats]:
        inflation = 1 + np.outer(np.sinh(position) ** 2, self.sizes)
        between = np.einsum("js,jskl->jkl", self.sizes / inflation, self.between)
        return inflation, np.linalg.cholesky(self.within + between)


def _grams(values: Floats, columns: int) -> Floats:
    """For each response, the Gram matrix of the first `columns` columns and that response."""
    design, responses = values[:, :columns], values[:, columns:]
    grams = np.empty((responses.shape[1], columns + 1, columns + 1))
    grams[:, :-1, :-1] = design.T @ design
    grams[:, -1, :-1] = grams[:, :-1, -1] = responses.T @ design
    grams[:, -1, -1] = (responses**2).sum(axis=0)
    return grams


def _minimise(function: Callable[[Floats], Floats], problems: int) -> Floats:
    """Refine each problem's best grid point, halving the spacing until it is below 1e-6."""
    values = np.array([function(np.full(problems, point)) for point in GRID])
    best, lowest = GRID[values.argmin(axis=0)], values.min(axis=0)
    for spacing in GRID[1] / 2.0 ** np.arange(1, 20):
        for trial in (np.abs(best - spacing), np.minimum(best + spacing, GRID[-1])):
            value = function(trial)
            best, lowest = np.where(value < lowest, trial, best), np.minimum(value, lowest)
    return best
