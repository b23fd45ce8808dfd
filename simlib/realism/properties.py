"""How well a simulated table keeps what matters to a test of differential abundance."""

import numpy as np
import pandas as pd

from simlib import diversity
from simlib.arrays import Floats, Ints
from simlib.realism.tables import aligned

PROPERTIES = {
    "prevalence_error": "Prevalence: mean error",
    "variance_ratio": "Variance: ratio to real",
    "mean_variance_slope": "Mean-variance slope",
    "correlation_slope": "Taxon-taxon correlation: share kept",
    "richness_depth_correlation": "Richness against depth: rank correlation",
}
CORRELATED_TAXA = 100
_FEWEST_PRESENT = 3  # a variance from fewer samples says only that the taxon is rare


def kept_properties(table: pd.DataFrame, counts: pd.DataFrame) -> pd.DataFrame:
    """A row for each of `PROPERTIES`, with its value in the `real` and the `simulated` table.

    - `prevalence_error`: the mean absolute difference in a taxon's prevalence.
    - `variance_ratio`: the median over taxa of variance / mean^2 of the proportions, simulated
      over real.
    - `mean_variance_slope`: the slope of log variance on log mean of the proportions.
    - `correlation_slope`: the slope of simulated on real Spearman correlations, over the pairs
      of the 100 most prevalent taxa. 1 keeps them, and 0 loses them.
    - `richness_depth_correlation`: Spearman's, over samples.

    A property that is undefined, such as a correlation with a constant depth, is missing.
    """
    return properties(*aligned(table, counts))


def properties(real: Ints, simulated: Ints) -> pd.DataFrame:
    reference, own = _profile(real, real), _profile(simulated, real)
    values = {"real": _against(reference, reference), "simulated": _against(own, reference)}
    return pd.DataFrame(values).rename_axis("property")


def taxon_moments(counts: Ints) -> pd.DataFrame:
    """Each taxon's prevalence, and the mean and variance of its proportions."""
    shares = diversity.proportions(counts)
    return pd.DataFrame(
        {
            "prevalence": (counts > 0).mean(axis=0),
            "mean": shares.mean(axis=0),
            "variance": shares.var(axis=0, ddof=1),
        }
    )


def pair_correlations(counts: Ints, real: Ints) -> Floats:
    """Spearman correlations of proportions, for each pair of the taxa most prevalent in `real`."""
    taxa = np.argsort(-np.count_nonzero(real, axis=0), kind="stable")[:CORRELATED_TAXA]
    shares = counts[:, taxa] / counts.sum(axis=1, keepdims=True)
    # A taxon that never varies is correlated with nothing.
    return np.nan_to_num(_spearman(shares))[np.triu_indices(len(taxa), 1)]


def _profile(counts: Ints, real: Ints) -> tuple[pd.DataFrame, Floats, float]:
    taxa = taxon_moments(counts)
    informative = (np.count_nonzero(counts, axis=0) >= _FEWEST_PRESENT) & (taxa["variance"] > 0)
    taxa.loc[~informative, ["mean", "variance"]] = np.nan
    by_sample = np.column_stack([diversity.richness(counts), counts.sum(axis=1)])
    return taxa, pair_correlations(counts, real), _spearman(by_sample)[0, 1]


def _against(
    profile: tuple[pd.DataFrame, Floats, float], reference: tuple[pd.DataFrame, Floats, float]
) -> dict[str, float]:
    (taxa, correlations, richness_depth), (real, real_correlations, _) = profile, reference
    ratios = (taxa["variance"] / real["variance"] * (real["mean"] / taxa["mean"]) ** 2).dropna()
    logs = np.log(taxa[["mean", "variance"]].dropna().to_numpy())
    return {
        "prevalence_error": (taxa["prevalence"] - real["prevalence"]).abs().mean(),
        "variance_ratio": ratios.median(),
        "mean_variance_slope": _slope(*logs.T),
        "correlation_slope": _slope(real_correlations, correlations),
        "richness_depth_correlation": richness_depth,
    }


def _spearman(columns: np.ndarray) -> Floats:
    ranks = pd.DataFrame(columns).rank().to_numpy()
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.atleast_2d(np.corrcoef(ranks, rowvar=False))


def _slope(x: Floats, y: Floats) -> float:
    if len(x) < 2 or np.ptp(x) == 0:
        return np.nan
    centred = x - x.mean()
    return float(centred @ y / (centred @ centred))
