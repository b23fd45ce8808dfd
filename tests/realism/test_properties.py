import numpy as np
import pandas as pd
import pytest
from scipy.stats import linregress, spearmanr

from simlib.realism import kept_properties


def test_a_copy_keeps_everything(table):
    kept = kept_properties(table, table.iloc[::-1, ::-1])
    np.testing.assert_allclose(kept["simulated"], kept["real"])
    perfect = kept.loc[["prevalence_error", "variance_ratio", "correlation_slope"], "simulated"]
    np.testing.assert_allclose(perfect, [0, 1, 1])


def test_properties_follow_their_definitions(table):
    real, other = table.iloc[:40, :30], table.iloc[40:, :30]
    kept = kept_properties(real, other)["simulated"]
    first, second = (part.div(part.sum(axis=1), axis=0) for part in (real, other))
    pairs = [spearmanr(part).statistic[np.triu_indices(30, 1)] for part in (first, second)]
    expected = {
        "prevalence_error": abs((real > 0).mean() - (other > 0).mean()).mean(),
        "variance_ratio": np.median(
            (second.std() / second.mean() / first.std() * first.mean()) ** 2
        ),
        "mean_variance_slope": linregress(np.log(second.mean()), np.log(second.var())).slope,
        "correlation_slope": linregress(*pairs).slope,
        "richness_depth_correlation": spearmanr((other > 0).sum(axis=1), other.sum(axis=1))[0],
    }
    assert kept.to_dict() == pytest.approx(expected)


def test_shuffling_each_taxon_keeps_prevalence_and_loses_correlation(table):
    shuffled = np.random.default_rng(1).permuted(table.to_numpy(), axis=0)
    kept = kept_properties(table, pd.DataFrame(shuffled, columns=table.columns))["simulated"]
    assert kept["prevalence_error"] == 0
    assert abs(kept["correlation_slope"]) < 0.2


def test_a_correlation_with_constant_richness_is_missing(table):
    kept = kept_properties(table + 1, table + 1)["simulated"]
    assert list(kept.index[kept.isna()]) == ["richness_depth_correlation"]
