"""Scores: each is a function of a method's stored results and the truth."""

import numpy as np
import pandas as pd

from simlib.campaign.scores.trials import ALPHA, Score, Trials
from simlib.registry import Registry

__all__ = ["ALPHA", "SCORES", "Score", "Trials", "score_replicates"]

SCORES: Registry[Score] = Registry(
    "score",
    {
        "fdp": "simlib.campaign.scores.errors:FDP",
        "power": "simlib.campaign.scores.detection:POWER",
        "any_false": "simlib.campaign.scores.errors:ANY_FALSE",
        "type1_error": "simlib.campaign.scores.errors:TYPE1_ERROR",
        "confounded_excess": "simlib.campaign.scores.errors:CONFOUNDED_EXCESS",
        "false_with_share": "simlib.campaign.scores.errors:FALSE_WITH_SHARE",
        "untested": "simlib.campaign.scores.errors:UNTESTED",
        "auprc": "simlib.campaign.scores.detection:AUPRC",
        "power_all": "simlib.campaign.scores.detection:POWER_ALL",
        "wrong_sign": "simlib.campaign.scores.detection:WRONG_SIGN",
        "bias": "simlib.campaign.scores.detection:BIAS",
    },
)
# The thresholds at which null p-values are counted.
THRESHOLDS = (0.001, 0.002, 0.005, 0.01, 0.02, ALPHA, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)


def score_replicates(trials: Trials) -> pd.DataFrame:
    """A row for each data set."""
    runs = {name: column.to_numpy() for name, column in trials.runs.items()}
    failed = runs["error"] != ""
    counted = {
        "n_tested": trials["tested"],
        "n_causal_tested": trials["causal"],
        "discoveries": trials.found,
        "false_discoveries": trials.false,
    }
    columns = {name: trials.sum(flags).astype(int) for name, flags in counted.items()}
    for name in SCORES:
        score = SCORES[name]
        columns[name] = np.where(
            failed & (not score.counts_failures), np.nan, score.compute(trials)
        )
    ending = {"seconds": runs["seconds"], "failed": failed, "error": runs["error"]}
    return pd.DataFrame({"replicate": runs["replicate"]} | columns | ending)


def null_rejections(trials: Trials) -> pd.DataFrame:
    """For each data set, the share of null p-values at or below each of `THRESHOLDS`."""
    p = trials["p"]
    return pd.DataFrame({level: trials.share(p <= level, trials.null) for level in THRESHOLDS})


def taxon_tallies(trials: Trials) -> pd.DataFrame:
    """By contrast and taxon, how often it was null or causal, and how often called. These add."""
    tallies = trials.hypotheses[["contrast", "feature"]].assign(
        times_null=trials.null,
        rejected=trials.null & (trials["p"] <= ALPHA),
        times_causal=trials["causal"],
        found=trials.right,
    )
    return tallies.groupby(["contrast", "feature"]).sum()
