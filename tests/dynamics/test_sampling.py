import numpy as np
import pytest
from scipy import stats

from simlib.dynamics.sampling import fill_multinomial


def draws(depth, weights, rows):
    counts = np.empty((rows, len(weights)), dtype=np.int64)
    tiled = np.tile(np.array(weights, dtype=float), (rows, 1))
    fill_multinomial(counts, np.full(rows, float(depth)), tiled, np.random.default_rng(depth))
    return counts


@pytest.mark.parametrize("depth", [1, 25, 60, 1000, 10**5, 10**8, 2**31])
def test_every_margin_is_binomial(depth):
    weights = np.array([0.17, 0, 1e-9, 0.6, 1e-4, 0.011, 0.2189, 0])
    counts = draws(depth, 7 * weights, 200_000)
    assert (counts.sum(axis=1) == depth).all()
    assert not counts[:, weights == 0].any()
    rng = np.random.default_rng(0)
    for column, share in zip(counts.T, weights / weights.sum(), strict=True):
        values, positions = np.unique(column, return_inverse=True)
        law = stats.binom(depth, share)
        below, mass = law.cdf(values - 1)[positions], law.pmf(values)[positions]
        uniform = below + mass * rng.random(len(column))
        edges = np.r_[0, 1e-4, 1e-3, np.linspace(0.01, 0.99, 50), 1 - 1e-3, 1 - 1e-4, 1]
        observed = np.histogram(uniform, edges)[0]
        assert stats.chisquare(observed, np.diff(edges) * len(column)).pvalue > 1e-4


def test_taxa_covary_as_in_a_multinomial_and_samples_do_not():
    shares = np.array([0.5, 0.02, 0.18, 0.3])
    counts = draws(200, shares, 100_000)
    expected = 200 * (np.diag(shares) - np.outer(shares, shares))
    np.testing.assert_allclose(np.cov(counts.T), expected, rtol=0.02, atol=0.1)
    for gap in (1, 128):
        assert np.abs(np.corrcoef(counts[gap:].T, counts[:-gap].T)[:4, 4:]).max() < 0.015
