"""Why a method's FDR is inflated in a scenario, as far as the campaign's own results show."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from simlib.campaign.scores import ALPHA
from simlib.campaign.summary import CONTROLS, UNDECIDED
from simlib.report.campaign.results import Results
from simlib.report.words import with_error

_SURELY = 3  # standard errors
_NOTABLE_DESIGN_EFFECT = 1.25
_MOSTLY = 0.7
_FAIR = (CONTROLS, UNDECIDED)


def of(results: Results, row: pd.Series) -> Iterator[str]:
    """`row` is the summary's."""
    method, scenario = results.methods[row["method"]], row["scenario"]
    design = results.settings.grid[scenario - 1].design.plain()
    spread = results.effects.set_index("scenario").loc[scenario, "design_effect"]
    ignores_visits = design.get("visits", 1) > 1 and method.uses_subject is False
    if ignores_visits and spread > _NOTABLE_DESIGN_EFFECT:
        yield (
            "It treats a subject's visits as independent, and null taxa's slopes have "
            f"{spread:.1f} times the variance that independent samples would give."
        )
    hidden = design.get("confounder") == "hidden"
    # X2's taxa come from the pool, so any false signal shows more in them than in rarer taxa.
    confounds = design.get("confounder_correlation") and (
        hidden or not method.adjusts_for_covariates
    )
    excess = row["confounded_excess"]
    if confounds and excess > max(ALPHA, _SURELY * row["confounded_excess_se"]):
        declared = method.adjusts_for_covariates is False
        why = "for which it does not adjust" if declared else "as if it did not adjust for X2"
        why = "which is hidden from every method" if hidden else why
        yield f"Its type I error is {excess:.2f} higher in the null taxa changed by X2, {why}."
    # Unequal depths also push all null taxa one way, so there the direction shows nothing.
    share = row["false_with_share"] if design.get("depth_ratio", 1) == 1 else np.nan
    if share > max(_MOSTLY, 0.5 + _SURELY * row["false_with_share_se"]):
        why = ", which is what it tests" if method.null == "relative" else ""
        yield f"{share:.0%} of its false discoveries follow the change in relative abundance{why}."
    yield from _nearest_without(results, row)


def _nearest_without(results: Results, row: pd.Series) -> Iterator[str]:
    """A scenario that differs in one setting, where the FDR is surely lower and not inflated."""
    others = results.judged
    others = others[(others["method"] == row["method"]) & others["verdict"].isin(_FAIR)]
    others = others[others["nominal_fdr"] == row["nominal_fdr"]]
    differs = results.cells.loc[others.index] != results.cells.loc[row.name]
    lower = row["fdr"] - others["fdr"] > _SURELY * np.hypot(row["fdr_se"], others["fdr_se"])
    if len(near := others[(differs.sum(axis=1) == 1) & lower]):
        other = near.loc[near["fdr"].idxmin()]
        key = differs.loc[other.name].idxmax()
        fdr = with_error(other["fdr"], other["fdr_se"])
        yield f"With {key} = {results.cells.loc[other.name, key]} it is {fdr}."
