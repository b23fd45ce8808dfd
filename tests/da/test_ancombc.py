import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from skbio.stats import composition

from simlib import da
from simlib.da.masked import MaskedDesign


@pytest.mark.parametrize("method", ["ancombc", "ancombc2"])
def test_equals_r(original, method):
    result, expected = original.run(method), original.read(method)
    assert_allclose(result[["effect", "p", "q"]], expected[["effect", "p", "q"]], atol=1e-6)
    tested = expected["effect"].notna()
    ours, theirs = result[["se", "statistic"]], expected[["se", "stat"]]
    assert_allclose(ours[tested], theirs[tested], atol=1e-6)


def test_sensitivity_analysis_equals_r(original):
    result, expected = original.run("ancombc2"), original.read("ancombc2")
    assert result["sensitivity_score"].tolist() == expected["ss_score"].tolist()
    assert result["passed_sensitivity"].tolist() == expected["passed_ss"].tolist()


def test_robust_rule_equals_four_runs_of_scikit_bio(study):
    counts, metadata = study(2, taxa=40, depth=600, effects=[2, -2, 1] + [0] * 22 + [1, -1] * 3)
    counts.iloc[::3, 1] = 0  # left out by the main run, and mere noise to the other three
    result = da.run(
        counts, metadata, method="ancombc2-ss", variable="X1", covariates=["X2"], fdr=0.05
    )
    runs = [
        composition.ancombc2(counts, metadata, "X1 + X2", pseudocount=added).result.xs(
            "X1", level=1
        )
        for added in (0, 0.1, 0.5, 1)
    ]
    significant = np.array([run["Signif"] for run in runs], dtype=bool)
    passed = (significant == significant[0]).all(axis=0)
    assert 0 < (significant[0] & passed).sum() < significant[0].sum()
    assert result["discovery"].tolist() == (significant[0] & passed).tolist()
    assert result["passed_sensitivity"].tolist() == passed.tolist()
    assert_allclose(result["sensitivity_score"], 1 - significant.mean(axis=0))
    assert_allclose(result[["p", "q_main"]], runs[0][["pvalue", "qvalue"]], atol=1e-4)
    assert_allclose(result["q"], np.max([run["qvalue"] for run in runs], axis=0), atol=1e-4)


def test_main_run_of_the_robust_rule_equals_r(original):
    result, expected = original.run("ancombc2-ss"), original.read("ancombc2")
    ours, theirs = result[["effect", "p", "q_main"]], expected[["effect", "p", "q_holm"]]
    assert_allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize(("method", "pseudocount"), [("ancombc", 1), ("ancombc2", 0)])
@pytest.mark.parametrize("covariates", [[], ["X2", "arm", "site"]])
def test_equals_scikit_bio_with_other_covariates(study, method, pseudocount, covariates):
    counts, metadata = study(4, taxa=30, effects=[1, -1, 2], continuous=True)
    result = da.run(counts, metadata, method=method, variable="X1", covariates=covariates)
    formula = " + ".join(["X1", *covariates])
    expected = getattr(composition, method)(counts + pseudocount, metadata, formula)
    expected = expected if isinstance(expected, pd.DataFrame) else expected.result
    assert_allclose(result["p"], expected.xs("X1", level=1)["pvalue"], atol=1e-4)


def test_a_column_that_repeats_earlier_ones_is_dropped_for_that_taxon_alone():
    rng = np.random.default_rng(1)
    design = np.column_stack([np.ones(20), np.arange(20) % 2, rng.normal(1e4, 1, 20)])
    present = np.column_stack([np.ones(20), design[:, 1]])
    responses = rng.normal(size=(20, 2)) * present
    masked = MaskedDesign(design, present)
    whole, partial = masked.coefficients(responses)
    assert masked.estimable.tolist() == [[True, True, True], [True, False, True]]
    assert_allclose(whole, np.linalg.lstsq(design, responses[:, 0])[0], rtol=1e-6)
    intercept, slope = np.linalg.lstsq(design[1::2, ::2], responses[1::2, 1])[0]
    assert_allclose(partial, [intercept, 0, slope], rtol=1e-6)


@pytest.mark.parametrize("method", ["ancombc", "ancombc2"])
def test_holm_equals_r(original, method):
    result = original.run(method, options={"adjust": "holm"})
    assert_allclose(result["q"], original.read(method)["q_holm"], atol=1e-6)


def test_the_robust_rule_can_adjust_by_benjamini_hochberg(original):
    result = original.run("ancombc2-ss", options={"adjust": "bh"})
    assert_allclose(result["q_main"], original.read("ancombc2")["q"], atol=1e-6)
    assert (result["q"] <= original.run("ancombc2-ss")["q"]).all()


def test_many_zeros_inflate_version_2_6_1_and_not_the_robust_rule(study):
    p, erring = [], {"ancombc2": 0, "ancombc2-ss": 0}
    for seed in range(20):
        counts, metadata = study(seed, n=100, taxa=50)
        counts *= np.random.default_rng(seed).random(counts.shape) < np.linspace(1, 0.2, 50)
        for method in erring:
            result = da.run(counts, metadata, method=method, variable="X1")
            erring[method] += result["discovery"].any()
        p.append(result["p"])
    assert np.mean(np.concatenate(p) <= 0.05) == pytest.approx(0.211, abs=0.01)
    assert erring == {"ancombc2": 18, "ancombc2-ss": 0}
