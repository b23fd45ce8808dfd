"""LOCOM's logistic regressions, for every taxon under every permutation of a block.

Samples with the same row of the design are summed into one pattern, so a design of factors costs
the same at any sample size. Taxa are solved a tile at a time, one in each lane of the processor's
vectors. The compiler vectorises a loop over lanes only if it has no calls and no inner loops:
hence an `expit` of our own, and a number of coefficients that is fixed when compiling.
"""

from math import log
from typing import NamedTuple

import numpy as np
from numba import njit

from simlib.arrays import Bools, Floats, Ints

LANES = 24  # with fewer, the compiler unrolls the loops of small designs into scalar code
MOST_STEPS = 50
TOLERANCE = 1e-6
LONGEST_MEAN_STEP = 5.0  # past it, the fit starts again from zero

_LN2 = log(2)
# Adding this rounds to a whole number k, and leaves 2^k's exponent field in the lowest bits.
_ROUNDER = 1.5 * 2**52 + 1023

# A division by zero must give a step that is not finite, rather than an exception.
_inlined = njit(inline="always", error_model="numpy")


class Taxa(NamedTuple):
    """The responses. Arrays over taxa end in the axes (tile, lane)."""

    successes: Floats  # by sample or pattern first
    failures: Floats  # the reference taxon's counts, by sample or pattern
    firth: Floats  # 1 where the correction applies, else 0


def tiled(values: Floats) -> Floats:
    """Split the last axis into tiles, filling the last tile with copies of the last taxon."""
    n_taxa = values.shape[-1]
    padded = values.take(np.arange(n_taxa + -n_taxa % LANES), axis=-1, mode="clip")
    return padded.reshape(*values.shape[:-1], -1, LANES)


@_inlined
def expit(eta: float) -> float:
    """With exp(eta) = 2^k exp(r), and the (5, 5) Pade approximant, exact to rounding, for r."""
    eta = min(max(eta, -600.0), 600.0)
    rounded = eta * (1 / _LN2) + _ROUNDER
    r = eta - (rounded - _ROUNDER) * _LN2
    power = np.int64(np.float64(rounded).view(np.int64) << 52).view(np.float64)
    square = r * r
    even = 30240 + square * (3360 + square * 30)
    odd = r * (15120 + square * (420 + square))
    odds = power * (even + odd)
    return odds / (odds + (even - odd))


@_inlined
def _evaluate(
    size: int,
    rows: Floats,
    taxa: Taxa,
    tile: int,
    beta: Floats,
    score: Floats,
    information: Floats,
    skew: Floats,
) -> None:
    """The binomial score, the lower triangle of the information, and weights for `_add_firth`."""
    for a in range(size):
        for lane in range(LANES):
            score[a, lane] = 0.0
        for b in range(size):
            for lane in range(LANES):
                information[a, b, lane] = -1.0 if a == b else 0.0  # as in the original
    for p in range(len(rows)):
        for lane in range(LANES):
            eta = 0.0
            for a in range(size):
                eta += rows[p, a] * beta[a, lane]
            mean = expit(eta)
            successes = taxa.successes[p, tile, lane]
            expected = (successes + taxa.failures[p]) * mean
            variance = expected * (1 - mean)
            skew[p, lane] = variance * (0.5 - mean)
            for a in range(size):
                score[a, lane] += rows[p, a] * (successes - expected)
                for b in range(size):
                    if b <= a:
                        information[a, b, lane] += rows[p, a] * rows[p, b] * variance


@_inlined
def _invert(size: int, matrix: Floats) -> None:
    """Gauss-Jordan elimination in place, of symmetric matrices given by their lower triangles."""
    for lane in range(LANES):
        for a in range(size):
            for b in range(size):
                if b < a:
                    matrix[b, a, lane] = matrix[a, b, lane]
    for pivot in range(size):
        for lane in range(LANES):
            scale = 1 / matrix[pivot, pivot, lane]
            matrix[pivot, pivot, lane] = 1.0
            for b in range(size):
                matrix[pivot, b, lane] *= scale
            for a in range(size):
                if a != pivot:
                    factor = matrix[a, pivot, lane]
                    matrix[a, pivot, lane] = 0.0
                    for b in range(size):
                        matrix[a, b, lane] -= factor * matrix[pivot, b, lane]


@_inlined
def _add_firth(
    size: int, rows: Floats, firth: Floats, inverse: Floats, skew: Floats, score: Floats
) -> None:
    for p in range(len(rows)):
        for lane in range(LANES):
            leverage = 0.0
            for a in range(size):
                for b in range(size):
                    if b <= a:
                        times = 1.0 if a == b else 2.0
                        leverage += times * rows[p, a] * rows[p, b] * inverse[a, b, lane]
            correction = firth[lane] * skew[p, lane] * leverage
            for a in range(size):
                score[a, lane] += rows[p, a] * correction


