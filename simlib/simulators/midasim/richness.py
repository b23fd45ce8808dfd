"""Richness as a smooth, increasing function of depth."""

import numpy as np

from simlib.arrays import Floats, Ints

_KNOTS = 10
_PENALTIES = np.logspace(0, 6, 13)
_LEAST_SPAN = 0.2  # in log depth; a rarefied table says nothing about the slope


def fit_curve(depths: Ints, richness: Ints) -> Floats:
    """Two rows, log depth and log richness, at the knots of a monotone penalised spline."""
    from scipy.optimize import nnls

    x, y = np.log(depths), np.log(richness)
    if np.ptp(x) < _LEAST_SPAN:
        return np.array([[0, 1], np.full(2, np.log(richness.mean()))])
    knots = np.linspace(x.min(), x.max(), _KNOTS)
    # The coefficients are the height at the first knot and the rise over each interval.
    ramps = np.clip((x[:, None] - knots[:-1]) / np.diff(knots), 0, 1)
    basis = np.c_[np.ones(len(x)), ramps]
    bends = np.diff(np.eye(_KNOTS)[1:], axis=0)
    gram = basis.T @ basis

    def cross_validation(penalty: float) -> float:
        inverse = np.linalg.inv(gram + penalty * bends.T @ bends)
        residual = y - basis @ (inverse @ (y @ basis))
        return residual @ residual / (len(x) - np.trace(inverse @ gram)) ** 2

    weight = np.sqrt(min(_PENALTIES, key=cross_validation))
    rises, _ = nnls(np.r_[basis, weight * bends], np.r_[y, np.zeros(len(bends))])
    # A fit to logs gives the geometric mean, which would make simulated tables too sparse.
    rises[0] += np.log(richness.sum() / np.exp(basis @ rises).sum())
    return np.array([knots, np.cumsum(rises)])


def predict(curve: Floats, depths: Ints) -> Floats:
    """Richness at each depth, continuing the curve straight beyond its ends."""
    knots, heights = curve
    x = np.log(depths)
    piece = np.clip(np.searchsorted(knots, x) - 1, 0, len(knots) - 2)
    slopes = np.diff(heights) / np.diff(knots)
    log_richness = heights[piece] + slopes[piece] * (x - knots[piece])
    return np.exp(np.clip(log_richness, 0, x))
