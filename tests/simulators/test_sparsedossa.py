from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import simlib

DEEP = 10**10  # so that no present taxon is missed


@pytest.fixture(scope="module")
def model(table):
    return simlib.fit(table, "sparsedossa", copula=True)


@pytest.mark.parametrize(
    ("name", "iterations", "median", "worst"), [("ibd", 3, 1e-3, 0.05), ("vaginal", 0, 1e-8, 1e-8)]
)
def test_marginals_match_the_packages(shared, name, iterations, median, worst):
    table = pd.read_csv(shared / f"templates/{name}.tsv", sep="\t", index_col=0)
    expected = pd.read_csv(shared / f"reference/simulators/{name}_taxon_fits.tsv", sep="\t")
    model = simlib.fit(table, "sparsedossa", iterations=iterations)
    np.testing.assert_allclose(model.absence, expected.sd2_pi0, atol=1e-8)
    np.testing.assert_allclose(model.mu, expected.sd2_mu, atol=1e-8)
    error = np.abs(model.sigma / expected.sd2_sigma - 1)
    assert error.median() < median
    assert error.max() < worst


def test_em_steps_remove_the_closure_from_sigma(table):
    rng = np.random.default_rng(1)
    true = replace(
        simlib.fit(table, "sparsedossa"),
        absence=np.full(50, 0.3),
        mu=np.r_[5, rng.normal(size=49)],
        sigma=np.r_[2, rng.uniform(0.5, 1.5, 49)],
    )
    counts = true.simulate(2000, library_sizes=DEEP, seed=1)
    start, fitted = (simlib.fit(counts, "sparsedossa", iterations=k) for k in (0, 3))
    np.testing.assert_allclose(fitted.absence, 0.3, atol=0.04)
    np.testing.assert_allclose(fitted.sigma, true.sigma, rtol=0.08)
    assert np.abs(start.sigma / true.sigma - 1).mean() > 0.2


def test_only_the_copula_correlates_taxa(table, model):
    def correlations(counts):
        logs = np.log(counts.to_numpy()[:, :12] + 0.5)
        centred = logs - logs.mean(axis=1, keepdims=True)
        return np.corrcoef(centred.T)[np.triu_indices(12, 1)]

    def agreement(fitted):
        return np.corrcoef(correlations(table), correlations(fitted.simulate(2000, seed=1)))[0, 1]

    assert agreement(model) > 0.7
    assert agreement(simlib.fit(table, "sparsedossa")) < 0.4


def test_spike_ins_move_prevalence_and_abundance_separately(model):
    spike = np.zeros(50)
    spike[30] = 1

    def observed(**effect):
        counts = model.simulate(6000, library_sizes=DEEP, seed=1, **effect).to_numpy()
        both = (counts[:, 30] > 0) & (counts[:, 0] > 0)
        ratio = np.log(counts[both, 30] / counts[both, 0])
        return np.array([logit((counts[:, 30] > 0).mean()), ratio.mean()])

    plain = observed()
    np.testing.assert_allclose(observed(log_fold_change=spike) - plain, [0, 1], atol=0.01)
    np.testing.assert_allclose(observed(presence_log_odds=spike) - plain, [1, 0], atol=0.12)


def test_log_normal_depths_yield_to_the_callers(table):
    model = simlib.fit(table, "sparsedossa", median_depth=50_000)
    depths = model.simulate(1001, seed=1).sum(axis=1)
    assert depths.median() == 50_000
    assert np.log(depths).std() == pytest.approx(np.log(table.sum(axis=1)).std(), rel=0.1)
    assert list(model.simulate(library_sizes=[10, 20], seed=1).sum(axis=1)) == [10, 20]


def test_taxon_of_one_sample_is_left_out(table):
    model = simlib.fit(table.assign(t3=np.eye(80, dtype=int)[0] * 500), "sparsedossa")
    assert not model.simulate(500, seed=1).t3.any()


def test_effects_that_empty_every_sample_are_refused(model):
    with pytest.raises(simlib.InputError, match="no taxon"):
        model.simulate(2, presence_log_odds=np.full(50, -50), seed=1)


@pytest.mark.parametrize(
    "option", [{"copula": "no"}, {"iterations": 200}, {"iterations": 1.5}, {"median_depth": 0}]
)
def test_bad_options_are_refused(table, option):
    with pytest.raises(simlib.InputError, match=next(iter(option))):
        simlib.fit(table, "sparsedossa", **option)
