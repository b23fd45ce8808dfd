"""An example of a user's method: Welch's t-test on centred log ratios."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats


def run(
    counts: pd.DataFrame,
    metadata: pd.DataFrame,
    *,
    variable: str,
    covariates: Sequence[str],
    subject: str | None,
    fdr: float,
    seed: int,
) -> pd.DataFrame:
    logs = np.log(counts + 0.5)
    ratios = logs.sub(logs.mean(axis=1), axis=0)
    cases, controls = ratios[metadata[variable] == 1], ratios[metadata[variable] == 0]
    p = stats.ttest_ind(cases, controls, equal_var=False).pvalue
    return pd.DataFrame({"effect": cases.mean() - controls.mean(), "p": p}, index=counts.columns)
