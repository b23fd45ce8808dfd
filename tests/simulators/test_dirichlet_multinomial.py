import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import simlib

NAME = "dirichlet-multinomial"
ALPHA = np.array([5, 2, 1, 0.3, 0.05])


def draws(alpha, n, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.multinomial(rng.integers(500, 5000, n), rng.dirichlet(alpha, n)))


@pytest.mark.parametrize("scale", [0.1, 1, 1000])
def test_fit_maximises_scipys_likelihood(scale):
    counts = draws(ALPHA * scale, 300)

    def loss(log_alpha):
        law = stats.dirichlet_multinomial(np.exp(log_alpha), counts.sum(axis=1).to_numpy())
        return -law.logpmf(counts.to_numpy()).sum()

    best = optimize.minimize(loss, np.log(ALPHA * scale), method="Powell", tol=1e-9)
    model = simlib.fit(counts, NAME)
    assert model.converged
    assert loss(np.log(model.alpha)) < best.fun + 1e-6
    np.testing.assert_allclose(model.alpha, np.exp(best.x), rtol=0.01)


@pytest.mark.parametrize(
    ("template", "column", "theta"),
    [("ibd", "dm_alpha_mle", 0.0359476), ("vaginal", "dm_alpha", 0.10861975)],
)
def test_fit_to_the_papers_templates(shared, template, column, theta):
    counts, known = (
        pd.read_csv(shared / path, sep="\t", index_col=0)
        for path in (f"templates/{template}.tsv", f"reference/simulators/{template}_taxon_fits.tsv")
    )
    model = simlib.fit(counts, NAME)
    np.testing.assert_allclose(model.alpha, known[column], rtol=1e-6)
    assert model.overdispersion == pytest.approx(theta, rel=1e-6)


def test_counts_without_overdispersion_are_reported_and_stay_multinomial():
    model = simlib.fit(pd.DataFrame(np.tile([600, 300, 100], (20, 1))), NAME)
    assert not model.converged
    counts = model.simulate(4000, seed=1)
    np.testing.assert_allclose(counts.var(), [240, 210, 90], rtol=0.08)


@pytest.mark.parametrize("correlation", [0, 0.6, 1])
def test_draws_have_the_dirichlet_multinomials_moments(correlation):
    model = simlib.fit(draws(ALPHA, 100), NAME)
    subjects = np.repeat(np.arange(20_000), 2)
    counts = model.simulate(
        library_sizes=100, subjects=subjects, subject_correlation=correlation, seed=1
    )
    law = stats.dirichlet_multinomial(model.alpha, 100)
    np.testing.assert_allclose(counts.mean(), law.mean(), rtol=0.05)
    np.testing.assert_allclose(counts.var(), law.var(), rtol=0.12)


def test_fold_changes_multiply_the_drawn_proportions():
    model = simlib.fit(draws(ALPHA, 100), NAME)
    change = np.array([0, 1, 0, -2, 0])
    plain, planted = (
        model.simulate(20, library_sizes=10**12, log_fold_change=c, output="proportions", seed=1)
        for c in (None, change)
    )
    expected = plain * np.exp(change)
    np.testing.assert_allclose(planted, expected.div(expected.sum(axis=1), axis=0), atol=1e-5)
