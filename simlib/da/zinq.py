"""ZINQ: a test of presence and five tests of the non-zero quantiles, combined."""

from functools import cache
from itertools import pairwise

import numpy as np
from numpy.polynomial import Chebyshev
from numpy.polynomial.legendre import leggauss
from scipy.special import ndtr, ndtri

from simlib.arrays import Floats
from simlib.da.firth import firth_test
from simlib.da.linear import column_squares, standardise, two_sided_z
from simlib.da.masked import MaskedDesign
from simlib.da.method import Method
from simlib.da.problem import Columns, Problem, on_arrays
from simlib.da.quantile_regression import below_quantiles
from simlib.normals import normal_density

LEVELS = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
# Past this many standard deviations, no two of the quantile tests reject together.
FAR = 13.0


def zinq(problem: Problem) -> Columns:
    present = problem.counts > 0
    effect, statistic = firth_test(problem.design, present)
    scores = _rank_scores(problem)
    marginal = two_sided_z(np.column_stack([np.sqrt(statistic), scores]))
    return {
        "effect": effect,
        "p": min_p(marginal.min(axis=1)),
        "p_cauchy": cauchy(marginal, 1 - present.mean(axis=0)),
        "statistic_presence": statistic,
        "p_presence": marginal[:, 0],
    } | {f"z_{100 * level:.0f}": z for level, z in zip(LEVELS, scores.T, strict=True)}


def _rank_scores(problem: Problem) -> Floats:
    """Taxa by levels; NaN where the design is not of full rank over the non-zero samples."""
    design = standardise(problem.design)
    x, nuisance = design[:, 1:2], np.delete(design, 1, axis=1)
    present = (problem.counts > 0).astype(float)
    masked = MaskedDesign(nuisance, present)
    contrasts = (x - nuisance @ masked.coefficients(x * present).T) * present
    squares = column_squares(contrasts)
    testable = masked.estimable.all(axis=1) & (squares > 1e-11 * len(x))
    below = below_quantiles(nuisance, problem.proportions.T[testable], LEVELS)
    scores = np.full((len(testable), len(LEVELS)), np.nan)
    # A contrast sums to zero, so the level itself drops out of sum c (level - below).
    scores[testable] = -np.einsum("jli,ji->jl", below, contrasts.T[testable])
    return scores / np.sqrt(np.outer(squares, LEVELS * (1 - LEVELS)))


def min_p(smallest: Floats) -> Floats:
    """The null probability that one of the six p-values is this small."""
    threshold = np.minimum(-ndtri(smallest / 2), FAR)
    quantile_part = smallest * _effective_tests()(threshold)
    return np.minimum(1, smallest + (1 - smallest) * quantile_part)


@cache
def _effective_tests() -> Chebyshev:
    """P(any |Z| > c) / P(one |Z| > c) for the quantile scores: smooth in c, from 1 up to 5."""
    nodes, weights = leggauss(64)

    def ratio(thresholds: Floats) -> Floats:
        # The scores are a Markov chain. Add up the chances of first leaving (-c, c) at each level.
        c = thresholds[:, None]
        z = c * nodes
        mass = c * weights * normal_density(z)
        first_exits = np.zeros(len(c))
        for low, high in pairwise(LEVELS):
            correlation = np.sqrt(low * (1 - high) / (high * (1 - low)))
            mean, sd = correlation * z, np.sqrt(1 - correlation**2)
            first_exits += (mass * (ndtr((mean - c) / sd) + ndtr((-mean - c) / sd))).sum(axis=1)
            transition = normal_density((z[:, None, :] - mean[:, :, None]) / sd) / sd
            mass = c * weights * np.einsum("ca,cab->cb", mass, transition)
        return 1 + first_exits / two_sided_z(thresholds)

    return Chebyshev.interpolate(ratio, 60, domain=[0, FAR])


def cauchy(marginal: Floats, zero_share: Floats) -> Floats:
    """The Cauchy combination of taxa by p-values: that of presence, then those of the levels."""
    tails = np.minimum(LEVELS, 1 - LEVELS)
    weights = np.column_stack([zero_share, np.outer(1 - zero_share, tails / tails.sum())])
    statistic = (weights / np.tan(np.pi * np.maximum(marginal, 1e-300))).sum(axis=1)
    return np.arctan2(1, statistic) / np.pi


METHOD = Method(
    "zinq",
    "ZINQ",
    on_arrays(zinq),
    "relative",
    "log odds ratio of presence",
    "Ling et al. (2021), Microbiome 9:181",
    follows="ZINQ 2.0",
    departures=(
        "It settles by rule the ties that the package leaves to rounding, and integrates MinP "
        "where the package simulates it, so p-values differ taxon by taxon. It tests proportions "
        "and adjusts by Benjamini-Hochberg; the package leaves both choices to its user."
    ),
    gives_direction=False,  # the effect describes presence alone
    pace="medium",
)
