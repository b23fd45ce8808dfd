import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from skbio.stats.composition import clr, dirmult_ttest

from simlib import InputError, da


def test_wilcoxon_equals_scipy(study):
    counts, metadata = study(1, n=41, depth=300, effects=[1])
    result = da.run(counts, metadata, method="wilcoxon", variable="X1")
    shares, upper = counts.div(counts.sum(axis=1), axis=0), metadata["X1"] == 1
    expected = stats.mannwhitneyu(shares[upper], shares[~upper], method="asymptotic")
    assert_allclose(result["p"], expected.pvalue)
    assert_allclose(result["effect"], 2 * expected.statistic / (20 * 21) - 1, atol=1e-12)


@pytest.mark.parametrize("method", ["lm-clr", "lm-log"])
def test_linear_models_equal_statsmodels(original, method):
    shares = original.counts.div(original.counts.sum(axis=1), axis=0)
    logs = np.log(shares.mask(shares == 0, shares[shares > 0].min() / 2, axis=1)).to_numpy()
    responses = clr(original.counts + 0.5) if method == "lm-clr" else logs
    fits = [sm.OLS(y, sm.add_constant(original.metadata)).fit() for y in np.transpose(responses)]
    expected = [(fit.params["X1"], fit.pvalues["X1"]) for fit in fits]
    assert_allclose(original.run(method)[["effect", "p"]], expected)


def test_dirmult_uses_benjamini_hochberg_natural_logs_and_the_reference(study):
    counts, metadata = study(1, n=20, effects=[2])
    groups = metadata["X1"].map({0: "a", 1: "b"})
    result = da.run(counts, groups.to_frame(), method="dirmult", variable="X1", seed=3)
    expected = dirmult_ttest(counts, groups, "b", "a", p_adjust="bh", seed=3)
    assert_allclose(result[["p", "q"]], expected[["pvalue", "qvalue"]])
    assert_allclose(np.exp(result["effect"]), 2 ** expected["Log2(FC)"])


def test_dirmult_refuses_a_group_of_one(study):
    counts, metadata = study(1, n=3)
    coded = da.Analysis("X1").coded(metadata)
    with pytest.raises(InputError, match="two samples in each group"):
        da.METHODS["dirmult"].analyse(counts, coded, fdr=0.05, seed=1)


def test_negative_binomial_equals_statsmodels(original):
    result = original.run("negative-binomial")
    design, depths = sm.add_constant(original.metadata), original.counts.sum(axis=1)
    for taxon in original.counts.columns[::7]:
        y, ours = original.counts[taxon], result.loc[taxon]
        model = sm.NegativeBinomial(y, design, exposure=depths)
        best = model.fit(gtol=1e-7, maxiter=300, disp=False).params
        assert_allclose(ours[["effect", "dispersion"]].tolist(), best[["X1", "alpha"]], atol=1e-4)
        family = sm.families.NegativeBinomial(alpha=best["alpha"])
        wald = sm.GLM(y, design, family, exposure=depths).fit(tol=1e-12)
        assert ours["p"] == pytest.approx(wald.pvalues["X1"], abs=1e-4)


def test_negative_binomial_at_its_edges(study):
    counts, metadata = study(1)
    counts["one group"] = counts["t5"] * metadata["X1"]
    counts["one arm"] = counts["t5"] * metadata["arm"]
    counts["steady"] = counts.sum(axis=1) // 200
    options = {"method": "negative-binomial", "variable": "X1"}
    result = da.run(counts, metadata, covariates=["arm"], **options)
    assert result.attrs["untested"] == ["one group"]

    within_arm = da.run(counts[metadata["arm"] == 1], metadata, **options)
    columns = ["effect", "se"]
    assert_allclose(result[columns].loc["one arm"], within_arm[columns].loc["one arm"], atol=1e-4)

    design = sm.add_constant(metadata[["X1", "arm"]])
    poisson = sm.Poisson(counts["steady"], design, exposure=counts.sum(axis=1)).fit(disp=False)
    assert result.loc["steady", "se"] == pytest.approx(poisson.bse["X1"], rel=1e-4)
