import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

from simlib import da
from simlib.da.firth import firth_test
from simlib.da.quantile_regression import below_quantiles
from simlib.da.zinq import LEVELS, cauchy, min_p


def test_presence_part_equals_r(original):
    result, expected = original.run("zinq"), original.read("zinq")
    assert_allclose(result["statistic_presence"], expected["stat_logistic"], atol=1e-3)
    has_zeros = (original.counts == 0).any()
    assert_allclose(result["effect"][has_zeros], expected["effect_logistic"][has_zeros], atol=1e-4)
    assert result["p"].isna().tolist() == expected["p"].isna().tolist()


def test_quantile_part_equals_r_where_the_fit_is_unique(original):
    result, expected = original.run("zinq"), original.read("zinq_quantiles")
    unique = expected["unique"].to_numpy() == 1
    scores = result.filter(like="z_").to_numpy().ravel()
    assert_allclose(scores[unique], expected["z_strict"][unique], atol=1e-6)
    whole = unique.reshape(-1, len(LEVELS)).all(axis=1)
    assert whole.any()
    assert_allclose(result["p"][whole], original.read("zinq")["p_exact_strict"][whole], atol=1e-3)


def test_combinations_equal_r(original):
    expected = original.read("zinq")
    marginal = expected.filter(regex="^p_(logistic|tau)").to_numpy()
    assert_allclose(min_p(marginal.min(axis=1)), expected["p_exact"], rtol=1e-5)
    assert_allclose(min_p(marginal.min(axis=1)), expected["p"], atol=0.02)
    zero_share = (original.counts == 0).mean().to_numpy()
    assert_allclose(cauchy(marginal, zero_share), expected["p_cauchy"], atol=1e-6)


def test_min_p_tends_to_bonferroni():
    assert_allclose(min_p(np.array([0, 1e-200, 1e-30, 1])), [0, 6e-200, 6e-30, 1], rtol=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_quantile_fits_equal_linear_programming(seed):
    """Odd seeds have many tied responses and repeated rows, which make the simplex degenerate."""
    rng = np.random.default_rng(seed)
    n, covariates = 40, seed // 2
    z = rng.integers(0, 3, (n, covariates)) if seed % 2 else rng.normal(size=(n, covariates))
    y = rng.integers(1, 5, n) / 7 if seed % 2 else rng.lognormal(size=n)
    design = np.column_stack([np.ones(n), z])
    for level, below in zip(LEVELS, below_quantiles(design, y[None], LEVELS)[0], strict=True):
        # A slightly lower level picks the lowest of equally good fits.
        costs = np.repeat([0, level - 1e-5, 1 - level + 1e-5], [design.shape[1], n, n])
        bounds = [(None, None)] * design.shape[1] + [(0, None)] * 2 * n
        equations = np.hstack([design, np.eye(n), -np.eye(n)])
        best = optimize.linprog(costs, A_eq=equations, b_eq=y, bounds=bounds)
        # The best fit that keeps our points on their sides must be as good.
        bounds[-2 * n :] = [(0, 0 if fixed else None) for fixed in [*below, *~below]]
        ours = optimize.linprog(costs, A_eq=equations, b_eq=y, bounds=bounds)
        assert ours.fun == pytest.approx(best.fun, abs=1e-8)
        assert seed % 2 or below.tolist() == (best.x[-n:] > 1e-9).tolist()


def test_a_tied_fit_takes_the_lower_order_statistic():
    below = below_quantiles(np.ones((20, 1)), np.arange(20.0, 0, -1)[None], LEVELS)
    assert below.sum(axis=2).tolist() == [[1, 4, 9, 14, 17]]


def test_firth_adds_a_half_to_each_cell_of_a_separated_table():
    x = np.repeat([0.0, 1], [12, 8])
    effect, _ = firth_test(np.column_stack([np.ones(20), x]), (x == 1)[:, None])
    assert effect == pytest.approx(np.log(8.5 / 0.5 * 12.5 / 0.5), abs=1e-5)


def test_firth_equals_a_general_optimiser_with_several_covariates():
    rng = np.random.default_rng(5)
    design = np.column_stack([np.ones(50), rng.normal(size=(50, 4))])
    present = rng.random(50) < special.expit(design @ [1, 1, 0, -1, 0])

    def loss(coefficients):
        chance = special.expit(design @ coefficients)
        penalty = np.linalg.slogdet(design.T * chance * (1 - chance) @ design)[1] / 2
        return -np.log(np.where(present, chance, 1 - chance)).sum() - penalty

    full = optimize.minimize(loss, np.zeros(5))
    null = optimize.minimize(lambda rest: loss(np.insert(rest, 1, 0)), np.zeros(4))
    effect, statistic = firth_test(design, present[:, None])
    assert_allclose([*effect, *statistic], [full.x[1], 2 * (null.fun - full.fun)], atol=1e-4)


def test_a_covariate_that_is_constant_where_the_taxon_occurs_leaves_it_untested(study):
    counts, metadata = study(1)
    counts["t3"] *= metadata["arm"]
    result = da.run(counts, metadata, method="zinq", variable="X1", covariates=["arm"])
    assert result.attrs["untested"] == ["t3"]
