"""One method in one scenario: its mean scores, and the verdict on its FDR."""

from typing import Any

import pandas as pd

from simlib.campaign.intervals import chance_at_most, mean_and_error, share_interval
from simlib.campaign.scores import SCORES

TOLERATED = 1.25  # times the nominal level
MOST_FAILURES = 0.05
FEWEST_REPLICATES = 10  # with fewer, the control cannot show a broken truth
LEAST_POWER = 0.01  # under which a method finds nothing to speak of
CONTROLS, INFLATED, UNDECIDED = "controls", "inflated", "undecided"
BROKEN, NO_NULL, FAILED = "broken truth", "no null taxon", "too many failures"
_COUNTS = {
    "discoveries": "discoveries",
    "taxa_tested": "n_tested",
    "causal_tested": "n_causal_tested",
}


def verdict(low: float, high: float, nominal: float) -> str:
    if low > nominal:
        return INFLATED
    return CONTROLS if high <= TOLERATED * nominal else UNDECIDED


def summarise(
    scores: pd.DataFrame, nominal: float, *, truth_broken: bool = False
) -> dict[str, Any]:
    """From the rows that `score_replicates` gives."""
    fdr = _with_interval("fdr", scores["fdp"])
    # The first that holds. Those of the scenario lead, so that they are the same for all methods.
    obstacles = {
        BROKEN: truth_broken,
        NO_NULL: (scores["n_tested"] == scores["n_causal_tested"]).all(),
        FAILED: scores["failed"].mean() > MOST_FAILURES,
        UNDECIDED: len(scores) < FEWEST_REPLICATES,
    }
    judged = verdict(fdr["fdr_low"], fdr["fdr_high"], nominal)
    row = fdr | {
        "inflation_p": chance_at_most(scores["fdp"], nominal),
        "verdict": next((name for name, holds in obstacles.items() if holds), judged),
        "replicates": len(scores),
        "failed": int(scores["failed"].sum()),
    }
    row |= _with_interval("power", scores["power"])
    means = {name: name for name in SCORES if name not in ("fdp", "power")}
    for name, column in (means | _COUNTS | {"seconds": "seconds"}).items():
        row |= mean_and_error(name, scores[column])
    return row


def _with_interval(name: str, shares: pd.Series) -> dict[str, Any]:
    ends = zip((f"{name}_low", f"{name}_high"), share_interval(shares), strict=True)
    return mean_and_error(name, shares) | dict(ends)


def with_power_ranks(scenario: pd.DataFrame) -> pd.DataFrame:
    """Add `power_rank` to one scenario's summaries, for methods with control and some power."""
    power = scenario["power"]
    power = power.where((scenario["verdict"] == CONTROLS) & (power >= LEAST_POWER))
    rivals = power.groupby(scenario["nominal_fdr"])
    return scenario.assign(power_rank=rivals.rank(ascending=False, method="min"))
