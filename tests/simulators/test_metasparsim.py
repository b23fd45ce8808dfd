from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar
from scipy.stats import nbinom

import simlib
from simlib.simulators.dispersion import free_dispersions, moderated_dispersions
from simlib.simulators.metasparsim import gmpr

DATA = Path(__file__).parent / "data"


def read(path):
    return pd.read_csv(path, sep="\t", index_col=0)


def test_gmpr_matches_gunifrac_and_falls_back_to_depth():
    counts = read(DATA / "competitors/small_counts.tsv").to_numpy()
    expected = read(DATA / "competitors/small_gmpr.tsv").gmpr.to_numpy(copy=True)
    log_depth = np.log(counts.sum(axis=1))
    assert np.isnan(expected[15])
    expected[15] = np.exp(log_depth[15] - log_depth.mean())
    with pytest.warns(UserWarning, match="1 of 24 samples"):
        np.testing.assert_allclose(gmpr(counts), expected, rtol=1e-7)


def test_gmpr_matches_gunifrac_on_ibd(shared, ibd):
    expected = read(shared / "reference/simulators/ibd_gmpr.tsv").gmpr
    np.testing.assert_allclose(gmpr(ibd.to_numpy()), expected, rtol=1e-7)


def test_moderated_dispersions_follow_edger():
    counts = read(DATA / "midasim/synthetic_counts.tsv").to_numpy()
    expected = read(DATA / "competitors/edger_dispersions.tsv").tagwise
    np.testing.assert_allclose(moderated_dispersions(counts), expected, rtol=0.04)


@pytest.mark.parametrize("taxon", [0, 20, 40])
def test_free_dispersion_maximises_the_adjusted_likelihood(table, taxon):
    reads, depths = table.iloc[:, taxon].to_numpy(), table.sum(axis=1).to_numpy()

    def loss(log_dispersion):
        size = np.exp(-log_dispersion)
        best = minimize_scalar(
            lambda rate: -nbinom.logpmf(reads, size, size / (size + np.exp(rate) * depths)).sum(),
            bounds=(-15, 1),
        )
        means = np.exp(best.x) * depths
        return best.fun + 0.5 * np.log((means / (1 + means / size)).sum())

    expected = np.exp(minimize_scalar(loss, bounds=(-4, 6), options={"xatol": 1e-3}).x)
    assert free_dispersions(table.to_numpy())[taxon] == pytest.approx(expected, rel=0.015)


def test_fit_recovers_a_gamma_model():
    rng = np.random.default_rng(1)
    mean, variability = rng.uniform(1, 3, 100), rng.uniform(0.3, 3, 100)
    abundance = rng.gamma(1 / variability, mean * variability, (1500, 100))
    counts = rng.multinomial(20_000, abundance / abundance.sum(axis=1, keepdims=True))
    options = {"intensity": "proportions", "dispersion": "free"}
    model = simlib.fit(pd.DataFrame(counts), "metasparsim", **options)
    again = simlib.fit(model.simulate(seed=1), "metasparsim", **options)
    for fitted in (model, again):
        np.testing.assert_allclose(fitted.intensity, mean / mean.sum(), rtol=0.2)
        assert np.median(fitted.variability / variability) == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize("option", ["intensity", "dispersion"])
def test_unknown_estimator_is_refused(table, option):
    with pytest.raises(simlib.InputError, match=f"Unknown {option}"):
        simlib.fit(table, "metasparsim", **{option: "best"})
