"""Means over data sets with their Monte Carlo errors, and the verdict on a method's FDR."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit

TOLERATED = 1.25  # times the nominal level
MOST_FAILURES = 0.05
_MEANS = {
    "power": "power",
    "power_all": "power_all",
    "any_false": "any_false",
    "type1_error": "type1_error",
    "auprc": "auprc",
    "bias": "bias",
    "untested": "untested",
    "discoveries": "discoveries",
    "taxa_tested": "n_tested",
    "causal_tested": "n_causal_tested",
    "seconds": "seconds",
}


def _present(values: ArrayLike) -> np.ndarray:
    numbers = np.asarray(values, dtype=float)
    return numbers[~np.isnan(numbers)]


def mean_and_error(name: str, values: ArrayLike) -> dict[str, float]:
    """`name` and `name_se`, over the values that are not missing."""
    numbers = _present(values)
    count = len(numbers)
    return {
        name: numbers.mean() if count else np.nan,
        f"{name}_se": numbers.std(ddof=1) / np.sqrt(count) if count > 1 else np.nan,
    }


def share_interval(values: ArrayLike) -> tuple[float, float]:
    """A 95% interval for the mean of values between 0 and 1.

    It is Student's, but reaches at least as far as the exact binomial interval of an event never
    seen: ten data sets without a false discovery have no variance, yet prove little.
    """
    count = len(_present(values))
    if count < 2:
        return np.nan, np.nan
    mean, error = mean_and_error("share", values).values()
    half = stdtrit(count - 1, 0.975) * error
    unseen = 1 - 0.025 ** (1 / count)
    return max(0, min(mean - half, 1 - unseen)), min(1, max(mean + half, unseen))


def verdict(low: float, high: float, nominal: float, failed_share: float) -> str:
    if failed_share > MOST_FAILURES:
        return "too many failures"
    if low > nominal:
        return "inflated"
    return "controls" if high <= TOLERATED * nominal else "undecided"


def summarise(scores: pd.DataFrame, nominal: float) -> dict[str, Any]:
    """One method in one scenario, from the rows that `score_replicates` gives."""
    low, high = share_interval(scores["fdp"])
    power_low, power_high = share_interval(scores["power"])
    row: dict[str, Any] = mean_and_error("fdr", scores["fdp"])
    row |= {"fdr_low": low, "fdr_high": high}
    row["verdict"] = verdict(low, high, nominal, scores["failed"].mean())
    row |= {"replicates": len(scores), "failed": int(scores["failed"].sum())}
    for name, column in _MEANS.items():
        row |= mean_and_error(name, scores[column])
        if name == "power":
            row |= {"power_low": power_low, "power_high": power_high}
    return row


def with_power_ranks(scenario: pd.DataFrame) -> pd.DataFrame:
    """Add `power_rank` to one scenario's summaries. Only methods that control the FDR get one."""
    power = scenario["power"].where(scenario["verdict"] == "controls")
    rivals = power.groupby(scenario["nominal_fdr"])
    return scenario.assign(power_rank=rivals.rank(ascending=False, method="min"))
