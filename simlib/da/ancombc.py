"""ANCOM-BC: linear models on log counts, corrected for each sample's sampling fraction."""

import numpy as np

from simlib.da.adjust import ADJUSTMENTS, Adjustment
from simlib.da.bias_mixture import shared_bias
from simlib.da.linear import ROUNDING, projector, z_test
from simlib.da.method import Method
from simlib.da.problem import Columns, Problem, on_arrays


def ancombc(problem: Problem, *, adjust: Adjustment = "bh") -> Columns:
    logs = np.log1p(problem.counts)
    weights = projector(problem.design)
    coefficients = weights @ logs
    residuals = logs - problem.design @ coefficients
    residuals -= residuals.mean(axis=1, keepdims=True)
    variances = weights[1] ** 2 @ residuals**2
    variances[variances < ROUNDING**2 * (weights[1] @ weights[1])] = np.nan
    effect = coefficients[1] - shared_bias(coefficients[1], variances)[0]
    columns = z_test(effect, np.sqrt(variances))
    return columns | {"q": ADJUSTMENTS[adjust](columns["p"])}


METHOD = Method(
    "ancombc",
    "ANCOM-BC",
    on_arrays(ancombc),
    "absolute",
    "log",
    "Lin & Peddada (2020), Nature Communications 11:3514",
    follows="ANCOMBC 2.6.1",
    departures=(
        "It adjusts by Benjamini-Hochberg where the package defaults to the stricter Holm, and "
        "omits the package's 10% prevalence filter."
    ),
)
