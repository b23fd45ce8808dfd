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
    strict = original.run("ancombc2-ss")["discovery"]
    assert strict.tolist() == ((expected["q"] <= 0.2) & (expected["passed_ss"] == 1)).tolist()
    assert strict.sum() < result["discovery"].sum()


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