@_inlined
def _step(size: int, inverse: Floats, score: Floats, beta: Floats, moving: Floats) -> bool:
    """Move the lanes that have not converged, and return whether any still has not."""
    left = 0
    for lane in range(LANES):
        live = moving[lane] != 0
        length = 0.0
        small = True
        for a in range(size):
            step = 0.0
            for b in range(size):
                step += inverse[a, b, lane] * score[b, lane]
            step = step if live else 0.0
            length += abs(step)
            small &= abs(step) < TOLERANCE
            beta[a, lane] += step
        for a in range(size):
            beta[a, lane] = beta[a, lane] if length <= LONGEST_MEAN_STEP * size else 0.0
        moving[lane] = 0.0 if small else 1.0
        left += not small
    return left > 0


@njit(cache=True, error_model="numpy", fastmath={"contract"})
def fit(columns: tuple[int, ...], rows: Floats, taxa: Taxa, start: Floats) -> tuple[Floats, Bools]:
    """Return the coefficients, shaped as `start` (coefficient, tile, lane), and which converged.

    `columns` has an item for each column of `rows`: the length of a tuple is part of its type.
    """
    size = len(columns)
    fitted = np.empty_like(start)
    converged = np.empty(taxa.firth.shape, np.bool_)
    beta = np.empty((size, LANES))
    score = np.empty((size, LANES))
    information = np.empty((size, size, LANES))
    skew = np.empty((len(rows), LANES))
    moving = np.empty(LANES)
    for tile in range(len(taxa.firth)):
        corrected = False
        for lane in range(LANES):
            corrected |= taxa.firth[tile, lane] != 0
            moving[lane] = 1.0
            for a in range(size):
                beta[a, lane] = start[a, tile, lane]
        for _ in range(MOST_STEPS):
            _evaluate(size, rows, taxa, tile, beta, score, information, skew)
            _invert(size, information)
            if corrected:
                _add_firth(size, rows, taxa.firth[tile], information, skew, score)
            if not _step(size, information, score, beta, moving):
                break
        for lane in range(LANES):
            converged[tile, lane] = moving[lane] == 0
            for a in range(size):
                fitted[a, tile, lane] = beta[a, lane]
    return fitted, converged


class Design(NamedTuple):
    """A design whose column 1 is to be shuffled, with codes for the values that repeat."""

    rows: Floats
    x_codes: Ints  # by sample; equal where column 1 is
    z_codes: Ints  # by sample; equal where all the other columns are
    by_z: Ints  # the samples, sorted by `z_codes`


@njit(cache=True)
def _sum_patterns(design: Design, order: Ints, taxa: Taxa, rows: Floats, sums: Taxa) -> int:
    """Fill `rows` with the distinct rows of the shuffled design, and return their number."""
    n_samples = len(order)
    successes = taxa.successes.reshape(n_samples, -1)
    summed = sums.successes.reshape(n_samples, -1)
    latest = np.full(n_samples, -1)  # the last pattern made with each value of x
    n_patterns, group, first_of_group = 0, -1, 0
    for i in design.by_z:
        if design.z_codes[i] != group:
            group, first_of_group = design.z_codes[i], n_patterns
        code = design.x_codes[order[i]]
        p = latest[code]
        if p < first_of_group:
            p = latest[code] = n_patterns
            n_patterns += 1
            for a in range(rows.shape[1]):
                rows[p, a] = design.rows[order[i] if a == 1 else i, a]
            sums.failures[p] = 0.0
            summed[p] = 0.0
        sums.failures[p] += taxa.failures[i]
        for j in range(summed.shape[1]):
            summed[p, j] += successes[i, j]
    return n_patterns


@njit(cache=True)
def refit(
    columns: tuple[int, ...], design: Design, taxa: Taxa, start: Floats, orders: Ints
) -> tuple[Floats, Ints]:
    """Return coefficient 1 by permutation and taxon, and how many of each taxon's fits failed."""
    slopes = np.empty((len(orders), taxa.firth.size))
    failed = np.zeros(taxa.firth.size, np.int64)
    rows = np.empty_like(design.rows)
    sums = Taxa(np.empty_like(taxa.successes), np.empty_like(taxa.failures), taxa.firth)
    for b in range(len(orders)):
        n_patterns = _sum_patterns(design, orders[b], taxa, rows, sums)
        fitted, converged = fit(columns, rows[:n_patterns], sums, start)
        for tile in range(len(converged)):
            for lane in range(LANES):
                slopes[b, tile * LANES + lane] = fitted[1, tile, lane]
                failed[tile * LANES + lane] += not converged[tile, lane]
    return slopes, failed
