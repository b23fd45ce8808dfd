import numpy as np
import pytest
from scipy.stats import norm, rankdata

from simlib.simulators import copula
from simlib.simulators.scores import normal_scores


def censored(latent, zero_shares):
    return np.where(latent > norm.ppf(zero_shares), np.exp(latent), 0)


def test_scores_are_normal_quantiles_of_midranks(table):
    values = table.to_numpy() / 7  # with ties
    scores = normal_scores(values)
    expected = norm.ppf((rankdata(values, axis=0) - 0.5) / len(values))
    np.testing.assert_allclose(scores[values > 0], expected[values > 0])
    zeros = values[:, 45] == 0
    below = norm.expect(ub=norm.ppf(zeros.mean()), conditional=True)
    np.testing.assert_allclose(scores[zeros, 45], below)


@pytest.mark.parametrize("correlation", [-0.4, 0.0, 0.3, 0.8])
@pytest.mark.parametrize("zero_shares", [(0, 0), (0, 0.7), (0.5, 0.8)])
def test_latent_correlation_is_recovered(correlation, zero_shares):
    covariance = [[1, correlation], [correlation, 1]]
    latent = np.random.default_rng(1).multivariate_normal([0, 0], covariance, 40_000)
    found = copula.latent_correlations(censored(latent, zero_shares), 2)
    np.testing.assert_allclose(found, covariance, atol=0.025)


@pytest.mark.parametrize("landmarks", [200, 150])
def test_loadings_recover_a_factor_model(monkeypatch, landmarks):
    monkeypatch.setattr(copula, "LANDMARKS", landmarks)
    rng = np.random.default_rng(1)
    true = rng.uniform(-0.6, 0.6, (200, 2))
    own = np.sqrt(1 - (true**2).sum(axis=1))
    latent = rng.normal(size=(1500, 2)) @ true.T + own * rng.normal(size=(1500, 200))
    loadings = copula.fit_loadings(censored(latent, rng.uniform(0, 0.7, 200)))
    error = (loadings @ loadings.T - true @ true.T)[np.triu_indices(200, 1)]
    assert np.abs(error).mean() < 0.025
