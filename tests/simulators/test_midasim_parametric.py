"""The parametric mode, against R's MIDASim, SciPy's generalized gamma and closed forms."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import simlib
from simlib import InputError
from simlib.simulators.midasim import gengamma, shape

DATA = Path(__file__).parent / "data" / "midasim"
COUNTS, FIT, PRESENCE, EFFECT = (
    pd.read_csv(DATA / f"{name}.tsv", sep="\t", index_col=0)
    for name in (
        "synthetic_counts",
        "synthetic_parametric",
        "presence_probability",
        "modify_parametric_effect",
    )
)


@pytest.fixture(scope="module")
def model():
    return simlib.fit(COUNTS, "midasim-parametric")


@pytest.fixture(scope="module")
def with_rs_parameters(model):
    mu, sigma, q = (FIT[name].to_numpy().copy() for name in ("mu", "sigma", "Q"))
    return replace(model, mu=mu, sigma=sigma, q=q, quantiles=gengamma.quantile_table(sigma, q))


def log_likelihood(model, counts):
    chance = model.presence_probability(counts.sum(axis=1))
    return np.log(np.where(counts > 0, chance, 1 - chance)).sum(axis=0)


@pytest.mark.parametrize("k", [1 / 150, 0.3, 1, 7, 10_000])
def test_tails_match_scipy(k):
    tails = np.geomspace(1e-200, 0.5, 60)
    points = np.r_[special.gammaincinv(k, tails), special.gammainccinv(k, tails)]
    for x in points[points > 1e-300]:
        for upper, exact in ((False, special.gammainc), (True, special.gammaincc)):
            ours = gengamma.log_gamma_tail(k, special.gammaln(k), np.log(x), upper)
            assert ours == pytest.approx(np.log(exact(k, x)), abs=1e-8)


def test_tail_where_the_gamma_variable_underflows():
    k = 1 / 150
    ours = gengamma.log_gamma_tail(k, special.gammaln(k), -1800.0, False)
    assert ours == pytest.approx(-1800 * k - special.gammaln(k + 1))


def test_quantile_table_inverts_the_distribution_at_every_shape():
    q = np.r_[-np.geomspace(1e-4, 150, 40), np.geomspace(1e-4, 150, 40)]
    sigma = np.ones(80)
    for j, row in enumerate(gengamma.quantile_table(sigma, q).astype(float)):
        above = gengamma.exceedance(row, np.zeros(1), sigma[:1], q[[j]])[:, 0]
        np.testing.assert_allclose(-special.ndtri(above), gengamma.SCORES, atol=1e-4)


def test_moments_are_matched_at_every_shape():
    for q in np.r_[-np.geomspace(1e-4, 150, 15), np.geomspace(1e-4, 150, 15)]:
        for spread in np.log1p(np.geomspace(1e-5, 1e5, 15)):
            mu, sigma = shape.match_moments(q, -3.0, spread)
            k, scale = 1 / abs(q), np.copysign(sigma, q)
            first, second = (special.gammaln(k - a * scale) - special.gammaln(k) for a in (1, 2))
            assert mu + first == pytest.approx(-3, abs=1e-8)
            assert second - 2 * first == pytest.approx(spread, rel=1e-5)


def test_parameters_at_rs_shape_match_r():
    ours = [shape.match_moments(t.Q, np.log(t.mean_rel), np.log1p(t.cv2)) for t in FIT.itertuples()]
    np.testing.assert_allclose(np.array(ours)[:, 0], FIT.mu, atol=1e-6)
    np.testing.assert_allclose(np.array(ours)[:, 1], FIT.sigma, rtol=1e-8)


def test_presence_probability_matches_r(with_rs_parameters):
    ours = with_rs_parameters.presence_probability(COUNTS.sum(axis=1))
    np.testing.assert_allclose(ours, PRESENCE, atol=1e-5)


def test_fit_is_at_least_as_likely_as_rs(model):
    assert (log_likelihood(model, COUNTS) > FIT.loglik - 1e-3)[2:].all()


def test_taxa_without_zeros_match_the_third_moment(model):
    np.testing.assert_allclose(model.q[:2], FIT.Q[:2], atol=1e-3)


def test_fit_finds_the_global_optimum_on_ibd(shared, ibd):
    known = pd.read_csv(shared / "reference/midasim/ibd_parametric.tsv", sep="\t", index_col=0)
    ours = log_likelihood(simlib.fit(ibd, "midasim-parametric"), ibd)
    assert (ours - known.loglik_global).min() > -0.01
    # R scores a lognormal where |Q| < 0.001.
    assert (ours - known.loglik)[known.Q.abs() > 1e-3].min() > -1e-3


def test_exceedance_is_scipys_generalized_gamma(model):
    values, usable = np.geomspace(1e-4, 1, 9), np.abs(np.log(np.abs(model.q))) < 2
    q, sigma, mu = model.q[usable], model.sigma[usable], model.mu[usable]
    law = stats.gengamma(1 / np.abs(q), -np.sign(q) / sigma, scale=np.exp(mu))
    np.testing.assert_allclose(
        model.exceedance(values)[:, usable], law.sf(values[:, None]), atol=1e-9
    )


def test_tabulated_presence_is_the_exact_one(model):
    depths = np.random.default_rng(0).lognormal(9, 3, 200).round().clip(1)
    x, no_shift = np.log(depths), np.empty((0, 40))
    probits = gengamma.presence_probits(model.quantiles, model.mu, x, no_shift, x.argsort())
    np.testing.assert_allclose(special.ndtr(probits), model.presence_probability(depths), atol=2e-3)


def test_new_means_match_r(with_rs_parameters):
    changed = with_rs_parameters.modify(mean_abundance=10 * EFFECT.target_mean)
    np.testing.assert_allclose(changed.mu, EFFECT.mu, atol=1e-7)
    expected = EFFECT.filter(like="presence_N").T
    depths = expected.index.str.removeprefix("presence_N").astype(int)
    np.testing.assert_allclose(changed.presence_probability(depths), expected, atol=1e-5)


def test_locations_match_r_whatever_their_common_shift(with_rs_parameters):
    changed = with_rs_parameters.modify(location=FIT.mu + EFFECT.log_effect + 900)
    np.testing.assert_allclose(changed.mu, EFFECT.mu, atol=1e-7)


def test_locations_with_a_taxon_without_reads():
    model = simlib.fit(COUNTS.assign(t40=0), "midasim-parametric")
    np.testing.assert_allclose(model.modify(location=model.mu + 1).mu, model.mu)
    with pytest.raises(InputError, match="no reads of 't40'"):
        model.modify(location=FIT.mu)


def test_fold_changes_means_and_sample_means_are_one_modification(model):
    options = {"library_sizes": model.template.depths, "seed": 1}
    expected = model.modify(mean_abundance=EFFECT.target_mean).simulate(**options)
    for request in (
        {"log_fold_change": EFFECT.log_effect},
        {"sample_means": np.outer(np.arange(1, 61), EFFECT.target_mean)},
    ):
        np.testing.assert_allclose(model.simulate(**request, **options), expected, atol=1)


def test_a_mean_of_zero_removes_the_taxon(model):
    means = np.tile(model.template.mean_abundance, (200, 1))
    means[::2, 1] = 0
    present = model.simulate(sample_means=means, output="presence", seed=1).t02
    assert not present[::2].any()
    assert present[1::2].mean() > 0.95
    assert not model.modify(mean_abundance=means[0]).simulate(seed=1).t02.any()


def test_cells_follow_the_truncated_law_whatever_the_other_samples(model, monkeypatch):
    """Shallow samples beside deep ones, and the abundances before they are normalised."""
    cells = []
    rounding = type(model).to_counts
    monkeypatch.setattr(
        type(model), "to_counts", lambda *given: cells.extend(given[1:4]) or rounding(*given)
    )
    depths = np.tile([2000, 200_000], 4000)
    model.simulate(library_sizes=depths, seed=1)
    sample, taxon, abundance = cells
    p_values = []
    for depth in (2000, 200_000):
        chance = model.presence_probability([depth])[0]
        own = depths[sample] == depth
        np.testing.assert_allclose(np.bincount(taxon[own], minlength=40) / 4000, chance, atol=0.03)
        for j in range(0, 40, 4):
            above = model.exceedance(abundance[own & (taxon == j)])[:, j] / chance[j]
            p_values.append(stats.kstest(above, "uniform").pvalue)
    assert min(p_values) > 0.01 / len(p_values)


def test_sample_means_keep_the_copula(model):
    means = model.template.mean_abundance * np.random.default_rng(0).lognormal(0, 0.05, (3000, 40))
    counts = model.simulate(library_sizes=10**9, sample_means=means, seed=1).to_numpy()
    independent = replace(model, abundance_factor=np.eye(40, dtype=np.float32))
    control = independent.simulate(library_sizes=10**9, sample_means=means, seed=1).to_numpy()
    pairs = np.triu_indices(12, 1)
    gained = (stats.spearmanr(counts[:, :12])[0] - stats.spearmanr(control[:, :12])[0])[pairs]
    target = (model.abundance_factor.T @ model.abundance_factor)[pairs]
    assert np.corrcoef(gained, target)[0, 1] > 0.7


def test_requests_that_cannot_be_met_are_refused(model):
    with pytest.raises(InputError, match="Unknown modification of midasim-parametric 'prevalence'"):
        model.modify(prevalence=np.full(40, 0.5))
    with pytest.raises(InputError, match="cannot use richness"):
        model.simulate(richness=20)
    with pytest.raises(InputError, match="Give only one"):
        model.modify(location=FIT.mu, mean_abundance=FIT.mean_rel)
    with pytest.raises(InputError, match="zero or above"):
        model.modify(mean_abundance=FIT.mu)
    with pytest.raises(InputError, match="above zero"):
        model.exceedance([0.1, 0])
    with pytest.raises(InputError, match="'t40', of which the model has no reads"):
        simlib.fit(COUNTS.assign(t40=0), "midasim-parametric").simulate(sample_means=np.ones(40))
