"""Least squares for many responses that share one design."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from simlib.arrays import Floats

# A standard error of zero is computed as rounding noise, whose ratio to an effect means nothing.
ROUNDING = 1e-11


class Fit(NamedTuple):
    coefficients: Floats  # design columns by responses
    errors: Floats  # classical standard errors; NaN for a response that the design fits exactly
    residuals: Floats
    degrees_of_freedom: int


def projector(design: Floats) -> Floats:
    """The matrix that turns a response into its coefficients."""
    q, r = np.linalg.qr(design)
    return np.linalg.solve(r, q.T)


def least_squares(design: Floats, responses: Floats) -> Fit:
    weights = projector(design)
    coefficients = weights @ responses
    residuals = responses - design @ coefficients
    degrees_of_freedom = design.shape[0] - design.shape[1]
    spread = np.sqrt(column_squares(residuals) / degrees_of_freedom)
    spread[spread < ROUNDING] = np.nan
    errors = np.outer(np.linalg.norm(weights, axis=1), spread)
    return Fit(coefficients, errors, residuals, degrees_of_freedom)


def column_squares(matrix: Floats) -> Floats:
    return np.einsum("ij,ij->j", matrix, matrix)


def two_sided_t(statistic: Floats, degrees_of_freedom: Floats | int) -> Floats:
    return 2 * stdtr(degrees_of_freedom, -np.abs(statistic))


def t_test(effect: Floats, error: Floats, degrees_of_freedom: Floats | int) -> dict[str, Floats]:
    """The result columns of a t-test."""
    statistic = effect / error
    p = two_sided_t(statistic, degrees_of_freedom)
    return {"effect": effect, "p": p, "se": error, "statistic": statistic}


def centred_log_ratio(positive: Floats) -> Floats:
    logs = np.log(positive)
    return logs - logs.mean(axis=1, keepdims=True)
