"""Negative-binomial dispersions of taxa, by the Cox-Reid adjusted profile likelihood."""

import numpy as np
from scipy.special import gammaln

from simlib.arrays import Floats, Ints

LOG2_GRID = np.arange(-12.0, 15.0)
FINE_GRID = np.linspace(LOG2_GRID[0], LOG2_GRID[-1], 32 * (len(LOG2_GRID) - 1) + 1)
BLOCK_CELLS = 30_000  # taxa are fitted in blocks that stay in the processor's cache

# The defaults of edgeR's estimateCommonDisp and estimateTagwiseDisp for GLMs.
LOG2_MOST_COMMON = 2
LOG2_REACH = 6
PRIOR_DEGREES_OF_FREEDOM = 10
FEWEST_READS = 5


def free_dispersions(counts: Ints) -> Floats:
    """Each taxon's own maximum, with log depth as the offset. Empty taxa get 1."""
    seen = counts.any(axis=0)
    dispersions = np.ones(counts.shape[1])
    dispersions[seen] = _maximise(adjusted_likelihoods(counts[:, seen], counts.sum(axis=1)))
    return dispersions


def moderated_dispersions(counts: Ints) -> Floats:
    """Dispersions kept near a common value and shrunk towards taxa of like abundance."""
    depths = counts.sum(axis=1)
    informative = counts.sum(axis=0) >= FEWEST_READS
    if not informative.any():
        return np.zeros(counts.shape[1])
    kept = counts[:, informative]
    likelihoods = adjusted_likelihoods(kept, depths)
    common = _maximise(likelihoods.sum(axis=0, keepdims=True), high=LOG2_MOST_COMMON)[0]

    neighbours = _mean_over_neighbours(likelihoods, (kept / depths[:, None]).mean(axis=0))
    weight = PRIOR_DEGREES_OF_FREEDOM / max(len(counts) - 1, 1)
    dispersions = np.full(counts.shape[1], common)
    dispersions[informative] = _maximise(
        likelihoods + weight * neighbours,
        low=np.log2(common) - LOG2_REACH,
        high=np.log2(common) + LOG2_REACH,
    )
    return dispersions


def adjusted_likelihoods(counts: Ints, depths: Ints) -> Floats:
    """Taxa by `LOG2_GRID`, up to a constant for each taxon. No taxon may be empty."""
    width = max(BLOCK_CELLS // len(counts), 1)
    blocks = (counts[:, start : start + width].T for start in range(0, counts.shape[1], width))
    return np.vstack([_profile(np.ascontiguousarray(block, float), depths) for block in blocks])


def _profile(counts: Floats, depths: Ints) -> Floats:
    taxa, samples = np.nonzero(counts)
    reads = counts[taxa, samples]
    rate = counts.sum(axis=1) / depths.sum()
    likelihoods = np.empty((len(counts), len(LOG2_GRID)))
    for column, dispersion in enumerate(2**LOG2_GRID):
        size = 1 / dispersion
        shifted = counts + size
        for _ in range(50):  # Newton steps in log rate, from the last dispersion's solution
            odds = np.outer(dispersion * rate, depths)
            failure = 1 / (1 + odds)
            success = odds * failure
            expected = shifted * success
            step = (counts - expected).sum(axis=1) / np.einsum("ji,ji->j", expected, failure)
            if np.abs(step).max() < 1e-5:
                break
            rate *= np.exp(np.clip(step, -1, 1))
        present = gammaln(reads + size) - gammaln(size) + reads * np.log(success[taxa, samples])
        likelihoods[:, column] = (
            np.bincount(taxa, present, len(counts))
            - size * np.log1p(odds).sum(axis=1)
            - 0.5 * np.log(size * success.sum(axis=1))
        )
    return likelihoods


def _maximise(likelihoods: Floats, low: float = -np.inf, high: float = np.inf) -> Floats:
    """The dispersion at the top of each row's cubic spline, within limits in log2."""
    from scipy.interpolate import CubicSpline

    candidates = np.unique(np.clip(FINE_GRID, low, high))
    basis = CubicSpline(LOG2_GRID, np.eye(len(LOG2_GRID)))(candidates)
    return 2 ** candidates[(likelihoods @ basis.T).argmax(axis=1)]


def _mean_over_neighbours(likelihoods: Floats, abundance: Floats) -> Floats:
    """A moving average over taxa in order of abundance, with edgeR's span."""
    n_taxa = len(abundance)
    half = int(min(1, (10 / n_taxa) ** 0.23) * n_taxa) // 2
    order = np.argsort(abundance, kind="stable")
    totals = np.cumulative_sum(likelihoods[order], axis=0, include_initial=True)
    rank = np.argsort(order)
    start, stop = np.maximum(rank - half, 0), np.minimum(rank + half + 1, n_taxa)
    return (totals[stop] - totals[start]) / (stop - start)[:, None]
