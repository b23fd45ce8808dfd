"""Probit levels of taxa (theta) and samples (eta) that give wanted prevalence and richness.

Taxon j is present in sample i with probability Phi(theta_j + eta_i). A taxon that is always
present or always absent has an infinite theta.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from simlib.arrays import Floats
from simlib.errors import InputError

FIXED_WITHIN = 1e-10  # of a prevalence of 0 or 1
_CERTAIN = 8.0  # a probit past which the other outcome never occurs


def probits(prevalence: Floats) -> Floats:
    free = np.minimum(prevalence, 1 - prevalence) >= FIXED_WITHIN
    return ndtri(np.where(free, prevalence, np.round(prevalence)))


def solve_one(totals: Floats, others: Floats) -> Floats:
    """For each total, the level at which Phi(level + others) sums to it, or comes closest."""
    finite = others[np.isfinite(others)]
    if len(finite) == 0:
        return np.zeros(len(totals))
    share = (totals - np.count_nonzero(others == np.inf)) / len(finite)
    levels, repeats = np.unique(finite, return_counts=True)
    grid = np.linspace(-_CERTAIN - levels[-1], _CERTAIN - levels[0], 256)
    reached = ndtr(grid[:, None] + levels) @ repeats / len(finite)
    # On the probit scale the curve is nearly straight, so interpolation is as good as a search.
    edge = ndtr(_CERTAIN - 1)
    reached, share = (ndtri(np.clip(part, 1 - edge, edge)) for part in (reached, share))
    return np.interp(share, reached, grid)


def solve_both(prevalence: Floats, richness: Floats) -> tuple[Floats, Floats]:
    """Theta and eta by Newton's method, with one unknown for each distinct target."""
    theta = probits(prevalence)
    free = np.isfinite(theta)
    if not free.any() and np.allclose(richness, prevalence.sum()):
        return theta, np.zeros(len(richness))
    shares, taxon, taxa = np.unique(prevalence[free], return_inverse=True, return_counts=True)
    spare = richness - np.count_nonzero(theta == np.inf)
    sums, sample, samples = np.unique(spare, return_inverse=True, return_counts=True)
    cells = np.outer(samples, taxa)
    wanted = np.r_[shares * taxa * len(richness), sums * samples]
    split = len(shares)

    def evaluate(levels: Floats) -> tuple[float, Floats, Floats]:
        """A convex function whose gradient is the error in the margins, with its derivatives."""
        z = levels[split:, None] + levels[:split]
        mass, density = cells * ndtr(z), cells * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
        error = np.r_[mass.sum(axis=0), mass.sum(axis=1)] - wanted
        return (z * mass + density).sum() - wanted @ levels, error, density

    levels = np.r_[ndtri(shares), np.zeros(len(sums))]
    value, error, density = evaluate(levels)
    for _ in range(100):
        if (np.abs(error) < 1e-7 * np.r_[taxa, samples]).all():
            theta[free] = levels[:split][taxon]
            return theta, levels[split:][sample]
        step = _newton_step(error, density)
        step /= max(1, np.abs(step).max() / 2)
        for _ in range(20):
            trial = evaluate(levels - step)
            if trial[0] <= value + 1e-11 * cells.sum():
                break
            step /= 2
        levels, (value, error, density) = levels - step, trial
    raise InputError(
        "No table has both this prevalence and this richness. Make the richness less uneven, "
        "or set only one of the two."
    )


def _newton_step(error: Floats, density: Floats) -> Floats:
    """Eliminate the samples, whose block of the Hessian is diagonal."""
    by_taxon, by_sample = np.split(error, [density.shape[1]])
    # Only theta + eta is identified, so the Hessian needs a ridge.
    taxon_slope, sample_slope = (density.sum(axis=axis) * (1 + 1e-9) + 1e-12 for axis in (0, 1))
    scaled = density / sample_slope[:, None]
    hessian = np.diag(taxon_slope) - density.T @ scaled
    theta = np.linalg.solve(hessian, by_taxon - by_sample @ scaled)
    return np.r_[theta, by_sample / sample_slope - scaled @ theta]
