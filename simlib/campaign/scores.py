"""Score each data set's results against its truth."""

import numpy as np
import pandas as pd

from simlib.arrays import Bools, Floats, Ints
from simlib.campaign.trials import Trials
from simlib.da import Method

ALPHA = 0.05
# The thresholds at which null p-values are counted.
THRESHOLDS = (0.001, 0.002, 0.005, 0.01, 0.02, ALPHA, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)


class _Rows:
    """Sums over the hypotheses of each replicate."""

    def __init__(self, trials: Trials) -> None:
        self.count = len(trials.runs)
        self.run = np.searchsorted(trials.runs["replicate"], trials.hypotheses["replicate"])

    def sum(self, values: Floats | Bools) -> Floats:
        return np.bincount(self.run, values, self.count).astype(float)

    def share(self, values: Floats | Bools, among: Bools) -> Floats:
        """The mean of `values` over the rows `among`; missing where there are none."""
        with np.errstate(invalid="ignore"):
            return self.sum(np.where(among, values, 0)) / self.sum(among)


def calls(hypotheses: pd.DataFrame, method: Method, fdr: float) -> tuple[Bools, Bools]:
    """The discoveries, and those among them that point against a causal taxon's change."""
    found = method.discoveries(hypotheses["q"].to_numpy(), fdr)
    against = hypotheses["effect"].to_numpy() * hypotheses["direction"].to_numpy() < 0
    return found, found & against & method.gives_direction


def score_replicates(trials: Trials, method: Method, fdr: float) -> pd.DataFrame:
    """A row for each data set. A failed one has no discoveries, and no other score."""
    rows, table = _Rows(trials), trials.hypotheses
    causal, confounded, effect, p, true_effect = (
        table[name].to_numpy() for name in ("causal", "confounded", "effect", "p", "true_effect")
    )
    found, wrong_sign = calls(table, method, fdr)
    right = found & causal & ~wrong_sign
    failed = (trials.runs["error"] != "").to_numpy()
    discoveries, false = rows.sum(found), rows.sum(found & ~causal)
    planted = trials.runs["n_causal"].to_numpy()
    planted = planted if method.level == "taxon" else np.minimum(planted, 1)
    # Positive when an effect is overstated, whichever way it points.
    error = (effect - true_effect) * np.sign(true_effect)
    estimated = causal & np.isfinite(error) & (method.effect_scale == "log")
    null, rejected = ~causal & ~np.isnan(p), p <= ALPHA
    with_share = np.nan_to_num(np.sign(effect) * np.sign(table["true_relative_effect"].to_numpy()))

    scores = {
        "fdp": false / np.maximum(discoveries, 1),
        "any_false": (false > 0).astype(float),
        "type1_error": rows.share(rejected, null),
        "confounded_excess": rows.share(rejected, null & confounded)
        - rows.share(rejected, null & ~confounded),
        "false_with_share": rows.share(with_share > 0, found & ~causal & (with_share != 0)),
        "wrong_sign": rows.share(wrong_sign, causal & method.gives_direction),
        "untested": rows.share(table["q"].isna().to_numpy(), np.ones_like(causal)),
        "auprc": _average_precision(rows, p, causal),
        "bias": rows.share(error, estimated),
    }
    return pd.DataFrame(
        {
            "replicate": trials.runs["replicate"].to_numpy(),
            "n_tested": np.bincount(rows.run, minlength=rows.count),
            "n_causal_tested": rows.sum(causal).astype(int),
            "discoveries": discoveries.astype(int),
            "false_discoveries": false.astype(int),
            "power": rows.share(right, causal),
            "power_all": rows.sum(right) / np.where(planted > 0, planted, np.nan),
            **{name: np.where(failed, np.nan, values) for name, values in scores.items()},
            "seconds": trials.runs["seconds"].to_numpy(),
            "failed": failed,
            "error": trials.runs["error"].to_numpy(),
        }
    )


def null_rejections(trials: Trials) -> pd.DataFrame:
    """For each data set, the share of null p-values at or below each of `THRESHOLDS`."""
    rows, p = _Rows(trials), trials.hypotheses["p"].to_numpy()
    null = ~trials.hypotheses["causal"].to_numpy() & ~np.isnan(p)
    return pd.DataFrame({level: rows.share(p <= level, null) for level in THRESHOLDS})


def taxon_tallies(trials: Trials, method: Method, fdr: float) -> pd.DataFrame:
    """For each taxon, how often it was null or causal, and how often it was called. These add."""
    table = trials.hypotheses
    null = ~table["causal"] & table["p"].notna()
    found, wrong_sign = calls(table, method, fdr)
    tallies = {
        "times_null": null,
        "rejected": null & (table["p"] <= ALPHA),
        "times_causal": table["causal"],
        "found": table["causal"] & found & ~wrong_sign,
    }
    return pd.DataFrame(tallies).groupby(table["taxon"]).sum()


def _average_precision(rows: _Rows, p: Floats, causal: Bools) -> Floats:
    """The mean over causal taxa of the precision at their p. Ties enter together; missing last."""
    key = np.where(np.isnan(p), 2.0, p)
    order = np.lexsort((key, rows.run))
    run, key = rows.run[order], key[order]
    hits: Ints = np.concatenate([[0], np.cumsum(causal[order])])
    ends = np.flatnonzero((np.diff(key, append=-1) != 0) | (np.diff(run, append=-1) != 0))
    stop = ends[np.searchsorted(ends, np.arange(len(key)))] + 1
    start = np.searchsorted(run, run)
    precision = np.empty(len(key))
    precision[order] = (hits[stop] - hits[start]) / (stop - start)
    return rows.share(precision, causal)
